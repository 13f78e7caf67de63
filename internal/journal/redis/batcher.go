package redis

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// A script costs Redis more than a small batch costs the gateway. So small batches
// use group commit: while one is in flight, those that arrive form a group, which one
// script stores as one entry. A lone batch waits for nothing.
const (
	maxMemberBytes  = 128 << 10
	maxMemberIDs    = maxStepIDs / 4
	maxGroupBytes   = 512 << 10
	maxGroupMembers = 256
)

// A call's batches and those that wait behind it have come from as many senders. If they
// are lingerSenders or more, more batches are likely to follow. The next group then waits
// until it has as many, for up to linger. So senders that wait for their replies lose no time.
const (
	lingerSenders = 3
	linger        = 2 * time.Millisecond
)

// A groupKey is what the members of a group have in common.
type groupKey struct {
	table               table.Name
	origin, fingerprint string
	lanes               int
	scaling             journal.Scaling
	dedupeWindow        time.Duration
}

func groupKeyOf(r *journal.AppendRequest) groupKey {
	return groupKey{r.Table, r.Origin, r.Fingerprint, r.Lanes, r.Scaling, r.DedupeWindow}
}

// A group is stored by the goroutine of its first member. The others wait.
type group struct {
	members     []*journal.AppendRequest
	rows, bytes int
	idCount     int
	// A script checks keys and ids against Redis, and not against each other.
	keys map[string]bool
	ids  map[journal.RowID]bool

	start chan error    // lets its commit start, or says why it need not try
	done  chan struct{} // closed once ticket and err are final
	// ticket is of all its rows. With neither that nor err, nothing is stored, and
	// each member must be stored alone.
	ticket journal.Ticket
	err    error
}

// A batcher decides when each group is stored.
type batcher struct {
	mu     sync.Mutex
	queues map[groupKey]*groupQueue // only those with a call in flight
}

type groupQueue struct {
	inFlight int    // calls; one that has ended counts for as long as the next lingers
	next     *group // nil if no batch waits

	lingering *time.Timer // nil unless the next group waits for members
	senders   int         // how many it waits for
}

// canJoinGroup reports whether a batch asks nothing that a group cannot answer for
// all of its members at once.
func canJoinGroup(r *journal.AppendRequest) bool {
	return onlyRows(r) && len(r.Entries) == 1 && len(r.Entries[0].Rows) <= maxMemberBytes && len(r.IDs) <= maxMemberIDs
}

// appendInGroup stores a batch together with those that arrive with it.
func (j *Journal) appendInGroup(ctx context.Context, r *journal.AppendRequest, reservation *budget.Reservation) (result journal.AppendResult, err error) {
	key := groupKeyOf(r)
	g, firstRow := j.batcher.add(key, r)
	switch {
	case g == nil:
		defer func() { j.batcher.finish(key, 1, err) }()
		return j.appendAlone(ctx, r, reservation)
	case firstRow == 0:
		// The others must not fail because this one's producer has hung up.
		j.commitGroup(context.WithoutCancel(ctx), key, g, reservation)
	default:
		<-g.done
	}
	if g.err != nil {
		return journal.AppendResult{}, g.err
	}
	if g.ticket == (journal.Ticket{}) {
		return j.appendAlone(ctx, r, reservation)
	}
	ticket := g.ticket
	ticket.From += int64(firstRow)
	ticket.To = ticket.From + int64(r.Entries[0].Count)
	return journal.AppendResult{BatchID: r.BatchID, Verdicts: r.Verdicts, Ticket: ticket}, nil
}

// commitGroup stores a group when it may start. Not even a panic leaves the other
// members waiting.
func (j *Journal) commitGroup(ctx context.Context, key groupKey, g *group, reservation *budget.Reservation) {
	defer close(g.done)
	if g.err = <-g.start; g.err != nil {
		return
	}
	defer func() { j.batcher.finish(key, len(g.members), g.err) }()
	g.err = unavailable(errInterrupted, true)
	g.ticket, g.err = j.storeGroup(ctx, g, reservation)
}

var errInterrupted = errors.New("the store of this batch and others was cut short")

// add puts a batch in a group, and returns that with the index of the batch's first
// row. Without a group, the caller stores the batch at once, and then calls finish.
func (b *batcher) add(key groupKey, r *journal.AppendRequest) (g *group, firstRow int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[key]
	if q == nil {
		b.queues[key] = &groupQueue{inFlight: 1}
		return nil, 0
	}
	if q.next != nil && !q.next.admits(r) {
		q.startNext()
	}
	if q.next == nil {
		q.next = &group{keys: map[string]bool{}, ids: map[journal.RowID]bool{}, start: make(chan error, 1), done: make(chan struct{})}
	}
	g = q.next
	firstRow = g.add(r)
	if q.lingering != nil && len(g.members) >= q.senders && q.lingering.Stop() {
		q.lingering = nil
		b.advance(key, nil)
	}
	return g, firstRow
}

// finish ends a call for so many batches, and starts the next group now or after its linger.
func (b *batcher) finish(key groupKey, batches int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q, senders := b.queues[key], batches
	if q.next != nil {
		senders += len(q.next.members)
	}
	if err != nil || senders < lingerSenders || q.lingering != nil {
		b.advance(key, err)
		return
	}
	q.senders = senders
	q.lingering = time.AfterFunc(linger, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		q.lingering = nil
		b.advance(key, nil)
	})
}

// advance gives the place of a call that has ended with err to the next group. b.mu is held.
func (b *batcher) advance(key groupKey, err error) {
	q := b.queues[key]
	q.inFlight--
	if q.next != nil {
		if e, ok := errors.AsType[*problem.Error](err); ok && e.Code == problem.JournalDown {
			// The next group has waited out one time-out, and is sure to be unsent.
			q.next.start <- unavailable(e.Cause, false)
			q.next = nil
		} else {
			q.startNext()
		}
	}
	if q.inFlight == 0 {
		delete(b.queues, key)
	}
}

func (q *groupQueue) startNext() {
	q.next.start <- nil
	q.next = nil
	q.inFlight++
}

func (g *group) admits(r *journal.AppendRequest) bool {
	if g.keys[r.Key] || slices.ContainsFunc(r.IDs, func(id journal.RowID) bool { return g.ids[id] }) {
		return false
	}
	return len(g.members) < maxGroupMembers && g.bytes+len(r.Entries[0].Rows) <= maxGroupBytes && g.idCount+len(r.IDs) <= maxStepIDs
}

// add returns the index of the batch's first row.
func (g *group) add(r *journal.AppendRequest) (firstRow int) {
	if hasKey(r) {
		g.keys[r.Key] = true
	}
	for _, id := range r.IDs {
		if id != (journal.RowID{}) {
			g.ids[id] = true
		}
	}
	g.idCount += len(r.IDs)
	firstRow = g.rows
	g.members = append(g.members, r)
	g.rows += r.Entries[0].Count
	g.bytes += len(r.Entries[0].Rows)
	return firstRow
}

// storeGroup returns the ticket of all of a group's rows, or nothing if its members
// must go one by one.
func (j *Journal) storeGroup(ctx context.Context, g *group, reservation *budget.Reservation) (journal.Ticket, error) {
	rows := reservation.Buffer()
	defer rows.Free()
	if rows.Grow(g.bytes) != nil {
		return journal.Ticket{}, nil // One by one they need less.
	}
	joined := g.join(rows.B)
	var proof string
	if joined.Awaited {
		proof = journal.NewNonce()
	}
	result, err := j.store(ctx, joined, g.members, proof, reservation)
	_, duplicates := errors.AsType[*journal.DuplicatesError](err)
	refusal, refused := errors.AsType[*problem.Error](err)
	if result.KnownKey || duplicates || refused && refusal.Code != problem.JournalDown {
		return journal.Ticket{}, nil // It may concern one member only.
	}
	return result.Ticket, err
}

// join returns the members as one batch, with its rows appended to rows.
func (g *group) join(rows []byte) *journal.AppendRequest {
	joined := *g.members[0]
	joined.IDs = nil
	entry := joined.Entries[0]
	entry.Rows, entry.Count = rows, 0
	entry.SubBatches = make([]journal.SubBatch, 0, len(g.members)-1)
	for _, r := range g.members {
		e := &r.Entries[0]
		if entry.Count > 0 {
			entry.SubBatches = append(entry.SubBatches, journal.SubBatch{First: entry.Count, Meta: e.Meta, Trace: e.Trace})
		}
		entry.Rows = append(entry.Rows, e.Rows...)
		entry.Count += e.Count
		joined.IDs = append(joined.IDs, r.IDs...)
		joined.Awaited = joined.Awaited || r.Awaited
		joined.Buffered = joined.Buffered || r.Buffered
		joined.AckTimeout = max(joined.AckTimeout, r.AckTimeout)
	}
	joined.Entries = []journal.Entry{entry}
	return &joined
}
