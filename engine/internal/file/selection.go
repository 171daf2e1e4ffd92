package file

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/casementdb/casement/engine/internal/model"
)

// Selection is the rows of an object that a read needs.
type Selection struct {
	object *Object
	metric string // empty for all
	filter model.Filter
	slices []rowSlice
	rows   *roaring.Bitmap // those that pass the filter by the terms

	inRange, indexPages int64
}

// rowSlice is consecutive rows of one block.
type rowSlice struct {
	block    *blockRef
	from, to int64
	match    matchBy
}

// matchBy is how a slice's rows are held against the filter.
type matchBy uint8

const (
	matchAll matchBy = iota
	matchByTerms
	matchByTags
)

// keyRange is a part of the terms that a matcher must look at.
type keyRange struct {
	first, last indexKey
}

func termRanges(metric string, m *model.Matcher) []keyRange {
	if len(m.Patterns) > 0 {
		return []keyRange{{indexKey{metric, m.Tag, ""}, indexKey{metric, m.Tag, afterAll}}}
	}
	ranges := make([]keyRange, len(m.Values))
	for i, value := range m.Values {
		key := indexKey{metric, m.Tag, value}
		ranges[i] = keyRange{key, key}
	}
	return ranges
}

// MayHold reports whether the root leaves room for points of a metric in r.
func (o *Object) MayHold(metric string, r model.Range) bool {
	return o.Range.Overlaps(r) && len(extentsOf(o.directory, metric, metric)) > 0
}

// Select finds a metric's rows in the directory (phase 1), and those of them
// that pass the filter in the terms (phase 2). It fetches both at once.
func (o *Object) Select(ctx context.Context, metric string, filter model.Filter, within model.Range) (*Selection, error) {
	s := &Selection{object: o, metric: metric, filter: filter}
	extents := extentsOf(o.directory, metric, metric)
	ranges := make([][]keyRange, len(filter))
	passed := make([]*roaring.Bitmap, len(filter))
	for i := range filter {
		ranges[i], passed[i] = termRanges(metric, &filter[i]), roaring.New()
	}
	extents = append(extents, o.termExtents(metric, slices.Concat(ranges...))...)
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })

	s.indexPages = int64(len(extents))

	var stretches []Stretch
	for page, err := range o.indexPages(ctx, extents) {
		if err != nil {
			return nil, err
		}
		stretches = append(stretches, page.stretchesIn(metric, metric)...)
		for i := range filter {
			if err := o.addMatches(passed[i], page, &filter[i], ranges[i]); err != nil {
				return nil, Damaged(o.Key, "terms", err)
			}
		}
	}
	if len(passed) > 0 {
		s.rows = passed[0]
		for _, rows := range passed[1:] {
			s.rows.And(rows)
		}
	}
	for i := range stretches {
		s.addStretch(&stretches[i], within)
	}
	return s, nil
}

func (o *Object) termExtents(metric string, ranges []keyRange) (extents []extent) {
	for i := range o.terms {
		f := &o.terms[i]
		if f.first.metric <= metric && metric <= f.last.metric &&
			slices.ContainsFunc(ranges, func(r keyRange) bool { return f.overlaps(r.first, r.last) }) {
			extents = append(extents, f.extent)
		}
	}
	return extents
}

func (o *Object) addMatches(rows *roaring.Bitmap, page *indexPage, m *model.Matcher, ranges []keyRange) error {
	for _, r := range ranges {
		for _, t := range page.termsIn(r.first, r.last) {
			if !m.Matches(t.value) {
				continue
			}
			if err := addPostings(rows, t.postings, min(o.Rows, maxRows)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Selection) addStretch(stretch *Stretch, within model.Range) {
	if !stretch.Range.Overlaps(within) {
		return
	}
	s.inRange += stretch.Rows
	match := matchByTags
	var passed roaring.IntPeekable
	if len(s.filter) == 0 {
		match = matchAll
	} else if stretch.indexed {
		match, passed = matchByTerms, s.rows.Iterator()
	}
	for i := range stretch.blocks {
		b := &stretch.blocks[i]
		from, to := stretch.rowsIn(b)
		if match == matchByTerms {
			if passed.AdvanceIfNeeded(uint32(from)); !passed.HasNext() {
				return
			}
			from = int64(passed.PeekNext())
		}
		if from < to && b.times.Overlaps(within) {
			s.slices = append(s.slices, rowSlice{b, from, to, match})
		}
	}
}

// SelectAll returns every row from this one on.
func (o *Object) SelectAll(ctx context.Context, fromRow int64) (*Selection, error) {
	s := &Selection{object: o}
	for stretch, err := range o.Directory(ctx, "") {
		if err != nil {
			return nil, err
		}
		for _, b := range stretch.blocks { // copied, so that the page can be freed
			if end := b.firstRow + b.rows; fromRow < end {
				s.slices = append(s.slices, rowSlice{&b, max(fromRow, b.firstRow), end, matchAll})
				fromRow = end
			}
		}
	}
	return s, nil
}

// Census is how much of an object a Select went through.
type Census struct {
	InRange, Matched   int64 // rows
	IndexPages, Blocks int64
}

// Count takes the selection's census. It fetches the blocks whose rows have no terms.
func (s *Selection) Count(ctx context.Context) (Census, error) {
	census := Census{InRange: s.inRange, IndexPages: s.indexPages, Blocks: int64(len(s.slices))}
	byTags := Selection{object: s.object, metric: s.metric, filter: s.filter}
	for _, slice := range s.slices {
		switch slice.match {
		case matchAll:
			census.Matched += slice.to - slice.from
		case matchByTerms:
			census.Matched += int64(s.rows.Rank(uint32(slice.to-1))-s.rows.Rank(uint32(slice.from))) + 1 // from is one of them
		case matchByTags:
			byTags.slices = append(byTags.slices, slice)
		}
	}
	for cursor := byTags.Cursor(CursorOptions{ReadAhead: byTags.Bytes()}); ; census.Matched++ {
		if _, found, err := cursor.nextRow(ctx); !found {
			return census, err
		}
	}
}

// Empty reports whether no row can match.
func (s *Selection) Empty() bool { return len(s.slices) == 0 }

// KeyBytes returns about how much memory the keys of one of the blocks take.
func (s *Selection) KeyBytes() int64 {
	const usualKey = 160
	return min(s.slices[0].block.rows*usualKey, blockChars)
}

// Bytes returns the stored size of the blocks to read.
func (s *Selection) Bytes() (total int64) {
	for _, slice := range s.slices {
		total += slice.block.length
	}
	return total
}
