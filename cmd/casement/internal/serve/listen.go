package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/casementdb/casement/engine/store"
	"github.com/casementdb/casement/internal/api"
)

// A client has writePatience to take each write, and more for a long one.
const (
	writePatience         = time.Minute
	slowestBytesPerSecond = 16 << 10
)

func resolve(flag, address string) (*net.TCPAddr, error) {
	if address == "" { // which would mean every interface
		return nil, fmt.Errorf("%s is empty", flag)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s needs HOST:PORT, such as 127.0.0.1:8080: %w", flag, err)
	}
	return resolved, nil
}

func listen(flag string, address *net.TCPAddr) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

// listenHTTP binds the address only once it is known how to guard it.
func listenHTTP(ctx context.Context, bucket store.Store, config Config) (net.Listener, api.Guard, error) {
	address, err := resolve("--listen", config.HTTP)
	if err != nil {
		return nil, nil, err
	}
	secure, err := loadTLS(config)
	if err != nil {
		return nil, nil, err
	}
	guard, err := guardFor(ctx, bucket, config, address)
	if err != nil {
		return nil, nil, err
	}
	listener, err := listen("--listen", address)
	switch {
	case err != nil:
		return nil, nil, err
	case secure != nil:
		return tls.NewListener(impatientListener{listener}, secure), guard, nil
	default:
		return impatientListener{listener}, guard, nil
	}
}

func listenTelnet(ctx context.Context, bucket store.Store, config Config) (*net.TCPListener, error) {
	address, err := resolve("--telnet", config.Telnet)
	if err != nil {
		return nil, err
	}
	if err := checkTelnet(ctx, bucket, config, address); err != nil {
		return nil, err
	}
	return listen("--telnet", address)
}

// impatientListener cuts off clients that stop reading their answer. The
// server's own WriteTimeout would also limit the time to compute it.
type impatientListener struct {
	*net.TCPListener
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct {
	*net.TCPConn
}

func (c impatientConn) Write(p []byte) (int, error) {
	patience := writePatience + time.Duration(len(p)/slowestBytesPerSecond)*time.Second
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.TCPConn.Write(p)
}
