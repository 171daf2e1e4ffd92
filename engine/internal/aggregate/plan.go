package aggregate

import (
	"context"
	"time"

	"github.com/casementdb/casement/engine/internal/model"
)

// Span is a stretch of time whose points can be read more than once.
type Span interface {
	Range() model.Range
	// Read yields chunks that are not empty, series by series.
	Read(ctx context.Context, within model.Range, visit func(*model.Chunk) error) error
}

// Plan says what to make of a metric's points.
type Plan struct {
	Unit  model.Unit
	Start time.Time      // of the query; buckets are counted from it
	Zone  *time.Location // of the buckets' calendar

	GroupTags   []string
	ReportTags  bool
	Descending  bool
	Limit       int64 // points kept in each group before aggregation; 0 keeps all
	Aggregators []Aggregator
}

// NeedsTags reports whether chunks must come with their tags.
func (p *Plan) NeedsTags() bool { return p.ReportTags || len(p.GroupTags) > 0 }

// StopsEarly reports whether the answer may be complete before the last span.
// Under a grouping, any span may bring a new group.
func (p *Plan) StopsEarly() bool { return p.Limit > 0 && len(p.GroupTags) == 0 }

// Aggregator is one step of a chain.
type Aggregator interface {
	// bind fits the aggregator to a plan and to the kind of its input. The step
	// is nil if the aggregator leaves that kind alone.
	bind(plan *Plan, input model.Kind) (step, error)
}

// step is what all groups of one kind share of an aggregator.
type step interface {
	output() model.Kind
	// open returns the state of one group, which feeds next.
	open(next sink) sink
}

// sink takes the points of one group, in the query's order.
type sink interface {
	push(Point) error
	// finish passes on whatever is held back. Nothing is pushed after it.
	finish() error
}

// Point is a value at a time.
type Point struct {
	Time  model.Time
	Value model.Value
}

// Result is the answer for one metric.
type Result struct {
	SampleSize int64 // points read
	Groups     []Group
}

// Group is one stream of an answer.
type Group struct {
	Kind   model.Kind // of the stored points
	Key    []string   // a value for each of Plan.GroupTags
	Tags   []TagValues
	Points Points
}

// Points holds a group's output in 17 bytes a number.
type Points struct {
	times []model.Time
	types []model.Type
	bits  []uint64 // for text, a position in texts
	texts []string
}

// Len returns the number of points.
func (p *Points) Len() int { return len(p.times) }

// At returns the i-th point.
func (p *Points) At(i int) Point {
	if p.types[i] == model.String {
		return Point{p.times[i], model.StringValue(p.texts[p.bits[i]])}
	}
	return Point{p.times[i], model.Value{Type: p.types[i], Bits: p.bits[i]}}
}

func (p *Points) append(point Point) {
	bits := point.Value.Bits
	if point.Value.Type == model.String {
		bits = uint64(len(p.texts))
		p.texts = append(p.texts, point.Value.Text)
	}
	p.times = append(p.times, point.Time)
	p.types = append(p.types, point.Value.Type)
	p.bits = append(p.bits, bits)
}
