package tabular

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/casementdb/casement/internal/wire/jsonstream"
)

const (
	// maxHeldBytes bounds the rows that wait for their series to leave a repeated hour.
	maxHeldBytes = 64 << 20
	trailBytes   = 256 // about what a trail takes, besides its key and rows
)

// repeats settles the hour that a wall clock shows twice. No row in it can be
// placed until its series has been seen to go through the hour, since a file may
// begin in the second pass, or run from new to old. So the rows are held back.
type repeats struct {
	bySeries map[string]*trail
	trails   []*trail // in the file's order, so that every run gives the same points in turn
	bytes    int
	limit    int
	key      []byte
	cells    []string
}

// A trail follows one series near a repeated hour.
type trail struct {
	last   time.Time // as the wall clock showed it
	inside bool
	// rising and falling are the steps seen other than within the hour.
	rising, falling bool

	placing placing
	held    []byte // rows: line, wall time and cells
	count   int
	// The steps from one held row to the next, and the row after the last of each kind.
	ups, downs       int
	lastUp, lastDown int
}

// follow notes a row near a repeated hour, and stores it unless it must wait.
func (r *Rows) follow(line int64, cells []string, s stamp, p placing) error {
	if r.repeats.bytes > r.repeats.limit {
		hint := fmt.Sprintf(" within the %d MiB of rows that are held back", r.repeats.limit>>20)
		if err := r.settleAll(hint); err != nil {
			return err
		}
	}
	wall, inside := s.at(0), p.repeated()
	t := r.trailOf(cells, wall)
	if wall.Sub(t.last).Abs() > 2*reach*time.Second { // another year's
		if err := r.settle(t, ""); err != nil {
			return err
		}
		*t = trail{last: wall}
	}
	switch step := wall.Compare(t.last); {
	case !inside || !t.inside:
		t.rising, t.falling = t.rising || step > 0, t.falling || step < 0
	case step > 0:
		t.ups, t.lastUp = t.ups+1, t.count
	case step < 0:
		t.downs, t.lastDown = t.downs+1, t.count
	}
	t.last, t.inside = wall, inside
	if !inside {
		if err := r.settle(t, ""); err != nil {
			return err
		}
		return r.store(line, cells, s.at(p.first))
	}
	before := cap(t.held)
	for _, n := range [...]int64{line, s.wall, s.nanos} {
		t.held = binary.AppendVarint(t.held, n)
	}
	for _, cell := range cells {
		t.held = appendCell(t.held, cell)
	}
	t.placing, t.count = p, t.count+1
	r.repeats.bytes += cap(t.held) - before
	return nil
}

func appendCell(dst []byte, cell string) []byte {
	return append(binary.AppendVarint(dst, int64(len(cell))), cell...)
}

func (r *Rows) trailOf(cells []string, wall time.Time) *trail {
	h := &r.repeats
	h.key = h.key[:0]
	if r.plan.name != none {
		h.key = appendCell(h.key, cells[r.plan.name])
	}
	for _, i := range r.plan.tags {
		h.key = appendCell(h.key, cells[i])
	}
	t := h.bySeries[string(h.key)]
	if t == nil {
		t = &trail{last: wall}
		h.bySeries[string(h.key)], h.trails = t, append(h.trails, t)
		h.bytes += trailBytes + len(h.key)
	}
	return t
}

// turn returns the first held row of the other pass, if only one row can be that.
func (t *trail) turn() (row int, rising, ok bool) {
	rising, falling := t.rising, t.falling
	if !rising && !falling { // the hour is all there is of the series
		rising, falling = t.ups > 1, t.downs > 1
	}
	switch {
	case rising == falling:
		return 0, false, false
	case t.count == 2 && t.ups+t.downs == 0: // one reading an hour
		return 1, rising, true
	case rising:
		return t.lastDown, true, t.downs == 1
	default:
		return t.lastUp, false, t.ups == 1
	}
}

// settle stores or refuses the rows that t holds.
func (r *Rows) settle(t *trail, hint string) error {
	turn, rising, ok := t.turn()
	held := t.held
	next := func() int64 {
		n, size := binary.Varint(held)
		held = held[size:]
		return n
	}
	for row := range t.count {
		line, s := next(), stamp{wall: next(), nanos: next()}
		cells := r.repeats.cells[:0]
		for range r.plan.columns {
			size := next()
			cells, held = append(cells, jsonstream.Borrow(held[:size])), held[size:]
		}
		r.repeats.cells = cells
		offset := t.placing.second
		if (row < turn) == rising {
			offset = t.placing.first
		}
		if ok {
			if err := r.store(line, cells, s.at(offset)); err != nil {
				return err
			}
		} else if r.hasValue(cells) {
			r.sink.Refuse(line, fmt.Sprintf("time %.40q came twice in %s, and the order of the rows%s does not tell which this is; "+
				"import such rows apart, with --time-zone %s for the first or %s for the second",
				r.timeText(cells), r.clock.zone.location, hint, offsetName(t.placing.first), offsetName(t.placing.second)))
		}
	}
	r.repeats.bytes -= cap(t.held)
	*t = trail{last: t.last, inside: t.inside, rising: t.rising, falling: t.falling}
	return nil
}

func (r *Rows) settleAll(hint string) error {
	for _, t := range r.repeats.trails {
		if err := r.settle(t, hint); err != nil {
			return err
		}
	}
	clear(r.repeats.bySeries)
	r.repeats.trails, r.repeats.bytes = nil, 0
	return nil
}

func offsetName(seconds int64) string {
	return time.Unix(0, 0).In(time.FixedZone("", int(seconds))).Format("-07:00")
}
