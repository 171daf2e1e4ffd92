package file

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// packedInts is a decoded column in little memory, yet with random access. Its
// i-th value is base + slope*i, or else base + the i-th offset. The offsets are as
// narrow as they can be. It is small itself, since a scattered query misses the
// processor's cache at each block.
type packedInts struct {
	base    int64
	stride  int64  // the slope or, if there are offsets, the bytes of each
	offsets string // little-endian
}

func packInts(values []int64) packedInts {
	if len(values) == 0 {
		return packedInts{}
	}
	if slope, ok := constantSlope(values); ok {
		return packedInts{base: values[0], stride: slope}
	}
	least, most := bounds(values)
	width := 1
	for width < 8 && uint64(most-least)>>(8*width) != 0 {
		width++
	}
	// Each is written and read as a whole word, so the last needs room after it.
	offsets := make([]byte, width*(len(values)-1)+8)
	for i, value := range values {
		binary.LittleEndian.PutUint64(offsets[width*i:], uint64(value-least))
	}
	return packedInts{base: least, stride: int64(width), offsets: frozen(offsets)}
}

func bounds(values []int64) (least, most int64) {
	least, most = values[0], values[0]
	for _, value := range values {
		least, most = min(least, value), max(most, value)
	}
	return least, most
}

func constantSlope(values []int64) (slope int64, ok bool) {
	if len(values) > 1 {
		slope = values[1] - values[0]
	}
	for i := 2; i < len(values); i++ {
		if values[i]-values[i-1] != slope {
			return 0, false
		}
	}
	return slope, true
}

func (p *packedInts) at(i int) int64 {
	if p.offsets == "" {
		return p.base + p.stride*int64(i)
	}
	return p.base + int64(wordAt(p.offsets, int(p.stride)*i)&p.mask())
}

func (p *packedInts) mask() uint64 { return math.MaxUint64 >> ((64 - 8*p.stride) & 63) }

func wordAt(s string, offset int) uint64 {
	return binary.LittleEndian.Uint64(unsafe.Slice(unsafe.StringData(s), len(s))[offset:])
}

func (p *packedInts) size() int { return len(p.offsets) }

// unpack fills dst from the values at from onwards, moved to begin at first and
// with their differences multiplied by step.
func unpack[T ~int64 | ~uint64](dst []T, p *packedInts, from int, first, step int64) {
	if p.offsets == "" {
		for i := range dst {
			dst[i] = T(first + step*p.stride*int64(i))
		}
		return
	}
	width, mask := int(p.stride), p.mask()
	offsets := p.offsets[width*from:]
	first -= step * int64(wordAt(offsets, 0)&mask)
	for i := range dst {
		dst[i] = T(first + step*int64(wordAt(offsets, width*i)&mask))
	}
}

// packedStrings is a decoded column of strings.
type packedStrings struct {
	chars   string
	offsets []uint32
}

func (p *packedStrings) at(i int) string { return p.chars[p.offsets[i]:p.offsets[i+1]] }

func (p *packedStrings) size() int { return len(p.chars) + 4*len(p.offsets) }
