package migrate

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/casementdb/casement/engine"
)

const (
	// listed is how many differences and problems are named. The rest are counted.
	listed = 1000
	// mostUnreadable tells a source that fails every query from one with some bad points.
	mostUnreadable = 100
)

// Report is what a migration did and found.
type Report struct {
	Metrics int   `json:"metrics"`
	Copied  int64 `json:"copied_points"`
	// Compared counts the source's points in the windows that agree.
	Compared int64 `json:"equal_points"`
	Rollups  int   `json:"copied_rollups"`

	Differences []Difference `json:"differences"`
	// Problems are what could not be copied, and why.
	Problems []string `json:"problems"`
	// Unlisted counts the differences and problems beyond the first thousand of each.
	Unlisted int `json:"unlisted"`
}

// Complete reports whether the table has all that was asked for.
func (r *Report) Complete() bool { return len(r.Differences)+len(r.Problems) == 0 }

// Difference is a window in which a metric's points disagree.
type Difference struct {
	Metric string    `json:"metric"`
	Window time.Time `json:"window"`
	Source Tally     `json:"source"`
	Table  Tally     `json:"table"`
}

// findings is a Report that several goroutines fill.
type findings struct {
	mu          sync.Mutex
	report      Report
	unreadables map[place]bool
	refusing    map[string]bool // metrics
}

type place struct {
	metric string
	at     int64
}

func (f *findings) problem(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.addProblem(fmt.Sprintf(format, args...))
}

func (f *findings) addProblem(text string) {
	if len(f.report.Problems) == listed {
		f.report.Unlisted++
		return
	}
	f.report.Problems = append(f.report.Problems, text)
}

func (f *findings) differs(d Difference) {
	if len(f.report.Differences) == listed {
		f.report.Unlisted++
		return
	}
	f.report.Differences = append(f.report.Differences, d)
}

// unreadable notes a millisecond that the source cannot give, and fails if there are many.
func (f *findings) unreadable(metric string, at int64, cause error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.unreadables) == mostUnreadable {
		return fmt.Errorf("%d queries for one millisecond have failed, the last for %q: %s", mostUnreadable, metric, cause.Error())
	}
	if !f.unreadables[place{metric, at}] {
		f.unreadables[place{metric, at}] = true
		f.addProblem(fmt.Sprintf("%q at %s: %v", metric, instant(at).Format(time.RFC3339Nano), cause))
	}
	return nil
}

// refused notes the first point of a metric that the table refuses, and returns
// any other error. The comparison names the windows.
func (f *findings) refused(metric string, at int64, err error) error {
	if err == nil || !errors.Is(err, engine.ErrInvalid) {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.refusing[metric] {
		f.refusing[metric] = true
		f.addProblem(fmt.Sprintf("%q at %s, and perhaps later: the table refuses it: %v", metric, instant(at).Format(time.RFC3339Nano), err))
	}
	return nil
}
