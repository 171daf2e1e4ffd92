// Package serve runs every function of Casement in one process. It imports the
// engine, the handlers and the telnet server.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/casementdb/casement/cmd/casement/internal/telnet"
	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/internal/api"
	"github.com/casementdb/casement/internal/api/query"
	"github.com/casementdb/casement/internal/api/write"
)

// Off is the telnet address that turns telnet off.
const Off = "off"

const (
	checkTimeout   = 30 * time.Second
	headerTimeout  = 10 * time.Second
	requestTimeout = 5 * time.Minute
	idleTimeout    = 2 * time.Minute
	// stopGrace is shorter than the 30 s after which supervisors tend to kill.
	stopGrace = 20 * time.Second
)

// Config says where to listen.
type Config struct {
	HTTP        string // host:port
	Telnet      string // host:port, or Off
	TelnetTable string
	Log         *slog.Logger
}

// Run serves db until ctx is done, and then finishes the work that it has
// taken. It returns nil only if no point was lost.
func Run(ctx context.Context, db *engine.DB, config Config) error {
	webListener, err := listen("--listen", config.HTTP)
	if err != nil {
		return err
	}
	defer webListener.Close()
	var lineListener *net.TCPListener
	telnetAddress := Off
	if config.Telnet != Off {
		if lineListener, err = listen("--telnet", config.Telnet); err != nil {
			return err
		}
		defer lineListener.Close()
		telnetAddress = lineListener.Addr().String()
	}
	table, err := check(ctx, db, config.TelnetTable)
	if err != nil {
		return err
	}
	config.Log.Info("listening", "http", webListener.Addr().String(), "telnet", telnetAddress)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	telnetDone := make(chan error, 1)
	if lineListener == nil {
		telnetDone <- nil
	} else {
		lines := &telnet.Server{NewBatch: telnet.TableBatches(table), Log: config.Log, Grace: stopGrace}
		go func() { telnetDone <- lines.Serve(ctx, lineListener) }()
	}
	err = serveHTTP(ctx, db, webListener, config.Log)
	stop()
	return errors.Join(err, <-telnetDone)
}

// check finds at the start what would otherwise fail every request.
func check(ctx context.Context, db *engine.DB, table string) (*engine.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := db.Check(ctx); err != nil {
		return nil, fmt.Errorf("the store cannot be used: %w", err)
	}
	return db.Table(ctx, table)
}

func serveHTTP(ctx context.Context, db *engine.DB, listener *net.TCPListener, log *slog.Logger) error {
	server := &http.Server{
		Handler:           api.New(log, slices.Concat(write.Routes(db), query.Routes(db))...),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(impatientListener{listener}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		// They were never acknowledged, so their clients know to try again.
		log.Warn("unfinished HTTP requests were cut off", "after", stopGrace)
	}
	return nil
}
