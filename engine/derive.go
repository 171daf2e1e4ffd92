package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/casementdb/casement/engine/internal/derive"
	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/engine/internal/scan"
)

// Derivation is a query whose results are kept stored as a metric. Each result
// has the grouped tags, and the tag saved_from with the name of its source.
type Derivation struct {
	// Query needs an aggregator with a Sampling, and may group only by tags. Its
	// range, order and limit do not count.
	Query Query
	// Prefix makes Query.Metric the beginning of many names. SaveAs then goes
	// before each.
	Prefix bool
	// Except and ExceptPrefixes are the metrics that a Prefix leaves out.
	Except, ExceptPrefixes []string
	SaveAs                 string
	Into                   *Table // nil means the source's

	// StatePrefix begins the keys of the derivation's progress. It ends in "/".
	StatePrefix string
	// Definition stands for Query. When it changes, all is computed again.
	Definition string
	// Revision must not fall, so that a stale caller cannot undo a change.
	Revision int64
}

// DeriveOptions say where Derive looks for changes. The zero value only goes on
// with unfinished work.
type DeriveOptions struct {
	// Recent is the recent windows, new deletes, and a page of history in turn.
	Recent bool
	// Start, unless nil, begins a range to look at. A nil End means no end.
	Start, End *time.Time
	// Again computes that range even where its source has not changed.
	Again bool
}

// Derived is what a call of Derive did.
type Derived struct {
	Points int64 // written or taken back
	// Next is the Start with which to go on, or nil if the range has been seen.
	Next *time.Time
	// Unfinished means that another call has work to do, whatever its options.
	Unfinished bool
}

// Derive computes the buckets whose source has changed, and stores what differs.
// It leaves alone those whose source has partly expired. It stops at a
// checkpoint after about 20 seconds, or before ctx's deadline. It is safe beside
// other calls in any process, and may be killed at any moment.
func (t *Table) Derive(ctx context.Context, d Derivation, options DeriveOptions) (Derived, error) {
	spec, err := d.spec(ctx, t)
	if err != nil {
		return Derived{Next: options.Start, Unfinished: true}, err
	}
	unit := spec.Plan.Unit
	search := derive.Search{Recent: options.Recent, Again: options.Again, Range: model.Never()}
	if options.Start != nil {
		if search.Range = (model.Range{Min: unit.Ceil(*options.Start), Max: model.MaxTime}); options.End != nil {
			search.Range.Max = unit.Floor(*options.End)
		}
		search.Range = search.Range.Intersect(unit.Valid())
	}
	outcome, err := derive.Run(ctx, spec, search)
	derived := Derived{Points: outcome.Points, Unfinished: outcome.Unfinished}
	if !outcome.Rest.Empty() {
		derived.Next = new(unit.Time(outcome.Rest.Min))
	}
	return derived, err
}

// CheckDerivation fails with ErrInvalid if Derive could never run d.
func (t *Table) CheckDerivation(ctx context.Context, d Derivation) error {
	spec, err := d.spec(ctx, t)
	if err != nil {
		return err
	}
	return spec.Check()
}

func (d *Derivation) spec(ctx context.Context, t *Table) (*derive.Spec, error) {
	state, err := t.stored.State(ctx)
	if err != nil {
		return nil, err
	}
	into := cmp.Or(d.Into, t)
	spec := &derive.Spec{
		From: derive.Table{Table: t.stored, Scanner: t.scanner}, Into: derive.Table{Table: into.stored, Scanner: into.scanner},
		Names: scan.Names{Text: d.Query.Metric, Prefix: d.Prefix}, SaveAs: d.SaveAs,
		StatePrefix: d.StatePrefix, Definition: d.Definition, Revision: d.Revision,
	}
	for _, name := range d.Except {
		spec.Names.Except = append(spec.Names.Except, scan.Names{Text: name})
	}
	for _, prefix := range d.ExceptPrefixes {
		spec.Names.Except = append(spec.Names.Except, scan.Names{Text: prefix, Prefix: true})
	}
	if !d.Prefix {
		if err := model.CheckMetric(d.Query.Metric); err != nil {
			return nil, err
		}
	}
	if spec.Filter, err = compileFilter(d.Query.Filter); err != nil {
		return nil, err
	}
	spec.Plan, err = d.Query.plan(state.Unit, state.Zone, t.stored.Process.Now())
	return spec, err
}
