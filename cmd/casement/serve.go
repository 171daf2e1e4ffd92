package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/casementdb/casement/cmd/casement/internal/serve"
	"github.com/casementdb/casement/engine"
)

func serveCommand(g *globals) *cobra.Command {
	var config serve.Config
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve KairosDB's HTTP and telnet API",
		Long: `Serve KairosDB's HTTP and telnet API, on loopback only.

Over HTTP, /api/... is the default table and /t/NAME/api/... is table NAME.
Telnet writes to --table. On SIGTERM or Ctrl-C, serve stores what it has read
and then exits.`,
		Example: `  casement serve
  casement serve --store s3://my-bucket/metrics --telnet off
  casement serve --listen 127.0.0.1:9090 --table plant`,
		Args: cobra.NoArgs,
		RunE: g.withDB(func(cmd *cobra.Command, db *engine.DB, _ []string) error {
			config.TelnetTable = g.table
			config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return serve.Run(cmd.Context(), db, config)
		}),
	}
	cmd.Flags().StringVar(&config.HTTP, "listen", "127.0.0.1:8080", "the HTTP `address`")
	cmd.Flags().StringVar(&config.Telnet, "telnet", "127.0.0.1:4242", "the telnet `address`, or "+serve.Off)
	return cmd
}
