package kairos

import (
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/wire/report"
)

const (
	maxAnswerBytes  = 256 << 20
	answerPageBytes = 256 << 10
)

// answer is the JSON of a reply. It is held back until the whole query has
// succeeded, in pages, so that growing copies nothing.
type answer struct {
	precision time.Duration
	page      []byte
	full      [][]byte
	room      int64 // bytes left for more pages, and for points to save
}

func newAnswer(precision time.Duration) *answer {
	return &answer{precision: precision, page: make([]byte, 0, 1024), room: maxAnswerBytes}
}

func (a *answer) raw(text string) { a.page = append(a.page, text...) }

func (a *answer) quoted(text string) {
	a.page, _ = jsontext.AppendQuote(a.page, text) // it replaces invalid UTF-8, which is all that can be done
}

// comma parts the element at a position from the one before.
func (a *answer) comma(position int) {
	if position > 0 {
		a.page = append(a.page, ',')
	}
}

// turnPage begins a new page if this one is full.
func (a *answer) turnPage() error {
	if len(a.page) < answerPageBytes {
		return nil
	}
	if err := a.spend(int64(len(a.page))); err != nil {
		return err
	}
	a.full, a.page = append(a.full, a.page), make([]byte, 0, answerPageBytes+1024)
	return nil
}

func (a *answer) spend(bytes int64) error {
	if a.room -= bytes; a.room < 0 {
		return badQueryf("the answer passes the limit of %d bytes: "+
			"ask for fewer metrics, shorten the range or aggregate with a wider sampling", maxAnswerBytes)
	}
	return nil
}

func (a *answer) writeTo(w io.Writer) error {
	for _, page := range append(a.full, a.page) {
		if _, err := w.Write(page); err != nil {
			return err
		}
	}
	return nil
}

func (a *answer) result(q *engine.Query, e *echo, result *engine.Result) error {
	a.raw(`{"sample_size":`)
	a.page = strconv.AppendInt(a.page, result.SampleSize, 10)
	if result.Explanation != nil {
		explanation, err := json.Marshal(report.Explain(result.Explanation))
		if err != nil {
			return err
		}
		a.raw(`,"explain":` + string(explanation))
	}
	a.raw(`,"results":[`)
	groups := result.Groups
	if len(groups)+len(e.splits) == 0 { // clients read results[0] unguarded
		groups = []engine.Group{{NoSeries: true}}
	}
	for i := range groups {
		a.comma(i)
		if err := a.group(q, e, &groups[i]); err != nil {
			return err
		}
	}
	a.raw(`]}`)
	return nil
}

func (a *answer) tagResult(q *engine.Query, e *echo, tags []engine.TagValues) error {
	a.raw(`{"results":[`)
	err := a.group(&engine.Query{Metric: q.Metric}, e, &engine.Group{NoSeries: true, Tags: tags})
	a.raw(`]}`)
	return err
}

func (a *answer) group(q *engine.Query, e *echo, group *engine.Group) error {
	a.raw(`{"name":`)
	a.quoted(q.Metric)
	if e.alias != "" {
		a.raw(`,"alias":`)
		a.quoted(e.alias)
	}
	if !group.NoSeries {
		a.groupings(e, group)
	}
	if !q.ExcludeTags {
		if err := a.tags(group.Tags); err != nil {
			return err
		}
	}
	a.raw(`,"values":[`)
	position := 0
	for at, value := range group.Points() {
		a.comma(position)
		position++
		if err := a.point(at, value); err != nil {
			return err
		}
	}
	a.raw(`]}`)
	return a.turnPage()
}

func (a *answer) groupings(e *echo, group *engine.Group) {
	a.raw(`,"group_by":[`)
	for i, number := range group.Numbers {
		a.raw(e.splits[i])
		a.page = strconv.AppendInt(a.page, number, 10)
		a.raw(`}},`)
	}
	if len(group.Key) > 0 {
		a.tagGrouping(group.Key)
		a.raw(`,`)
	}
	if group.Text {
		a.raw(`{"name":"type","type":"text"}]`)
	} else {
		a.raw(`{"name":"type","type":"number"}]`)
	}
}

func (a *answer) tagGrouping(key []engine.Tag) {
	a.raw(`{"name":"tag","tags":[`)
	for i, tag := range key {
		a.comma(i)
		a.quoted(tag.Name)
	}
	a.raw(`],"group":{`)
	for i, tag := range key {
		if !slices.Contains(key[:i], tag) { // a request may name a tag twice
			a.comma(i)
			a.quoted(tag.Name)
			a.raw(`:`)
			a.quoted(tag.Value)
		}
	}
	a.raw(`}}`)
}

func (a *answer) tags(tags []engine.TagValues) error {
	a.raw(`,"tags":{`)
	for i, tag := range tags {
		a.comma(i)
		a.quoted(tag.Name)
		a.raw(`:[`)
		for j, value := range tag.Values {
			a.comma(j)
			a.quoted(value)
			if err := a.turnPage(); err != nil {
				return err
			}
		}
		a.raw(`]`)
	}
	a.raw(`}`)
	return nil
}

func (a *answer) point(at time.Time, value engine.Value) error {
	var timestamp int64
	switch a.precision {
	case time.Millisecond:
		timestamp = at.UnixMilli()
	case time.Microsecond:
		timestamp = at.UnixMicro()
	case time.Second:
		timestamp = at.Unix()
	default:
		if at.Before(time.Unix(0, math.MinInt64)) || at.After(time.Unix(0, math.MaxInt64)) {
			return badQueryf("the time %s does not fit 64 bits of nanoseconds: ask for a coarser precision", at.Format(time.RFC3339))
		}
		timestamp = at.UnixNano() / int64(a.precision)
	}
	a.raw(`[`)
	a.page = strconv.AppendInt(a.page, timestamp, 10)
	a.raw(`,`)
	if x, ok := value.Double(); ok && math.IsNaN(x) {
		a.raw(`null`) // a gap
	} else if ok {
		a.page = appendAnswerDouble(a.page, x)
	} else if n, ok := value.Long(); ok {
		a.page = strconv.AppendInt(a.page, n, 10)
	} else {
		text, _ := value.Text()
		a.quoted(text)
	}
	a.raw(`]`)
	return a.turnPage()
}
