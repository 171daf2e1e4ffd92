package migrate

import (
	"context"
	"time"
)

const (
	// A stretch aims at so many points, or more if that many requests would be tiny.
	stretchPoints   = 1_000_000
	pointsPerMetric = 5000
	// stretchTallies bounds the memory of a comparison: metrics times windows.
	stretchTallies = 200_000
	stretchWindows = 1000
	stretchGrowth  = 4
)

// Stage is a part of a migration.
type Stage string

// The stages.
const (
	Surveying Stage = "surveying"
	Sampling  Stage = "sampling"
	Copying   Stage = "copying"
	Comparing Stage = "comparing"
)

// Progress is how far a stage has come.
type Progress struct {
	Stage  Stage
	Share  float64
	Left   time.Duration // zero while unknown
	Copied int64         // points, in all stages
}

// stride is what a stretch held.
type stride struct {
	points  int64
	skipped bool // it was done before, so its pace says nothing of the rest
}

// timeline returns the windows in which any metric may have points.
func (r *run) timeline() []span {
	var extents []span
	for _, m := range r.metrics {
		for _, extent := range m.extents {
			extents = append(extents, r.grid.cover(extent).within(r.asked))
		}
	}
	return join(extents)
}

// weight stands for the work in a span: the time that each metric spends in it.
func (r *run) weight(times span) (weight float64) {
	for _, m := range r.metrics {
		for _, extent := range m.extents {
			weight += float64(r.grid.cover(extent).within(times).length())
		}
	}
	return weight
}

// walk goes through time in stretches of whole windows, oldest first.
func (r *run) walk(ctx context.Context, stage Stage, visit func(context.Context, span) (stride, error)) error {
	meter := r.newMeter(stage, r.weight(r.asked))
	aim := max(stretchPoints, pointsPerMetric*int64(len(r.metrics)))
	widest := min(stretchWindows, stretchTallies/int64(len(r.metrics)+1))
	for _, left := range r.timeline() {
		for windows := int64(1); !left.empty(); {
			stretch := r.firstWindows(left, windows)
			var done stride
			if kept := stretch.within(r.storable()); !kept.empty() { // retention moves on during a long run
				var err error
				if done, err = visit(ctx, kept); err != nil {
					return err
				}
			}
			meter.advance(r.weight(stretch), done.skipped)
			left.start, windows = stretch.end, max(1, min(widest, windows*stretchGrowth, windows*aim/(done.points+1)))
		}
	}
	return nil
}

func (r *run) firstWindows(of span, windows int64) span {
	return span{of.start, min(of.end, r.grid.window(of.start).start+windows*int64(r.grid))}
}

// meter turns work done into Progress.
type meter struct {
	run         *run
	stage       Stage
	total, done float64
	since       time.Time // the pace counts from here
	doneThen    float64
}

func (r *run) newMeter(stage Stage, total float64) *meter {
	r.Progress(Progress{Stage: stage, Copied: r.findings.report.Copied})
	return &meter{run: r, stage: stage, total: total, since: time.Now()}
}

func (m *meter) advance(work float64, skipped bool) {
	m.done += work
	progress := Progress{Stage: m.stage, Share: min(m.done/m.total, 1), Copied: m.run.findings.report.Copied}
	if skipped {
		m.since, m.doneThen = time.Now(), m.done
	} else if m.done > m.doneThen {
		progress.Left = time.Duration(min(float64(time.Since(m.since))*max(m.total-m.done, 0)/(m.done-m.doneThen), 1<<62))
	}
	m.run.Progress(progress)
}
