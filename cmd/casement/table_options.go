package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/casementdb/casement/engine"
)

// none clears an option.
const none = "none"

// tableOption is an option as users type and read it.
type tableOption struct {
	name, usage string
	list        bool // its flag may be repeated
	get         func(engine.Options) string
	set         func(*engine.Options, string) error
}

var tableOptions = []tableOption{
	durationOption("window_size", "the `duration` of a window",
		func(o *engine.Options) *time.Duration { return &o.WindowSize }),
	durationOption("freeze_after", "the `duration` from a window's end until it is sealed",
		func(o *engine.Options) *time.Duration { return &o.FreezeAfter }),
	{
		name: "retention", usage: "the `duration` for which a window outlives its end, or " + none,
		get: func(o engine.Options) string {
			if o.Retention == 0 {
				return none
			}
			return engine.FormatDuration(o.Retention)
		},
		set: func(o *engine.Options, text string) (err error) {
			if o.Retention = 0; !strings.EqualFold(text, none) {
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
		name: "partitions", usage: "the `number` of segments that a write makes in each window",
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
	tagsOption("reject_tags", "refuse the points that have one of these `tags`", func(o *engine.Options) *[]string { return &o.RejectTags }),
	tagsOption("drop_tags", "remove these `tags` from new points; series that differ only in them overwrite each other",
		func(o *engine.Options) *[]string { return &o.DropTags }),
	{
		name: "max_tags", usage: "refuse the points that have more than this `number` of tags, or " + none,
		get: func(o engine.Options) string {
			if o.MaxTags == 0 {
				return none
			}
			return strconv.Itoa(o.MaxTags)
		},
		set: func(o *engine.Options, text string) (err error) {
			if o.MaxTags, err = strconv.Atoi(text); err != nil && !strings.EqualFold(text, none) {
				return errors.New("write a whole number, such as 5, or " + none)
			}
			return nil
		},
	},
}

func tagsOption(name, usage string, field func(*engine.Options) *[]string) tableOption {
	return tableOption{
		name: name, usage: usage + "; with commas between, or " + none, list: true,
		get: func(o engine.Options) string { return cmp.Or(printable(strings.Join(*field(&o), ",")), none) },
		set: func(o *engine.Options, text string) error {
			var names []string
			for name := range strings.SplitSeq(text, ",") {
				if name = strings.TrimSpace(name); name != "" && !strings.EqualFold(text, none) {
					names = append(names, name)
				}
			}
			slices.Sort(names)
			*field(o) = slices.Compact(names)
			return nil
		},
	}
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
		var earlier string
		flags.Func(strings.ReplaceAll(option.name, "_", "-"), usage, func(text string) error {
			if option.list {
				text = earlier + text
				earlier = text + ","
			}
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
