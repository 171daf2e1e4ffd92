package main

import (
	"github.com/spf13/cobra"

	"github.com/casementdb/casement/cmd/casement/internal/serve"
	"github.com/casementdb/casement/engine"
	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/telemetry"
)

func serveCommand(g *globals) *cobra.Command {
	config := serve.Config{Meter: new(telemetry.Meter)}
	var format logFormat
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve KairosDB's HTTP and telnet API",
		Long: `Serve KairosDB's HTTP and telnet API, on loopback only.

Over HTTP, /api/... is the default table and /t/NAME/api/... is table NAME.
Telnet writes to --table. Meanwhile serve compacts, seals and expires the windows
of every table. On SIGTERM or Ctrl-C, it stores what it has read and then exits.`,
		Example: `  casement serve
  casement serve --store s3://my-bucket/metrics --telnet off
  casement serve --listen 127.0.0.1:9090 --table plant`,
		Args: cobra.NoArgs,
		RunE: g.withStore(func(cmd *cobra.Command, bucket store.Store, tuning engine.Config, _ []string) error {
			config.Engine, config.TelnetTable = tuning, g.table
			config.Log = format.open(config.Meter)
			return serve.Run(cmd.Context(), bucket, config)
		}),
	}
	cmd.Flags().StringVar(&config.HTTP, "listen", "127.0.0.1:8080", "the HTTP `address`")
	cmd.Flags().StringVar(&config.Telnet, "telnet", "127.0.0.1:4242", "the telnet `address`, or "+serve.Off)
	cmd.Flags().BoolVar(&config.NoMaintain, "no-maintain", false, "leave maintenance to another process")
	format.addFlag(cmd.Flags())
	g.addRoutingBuffer(cmd.Flags())
	return cmd
}
