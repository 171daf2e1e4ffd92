package write

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// Requests larger than the whole budget all finish, and few are held at once.
func TestBudgetBoundsWhatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, request = 4 * shareBytes, 6 * shareBytes
		b := newBudget(size)
		var held atomic.Int64
		var requests sync.WaitGroup
		for range 10 {
			requests.Go(func() {
				claim := b.claim(t.Context(), func() { t.Error("a client that sends was cut off") })
				defer claim.release()
				body := claim.meter(bytes.NewReader(make([]byte, request)))
				for range request / shareBytes {
					n, err := io.CopyN(io.Discard, body, shareBytes)
					if total := held.Add(n); err != nil || total > size+request {
						t.Errorf("%d bytes held, error %v", total, err)
					}
					time.Sleep(time.Millisecond)
				}
				time.Sleep(time.Second) // a slow store
				held.Add(-request)
			})
		}
		requests.Wait()
		if len(b.shares)+len(b.overdraft) != 0 {
			t.Error("the budget was not given back")
		}
	})
}

func TestBudgetRefusesAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(shareBytes)
		for i, want := range []error{nil, nil, errBusy} {
			if err := b.claim(t.Context(), nil).grow(); !errors.Is(err, want) {
				t.Errorf("claim %d: got %v, want %v", i, err, want)
			}
		}
	})
}
