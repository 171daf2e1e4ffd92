package ingest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/casementdb/casement/engine/internal/keysort"
	"github.com/casementdb/casement/engine/internal/model"
)

// laneKey is where a segment goes.
type laneKey struct {
	window    model.Window
	partition int
}

// piece is the points of one batch for one lane, sorted and without repeats. It
// is a merge.Source.
type piece struct {
	lane  laneKey
	times model.Range // of the lane's window
	batch *Batch
	rows  [][]uint32 // for each series, its points' indexes in the batch
	count int

	stamp model.Stamp
	chunk model.Chunk
	sink  byte // keeps warm's loads from being optimised away
}

// cut sorts the batch into pieces, and leaves it as it is.
func (b *Batch) cut() []*piece {
	var pieces []*piece
	byLane := map[laneKey]*piece{}
	last := &piece{times: model.Never()}
	rows := b.sortedRows()
	for _, row := range rows {
		partition := int(b.series[b.points[row[0]].series-1].hash % uint64(b.state.Options.Partitions))
		for len(row) > 0 {
			if t := b.points[row[0]].time; partition != last.lane.partition || !last.times.Contains(t) {
				lane := laneKey{b.windowAt(t), partition}
				if last = byLane[lane]; last == nil {
					last = &piece{lane: lane, times: lane.window.Range(b.state.Unit), batch: b}
					if len(pieces) == 0 {
						last.rows = rows[:0] // mostly the only piece, and never ahead of this loop
					}
					byLane[lane], pieces = last, append(pieces, last)
				}
			}
			inside := 1
			for inside < len(row) && b.points[row[inside]].time <= last.times.Max {
				inside++
			}
			last.rows = append(last.rows, row[:inside])
			last.count += inside
			row = row[inside:]
		}
	}
	return pieces
}

// cutInOrder is cut with the oldest window first.
func (b *Batch) cutInOrder() []*piece {
	pieces := b.cut()
	slices.SortStableFunc(pieces, func(x, y *piece) int { return x.lane.window.Compare(y.lane.window) })
	return pieces
}

// sortedRows returns the points' indexes for each series and kind, in order of
// key and time. Only series are compared; points are counted into place.
func (b *Batch) sortedRows() [][]uint32 {
	const kinds = 2
	slot := func(p *point) int {
		return kinds*int(p.series-1) + int(model.Value{Type: p.typ}.Kind())
	}
	ends := make([]uint32, kinds*len(b.series)+1)
	for i := range b.points {
		ends[slot(&b.points[i])+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	order := make([]uint32, len(b.points))
	next := slices.Clone(ends)
	for i := range b.points {
		s := slot(&b.points[i])
		order[next[s]] = uint32(i)
		next[s]++
	}

	byKey := keysort.Items(nil, len(b.series))
	keysort.Sort(byKey,
		func(i uint32) string { return b.key(b.series[i]).Metric },
		func(i uint32) string { return string(b.key(b.series[i]).Tags) })

	rows, sorter := make([][]uint32, 0, len(byKey)), timeSorter{points: b.points}
	for _, series := range byKey {
		for s := kinds * series.ID; s < kinds*(series.ID+1); s++ {
			if row := order[ends[s]:ends[s+1]]; len(row) > 0 {
				rows = append(rows, sorter.sort(row))
			}
		}
	}
	return rows
}

// timeSorter sorts copies of the times, since the points lie scattered in the batch.
type timeSorter struct {
	points []point
	timed  []timedIndex
}

type timedIndex struct {
	time  model.Time
	index uint32
}

// sort orders one series' points, and keeps the last to arrive of each time.
func (s *timeSorter) sort(row []uint32) []uint32 {
	ascending := 1
	for ascending < len(row) && s.points[row[ascending-1]].time < s.points[row[ascending]].time {
		ascending++
	}
	if ascending == len(row) {
		return row
	}
	s.timed = slices.Grow(s.timed[:0], len(row))
	for _, index := range row {
		s.timed = append(s.timed, timedIndex{s.points[index].time, index})
	}
	slices.SortFunc(s.timed, func(x, y timedIndex) int {
		if x.time != y.time {
			return cmp.Compare(x.time, y.time)
		}
		return cmp.Compare(y.index, x.index)
	})
	row = row[:0]
	for _, t := range slices.CompactFunc(s.timed, func(x, y timedIndex) bool { return x.time == y.time }) {
		row = append(row, t.index)
	}
	return row
}

const warmRows = 32

// warm brings the next rows into the processor's cache. They lie scattered in the
// batch, and in these short loops the misses overlap.
func (p *piece) warm() {
	const cacheLine = 64
	var ahead [warmRows]series
	b, sink := p.batch, p.sink
	for i, row := range p.rows[:warmRows] {
		ahead[i] = b.series[b.points[row[0]].series-1]
	}
	for _, s := range ahead {
		for at := s.start; at < s.end; at += cacheLine {
			sink += b.chars[at]
		}
		sink += b.chars[s.end-1]
	}
	p.sink = sink
}

// Next returns the piece's next points, with its stamp.
func (p *piece) Next(context.Context) (*model.Chunk, error) {
	const chunkPoints = 8 << 10
	if len(p.rows) == 0 {
		return nil, nil
	}
	if len(p.rows)%warmRows == 0 {
		p.warm()
	}
	row := p.rows[0]
	if len(row) > chunkPoints {
		row, p.rows[0] = row[:chunkPoints], row[chunkPoints:]
	} else {
		p.rows = p.rows[1:]
	}

	b, chunk := p.batch, &p.chunk
	chunk.Reset()
	for _, index := range row {
		stored := &b.points[index]
		point := model.Point{Time: stored.time, Value: model.Value{Type: stored.typ, Bits: stored.bits}, Stamp: p.stamp}
		if stored.typ == model.String {
			point.Value = model.StringValue(b.texts[stored.bits])
		}
		if stored.ttl != 0 {
			point.Expiry = model.Expiry(p.stamp.Time().Round(time.Second).Unix() + int64(stored.ttl))
		}
		chunk.Append(point)
	}
	chunk.Key = b.key(b.series[b.points[row[0]].series-1])
	chunk.Kind = chunk.Value(0).Kind()
	return chunk, nil
}
