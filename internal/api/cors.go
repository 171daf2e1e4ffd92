package api

import (
	"net/http"
	"strings"
)

const preflightSeconds = "86400"

// crossOrigin lets pages of any origin call the routes, as KairosDB does. No
// handler sets such a header itself.
type crossOrigin struct {
	mux *http.ServeMux
}

func (c crossOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	if r.Method != http.MethodOptions {
		c.mux.ServeHTTP(w, r)
		return
	}
	methods := strings.Join(c.methods(*r), ", ")
	if methods == "" {
		http.NotFound(w, r)
		return
	}
	header.Set("Allow", methods)
	header.Set("Access-Control-Allow-Methods", methods)
	header.Set("Access-Control-Max-Age", preflightSeconds)
	for _, names := range r.Header.Values("Access-Control-Request-Headers") {
		header.Add("Access-Control-Allow-Headers", names)
	}
	w.WriteHeader(http.StatusOK)
}

// methods returns those that have a route at the request's path.
func (c crossOrigin) methods(probe http.Request) (methods []string) {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		probe.Method = method
		if _, pattern := c.mux.Handler(&probe); pattern != "" {
			methods = append(methods, method)
		}
	}
	return methods
}
