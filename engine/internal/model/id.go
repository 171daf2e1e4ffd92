package model

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// ID makes the name of an object or a tombstone unique, and sorts it by age.
type ID struct {
	Stamp  Stamp // of the newest write inside
	Random uint64
}

const idBytes = 16

// Compare orders IDs as their names sort.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Stamp, other.Stamp), cmp.Compare(id.Random, other.Random))
}

func (id ID) String() string {
	raw := binary.BigEndian.AppendUint64(make([]byte, 0, idBytes), uint64(id.Stamp))
	return hex.EncodeToString(binary.BigEndian.AppendUint64(raw, id.Random))
}

// MarshalText returns the ID as 32 hexadecimal digits.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(make([]byte, 0, idBytes), text)
	if err != nil || len(raw) != idBytes {
		return fmt.Errorf("%q is not an id", string(text))
	}
	*id = ID{Stamp: Stamp(binary.BigEndian.Uint64(raw)), Random: binary.BigEndian.Uint64(raw[8:])}
	return nil
}
