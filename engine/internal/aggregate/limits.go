package aggregate

import "github.com/casementdb/casement/internal/fault"

const (
	maxAggregators = 64
	maxStages      = 1_000_000 // groups times aggregators
)

// limits bound the memory of one query. Tests lower them.
type limits struct {
	// Past these, a query is refused.
	points    int64 // in the answer
	groups    int
	tagValues int   // in the answer, counted once for each group
	textBytes int64 // of the answer's values and tags
	instant   int   // bytes of the points at one time, which no slice can split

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
		sortBytes: 24 << 20,
		cells:     1 << 18,
	}
}

// budget counts what the answer holds so far.
type budget struct {
	limits
	usedPoints, usedText int64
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
