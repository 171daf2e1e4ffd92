package kairos

import (
	"bytes"
	"math"
	"strconv"
)

// appendAnswerDouble prints a finite double as KairosDB does: with the fewest
// digits that give it back, no fraction if it is whole, and like 1.5E7 outside
// the sizes from 0.001 up to ten million.
func appendAnswerDouble(dst []byte, x float64) []byte {
	if size := math.Abs(x); size == 0 || size >= 1e-3 && size < 1e7 {
		return strconv.AppendFloat(dst, x, 'f', -1, 64)
	}
	var scratch [32]byte
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], x, 'E', -1, 64), []byte("E"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent, "+-0")...)
}
