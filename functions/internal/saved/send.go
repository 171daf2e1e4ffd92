package saved

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/functions/internal/gateway"
	"github.com/casementdb/casement/internal/api/route"
)

// batchWindows keeps a batch well within the windows that one write may touch.
const batchWindows = 1000

// Ask hands a request to ingest.
type Ask func(context.Context, *gateway.Request) (gateway.Reply, error)

// Send stores series in batches. After an error the earlier batches stay.
func Send(ctx context.Context, ask Ask, table *engine.Table, all []engine.Saved) error {
	options, err := table.Options(ctx)
	if err != nil {
		return err
	}
	var body []byte
	windows := map[int64]bool{}
	for _, s := range all {
		head, err := json.Marshal(line{Series: &series{s.Metric, s.Tags, int64(s.TTL)}})
		if err != nil {
			return err
		}
		missing := head
		for at, value := range s.Points() {
			point, err := json.Marshal(pointLine(at, value))
			if err != nil {
				return err
			}
			if len(body)+len(missing)+len(point) > gateway.MaxBody || len(windows) == batchWindows {
				if err := sendBatch(ctx, ask, table.Name(), body); err != nil {
					return err
				}
				body, missing = body[:0], head
				clear(windows)
			}
			body, missing = append(append(body, missing...), point...), nil
			windows[at.Unix()/int64(options.WindowSize.Seconds())] = true
		}
	}
	return sendBatch(ctx, ask, table.Name(), body)
}

func sendBatch(ctx context.Context, ask Ask, table string, body []byte) error {
	if len(body) == 0 {
		return nil
	}
	request := &gateway.Request{RawPath: "/t/" + table + path, Body: base64.StdEncoding.EncodeToString(body), IsBase64Encoded: true}
	request.RequestContext.HTTP.Method = http.MethodPost
	reply, err := ask(ctx, request)
	if err != nil {
		return fmt.Errorf("save_as: %w", err)
	}
	if reply.StatusCode == http.StatusNoContent {
		return nil
	}
	var failure struct {
		Errors []string `json:"errors"`
	}
	text, err := base64.StdEncoding.DecodeString(reply.Body)
	if err != nil || json.Unmarshal(text, &failure) != nil {
		return fmt.Errorf("save_as: ingest answered %d", reply.StatusCode)
	}
	return &route.Error{Status: reply.StatusCode, Messages: failure.Errors}
}
