package forward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/casementdb/casement/internal/wire/kairos"
)

// maxBodyBytes leaves room for base64 within Lambda's 6 MB.
const maxBodyBytes = 4_000_000

// sender gets a verdict on each point from one destination.
type sender struct {
	to        Destination
	transport http.RoundTripper
	doubts    *doubts
	zipper    *gzip.Writer
	maxPoints int   // in a request; it falls after a 413, and is 0 before
	subMillis *bool // whether the server keeps them, if it has been asked
}

// parcel is points on their way, no two in one slot.
type parcel struct {
	unsent  []*point
	refused []refusal
}

type refusal struct {
	*point
	reason string
}

// send moves points out of p.unsent as they are stored or refused. Without an
// error, it leaves only the corrections that have to wait.
func (s *sender) send(ctx context.Context, p *parcel) error {
	s.doubts.expire()
	ready, waiting := partition(p.unsent, func(p *point) bool { return !s.doubts.holdBack(p) })
	if len(ready) == 0 {
		return nil
	}
	if err := s.doubts.begin(ready); err != nil {
		return err
	}
	defer s.doubts.expire()
	for parts := [][]*point{ready}; len(parts) > 0; {
		again, err := s.try(ctx, parts[0], p)
		if err != nil {
			s.subMillis = nil // another server may answer next
			p.unsent = append(slices.Concat(parts...), waiting...)
			return err
		}
		parts = append(again, parts[1:]...)
	}
	p.unsent = waiting
	return nil
}

// try makes at most one request with points, and returns the parts of them that
// need another.
func (s *sender) try(ctx context.Context, points []*point, p *parcel) (again [][]*point, err error) {
	if s.maxPoints > 0 && len(points) > s.maxPoints {
		return slices.Collect(slices.Chunk(points, s.maxPoints)), nil
	}
	precision, query, err := s.precision(ctx, points)
	if err != nil {
		return nil, err
	}
	if precision == time.Nanosecond {
		if near, far := partition(points, fitsNanoseconds); len(far) > 0 {
			return [][]*point{near, far}, nil
		}
	}
	write := newWrite(points)
	answer := reply{status: http.StatusRequestEntityTooLarge}
	if body := s.zip(write.Append(nil, precision)); len(body) <= maxBodyBytes {
		answer, err = s.to.post(ctx, s.transport, query, body)
	}
	if failed, ok := errors.AsType[*failure](err); ok && failed.inDoubt {
		s.doubts.prolong(points)
	}
	if err != nil || answer.status == http.StatusNoContent {
		return nil, err
	}

	// Points are refused only by an answer that blames all of a request, since
	// KairosDB miscounts after a metric's first bad point. Only a 204 clears the rest.
	switch refused, blamed, rest := blame(write, points, answer.problems); {
	case len(rest) == 0:
		p.refused = append(p.refused, refused...)
		return nil, nil
	case len(blamed) >= len(answer.problems) && len(blamed) > 0:
		return [][]*point{blamed, rest}, nil
	case len(blamed) > 0:
		return append(halves(rest), blamed), nil
	}
	if err := s.checkTakesWrites(ctx); err != nil {
		return nil, err
	}
	reason := strings.Join(answer.problems, " ")
	if answer.status == http.StatusRequestEntityTooLarge {
		reason = "the point alone is too large for the destination (413)"
		if len(points) > minLearnedPoints {
			s.maxPoints = (len(points) + 1) / 2
		}
	}
	if len(points) > 1 {
		return halves(points), nil
	}
	p.refused = append(p.refused, refusal{points[0], reason})
	return nil, nil
}

// minLearnedPoints keeps one huge point from making all later requests tiny.
const minLearnedPoints = 1000

// blame parts the points that the problems name, also with reasons, from the rest.
func blame(write kairos.Write, points []*point, problems []string) (refused []refusal, blamed, rest []*point) {
	reasons := map[int]string{}
	for _, problem := range problems {
		named, reason := write.Blame(problem)
		for _, i := range named {
			reasons[i] = reason
		}
	}
	for i, p := range points {
		if reason, named := reasons[i]; named {
			refused, blamed = append(refused, refusal{p, reason}), append(blamed, p)
		} else {
			rest = append(rest, p)
		}
	}
	return refused, blamed, rest
}

// checkTakesWrites keeps good points from being set aside by a server that
// refuses whatever it is sent.
func (s *sender) checkTakesWrites(ctx context.Context) error {
	answer, err := s.to.post(ctx, s.transport, "", s.zip([]byte("[]")))
	if err == nil && answer.status != http.StatusNoContent {
		return fmt.Errorf("%d even for an empty write: %.300s", answer.status, strings.Join(answer.problems, " "))
	}
	return err
}

func newWrite(points []*point) kairos.Write {
	return kairos.NewWrite(func(yield func(*kairos.WritePoint) bool) {
		for _, p := range points {
			if !yield(&p.WritePoint) {
				return
			}
		}
	})
}

func (s *sender) zip(text []byte) []byte {
	var body bytes.Buffer
	s.zipper.Reset(&body)
	_, _ = s.zipper.Write(text) // a buffer cannot fail
	s.zipper.Close()
	return body.Bytes()
}

func halves(points []*point) [][]*point {
	return slices.Collect(slices.Chunk(points, (len(points)+1)/2))
}

func partition(points []*point, test func(*point) bool) (passed, failed []*point) {
	for _, p := range points {
		if test(p) {
			passed = append(passed, p)
		} else {
			failed = append(failed, p)
		}
	}
	return passed, failed
}
