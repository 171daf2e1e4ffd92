package cost_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api"
	"github.com/casementdb/casement/internal/api/query"
	"github.com/casementdb/casement/internal/api/write"
	"github.com/casementdb/casement/internal/importer"
	"github.com/casementdb/casement/internal/rollup"
	"github.com/casementdb/casement/internal/telemetry"
)

func (in *instance) onSchedule(ctx context.Context) error {
	if in.Name == "backfill" {
		_, err := importer.NewInbox(in.db, in.counter, importer.InboxConfig{}).Sweep(ctx)
		return err
	}
	tables, err := in.db.Tables(ctx)
	for _, table := range tables {
		switch in.Name {
		case "expire":
			err = in.tick(ctx, table)
		case "rollup":
			_, err = rollup.New(in.db, in.counter).RunDue(ctx, table)
		default:
			err = fmt.Errorf("what %s does on a schedule is not known", in.Name)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (in *instance) tick(ctx context.Context, name string) error {
	table, err := in.db.Table(ctx, name)
	if err != nil {
		return err
	}
	due, err := table.Tick(ctx)
	telemetry.ReportTick(ctx, name, due)
	in.queue(due.Jobs)
	return err
}

// onMessages runs each job of a batch once.
func (in *instance) onMessages(ctx context.Context, batch []message) error {
	done := map[string]bool{}
	for _, job := range batch {
		if job == nil || done[(*job).Key()] {
			continue
		}
		done[(*job).Key()] = true
		result, err := in.db.Run(ctx, *job)
		if err != nil {
			return err
		}
		if result.Work != (engine.Work{}) {
			telemetry.MarkBusy(ctx)
		}
		in.queue(result.Next)
	}
	return nil
}

// queue sends each job to the function that is named after its kind.
func (in *instance) queue(jobs []engine.Job) {
	for _, job := range jobs {
		in.stack.send(in.stack.function(string(job.Kind())).Sources[0].Queue, &job, job.Delay())
	}
}

// client returns a function that posts to a path, through the real handlers in
// one instance of the function that the template gives that path.
func (s *stack) client(path, secret string) (post func(body string)) {
	id, _ := s.Route(http.MethodPost, path)
	in := s.newInstance(s.Functions[id].Name)
	handler := api.New(api.Config{Guard: api.TokenGuard(in.counter)}, slices.Concat(write.Routes(in.db), query.Routes(in.db))...)
	return func(body string) {
		in.invoke(func(ctx context.Context) error {
			telemetry.MarkBusy(ctx)
			request, reply := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+secret)
			if handler.ServeHTTP(reply, request); reply.Code >= http.StatusMultipleChoices {
				return fmt.Errorf("status %d: %s", reply.Code, reply.Body)
			}
			s.note(in.Name, func(u *usage) {
				u[httpRequests]++
				u[requestBytes] += float64(len(body))
				u[replyBytes] += float64(reply.Body.Len())
			})
			return nil
		})
	}
}
