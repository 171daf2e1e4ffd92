//go:build stack && install

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// in runs a program for as long as it takes, which for a cold build is minutes.
func in(t *testing.T, folder string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestInstallFromDist(t *testing.T) {
	dist := t.TempDir()
	in(t, "..", nil, "go", "run", "./tools/dist", "-into", dist, "-platforms", runtime.GOOS+"/"+runtime.GOARCH)
	in(t, dist, nil, "sha256sum", "--check", "SHA256SUMS")
	runReadme(t, filepath.Join(dist, "casement-"+runtime.GOOS+"-"+runtime.GOARCH))
}

// This installs the last commit as a module, which fails on a replace or on a file that is not committed.
func TestInstallByGitURL(t *testing.T) {
	const module = "github.com/casementdb/casement"
	remote, bin := t.TempDir(), t.TempDir()
	in(t, remote, nil, "git", "init", "--quiet", "--bare", "--initial-branch", "main")
	in(t, remote, nil, "git", "config", "receive.shallowUpdate", "true")
	in(t, "..", nil, "git", "push", "--quiet", remote, "HEAD:refs/heads/main")
	commit := in(t, "..", nil, "git", "rev-parse", "HEAD")
	in(t, bin, []string{
		"GOBIN=" + bin, "CGO_ENABLED=0", "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + remote + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", "-trimpath", module+"/cmd/casement@"+commit)

	binary := filepath.Join(bin, "casement")
	if version := in(t, bin, nil, binary, "version"); !strings.Contains(version, commit[:12]) {
		t.Errorf("%s does not name commit %s", version, commit)
	}
	runReadme(t, binary)
}
