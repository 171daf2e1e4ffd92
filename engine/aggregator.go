package engine

import (
	"time"

	"github.com/casementdb/casement/engine/internal/aggregate"
)

// Aggregator is one step of a query's chain. One that needs numbers passes text
// on unchanged.
type Aggregator struct {
	spec aggregate.Aggregator
}

// Sum gives each bucket's sum, as a double.
func Sum(s Sampling) Aggregator { return s.reduce(aggregate.Sum) }

// Avg gives each bucket's mean, as a double.
func Avg(s Sampling) Aggregator { return s.reduce(aggregate.Avg) }

// Min gives each bucket's least number, as a double.
func Min(s Sampling) Aggregator { return s.reduce(aggregate.Min) }

// Max gives each bucket's greatest number, as a double.
func Max(s Sampling) Aggregator { return s.reduce(aggregate.Max) }

// Count gives the number of each bucket's points, as a long. It takes text too.
func Count(s Sampling) Aggregator { return s.reduce(aggregate.Count) }

// First gives the value of each bucket's earliest point. It takes text too.
func First(s Sampling) Aggregator { return s.reduce(aggregate.First) }

// Last gives the value of each bucket's latest point. It takes text too.
func Last(s Sampling) Aggregator { return s.reduce(aggregate.Last) }

// Sampling cuts time into buckets that are Count units wide. An empty bucket
// gives no point.
//
// Buckets are counted from the query's start, moved back in the query's zone:
// for Milliseconds to the second, for Seconds to Days to midnight, and for
// Weeks, Months and Years to the midnight that begins the Monday, the month or
// the year.
type Sampling struct {
	Count int64
	Unit  TimeUnit
	// Unaligned counts from the start itself.
	Unaligned bool
	Label     Label
	// Zone and Start, unless nil, stand in for the query's.
	Zone  *time.Location
	Start *time.Time
}

// TimeUnit is the unit of a Sampling.
type TimeUnit int

// Units up to Hours have a fixed length. The others follow the zone's calendar,
// on which a day can last 23 or 25 hours.
const (
	Milliseconds TimeUnit = iota
	Seconds
	Minutes
	Hours
	Days
	Weeks
	Months
	Years
)

// Label says which time a bucket's value gets.
type Label int

const (
	// AtPoint is the time of the bucket's earliest point or, for Last, its latest.
	AtPoint Label = iota
	// AtStart is the bucket's start.
	AtStart
	// AtEnd is the start of the next bucket.
	AtEnd
)

func (s Sampling) reduce(function aggregate.Function) Aggregator {
	return Aggregator{aggregate.Reduce{
		Function: function,
		Label:    aggregate.Label(s.Label),
		Sampling: aggregate.Sampling{
			Count: s.Count, Unit: aggregate.TimeUnit(s.Unit), Unaligned: s.Unaligned, Zone: s.Zone, Start: s.Start,
		},
	}}
}
