package trace

import (
	"context"
	"io"

	"github.com/casementdb/casement/engine/store"
)

// Store returns s with its reads counted, in the contexts that have a Trace.
func Store(s store.Store) store.Store { return counted{s} }

type counted struct{ store.Store }

func (s counted) Get(ctx context.Context, key string, opts store.GetOptions) (io.ReadCloser, store.Info, error) {
	body, info, err := s.Store.Get(ctx, key, opts)
	Add(ctx, func(c *Counts) {
		c.Gets++
		if rest := max(info.Size-opts.Offset, 0); opts.Length > 0 {
			c.Bytes += min(rest, opts.Length)
		} else {
			c.Bytes += rest
		}
	})
	return body, info, err
}

func (s counted) List(ctx context.Context, opts store.ListOptions) (store.Page, error) {
	Add(ctx, func(c *Counts) { c.Lists++ })
	return s.Store.List(ctx, opts)
}
