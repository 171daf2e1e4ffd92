package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/casementdb/casement/engine"
)

const (
	// densePeriod is the length up to which a metric is taken to have no gap.
	densePeriod = 366 * 24 * 60 * 60 * 1000
	// successesToGrow is how many answers in a row double a halved request.
	successesToGrow = 4
	// mostFailedProbes ends the survey of a source that fails even long ranges with no points.
	mostFailedProbes = 2000
)

// metric is what is known of one of the source's. One goroutine at a time uses it.
type metric struct {
	name    string
	extents []span // which hold all of its points
	tags    []string

	step         int64 // the longest span to ask for; 0 until a request has failed
	successes    int
	failedProbes int
}

// learnTags reports whether a result has tags that were not known.
func (m *metric) learnTags(r result) (learned bool) {
	known := len(m.tags)
	m.tags = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(m.tags), maps.Keys(r.tags)))))
	return len(m.tags) > known
}

// hull returns the part of a span from the metric's first point in it to its last,
// as far as its extents tell.
func (m *metric) hull(times span) span {
	hull := span{math.MaxInt64, math.MinInt64}
	for _, extent := range m.extents {
		if part := extent.within(times); !part.empty() {
			hull = span{min(hull.start, part.start), part.end}
		}
	}
	if hull.empty() {
		return span{}
	}
	return hull
}

// inSteps calls ask for parts of a span, and halves each that the source cannot
// answer. It passes over a millisecond that fails alone, as one with a NaN does.
// A part that is not cut to whole windows ends with its first, so that buckets
// counted from its start are windows.
func (r *run) inSteps(m *metric, times span, byWindow bool, ask func(span) error) error {
	for !times.empty() {
		part := times
		if m.step > 0 {
			part.end = min(part.end, part.start+m.step)
		}
		if first := r.grid.window(part.start); byWindow && first.start != part.start {
			part.end = min(part.end, first.end)
		}
		switch err := ask(part); {
		case err == nil:
			if m.successes++; m.successes%successesToGrow == 0 && m.step < densePeriod {
				m.step *= 2
			}
		case !errors.Is(err, errTooMuch):
			return err
		case part.length() > 1:
			m.step, m.successes = part.length()/2, 0
			continue
		default:
			if err := r.findings.unreadable(m.name, part.start, err); err != nil {
				return err
			}
		}
		times.start = part.end
	}
	return nil
}

// survey finds where a metric's points lie, by asking for single ones. It cuts out
// long gaps, or one point from a device with a wrong clock would add decades.
func (r *run) survey(ctx context.Context, m *metric, times span) error {
	first, found, err := r.edge(ctx, m, times, "asc")
	if err != nil || !found {
		return err
	}
	last, _, err := r.edge(ctx, m, span{first, times.end}, "desc")
	if err != nil {
		return err
	}
	extent := span{first, max(first, last) + 1}
	if extent.length() <= densePeriod {
		m.extents = append(m.extents, extent)
		return nil
	}
	older, newer := extent.halves()
	if err := r.survey(ctx, m, older); err != nil {
		return err
	}
	return r.survey(ctx, m, newer)
}

// edge returns the time of a metric's first point in a span or, in descending
// order, its last.
func (r *run) edge(ctx context.Context, m *metric, times span, order string) (edge int64, found bool, _ error) {
	edge = times.start
	if times.empty() {
		return edge, false, nil
	}
	err := r.Source.query(ctx, times, answerReader{
		result: func(head result) error {
			m.learnTags(head)
			return nil
		},
		point: func(at int64, _ engine.Value) error { // numbers and text give one each
			if !found || (at < edge) == (order == "asc") {
				edge, found = at, true
			}
			return nil
		},
	}, metricQuery{Name: m.name, Limit: 1, Order: order})
	if !errors.Is(err, errTooMuch) {
		return edge, found, err
	}
	if times.length() == 1 {
		return times.start, true, r.findings.unreadable(m.name, times.start, err)
	}
	if m.failedProbes++; m.failedProbes > mostFailedProbes {
		return 0, false, fmt.Errorf("looking for the points of %q: %s; give a shorter range with --start and --before", m.name, err.Error())
	}
	near, far := times.halves()
	if order == "desc" {
		near, far = far, near
	}
	if edge, found, err = r.edge(ctx, m, near, order); err != nil || found {
		return edge, found, err
	}
	return r.edge(ctx, m, far, order)
}
