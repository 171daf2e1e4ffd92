package kairos

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/casementdb/casement/engine"
)

// Request is a query that has been read, and not yet run.
type Request struct {
	// Queries has one for each of the request's metrics.
	Queries []engine.Query

	echoes    []echo // of each query
	precision time.Duration
}

// echo is what the results of a metric repeat from the request.
type echo struct {
	alias string
	// splits has the JSON of each grouping by time, value or bin, up to the
	// group's number.
	splits []string
}

// ParseQuery reads a query body. Timestamps count units of precision, a second
// or less, in the request and its answer. The first problem is returned as an
// engine.ErrInvalid, in KairosDB's words.
func ParseQuery(body []byte, precision time.Duration, now time.Time) (*Request, error) {
	node, err := parseQueryNodes(body)
	if err != nil {
		return nil, err
	}
	return readQuery(node, precision, now)
}

// Saves reports whether running the request may write, which takes more than
// the right to read.
func (r *Request) Saves() bool {
	return slices.ContainsFunc(r.Queries, func(q engine.Query) bool { return q.Saves() })
}

// Run answers with the API's JSON. A query fails as a whole: save is called only
// once every metric has its answer, and nothing goes to w until that succeeds.
func (r *Request) Run(ctx context.Context, table *engine.Table, save Saver, w io.Writer) error {
	var saved []engine.Saved
	a, err := r.answerEach(func(a *answer, q *engine.Query, e *echo) error {
		result, err := table.Query(ctx, *q)
		if err != nil {
			return err
		}
		if err := a.spend(savedBytes(result.Saved)); err != nil {
			return err
		}
		saved = append(saved, result.Saved...)
		return a.result(q, e, result)
	})
	if err == nil && len(saved) > 0 {
		err = save(ctx, table, saved)
	}
	if err != nil {
		return err
	}
	return a.writeTo(w)
}

// RunTags is like Run, but answers with each metric's tags alone, and saves nothing.
func (r *Request) RunTags(ctx context.Context, table *engine.Table, w io.Writer) error {
	a, err := r.answerEach(func(a *answer, q *engine.Query, e *echo) error {
		tags, err := table.Tags(ctx, *q)
		if err != nil {
			return err
		}
		return a.tagResult(q, e, tags)
	})
	if err != nil {
		return err
	}
	return a.writeTo(w)
}

func (r *Request) answerEach(run func(*answer, *engine.Query, *echo) error) (*answer, error) {
	a := newAnswer(r.precision)
	a.raw(`{"queries":[`)
	for i := range r.Queries {
		a.comma(i)
		if err := run(a, &r.Queries[i], &r.echoes[i]); errors.Is(err, engine.ErrInvalid) {
			return nil, badQueryf("query.metric[%d]: %v", i, err)
		} else if err != nil {
			return nil, err
		}
	}
	a.raw(`]}`)
	return a, nil
}
