package file

import (
	"bytes"
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The Parquet footer is written for other readers only.

const (
	magic     = "PAR1"
	createdBy = "casement version 1.0.0"
	rootKey   = "casement.root"
)

// rowGroup is what the footer must say of a block. A Writer keeps these
// encoded, since the library's own structures take a hundred times the memory.
type rowGroup struct {
	offset, rows            int64
	firstMetric, lastMetric string
	pages                   [columnCount]pageInfo
}

func (e *encoder) rowGroup(g *rowGroup) {
	e.count(g.offset)
	e.count(g.rows)
	e.text(g.firstMetric)
	e.text(g.lastMetric)
	for _, p := range g.pages {
		e.count(p.values)
		e.count(p.emptyLists)
		e.count(p.size)
		e.count(p.plainSize)
	}
}

func (d *decoder) rowGroup() rowGroup {
	g := rowGroup{offset: d.count(), rows: d.count(), firstMetric: d.text(), lastMetric: d.text()}
	for i := range g.pages {
		g.pages[i] = pageInfo{d.count(), d.count(), d.count(), d.count()}
	}
	return g
}

// parquet returns g in Parquet's terms, using chunks as its memory.
func (g *rowGroup) parquet(chunks []format.ColumnChunk) *format.RowGroup {
	group := &format.RowGroup{Columns: chunks, NumRows: g.rows, FileOffset: g.offset}
	for i, p := range g.pages {
		meta := &chunks[i].MetaData
		meta.Codec = format.Uncompressed
		if p.size != p.plainSize {
			meta.Codec = format.Zstd
		}
		meta.NumValues, meta.Statistics.NullCount = p.values, p.emptyLists
		meta.TotalCompressedSize, meta.TotalUncompressedSize = p.size, p.plainSize
		meta.DataPageOffset = g.offset + group.TotalCompressedSize
		group.TotalCompressedSize += p.size
		group.TotalByteSize += p.plainSize
	}
	bounds := &chunks[colMetric].MetaData.Statistics
	bounds.MinValue, bounds.MaxValue = []byte(g.firstMetric), []byte(g.lastMetric)
	return group
}

func columnChunks() []format.ColumnChunk {
	chunks := make([]format.ColumnChunk, columnCount)
	for i, c := range columns {
		chunks[i].MetaData = format.ColumnMetaData{
			Type: c.kind, PathInSchema: c.path(), Encoding: []format.Encoding{format.RLE, c.encoding()},
		}
	}
	return chunks
}

// footerWriter writes format.FileMetaData field by field, in their order.
type footerWriter struct {
	*bytes.Buffer
	fields thrift.Writer
	values *thrift.Encoder
	err    error
}

func newFooterWriter(dst []byte) *footerWriter {
	buffer := bytes.NewBuffer(dst)
	fields := compact.NewWriter(buffer)
	return &footerWriter{Buffer: buffer, fields: fields, values: thrift.NewEncoder(fields)}
}

func (w *footerWriter) field(kind thrift.Type) {
	w.err = errors.Join(w.err, w.fields.WriteField(thrift.Field{ID: 1, Type: kind, Delta: true}))
}

func (w *footerWriter) value(v any) { w.err = errors.Join(w.err, w.values.Encode(v)) }

// appendFooterStart appends the footer up to its last row group.
func appendFooterStart(dst []byte, rows, blocks int64, rowGroups []byte) ([]byte, error) {
	w := newFooterWriter(dst)
	w.field(thrift.I32)
	w.value(int32(2))
	w.field(thrift.LIST)
	w.value(schemaElements())
	w.field(thrift.I64)
	w.value(rows)
	w.field(thrift.LIST)
	w.err = errors.Join(w.err, w.fields.WriteList(thrift.List{Size: int32(blocks), Type: thrift.STRUCT}))
	chunks := columnChunks()
	for d := (decoder{rest: rowGroups}); d.more(); {
		group := d.rowGroup()
		w.value(group.parquet(chunks))
	}
	return w.Bytes(), w.err
}

// appendFooterEnd appends the rest of the footer, which depends on the root
// alone. The root comes after the row groups, so the file's tail holds it.
func appendFooterEnd(dst, root []byte) ([]byte, error) {
	w := newFooterWriter(dst)
	w.field(thrift.LIST)
	w.value([]format.KeyValue{{Key: rootKey, Value: frozen(root)}})
	w.field(thrift.BINARY)
	w.value(createdBy)
	orders := make([]format.ColumnOrder, columnCount)
	for i := range orders {
		orders[i].Value = &format.TypeDefinedOrder{}
	}
	w.field(thrift.LIST)
	w.value(orders)
	w.field(thrift.STOP)
	return w.Bytes(), w.err
}
