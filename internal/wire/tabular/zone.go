package tabular

import (
	"math"
	"time"
)

// reach is more seconds than any zone is from UTC, with hours to spare.
const reach = 30 * 3600

// A zone finds the offsets that a wall clock's reading may have.
type zone struct {
	location *time.Location
	// Readings from steadyFrom until steadyTo are far from any change of the clocks.
	steadyFrom, steadyTo, steadyOffset int64
}

// A placing tells when a wall clock showed a reading.
type placing struct {
	// first and second are offsets, which differ in a repeated hour.
	first, second int64
	skipped       bool
	// nearRepeat is whether the clocks go back within reach.
	nearRepeat bool
}

func (p placing) repeated() bool { return p.first > p.second }

func (z *zone) place(wall int64) placing {
	if wall < z.steadyFrom || wall >= z.steadyTo {
		z.findSteady(wall)
	}
	if z.steadyFrom <= wall && wall < z.steadyTo {
		return placing{first: z.steadyOffset, second: z.steadyOffset}
	}
	before, after := z.offsetAt(wall-reach), z.offsetAt(wall+reach)
	p := placing{first: before, second: after, nearRepeat: before > after}
	switch fitsBefore, fitsAfter := z.offsetAt(wall-before) == before, z.offsetAt(wall-after) == after; {
	case !fitsBefore && !fitsAfter:
		p.skipped = true
	case !fitsBefore:
		p.first = after
	case !fitsAfter:
		p.second = before
	}
	return p
}

func (z *zone) findSteady(wall int64) {
	start, end := time.Unix(wall, 0).In(z.location).ZoneBounds()
	z.steadyFrom, z.steadyTo, z.steadyOffset = math.MinInt64, math.MaxInt64, z.offsetAt(wall)
	if !start.IsZero() {
		z.steadyFrom = start.Unix() + reach
	}
	if !end.IsZero() {
		z.steadyTo = end.Unix() - reach
	}
}

func (z *zone) offsetAt(unix int64) int64 {
	_, offset := time.Unix(unix, 0).In(z.location).Zone()
	return int64(offset)
}
