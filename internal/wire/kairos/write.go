package kairos

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/engine"
)

const (
	maxWriteDepth    = 64
	maxWriteProblems = 100     // listed; the rest are counted
	maxPooledWrite   = 1 << 20 // bytes of buffer worth keeping for the next write
)

// Sink takes the points of a write, as *engine.Batch does. The strings that it
// is given are valid only during the call. An engine.ErrInvalid refuses one
// series or point, and any other error ends the write.
type Sink interface {
	Series(metric string, tags []engine.Tag) (engine.Series, error)
	Add(series engine.Series, at time.Time, value engine.Value, ttl time.Duration) error
}

// DecodeWrite passes every good point in r to sink, and returns what was wrong
// with the others, in input order. Malformed JSON is the last such problem.
// Timestamps count units of precision, which is at most a second.
//
// The error is r's or the sink's. Memory grows with the largest metric object,
// and not with the length of r.
func DecodeWrite(r io.Reader, precision time.Duration, sink Sink) (problems []string, err error) {
	d := writeDecoders.Get().(*writeDecoder)
	defer d.release()
	d.sink, d.precision = sink, precision
	d.input.source = r
	d.json.Reset(&d.input, writeSyntax)

	err = d.readBodies()
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed && d.input.err == nil {
		err = d.resumeLeniently()
	}
	if d.input.err != nil {
		return nil, d.input.err
	}
	if d.unlisted > 0 {
		d.problems = append(d.problems, fmt.Sprintf("%d more errors are not listed; the limit is %d.", d.unlisted, maxWriteProblems))
	}
	if syntax, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		return append(d.problems, fmt.Sprintf("Invalid json at metric[%d]: %v.", d.index, syntax.Err)), nil
	}
	if final, ok := errors.AsType[finalWriteProblem](err); ok {
		return append(d.problems, string(final)), nil
	}
	return d.problems, err
}

// finalWriteProblem is a problem after which nothing more can be read.
type finalWriteProblem string

func (p finalWriteProblem) Error() string { return string(p) }

type writeDecoder struct {
	sink      Sink
	precision time.Duration
	input     replayReader
	json      *jsontext.Decoder

	began   bool // a body has been seen
	inArray bool
	first   int // index of the open array's first metric
	index   int // of the metric being read

	metric   heldMetric
	tags     []engine.Tag
	problems []string
	unlisted int
}

var writeDecoders = sync.Pool{New: func() any { return &writeDecoder{json: new(jsontext.Decoder)} }}

func (d *writeDecoder) release() {
	if cap(d.input.kept) > maxPooledWrite {
		return
	}
	d.metric.reset()
	*d = writeDecoder{input: replayReader{kept: d.input.kept[:0]}, json: d.json, metric: d.metric, tags: d.tags}
	writeDecoders.Put(d)
}

// readBodies reads to the end of the input. A body is a metric or an array of
// them, and several may follow one another, as in KairosDB's export.
func (d *writeDecoder) readBodies() error {
	for {
		d.input.mark = d.json.InputOffset()
		switch kind := d.json.PeekKind(); {
		case kind == '[' && !d.inArray, kind == ']' && d.inArray:
			if _, err := d.json.ReadToken(); err != nil {
				return err
			}
			d.inArray, d.first = kind == '[', d.index
		case kind == '{':
			if err := d.readMetric(); err != nil {
				return err
			}
			if err := d.addMetric(); err != nil {
				return err
			}
			d.index++
		case d.inArray:
			if _, err := d.readScalar(); err != nil {
				return err
			}
			d.metric.reset()
			d.refuse(" must be an object.")
			d.index++
		default:
			return d.readEnd()
		}
		d.began = true
	}
}

func (d *writeDecoder) readEnd() error {
	_, err := d.json.ReadToken()
	switch {
	case errors.Is(err, io.EOF) && d.began:
		return nil
	case errors.Is(err, io.EOF):
		return finalWriteProblem("Invalid json. No content due to end of input.")
	case err != nil && (d.began || !d.input.replayed):
		return err
	case d.began:
		return finalWriteProblem(fmt.Sprintf("Invalid json at metric[%d]: expected an object or an array.", d.index))
	default:
		return finalWriteProblem("Invalid start of json.")
	}
}

// resumeLeniently reads the metric at fault again, and all after it, through
// lenientJSON. Strict input therefore never pays for leniency.
func (d *writeDecoder) resumeLeniently() error {
	// These tokens bring a new decoder to where the old one was at the mark.
	var opening []byte
	tokens := 0
	if d.inArray && d.index == d.first {
		opening, tokens = []byte("["), 1
	} else if d.inArray {
		opening, tokens = []byte("[[]"), 3
	}
	d.json = jsontext.NewDecoder(newLenientJSON(d.input.replay(opening)), writeSyntax)
	for range tokens {
		if _, err := d.json.ReadToken(); err != nil {
			return err
		}
	}
	return d.readBodies()
}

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
