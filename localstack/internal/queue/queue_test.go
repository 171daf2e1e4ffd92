package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/go-cmp/cmp"
)

// direct carries the SDK's requests to a Server without a network, so that time can be faked.
type direct struct{ Server }

func (d *direct) Do(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), r.Context().Err()
}

func newQueue(t *testing.T) (q, deadLetters *Queue) {
	t.Helper()
	client := sqs.New(sqs.Options{Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1"), HTTPClient: new(direct)})
	deadLetters, err := Create(t.Context(), client, "dead", Options{Visibility: time.Minute})
	if err == nil {
		q, err = Create(t.Context(), client, "jobs", Options{Visibility: time.Minute, DeadLetters: deadLetters, MaxReceives: 3})
	}
	if err != nil {
		t.Fatal(err)
	}
	return q, deadLetters
}

// reportBad is a function that fails the message "bad".
func reportBad(event events.SQSEvent) ([]byte, error) {
	var response events.SQSEventResponse
	for _, m := range event.Records {
		if m.Body == "bad" {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: m.MessageId})
		}
	}
	return json.Marshal(response)
}

func TestPoller(t *testing.T) {
	thrice := []string{"0s a bad", "1m0s a bad", "2m0s a bad"}
	for name, c := range map[string]struct {
		poller   Poller
		delays   []int32 // of the messages
		bodies   string
		function func(events.SQSEvent) ([]byte, error)
		want     []string
		dead     int
	}{
		"a full batch goes at once, and the rest after the window": {
			Poller{BatchSize: 12, Window: 30 * time.Second}, make([]int32, 13), "a b c d e f g h i j k l m", reportBad,
			[]string{"0s a b c d e f g h i j k l", "30s m"}, 0,
		},
		"the window begins with the first message": {
			Poller{BatchSize: 10, Window: 20 * time.Second}, []int32{5, 24, 26}, "a b c", reportBad, []string{"25s a b", "46s c"}, 0,
		},
		"only a failed item comes back": {
			Poller{BatchSize: 2, ItemFailures: true}, []int32{0, 0}, "a bad", reportBad, []string{"0s a bad", "1m0s bad", "2m0s bad"}, 1,
		},
		"items count only if the template says so": {
			Poller{BatchSize: 2}, []int32{0, 0}, "a bad", reportBad, []string{"0s a bad"}, 0,
		},
		"an error fails all": {
			Poller{BatchSize: 2, ItemFailures: true}, []int32{0, 0}, "a bad",
			func(events.SQSEvent) ([]byte, error) { return nil, errors.New("crashed") }, thrice, 2,
		},
		"an unknown id fails all": {
			Poller{BatchSize: 2, ItemFailures: true}, []int32{0, 0}, "a bad",
			func(events.SQSEvent) ([]byte, error) {
				return []byte(`{"batchItemFailures":[{"itemIdentifier":"?"}]}`), nil
			}, thrice, 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, deadLetters := newQueue(t)
				for i, body := range strings.Fields(c.bodies) {
					if _, err := q.client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: &body, DelaySeconds: c.delays[i]}); err != nil {
						t.Fatal(err)
					}
				}
				var got []string
				p, start := c.poller, time.Now()
				p.Queue, p.Concurrency, p.Log = q, 1, slog.New(slog.DiscardHandler)
				p.Invoke = func(_ context.Context, payload []byte) ([]byte, error) {
					var event events.SQSEvent
					if err := json.Unmarshal(payload, &event); err != nil {
						return nil, err
					}
					line := time.Since(start).String()
					for _, m := range event.Records {
						line += " " + m.Body
					}
					got = append(got, line)
					return c.function(event)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
				defer cancel()
				p.Run(ctx)

				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Error(diff)
				}
				for queue, want := range map[*Queue]int{q: 0, deadLetters: c.dead} {
					if n, err := queue.Len(t.Context()); n != want || err != nil {
						t.Errorf("%s holds %d messages (%v), want %d", queue.ARN, n, err, want)
					}
				}
			})
		})
	}
}

func TestServerRefusesWhatSQSWould(t *testing.T) {
	q, _ := newQueue(t)
	send := func(url string, count int, delay int32) error {
		input := &sqs.SendMessageBatchInput{QueueUrl: &url}
		for i := range count {
			input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{Id: aws.String(fmt.Sprint(i)), MessageBody: aws.String("m"), DelaySeconds: delay})
		}
		_, err := q.client.SendMessageBatch(t.Context(), input)
		return err
	}
	if err := send(q.URL, 10, 900); err != nil {
		t.Fatal(err)
	}
	for want, err := range map[string]error{
		"1 to 10 messages": send(q.URL, 11, 0), "0 to 900 seconds": send(q.URL, 1, 901), "QueueDoesNotExist": send(q.URL+"2", 1, 0),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if n, err := q.Len(t.Context()); n != 10 {
		t.Errorf("the queue holds %d messages (%v), want 10", n, err)
	}
}
