package file

import (
	"bytes"
	"encoding/binary"
)

// Parquet spells the lengths of lists as two levels for each element. The
// repetition level is 0 where a row begins, and the definition level is 0 for
// an empty list. Written as plain runs, both cost time by the row and not by
// the element, which a general codec cannot offer.

// levelWriter appends runs of one-bit levels.
type levelWriter struct {
	dst    []byte
	start  int
	level  byte
	length uint64
}

func startLevels(dst []byte) levelWriter {
	return levelWriter{dst: append(dst, 0, 0, 0, 0), start: len(dst) + 4}
}

func (w *levelWriter) add(level byte, count int32) {
	if count <= 0 {
		return
	}
	if level != w.level {
		w.endRun()
	}
	w.level = level
	w.length += uint64(count)
}

func (w *levelWriter) endRun() {
	if w.length > 0 {
		w.dst = append(binary.AppendUvarint(w.dst, w.length<<1), w.level)
	}
	w.length = 0
}

func (w *levelWriter) finish() []byte {
	w.endRun()
	binary.LittleEndian.PutUint32(w.dst[w.start-4:], uint32(len(w.dst)-w.start))
	return w.dst
}

// appendLevels appends the levels of lists of these lengths, and returns how
// many of the lists are empty.
func appendLevels(dst []byte, lengths []int32) (_ []byte, empty int) {
	repetition := startLevels(dst)
	for _, length := range lengths {
		repetition.add(0, 1)
		repetition.add(1, length-1)
	}
	definition := startLevels(repetition.finish())
	for _, length := range lengths {
		if length == 0 {
			definition.add(0, 1)
			empty++
		}
		definition.add(1, length)
	}
	return definition.finish(), empty
}

func (d *decoder) levels() decoder {
	size := d.take(4)
	if size == nil {
		return decoder{}
	}
	return decoder{rest: d.take(int64(binary.LittleEndian.Uint32(size)))}
}

func (d *decoder) levelRun() (set bool, length int64) {
	length = d.count() >> 1
	return d.flag(), length
}

// evenLevels returns the length of the rows' lists, if it sees at once that all
// have the same.
func evenLevels(repetition, definition decoder, rows int) (length int64, ok bool) {
	defined, levels := definition.levelRun()
	if definition.more() || definition.err != nil || levels > maxBlockValues {
		return 0, false
	}
	runs := repetition.rest
	if continues, begun := repetition.levelRun(); begun == int64(rows) && levels == begun && !continues && !repetition.more() {
		if defined {
			length = 1
		}
		return length, repetition.err == nil
	} else if begun != 1 || continues || !defined {
		return 0, false
	}
	continues, more := repetition.levelRun()
	row := len(runs) - len(repetition.rest) // bytes
	return 1 + more, continues && repetition.err == nil && levels == (1+more)*int64(rows) && more < levels &&
		len(runs) == row*rows && bytes.Equal(runs[row:], runs[:len(runs)-row])
}

// decodeLevels appends to starts where each of the rows' lists begins among the
// values, and where the last one ends.
func decodeLevels(starts []int64, repetition, definition decoder, rows int) ([]int64, error) {
	var total, left int64 // values so far; levels left in the definition run
	var defined bool
	for repetition.more() {
		continues, length := repetition.levelRun()
		if continues {
			total, left = total+length, left-length
			continue
		}
		if length > int64(rows-len(starts)) {
			return nil, errMalformed
		}
		for range length {
			if left == 0 {
				defined, left = definition.levelRun()
			}
			starts = append(starts, total)
			if left--; defined {
				total++
			}
		}
	}
	if repetition.err != nil || definition.err != nil || left != 0 || len(starts) != rows {
		return nil, errMalformed
	}
	return append(starts, total), nil
}
