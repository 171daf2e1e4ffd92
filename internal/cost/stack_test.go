package cost_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/storewrap"
	"github.com/casementdb/casement/internal/telemetry"
	"github.com/casementdb/casement/internal/template"
)

// stack plays AWS's part for a template, on the clock of testing/synctest: it
// invokes the functions from their queues and schedules, and notes their use.
type stack struct {
	*template.Stack
	t       *testing.T
	bucket  store.Store
	queues  map[string]chan message // by logical ID
	running sync.WaitGroup
	stopped <-chan struct{}

	mu      sync.Mutex
	used    map[string]*usage // by function
	metrics map[string]bool   // the names that were sent
}

// message is a job, or nil for the event of an object that calls for none.
type message *engine.Job

func startStack(t *testing.T, plan *template.Stack, bucket store.Store) (_ *stack, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	s := &stack{Stack: plan, t: t, bucket: bucket, stopped: ctx.Done(),
		queues: map[string]chan message{}, used: map[string]*usage{}, metrics: map[string]bool{}}
	for id := range plan.Queues {
		s.queues[id] = make(chan message)
	}
	for _, f := range plan.Functions {
		s.used[f.Name] = new(usage)
	}
	for _, f := range plan.Functions {
		for _, source := range f.Sources {
			for range assumed.Pollers {
				s.running.Go(func() { s.poll(s.newInstance(f.Name), source) })
			}
		}
		for _, rate := range f.Schedules {
			var minutes time.Duration
			if _, err := fmt.Sscanf(rate, "rate(%d minute", &minutes); err != nil {
				t.Fatalf("the schedule %q of %s: %v", rate, f.Name, err)
			}
			in := s.newInstance(f.Name)
			s.running.Go(func() {
				for ticks := time.Tick(minutes * time.Minute); s.await(ticks); {
					in.invoke(in.onSchedule)
				}
			})
		}
	}
	return s, func() { cancel(); s.running.Wait() }
}

// await returns false if the stack stops first.
func (s *stack) await(due <-chan time.Time) bool {
	select {
	case <-due:
		return true
	case <-s.stopped:
		return false
	}
}

func (s *stack) note(function string, change func(*usage)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.used[function])
}

func (s *stack) function(name string) template.Function {
	for _, f := range s.Functions {
		if f.Name == name {
			return f
		}
	}
	panic("the template has no function " + name)
}

func (s *stack) send(queue string, m message, delay time.Duration) {
	s.running.Go(func() {
		if s.await(time.After(delay)) {
			select {
			case s.queues[queue] <- m:
			case <-s.stopped:
			}
		}
	})
}

// announce sends the bucket's event for a new object.
func (s *stack) announce(key string) {
	for _, n := range s.Notifications {
		if strings.HasPrefix(key, n.Prefix) && strings.HasSuffix(key, n.Suffix) {
			var m message
			if job, ok := engine.SegmentJob(key); ok {
				m = &job
			}
			s.send(n.Queue, m, 0)
		}
	}
}

// poll is one of a queue's pollers. Each gathers a batch of its own.
func (s *stack) poll(in *instance, source template.Source) {
	const deletesPerRequest = 10
	for {
		var batch []message
		var windowEnd <-chan time.Time
		for open := true; open && len(batch) < source.BatchSize; {
			select {
			case m := <-s.queues[source.Queue]:
				if batch = append(batch, m); windowEnd == nil {
					windowEnd = time.After(time.Duration(source.BatchWindow) * time.Second)
				}
			case <-windowEnd:
				open = false
			case <-s.stopped:
				return
			}
		}
		// Each message was sent and received by itself.
		s.note(in.Name, func(u *usage) { u[queueRequests] += float64(2*len(batch) + (len(batch)-1)/deletesPerRequest + 1) })
		in.invoke(func(ctx context.Context) error { return in.onMessages(ctx, batch) })
	}
}

// instance is a warm process of a function.
type instance struct {
	template.Function
	stack   *stack
	meter   telemetry.Meter
	counter *storewrap.Counter
	db      *engine.DB
}

func (s *stack) newInstance(function string) *instance {
	in := &instance{Function: s.function(function), stack: s}
	slow := storewrap.Intercept(s.bucket, func(ctx context.Context, call storewrap.Call, next func(context.Context) error) error {
		switch call.Op {
		case storewrap.OpNow:
		case storewrap.OpGet:
			time.Sleep(assumed.GetTime)
		default:
			time.Sleep(assumed.OtherRequestTime)
		}
		err := next(ctx)
		if err == nil && (call.Op == storewrap.OpPut || call.Op == storewrap.OpFinishUpload) {
			s.announce(call.Key)
		}
		return err
	})
	in.counter = storewrap.Count(in.meter.Watch(slow))
	in.db = engine.Open(in.counter, engine.Config{})
	return in
}

func (in *instance) invoke(handle func(context.Context) error) {
	s, began := in.stack, time.Now()
	ctx, cancel := context.WithTimeout(in.meter.Attach(s.t.Context()), time.Duration(in.Timeout)*time.Second)
	defer cancel()
	in.counter.Reset()
	if err := handle(ctx); err != nil {
		s.t.Errorf("%s: %v", in.Name, err)
	}
	reading, moved := in.meter.Read(), in.counter.Snapshot()
	var line bytes.Buffer
	if err := in.meter.Flush(&line, template.StackName); err != nil {
		s.t.Error(err)
	}

	const fullCoreMB = 1769
	gb := float64(in.MemoryMB) / 1024
	coreSeconds := float64(moved.BytesRead)/assumed.ReadBytesPerSecond + float64(reading.PointsStored)/assumed.PointsPerSecond
	sent := s.metricsIn(line.Bytes())
	s.note(in.Name, func(u *usage) {
		u[invocations]++
		u[waitingGBSeconds] += gb * (time.Since(began) + assumed.InvocationTime).Seconds()
		u[computingGBSeconds] += gb * coreSeconds * max(1, fullCoreMB/float64(in.MemoryMB))
		u[gets] += float64(reading.StoreRequests.Get)
		u[puts] += float64(reading.StoreRequests.Put)
		u[lists] += float64(reading.StoreRequests.List)
		u[bytesRead] += float64(moved.BytesRead)
		u[bytesWritten] += float64(moved.BytesWritten)
		u[logBytes] += float64(line.Len()) + assumed.OtherLogBytes
		for _, metric := range sent {
			s.metrics[metric.Name] = true
		}
	})
}

func (s *stack) metricsIn(line []byte) (all []struct{ Name string }) {
	var parsed struct {
		AWS struct {
			CloudWatchMetrics []struct{ Metrics []struct{ Name string } }
		} `json:"_aws"`
	}
	if len(line) > 0 {
		if err := json.Unmarshal(line, &parsed); err != nil {
			s.t.Error(err)
		}
	}
	for _, directive := range parsed.AWS.CloudWatchMetrics {
		all = append(all, directive.Metrics...)
	}
	return all
}
