package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"github.com/casementdb/casement/engine"
)

const noRetention = "none"

// tableOption is an option as users type and read it.
type tableOption struct {
	name, usage string
	numeric     bool
	get         func(engine.Options) string
	set         func(*engine.Options, string) error
}

var tableOptions = []tableOption{
	durationOption("window_size", "the `duration` of a window",
		func(o *engine.Options) *time.Duration { return &o.WindowSize }),
	durationOption("freeze_after", "the `duration` from a window's end until it is sealed",
		func(o *engine.Options) *time.Duration { return &o.FreezeAfter }),
	{
		name: "retention", usage: "the `duration` for which a window outlives its end, or " + noRetention,
		get: func(o engine.Options) string {
			if o.Retention == 0 {
				return noRetention
			}
			return engine.FormatDuration(o.Retention)
		},
		set: func(o *engine.Options, text string) (err error) {
			if o.Retention = 0; !strings.EqualFold(text, noRetention) {
				o.Retention, err = engine.ParseDuration(text)
			}
			return err
		},
	},
	durationOption("max_future_window", "the `duration` ahead that automatic jobs reach",
		func(o *engine.Options) *time.Duration { return &o.MaxFutureWindow }),
	{
		name: "timestamp_resolution", usage: "the finest `unit` kept, SECONDS to NANOSECONDS; fixed at creation",
		get: func(o engine.Options) string { return engine.FormatResolution(o.TimestampResolution) },
		set: func(o *engine.Options, text string) (err error) {
			o.TimestampResolution, err = engine.ParseResolution(text)
			return err
		},
	},
	{
		name: "partitions", usage: "the `number` of segments that a write makes in each window", numeric: true,
		get: func(o engine.Options) string { return strconv.Itoa(o.Partitions) },
		set: func(o *engine.Options, text string) (err error) {
			if o.Partitions, err = strconv.Atoi(text); err != nil {
				return errors.New("write a whole number, such as 4")
			}
			return nil
		},
	},
	{
		name: "time_zone", usage: "the `zone` of queries that name none, such as Europe/Berlin",
		get: func(o engine.Options) string { return o.TimeZone },
		set: func(o *engine.Options, text string) error {
			o.TimeZone = text
			_, err := engine.LoadTimeZone(text)
			return err
		},
	},
}

func durationOption(name, usage string, field func(*engine.Options) *time.Duration) tableOption {
	return tableOption{
		name: name, usage: usage,
		get: func(o engine.Options) string { return engine.FormatDuration(*field(&o)) },
		set: func(o *engine.Options, text string) (err error) {
			*field(o), err = engine.ParseDuration(text)
			return err
		},
	}
}

// optionChanges are the options that were given as flags.
type optionChanges []func(*engine.Options)

func (c *optionChanges) addFlags(flags *pflag.FlagSet, showDefaults bool) {
	for _, option := range tableOptions {
		usage := option.usage
		if showDefaults {
			usage += " (default " + option.get(engine.DefaultOptions()) + ")"
		}
		flags.Func(strings.ReplaceAll(option.name, "_", "-"), usage, func(text string) error {
			*c = append(*c, func(o *engine.Options) { _ = option.set(o, text) }) // checked below
			return option.set(new(engine.Options), text)
		})
	}
}

func (c *optionChanges) apply(options *engine.Options) {
	for _, change := range *c {
		change(options)
	}
}

// tableReport is a table as JSON, with each option as its flag would take it.
type tableReport struct {
	name    string
	options engine.Options
}

func (r tableReport) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := errors.Join(
		encoder.WriteToken(jsontext.BeginObject),
		encoder.WriteToken(jsontext.String("name")),
		encoder.WriteToken(jsontext.String(r.name)),
	)
	for _, option := range tableOptions {
		err = errors.Join(err, encoder.WriteToken(jsontext.String(option.name)))
		if text := option.get(r.options); option.numeric {
			err = errors.Join(err, encoder.WriteValue(jsontext.Value(text)))
		} else {
			err = errors.Join(err, encoder.WriteToken(jsontext.String(text)))
		}
	}
	return errors.Join(err, encoder.WriteToken(jsontext.EndObject))
}
