package bucket

import (
	"testing"
	"time"
)

func TestReadingLapses(t *testing.T) {
	last := reading{server: time.Unix(1000, 0)}
	for _, test := range []struct {
		name            string
		monotonic, wall time.Duration
		trusted         bool
	}{
		{"recent", time.Minute, time.Minute, true},
		{"old", time.Hour, time.Hour, false},
		{"frozen with the monotonic clock stopped", time.Second, time.Minute, false},
		{"wall clock set back", time.Minute, -time.Hour, false},
	} {
		now, trusted := last.advance(test.monotonic, test.wall)
		if trusted != test.trusted || trusted && now.Unix() != 1060 {
			t.Errorf("%s: got %v, %v", test.name, now, trusted)
		}
	}
}
