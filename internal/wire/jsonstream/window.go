package jsonstream

import (
	"io"
	"slices"
)

// leastRoom is how much a window asks of its source at a time.
const leastRoom = 32 << 10

// window holds what has been read of a source, and is still needed.
type window struct {
	source io.Reader
	data   []byte
	err    error // of the source's last Read
}

// advance drops the data before mark, and reads on. It waits for as much again
// as it keeps, so that a long item is scanned only a few times.
func (w *window) advance(mark int) {
	w.data = w.data[:copy(w.data, w.data[mark:])]
	for kept := len(w.data); w.err == nil && len(w.data) <= 2*kept; {
		var n int
		w.data = slices.Grow(w.data, leastRoom)
		n, w.err = w.source.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+n]
	}
}

// Read reads the source, past the data.
func (w *window) Read(p []byte) (n int, _ error) {
	if w.err == nil {
		n, w.err = w.source.Read(p)
	}
	return n, w.err
}

func (w *window) failure() error {
	if w.err == io.EOF { //nolint:errorlint // a Reader ends with io.EOF itself; a wrapped one is a failure
		return nil
	}
	return w.err
}
