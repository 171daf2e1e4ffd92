// Package jsonstream reads a long run of JSON objects one at a time, with no
// allocation for each, and tolerates what KairosDB does. It imports nothing from
// this module.
package jsonstream

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth  = 64
	maxPooled = 1 << 20 // bytes of buffer worth keeping for the next input
)

// Repeated names and bad UTF-8 are left to the caller, where they cost one item
// instead of the rest of the input.
var syntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Causes of a MalformedError before the first item.
var (
	ErrEmpty    = errors.New("there is no content")
	ErrBadStart = errors.New("it begins with neither an object nor an array")
)

// MalformedError is a fault in the input, after which nothing more can be read.
type MalformedError struct {
	Index int // of the item at fault
	Cause error
}

func (e *MalformedError) Error() string { return fmt.Sprintf("item %d: %v", e.Index, e.Cause) }
func (e *MalformedError) Unwrap() error { return e.Cause }

// Reader reads items: the elements of an array, or objects outside one. Several
// arrays and objects may follow one another. The zero Reader is ready for use.
type Reader struct {
	input replayReader
	json  *jsontext.Decoder
	arena []byte // backs the text of the item's scalars

	began   bool // an array or an item has been seen
	inArray bool
	first   int // index of the open array's first item
	index   int
}

// Each calls read at each item of source, to consume that one value. At its
// first syntax error read is called again for the same item, now through Lenient,
// so it must act only once it has the whole item.
//
// The error is source's, read's, or a *MalformedError. Memory grows with the
// largest item, and not with the length of source.
func (r *Reader) Each(source io.Reader, read func() error) error {
	if r.json == nil {
		r.json = new(jsontext.Decoder)
	}
	*r = Reader{input: replayReader{source: source, kept: r.input.kept[:0]}, json: r.json, arena: r.arena}
	defer func() { r.input.source = nil }()
	r.json.Reset(&r.input, syntax)

	err := r.readItems(read)
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed && r.input.err == nil {
		err = r.resumeLeniently(read)
	}
	if r.input.err != nil {
		return r.input.err
	}
	if fault, malformed := errors.AsType[*jsontext.SyntacticError](err); malformed {
		return r.malformed(fault.Err)
	}
	return err
}

// Index returns the number of items before the one being read.
func (r *Reader) Index() int { return r.index }

// WorthPooling reports whether r's buffers are small enough to keep.
func (r *Reader) WorthPooling() bool { return cap(r.input.kept) <= maxPooled }

func (r *Reader) malformed(cause error) error { return &MalformedError{r.index, cause} }

func (r *Reader) readItems(read func() error) error {
	for {
		r.input.mark = r.json.InputOffset()
		switch kind := r.Peek(); {
		case kind == '[' && !r.inArray, kind == ']' && r.inArray:
			if _, err := r.json.ReadToken(); err != nil {
				return err
			}
			r.inArray, r.first = kind == '[', r.index
		case kind == '{', r.inArray:
			r.arena = r.arena[:0]
			if err := read(); err != nil {
				return err
			}
			r.index++
		default:
			return r.readEnd()
		}
		r.began = true
	}
}

func (r *Reader) readEnd() error {
	_, err := r.json.ReadToken()
	switch {
	case errors.Is(err, io.EOF) && r.began:
		return nil
	case errors.Is(err, io.EOF):
		return r.malformed(ErrEmpty)
	case err != nil && (r.began || !r.input.replayed):
		return err
	case r.began:
		return r.malformed(errors.New("expected an object or an array"))
	default:
		return r.malformed(ErrBadStart)
	}
}

// resumeLeniently reads the item at fault again, and all after it, through
// Lenient. Strict input therefore never pays for leniency.
func (r *Reader) resumeLeniently(read func() error) error {
	// These tokens bring a new decoder to where the old one was at the mark.
	var opening []byte
	tokens := 0
	if r.inArray && r.index == r.first {
		opening, tokens = []byte("["), 1
	} else if r.inArray {
		opening, tokens = []byte("[[]"), 3
	}
	r.json = jsontext.NewDecoder(Lenient(r.input.replay(opening)), syntax)
	for range tokens {
		if _, err := r.json.ReadToken(); err != nil {
			return err
		}
	}
	return r.readItems(read)
}
