package kairos

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/casementdb/casement/engine"
)

// addMetric checks the held metric, and passes its good points to the sink.
// The messages that KairosDB has are kept to the letter.
func (d *writeDecoder) addMetric() error {
	m := &d.metric
	if m.time.given() {
		m.timestamp = m.time
	}
	before := d.problemCount()
	d.checkName()
	at, value, single := d.checkSinglePoint()
	d.checkTags()
	ttl := d.checkTTL()
	if m.pointsMalformed {
		d.refuse(".datapoints must be an array.")
	}
	if d.problemCount() > before {
		return nil
	}

	series, err := d.sink.Series(m.name.text, d.tags)
	if err != nil {
		return d.refusedBySink(singlePoint, err)
	}
	if single && d.knownType(m.valueType) {
		if err := d.refusedBySink(singlePoint, d.sink.Add(series, at, value, ttl)); err != nil {
			return err
		}
	}
	for place, rest := pointPlace(0), m.points; len(rest) > 0; place++ {
		var entry heldEntry
		var wellFormed bool
		if entry, wellFormed, rest = cutEntry(rest); !wellFormed {
			d.refuse("%v must be [timestamp, value] or [timestamp, value, type].", place)
		} else if at, value, ok := d.checkEntry(place, entry); ok {
			if err := d.refusedBySink(place, d.sink.Add(series, at, value, ttl)); err != nil {
				return err
			}
		}
	}
	return nil
}

// pointPlace is an index in datapoints, or singlePoint.
type pointPlace int

const singlePoint pointPlace = -1

func (p pointPlace) String() string {
	if p == singlePoint {
		return ""
	}
	return ".datapoints[" + strconv.Itoa(int(p)) + "]"
}

func (d *writeDecoder) checkName() {
	switch name := d.metric.name; {
	case !name.given():
		d.refuse(".name may not be null.")
	case name.nested():
		d.refuse(".name must be a string.")
	case name.text == "":
		d.refuse(".name may not be empty.")
	}
}

func (d *writeDecoder) checkSinglePoint() (at time.Time, value engine.Value, present bool) {
	switch m := &d.metric; {
	case m.timestamp.given() && m.value.kind == 0:
		d.refuse(".value may not be null.")
	case m.timestamp.given():
		return d.checkPoint(singlePoint, m.timestamp, m.value, m.valueType)
	case m.value.kind != 0:
		d.refuse(".timestamp may not be null.")
	}
	return at, value, false
}

// checkTags fills d.tags.
func (d *writeDecoder) checkTags() {
	m := &d.metric
	switch {
	case m.tagsMalformed:
		d.refuse(".tags must be an object.")
	case m.tagCount == 0:
		d.refuse(".tags count must be greater than or equal to 1.")
	case m.tagCount > maxWriteTags:
		d.refuse(".tags count is %d; the limit is %d.", m.tagCount, maxWriteTags)
	}
	d.tags = d.tags[:0]
	for j, tag := range m.tags {
		switch {
		case tag.name == "":
			d.refuse(".tag[%d].name may not be empty.", j)
		case !tag.value.given():
			d.refuse(".tag[%.200s].value may not be null.", tag.name)
		case tag.value.nested():
			d.refuse(".tag[%.200s].value must be a string.", tag.name)
		case tag.value.text == "":
			d.refuse(".tag[%.200s].value may not be empty.", tag.name)
		}
		d.tags = append(d.tags, engine.Tag{Name: tag.name, Value: tag.value.text})
	}
}

func (d *writeDecoder) checkTTL() time.Duration {
	if !d.metric.ttl.given() {
		return 0
	}
	ttl, err := parseWriteTTL(d.metric.ttl.text)
	if err != nil {
		d.refuse(".ttl %v.", err)
	}
	return ttl
}

func (d *writeDecoder) checkEntry(place pointPlace, entry heldEntry) (at time.Time, value engine.Value, ok bool) {
	timestamp, literal, valueType := entry[0], entry[1], entry[2]
	if !valueType.given() {
		valueType = d.metric.valueType
	}
	switch {
	case timestamp.kind == 0:
		d.refuse("%v.timestamp cannot be null or empty.", place)
	case literal.kind == 0:
		d.refuse("%v.value cannot be null or empty.", place)
	case !timestamp.given():
		d.refuse("%v.timestamp may not be null.", place)
	default:
		at, value, ok = d.checkPoint(place, timestamp, literal, valueType)
	}
	return at, value, ok && d.knownType(valueType)
}

func (d *writeDecoder) checkPoint(place pointPlace, timestamp, literal, valueType heldScalar) (at time.Time, value engine.Value, ok bool) {
	ticks, err := parseTruncated(timestamp.text)
	switch {
	case err != nil:
		d.refuse("%v.timestamp %v.", place, err)
	case literal.nested():
		d.refuse(" value is an invalid type")
	case !literal.given(), literal.text == "" && valueType.text != "string":
		d.refuse("%v.value may not be empty.", place)
	default:
		if value, err = typedValue(literal, valueType.text); err == nil {
			return writeInstant(ticks, d.precision), value, true
		}
		d.refuse("%v.value %v.", place, err)
	}
	return at, value, false
}

func typedValue(literal heldScalar, valueType string) (engine.Value, error) {
	switch {
	case valueType == "long":
		n, err := parseTruncated(literal.text)
		return engine.Long(n), err
	case valueType == "double":
		f, err := parseFinite(literal.text)
		return engine.Double(f), err
	case valueType == "" && (literal.kind == '0' || plainDecimal(literal.text)):
		return parseWriteNumber(literal.text)
	default:
		return engine.Text(literal.text), nil
	}
}

func (d *writeDecoder) knownType(valueType heldScalar) bool {
	if name := valueType.text; !valueType.given() || name == "long" || name == "double" || name == "string" {
		return true
	}
	if d.listsProblem() {
		d.problems = append(d.problems, fmt.Sprintf("Unregistered data point type '%.200s'", valueType.text))
	}
	return false
}

// refusedBySink notes an ErrInvalid as a problem, and returns any other error.
func (d *writeDecoder) refusedBySink(place pointPlace, err error) error {
	if err == nil || !errors.Is(err, engine.ErrInvalid) {
		return err
	}
	d.refuse("%v: %v.", place, err)
	return nil
}

// refuse notes a problem of the held metric. The message follows its place.
func (d *writeDecoder) refuse(format string, args ...any) {
	if !d.listsProblem() {
		return
	}
	place := fmt.Sprintf("metric[%d]", d.index)
	if name := d.metric.name.text; name != "" {
		place += fmt.Sprintf("(name=%.200s)", name)
	}
	d.problems = append(d.problems, place+fmt.Sprintf(format, args...))
}

// listsProblem reports whether the list has room, and otherwise counts one more.
func (d *writeDecoder) listsProblem() bool {
	if len(d.problems) < maxWriteProblems {
		return true
	}
	d.unlisted++
	return false
}

func (d *writeDecoder) problemCount() int { return len(d.problems) + d.unlisted }
