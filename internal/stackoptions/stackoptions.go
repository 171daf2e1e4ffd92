// Package stackoptions reads and writes a table's options as template.yaml spells
// them: "window_size=1h retention=none". It imports only the engine.
package stackoptions

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/casementdb/casement/engine"
)

const noRetention = "none"

// Parse reads options. Those left out are the engine's defaults.
func Parse(text string) (engine.Options, error) {
	options := engine.DefaultOptions()
	for option := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(option, "=")
		if err := set(&options, name, value); err != nil {
			return options, fmt.Errorf("%s: %w", option, err)
		}
	}
	return options, nil
}

func set(o *engine.Options, name, value string) (err error) {
	switch name {
	case "window_size":
		o.WindowSize, err = engine.ParseDuration(value)
	case "freeze_after":
		o.FreezeAfter, err = engine.ParseDuration(value)
	case "retention":
		if value != noRetention {
			o.Retention, err = engine.ParseDuration(value)
		}
	case "max_future_window":
		o.MaxFutureWindow, err = engine.ParseDuration(value)
	case "timestamp_resolution":
		o.TimestampResolution, err = engine.ParseResolution(value)
	case "partitions":
		o.Partitions, err = strconv.Atoi(value)
	case "time_zone":
		o.TimeZone = value
	default:
		err = errors.New("there is no such option")
	}
	return err
}

// Format is the reverse of Parse.
func Format(o engine.Options) string {
	retention := noRetention
	if o.Retention > 0 {
		retention = engine.FormatDuration(o.Retention)
	}
	return fmt.Sprintf("window_size=%s freeze_after=%s retention=%s max_future_window=%s timestamp_resolution=%s partitions=%d time_zone=%s",
		engine.FormatDuration(o.WindowSize), engine.FormatDuration(o.FreezeAfter), retention,
		engine.FormatDuration(o.MaxFutureWindow), engine.FormatResolution(o.TimestampResolution), o.Partitions, o.TimeZone)
}
