package kairos

import (
	"slices"
	"strings"
	"time"

	"github.com/casementdb/casement/engine"
)

// queryUnitNames has the name of each engine.TimeUnit, at its position.
var queryUnitNames = []string{"MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS", "WEEKS", "MONTHS", "YEARS"}

// Times in a query are clamped to about 35,000 years either way, far beyond any
// point, so that clients may send the greatest long for "no bound".
const (
	farQuerySeconds = 1 << 40
	farQueryMonths  = 35_000 * 12
)

// queryDuration is a count of units.
type queryDuration struct {
	count int64
	unit  engine.TimeUnit
}

// duration reads {"value":…,"unit":…}. The message for an unknown unit names the
// owner, and not the field.
func (f queryField) duration(owner string) queryDuration {
	unitField := f.get("unit")
	name := unitField.string()
	unit := slices.Index(queryUnitNames, strings.ToUpper(name))
	if unitField.given() && unit < 0 {
		f.failf("%s.%.200s is not a valid time unit, must be one of %s", owner, name, strings.Join(queryUnitNames, ","))
	}
	count := f.get("value").integer()
	if count < 0 {
		f.failf("%s.value must be greater than or equal to 0", f.path)
	}
	if !unitField.given() {
		f.failf("%s may not be null", unitField.path)
	}
	return queryDuration{max(count, 0), engine.TimeUnit(max(unit, 0))}
}

// before subtracts the duration on the UTC calendar.
func (d queryDuration) before(t time.Time) time.Time {
	if d.unit < engine.Months {
		const day = 24 * 60 * 60 * 1000
		length := [...]int64{1, 1000, 60 * 1000, 60 * 60 * 1000, day, 7 * day}[d.unit]
		millis := min(d.count, farQuerySeconds*1000/length) * length
		return time.Unix(t.Unix()-millis/1000, int64(t.Nanosecond())-millis%1000*int64(time.Millisecond))
	}
	months := min(d.count, farQueryMonths)
	if d.unit == engine.Years {
		months = min(months*12, farQueryMonths)
	}
	t = t.UTC()
	moved := t.AddDate(0, -int(months), 0)
	if moved.Day() != t.Day() { // it overran a shorter month
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

// instant reads a timestamp, or returns nil for null. It cuts off a fraction.
func (f queryField) instant(precision time.Duration) *time.Time {
	if !f.given() {
		return nil
	}
	n, _, ok := parseQueryNumber(f.text)
	if !ok {
		f.failf("%s must be a timestamp: a number of at most 64 bits", f.path)
	}
	perSecond := int64(time.Second / precision)
	seconds := max(min(n/perSecond, farQuerySeconds), -farQuerySeconds)
	return new(time.Unix(seconds, n%perSecond*int64(precision)))
}

// zone reads a time zone, or returns nil for null.
func (f queryField) zone(owner string) *time.Location {
	if !f.given() {
		return nil
	}
	zone, err := engine.LoadTimeZone(f.string())
	if err != nil {
		f.failf("%s.%.200s is not a valid time zone, must be one of "+
			"[an IANA name such as Europe/Berlin, UTC, an offset such as +05:45]", owner, f.text)
	}
	return zone
}
