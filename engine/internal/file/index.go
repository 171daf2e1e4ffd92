package file

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/casementdb/casement/engine/internal/model"
)

// indexPageBytes is the size of an index page before compression.
const indexPageBytes = 32 << 10

// indexKey orders the entries of an index page. The directory uses the metric
// alone.
type indexKey struct {
	metric, tag, value string
}

func (k indexKey) compare(other indexKey) int {
	if c := cmp.Or(strings.Compare(k.metric, other.metric), strings.Compare(k.tag, other.tag)); c != 0 {
		return c
	}
	return strings.Compare(k.value, other.value)
}

func (e *encoder) key(k indexKey) {
	e.text(k.metric)
	e.text(k.tag)
	e.text(k.value)
}

func (d *decoder) key() indexKey { return indexKey{d.text(), d.text(), d.text()} }

// keyAfter leaves out the metric, or the metric and tag, if the last key has them too.
func (e *encoder) keyAfter(last, k indexKey) {
	parts := []string{k.metric, k.tag, k.value}
	if k.metric == last.metric && k.tag == last.tag {
		parts = parts[2:]
	} else if k.metric == last.metric {
		parts = parts[1:]
	}
	e.count(int64(len(parts)))
	for _, part := range parts {
		e.text(part)
	}
}

func (d *decoder) keyAfter(last indexKey) indexKey {
	switch d.count() {
	case 1:
		return indexKey{last.metric, last.tag, d.text()}
	case 2:
		return indexKey{last.metric, d.text(), d.text()}
	}
	return d.key()
}

// fence is the root's entry for an index page.
type fence struct {
	first, last indexKey
	extent
}

func (f *fence) overlaps(first, last indexKey) bool {
	return f.first.compare(last) <= 0 && first.compare(f.last) <= 0
}

func decodeFences(data []byte) ([]fence, error) {
	var fences []fence
	d := decoder{rest: data}
	for d.more() {
		fences = append(fences, fence{d.key(), d.key(), d.extent()})
	}
	return fences, d.err
}

// indexWriter cuts a stream of entries into pages, each sorted. A big metric's
// terms come in several sorted streams, so pages may overlap.
type indexWriter struct {
	page        encoder
	entries     int64 // in page
	first, last indexKey
	fences      encoder
}

// add starts an entry, whose content the caller appends to w.page.
func (w *indexWriter) add(key indexKey, out *output) {
	if len(w.page) >= indexPageBytes || key.compare(w.last) < 0 {
		w.flush(out)
	}
	if len(w.page) == 0 {
		w.first, w.last = key, indexKey{}
	}
	w.page.keyAfter(w.last, key)
	w.entries++
	w.last = key
}

// ownKeys lets the caller reuse the memory of the values that it has added.
func (w *indexWriter) ownKeys() {
	w.first.value, w.last.value = strings.Clone(w.first.value), strings.Clone(w.last.value)
}

func (w *indexWriter) flush(out *output) {
	if len(w.page) == 0 {
		return
	}
	start := len(out.pending)
	w.page = slices.Insert(w.page, 0, binary.AppendUvarint(nil, uint64(w.entries))...)
	out.pending = compressor.EncodeAll(w.page, out.pending)
	w.fences.key(w.first)
	w.fences.key(w.last)
	w.fences.extent(out.extentFrom(start))
	w.page, w.entries = w.page[:0], 0
}

// Stretch is the directory's entry for consecutive rows of one metric. A big
// metric has several, which bounds the memory that indexing it takes.
type Stretch struct {
	Metric string
	Rows   int64
	Points int64
	Range  model.Range
	// Digest is a sum over the points, blind to their stamps and their order.
	Digest uint64

	firstRow int64
	indexed  bool // whether its rows are in the terms
	blocks   []blockRef
}

// rowsIn returns those of the stretch's rows that lie in one of its blocks.
func (s *Stretch) rowsIn(b *blockRef) (from, to int64) {
	return max(b.firstRow, s.firstRow), min(b.firstRow+b.rows, s.firstRow+s.Rows)
}

// blockRef is what must be known of a block to decide on it, and to fetch it.
type blockRef struct {
	extent
	firstRow, rows int64
	times          model.Range
}

func (e *encoder) stretch(s *Stretch) {
	e.count(s.firstRow)
	e.count(s.Rows)
	e.count(s.Points)
	e.times(s.Range)
	e.word(s.Digest)
	e.flag(s.indexed)
	e.count(int64(len(s.blocks)))
	for _, b := range s.blocks {
		e.extent(b.extent)
		e.count(b.firstRow)
		e.count(b.rows)
		e.times(b.times)
	}
}

func (d *decoder) stretch(metric string) Stretch {
	s := Stretch{
		Metric: metric, firstRow: d.count(), Rows: d.count(), Points: d.count(),
		Range: d.times(), Digest: d.word(), indexed: d.flag(),
	}
	s.blocks = make([]blockRef, d.length())
	for i := range s.blocks {
		s.blocks[i] = blockRef{extent: d.extent(), firstRow: d.count(), rows: d.count(), times: d.times()}
		if rows := s.blocks[i].rows; rows < 1 || rows > blockRows {
			d.take(-1)
		}
	}
	return s
}

// term is the rows of a stretch that have one value of one tag.
type term struct {
	indexKey
	postings []byte
}

// indexPage is a decoded page of the directory or of the terms.
type indexPage struct {
	stretches []Stretch
	terms     []term
	bytes     int
}

func decodeIndexPage(compressed []byte) (*indexPage, error) {
	data, err := decompressor.DecodeAll(compressed, nil)
	if err != nil {
		return nil, err
	}
	page := &indexPage{bytes: cap(data)}
	d := decoder{rest: data}
	entries := d.length()
	for key := (indexKey{}); d.more(); {
		if key = d.keyAfter(key); key.tag != "" {
			page.terms = append(roomFor(page.terms, entries), term{key, d.bytes()})
		} else {
			stretch := d.stretch(key.metric)
			page.stretches = append(roomFor(page.stretches, entries), stretch)
			page.bytes += len(stretch.blocks) * int(unsafe.Sizeof(blockRef{}))
		}
	}
	page.bytes += cap(page.terms)*int(unsafe.Sizeof(term{})) + cap(page.stretches)*int(unsafe.Sizeof(Stretch{}))
	return page, d.err
}

func roomFor[T any](s []T, count int) []T { return slices.Grow(s, max(count-len(s), 0)) }

func (p *indexPage) size() int { return p.bytes }

// stretchesIn returns the entries of the metrics from first to last.
func (p *indexPage) stretchesIn(first, last string) []Stretch {
	all := p.stretches
	all = all[sort.Search(len(all), func(i int) bool { return all[i].Metric >= first }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].Metric > last })]
}

// termsIn returns the entries from first to last.
func (p *indexPage) termsIn(first, last indexKey) []term {
	all := p.terms
	all = all[sort.Search(len(all), func(i int) bool { return all[i].compare(first) >= 0 }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].compare(last) > 0 })]
}
