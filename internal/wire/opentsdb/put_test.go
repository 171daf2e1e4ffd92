package opentsdb

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/casementdb/casement/internal/wire/wiretest"
)

// The size of the reads may not change a result.
func FuzzDecodePut(f *testing.F) {
	f.Add(`{"metric":"m","timestamp":1740895200,"value":1.5,"tags":{"a":"b"}}`)
	f.Add(`[{"metric":"m","timestamp":"1740895200.5","value":"7","tags":{"a":1}},{"metric":null}]`)
	f.Fuzz(func(t *testing.T, body string) {
		var whole, inBytes wiretest.Sink
		_, err := DecodePut(strings.NewReader(body), &whole)
		_, errInBytes := DecodePut(iotest.OneByteReader(strings.NewReader(body)), &inBytes)
		if (err == nil) != (errInBytes == nil) || !slices.Equal(whole.Points, inBytes.Points) {
			t.Errorf("read whole: %v, %v; byte by byte: %v, %v", whole.Points, err, inBytes.Points, errInBytes)
		}
	})
}
