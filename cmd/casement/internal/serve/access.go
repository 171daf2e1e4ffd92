package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/api"
	"github.com/casementdb/casement/internal/token"
)

// guardFor returns the guard that suits an address, or refuses the address. It
// comes before the address is bound.
func guardFor(ctx context.Context, bucket store.Store, config Config, address *net.TCPAddr) (api.Guard, error) {
	if config.NoAuth {
		config.Log.Warn("--no-auth: tokens are not checked, so whoever reaches this address can read and delete everything", "address", config.HTTP)
		return api.OpenGuard(), nil
	}
	if address.IP.IsLoopback() {
		host, _, _ := net.SplitHostPort(config.HTTP) // it has been resolved
		return api.LocalGuard(bucket, host), nil
	}

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	switch made, err := token.EverMade(ctx, bucket); {
	case err != nil:
		return nil, fmt.Errorf("the store cannot be used: %w", err)
	case !made:
		return nil, fmt.Errorf("--listen %s is refused, since it is not loopback and the store has no token: "+
			"make one with \"casement token create --scope admin\", or give --no-auth to let anyone in", config.HTTP)
	case config.TLSCert == "":
		config.Log.Warn("tokens cross the network in plain text: give --tls-cert and --tls-key, or put a TLS proxy in front", "address", config.HTTP)
	}
	return api.TokenGuard(bucket), nil
}

// loadTLS returns nil for plain HTTP. It offers no HTTP/2, whose stalled streams
// impatientListener could not see.
func loadTLS(config Config) (*tls.Config, error) {
	if config.TLSCert == "" && config.TLSKey == "" {
		return nil, nil
	}
	if config.TLSCert == "" || config.TLSKey == "" {
		return nil, errors.New("give both --tls-cert and --tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must name the PEM files of a certificate and its key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
