package migrate

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/engine"
)

// An answer that is cut short or garbled must never pass for a whole one.
func FuzzReadResult(f *testing.F) {
	f.Add(`{"name":"m","tags":{"a":["b"]},"values":[[1,2],[2,1.5e-9],[3,"on"]]}`)
	f.Fuzz(func(t *testing.T, text string) {
		in := walker{jsontext.NewDecoder(strings.NewReader(text))}
		err := answerReader{point: func(int64, engine.Value) error { return nil }}.readResult(in, 0)
		if read := text[:in.InputOffset()]; err == nil && !jsontext.Value(read).IsValid() {
			t.Errorf("%q passes for a result", read)
		}
	})
}
