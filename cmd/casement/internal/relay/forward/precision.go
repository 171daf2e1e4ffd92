package forward

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// precision returns the coarsest unit that loses nothing the server can keep.
func (s *sender) precision(ctx context.Context, points []*point) (unit time.Duration, query string, err error) {
	unit = finestUnit(points)
	if unit < time.Millisecond && s.subMillis == nil {
		// KairosDB ignores the parameter, and would read the times as milliseconds.
		// A server that knows it refuses a unit that there is not.
		answer, err := s.to.post(ctx, s.transport, "?precision=probe", s.zip([]byte("[]")))
		if err != nil {
			return 0, "", err
		}
		knows := strings.Contains(strings.Join(answer.problems, " "), "precision")
		if !knows && answer.status != http.StatusNoContent {
			return 0, "", fmt.Errorf("%d even for an empty write", answer.status)
		}
		s.subMillis = &knows
	}
	if unit == time.Millisecond || !*s.subMillis {
		return time.Millisecond, "", nil
	}
	return unit, "?precision=" + unitName(unit), nil
}

func finestUnit(points []*point) time.Duration {
	unit := time.Millisecond
	for _, p := range points {
		switch fraction := time.Duration(p.At.Nanosecond()); {
		case fraction%time.Microsecond != 0 && fitsNanoseconds(p):
			return time.Nanosecond
		case fraction%time.Millisecond != 0:
			unit = time.Microsecond
		}
	}
	return unit
}

func unitName(unit time.Duration) string {
	switch unit {
	case time.Nanosecond:
		return "ns"
	case time.Microsecond:
		return "us"
	default:
		return "ms"
	}
}

func fitsNanoseconds(p *point) bool { return time.Unix(0, p.At.UnixNano()).Equal(p.At) }
