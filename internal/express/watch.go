package express

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"
)

// watchAfter is how long a handler waits before its client is watched.
const watchAfter = 100 * time.Millisecond

// A watch is the context of a connection's requests, which ends when the client
// hangs up. Only a read can tell that, so it reads for a handler that has had its
// body and then asked for Done. From begin to end, the input is the watch's.
type watch struct {
	context.Context //nolint:containedctx // It is one.

	in     *input
	hungUp func()

	mu          sync.Mutex
	free, asked bool // the body has ended; Done was called
	timer       *time.Timer
	reading     chan struct{} // closed when the read has ended; nil if none has begun
}

func (w *watch) Done() <-chan struct{} {
	w.set(&w.asked)
	return w.Context.Done()
}

func (w *watch) begin() { w.set(&w.free) }

func (w *watch) set(flag *bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was := *flag
	switch *flag = true; {
	case was || !w.free || !w.asked:
	case w.timer == nil:
		w.timer = time.AfterFunc(watchAfter, w.read)
	default:
		w.timer.Reset(watchAfter)
	}
}

func (w *watch) read() {
	w.mu.Lock()
	// A client that has sent more has not hung up.
	if !w.free || w.reading != nil || len(w.in.buffered()) > 0 {
		w.mu.Unlock()
		return
	}
	w.reading = make(chan struct{})
	defer close(w.reading)
	w.in.tell(time.Time{})
	w.mu.Unlock()

	n, err := w.in.socket.Read(w.in.buffer[:])
	w.in.from, w.in.to = 0, n
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.hungUp()
	}
}

func (w *watch) end() {
	w.mu.Lock()
	if w.free && w.asked {
		w.timer.Stop()
	}
	reading := w.reading
	w.free, w.asked, w.reading = false, false, nil
	w.mu.Unlock()
	if reading != nil {
		w.in.tell(time.Unix(1, 0))
		<-reading
	}
}
