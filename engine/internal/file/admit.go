package file

import "context"

const (
	// workingBytes bounds what a process's large reads hold beside the cache.
	workingBytes = 96 << 20
	// A read that holds less never waits.
	smallReadBytes = 4 << 20
)

// Admit waits until there is room for a read that holds so many bytes. Any two fit,
// so that one slow read holds up no other.
func (r *Reader) Admit(ctx context.Context, bytes int64) (release func(), _ error) {
	if bytes < smallReadBytes {
		return func() {}, nil
	}
	bytes = min(bytes, workingBytes/2)
	if r.working.Acquire(ctx, bytes) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { r.working.Release(bytes) }, nil
}
