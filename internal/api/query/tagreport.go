package query

import (
	"net/http"
	"time"

	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/spelling"
	"github.com/casementdb/casement/internal/tagreport"
)

// tagReport makes one report at a time, since each may take much memory.
func (h handlers) tagReport() route.Handler {
	turns := make(route.Turns, 1)
	return route.Taking(func(w http.ResponseWriter, r *http.Request) error {
		table, err := route.Table(h.db, r)
		if err != nil {
			return err
		}
		parameters, since := r.URL.Query(), tagreport.DefaultSince
		if parameters.Has("since") {
			if since, err = spelling.ParseDuration(parameters.Get("since")); err != nil {
				return route.Errorf(http.StatusBadRequest, "since: %v", err)
			}
		}
		var report *tagreport.Report
		err = turns.Take(r.Context(), func() (err error) {
			report, err = tagreport.OfTable(r.Context(), table, parameters.Get("metric"), time.Now().Add(-since))
			return err
		})
		if err != nil {
			return err
		}
		return route.JSON(w, report)
	}, "metric", "since")
}
