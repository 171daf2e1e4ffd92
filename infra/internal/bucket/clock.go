package bucket

import (
	"net/http"
	"sync/atomic"
	"time"
)

const (
	readingLife  = 15 * time.Minute // a quartz clock drifts under 0.1 s in this time
	slowestReply = 10 * time.Second // a later reply may have waited out a freeze
)

// Clock follows a server's time through the Date headers of its replies.
// The zero value has no reading yet.
type Clock struct {
	latest atomic.Pointer[reading]
}

type reading struct {
	server time.Time
	local  time.Time // has a monotonic part
}

// Watch returns send, with its replies shown to the clock.
func (c *Clock) Watch(send RoundTripper) RoundTripper {
	return func(request *http.Request) (*http.Response, error) {
		sent := time.Now()
		response, err := send(request)
		if err != nil {
			return nil, err
		}
		now := time.Now()
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && now.Round(0).Sub(sent) < slowestReply {
			// The header drops the fraction of the second.
			c.latest.Store(&reading{date.Add(time.Second / 2), now})
		}
		return response, nil
	}
}

func (c *Clock) now() (time.Time, bool) {
	last := c.latest.Load()
	if last == nil {
		return time.Time{}, false
	}
	now := time.Now()
	return last.advance(now.Sub(last.local), now.Round(0).Sub(last.local))
}

// advance moves a reading on by the time that has passed here. If the monotonic
// and wall clocks disagree about that, then the process was frozen or its clock
// was set, and neither can be trusted.
func (r *reading) advance(monotonic, wall time.Duration) (time.Time, bool) {
	return r.server.Add(monotonic), monotonic < readingLife && (wall-monotonic).Abs() < time.Second/2
}
