package telnet

import (
	"bytes"
	"regexp"
)

// httpStart matches a request's method and the start of its target, or a TLS
// handshake. It cannot wait for "HTTP/1.1", which a long URL puts out of reach.
var httpStart = regexp.MustCompile(`^(?:(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) (?:/|\*|https?:)|CONNECT |\x16\x03)`)

const httpStartBytes = len("OPTIONS https:")

// beginsLikeHTTP reports whether the connection must be closed. Any web page can
// post lines to this port, and a misdirected client's token would be logged.
func (c *connection) beginsLikeHTTP() bool {
	if c.begun {
		return false
	}
	c.begun = len(c.held) >= httpStartBytes || bytes.ContainsRune(c.held, '\n')
	if !httpStart.Match(c.held) {
		return false
	}
	c.server.lineLog.warn("telnet closed a connection that began like HTTP", "client", c.conn.RemoteAddr())
	return true
}
