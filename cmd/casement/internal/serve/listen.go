package serve

import (
	"fmt"
	"net"
	"time"
)

// A client has writePatience to take each write, and more for a long one.
const (
	writePatience         = time.Minute
	slowestBytesPerSecond = 16 << 10
)

func listen(flag, address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s needs HOST:PORT, such as 127.0.0.1:8080: %w", flag, err)
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s %s is refused: serve has no authentication, so it listens only on loopback, such as 127.0.0.1:%d", flag, address, resolved.Port)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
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
