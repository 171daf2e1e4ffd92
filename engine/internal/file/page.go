package file

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var (
	compact        thrift.CompactProtocol
	intEncoding    delta.BinaryPackedEncoding
	stringEncoding delta.ByteArrayEncoding
	doubleEncoding bytestreamsplit.Encoding
)

// minCompressed is the size below which a page is not worth compressing.
const minCompressed = 96

// columnBuffer holds one column of the block being written.
type columnBuffer struct {
	lengths []int32 // of each row's list
	ints    []int64
	doubles []float64
	chars   []byte
	offsets []uint32 // of each string in chars, and of the end
}

func (c *columnBuffer) addString(s string) {
	if len(c.offsets) == 0 {
		c.offsets = append(c.offsets, 0)
	}
	c.chars = append(c.chars, s...)
	c.offsets = append(c.offsets, uint32(len(c.chars)))
}

func (c *columnBuffer) reset() {
	*c = columnBuffer{c.lengths[:0], c.ints[:0], c.doubles[:0], c.chars[:0], c.offsets[:0]}
}

// pageInfo is what the Parquet footer must say of a page.
type pageInfo struct {
	values, emptyLists int64
	size, plainSize    int64 // with the header
}

// pageWriter encodes pages, reusing its buffers.
type pageWriter struct {
	values, plain, packed []byte
	header                bytes.Buffer
	headers               *thrift.Encoder
}

// append appends the page of one column.
func (w *pageWriter) append(dst []byte, c column, buffer *columnBuffer) ([]byte, pageInfo, error) {
	count, err := w.encodeValues(c, buffer)
	if err != nil {
		return dst, pageInfo{}, fmt.Errorf("encoding column %s: %w", c.name, err)
	}
	var empty int
	w.plain = w.plain[:0]
	if c.list {
		w.plain, empty = appendLevels(w.plain, buffer.lengths)
	}
	w.plain = append(w.plain, w.values...)

	// A page is compressed exactly when its two sizes differ.
	body := w.plain
	if len(body) >= minCompressed {
		if w.packed = compressor.EncodeAll(body, w.packed[:0]); len(w.packed) < len(body)-len(body)/32 {
			body = w.packed
		}
	}

	if w.headers == nil {
		w.headers = thrift.NewEncoder(compact.NewWriter(&w.header))
	}
	w.header.Reset()
	err = w.headers.Encode(&format.PageHeader{
		Type:                 format.DataPage,
		UncompressedPageSize: int32(len(w.plain)),
		CompressedPageSize:   int32(len(body)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(count + empty),
			Encoding:                c.encoding(),
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: int64(empty)},
		}),
	})
	info := pageInfo{
		values: int64(count + empty), emptyLists: int64(empty),
		size: int64(w.header.Len() + len(body)), plainSize: int64(w.header.Len() + len(w.plain)),
	}
	return append(append(dst, w.header.Bytes()...), body...), info, err
}

func (w *pageWriter) encodeValues(c column, buffer *columnBuffer) (count int, err error) {
	switch c.kind {
	case format.ByteArray:
		w.values, err = stringEncoding.EncodeByteArray(w.values, buffer.chars, buffer.offsets)
		return max(len(buffer.offsets)-1, 0), err
	case format.Double:
		w.values, err = doubleEncoding.EncodeDouble(w.values, buffer.doubles)
		return len(buffer.doubles), err
	default:
		w.values, err = intEncoding.EncodeInt64(w.values, buffer.ints)
		return len(buffer.ints), err
	}
}

// page is the body of a stored page.
type page struct {
	body       []byte
	compressed bool
}

func (p page) clone() page { return page{bytes.Clone(p.body), p.compressed} }

// splitPages finds the page of each column in a block.
func splitPages(block []byte) (pages [columnCount]page, err error) {
	for i := range pages {
		var header format.PageHeader
		reader := compact.NewReaderFromBytes(block)
		if err := thrift.NewDecoder(reader).Decode(&header); err != nil {
			return pages, err
		}
		rest := decoder{rest: block[reader.BytesRead():]}
		pages[i] = page{rest.take(int64(header.CompressedPageSize)), header.CompressedPageSize != header.UncompressedPageSize}
		if rest.err != nil {
			return pages, rest.err
		}
		block = rest.rest
	}
	return pages, nil
}

// pageReader decodes pages. What it returns is its own, and after an error,
// which it keeps, is empty.
type pageReader struct {
	plain   []byte
	ints    []int64
	chars   []byte
	offsets []uint32
	err     error
}

func (r *pageReader) check(ok bool) {
	if !ok && r.err == nil {
		r.err = errMalformed
	}
}

func (r *pageReader) inflate(p page) []byte {
	if !p.compressed || r.err != nil {
		return p.body
	}
	r.plain, r.err = decompressor.DecodeAll(p.body, r.plain[:0])
	return r.plain
}

// list reads a page's levels, and returns where each row's values begin.
func (r *pageReader) list(p page, rows int) (starts packedInts, values []byte, count int) {
	if values = r.inflate(p); r.err != nil {
		return packedInts{}, nil, 0
	}
	body := decoder{rest: values}
	repetition, definition := body.levels(), body.levels()
	if r.check(body.err == nil); r.err != nil {
		return packedInts{}, nil, 0
	}
	if length, ok := evenLevels(repetition, definition, rows); ok {
		return packedInts{stride: length}, body.rest, int(length) * rows
	}
	if r.ints, r.err = decodeLevels(r.ints[:0], repetition, definition, rows); r.err != nil {
		return packedInts{}, nil, 0
	}
	return packInts(r.ints), body.rest, int(r.ints[rows])
}

// checkCount holds the count in a delta encoding's header, by which the library
// allocates, to the one expected.
func (r *pageReader) checkCount(values []byte, count int) {
	header := decoder{rest: values}
	_, _, declared := header.count(), header.count(), header.count()
	r.check(declared == int64(count) && count <= maxBlockValues)
}

func (r *pageReader) integers(values []byte, count int) packedInts {
	if r.checkCount(values, count); r.err != nil {
		return packedInts{}
	}
	if progression, ok := evenDeltas(values); ok {
		return progression
	}
	r.ints, r.err = intEncoding.DecodeInt64(r.ints, values)
	return packInts(r.ints)
}

// evenDeltas recognises DELTA_BINARY_PACKED values that rise by one step, as most
// columns do, from the headers of their runs: all have that step and no bits.
func evenDeltas(values []byte) (p packedInts, ok bool) {
	d := decoder{rest: values}
	runLength, widths, count := d.count(), d.count(), d.count()
	p.base = d.signed()
	for done := int64(1); done < count; done += runLength {
		step := d.signed()
		if runLength < 1 || done > 1 && step != p.stride || len(bytes.TrimLeft(d.take(widths), "\x00")) > 0 || d.err != nil {
			return p, false
		}
		p.stride = step
	}
	return p, d.err == nil
}

func (r *pageReader) intLists(p page, rows int) intLists {
	starts, values, count := r.list(p, rows)
	return intLists{starts, r.integers(values, count)}
}

func (r *pageReader) doubles(values []byte, count int) (doubles []float64) {
	if r.check(len(values) == 8*count); r.err == nil {
		doubles, r.err = doubleEncoding.DecodeDouble(nil, values)
	}
	return doubles
}

func (r *pageReader) strings(values []byte, count int) packedStrings {
	s := r.passingStrings(values, count)
	return packedStrings{strings.Clone(s.chars), slices.Clone(s.offsets)}
}

// passingStrings alone returns the reader's memory, which the next call reuses.
func (r *pageReader) passingStrings(values []byte, count int) packedStrings {
	if r.checkCount(values, count); r.err != nil || count == 0 {
		return packedStrings{}
	}
	r.chars, r.offsets, r.err = stringEncoding.DecodeByteArray(r.chars[:0], values, r.offsets[:0])
	return packedStrings{frozen(r.chars), r.offsets}
}
