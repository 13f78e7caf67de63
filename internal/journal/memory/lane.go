package memory

import (
	"context"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/journal/queue"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// A lane is guarded by its journal's mutex.
type lane struct {
	journal *Journal
	group   *tableLanes // all the lanes of its table
	table   table.Name
	number  int
	channel string
	wake    chan struct{}

	queue.Queue[*entry]
	bytes       int   // the memory of the entries that wait
	readTo      int64 // the rows up to here have been read at least once
	unconfirmed spans
	notKept     spans         // among those, the rows whose suspects had no place
	elastic     spans         // the rows that an elastic channel took
	dropped     int64         // the rows up to here may have gone with their table
	givenBack   int64         // and up to here, to a channel that can no longer show that
	settled     chan struct{} // closed and replaced when suspects are
	refused     int64         // rows of this lane that Snowflake has dropped, over all its channels
	refusedAt   time.Time
	refusedWhy  string
	notice      string
	trouble     string
}

type entry struct {
	journal.Entry
	reservation budget.Reservation
	producer    producerID
	barrier     barrier
	passed      chan struct{} // made for the first waiter
	part        runPart       // in place of Rows, once it has been sent
}

func (e *entry) Base() *journal.Entry { return &e.Entry }

func (e *entry) free() {
	e.reservation.Release()
	e.Block.Recycle()
}

func newLane(j *Journal, group *tableLanes, name table.Name, number int) *lane {
	l := &lane{journal: j, group: group, table: name, number: number, wake: make(chan struct{}, 1), settled: make(chan struct{})}
	l.channel = journal.ChannelName(channelPrefix, j.instance, number)
	l.Queue = queue.New[*entry]()
	return l
}

// push takes over the entries of r, in packed form where there is one.
func (l *lane) push(r *journal.AppendRequest, packed [][]byte, reservation *budget.Reservation, now time.Time) journal.Ticket {
	ticket := journal.Ticket{Table: l.table, Lane: l.number, From: l.Tail, Process: l.journal.process}
	if !l.join(r, reservation) {
		l.addEntries(r, packed, reservation, now)
	}
	ticket.To = l.Tail
	if r.Producer != "" {
		l.group.setProducer(producerID{r.Origin, r.Producer}, ticket)
	}
	l.journal.waiting += ticket.To - ticket.From
	task.Signal(l.wake)
	return ticket
}

func (l *lane) addEntries(r *journal.AppendRequest, packed [][]byte, reservation *budget.Reservation, now time.Time) {
	t, producer := l.group, producerID{r.Origin, r.Producer}
	var after barrier
	if last, waits := t.producers[producer]; waits && last.Lane != l.number {
		after = barrier{t.lanes[last.Lane], last.To}
	}
	for i, e := range r.Entries {
		if packed[i] != nil {
			plainSize := e.Size()
			e.Block.Recycle()
			e.Chunk, e.Block = chunk.Chunk{Packed: packed[i]}, nil
			reservation.Shrink(plainSize - e.Size())
		}
		e.Fingerprint = r.Fingerprint
		held := &entry{Entry: e, reservation: reservation.Split(e.Size()), producer: producer, barrier: after}
		l.discountWaiting(held)
		l.Push(held, now)
		l.bytes += held.reservation.Bytes()
		t.loads[l.number].UnreadBytes += int64(held.Len())
	}
}

// passed returns a channel that closes when the cursor reaches end, or nil if
// it has.
func (l *lane) passed(end int64) <-chan struct{} {
	rest := l.WaitingAfter(end - 1)
	if len(rest) == 0 {
		return nil
	}
	e := rest[0]
	if e.passed == nil {
		e.passed = make(chan struct{})
	}
	return e.passed
}

func (l *lane) state(t journal.Ticket) journal.State {
	if l.Cursor.EndRow < t.To {
		return journal.Buffered
	}
	if l.unconfirmed.overlap(t) {
		return journal.Unconfirmed
	}
	return journal.Committed
}

func (l *lane) status() journal.LaneStatus {
	s := l.Status()
	s.Lane, s.Channel, s.Owner = l.number, l.channel, l.journal.instance
	s.Error, s.Notice = l.trouble, l.notice
	s.RefusedRows, s.RefusedAt, s.LastErrorMessage = l.refused, l.refusedAt, l.refusedWhy
	s.UnreadBytes = l.group.loads[l.number].UnreadBytes
	if l.Cursor.EndRow > 0 {
		s.CommittedOffset = l.Cursor.String()
	}
	return s
}

func (l *lane) Table() table.Name     { return l.table }
func (l *lane) Wake() <-chan struct{} { return l.wake }

func (l *lane) Channel() string {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	return l.channel
}

func (l *lane) Renew(context.Context) (bool, error) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	return len(l.Waiting())+len(l.Unsettled()) > 0, nil
}

func (l *lane) Begin(_ context.Context, status journal.ChannelStatus) (journal.Progress, error) {
	return l.reconcile(status, true), nil
}

func (l *lane) Advance(_ context.Context, status journal.ChannelStatus) (journal.Progress, error) {
	return l.reconcile(status, false), nil
}

func (l *lane) reconcile(status journal.ChannelStatus, opened bool) journal.Progress {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	var notice string
	if opened && journal.Notice(l.LaneState, status, l.IsWaiting) == journal.NoticeNewChannel {
		notice = journal.NoticeNewChannel
		l.notice = notice
	}
	before := l.LaneState
	progress, committed := l.Reconcile(status, opened)
	progress.Notice = notice
	l.recordStep(before, status)
	if progress.Refused > 0 {
		l.refused += progress.Refused
		l.refusedAt = time.Now()
		l.refusedWhy = status.LastError
	}
	if progress.Suspects > 0 {
		l.unconfirmed.add(span{before.Cursor.EndRow, before.Cursor.EndRow + progress.Suspects})
		l.journal.reviewing++
	}
	if len(committed) > 0 {
		l.commit(committed)
	}
	return progress
}

// commit follows when entries have stopped waiting.
func (l *lane) commit(entries []*entry) {
	t := l.group
	l.markRead(entries)
	for _, e := range entries {
		l.bytes -= e.reservation.Bytes()
		l.journal.waiting -= int64(e.Count)
		if last := t.producers[e.producer]; last.Lane == l.number && last.To == e.Offset.EndRow {
			t.forgetProducer(e.producer)
		}
		if e.passed != nil {
			close(e.passed)
		}
		l.keepUnverified(e)
	}
	if l.journal.waiting == 0 {
		task.Signal(l.journal.emptied)
	}
}

func (l *lane) Read(_ context.Context, after journal.Offset, maxBytes int) ([]journal.Entry, journal.Offset, error) {
	held, cursor, err := l.following(after, maxBytes)
	if err != nil {
		return nil, journal.Offset{}, err
	}
	entries, err := withRows(held)
	return entries, cursor, err
}

// following returns the entries for a Read, and the cursor.
func (l *lane) following(after journal.Offset, maxBytes int) ([]*entry, journal.Offset, error) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	if after != l.Cursor && !l.IsWaiting(after) {
		return nil, journal.Offset{}, journal.ErrLaneMoved
	}
	held := l.WaitingAfter(after.EndRow)
	if len(held) > 0 && held[0].barrier.holds() {
		return nil, journal.Offset{}, journal.ErrBarrier
	}
	for i, e := range held {
		maxBytes -= e.Len()
		if i > 0 && (maxBytes < 0 || e.barrier.holds()) {
			held = held[:i]
			break
		}
	}
	l.markRead(held)
	return held, l.Cursor, nil
}

func (l *lane) Report(_ context.Context, trouble string) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	t := l.group
	t.troubleChanged(l.trouble, trouble)
	t.loads[l.number].HeldUp = trouble != ""
	l.trouble = trouble
}

func (l *lane) Release(context.Context) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	l.journal.unclaimed = append(l.journal.unclaimed, l)
	task.Signal(l.journal.claims)
}
