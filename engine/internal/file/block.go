package file

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/casementdb/casement/engine/internal/model"
)

// block is the points of a decoded block. It is safe for concurrent use, and any
// row can be read alone.
type block struct {
	rows                     int
	t0, dt, scale, n0        packedInts
	t, n, isLong, expires    intLists
	doubleStarts, textStarts packedInts
	doubles                  []float64
	texts                    packedStrings

	// These would be most of a block's memory, and many queries never need them.
	metricPage, tagsPage, stampPage page
	hashes                          atomic.Pointer[[]uint64] // of each row's series, once asked for
}

type intLists struct {
	starts, values packedInts
}

// blockKeys is the keys of a block's rows and their stamps, which a merge needs.
type blockKeys struct {
	metrics, tags packedStrings
	stamp         intLists
}

var pageReaders = sync.Pool{New: func() any { return new(pageReader) }}

func withPageReader(read func(*pageReader)) error {
	r := pageReaders.Get().(*pageReader)
	defer pageReaders.Put(r)
	r.err = nil
	read(r)
	return r.err
}

func decodeBlock(data []byte, rows int) (*block, error) {
	pages, err := splitPages(data)
	if err != nil {
		return nil, err
	}
	b := &block{rows: rows, metricPage: pages[colMetric].clone(), tagsPage: pages[colTags].clone(), stampPage: pages[colStamp].clone()}
	return b, withPageReader(func(r *pageReader) {
		scalars := func(column int) packedInts { return r.integers(r.inflate(pages[column]), rows) }
		lists := func(column int) intLists { return r.intLists(pages[column], rows) }
		b.t0, b.dt, b.scale, b.n0 = scalars(colT0), scalars(colDT), scalars(colScale), scalars(colN0)
		b.t, b.n, b.isLong, b.expires = lists(colT), lists(colN), lists(colIsLong), lists(colExpires)

		starts, values, count := r.list(pages[colD], rows)
		b.doubleStarts, b.doubles = starts, r.doubles(values, count)
		starts, values, count = r.list(pages[colText], rows)
		b.textStarts, b.texts = starts, r.strings(values, count)

		for row := range unlikeRows(rows, &b.t.starts, &b.n.starts, &b.isLong.starts, &b.expires.starts, &b.doubleStarts, &b.textStarts) {
			r.check(r.err == nil && b.wellFormed(row))
		}
		for row := 0; row < rows && r.err == nil; row++ {
			r.check(uint64(b.scale.at(row)) < uint64(len(powersOfTen)))
		}
	})
}

func (b *block) decodeKeys() (*blockKeys, error) {
	var keys blockKeys
	return &keys, withPageReader(func(r *pageReader) {
		keys.metrics = r.strings(r.inflate(b.metricPage), b.rows)
		keys.tags = r.strings(r.inflate(b.tagsPage), b.rows)
		keys.stamp = r.intLists(b.stampPage, b.rows)
		for row := range unlikeRows(b.rows, &b.t.starts, &keys.stamp.starts) {
			r.check(r.err == nil && collapses(listLength(&keys.stamp.starts, row), listLength(&b.t.starts, row)))
		}
	})
}

func (b *block) hashSeries() ([]uint64, error) {
	hashes := make([]uint64, b.rows)
	return hashes, withPageReader(func(r *pageReader) {
		tags := r.passingStrings(r.inflate(b.tagsPage), b.rows)
		for row := 0; row < b.rows && r.err == nil; row++ {
			hashes[row] = xxhash.Sum64String(tags.at(row)) + uint64(min(listLength(&b.textStarts, row), 1))
		}
	})
}

// unlikeRows returns how many rows must be looked at to know the lengths of these
// lists: one if they are the same in all.
func unlikeRows(rows int, starts ...*packedInts) int {
	if slices.ContainsFunc(starts, func(p *packedInts) bool { return p.size() > 0 }) {
		return rows
	}
	return 1
}

// listAt returns where a row's list begins, and its length.
func listAt(starts *packedInts, row int) (from, length int) {
	from = int(starts.at(row))
	return from, int(starts.at(row+1)) - from
}

func listLength(starts *packedInts, row int) int { return int(starts.at(row+1) - starts.at(row)) }

func collapses(length, points int) bool { return length == points || length <= 1 }

// wellFormed reports whether readRow would stay inside the row's lists.
func (b *block) wellFormed(row int) bool {
	length := func(starts *packedInts) int { return listLength(starts, row) }
	points := length(&b.t.starts)
	allOrNone := func(n int) bool { return n == points || n == 0 }
	integers, doubles, texts := length(&b.n.starts), length(&b.doubleStarts), length(&b.textStarts)
	return points > 0 && integers+doubles+texts > 0 &&
		allOrNone(integers) && allOrNone(doubles) && allOrNone(texts) &&
		collapses(length(&b.isLong.starts), points) && collapses(length(&b.expires.starts), points)
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (b *block) readTimes(row int, dst []model.Time) []model.Time {
	from, count := listAt(&b.t.starts, row)
	dst = resize(dst, count)
	unpack(dst, &b.t.values, from, b.t0.at(row), b.dt.at(row))
	return dst
}

func (b *block) rowRange(row int) model.Range {
	from, count := listAt(&b.t.starts, row)
	first, steps := b.t0.at(row), b.t.values.at(from+count-1)-b.t.values.at(from)
	return model.Range{Min: model.Time(first), Max: model.Time(first + b.dt.at(row)*steps)}
}

// readRow sets c's kind and points. Without keys, their stamps are 0.
func (b *block) readRow(row int, keys *blockKeys, c *model.Chunk) {
	c.Times = b.readTimes(row, c.Times)
	count := len(c.Times)
	if c.Stamps = resize(c.Stamps, count); keys != nil {
		expand(c.Stamps, &keys.stamp, row)
	} else {
		clear(c.Stamps)
	}
	c.Expiries = expand(resize(c.Expiries, count), &b.expires, row)

	from, texts := listAt(&b.textStarts, row)
	c.Texts = resize(c.Texts, texts)
	if texts == 0 {
		c.Kind = model.Number
		b.readNumbers(row, count, &c.Points)
		return
	}
	c.Kind, c.Bits, c.IsLong = model.Text, c.Bits[:0], c.IsLong[:0]
	for i := range c.Texts {
		c.Texts[i] = b.texts.at(from + i)
	}
}

// expand fills dst from a list that may be collapsed to one element or none.
func expand[T ~int64](dst []T, lists *intLists, row int) []T {
	switch from, length := listAt(&lists.starts, row); length {
	case 0:
		clear(dst)
	case 1:
		value := T(lists.values.at(from))
		for i := range dst {
			dst[i] = value
		}
	default:
		unpack(dst, &lists.values, from, lists.values.at(from), 1)
	}
	return dst
}

func (b *block) readNumbers(row, count int, p *model.Points) {
	p.Bits, p.IsLong = resize(p.Bits, count), resize(p.IsLong, count)
	clear(p.IsLong)
	if from, flags := listAt(&b.isLong.starts, row); flags > 1 {
		for i := range p.IsLong {
			p.IsLong[i] = b.isLong.values.at(from+i) != 0
		}
	} else if flags == 1 && b.isLong.values.at(from) != 0 {
		for i := range p.IsLong {
			p.IsLong[i] = true
		}
	}

	if from, integers := listAt(&b.n.starts, row); integers > 0 {
		unpack(p.Bits, &b.n.values, from, b.n0.at(row), 1)
	}
	if from, doubles := listAt(&b.doubleStarts, row); doubles > 0 {
		for i, double := range b.doubles[from : from+doubles] {
			if !p.IsLong[i] {
				p.Bits[i] = math.Float64bits(double)
			}
		}
		return
	}
	scale := int(b.scale.at(row))
	for i, integer := range p.Bits {
		if !p.IsLong[i] {
			p.Bits[i] = fromDecimal(int64(integer), scale)
		} else if scale > 0 {
			p.Bits[i] = uint64(int64(integer) / int64(powersOfTen[scale]))
		}
	}
}

func (b *block) size() int {
	size := int(unsafe.Sizeof(*b)) + len(b.metricPage.body) + len(b.tagsPage.body) + len(b.stampPage.body)
	size += 8*len(b.doubles) + b.texts.size()
	if b.hashes.Load() != nil {
		size += 8 * b.rows
	}
	for _, scalars := range []*packedInts{&b.t0, &b.dt, &b.scale, &b.n0, &b.doubleStarts, &b.textStarts} {
		size += scalars.size()
	}
	for _, lists := range []*intLists{&b.t, &b.n, &b.isLong, &b.expires} {
		size += lists.size()
	}
	return size
}

func (k *blockKeys) size() int { return k.metrics.size() + k.tags.size() + k.stamp.size() }

func (l *intLists) size() int { return l.starts.size() + l.values.size() }
