package telnet

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func TestHTTPIsCutOff(t *testing.T) {
	rest := " HTTP/1.1\r\nAuthorization: Bearer hush\r\n\r\n" + puts(0, 1)
	for name, pieces := range map[string][]string{
		"post":     {"POST /" + rest},
		"put":      {"PUT /api/put" + rest},
		"proxied":  {"GET http://localhost/" + rest},
		"split":    {"PO", "ST ", "/" + rest},
		"long URL": {"POST /" + strings.Repeat("a", 2*maxLineBytes) + rest},
		"TLS":      {"\x16\x03\x01\n" + puts(0, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, func(t *testing.T, r *rig) {
				for _, piece := range pieces {
					send(t, r.client, piece)
					time.Sleep(2 * pause)
				}
				if _, err := io.WriteString(r.client, puts(0, 1)); !errors.Is(err, io.ErrClosedPipe) {
					t.Errorf("the next write gave %v", err)
				}
				if err := r.stop(); err != nil || strings.Contains(r.log.String(), "hush") || !strings.Contains(r.log.String(), "like HTTP") {
					t.Errorf("Serve returned %v, and logged:\n%s", err, &r.log)
				}
				r.wantValues(t, 0)
			})
		})
	}
}

func TestALaterLineLikeHTTPIsOnlyDropped(t *testing.T) {
	withServer(t, func(t *testing.T, r *rig) {
		for _, piece := range []string{puts(0, 1), "GET /\n", puts(1, 2)} {
			send(t, r.client, piece)
			time.Sleep(2 * pause)
		}
		r.wantValues(t, 2)
	})
}

func TestASecretInADroppedLineIsNotLogged(t *testing.T) {
	secret := "cmt_0123456789ab_" + strings.Repeat("f", 48)
	withServer(t, func(t *testing.T, r *rig) {
		send(t, r.client, secret+" "+puts(0, 1))
		if err := r.stop(); err != nil || strings.Contains(r.log.String(), "ffff") || !strings.Contains(r.log.String(), "cmt_0123456789ab_") {
			t.Errorf("Serve returned %v, and logged:\n%s", err, &r.log)
		}
	})
}
