package jsonstream

import (
	"bufio"
	"bytes"
	"io"
)

type lenientJSON struct {
	in    *bufio.Reader
	out   bytes.Buffer
	err   error
	quote byte   // that closes the open string
	word  []byte // held until what follows it shows whether it is a key
	ended bool   // white space has followed word
}

// Lenient rewrites what KairosDB tolerates into JSON: comments, single quotes,
// unquoted keys and a byte order mark. Everything else passes unchanged, for
// the JSON decoder to judge.
func Lenient(r io.Reader) io.Reader {
	l := &lenientJSON{in: bufio.NewReader(r)}
	l.accept("\uFEFF")
	return l
}

func (l *lenientJSON) Read(p []byte) (int, error) {
	for l.err == nil && l.out.Len() < len(p) {
		c, ok := l.next()
		switch {
		case !ok:
			l.flushWord(false)
		case l.quote != 0:
			l.insideString(c)
		default:
			l.outsideString(c)
		}
	}
	if l.out.Len() == 0 {
		return 0, l.err
	}
	return l.out.Read(p)
}

func (l *lenientJSON) insideString(c byte) {
	switch {
	case c == l.quote:
		l.quote = 0
		l.out.WriteByte('"')
	case c == '"':
		l.out.WriteString(`\"`)
	case c == '\\' && l.accept("'"):
		l.out.WriteByte('\'')
	case c == '\\':
		l.out.WriteByte(c)
		if escaped, ok := l.next(); ok {
			l.out.WriteByte(escaped)
		}
	default:
		l.out.WriteByte(c)
	}
}

func (l *lenientJSON) outsideString(c byte) {
	switch {
	case c == '#', c == '/' && l.accept("/"):
		l.skipPast("\n")
	case c == '/' && l.accept("*"):
		l.skipPast("*/")
	case c == ' ', c == '\t', c == '\r', c == '\n':
		l.ended = true
	case c == '"', c == '\'':
		l.flushWord(false)
		l.quote = c
		l.out.WriteByte('"')
	case c == ':', c == ',', c == '{', c == '}', c == '[', c == ']', c == '\\':
		l.flushWord(c == ':')
		l.out.WriteByte(c)
	default:
		if l.ended {
			l.flushWord(false)
		}
		l.word = append(l.word, c)
	}
}

func (l *lenientJSON) flushWord(isKey bool) {
	if len(l.word) > 0 && isKey {
		l.out.WriteByte('"')
		l.out.Write(l.word)
		l.out.WriteByte('"')
	} else if len(l.word) > 0 {
		l.out.Write(l.word)
		l.out.WriteByte(' ') // keeps "1 2" from becoming "12"
	}
	l.word, l.ended = l.word[:0], false
}

func (l *lenientJSON) skipPast(end string) {
	l.ended = true
	for !l.accept(end) {
		if _, ok := l.next(); !ok {
			l.flushWord(false)
			return
		}
	}
}

func (l *lenientJSON) next() (c byte, ok bool) {
	c, l.err = l.in.ReadByte()
	return c, l.err == nil
}

// accept consumes text if it comes next.
func (l *lenientJSON) accept(text string) bool {
	ahead, _ := l.in.Peek(len(text)) // the next read fails in the same way
	if string(ahead) != text {
		return false
	}
	_, _ = l.in.Discard(len(text)) // it is buffered
	return true
}
