package kairos

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/casementdb/casement/engine"
)

// RunQuery answers a query body with the API's JSON. Timestamps count units of
// precision, a second or less, both ways. Bad input is an engine.ErrInvalid. A
// query fails as a whole, so nothing is written unless all of it succeeds.
func RunQuery(ctx context.Context, table *engine.Table, body []byte, precision time.Duration, w io.Writer) error {
	return answerEach(body, precision, w, func(a *answer, q *engine.Query) error {
		result, err := table.Query(ctx, *q)
		if err != nil {
			return err
		}
		return a.result(q, result)
	})
}

// RunTagQuery is like RunQuery, but answers with each metric's tags alone.
func RunTagQuery(ctx context.Context, table *engine.Table, body []byte, precision time.Duration, w io.Writer) error {
	return answerEach(body, precision, w, func(a *answer, q *engine.Query) error {
		tags, err := table.Tags(ctx, *q)
		if err != nil {
			return err
		}
		return a.tagResult(q.Metric, tags)
	})
}

func answerEach(body []byte, precision time.Duration, w io.Writer, run func(*answer, *engine.Query) error) error {
	queries, err := parseQuery(body, precision, time.Now())
	if err != nil {
		return err
	}
	a := newAnswer(precision)
	a.raw(`{"queries":[`)
	for i := range queries {
		a.comma(i)
		if err := run(a, &queries[i]); errors.Is(err, engine.ErrInvalid) {
			return badQueryf("query.metric[%d]: %v", i, err)
		} else if err != nil {
			return err
		}
	}
	a.raw(`]}`)
	return a.writeTo(w)
}
