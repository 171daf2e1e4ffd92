// Package write serves the routes that store points. It imports the engine, the
// codecs and package route.
package write

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/telemetry"
	"github.com/casementdb/casement/internal/wire/intake"
	"github.com/casementdb/casement/internal/wire/kairos"
)

const maxPoints = 5_000_000

var bodyLimits = route.Limits{Sent: 64 << 20, Unzipped: 128 << 20}

// Routes returns the routes that write to db. They share one memory budget.
func Routes(db *engine.DB) []route.Route {
	h := &handler{db: db, budget: newBudget(budgetBytes), maxPoints: maxPoints}
	// A queue forwards JSON, which cannot carry a staleness marker.
	return append(h.routes(), route.Route{
		Method: http.MethodPost, Path: "/prometheus/api/v1/write", Scope: route.Write, Form: route.TextForm, Handler: h.remoteWrite,
	})
}

func (h *handler) routes() []route.Route {
	return []route.Route{
		{Method: http.MethodPost, Path: "/api/v1/datapoints", Scope: route.Write, Handler: h.datapoints},
		{Method: http.MethodPost, Path: "/api/put", Scope: route.Write, Handler: h.put},
		{Method: http.MethodPost, Path: "/write", Scope: route.Write, Form: influx1Form, Handler: h.lineProtocol},
		{Method: http.MethodPost, Path: "/api/v2/write", Scope: route.Write, Form: influx2Form, Handler: h.lineProtocol},
		{Method: http.MethodGet, Path: "/ping", Scope: route.Public, Form: influx1Form, Handler: ping},
	}
}

type handler struct {
	db        *engine.DB
	queue     func(*http.Request) (QueuedBatch, error) // in place of db
	budget    *budget
	maxPoints int
}

func (h *handler) datapoints(w http.ResponseWriter, r *http.Request) error {
	precision, err := route.Precision(r)
	if err != nil {
		return err
	}
	var problems []string
	err = h.store(w, r, func(body io.Reader, sink intake.Tally) (err error) {
		problems, err = kairos.DecodeWrite(body, precision, sink)
		return err
	})
	if err != nil {
		return err
	}
	return acknowledge(w, problems)
}

func acknowledge(w http.ResponseWriter, problems []string) error {
	if len(problems) > 0 {
		return &route.Error{Status: http.StatusBadRequest, Messages: problems}
	}
	return route.NoContent(w)
}

// retryIfLate is for the clients that drop a batch on any 4xx.
func retryIfLate(err error) error {
	if late, ok := errors.AsType[*route.Error](err); ok && late.Status == http.StatusRequestTimeout {
		return &route.Error{Status: http.StatusServiceUnavailable, Messages: late.Messages}
	}
	return err
}

// store returns nil once the points that decode gave to the sink are durable.
// Its error outranks any bad point: a client never retries a 400.
func (h *handler) store(w http.ResponseWriter, r *http.Request, decode func(body io.Reader, sink intake.Tally) error) error {
	if h.queue != nil {
		return h.enqueue(w, r, decode)
	}
	return h.write(w, r, func(claim *claim, sink intake.Tally) error {
		body, err := route.Body(r, bodyLimits)
		if err != nil {
			return err
		}
		return decode(claim.meter(body), sink)
	})
}

// write is store for a fill that reads the body itself, and pays for it with claim.
func (h *handler) write(w http.ResponseWriter, r *http.Request, fill func(*claim, intake.Tally) error) error {
	ctx := r.Context()
	table, err := route.Table(h.db, r)
	if err != nil {
		return err
	}
	claim := h.budget.claim(ctx, cutOff(w))
	defer claim.release()
	if err := claim.grow(); err != nil {
		return err
	}
	batch, err := table.NewBatch(ctx)
	if err != nil {
		return err
	}
	defer batch.Release()

	sink := &cappedBatch{Batch: batch, maxPoints: h.maxPoints}
	if err := fill(claim, sink); err != nil {
		return err
	}
	if err := table.Write(ctx, batch); err != nil {
		return err
	}
	telemetry.CountPoints(ctx, batch.Len(), sink.refused)
	return nil
}

// cappedBatch bounds the points, which can take more memory than their text.
type cappedBatch struct {
	*engine.Batch
	maxPoints int
	refused   int
}

func (b *cappedBatch) Refused(points int) { b.refused += points }

func (b *cappedBatch) Add(series engine.Series, at time.Time, value engine.Value, ttl time.Duration) error {
	if b.Len() >= b.maxPoints {
		return route.Errorf(http.StatusRequestEntityTooLarge, "the request has more points than the limit of %d", b.maxPoints)
	}
	return b.Batch.Add(series, at, value, ttl)
}
