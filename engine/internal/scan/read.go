package scan

import (
	"context"
	"errors"

	"github.com/casementdb/casement/engine/internal/model"
)

// Read reads every span of a request in turn. See Span.Read.
func (s *Scanner) Read(ctx context.Context, req Request, visit func(*model.Chunk) error) error {
	for span, err := range s.Spans(ctx, req) {
		if err == nil {
			err = span.Read(ctx, span.Range(), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errFound = errors.New("found")

// Any reports whether the request selects a live point.
func (s *Scanner) Any(ctx context.Context, req Request) (bool, error) {
	req.Limited = true
	err := s.Read(ctx, req, func(*model.Chunk) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}
