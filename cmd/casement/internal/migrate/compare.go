package migrate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// clockSlack is how far ahead a sender's clock may be, for its points to count as live.
const clockSlack = time.Minute

// comparison is the outcome for some metrics in some spans.
type comparison struct {
	differences []Difference
	equal       map[*metric]int64 // points
	points      int64
}

// compare is the second pass. What differs is copied and compared again, without
// the times since the run began: the source may be taking those points right now.
func (r *run) compare(ctx context.Context, stretch span) (stride, error) {
	first, err := r.compareSpans(ctx, nil, stretch)
	if err != nil {
		return stride{}, err
	}
	want := wanted{}
	for _, d := range first.differences {
		m := r.byName[d.Metric]
		want[m] = append(want[m], r.grid.window(d.Window.UnixMilli()).within(stretch))
	}
	if len(want) > 0 {
		for m, windows := range want {
			want[m] = join(windows)
		}
		loaded, err := r.copy(ctx, r.Table, want)
		if r.findings.report.Copied += loaded.Points; err != nil {
			return stride{}, err
		}
		live := span{r.began.UnixMilli(), time.Now().Add(clockSlack).UnixMilli()}
		second, err := r.compareSpans(ctx, want, stretch.within(r.storable()).without(live)...)
		if err != nil {
			return stride{}, err
		}
		maps.Copy(first.equal, second.equal)
		for _, d := range second.differences {
			r.findings.differs(d)
		}
	}
	for _, points := range first.equal {
		r.findings.report.Compared += points
	}
	return stride{points: first.points}, nil
}

// compareSpans compares the metrics that only has, or all if it is nil.
func (r *run) compareSpans(ctx context.Context, only wanted, spans ...span) (comparison, error) {
	c := comparison{equal: map[*metric]int64{}}
	stored, err := r.tallyTable(ctx, spans...)
	if err != nil {
		return c, err
	}
	var mu sync.Mutex
	sources := map[*metric]tallies{}
	err = r.eachMetric(ctx, func(ctx context.Context, m *metric) error {
		if only != nil && only[m] == nil {
			return nil
		}
		source := tallies{}
		var err error
		// Whole spans, since a live source has points that the survey did not see.
		if len(stored[m]) > 0 || slices.ContainsFunc(spans, func(s span) bool { return !m.hull(s).empty() }) {
			source, err = r.tallySource(ctx, m, spans...)
		}
		mu.Lock()
		defer mu.Unlock()
		sources[m] = source
		return err
	})
	for _, m := range r.metrics {
		if source, compared := sources[m]; compared {
			c.add(m, source, stored[m])
		}
	}
	return c, err
}

func (c *comparison) add(m *metric, source, stored tallies) {
	windows := slices.AppendSeq(slices.Collect(maps.Keys(source)), maps.Keys(stored))
	slices.Sort(windows)
	c.equal[m] = 0
	for _, window := range slices.Compact(windows) {
		if c.points += source[window].Count; stored[window].agrees(source[window]) {
			c.equal[m] += source[window].Count
		} else {
			c.differences = append(c.differences, Difference{m.name, instant(window), source[window], stored[window]})
		}
	}
}
