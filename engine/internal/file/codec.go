package file

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/casementdb/casement/engine/internal/model"
)

// maxInflated is far above any page or root that a Writer makes.
const maxInflated = 256 << 20

var (
	castagnoli               = crc32.MakeTable(crc32.Castagnoli)
	compressor, decompressor = newZstd()

	errChecksum  = errors.New("checksum mismatch")
	errMalformed = errors.New("malformed content")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func newZstd() (*zstd.Encoder, *zstd.Decoder) {
	encoder, encoderErr := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(256<<10))
	decoder, decoderErr := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxInflated))
	if err := errors.Join(encoderErr, decoderErr); err != nil {
		panic(err) // the options are constants
	}
	// The first call makes a channel, which must not belong to a synctest bubble.
	encoder.EncodeAll([]byte{0}, nil)
	return encoder, decoder
}

// frozen returns data as a string. Nobody may change data afterwards.
func frozen(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// encoder appends the fields of the index and the root.
type encoder []byte

func (e *encoder) count(n int64)  { *e = binary.AppendUvarint(*e, uint64(n)) }
func (e *encoder) signed(n int64) { *e = binary.AppendVarint(*e, n) }
func (e *encoder) word(n uint64)  { *e = binary.LittleEndian.AppendUint64(*e, n) }

func (e *encoder) flag(set bool) {
	if set {
		e.count(1)
	} else {
		e.count(0)
	}
}

func (e *encoder) text(s string) {
	e.count(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) times(r model.Range) {
	e.signed(int64(r.Min))
	e.count(int64(r.Max - r.Min))
}

func (e *encoder) extent(x extent) {
	e.count(x.offset)
	e.count(x.length)
	e.count(int64(x.checksum))
}

// decoder reads what an encoder wrote. After an error it returns zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.err = nil, errMalformed
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) count() int64 {
	if rest := d.rest; len(rest) > 0 && rest[0] < 0x80 {
		d.rest = rest[1:]
		return int64(rest[0])
	}
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		size = -1
	}
	d.take(int64(size))
	return int64(n)
}

// length reads the number of items that follow, each of at least one byte.
func (d *decoder) length() int {
	n := d.count()
	if n < 0 || n > int64(len(d.rest)) {
		d.take(-1)
		return 0
	}
	return int(n)
}

func (d *decoder) signed() int64 {
	zigzag := uint64(d.count())
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (d *decoder) word() uint64 {
	if raw := d.take(8); raw != nil {
		return binary.LittleEndian.Uint64(raw)
	}
	return 0
}

func (d *decoder) flag() bool    { return d.count() != 0 }
func (d *decoder) bytes() []byte { return d.take(d.count()) }
func (d *decoder) text() string  { return frozen(d.bytes()) }

func (d *decoder) times() model.Range {
	first := model.Time(d.signed())
	return model.Range{Min: first, Max: first + model.Time(d.count())}
}

func (d *decoder) extent() extent {
	return extent{offset: d.count(), length: d.count(), checksum: uint32(d.count())}
}

// extent is a run of an object's bytes, with their checksum.
type extent struct {
	offset, length int64
	checksum       uint32
}

func (x extent) end() int64 { return x.offset + x.length }
