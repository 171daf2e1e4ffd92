// Package ingest is the function that stores points.
package ingest

import (
	"github.com/casementdb/casement/functions/internal/function"
	"github.com/casementdb/casement/functions/internal/gateway"
	"github.com/casementdb/casement/functions/internal/saved"
	"github.com/casementdb/casement/internal/api/write"
)

// New returns the function.
func New(env *function.Env) function.Handler {
	routes := append(write.Routes(env.DB), saved.Route(env.DB))
	return gateway.Handler(gateway.Adapt(gateway.API(env, gateway.Writing(env, routes...)...)))
}
