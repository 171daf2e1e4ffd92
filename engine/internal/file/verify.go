package file

import (
	"bytes"
	"context"
	"hash/crc32"
)

// checkPiece is how much of an object is checked at a time.
const checkPiece = 8 << 20

// checkBytes checks every byte, also those that only other Parquet readers use.
func (o *Object) checkBytes(ctx context.Context) error {
	if o.body.length != o.Size-int64(len(o.ending)) {
		return Damaged(o.Key, "size", errMalformed)
	}
	var sum uint32
	for offset := int64(0); offset < o.body.length; offset += checkPiece {
		data, err := o.read(ctx, offset, min(checkPiece, o.body.length-offset))
		if err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, data)
	}
	if sum != o.body.checksum {
		return o.damagedAt(o.body, errChecksum)
	}
	ending, err := o.read(ctx, o.body.length, int64(len(o.ending)))
	if err == nil && !bytes.Equal(ending, o.ending) {
		err = Damaged(o.Key, "footer", errMalformed)
	}
	return err
}
