package express

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const (
	// maxPending is how much of a body is held back, so that a short one goes in one
	// write with its head and its length.
	maxPending = 4 << 10
	writeStep  = 32 << 10 // of a longer one
)

// A reply is the http.ResponseWriter of a conn.
type reply struct {
	conn   *conn
	header http.Header
	out    []byte // what is ready for the socket
	body   []byte // what is not yet framed

	opening []byte // the status line and the date, which are of:
	status  int
	second  int64

	told time.Time // the socket's write deadline

	progress
}

// progress is the part of a reply that no request inherits.
type progress struct {
	begun    bool  // the status and the handler's fields are in out
	framed   bool  // the head is complete
	chunked  bool  // and says so
	last     bool  // the connection ends after it
	declared int64 // the body's length, or -1
	written  int64
	deadline time.Time
	err      error
}

func (w *reply) begin() {
	clear(w.header)
	w.progress = progress{declared: -1}
}

func (w *reply) Header() http.Header { return w.header }

func (w *reply) WriteHeader(status int) {
	if w.begun {
		return
	}
	w.begun, w.last = true, w.conn.server.conns.draining.Load()
	if now := time.Now(); status != w.status || now.Unix() != w.second {
		w.status, w.second = status, now.Unix()
		w.opening = fmt.Appendf(w.opening[:0], "HTTP/1.1 %03d %s\r\nDate: ", status, http.StatusText(status))
		w.opening = append(now.UTC().AppendFormat(w.opening, http.TimeFormat), "\r\n"...)
	}
	w.out = append(w.out, w.opening...)
	for name, values := range w.header {
		for _, value := range values {
			switch name {
			case "Connection":
				w.last = w.last || value == "close"
			case "Content-Length":
				if length, err := strconv.ParseUint(value, 10, 63); err == nil {
					w.declared = int64(length)
				}
			default:
				w.out = appendField(w.out, name, value)
			}
		}
	}
}

// appendField lets no value end its line.
func appendField(out []byte, name, value string) []byte {
	start := len(out)
	out = append(append(append(out, name...), ": "...), value...)
	for i, c := range out[start:] {
		if c == '\r' || c == '\n' {
			out[start+i] = ' '
		}
	}
	return append(out, "\r\n"...)
}

func (w *reply) Write(p []byte) (written int, err error) {
	w.WriteHeader(http.StatusOK)
	if w.declared >= 0 && w.written+int64(len(p)) > w.declared {
		return 0, http.ErrContentLength
	}
	for written < len(p) && w.err == nil {
		n := min(len(p)-written, writeStep)
		w.body = append(w.body, p[written:written+n]...)
		if written += n; len(w.body) > maxPending {
			w.send(false)
		}
	}
	w.written += int64(written)
	return written, w.err
}

// finish reports whether the reply is whole, and another may follow.
func (w *reply) finish() bool {
	w.WriteHeader(http.StatusOK)
	if !w.framed {
		w.last = w.last || w.conn.body.left > 0
		if w.declared < 0 {
			w.declared = w.written
		}
	}
	if w.send(true); w.written > maxPending {
		w.out, w.body = nil, nil // An idle connection holds little.
	}
	return w.err == nil && !w.last && (w.chunked || w.written == w.declared)
}

func (w *reply) send(end bool) {
	if !w.framed {
		w.frame()
	}
	out := w.out
	if w.chunked && len(w.body) > 0 {
		out = append(strconv.AppendInt(out, int64(len(w.body)), 16), "\r\n"...)
		w.body = append(w.body, "\r\n"...)
	}
	if out = append(out, w.body...); w.chunked && end {
		out = append(out, "0\r\n\r\n"...)
	}
	if len(out) > 0 && w.err == nil {
		w.tell(w.deadline)
		_, w.err = w.conn.slot.socket.Write(out)
	}
	w.out, w.body = out[:0], w.body[:0]
}

// lateness is how much later than asked a write may time out. It spares a busy
// connection most deadlines. One that is too early cannot be put off, as that of a
// read can, because TLS does not survive it.
const lateness = 100 * time.Millisecond

func (w *reply) tell(deadline time.Time) {
	if late := w.told.Sub(deadline); late < 0 || late > lateness {
		if w.told = deadline; !w.told.IsZero() {
			w.told = w.told.Add(lateness)
		}
		_ = w.conn.slot.socket.SetWriteDeadline(w.told) // If it is closed, the write says so.
	}
}

func (w *reply) frame() {
	w.framed, w.chunked = true, w.declared < 0
	if w.last {
		w.out = append(w.out, "Connection: close\r\n"...)
	}
	if w.chunked {
		w.out = append(w.out, "Transfer-Encoding: chunked"...)
	} else {
		w.out = strconv.AppendInt(append(w.out, "Content-Length: "...), w.declared, 10)
	}
	w.out = append(w.out, "\r\n\r\n"...)
}

// The rest is for an http.ResponseController.

func (w *reply) FlushError() error {
	w.WriteHeader(http.StatusOK)
	w.send(false)
	return w.err
}

// EnableFullDuplex has nothing to do: only the handler reads the body.
func (w *reply) EnableFullDuplex() error { return nil }

func (w *reply) SetReadDeadline(deadline time.Time) error {
	w.conn.in.deadline, w.conn.in.allowed = deadline, 0
	return nil
}

func (w *reply) SetWriteDeadline(deadline time.Time) error {
	w.deadline = deadline
	return nil
}
