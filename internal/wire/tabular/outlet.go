package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/wire/intake"
	"github.com/casementdb/casement/internal/wire/jsonstream"
)

// entry is a point, and the cell that it came from.
type entry struct {
	line           int64
	column, metric string
	tags           []engine.Tag
	at             time.Time
	value          engine.Value
	ttl            time.Duration
}

// outlet takes what the rows hold. It keeps nothing of an entry but its column.
type outlet interface {
	put(*entry) error
	Refuse(line int64, reason string)
}

// direct gives each point to a sink at once.
type direct struct{ intake.FileSink }

func (d direct) put(e *entry) error {
	series, err := d.Series(e.metric, e.tags)
	if err == nil {
		err = d.Add(series, e.at, e.value, e.ttl)
	}
	if err != nil && errors.Is(err, engine.ErrInvalid) {
		d.Refuse(e.line, inColumn(e.column, err).Error())
		return nil
	}
	return err
}

func inColumn(column string, err error) error {
	if column == "" {
		return err
	}
	return fmt.Errorf("column %.60q: %w", column, err)
}

// The reading of rows may be this far ahead of the sink.
const (
	parcels       = 8
	parcelEntries = 2 << 10
	parcelBytes   = 256 << 10
)

// parcel is a run of points and refusals, in the order of the file.
type parcel struct {
	entries []parcelEntry
	tags    []engine.Tag
	chars   []byte
}

type parcelEntry struct {
	entry
	refusal string // in place of a point
}

func (p *parcel) keep(text string) string {
	p.chars = append(p.chars, text...)
	return jsonstream.Borrow(p.chars[len(p.chars)-len(text):])
}

func (p *parcel) deliver(to outlet) error {
	for i := range p.entries {
		if e := &p.entries[i]; e.refusal != "" {
			to.Refuse(e.line, e.refusal)
		} else if err := to.put(&e.entry); err != nil {
			return err
		}
	}
	p.entries, p.tags, p.chars = p.entries[:0], p.tags[:0], p.chars[:0]
	return nil
}

// handoff is an outlet whose sink works on another core. The sink's error
// reaches the reader a few parcels late.
type handoff struct {
	filling     *parcel
	full, empty chan *parcel
	failed      bool  // the reader has seen that the sink has
	err         error // set before empty is closed
}

// overlap calls read with an outlet that leads to another, and returns when both are done.
func overlap(to outlet, read func(outlet) error) error {
	h := &handoff{filling: new(parcel), full: make(chan *parcel, parcels), empty: make(chan *parcel, parcels)}
	for range parcels - 1 {
		h.empty <- new(parcel)
	}
	go func() {
		defer close(h.empty)
		for p := range h.full {
			if h.err = p.deliver(to); h.err != nil {
				return
			}
			h.empty <- p
		}
	}()
	err := read(h)
	h.full <- h.filling
	close(h.full)
	for range h.empty { // until the sink is done
	}
	return cmp.Or(h.err, err)
}

func (h *handoff) put(e *entry) error {
	p := h.filling
	first := len(p.tags)
	for _, tag := range e.tags {
		p.tags = append(p.tags, engine.Tag{Name: p.keep(tag.Name), Value: p.keep(tag.Value)})
	}
	kept := *e
	kept.metric, kept.tags = p.keep(e.metric), p.tags[first:len(p.tags):len(p.tags)]
	if text, isText := e.value.Text(); isText {
		kept.value = engine.Text(p.keep(text))
	}
	if h.add(parcelEntry{entry: kept}); h.failed {
		return h.err
	}
	return nil
}

func (h *handoff) Refuse(line int64, reason string) {
	h.add(parcelEntry{entry: entry{line: line}, refusal: reason})
}

func (h *handoff) add(e parcelEntry) {
	p := h.filling
	if p.entries = append(p.entries, e); len(p.entries) < parcelEntries && len(p.chars) < parcelBytes {
		return
	}
	if !h.failed {
		h.full <- p
	}
	if h.filling = <-h.empty; h.filling == nil {
		h.filling, h.failed = new(parcel), true
	}
}
