package scan

import (
	"context"
	"errors"

	"github.com/casementdb/casement/engine/internal/file"
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/engine/store"
)

// ErrInterrupted means that maintenance replaced an object during an Unordered
// read, which has no position to go on from. Read all again, in order.
var ErrInterrupted = errors.New("the read was interrupted")

// searchRivals learns whether the cursors need a merge, and readies them for
// what they need.
func (p *plan) searchRivals(ctx context.Context, cursors []*file.Cursor) (err error) {
	if !p.searched {
		if p.disjoint, err = file.Disjoint(ctx, cursors); err != nil {
			return err
		}
		p.searched = true
	}
	for _, cursor := range cursors {
		cursor.Restart(!p.disjoint)
	}
	return nil
}

func (s *Span) readUnmerged(ctx context.Context, cursors []*file.Cursor, visit func(*model.Chunk) bool) error {
	now := s.scanner.table.Process.Now().Unix()
	for _, cursor := range cursors {
		for {
			chunk, err := cursor.Next(ctx)
			if errors.Is(err, store.ErrNotFound) {
				return ErrInterrupted
			} else if err != nil {
				return err
			} else if chunk == nil {
				break
			}
			if s.plan.hide(chunk, now); chunk.Len() > 0 && !visit(chunk) {
				return nil
			}
		}
	}
	return nil
}
