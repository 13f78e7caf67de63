// Package express serves the plainest HTTP/1.1 requests itself, and leaves all
// others to net/http. For a small request net/http costs more than the rest of
// the gateway: it builds the request anew, sets six deadlines, and starts a
// goroutine that watches for a hang-up.
//
// It refuses no request. A head that is in any way unusual goes to net/http
// unread, with its connection, for good. It knows nothing of routes or rows.
package express

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
)

// Options say which requests take the short way, and bound the connections.
type Options struct {
	// Takes reports whether POSTs to a path may take the short way. Their handler
	// must not change the request or keep it, must use the body and the writer on
	// its own goroutine, and must send a final status with a body and its type.
	// The request's context outlives it, and ends with the connection.
	Takes func(path string) bool

	// At MaxConnections, one that is between requests makes way for a new one. If
	// all are busy, the new one is closed. Crowded is called in both cases.
	MaxConnections int
	Crowded        func()
}

// A Server is an http.Server with a short way.
type Server struct {
	general *http.Server
	takes   func(path string) bool
	conns   *connections
}

// New takes over general, whose Handler, ErrorLog, ReadHeaderTimeout, ReadTimeout
// and IdleTimeout must be set. They and its TLSConfig hold on both ways.
func New(general *http.Server, o Options) *Server {
	s := &Server{general: general, takes: o.Takes, conns: newConnections(o.MaxConnections, o.Crowded)}
	general.ConnState = s.conns.track
	return s
}

// Serve is http.Server's.
func (s *Server) Serve(l net.Listener) error {
	rest := &handover{Listener: l, next: make(chan accepted), closed: make(chan struct{})}
	var secure *tls.Config
	if s.general.TLSConfig != nil {
		secure = s.general.TLSConfig.Clone() // net/http changes its own
	}
	var accepting sync.WaitGroup
	defer accepting.Wait()
	accepting.Go(func() {
		for {
			socket, err := l.Accept()
			if err != nil {
				// net/http knows which errors pass, and pauses after them.
				if !rest.offer(accepted{err: err}) {
					return
				}
				continue
			}
			if secure != nil {
				socket = tls.Server(socket, secure)
			}
			if slot := s.conns.admit(socket); slot != nil {
				go s.serve(slot, rest)
			}
		}
	})
	return s.general.Serve(rest)
}

func (s *Server) serve(slot *slot, rest *handover) {
	if socket := newConn(s, slot).serve(); socket == nil || !s.conns.pass(slot, socket) || !rest.offer(accepted{socket: socket}) {
		_ = slot.socket.Close()
		s.conns.remove(slot)
	}
}

// Shutdown is http.Server's, but does not wait for a connection that has never
// sent a request. Browsers and pools open those ahead of need.
func (s *Server) Shutdown(ctx context.Context) error {
	s.conns.draining.Store(true)
	s.conns.closeQuiet()
	return errors.Join(s.general.Shutdown(ctx), s.conns.drain(ctx))
}

// Close is http.Server's.
func (s *Server) Close() error {
	s.conns.closeAll()
	return s.general.Close()
}

// A handover is the listener from which net/http gets its connections.
type handover struct {
	net.Listener
	next   chan accepted
	once   sync.Once
	closed chan struct{}
}

type accepted struct {
	socket net.Conn
	err    error
}

func (h *handover) offer(a accepted) (taken bool) {
	select {
	case h.next <- a:
		return true
	case <-h.closed:
		return false
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case a := <-h.next:
		return a.socket, a.err
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.once.Do(func() { close(h.closed) })
	return h.Listener.Close()
}

// A rewound is a connection that gives again what has been read from it.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		r.unread = nil
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// CloseWrite lets net/http end a refusal without a reset.
func (r *rewound) CloseWrite() error {
	if half, ok := r.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// A secureRewound lets net/http fill in a request's TLS.
type secureRewound struct {
	rewound
	state *tls.ConnectionState
}

func (r *secureRewound) ConnectionState() tls.ConnectionState { return *r.state }
