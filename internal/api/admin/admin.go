// Package admin holds the HTTP handlers that delete points, keep metadata, and
// report on windows and jobs. It imports route, metadata, the wire formats and
// the engine.
package admin

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/wire/report"
)

// Routes returns the routes that administer db. After a delete they call
// deleted with the table's name, so that its maintenance can be hastened.
func Routes(db *engine.DB, deleted func(table string)) []route.Route {
	h := handlers{db, deleted}
	return []route.Route{
		{Method: http.MethodPost, Path: "/api/v1/datapoints/delete", Scope: route.Admin, Handler: taking(h.deletePoints, dryRunParameter, "precision")},
		{Method: http.MethodDelete, Path: "/api/v1/metric/{name...}", Scope: route.Admin, Handler: taking(h.deleteMetric, dryRunParameter)},
		{Method: http.MethodGet, Path: "/api/v1/windows", Scope: route.Read, Handler: taking(h.windows)},
		{Method: http.MethodGet, Path: "/api/v1/datapoints/index", Scope: route.Admin, Handler: h.index},
	}
}

// ScheduleRoutes returns the route that lists the jobs which this process runs.
func ScheduleRoutes(db *engine.DB, jobs []string) []route.Route {
	list := func(w http.ResponseWriter, r *http.Request) error {
		if _, err := route.Table(db, r); err != nil {
			return err
		}
		return route.JSON(w, jobs)
	}
	return []route.Route{{Method: http.MethodGet, Path: "/api/v1/admin/scheduledjobs", Scope: route.Admin, Handler: list}}
}

type handlers struct {
	db      *engine.DB
	deleted func(table string)
}

// taking refuses any query parameter but the given ones, or a misspelt dry run
// would be a real one.
func taking(handle route.Handler, parameters ...string) route.Handler {
	known := "none"
	if len(parameters) > 0 {
		known = "only " + strings.Join(parameters, " and ")
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		given, err := url.ParseQuery(r.URL.RawQuery) // URL.Query would drop what it cannot read
		if err != nil {
			return route.Errorf(http.StatusBadRequest, "the URL's parameters cannot be read: %v", err)
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !slices.Contains(parameters, name) {
				return route.Errorf(http.StatusBadRequest, "the URL has the unknown parameter %.40q; this route takes %s", name, known)
			}
			if len(given[name]) > 1 {
				return route.Errorf(http.StatusBadRequest, "the URL has the parameter %s twice: give it once", name)
			}
		}
		return handle(w, r)
	}
}

// index has nothing to rebuild: each object is written with its own.
func (h handlers) index(w http.ResponseWriter, r *http.Request) error {
	if _, err := route.Table(h.db, r); err != nil {
		return err
	}
	return route.NoContent(w)
}

func (h handlers) windows(w http.ResponseWriter, r *http.Request) error {
	table, err := route.Table(h.db, r)
	if err != nil {
		return err
	}
	windows, err := report.Windows(r.Context(), table)
	if err != nil {
		return err
	}
	return route.JSON(w, windows)
}
