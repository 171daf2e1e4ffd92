package file

import (
	"cmp"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/casementdb/casement/engine/internal/model"
)

// Postings are runs of row numbers: the gap since the last run, doubled, plus
// one if a length follows. A value with one row costs about three bytes, where
// a serialised bitmap would cost about twenty.

// posting collects the rows of one tag value.
type posting struct {
	tag              model.Tag
	runs             encoder
	written          int64 // the row after the last run in runs
	runStart, runEnd int64
}

func (p *posting) add(row int64) {
	if row != p.runEnd {
		p.endRun()
		p.runStart = row
	}
	p.runEnd = row + 1
}

func (p *posting) endRun() {
	gap := p.runStart - p.written
	switch length := p.runEnd - p.runStart; length {
	case 0:
		return
	case 1:
		p.runs.count(gap << 1)
	default:
		p.runs.count(gap<<1 | 1)
		p.runs.count(length)
	}
	p.written, p.runStart = p.runEnd, p.runEnd
}

// addPostings adds encoded rows, all below limit, to a bitmap.
func addPostings(rows *roaring.Bitmap, postings []byte, limit int64) error {
	d := decoder{rest: postings}
	for row := int64(0); d.more(); {
		head, length := d.count(), int64(1)
		if head&1 != 0 {
			length = d.count()
		}
		if row += head >> 1; row < 0 || length < 1 || length > limit-row {
			return errMalformed
		}
		if length == 1 {
			rows.Add(uint32(row))
		} else {
			rows.AddRange(uint64(row), uint64(row+length))
		}
		row += length
	}
	return d.err
}

// termWriter collects the postings of one stretch.
type termWriter struct {
	byTag    map[model.Tag]*posting
	all      []*posting
	previous [model.MaxTags]*posting // of the row before, which sorted rows mostly repeat
	bytes    int
}

// postingOverhead is about the memory that a posting and its map entry take.
const postingOverhead = 160

func (w *termWriter) add(row int64, tags model.Tags) {
	position := 0
	for name, value := range tags.All() {
		tag := model.Tag{Name: name, Value: value}
		p := w.previous[position]
		if p == nil || p.tag != tag {
			p = w.posting(tag)
			w.previous[position] = p
			w.bytes += 4
		}
		p.add(row)
		position = (position + 1) % len(w.previous)
	}
}

func (w *termWriter) posting(tag model.Tag) *posting {
	if p := w.byTag[tag]; p != nil {
		return p
	}
	if w.byTag == nil {
		w.byTag = map[model.Tag]*posting{}
	}
	p := &posting{tag: model.Tag{Name: strings.Clone(tag.Name), Value: strings.Clone(tag.Value)}}
	w.byTag[p.tag] = p
	w.all = append(w.all, p)
	w.bytes += postingOverhead + len(tag.Name) + len(tag.Value)
	return p
}

// flush writes the terms in order, and forgets them.
func (w *termWriter) flush(metric string, index *indexWriter, out *output) {
	slices.SortFunc(w.all, func(a, b *posting) int {
		return cmp.Or(strings.Compare(a.tag.Name, b.tag.Name), strings.Compare(a.tag.Value, b.tag.Value))
	})
	for _, p := range w.all {
		p.endRun()
		index.add(indexKey{metric, p.tag.Name, p.tag.Value}, out)
		index.page.text(frozen(p.runs))
	}
	*w = termWriter{}
}
