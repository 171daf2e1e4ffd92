package file

import (
	"math"
	"slices"

	"github.com/casementdb/casement/engine/internal/model"
)

func resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return slices.Grow(s[:0], n)[:n]
}

func (b *block) readTimes(row int, dst []model.Time) []model.Time {
	from, count := listAt(&b.t.starts, row)
	dst = resize(dst, count)
	unpack(dst, &b.t.values, from, b.t0.at(row), b.dt.at(row))
	return dst
}

func (b *block) rowRange(row int) model.Range {
	from, count := listAt(&b.t.starts, row)
	first, steps := b.t0.at(row), b.t.values.at(from+count-1)-b.t.values.at(from)
	return model.Range{Min: model.Time(first), Max: model.Time(first + b.dt.at(row)*steps)}
}

// readRow sets c's kind and points. Without keys, their stamps are 0.
func (b *block) readRow(row int, keys *blockKeys, c *model.Chunk) {
	from, count := listAt(&b.t.starts, row)
	c.Times = resize(c.Times, count)
	unpack(c.Times, &b.t.values, from, b.t0.at(row), b.dt.at(row))
	if c.Stamps = resize(c.Stamps, count); keys != nil {
		expand(c.Stamps, &keys.stamp, row)
	} else {
		clear(c.Stamps)
	}
	c.Expiries = resize(c.Expiries, count)
	if b.form != anyForm {
		c.Kind = model.Number
		b.readUsual(row, from, &c.Points)
		return
	}
	expand(c.Expiries, &b.expires, row)

	from, texts := listAt(&b.textStarts, row)
	c.Texts = resize(c.Texts, texts)
	if texts == 0 {
		c.Kind = model.Number
		b.readNumbers(row, count, &c.Points)
		return
	}
	c.Kind, c.Bits, c.IsLong = model.Text, c.Bits[:0], c.IsLong[:0]
	for i := range c.Texts {
		c.Texts[i] = b.texts.at(from + i)
	}
}

// readUsual reads a row whose integers begin at from, as its times do.
func (b *block) readUsual(row, from int, p *model.Points) {
	clear(p.Expiries)
	p.Texts, p.Bits, p.IsLong = p.Texts[:0], resize(p.Bits, p.Len()), resize(p.IsLong, p.Len())
	unpack(p.Bits, &b.n.values, from, b.n0.at(row), 1)
	if b.form == onlyLongs {
		for i := range p.IsLong {
			p.IsLong[i] = true
		}
		return
	}
	clear(p.IsLong)
	scale := int(b.scale.at(row))
	for i, integer := range p.Bits {
		p.Bits[i] = fromDecimal(int64(integer), scale)
	}
}

// expand fills dst from a list that may be collapsed to one element or none.
func expand[T ~int64](dst []T, lists *intLists, row int) {
	switch from, length := listAt(&lists.starts, row); length {
	case 0:
		clear(dst)
	case 1:
		value := T(lists.values.at(from))
		for i := range dst {
			dst[i] = value
		}
	default:
		unpack(dst, &lists.values, from, lists.values.at(from), 1)
	}
}

func (b *block) readNumbers(row, count int, p *model.Points) {
	p.Bits, p.IsLong = resize(p.Bits, count), resize(p.IsLong, count)
	clear(p.IsLong)
	if from, flags := listAt(&b.isLong.starts, row); flags > 1 {
		for i := range p.IsLong {
			p.IsLong[i] = b.isLong.values.at(from+i) != 0
		}
	} else if flags == 1 && b.isLong.values.at(from) != 0 {
		for i := range p.IsLong {
			p.IsLong[i] = true
		}
	}

	if from, integers := listAt(&b.n.starts, row); integers > 0 {
		unpack(p.Bits, &b.n.values, from, b.n0.at(row), 1)
	}
	if from, doubles := listAt(&b.doubleStarts, row); doubles > 0 {
		for i, double := range b.doubles[from : from+doubles] {
			if !p.IsLong[i] {
				p.Bits[i] = math.Float64bits(double)
			}
		}
		return
	}
	scale := int(b.scale.at(row))
	for i, integer := range p.Bits {
		if !p.IsLong[i] {
			p.Bits[i] = fromDecimal(int64(integer), scale)
		} else if scale > 0 {
			p.Bits[i] = uint64(int64(integer) / int64(powersOfTen[scale]))
		}
	}
}
