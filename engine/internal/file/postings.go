package file

import (
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/casementdb/casement/engine/internal/keysort"
	"github.com/casementdb/casement/engine/internal/model"
)

// Postings are runs of row numbers: the gap since the last run, doubled, plus
// one if a length follows. A value with one row costs about three bytes, where
// a serialised bitmap would cost about twenty.

// posting collects the rows of one tag value.
type posting struct {
	tag     model.Tag
	member  string // the tag as it stands among a row's tags
	runs    encoder
	written int64 // the row after the last run
}

func (p *posting) addRun(from, to int64) {
	if gap := from - p.written; to == from+1 {
		p.runs.count(gap << 1)
	} else {
		p.runs.count(gap<<1 | 1)
		p.runs.count(to - from)
	}
	p.written = to
}

// addPostings adds encoded rows, all below limit, to a bitmap.
func addPostings(rows *roaring.Bitmap, postings []byte, limit int64) error {
	d := decoder{rest: postings}
	lone := make([]uint32, 0, 512) // a bitmap takes many at once far quicker
	for row := int64(0); d.more(); {
		head, length := d.count(), int64(1)
		if head&1 != 0 {
			length = d.count()
		}
		if row += head >> 1; row < 0 || length < 1 || length > limit-row {
			return errMalformed
		}
		if length > 1 {
			rows.AddRange(uint64(row), uint64(row+length))
		} else if lone = append(lone, uint32(row)); len(lone) == cap(lone) {
			rows.AddMany(lone)
			lone = lone[:0]
		}
		row += length
	}
	rows.AddMany(lone)
	return d.err
}

// termWriter collects the postings of one stretch. Sorted rows mostly begin with
// the tags of the row before, and those cost it nothing.
type termWriter struct {
	byMember map[string]uint32
	postings []posting
	bytes    int

	lastTags []byte
	open     []openRun // one for each of those
	nextRow  int64
}

// openRun is the rows since start, which all have one tag.
type openRun struct {
	posting uint32
	start   int64
	end     int // of the tag, in lastTags
}

// postingOverhead is about the memory that a posting and its map entry take.
const postingOverhead = 128

// add takes the tags of the row that follows the last.
func (w *termWriter) add(row int64, tags model.Tags) {
	shared, position, offset := keysort.Shared(frozen(w.lastTags), string(tags)), 0, 0
	for ; position < len(w.open) && w.open[position].end <= shared; position++ {
		offset = w.open[position].end
	}
	for ; len(tags)-offset > len("{}"); position++ {
		_, end := tags.At(offset)
		if position == len(w.open) {
			w.open = append(w.open, openRun{posting: w.posting(tags[offset:end]), start: row})
		} else if run := &w.open[position]; w.postings[run.posting].member != string(tags[offset+1:end]) {
			w.endRun(run, row)
			run.posting, run.start = w.posting(tags[offset:end]), row
		}
		w.open[position].end, offset = end, end
	}
	w.endRunsFrom(position, row)
	w.lastTags, w.nextRow = append(w.lastTags[:0], tags...), row+1
}

func (w *termWriter) endRun(run *openRun, before int64) {
	const runBytes = 4
	w.postings[run.posting].addRun(run.start, before)
	w.bytes += runBytes
}

func (w *termWriter) endRunsFrom(position int, before int64) {
	for i := position; i < len(w.open); i++ {
		w.endRun(&w.open[i], before)
	}
	w.open = w.open[:position]
}

// posting returns the number of a tag, which comes with the byte before it.
func (w *termWriter) posting(text model.Tags) uint32 {
	number, known := w.byMember[string(text[1:])]
	if known {
		return number
	}
	if w.byMember == nil {
		w.byMember = map[string]uint32{}
	}
	text, number = model.Tags(strings.Clone(string(text))), uint32(len(w.postings))
	tag, _ := text.At(0)
	w.postings = append(w.postings, posting{tag: tag, member: string(text[1:])})
	w.byMember[string(text[1:])] = number
	w.bytes += postingOverhead + len(text)
	return number
}

// flush writes the terms in order, and forgets them.
func (w *termWriter) flush(metric string, index *indexWriter, out *output) {
	w.endRunsFrom(0, w.nextRow)
	order := keysort.Items(nil, len(w.postings))
	keysort.Sort(order,
		func(i uint32) string { return w.postings[i].tag.Name },
		func(i uint32) string { return w.postings[i].tag.Value })
	for _, item := range order {
		p := &w.postings[item.ID]
		index.add(indexKey{metric, p.tag.Name, p.tag.Value}, out)
		index.page.text(frozen(p.runs))
	}
	*w = termWriter{}
}
