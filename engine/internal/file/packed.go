package file

import (
	"math"
	"slices"
)

// packedInts is a decoded column in little memory, yet with random access. Its
// i-th value is base + slope*i + the i-th offset, and it keeps the offsets in
// the narrowest slice that holds them, or in none if they are all zero.
type packedInts struct {
	base, slope int64
	u8          []uint8
	u16         []uint16
	u32         []uint32
	u64         []uint64
}

type offset interface {
	uint8 | uint16 | uint32 | uint64
}

func packInts(values []int64) packedInts {
	if len(values) == 0 {
		return packedInts{}
	}
	if slope, ok := constantSlope(values); ok {
		return packedInts{base: values[0], slope: slope}
	}
	p := packedInts{base: slices.Min(values)}
	switch spread := uint64(slices.Max(values) - p.base); {
	case spread <= math.MaxUint8:
		p.u8 = offsetsFrom[uint8](p.base, values)
	case spread <= math.MaxUint16:
		p.u16 = offsetsFrom[uint16](p.base, values)
	case spread <= math.MaxUint32:
		p.u32 = offsetsFrom[uint32](p.base, values)
	default:
		p.u64 = offsetsFrom[uint64](p.base, values)
	}
	return p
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

func offsetsFrom[O offset](base int64, values []int64) []O {
	offsets := make([]O, len(values))
	for i, value := range values {
		offsets[i] = O(value - base)
	}
	return offsets
}

func (p *packedInts) at(i int) int64 {
	switch {
	case p.u8 != nil:
		return p.base + int64(p.u8[i])
	case p.u16 != nil:
		return p.base + int64(p.u16[i])
	case p.u32 != nil:
		return p.base + int64(p.u32[i])
	case p.u64 != nil:
		return p.base + int64(p.u64[i])
	}
	return p.base + p.slope*int64(i)
}

func (p *packedInts) size() int { return len(p.u8) + 2*len(p.u16) + 4*len(p.u32) + 8*len(p.u64) }

// unpack fills dst from the values at from onwards, moved to begin at first and
// with their differences multiplied by step.
func unpack[T ~int64 | ~uint64](dst []T, p *packedInts, from int, first, step int64) {
	switch {
	case p.u8 != nil:
		unpackOffsets(dst, p.u8[from:], first, step)
	case p.u16 != nil:
		unpackOffsets(dst, p.u16[from:], first, step)
	case p.u32 != nil:
		unpackOffsets(dst, p.u32[from:], first, step)
	case p.u64 != nil:
		unpackOffsets(dst, p.u64[from:], first, step)
	default:
		for i := range dst {
			dst[i] = T(first + step*p.slope*int64(i))
		}
	}
}

func unpackOffsets[T ~int64 | ~uint64, O offset](dst []T, offsets []O, first, step int64) {
	origin := int64(offsets[0])
	for i, offset := range offsets[:len(dst)] {
		dst[i] = T(first + step*(int64(offset)-origin))
	}
}

// packedStrings is a decoded column of strings.
type packedStrings struct {
	chars   string
	offsets []uint32
}

func (p *packedStrings) at(i int) string { return p.chars[p.offsets[i]:p.offsets[i+1]] }

func (p *packedStrings) size() int { return len(p.chars) + 4*len(p.offsets) }
