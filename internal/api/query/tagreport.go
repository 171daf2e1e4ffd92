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
	turn := make(chan struct{}, 1)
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
		select {
		case turn <- struct{}{}:
		case <-r.Context().Done():
			return r.Context().Err()
		}
		report, err := func() (*tagreport.Report, error) {
			defer func() { <-turn }()
			return tagreport.OfTable(r.Context(), table, parameters.Get("metric"), time.Now().Add(-since))
		}()
		if err != nil {
			return err
		}
		return route.JSON(w, report)
	}, "metric", "since")
}
