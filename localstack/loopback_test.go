//go:build stack && linux

package main

import (
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/casementdb/casement/internal/stacktest"
)

var (
	socketOwner   = regexp.MustCompile(`\("([^"]+)",pid=(\d+),`)
	parentProcess = regexp.MustCompile(`(?m)^PPid:\s+(\d+)$`)
)

// checkLoopback fails the test if this process, or any below it, has a TCP or UDP
// socket on another address than loopback. That holds for connections too.
func (h *harness) checkLoopback() {
	h.t.Helper()
	listing := stacktest.Run(h.t, nil, "", stacktest.Tool(h.t, "ss"), "--no-header", "--all", "--numeric", "--tcp", "--udp", "--processes")
	listeners := map[string]string{} // the program at each URL
	for line := range strings.Lines(listing.Stdout) {
		owner := socketOwner.FindStringSubmatch(line)
		if owner == nil || !isOurs(owner[2]) {
			continue
		}
		fields := strings.Fields(line)
		state, local := fields[1], fields[4]
		if address, err := netip.ParseAddrPort(local); err != nil || !address.Addr().IsLoopback() {
			h.t.Errorf("a socket is not on loopback: %s", line)
		} else if state == "LISTEN" {
			listeners["http://"+local] = owner[1]
		}
	}
	programs := map[string]bool{}
	for _, program := range listeners {
		programs[program] = true
	}
	if listeners[h.URL] == "" || listeners[h.storeURL] == "" || !programs["aws-lambda-rie"] {
		h.t.Errorf("ss must show the gateway, the backend and the emulators, and shows %v\n%s", listeners, listing.Stderr)
	}
}

func isOurs(pid string) bool {
	for pid != strconv.Itoa(os.Getpid()) {
		status, _ := os.ReadFile("/proc/" + pid + "/status") // it may have ended
		parent := parentProcess.FindSubmatch(status)
		if parent == nil {
			return false
		}
		pid = string(parent[1])
	}
	return true
}
