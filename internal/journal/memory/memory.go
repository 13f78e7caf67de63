// Package memory is the journal that keeps its lanes in this process. It knows
// nothing of HTTP, or of Snowflake beyond a channel's status.
package memory

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// minPackedBytes is the size from which an entry compresses about as well alone as
// among the others of its append.
const minPackedBytes = 16 << 10

const channelPrefix = "snowgate_"

// A Journal keeps lanes in this process. Its rows are safe only once
// they are committed.
type Journal struct {
	instance string
	process  int64 // random, for its tickets
	budget   *budget.Budget
	capacity int // the budget's
	packer   *chunk.Packer
	letters  journal.LetterSink // nil if there are none
	claims   chan struct{}      // signalled when unclaimed grows
	emptied  chan struct{}      // signalled when waiting falls to zero
	stopped  chan struct{}
	stop     func()

	mu        sync.Mutex // guards the lanes too
	tables    map[table.Name]*tableLanes
	unclaimed []*lane
	keys      keyCache
	waiting   int64 // rows in all lanes
	reviewing int   // spans of suspects that are not settled
	draining  bool

	unverified      int // entries in all lanes
	unverifiedBytes int
	reclaiming      map[table.Name]int // requests that wait for those bytes
	reclaimed       chan struct{}      // made for them, and closed when some have gone
}

type tableLanes struct {
	lanes [journal.MaxChannels]*lane
	turn  int // the lane of the last batch that named no producer
	// producers holds the last ticket of each producer whose rows still wait.
	producers map[producerID]journal.Ticket

	loads     [journal.MaxChannels]journal.LaneLoad
	busyUntil time.Time       // when the table will be calm
	channels  int             // as the last batch had it
	scaling   journal.Scaling // likewise

	unverifiedBytes int
	reclaimFailedAt time.Time

	blockedLanes int
	blocked      chan struct{} // closed while there are any
}

// troubleChanged follows a lane's report.
func (t *tableLanes) troubleChanged(old, current string) {
	was, is := journal.BlocksTable(old), journal.BlocksTable(current)
	switch {
	case is && !was:
		t.blockedLanes++
		if t.blockedLanes == 1 {
			close(t.blocked)
		}
	case was && !is:
		t.blockedLanes--
		if t.blockedLanes == 0 {
			t.blocked = make(chan struct{})
		}
	}
}

type producerID struct{ origin, name string }

// New returns an empty journal. instance goes into the names of
// its channels, so no two running processes may share one.
func New(budget *budget.Budget, instance string) *Journal {
	stopped := make(chan struct{})
	j := &Journal{
		instance:   instance,
		process:    rand.Int64(), //nolint:gosec // It must be unique, not secret.
		budget:     budget,
		capacity:   budget.Limit(),
		packer:     chunk.NewPacker(),
		claims:     make(chan struct{}, 1),
		emptied:    make(chan struct{}, 1),
		stopped:    stopped,
		stop:       sync.OnceFunc(func() { close(stopped) }),
		tables:     map[table.Name]*tableLanes{},
		keys:       newKeyCache(budget),
		reclaiming: map[table.Name]int{},
	}
	budget.SetReclaimer(j)
	return j
}

// Append implements journal.Appender.
func (j *Journal) Append(ctx context.Context, r *journal.AppendRequest, reservation *budget.Reservation) (journal.AppendResult, error) {
	if len(r.Letters) > 0 {
		return j.storeWithLetters(ctx, r, reservation)
	}
	return j.store(r, reservation, false)
}

func (j *Journal) store(r *journal.AppendRequest, reservation *budget.Reservation, lettersKept bool) (journal.AppendResult, error) {
	packed := j.pack(r.Entries)
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	switch found, err := j.lookup(r); {
	case err != nil:
		return journal.AppendResult{}, err
	case found.Repeat != nil:
		return *found.Repeat, nil
	case len(found.Indexes) > 0:
		return journal.AppendResult{}, &journal.DuplicatesError{Duplicates: found.Duplicates}
	}
	result := journal.AppendResult{BatchID: r.BatchID, Verdicts: r.Verdicts}
	if len(r.Letters) > 0 && !lettersKept {
		result.LettersLost, result.Verdicts = true, r.Verdicts.WithoutLetters()
	}
	if len(r.Entries) == 0 {
		if lettersKept || r.KeepKey || r.Verdicts.HasQuarantined() {
			j.keys.add(r, result)
		}
		return result, nil
	}
	lane, err := j.laneFor(r, now)
	if err != nil {
		return journal.AppendResult{}, err
	}
	result.Ticket = lane.push(r, packed, reservation, now)
	j.keys.add(r, result)
	j.keys.addIDs(r, result.Ticket)
	result.EntriesTaken = true
	return result, nil
}

// pack returns the compressed rows of each entry, or nil if they are few.
func (j *Journal) pack(entries []journal.Entry) [][]byte {
	packed := make([][]byte, len(entries))
	for i := range entries {
		if len(entries[i].Rows) >= minPackedBytes {
			packed[i] = j.packer.Pack(nil, entries[i].Rows)
		}
	}
	return packed
}

// Lookup implements journal.Appender.
func (j *Journal) Lookup(_ context.Context, r *journal.AppendRequest) (journal.LookupResult, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lookup(r)
}

func (j *Journal) lookup(r *journal.AppendRequest) (journal.LookupResult, error) {
	first := j.keys.find(r)
	switch {
	case first == nil:
		return journal.LookupResult{Duplicates: j.duplicates(r)}, nil
	case first.digest != r.Digest:
		return journal.LookupResult{}, journal.KeyConflict()
	}
	repeat := first.result
	repeat.KnownKey = true
	return journal.LookupResult{Repeat: &repeat}, nil
}

// duplicates finds the ids that were accepted before. One whose row Snowflake may have
// refused counts only for a sender that reads no receipt, and while the row has a place
// as a suspect. Otherwise its redelivery is the way to recover it.
func (j *Journal) duplicates(r *journal.AppendRequest) (d journal.Duplicates) {
	for i, id := range r.IDs {
		first := j.keys.get(r, id)
		if first == nil {
			continue
		}
		ticket := first.result.Ticket
		lane := j.tables[r.Table].lanes[ticket.Lane]
		state := lane.state(ticket)
		if state == journal.Unconfirmed && (!r.MustKeep || lane.notKept.overlap(ticket)) {
			continue
		}
		if state != journal.Committed && !slices.Contains(d.Pending, ticket) {
			d.Pending = append(d.Pending, ticket)
		}
		d.Indexes = append(d.Indexes, i)
	}
	return d
}

// laneFor fails if the batch's lane is too far behind.
func (j *Journal) laneFor(r *journal.AppendRequest, now time.Time) (*lane, error) {
	t := j.tables[r.Table]
	if t == nil {
		t = &tableLanes{producers: map[producerID]journal.Ticket{}, blocked: make(chan struct{})}
		j.tables[r.Table] = t
	}
	n := t.chooseLane(r, now)
	if lag := t.lag(n, now); lag > r.AckTimeout {
		message := fmt.Sprintf("this table's rows have waited %s for Snowflake, which is longer than limits.ack_timeout; retry later", lag.Round(time.Second))
		if advice := t.advice(); advice != "" {
			message += ": " + advice
		}
		return nil, &problem.Error{Code: problem.LaneLagging, RetryAfter: 5 * time.Second, Message: message}
	}
	if t.lanes[n] == nil {
		t.lanes[n] = newLane(j, t, r.Table, n)
		j.unclaimed = append(j.unclaimed, t.lanes[n])
		task.Signal(j.claims)
	}
	return t.lanes[n], nil
}

// State implements journal.Appender.
func (j *Journal) State(_ context.Context, t journal.Ticket) (journal.State, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.tables[t.Table].lanes[t.Lane].state(t), nil
}

// Await implements journal.Appender.
func (j *Journal) Await(ctx context.Context, t journal.Ticket) (journal.State, error) {
	j.mu.Lock()
	lanes := j.tables[t.Table]
	passed, blocked := lanes.lanes[t.Lane].passed(t.To), lanes.blocked
	j.mu.Unlock()
	if passed != nil {
		select {
		case <-passed:
		case <-blocked:
		case <-j.stopped:
		case <-ctx.Done():
		}
	}
	return j.State(ctx, t)
}

// Blocked implements journal.Appender.
func (j *Journal) Blocked(name table.Name) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	t := j.tables[name]
	return t != nil && t.blockedLanes > 0
}

// Claim implements journal.LaneClaimer. Each lane is handed out once, and again after it
// is released.
func (j *Journal) Claim(ctx context.Context) (journal.Lane, error) {
	for ctx.Err() == nil {
		j.mu.Lock()
		if last := len(j.unclaimed) - 1; last >= 0 {
			lane := j.unclaimed[last]
			j.unclaimed = j.unclaimed[:last]
			j.mu.Unlock()
			claimed := journal.Lane{Lease: lane, Log: lane, CommittedLog: lane, SuspectQueue: lane, Packer: lane}
			if lane.number > 0 {
				claimed.Extra = lane
			}
			return claimed, nil
		}
		j.mu.Unlock()
		select {
		case <-j.claims:
		case <-ctx.Done():
		}
	}
	return journal.Lane{}, ctx.Err()
}

// Lanes implements journal.LaneLister.
func (j *Journal) Lanes(_ context.Context, name table.Name) ([]journal.LaneStatus, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t := j.tables[name]; t != nil {
		return t.statuses(), nil
	}
	return []journal.LaneStatus{}, nil
}

// Ready implements journal.Journal.
func (j *Journal) Ready(context.Context) error { return nil }

// Drain implements journal.Journal.
func (j *Journal) Drain(ctx context.Context) error {
	defer j.stop()
	for {
		j.mu.Lock()
		j.draining = true
		left, reviewing, unverified := j.waiting, j.reviewing, j.unverified
		j.mu.Unlock()
		switch {
		case left == 0 && reviewing == 0 && (unverified == 0 || ctx.Err() != nil):
			return nil
		case left == 0 && ctx.Err() != nil:
			return errors.New("rows are left that Snowflake refused, and that are not yet kept; look for them in their table's error table")
		case left == 1 && ctx.Err() != nil:
			return errors.New("1 row is left that Snowflake has not committed; it may be lost")
		case ctx.Err() != nil:
			return fmt.Errorf("%d rows are left that Snowflake has not committed; they may be lost", left)
		}
		select {
		case <-j.emptied:
		case <-ctx.Done():
		}
	}
}

// Stats counts what the lanes hold. Requests under way take from the same
// budget, but only for a moment, so they are left out.
func (j *Journal) Stats() journal.Stats {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.keys.dropAllExpired(time.Now())
	c := journal.Stats{Capacity: int64(j.capacity), RetryBytes: int64(j.keys.reservation.Bytes()), RetryCapacity: int64(j.keys.limit)}
	var largest int64
	for name, t := range j.tables {
		seen, bytes := journal.TableStats{Name: name, RetryWindow: j.keys.window(name)}, int64(t.unverifiedBytes)
		for _, lane := range t.lanes {
			if lane != nil {
				seen.Lanes = append(seen.Lanes, lane.status())
				bytes += int64(lane.bytes)
			}
		}
		c.Tables = append(c.Tables, seen)
		c.Bytes += bytes
		largest = max(largest, bytes)
	}
	c.Free = max(int64(budget.Share(j.capacity-int(c.Bytes-largest), j.capacity))-largest, 0)
	return c
}
