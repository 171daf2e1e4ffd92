package kairos

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Repeated tags and bad UTF-8 are left to the sink, where they cost one metric
// or point instead of the rest of the request.
var writeSyntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// maxWriteTags is the engine's limit. Tags beyond it are counted, not held.
const maxWriteTags = 128

// heldMetric is a metric object, held until its end because members come in any
// order: even the type and the ttl may follow the points.
type heldMetric struct {
	name, time, timestamp, value, valueType, ttl heldScalar

	tags     []heldTag
	tagCount int
	// points holds each entry of datapoints: a byte that counts its elements or
	// is malformedEntry, and then each element's kind, length and text.
	points []byte

	tagsMalformed, pointsMalformed bool

	arena []byte // backs the text of the scalars
}

const malformedEntry = 0xff

type heldTag struct {
	name  string
	value heldScalar
}

// heldScalar is a JSON value. Its text is valid until the next metric begins.
type heldScalar struct {
	kind jsontext.Kind // zero if absent
	text string        // unquoted; empty for null, an object or an array
}

func (s heldScalar) given() bool  { return s.kind != 0 && s.kind != 'n' }
func (s heldScalar) nested() bool { return s.kind == '{' || s.kind == '[' }

func (m *heldMetric) reset() {
	*m = heldMetric{tags: m.tags[:0], points: m.points[:0], arena: m.arena[:0]}
}

// hold copies a string, number or boolean out of the decoder's buffer.
func (m *heldMetric) hold(raw jsontext.Value) string {
	start := len(m.arena)
	if raw[0] != '"' {
		m.arena = append(m.arena, raw...)
	} else if bytes.IndexByte(raw, '\\') < 0 {
		m.arena = append(m.arena, raw[1:len(raw)-1]...)
	} else {
		var err error
		if m.arena, err = jsontext.AppendUnquote(m.arena, raw); err != nil {
			m.arena = append(m.arena, 0xff) // stays invalid, where U+FFFD would be stored in silence
		}
	}
	return borrowString(m.arena[start:])
}

// borrowString returns b as a string, which is valid until b changes.
func borrowString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (d *writeDecoder) readMetric() error {
	m := &d.metric
	m.reset()
	return d.readMembers(func(name string) (err error) {
		switch name {
		case "name":
			m.name, err = d.readScalar()
		case "tags":
			err = d.readTags()
		case "datapoints":
			err = d.readPoints()
		case "timestamp":
			m.timestamp, err = d.readScalar()
		case "time":
			m.time, err = d.readScalar()
		case "value":
			m.value, err = d.readScalar()
		case "type":
			m.valueType, err = d.readScalar()
		case "ttl":
			m.ttl, err = d.readScalar()
		default:
			err = d.skipValue()
		}
		return err
	})
}

// readMembers reads an object. The callback reads each member's value.
func (d *writeDecoder) readMembers(readValue func(name string) error) error {
	if _, err := d.json.ReadToken(); err != nil {
		return err
	}
	for d.json.PeekKind() != '}' {
		name, err := d.json.ReadValue()
		if err != nil {
			return err
		}
		if err := readValue(d.metric.hold(name)); err != nil {
			return err
		}
	}
	_, err := d.json.ReadToken()
	return err
}

// readElements reads an array. The callback reads each element.
func (d *writeDecoder) readElements(readElement func() error) error {
	if _, err := d.json.ReadToken(); err != nil {
		return err
	}
	for d.json.PeekKind() != ']' {
		if err := readElement(); err != nil {
			return err
		}
	}
	_, err := d.json.ReadToken()
	return err
}

func (d *writeDecoder) readTags() error {
	m := &d.metric
	if kind := d.json.PeekKind(); kind != '{' {
		m.tagsMalformed = m.tagsMalformed || kind != 'n'
		return d.skipValue()
	}
	return d.readMembers(func(name string) error {
		value, err := d.readScalar()
		if m.tagCount++; m.tagCount <= maxWriteTags {
			m.tags = append(m.tags, heldTag{name, value})
		}
		return err
	})
}

func (d *writeDecoder) readPoints() error {
	if kind := d.json.PeekKind(); kind != '[' {
		d.metric.pointsMalformed = d.metric.pointsMalformed || kind != 'n'
		return d.skipValue()
	}
	return d.readElements(d.readEntry)
}

func (d *writeDecoder) readEntry() error {
	m := &d.metric
	start := len(m.points)
	if d.json.PeekKind() != '[' {
		m.points = append(m.points, malformedEntry)
		return d.skipValue()
	}
	m.points = append(m.points, 0)
	arenaSize := len(m.arena)
	return d.readElements(func() error {
		element, err := d.readScalar()
		if int(m.points[start]) < len(heldEntry{}) {
			m.points[start]++
			m.points = binary.AppendUvarint(append(m.points, byte(element.kind)), uint64(len(element.text)))
			m.points = append(m.points, element.text...)
		} else {
			m.points = append(m.points[:start], malformedEntry)
		}
		m.arena = m.arena[:arenaSize]
		return err
	})
}

// heldEntry is a timestamp, a value and a type.
type heldEntry [3]heldScalar

// cutEntry reads back what readEntry held.
func cutEntry(points []byte) (entry heldEntry, wellFormed bool, rest []byte) {
	count, rest := points[0], points[1:]
	if count == malformedEntry {
		return entry, false, rest
	}
	for i := range count {
		length, n := binary.Uvarint(rest[1:])
		start := 1 + n
		end := start + int(length)
		entry[i] = heldScalar{jsontext.Kind(rest[0]), borrowString(rest[start:end])}
		rest = rest[end:]
	}
	return entry, true, rest
}

func (d *writeDecoder) readScalar() (heldScalar, error) {
	scalar := heldScalar{kind: d.json.PeekKind()}
	if scalar.nested() || scalar.kind == 'n' {
		return scalar, d.skipValue()
	}
	raw, err := d.json.ReadValue()
	if err != nil {
		return scalar, err
	}
	scalar.text = d.metric.hold(raw)
	return scalar, nil
}

func (d *writeDecoder) skipValue() error {
	for outside := d.json.StackDepth(); ; {
		if _, err := d.json.ReadToken(); err != nil {
			return err
		}
		switch depth := d.json.StackDepth(); {
		case depth <= outside:
			return nil
		case depth > maxWriteDepth:
			return finalWriteProblem(fmt.Sprintf("Invalid json at metric[%d]: nested deeper than the limit of %d levels.", d.index, maxWriteDepth))
		}
	}
}
