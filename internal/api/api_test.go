package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api/route"
)

func get(log io.Writer, handler route.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	New(Config{Log: slog.New(slog.NewTextHandler(log, nil)), Guard: OpenGuard()},
		route.Route{Method: http.MethodGet, Path: "/api/v1/plain", Scope: route.Read, Handler: handler},
		route.Route{Method: http.MethodGet, Path: "/api/v1/metric/{name...}", Scope: route.Read, Handler: handler},
		route.Route{Method: http.MethodPost, Path: "/api/v1/post", Scope: route.Read, Handler: handler},
	).ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func TestPaths(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) error {
		return route.JSON(w, r.PathValue(route.TableWildcard)+"|"+r.PathValue("name"))
	}
	for target, want := range map[string]string{
		"/api/v1/plain":                 `200 "|"`,
		"//api/v1/plain/":               `200 "|"`,
		"/t/plant//api/v1/plain":        `200 "plant|"`,
		"/t/../api/v1/plain":            `200 "..|"`,
		"/t/a%2Fb/api/v1/plain":         `200 "a/b|"`,
		"/api/v1/metric//l1///../a%20b": `200 "|/l1///../a b"`,
		"/api/v1/metric/a//api/b":       `200 "|a//api/b"`,
		"/t/线%2Fb/api/v1/plain":         `200 "线/b|"`,
		"/api/v1/x/../plain":            "404",
		"/api/v1/plain/more":            "404",
		"/t/plant/api/v1/post":          "405",
	} {
		w := get(io.Discard, echo, target)
		if got := fmt.Sprint(w.Code, " ", w.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s, want %s", target, got, want)
		}
	}
}

type listError struct{ error }

func (listError) Messages() []string { return []string{"one", "two"} }
func (listError) Unwrap() error      { return engine.ErrInvalid }

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		text   string
	}{
		{fmt.Errorf("\xff: %w", engine.ErrInvalid), 400, "{\"errors\":[\"\uFFFD: "},
		{listError{io.EOF}, 400, `{"errors":["one","two"]}`},
		{engine.ErrNoTable, 404, engine.ErrNoTable.Error()},
		{fmt.Errorf("a.parquet: %w", engine.ErrCorrupt), 500, "a.parquet"},
		{fmt.Errorf("b.parquet: %w", engine.ErrNewerFormat), 500, "b.parquet"},
		{errors.New("disk full"), 503, "disk full"},
	} {
		var log bytes.Buffer
		w := get(&log, func(http.ResponseWriter, *http.Request) error { return c.err }, "/api/v1/plain")
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.text) || !strings.HasPrefix(w.Header().Get("Content-Type"), "application/json") {
			t.Errorf("%v gave %d %v %s", c.err, w.Code, w.Header(), w.Body)
		}
		if retry := w.Header().Get("Retry-After"); (retry != "") != (c.status == 503) || (log.Len() > 0) != (c.status >= 500) {
			t.Errorf("%v gave Retry-After %q and the log %q", c.err, retry, &log)
		}
	}
}

func TestPanicIsALogged500(t *testing.T) {
	var log bytes.Buffer
	w := get(&log, func(http.ResponseWriter, *http.Request) error { panic("the cause") }, "/api/v1/plain")
	if w.Code != http.StatusInternalServerError || !strings.Contains(log.String(), "the cause") {
		t.Errorf("got %d, and the log %q", w.Code, &log)
	}
}

func TestLateErrorCutsTheConnection(t *testing.T) {
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) {
			t.Errorf("got %v", err)
		}
	}()
	get(io.Discard, func(w http.ResponseWriter, _ *http.Request) error {
		fmt.Fprint(w, `{"queries":[`)
		return engine.ErrCorrupt
	}, "/api/v1/plain")
}
