// Package queue holds the entries of a lane in this process, for the journals that keep
// them there. It knows nothing of locks, of the budget, or of where suspects go.
package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
)

// An Entry is a journal.Entry with what its journal adds to it.
type Entry interface {
	Base() *journal.Entry
	// Len is the size of its rows as text.
	Len() int
}

// A Queue is a lane's entries, in order. Each waits until it is committed, and leaves
// once it is verified and no suspect.
//
// Its caller guards it. It never overwrites a slice of entries that it has returned.
type Queue[E Entry] struct {
	journal.LaneState
	Columns []string // as in journal.Unverified

	entries   []E
	committed int // of the entries, from the first on
	verified  int64
	suspects  []journal.Suspects // without their entries
}

// New returns an empty queue with an epoch of its own.
func New[E Entry]() Queue[E] {
	return Queue[E]{LaneState: journal.LaneState{Cursor: journal.Offset{Epoch: journal.NewNonce()}}}
}

// Push adds an entry, and gives it its offset.
func (q *Queue[E]) Push(e E, now time.Time) {
	base := e.Base()
	q.Tail += int64(base.Count)
	base.Offset.Epoch, base.Offset.EndRow = q.Cursor.Epoch, q.Tail
	base.StoredAt = now
	q.entries = append(q.entries, e)
}

// Extend counts rows that were added to the last entry, which no shipper has read.
func (q *Queue[E]) Extend(rows int) {
	base := q.entries[len(q.entries)-1].Base()
	q.Tail += int64(rows)
	base.Count += rows
	base.Offset.EndRow = q.Tail
}

// IsEmpty reports whether all entries have left.
func (q *Queue[E]) IsEmpty() bool { return len(q.entries) == 0 }

// Waiting returns the entries after the cursor.
func (q *Queue[E]) Waiting() []E { return q.entries[q.committed:] }

// WaitingAfter returns those of them that end past a row.
func (q *Queue[E]) WaitingAfter(end int64) []E { return between(q.Waiting(), end, q.Tail) }

// IsWaiting reports whether an offset is that of one of them.
func (q *Queue[E]) IsWaiting(o journal.Offset) bool {
	rest := q.WaitingAfter(o.EndRow - 1)
	return len(rest) > 0 && rest[0].Base().Offset == o
}

// Lag returns for how long the oldest of them has waited.
func (q *Queue[E]) Lag(now time.Time) time.Duration {
	if waiting := q.Waiting(); len(waiting) > 0 {
		return now.Sub(waiting[0].Base().StoredAt)
	}
	return 0
}

// Status returns the positions and the lag.
func (q *Queue[E]) Status() journal.LaneStatus {
	return journal.LaneStatus{
		Earliest: q.Cursor.EndRow, Cursor: q.Cursor.EndRow, Latest: q.Tail,
		LagRows: q.Tail - q.Cursor.EndRow, LagSeconds: q.Lag(time.Now()).Round(time.Millisecond).Seconds(),
	}
}

// Reconcile applies journal.Reconcile and records the suspects, which begin at the old cursor.
// It returns the entries that are newly committed.
func (q *Queue[E]) Reconcile(status journal.ChannelStatus, opened bool) (_ journal.Progress, committed []E) {
	var refusal journal.Refusal
	q.LaneState, refusal = journal.Reconcile(q.LaneState, status, opened, q.IsWaiting)
	if refusal.To > refusal.From {
		q.suspects = append(q.suspects, journal.Suspects{From: refusal.From, To: refusal.To, Refused: refusal.Rows, Reason: status.LastError})
	}
	committed = between(q.Waiting(), 0, q.Cursor.EndRow)
	q.committed += len(committed)
	return journal.Progress{Cursor: q.Cursor, Refused: refusal.Rows, Suspects: refusal.To - refusal.From, Review: len(q.suspects) > 0}, committed
}

// Unsettled returns the spans of suspects, the oldest first.
func (q *Queue[E]) Unsettled() []journal.Suspects { return q.suspects }

// HasSuspects reports whether any row after from, up to to, is among them.
func (q *Queue[E]) HasSuspects(from, to int64) bool {
	return slices.ContainsFunc(q.suspects, func(s journal.Suspects) bool { return s.From < to && from < s.To })
}

// SuspectPage is SuspectQueue.Suspects, with the entries apart.
func (q *Queue[E]) SuspectPage(after int64, maxBytes int) (journal.Suspects, []E) {
	if len(q.suspects) == 0 {
		return journal.Suspects{}, nil
	}
	s := q.suspects[0]
	return s, page(between(q.entries, max(after, s.From), s.To), maxBytes)
}

// Settle ends the review of the oldest span's rows up to through, and reports whether those
// were its last. identified of them are known to be refused ones.
func (q *Queue[E]) Settle(through, identified int64) (isLast bool) {
	s := &q.suspects[0]
	s.From = through
	s.Refused = max(s.Refused-identified, 0)
	isLast = s.From >= s.To
	if isLast {
		q.suspects = slices.Delete(q.suspects, 0, 1)
	}
	return isLast
}

// UnverifiedPage is CommittedLog.Unverified, with the entries apart.
func (q *Queue[E]) UnverifiedPage(after int64, maxBytes int) (journal.Unverified, []E) {
	u := journal.Unverified{From: q.verified, To: q.Cursor.EndRow, Columns: q.Columns}
	return u, page(between(q.entries, max(after, u.From), u.To), maxBytes)
}

// Verify marks the committed rows up to through, and returns the entries that are newly verified.
func (q *Queue[E]) Verify(through int64) []E {
	from := q.verified
	q.verified = max(from, through)
	return between(q.entries, from, q.verified)
}

// Trim takes out the entries that are verified and no suspects, and calls free with each.
func (q *Queue[E]) Trim(free func(E)) {
	verified := between(q.entries, 0, q.verified)
	if len(verified) == 0 {
		return
	}
	var kept []E // A copy also lets go of what a burst made the list grow to.
	for _, e := range verified {
		if end := e.Base().Offset.EndRow; q.HasSuspects(end-1, end) {
			kept = append(kept, e)
		} else {
			free(e)
		}
	}
	q.committed -= len(verified) - len(kept)
	q.entries = slices.Concat(kept, q.entries[len(verified):])
}

// Discard forgets the suspects, and takes out the entries that wait, which it returns.
func (q *Queue[E]) Discard() (waiting []E) {
	waiting = q.Waiting()
	q.entries = slices.Clone(q.entries[:q.committed])
	q.suspects = nil
	return waiting
}

// between returns the entries that end after from, and at or before to.
func between[E Entry](entries []E, from, to int64) []E {
	entries = entries[countUpTo(entries, from):]
	return entries[:countUpTo(entries, to)]
}

func countUpTo[E Entry](entries []E, end int64) int {
	n, _ := slices.BinarySearchFunc(entries, end+1, func(e E, end int64) int { return cmp.Compare(e.Base().Offset.EndRow, end) })
	return n
}

// page returns about maxBytes of the first entries.
func page[E Entry](entries []E, maxBytes int) []E {
	var n int
	for ; n < len(entries) && maxBytes > 0; n++ {
		maxBytes -= entries[n].Len()
	}
	return entries[:n]
}
