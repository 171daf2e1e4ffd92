package maintain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/casementdb/casement/engine/internal/file"
	"github.com/casementdb/casement/engine/internal/layout"
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/engine/internal/protocol"
	"github.com/casementdb/casement/engine/internal/scan"
	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/record"
)

const (
	// quietAge is when nothing that a delete hides can still arrive: a merge that
	// began without it has given up, and its last PUT has landed.
	quietAge = protocol.LongestMerge + protocol.LongestStall
	// readersGone is when no reader can still hold an object that was deleted.
	readersGone = protocol.LongestRead + 2*protocol.MaxClockSkew
	// sweepBatch is how many objects a sweep looks at in parallel.
	sweepBatch = 32
	// scrubsPerJob bounds the jobs that one attempt queues.
	scrubsPerJob = 1000
)

// sweepProgress is where a delete stands. The first pass frees its space. A
// pass that begins after quietAge and finds nothing lets it retire.
type sweepProgress struct {
	Began   time.Time `json:"began,omitzero"` // of the pass under way
	After   string    `json:"after,omitzero"`
	Dirty   bool      `json:"dirty,omitzero"`
	Rounds  int       `json:"rounds,omitzero"` // passes that found something
	CleanAt time.Time `json:"clean_at,omitzero"`
}

func (a *attempt) sweep(ctx context.Context) error {
	ref, _ := layout.ParseTombstone(a.job.Tombstone)
	t, _, err := record.Get[model.Tombstone](ctx, a.process.Store, ref.Key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	c := a.claim
	if !c.Sweep.CleanAt.IsZero() { // and the record has rested since
		return a.process.Store.Delete(ctx, []string{ref.Key})
	}
	if err := a.sweepPass(ctx, &t); err != nil {
		return err
	}

	now, pass := a.process.Now(), c.Sweep
	quietAt := t.Stamp().Time().Add(quietAge)
	if !a.process.Keeps(protocol.RuleLateRetirement) {
		quietAt = time.Time{}
	}
	c.Sweep, c.Trouble, c.keep = sweepProgress{Rounds: pass.Rounds}, trouble{}, true
	switch {
	case pass.Dirty:
		c.Sweep.Rounds++
		c.RetryAt = now.Add(backoff(c.Sweep.Rounds))
		if again := a.job; a.Offline && !again.Deferred {
			again.Deferred = true
			a.then(again, 2*splitWait)
		}
	case a.Offline:
		c.keep = false
		return a.process.Store.Delete(ctx, []string{ref.Key})
	case pass.Began.Before(quietAt):
		c.RetryAt = quietAt
	default:
		c.Sweep.CleanAt, c.RetryAt = now, now.Add(readersGone)
	}
	return nil
}

// sweepPass queues a Scrub for each window that holds a hidden point.
func (a *attempt) sweepPass(ctx context.Context, t *model.Tombstone) error {
	pass, unit := &a.claim.Sweep, a.state.Unit
	if pass.Began.IsZero() || a.Offline {
		*pass = sweepProgress{Began: a.process.Now(), Rounds: pass.Rounds}
	}
	// What is set aside may come back, so look on both sides of the listing.
	lookAside := func() error {
		setAside, err := a.quarantineOverlaps(ctx, t.Range)
		pass.Dirty = pass.Dirty || setAside
		return err
	}
	if err := lookAside(); err != nil {
		return err
	}
	opts := a.table.Starting(a.state, a.state.EarliestStart(unit.Seconds(t.Range.Min)), unit.Seconds(t.Range.Max))
	opts.After = max(opts.After, pass.After)

	var batch []layout.Object
	check := func() error {
		dirty, err := a.dirty(ctx, batch, model.Tombstones{t})
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, o := range dirty {
			if pass.Dirty = true; len(a.Next) == 0 || a.Next[len(a.Next)-1].Window != o.Window {
				a.then(a.newJob(Scrub, o.Window), 0)
			}
		}
		if pass.After, batch = batch[len(batch)-1].Key, nil; len(a.Next) >= scrubsPerJob && !a.Offline {
			return errPaused
		}
		return nil
	}
	for o, err := range a.table.Objects(ctx, opts) {
		if err != nil {
			return err
		}
		if o.Window.End() > a.state.Mark && o.Window.Range(unit).Overlaps(t.Range) {
			batch = append(batch, o)
		}
		if len(batch) == sweepBatch {
			if err := check(); err != nil {
				return err
			}
			if err := a.breathe(ctx); err != nil {
				return err
			}
		}
	}
	if err := check(); err != nil {
		return err
	}
	return lookAside()
}

// dirty returns the objects that hold a hidden point, hold nothing at all, or
// cannot be read to tell.
func (a *attempt) dirty(ctx context.Context, objects []layout.Object, tombstones model.Tombstones) ([]scan.Opened, error) {
	found := make([]bool, len(objects))
	err := scan.Each(ctx, objects, func(ctx context.Context, i int, o layout.Object) error {
		f, err := a.open(ctx, o)
		for j := 0; j < len(tombstones) && err == nil && !found[i]; j++ {
			found[i], err = holdsHidden(ctx, f, tombstones[j])
		}
		switch {
		case unusable(err), err == nil && f.Points == 0:
			found[i] = true
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		return nil
	})
	var dirty []scan.Opened
	for i, o := range objects {
		if found[i] {
			dirty = append(dirty, scan.Opened{Object: o})
		}
	}
	return dirty, err
}

func holdsHidden(ctx context.Context, f *file.Object, t *model.Tombstone) (bool, error) {
	applied := slices.ContainsFunc(f.Tombstones, func(other *model.Tombstone) bool { return other.ID == t.ID })
	if applied || f.MinStamp >= t.Stamp() || !f.MayHold(t.Metric, t.Range) {
		return false, nil
	}
	selection, err := f.Select(ctx, t.Metric, t.Filter, t.Range)
	if err != nil {
		return false, err
	}
	for cursor := selection.Cursor(file.CursorOptions{Within: t.Range, ReadAhead: readAheadBytes / sweepBatch}); ; {
		c, err := cursor.Next(ctx)
		if c == nil || slices.Min(c.Stamps) < t.Stamp() {
			return c != nil, err
		}
	}
}

// scrub rewrites the objects of a window that hold deleted points. It is the one
// job that enters a future window.
func (a *attempt) scrub(ctx context.Context) error {
	c, err := a.takeCensus(ctx)
	if err != nil {
		return err
	}
	tombstones, err := a.table.Tombstones(ctx, "", c.Range(a.state.Unit))
	if err != nil {
		return err
	}
	live := make([]layout.Object, len(c.Live))
	for i, o := range c.Live {
		live[i] = o.Object
	}
	dirty, err := a.dirty(ctx, live, tombstones)
	if err != nil || len(dirty) == 0 {
		return err
	}
	if stage := a.stage(a.state, c.Window); (stage == Frozen || stage == Freezing) && !outsized(a.state, a.job.Window) {
		return a.mergeWindow(ctx, c)
	}
	if _, err := a.mergeRun(ctx, dirty[0].Partition, a.fit(dirty)); err != nil {
		return err
	}
	if len(a.fit(dirty)) < len(dirty) {
		return errPaused
	}
	return nil
}
