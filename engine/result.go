package engine

import (
	"iter"
	"time"

	"github.com/casementdb/casement/engine/internal/aggregate"
	"github.com/casementdb/casement/engine/internal/model"
)

// Result is the answer to a Query.
type Result struct {
	// SampleSize is the number of points read, before the limit and aggregation.
	SampleSize int64
	// Groups has numbers before text, each sorted by Key. It is empty if the
	// query found no point.
	Groups []Group
}

// Group is one stream of a Result.
type Group struct {
	// Text reports whether the stored points are text. Their Count is not.
	Text bool
	// Key has the group's value of each tag named in ByTags, or "" where its
	// series lack the tag.
	Key []Tag
	// Tags is the union of the tags of the group's series, sorted by name.
	Tags []TagValues

	unit   model.Unit
	points *aggregate.Points
}

// TagValues is a tag's name and its values, sorted.
type TagValues struct {
	Name   string
	Values []string
}

// Points yields the group's points in the query's order, with times in UTC.
func (g Group) Points() iter.Seq2[time.Time, Value] {
	return func(yield func(time.Time, Value) bool) {
		for i := 0; g.points != nil && i < g.points.Len(); i++ {
			if point := g.points.At(i); !yield(g.unit.Time(point.Time), Value{point.Value}) {
				return
			}
		}
	}
}

func newResult(plan *aggregate.Plan, answer *aggregate.Result) *Result {
	result := &Result{SampleSize: answer.SampleSize, Groups: make([]Group, len(answer.Groups))}
	for i := range answer.Groups {
		found := &answer.Groups[i]
		group := Group{Text: found.Kind == model.Text, Tags: newTagValues(found.Tags), unit: plan.Unit, points: &found.Points}
		for j, name := range plan.GroupTags {
			group.Key = append(group.Key, Tag{Name: name, Value: found.Key[j]})
		}
		result.Groups[i] = group
	}
	return result
}

func newTagValues(tags []aggregate.TagValues) []TagValues {
	converted := make([]TagValues, len(tags))
	for i, tag := range tags {
		converted[i] = TagValues(tag)
	}
	return converted
}
