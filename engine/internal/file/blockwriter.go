package file

import (
	"math"
	"slices"

	"github.com/casementdb/casement/engine/internal/model"
)

// A block ends at the first of these sizes. Smaller blocks make a scattered
// query cheaper, and larger ones spend less on Parquet's metadata.
const (
	blockPoints = 16 << 10
	blockRows   = 4 << 10
	blockChars  = 256 << 10

	// A row ends at either of these, so that a huge series streams.
	rowPoints = 8 << 10
	rowChars  = 256 << 10

	maxBlockValues = blockPoints + rowPoints
)

// rebaseLimit keeps the running lists t and n, and SQL over them, from wrapping.
const rebaseLimit = 1 << 60

// blockWriter turns rows into the columns of one block.
type blockWriter struct {
	columns      [columnCount]columnBuffer
	rows, points int
	times        model.Range
	pages        pageWriter
}

func (b *blockWriter) full() bool {
	chars := len(b.columns[colMetric].chars) + len(b.columns[colTags].chars) + len(b.columns[colText].chars)
	return b.points >= blockPoints || b.rows >= blockRows || chars >= blockChars
}

func (b *blockWriter) addRow(key model.Key, p *model.Points) {
	if b.rows == 0 {
		b.times = p.Range()
	}
	b.times = b.times.Union(p.Range())
	b.rows++
	b.points += p.Len()

	b.columns[colMetric].addString(key.Metric)
	b.columns[colTags].addString(string(key.Tags))
	b.addTimes(p.Times)
	b.addNumbers(p)
	for _, text := range p.Texts {
		b.columns[colText].addString(text)
	}
	b.endList(colText, len(p.Texts))
	addCollapsed(&b.columns[colStamp], p.Stamps)
	if expiries := collapse(p.Expiries); len(expiries) == 1 && expiries[0] == 0 {
		b.endList(colExpires, 0)
	} else {
		addCollapsed(&b.columns[colExpires], expiries)
	}
}

func (b *blockWriter) addInt(column int, n int64) {
	b.columns[column].ints = append(b.columns[column].ints, n)
}

func (b *blockWriter) endList(column, length int) {
	b.columns[column].lengths = append(b.columns[column].lengths, int32(length))
}

// collapse returns one element in place of many that are alike.
func collapse[T comparable](values []T) []T {
	for _, value := range values {
		if value != values[0] {
			return values
		}
	}
	return values[:min(len(values), 1)]
}

func addCollapsed[T ~int64](c *columnBuffer, values []T) {
	values = collapse(values)
	for _, value := range values {
		c.ints = append(c.ints, int64(value))
	}
	c.lengths = append(c.lengths, int32(len(values)))
}

// resumeFrom returns the value from which the next row's list goes on.
func resumeFrom(list []int64) int64 {
	if n := len(list); n > 0 && -rebaseLimit < list[n-1] && list[n-1] < rebaseLimit {
		return list[n-1]
	}
	return 0
}

func (b *blockWriter) addTimes(times []model.Time) {
	var step int64
	for i := 1; i < len(times) && step != 1; i++ {
		for gap := int64(times[i] - times[i-1]); gap != step && gap != 0; {
			step, gap = gap, step%gap
		}
	}
	step = max(step, 1)

	list := b.columns[colT].ints
	count := resumeFrom(list) + 1
	list = append(list, count)
	for i := 1; i < len(times); i++ {
		if gap := int64(times[i] - times[i-1]); gap == step {
			count++
		} else {
			count += gap / step
		}
		list = append(list, count)
	}
	b.columns[colT].ints = list
	b.endList(colT, len(times))
	b.addInt(colT0, int64(times[0]))
	b.addInt(colDT, step)
}

func (b *blockWriter) addNumbers(p *model.Points) {
	flags := collapse(p.IsLong)
	for _, isLong := range flags {
		var flag int64
		if isLong {
			flag = 1
		}
		b.addInt(colIsLong, flag)
	}
	b.endList(colIsLong, len(flags))

	before := b.columns[colN].ints
	list, scale, doubles := before, 0, 0
	if len(p.Bits) > 0 {
		var decimal bool
		if list, scale, decimal = appendDecimals(before, p); !decimal {
			list, doubles = b.addDoubles(before, p), p.Len()
		}
	}
	row := list[len(before):]
	var first int64
	if len(row) > 0 {
		first = row[0]
		if -rebaseLimit < slices.Min(row) && slices.Max(row) < rebaseLimit {
			shift := resumeFrom(before) - first
			for i := range row {
				row[i] += shift
			}
		}
	}
	b.columns[colN].ints = list
	b.endList(colN, len(row))
	b.endList(colD, doubles)
	b.addInt(colN0, first)
	b.addInt(colScale, int64(scale))
}

// addDoubles stores numbers that are no decimals. Longs among them also go to
// integers, since a double cannot hold every one.
func (b *blockWriter) addDoubles(integers []int64, p *model.Points) []int64 {
	mixed := slices.Contains(p.IsLong, true)
	for i, bits := range p.Bits {
		double, integer := math.Float64frombits(bits), int64(0)
		if p.IsLong[i] {
			double, integer = p.Float(i), int64(bits)
		}
		b.columns[colD].doubles = append(b.columns[colD].doubles, double)
		if mixed {
			integers = append(integers, integer)
		}
	}
	return integers
}

// flush appends the block's pages to dst, and starts a new block.
func (b *blockWriter) flush(dst []byte) (_ []byte, group rowGroup, err error) {
	metrics := &b.columns[colMetric]
	group.rows = int64(b.rows)
	group.firstMetric = string(metrics.chars[:metrics.offsets[1]])
	group.lastMetric = string(metrics.chars[metrics.offsets[b.rows-1]:])
	for i, c := range columns {
		if dst, group.pages[i], err = b.pages.append(dst, c, &b.columns[i]); err != nil {
			return dst, group, err
		}
		b.columns[i].reset()
	}
	b.rows, b.points = 0, 0
	return dst, group, nil
}
