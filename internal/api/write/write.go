// Package write serves the routes that store points. It imports the engine, the
// codecs and package route.
package write

import (
	"net/http"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/wire/kairos"
)

const maxPoints = 5_000_000

var bodyLimits = route.Limits{Sent: 64 << 20, Unzipped: 128 << 20}

// Routes returns the routes that write to db. They share one memory budget.
func Routes(db *engine.DB) []route.Route {
	h := &handler{db: db, budget: newBudget(budgetBytes), maxPoints: maxPoints}
	return h.routes()
}

func (h *handler) routes() []route.Route {
	return []route.Route{{Method: http.MethodPost, Path: "/api/v1/datapoints", Handler: h.datapoints}}
}

type handler struct {
	db        *engine.DB
	budget    *budget
	maxPoints int
}

// datapoints answers only after the good points are durable. If the store
// fails, that outranks any bad point: a client never retries a 400.
func (h *handler) datapoints(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	precision, err := route.Precision(r)
	if err != nil {
		return err
	}
	table, err := route.Table(h.db, r)
	if err != nil {
		return err
	}
	claim := h.budget.claim(ctx)
	defer claim.release()
	if err := claim.grow(); err != nil {
		return err
	}
	body, err := route.Body(r, bodyLimits)
	if err != nil {
		return err
	}
	batch, err := table.NewBatch(ctx)
	if err != nil {
		return err
	}
	defer batch.Release()

	problems, err := kairos.DecodeWrite(claim.meter(body), precision, cappedBatch{batch, h.maxPoints})
	if err != nil {
		return err
	}
	if err := table.Write(ctx, batch); err != nil {
		return err
	}
	if len(problems) > 0 {
		return &route.Error{Status: http.StatusBadRequest, Messages: problems}
	}
	return route.NoContent(w)
}

// cappedBatch bounds the points, which can take more memory than their text.
type cappedBatch struct {
	*engine.Batch
	maxPoints int
}

func (b cappedBatch) Add(series engine.Series, at time.Time, value engine.Value, ttl time.Duration) error {
	if b.Len() >= b.maxPoints {
		return route.Errorf(http.StatusRequestEntityTooLarge, "the request has more points than the limit of %d", b.maxPoints)
	}
	return b.Batch.Add(series, at, value, ttl)
}
