package express

import (
	"errors"
	"net"
	"os"
	"time"
)

// maxHead is the largest head that takes the short way.
const maxHead = 4 << 10

// An input is the reading half of a connection.
type input struct {
	socket net.Conn
	// deadline is for the next read. The socket is told of it only if the one that
	// it has is later, or has passed, which spares most requests any.
	deadline, told time.Time
	allowed        time.Duration // if not 0, deadline is so long after the next read begins

	from, to int
	buffer   [maxHead]byte
}

// allow sets the deadline, without a look at the clock if the buffer has enough.
func (in *input) allow(d time.Duration) { in.allowed = d }

func (in *input) due() time.Time {
	if in.allowed != 0 {
		in.deadline, in.allowed = time.Now().Add(in.allowed), 0
	}
	return in.deadline
}

// buffered is valid until the next call of fill.
func (in *input) buffered() []byte { return in.buffer[in.from:in.to] }

func (in *input) skip(n int) { in.from += n }

// room returns the free part of the buffer, for bytes that are then added to in.to.
func (in *input) room() []byte {
	in.from, in.to = 0, copy(in.buffer[:], in.buffered())
	return in.buffer[in.to:]
}

// fill adds at least one byte to a buffer that is not full.
func (in *input) fill() error {
	n, err := in.receive(in.room())
	if in.to += n; n > 0 {
		return nil // The next read meets the error again.
	}
	return err
}

func (in *input) read(p []byte) (int, error) {
	if in.from == in.to {
		return in.receive(p)
	}
	n := copy(p, in.buffered())
	in.skip(n)
	return n, nil
}

func (in *input) receive(p []byte) (int, error) {
	if due := in.due(); !due.IsZero() && (in.told.IsZero() || due.Before(in.told)) {
		in.tell(due)
	}
	n, err := in.socket.Read(p)
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) && !in.told.Equal(in.deadline) {
		in.tell(in.deadline)
		return in.socket.Read(p)
	}
	return n, err
}

func (in *input) tell(deadline time.Time) {
	in.told = deadline
	_ = in.socket.SetReadDeadline(deadline) // If it is closed, the read says so.
}
