package engine

import (
	"time"

	"github.com/casementdb/casement/engine/internal/layout"
	"github.com/casementdb/casement/engine/internal/model"
)

// Options are the settings of a table. Start from DefaultOptions. Durations are
// whole seconds.
type Options struct {
	// WindowSize is the width of a window, from a second to 366 days.
	WindowSize time.Duration
	// FreezeAfter is the time from a window's end until it is sealed.
	FreezeAfter time.Duration
	// Retention is how long a window outlives its end. Zero keeps it for ever.
	Retention time.Duration
	// MaxFutureWindow is how far ahead automatic jobs reach.
	MaxFutureWindow time.Duration
	// TimestampResolution is the finest time kept: time.Second,
	// time.Millisecond, time.Microsecond or time.Nanosecond. It cannot change.
	TimestampResolution time.Duration
	// Partitions is how many segments a write makes in each window.
	Partitions int
	// TimeZone is the zone of queries that name none.
	TimeZone string

	// The guards apply to new points, but not to those of roll-ups.

	// RejectTags refuses the series that have a tag of one of these names.
	RejectTags []string
	// DropTags removes the tags of these names. Series that differ only in them
	// become one, and their points of the same time overwrite each other.
	DropTags []string
	// MaxTags, if above zero, refuses the series that then have more tags.
	MaxTags int
}

// DefaultOptions returns the options of a table for which nobody chose any.
func DefaultOptions() Options { return Options(layout.DefaultOptions()) }

// ParseDuration reads a duration as options are written: 90s, 15m, 1h or 3650d.
func ParseDuration(text string) (time.Duration, error) { return model.ParseDuration(text) }

// FormatDuration writes a duration in the form that ParseDuration reads.
func FormatDuration(d time.Duration) string { return model.FormatDuration(d) }

// ParseResolution reads a timestamp resolution, SECONDS to NANOSECONDS, in any
// letter case.
func ParseResolution(name string) (time.Duration, error) { return layout.ParseResolution(name) }

// FormatResolution returns the name that ParseResolution reads.
func FormatResolution(resolution time.Duration) string { return layout.FormatResolution(resolution) }

// LoadTimeZone returns the zone with an IANA name, or with an offset such as
// +05:45. The empty name is UTC.
func LoadTimeZone(name string) (*time.Location, error) { return model.LoadZone(name) }
