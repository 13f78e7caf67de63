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
	if *flag {
		return
	}
	if *flag = true; !w.free || !w.asked {
		return
	}
	if w.timer == nil {
		w.timer = time.AfterFunc(watchAfter, w.read)
	} else {
		w.timer.Reset(watchAfter)
	}
}

// read keeps what the client sends meanwhile, and gives up when that fills the buffer.
func (w *watch) read() {
	w.mu.Lock()
	if !w.free || w.reading != nil {
		w.mu.Unlock()
		return
	}
	w.reading = make(chan struct{})
	defer close(w.reading)
	w.in.tell(time.Time{})
	w.mu.Unlock()

	var err error
	for n := 0; err == nil && len(w.in.buffered()) < maxHead; w.in.to += n {
		n, err = w.in.socket.Read(w.in.room())
	}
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
