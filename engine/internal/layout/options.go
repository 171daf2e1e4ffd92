package layout

import (
	"strings"
	"time"

	"github.com/casementdb/casement/engine/internal/model"
	"github.com/casementdb/casement/internal/fault"
)

const (
	// maxWindowSize keeps a window's nanoseconds inside an int64, and its start
	// inside the years that a key can spell.
	maxWindowSize = 366 * model.Day
	maxPartitions = 64
)

// Options are a table's settings. engine.Options has the same fields, and
// explains them.
type Options struct {
	WindowSize          time.Duration
	FreezeAfter         time.Duration
	Retention           time.Duration
	MaxFutureWindow     time.Duration
	TimestampResolution time.Duration
	Partitions          int
	TimeZone            string
}

// DefaultOptions returns the options of a table for which nobody chose any.
func DefaultOptions() Options {
	return Options{
		WindowSize:          time.Hour,
		FreezeAfter:         2 * time.Hour,
		MaxFutureWindow:     model.Day,
		TimestampResolution: time.Microsecond,
		Partitions:          1,
		TimeZone:            "UTC",
	}
}

// Check reports the first option that is out of bounds.
func (o Options) Check() error {
	for _, option := range []struct {
		name  string
		value time.Duration
	}{
		{"window_size", o.WindowSize}, {"freeze_after", o.FreezeAfter},
		{"retention", o.Retention}, {"max_future_window", o.MaxFutureWindow},
	} {
		if option.value < 0 || option.value%time.Second != 0 {
			return fault.Invalidf("%s is %v; it must be whole seconds, and not negative", option.name, option.value)
		}
	}
	switch {
	case o.WindowSize < time.Second || o.WindowSize > maxWindowSize:
		return fault.Invalidf("window_size is %s; it must be from 1s to %s",
			model.FormatDuration(o.WindowSize), model.FormatDuration(maxWindowSize))
	case o.Partitions < 1 || o.Partitions > maxPartitions:
		return fault.Invalidf("partitions is %d; it must be from 1 to %d", o.Partitions, maxPartitions)
	}
	if _, err := ParseResolution(FormatResolution(o.TimestampResolution)); err != nil {
		return err
	}
	if _, err := model.LoadZone(o.TimeZone); err != nil {
		return fault.Invalidf("time_zone: %w", err)
	}
	return nil
}

var resolutionNames = map[time.Duration]string{
	time.Second:      "SECONDS",
	time.Millisecond: "MILLISECONDS",
	time.Microsecond: "MICROSECONDS",
	time.Nanosecond:  "NANOSECONDS",
}

// ParseResolution reads the name of a timestamp resolution.
func ParseResolution(name string) (time.Duration, error) {
	for resolution, known := range resolutionNames {
		if strings.EqualFold(name, known) {
			return resolution, nil
		}
	}
	return 0, fault.Invalidf("timestamp_resolution is %q; it must be SECONDS, MILLISECONDS, MICROSECONDS or NANOSECONDS", name)
}

// FormatResolution returns the name of a timestamp resolution.
func FormatResolution(resolution time.Duration) string {
	if name, ok := resolutionNames[resolution]; ok {
		return name
	}
	return resolution.String()
}
