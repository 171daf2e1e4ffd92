package write

import (
	"context"
	"io"
	"net/http"

	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/wire/intake"
)

// A queue may run on a device with little memory.
const queueBudgetBytes = 8 << 20

var queueLimits = route.Limits{Sent: 32 << 20, Unzipped: 32 << 20}

// QueuedBatch takes a request's points on behalf of a database elsewhere.
type QueuedBatch interface {
	intake.Sink
	// Store returns nil only when the points are durable.
	Store(ctx context.Context) error
}

// QueueRoutes returns the routes of Routes but remote write, for a queue in place of a database.
func QueueRoutes(newBatch func(*http.Request) (QueuedBatch, error)) []route.Route {
	h := &handler{queue: newBatch, budget: newBudget(queueBudgetBytes)}
	return h.routes()
}

func (h *handler) enqueue(w http.ResponseWriter, r *http.Request, decode func(body io.Reader, sink intake.Tally) error) error {
	batch, err := h.queue(r)
	if err != nil {
		return err
	}
	claim := h.budget.claim(r.Context(), cutOff(w))
	defer claim.release()
	body, err := route.Body(r, queueLimits)
	if err != nil {
		return err
	}
	if err := decode(claim.meter(body), uncounted{batch}); err != nil {
		return err
	}
	return batch.Store(r.Context())
}

type uncounted struct{ intake.Sink }

func (uncounted) Refused(int) {}
