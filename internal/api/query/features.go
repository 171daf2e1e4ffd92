package query

import (
	"net/http"

	"github.com/casementdb/casement/internal/api/route"
	"github.com/casementdb/casement/internal/wire/kairos"
)

func features(w http.ResponseWriter, _ *http.Request) error { return route.JSON(w, kairos.Features()) }

func feature(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("feature")
	for _, list := range kairos.Features() {
		if list.Name == name {
			return route.JSON(w, list.Features)
		}
	}
	return route.Errorf(http.StatusNotFound, "Unknown feature '%.200s'", name)
}
