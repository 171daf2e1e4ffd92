package model

import "slices"

// Tombstone is a delete. It hides the points that it selects and that were
// written before it.
type Tombstone struct {
	ID     ID     `json:"id"`
	Metric string `json:"metric"`
	Filter Filter `json:"filter,omitempty"`
	Range  Range  `json:"range"`
}

// Stamp returns the moment of the delete.
func (t *Tombstone) Stamp() Stamp { return t.ID.Stamp }

// Hides reports whether the delete hides the i-th point of a series that it
// selects.
func (t *Tombstone) Hides(p *Points, i int) bool {
	return p.Stamps[i] < t.Stamp() && t.Range.Contains(p.Times[i])
}

// Tombstones is a set of deletes.
type Tombstones []*Tombstone

// Add returns the set with those of more that it lacks. It leaves ts as it is.
func (ts Tombstones) Add(more ...*Tombstone) Tombstones {
	ts = slices.Clip(ts)
	for _, t := range more {
		if !slices.ContainsFunc(ts, func(have *Tombstone) bool { return have.ID == t.ID }) {
			ts = append(ts, t)
		}
	}
	return ts
}

// Touching returns the deletes of a metric, or of all for "", that reach into r.
func (ts Tombstones) Touching(metric string, r Range) Tombstones {
	var found Tombstones
	for _, t := range ts {
		if (t.Metric == metric || metric == "") && t.Range.Overlaps(r) {
			found = append(found, t)
		}
	}
	return found
}

// Apply removes the hidden points from c.
func (ts Tombstones) Apply(c *Chunk) {
	for _, t := range ts {
		if c.Len() > 0 && t.Metric == c.Metric && t.Range.Overlaps(c.Range()) && t.Filter.Matches(c.Tags) {
			points := c.Points
			c.Remove(func(i int) bool { return t.Hides(&points, i) })
		}
	}
}
