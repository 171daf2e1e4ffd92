package route

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/casementdb/casement/engine"
)

const retryAfterSeconds = "5"

// Error is a failure with a status of its own, and one message or more.
type Error struct {
	Status   int
	Messages []string
}

// Errorf returns an Error with one message.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Messages: []string{fmt.Sprintf(format, args...)}}
}

func (e *Error) Error() string { return strings.Join(e.Messages, "; ") }

// Explain returns the status and messages that answer err. An error lists
// several messages by having a method "Messages() []string".
func Explain(err error) *Error {
	if explained, ok := errors.AsType[*Error](err); ok {
		return explained
	}
	explained := &Error{Status: statusOf(err), Messages: []string{err.Error()}}
	var list interface{ Messages() []string }
	if errors.As(err, &list) {
		explained.Messages = list.Messages()
	}
	return explained
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, engine.ErrCorrupt), errors.Is(err, engine.ErrNewerFormat):
		return http.StatusInternalServerError
	case errors.Is(err, engine.ErrNoTable):
		return http.StatusNotFound
	case errors.Is(err, engine.ErrInvalid):
		return http.StatusBadRequest
	default:
		// Clients drop their points on any 4xx, and retry on a 503.
		return http.StatusServiceUnavailable
	}
}

// Fail answers with an error. Handlers return theirs instead.
func Fail(w http.ResponseWriter, failure *Error) {
	header := w.Header()
	header.Set("Content-Type", jsonType)
	header.Set("X-Content-Type-Options", "nosniff")
	if failure.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", retryAfterSeconds)
	}
	if failure.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Basic realm="Casement"`) // some clients send a password only when asked
	}
	w.WriteHeader(failure.Status)
	body := struct {
		Errors []string `json:"errors"`
	}{failure.Messages}
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // fails only if the client has left
}

const jsonType = "application/json; charset=UTF-8"

// JSONHeaders sets the headers of a successful reply, for a handler that writes
// the JSON itself.
func JSONHeaders(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", jsonType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("Pragma", "no-cache")
	header.Set("Expires", "0")
}

// JSON answers 200 with a value.
func JSON(w http.ResponseWriter, value any, options ...json.Options) error {
	JSONHeaders(w)
	return json.MarshalWrite(w, value, options...)
}

// Results answers 200 with KairosDB's form of a list of names.
func Results(w http.ResponseWriter, names []string) error {
	return JSON(w, struct {
		Results []string `json:"results"`
	}{names})
}

// NoContent answers 204.
func NoContent(w http.ResponseWriter) error {
	JSONHeaders(w)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
