package file

import (
	"bytes"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/casementdb/casement/engine/internal/model"
)

// block is the points of a decoded block. It is immutable, and any row can be
// read alone.
type block struct {
	rows                         int
	t0, dt, scale, n0            packedInts
	t, n, isLong, stamp, expires intLists
	doubleStarts, textStarts     packedInts
	doubles                      []float64
	texts                        packedStrings

	// The keys are most of a block's memory, and many queries never need them.
	metricPage, tagsPage page
}

type intLists struct {
	starts, values packedInts
}

// blockKeys is the keys of a block's rows.
type blockKeys struct {
	metrics, tags packedStrings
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
	b := &block{rows: rows, metricPage: pages[colMetric], tagsPage: pages[colTags]}
	b.metricPage.body, b.tagsPage.body = bytes.Clone(b.metricPage.body), bytes.Clone(b.tagsPage.body)
	return b, withPageReader(func(r *pageReader) {
		scalars := func(column int) packedInts { return r.integers(r.inflate(pages[column]), rows) }
		lists := func(column int) intLists {
			starts, values, count := r.list(pages[column], rows)
			return intLists{starts, r.integers(values, count)}
		}
		b.t0, b.dt, b.scale, b.n0 = scalars(colT0), scalars(colDT), scalars(colScale), scalars(colN0)
		b.t, b.n, b.isLong = lists(colT), lists(colN), lists(colIsLong)
		b.stamp, b.expires = lists(colStamp), lists(colExpires)

		starts, values, count := r.list(pages[colD], rows)
		b.doubleStarts, b.doubles = starts, r.doubles(values, count)
		starts, values, count = r.list(pages[colText], rows)
		b.textStarts, b.texts = starts, r.strings(values, count)

		for row := 0; row < rows && r.err == nil; row++ {
			r.check(b.wellFormed(row))
		}
	})
}

func (b *block) decodeKeys() (*blockKeys, error) {
	var keys blockKeys
	return &keys, withPageReader(func(r *pageReader) {
		keys.metrics = r.strings(r.inflate(b.metricPage), b.rows)
		keys.tags = r.strings(r.inflate(b.tagsPage), b.rows)
	})
}

// listAt returns where a row's list begins, and its length.
func listAt(starts *packedInts, row int) (from, length int) {
	from = int(starts.at(row))
	return from, int(starts.at(row+1)) - from
}

// wellFormed reports whether readRow would stay inside the row's lists.
func (b *block) wellFormed(row int) bool {
	length := func(starts *packedInts) int {
		_, n := listAt(starts, row)
		return n
	}
	points := length(&b.t.starts)
	allOrNone := func(n int) bool { return n == points || n == 0 }
	collapsed := func(n int) bool { return n == points || n <= 1 }
	integers, doubles, texts := length(&b.n.starts), length(&b.doubleStarts), length(&b.textStarts)
	return points > 0 && integers+doubles+texts > 0 &&
		allOrNone(integers) && allOrNone(doubles) && allOrNone(texts) &&
		collapsed(length(&b.isLong.starts)) && collapsed(length(&b.stamp.starts)) && collapsed(length(&b.expires.starts)) &&
		uint64(b.scale.at(row)) < uint64(len(powersOfTen))
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// readRow sets c's kind and points.
func (b *block) readRow(row int, c *model.Chunk) {
	from, count := listAt(&b.t.starts, row)
	c.Times = resize(c.Times, count)
	unpack(c.Times, &b.t.values, from, b.t0.at(row), b.dt.at(row))
	c.Stamps = expand(resize(c.Stamps, count), &b.stamp, row)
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
	size := int(unsafe.Sizeof(*b)) + len(b.metricPage.body) + len(b.tagsPage.body) + 8*len(b.doubles) + b.texts.size()
	for _, scalars := range []*packedInts{&b.t0, &b.dt, &b.scale, &b.n0, &b.doubleStarts, &b.textStarts} {
		size += scalars.size()
	}
	for _, lists := range []*intLists{&b.t, &b.n, &b.isLong, &b.stamp, &b.expires} {
		size += lists.starts.size() + lists.values.size()
	}
	return size
}

func (k *blockKeys) size() int { return k.metrics.size() + k.tags.size() }
