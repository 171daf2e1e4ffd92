package route

import "context"

// Turns bounds how many requests work at once, and with that their memory. The
// others wait in the order of their arrival. Its capacity is the bound.
type Turns chan struct{}

// Take runs work in its turn, unless ctx ends first.
func (t Turns) Take(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
