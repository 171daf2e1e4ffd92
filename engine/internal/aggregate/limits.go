package aggregate

import "github.com/casementdb/casement/internal/fault"

const (
	maxAggregators = 64
	maxStages      = 1_000_000 // groups times aggregators
	maxSplits      = 16
)

// limits bound the memory of one query. Tests lower them.
type limits struct {
	// Past these, a query is refused.
	points    int64 // in the answer
	groups    int
	tagValues int   // in the answer, counted once for each group
	textBytes int64 // of the answer's values and tags
	instant   int   // bytes of the points at one time, which no slice can split
	buckets   int64 // that Gaps, Fill and TimeWeightedAvg visit without a point
	held      int64 // values that aggregators hold back at one time
	series    int   // that Fill and TimeWeightedAvg follow

	// Past these, a span is taken in slices.
	sortBytes int
	cells     int
}

func defaultLimits() limits {
	return limits{
		points:    5_000_000,
		groups:    100_000,
		tagValues: 2_000_000,
		textBytes: 128 << 20,
		instant:   128 << 20,
		buckets:   5_000_000,
		held:      10_000_000,
		series:    1_000_000,
		sortBytes: 24 << 20,
		cells:     1 << 18,
	}
}

// budget counts what the query has used so far.
type budget struct {
	limits
	usedPoints, usedText, usedBuckets, usedHeld int64
}

// spendBuckets is called before the work, so that a refusal is quick.
func (b *budget) spendBuckets(n int64) error {
	if b.usedBuckets += n; b.usedBuckets > b.buckets {
		return fault.Invalidf("the buckets to fill pass the limit of %d: "+
			"use a wider sampling, shorten the range or filter by tag", b.buckets)
	}
	return nil
}

// hold counts a value that an aggregator keeps, and advises if it is one too many.
func (b *budget) hold(advice string) error {
	if b.usedHeld++; b.usedHeld > b.held {
		return fault.Invalidf("the aggregators pass the limit of %d values held at one time: %s", b.held, advice)
	}
	return nil
}

func (b *budget) release(values int) { b.usedHeld -= int64(values) }

func (l *limits) tooManySeries() error {
	return fault.Invalidf("fill and time_weighted_avg pass the limit of %d series: filter by tag", l.series)
}

func (b *budget) spendPoint(p Point) error {
	if b.usedPoints++; b.usedPoints > b.points {
		return b.tooManyPoints()
	}
	return b.spendText(len(p.Value.Text))
}

func (b *budget) spendText(bytes int) error {
	if b.usedText += int64(bytes); b.usedText > b.textBytes {
		return fault.Invalidf("the text values and tags of the answer pass the limit of %d bytes: "+
			"shorten the range, filter by tag or set a limit", b.textBytes)
	}
	return nil
}

func (l *limits) tooManyPoints() error {
	return fault.Invalidf("the answer passes the limit of %d points: "+
		"shorten the range, filter by tag, set a limit or aggregate with a wider sampling", l.points)
}
