package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/wire/kairos"
	"github.com/casementdb/casement/internal/wire/report"
)

type deleteRun struct {
	metric              string
	tags                tagValues
	from, before        typedTime
	yes, dryRun, asJSON bool
}

func deleteCommand(g *globals) *cobra.Command {
	d := &deleteRun{tags: tagValues{}}
	cmd := &cobra.Command{
		Use:   "delete --metric NAME",
		Short: "Delete points, after showing what they are",
		Long: `Show the series, points and range that the flags select, and ask whether to
delete them. Without --tag, --from and --before, that is the whole metric.

A time reads 2026-03-02, "2026-03-02 06:30" or 2026-03-02T06:30:00+01:00. Without
an offset, it is in the table's time zone.`,
		Example: `  casement delete --metric oven.temperature --tag line=1 --from 2026-03-02 --before 2026-03-03
  casement delete --metric test.load --dry-run
  casement delete --metric test.load --yes`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			if d.metric == "" {
				return errors.New("give the --metric to delete from")
			}
			return nil
		},
		RunE: g.withTable(d.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&d.metric, "metric", "", "the metric's `name`")
	d.tags.addFlag(flags)
	flags.Func("from", "the first `time` to delete", d.from.set)
	flags.Func("before", "the `time` from which points are kept", d.before.set)
	flags.BoolVar(&d.yes, "yes", false, "delete without asking")
	flags.BoolVar(&d.dryRun, "dry-run", false, "only show what would be deleted")
	flags.BoolVar(&d.asJSON, "json", false, "print JSON")
	return cmd
}

func (d *deleteRun) run(cmd *cobra.Command, table *engine.Table) error {
	ctx := cmd.Context()
	zone, err := tableZone(ctx, table)
	if err != nil {
		return err
	}
	deletion, err := d.deletion(zone)
	if err != nil {
		return err
	}
	preview, err := report.PreviewDelete(ctx, table, deletion)
	if err != nil {
		return err
	}
	if err := d.print(cmd, preview, zone); err != nil {
		return err
	}
	if preview.Points == 0 || d.dryRun {
		cmd.PrintErrln("Nothing was deleted.")
		return nil
	}
	if !d.yes {
		if err := confirm(cmd, fmt.Sprintf("Delete %s from table %s for good?", count(preview.Points, "point"), table.Name())); err != nil {
			return err
		}
	}
	if err := table.Delete(ctx, deletion); err != nil {
		return fmt.Errorf("the delete may or may not hold, so repeat it: %w", err)
	}
	cmd.PrintErrln("Deleted. The next maintenance frees the space.")
	return nil
}

func (d *deleteRun) deletion(zone *time.Location) (engine.Deletion, error) {
	deletion := engine.Deletion{Metric: d.metric}
	for name, values := range d.tags {
		filter := engine.TagFilter{Name: name}
		for _, value := range values {
			kairos.AddTagValue(&filter, value)
		}
		deletion.Filter = append(deletion.Filter, filter)
	}
	if d.from != "" {
		deletion.Start, _ = d.from.in(zone) // set has checked it
	}
	if d.before != "" {
		before, _ := d.before.in(zone)
		if !before.After(deletion.Start) {
			return engine.Deletion{}, errors.New("--before must be later than --from")
		}
		deletion.End = new(before.Add(-time.Nanosecond))
	}
	return deletion, nil
}

func (d *deleteRun) print(cmd *cobra.Command, preview report.Deletion, zone *time.Location) (err error) {
	switch out := cmd.OutOrStdout(); {
	case d.asJSON:
		err = printJSON(out, preview)
	case preview.Points == 0:
		_, err = fmt.Fprintf(out, "%q: no points match\n", preview.Name)
	default:
		_, err = fmt.Fprintf(out, "%q: %s in %s, from %s to %s\n", preview.Name, count(preview.Points, "point"), count(preview.Series, "series"),
			preview.First.In(zone).Format(time.RFC3339Nano), preview.Last.In(zone).Format(time.RFC3339Nano))
	}
	return err
}

// typedTime is a time as it was typed, since its zone may be the table's.
type typedTime string

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func (t *typedTime) set(text string) error {
	*t = typedTime(strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
	_, err := t.in(time.UTC)
	return err
}

func (t *typedTime) in(zone *time.Location) (time.Time, error) {
	for _, layout := range timeLayouts {
		if parsed, err := time.ParseInLocation(layout, string(*t), zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errors.New(`write it like 2026-03-02, "2026-03-02 06:30" or 2026-03-02T06:30:00+01:00`)
}
