package file

import "github.com/RoaringBitmap/roaring/v2"

// Postings are runs of row numbers: the gap since the last run, doubled, plus
// one if a length follows. A value with one row costs about three bytes, where
// a serialised bitmap would cost about twenty.

// posting collects the rows of one tag value.
type posting struct {
	runs    encoder
	written uint32 // the row after the last run
}

func (p *posting) addRun(from, to uint32) {
	if gap := int64(from - p.written); to == from+1 {
		p.runs.count(gap << 1)
	} else {
		p.runs.count(gap<<1 | 1)
		p.runs.count(int64(to - from))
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
