package jsonstream

import (
	"io"
	"slices"
)

// replayReader keeps what it has read since a mark, and its source's failure.
type replayReader struct {
	source   io.Reader
	err      error
	mark     int64 // offset in source
	kept     []byte
	keptFrom int64
	again    []byte // to be read before source
	replayed bool
	ended    bool
}

func (r *replayReader) Read(p []byte) (int, error) {
	switch {
	case len(r.again) > 0:
		n := copy(p, r.again)
		r.again = r.again[n:]
		return n, nil
	case r.err != nil:
		return 0, r.err
	case r.ended:
		return 0, io.EOF
	}
	n, err := r.source.Read(p)
	if r.ended = err == io.EOF; !r.ended {
		r.err = err
	}
	if !r.replayed {
		r.forget()
		r.kept = append(r.kept, p[:n]...)
	}
	return n, err
}

func (r *replayReader) forget() {
	r.kept = slices.Delete(r.kept, 0, int(r.mark-r.keptFrom))
	r.keptFrom = r.mark
}

// replay makes r go on with opening, and then from the mark. It works once.
func (r *replayReader) replay(opening []byte) io.Reader {
	r.forget()
	r.again, r.replayed = slices.Insert(r.kept, 0, opening...), true
	return r
}
