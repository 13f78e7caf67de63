package express

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"time"
)

// A conn is a connection on the short way. All that a request needs is in it, and
// serves the next one too.
type conn struct {
	server *Server
	slot   *slot

	in    input
	head  head
	body  body
	reply reply
	watch watch
}

func newConn(s *Server, slot *slot) *conn {
	c := &conn{server: s, slot: slot, in: input{socket: slot.socket}}
	c.body.conn, c.reply.conn, c.reply.header, c.watch.in = c, c, http.Header{}, &c.in
	return c
}

// serve answers plain requests. It returns the socket that net/http is to go on
// with, or nil if the connection is at its end.
func (c *conn) serve() net.Conn {
	general := c.server.general
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.watch.Context, c.watch.hungUp = ctx, cancel
	r := (&http.Request{
		Method: http.MethodPost, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: &c.body, RemoteAddr: c.slot.socket.RemoteAddr().String(),
	}).WithContext(&c.watch)

	if secure, ok := c.slot.socket.(*tls.Conn); ok {
		_ = secure.SetDeadline(time.Now().Add(general.ReadHeaderTimeout))
		if secure.HandshakeContext(ctx) != nil || secure.ConnectionState().NegotiatedProtocol == "h2" {
			return secure // It keeps its error, which net/http answers and logs.
		}
		_ = secure.SetDeadline(time.Time{})
		r.TLS = new(secure.ConnectionState())
	}
	c.in.allow(general.ReadHeaderTimeout)
	if c.in.fill() != nil {
		return nil
	}
	for c.slot.enter(busy) {
		switch plain, err := c.head.read(&c.in, r, c.server.takes); {
		case err != nil:
			return nil
		case !plain:
			return c.rewind(r.TLS)
		}
		c.in.allow(general.ReadTimeout)
		if !c.answer(r) {
			break
		}
		if r.TLS != nil { // TLS may write while it reads, to renew its keys.
			c.reply.tell(time.Time{})
		}
		if !c.awaitNext() {
			break
		}
		c.in.allow(general.ReadHeaderTimeout)
	}
	return nil
}

func (c *conn) rewind(state *tls.ConnectionState) net.Conn {
	_ = c.slot.socket.SetDeadline(time.Time{})
	// net/http would give the head its time anew.
	c.slot.overdue = time.AfterFunc(time.Until(c.in.due()), c.slot.cut)
	socket := rewound{Conn: c.slot.socket, unread: c.in.buffered()}
	if state != nil {
		return &secureRewound{socket, state}
	}
	return &socket
}

// answer reports whether another request may follow.
func (c *conn) answer(r *http.Request) (more bool) {
	defer func() {
		c.watch.end()
		if value := recover(); value != nil && value != http.ErrAbortHandler { //nolint:errorlint // It is a panic's value.
			c.server.general.ErrorLog.Printf("http: panic serving %s: %v\n%s", r.RemoteAddr, value, debug.Stack())
		}
	}()
	c.reply.begin()
	if c.body.left = r.ContentLength; c.body.left == 0 {
		c.watch.begin()
	}
	c.server.general.Handler.ServeHTTP(&c.reply, r)
	return c.reply.finish() && c.body.left == 0
}

// awaitNext reports whether the next request has begun. As in net/http, that takes
// four bytes, since old clients end a body with a line break that is not part of it.
func (c *conn) awaitNext() bool {
	const start = 4
	c.in.allow(c.server.general.IdleTimeout)
	for len(c.in.buffered()) < start {
		if !c.server.conns.rest(c.slot) || c.in.fill() != nil {
			return false
		}
	}
	if first := c.in.buffered()[:start]; first[0] != 'P' {
		c.in.skip(start - len(bytes.TrimLeft(first, "\r\n")))
	}
	return true
}

// A body reads as many bytes as its request has declared.
type body struct {
	conn *conn
	left int64
}

func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.conn.in.read(p[:min(int64(len(p)), b.left)])
	switch b.left -= int64(n); {
	case b.left == 0:
		b.conn.watch.begin()
		return n, io.EOF
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (b *body) Close() error { return nil }
