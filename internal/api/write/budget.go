package write

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// A body takes up to five times its size while it is decoded and stored.
	budgetBytes = 32 << 20
	shareBytes  = 32 << 10
	// budgetPatience is how long a request waits in all, before it gets a 503.
	budgetPatience = 20 * time.Second
	// A request that holds more than heavyShares, or the overdraft, is cut off after
	// maxSilence without a byte. That is before those that wait for it give up.
	heavyShares = 1 << 20 / shareBytes
	maxSilence  = 15 * time.Second
)

var errBusy = errors.New("too many writes are waiting for the store")

// budget bounds the unzipped bytes of the requests in flight. A request pays as
// it reads, since gzip hides its size and a slow client should hold little.
// Half-read requests could then wait on one another for ever, so one at a time
// may overdraw: the bound is the budget plus the largest request.
type budget struct {
	shares    chan struct{}
	overdraft chan struct{}
}

func newBudget(bytes int) *budget {
	return &budget{shares: make(chan struct{}, bytes/shareBytes), overdraft: make(chan struct{}, 1)}
}

// claim is one request's part of the budget.
type claim struct {
	budget    *budget
	ctx       context.Context
	body      io.Reader
	cutOff    func() // fails a read of body
	shares    int
	overdrawn bool
	read      int
	waited    time.Duration
}

func (b *budget) claim(ctx context.Context, cutOff func()) *claim {
	return &claim{budget: b, ctx: ctx, cutOff: cutOff}
}

func cutOff(w http.ResponseWriter) func() {
	return func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) } // on Lambda a body cannot stall
}

// grow takes one more share, or else the overdraft.
func (c *claim) grow() error {
	select {
	case c.budget.shares <- struct{}{}:
		c.shares++
		return nil
	default:
	}
	start := time.Now()
	select {
	case c.budget.shares <- struct{}{}:
		c.shares++
	case c.budget.overdraft <- struct{}{}:
		c.overdrawn = true
	case <-time.After(budgetPatience - c.waited):
		return errBusy
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	c.waited += time.Since(start)
	return nil
}

// reserve grows the claim by bytes that are not read through it.
func (c *claim) reserve(bytes int) error {
	for c.read += bytes; !c.overdrawn && c.read > c.shares*shareBytes; {
		if err := c.grow(); err != nil {
			return err
		}
	}
	return nil
}

// meter returns a reader of body that grows the claim as it goes.
func (c *claim) meter(body io.Reader) io.Reader {
	c.body = body
	return c
}

func (c *claim) Read(p []byte) (int, error) {
	if !c.overdrawn && c.read >= c.shares*shareBytes {
		if err := c.grow(); err != nil {
			return 0, err
		}
	}
	if c.overdrawn || c.shares > heavyShares {
		defer time.AfterFunc(maxSilence, c.cutOff).Stop()
	}
	n, err := c.body.Read(p[:min(len(p), shareBytes)])
	c.read += n
	return n, err
}

func (c *claim) release() {
	for range c.shares {
		<-c.budget.shares
	}
	if c.overdrawn {
		<-c.budget.overdraft
	}
}
