package file

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// block is the points of a decoded block. It is safe for concurrent use, and any
// row can be read alone.
type block struct {
	rows                     int
	form                     form
	hashes                   atomic.Pointer[[]uint64] // of each row's series, once asked for
	t0, dt, scale, n0        packedInts
	t, n, isLong, expires    intLists
	doubleStarts, textStarts packedInts
	doubles                  []float64
	texts                    packedStrings

	// These would be most of a block's memory, and many queries never need them.
	metricPage, tagsPage, stampPage page
}

// form tells the usual blocks, whose rows can be read from a few columns.
type form uint8

const (
	anyForm      form = iota
	onlyDecimals      // doubles that are scaled integers, with no ttl
	onlyLongs         // with no ttl
)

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
		if r.err == nil {
			b.form = b.findForm()
		}
	})
}

func (b *block) findForm() form {
	others := b.textStarts.at(b.rows) + b.doubleStarts.at(b.rows) + b.expires.starts.at(b.rows)
	switch {
	case others > 0 || b.isLong.starts != packedInts{stride: 1}:
		return anyForm
	case b.isLong.values == packedInts{}:
		return onlyDecimals
	case b.isLong.values == packedInts{base: 1} && b.scale == packedInts{}:
		return onlyLongs
	}
	return anyForm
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
