package express

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The states of a slot.
const (
	unused int32 = iota // it has not sent a byte of a request
	busy
	idle
	closed
)

// A slot is an open connection, on either way.
type slot struct {
	socket net.Conn
	state  atomic.Int32

	// Once net/http has it:
	passed  net.Conn    // as that knows it
	overdue *time.Timer // cuts it unless its head comes in time; may be nil
}

// enter reports whether the slot was still open.
func (s *slot) enter(state int32) bool {
	was := s.state.Load()
	return was != closed && s.state.CompareAndSwap(was, state)
}

// closeIf reports whether the slot was in that state.
func (s *slot) closeIf(state int32) bool {
	if !s.state.CompareAndSwap(state, closed) {
		return false
	}
	s.cut()
	return true
}

func (s *slot) cut() {
	socket := s.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // the goodbye of TLS can block
	}
	_ = socket.Close()
}

// connections bounds the open connections, and ends them.
type connections struct {
	limit    int
	crowded  func()
	draining atomic.Bool
	anyIdle  atomic.Bool // false spares the search for one

	mu     sync.Mutex
	open   map[*slot]struct{}
	passed map[net.Conn]*slot
}

func newConnections(limit int, crowded func()) *connections {
	return &connections{limit: limit, crowded: crowded, open: map[*slot]struct{}{}, passed: map[net.Conn]*slot{}}
}

// admit returns nil if it has closed the socket instead.
func (c *connections) admit(socket net.Conn) *slot {
	s := &slot{socket: socket}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining.Load() || len(c.open) >= c.limit && !c.shed() {
		s.cut()
		return nil
	}
	c.open[s] = struct{}{}
	return s
}

func (c *connections) shed() bool {
	if c.crowded(); !c.anyIdle.Swap(false) {
		return false
	}
	for s := range c.open {
		if s.state.Load() == idle && s.closeIf(idle) {
			c.anyIdle.Store(true)
			delete(c.open, s)
			return true
		}
	}
	return false
}

// rest marks a slot as idle, and reports whether it was still open.
func (c *connections) rest(s *slot) bool {
	open := s.enter(idle)
	if !c.anyIdle.Load() { // Most requests then write nothing that others read.
		c.anyIdle.Store(true)
	}
	return open
}

// pass notes the socket under which net/http will report a slot that is still open.
func (c *connections) pass(s *slot, socket net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.passed, c.passed[socket] = socket, s
	return s.state.Load() != closed
}

func (c *connections) remove(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, s)
	delete(c.passed, s.passed)
}

// track follows the connections that net/http has.
func (c *connections) track(socket net.Conn, state http.ConnState) {
	c.mu.Lock()
	s := c.passed[socket]
	c.mu.Unlock()
	if s == nil || state == http.StateNew {
		return
	}
	if s.overdue != nil {
		s.overdue.Stop()
	}
	switch state {
	case http.StateActive:
		s.enter(busy)
	case http.StateIdle:
		c.rest(s)
	default:
		c.remove(s)
	}
}

// drain closes the connections that are not busy, until none is on the short way.
func (c *connections) drain(ctx context.Context) error {
	for pause := time.Millisecond; c.closeQuiet() > 0; pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *connections) closeQuiet() (left int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.open {
		s.closeIf(unused)
		if s.passed == nil {
			s.closeIf(idle)
			left++
		}
	}
	return left
}

func (c *connections) closeAll() {
	c.draining.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.open {
		s.state.Store(closed)
		s.cut()
	}
}
