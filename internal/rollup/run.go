package rollup

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// turnTime is how long a task goes on beginning work before the next has its turn.
	turnTime   = 20 * time.Second
	leaseTime  = 90 * time.Second
	retryDelay = time.Minute
	// statusTime is kept of a deadline, to store the status.
	statusTime = 3 * time.Second
)

// Outcome is what RunDue did, and when to call it again.
type Outcome struct {
	Points int64 // written or taken back
	// Remaining means that work is left which could go on at once.
	Remaining bool
	// Next is when a task is due. It is zero if the table has none.
	Next time.Time
}

// RunDue gives each of a table's tasks that is due a turn of about 20 seconds,
// longest waiting first. It stops at a checkpoint before ctx's deadline. A task's
// failure holds up no other. A table without tasks costs one listing.
func (r *Runner) RunDue(ctx context.Context, table string) (outcome Outcome, failures error) {
	tasks, failures := r.List(ctx, table)
	wakes := map[*Task]time.Time{}
	for _, task := range tasks {
		if p, err := r.update(ctx, task, func(*progress) bool { return false }); err == nil {
			wakes[task] = p.wake()
		}
	}
	slices.SortStableFunc(tasks, func(a, b *Task) int { return wakes[a].Compare(wakes[b]) })
	var stop time.Time
	if deadline, ok := ctx.Deadline(); ok {
		stop = deadline.Add(-min(time.Until(deadline)/2, turnTime))
	}
	for _, task := range tasks {
		wake := wakes[task]
		if now := time.Now(); !wake.After(now) && ctx.Err() == nil && (stop.IsZero() || now.Before(stop)) {
			t := &turn{Runner: r, task: task, siblings: tasks}
			failures = errors.Join(failures, t.take(ctx))
			wake, outcome.Points = t.wake, outcome.Points+t.points
		}
		if now := time.Now(); !wake.After(now) {
			wake, outcome.Remaining = now, true
		}
		if outcome.Next.IsZero() || wake.Before(outcome.Next) {
			outcome.Next = wake
		}
	}
	return outcome, failures
}
