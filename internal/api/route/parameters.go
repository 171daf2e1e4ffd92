package route

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Parameters refuses what URL.Query would drop, such as a name with a bare %.
func Parameters(r *http.Request) (url.Values, error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Errorf(http.StatusBadRequest, "the URL's parameters cannot be read: %v", err)
	}
	return given, nil
}

// Taking refuses any query parameter but the given ones, or a misspelt dry run
// would be a real one.
func Taking(handle Handler, parameters ...string) Handler {
	known := "none"
	if len(parameters) > 0 {
		known = "only " + strings.Join(parameters, " and ")
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		given, err := Parameters(r)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !slices.Contains(parameters, name) {
				return Errorf(http.StatusBadRequest, "the URL has the unknown parameter %.40q; this route takes %s", name, known)
			}
			if len(given[name]) > 1 {
				return Errorf(http.StatusBadRequest, "the URL has the parameter %s twice: give it once", name)
			}
		}
		return handle(w, r)
	}
}
