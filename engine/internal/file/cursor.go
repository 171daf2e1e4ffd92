package file

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/casementdb/casement/engine/internal/model"
)

// maxAheadSlices bounds the decoded blocks that a cursor keeps from eviction.
const maxAheadSlices = 512

// CursorOptions shape a pass over a selection.
type CursorOptions struct {
	Within    model.Range // only these points
	WithKeys  bool        // if false, a chunk's tags may be left empty
	ReadAhead int64       // bytes to fetch at once; at least a block is
}

// Cursor streams a selection's points in order of key and time.
type Cursor struct {
	selection *Selection
	options   CursorOptions
	unfetched []rowSlice
	ahead     []fetchedSlice
	passed    roaring.IntPeekable

	slice rowSlice // from is the next row to look at
	block *block
	keys  *blockKeys
	chunk model.Chunk

	// Where the chunk that Next returned came from.
	chunkBlock *block
	chunkRow   int
	row        int64
}

// fetchedSlice has its block, from the cache, or the block's bytes.
type fetchedSlice struct {
	rowSlice
	decoded *block
	data    []byte
}

// Cursor starts a pass. It makes no request yet.
func (s *Selection) Cursor(options CursorOptions) *Cursor {
	c := &Cursor{selection: s, options: options, unfetched: s.slices}
	if s.rows != nil {
		c.passed = s.rows.Iterator()
	}
	return c
}

// Prefetch fetches the next blocks, unless some are at hand.
func (c *Cursor) Prefetch(ctx context.Context) error {
	if len(c.ahead) > 0 {
		return nil
	}
	o := c.selection.object
	var missing []extent
	var bytes int64
	ahead := make([]fetchedSlice, 0, min(len(c.unfetched), maxAheadSlices))
	for _, slice := range c.unfetched[:cap(ahead)] {
		if bytes += slice.block.length; len(ahead) > 0 && bytes > c.options.ReadAhead {
			break
		}
		decoded := recall[*block](o.reader, cacheKey{o.Key, slice.block.offset, partBlock})
		if decoded == nil {
			missing = append(missing, slice.block.extent)
		}
		ahead = append(ahead, fetchedSlice{rowSlice: slice, decoded: decoded})
	}
	if len(missing) > 0 {
		data, err := o.fetch(ctx, missing)
		if err != nil {
			return err
		}
		for i := range ahead {
			if ahead[i].decoded == nil {
				ahead[i].data, data = data[0], data[1:]
			}
		}
	}
	c.ahead, c.unfetched = ahead, c.unfetched[len(ahead):]
	return nil
}

// Next returns the next chunk, or nil at the end. The chunk is the caller's to
// change, until the next call.
func (c *Cursor) Next(ctx context.Context) (*model.Chunk, error) {
	for {
		if c.slice.match == matchByTerms {
			if c.passed.AdvanceIfNeeded(uint32(c.slice.from)); c.passed.HasNext() {
				c.slice.from = int64(c.passed.PeekNext())
			} else {
				c.slice.from = c.slice.to
			}
		}
		if c.slice.from < c.slice.to {
			c.slice.from++
			if c.readRow(c.slice.from - 1) {
				return &c.chunk, nil
			}
			continue
		}
		if len(c.ahead)+len(c.unfetched) == 0 {
			c.row = c.selection.object.Rows
			return nil, nil
		}
		if err := c.nextSlice(ctx); err != nil {
			return nil, err
		}
	}
}

// readRow decodes a row, and reports whether any of it is wanted.
func (c *Cursor) readRow(number int64) bool {
	chunk, row := &c.chunk, int(number-c.slice.block.firstRow)
	chunk.Metric, chunk.Tags = c.selection.metric, ""
	if c.keys != nil {
		chunk.Metric, chunk.Tags = c.keys.metrics.at(row), model.Tags(c.keys.tags.at(row))
	}
	if c.slice.match == matchByTags && !c.selection.filter.Matches(chunk.Tags) {
		return false
	}
	c.block.readRow(row, chunk)
	if within := c.options.Within; !within.Covers(chunk.Range()) {
		from, to := chunk.Search(within)
		if from == to {
			return false
		}
		whole := chunk.Points
		chunk.Reset()
		chunk.AppendRange(&whole, from, to)
	}
	c.chunkBlock, c.chunkRow, c.row = c.block, row, number
	return true
}

func (c *Cursor) nextSlice(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := c.Prefetch(ctx); err != nil {
		return err
	}
	next, o := c.ahead[0], c.selection.object
	c.ahead[0], c.ahead = fetchedSlice{}, c.ahead[1:]
	ref := next.block

	c.block, c.keys = next.decoded, nil
	if c.block == nil {
		if c.block, err = decodeBlock(next.data, int(ref.rows)); err != nil {
			return o.damagedAt(ref.extent, err)
		}
		o.reader.remember(cacheKey{o.Key, ref.offset, partBlock}, c.block)
	}
	if c.options.WithKeys || next.match == matchByTags {
		key := cacheKey{o.Key, ref.offset, partKeys}
		if c.keys = recall[*blockKeys](o.reader, key); c.keys == nil {
			if c.keys, err = c.block.decodeKeys(); err != nil {
				return o.damagedAt(ref.extent, err)
			}
			o.reader.remember(key, c.keys)
		}
	}
	c.slice = next.rowSlice
	return nil
}

// Row returns the number of the row that Next last returned or, after the end,
// the number of rows. SelectAll can go on from there.
func (c *Cursor) Row() int64 { return c.row }

// LastTags returns the tags of the chunk that Next last returned, also if the
// cursor was made without keys.
func (c *Cursor) LastTags() (model.Tags, error) {
	keys, err := c.chunkBlock.decodeKeys()
	if err != nil {
		return "", Damaged(c.selection.object.Key, "keys", err)
	}
	return model.Tags(keys.tags.at(c.chunkRow)), nil
}
