package memory

import (
	"context"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

const (
	// reclaimTimeout is how long a request waits for the memory of unverified entries.
	reclaimTimeout = 2 * time.Second
	// reclaimPause follows such a wait that was in vain. The table's requests do not wait meanwhile.
	reclaimPause = 10 * time.Second
)

// keepUnverified takes over an entry that is committed. It no longer bounds how long the
// lane takes to drain, so it is charged only the memory that it has.
func (l *lane) keepUnverified(e *entry) {
	e.reservation.Force(e.memory() - e.reservation.Bytes())
	l.countUnverified(1, e.reservation.Bytes())
}

func (l *lane) countUnverified(entries, bytes int) {
	l.journal.unverified += entries
	l.journal.unverifiedBytes += bytes
	l.group.unverifiedBytes += bytes
}

func (l *lane) Unverified(_ context.Context, after int64, maxBytes int) (u journal.Unverified, err error) {
	l.journal.mu.Lock()
	u, held := l.UnverifiedPage(after, maxBytes)
	l.journal.mu.Unlock()
	u.Entries, err = withRows(held)
	return u, err
}

func (l *lane) Verify(ctx context.Context, through int64, letters []journal.Letter) (bool, error) {
	j := l.journal
	if !journal.AddLetters(ctx, l.journal.letters, l.table, letters, true) {
		return false, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if through > l.Cursor.EndRow {
		return false, journal.ErrLaneMoved
	}
	verified := l.Queue.Verify(through)
	if len(verified) == 0 {
		return true, nil
	}
	for _, e := range verified {
		l.countUnverified(-1, -e.reservation.Bytes())
	}
	l.Trim((*entry).free)
	j.wakeReclaimers()
	task.Signal(j.emptied)
	return true, nil
}

// wakeReclaimers is called with j.mu held.
func (j *Journal) wakeReclaimers() {
	if j.reclaimed != nil {
		close(j.reclaimed)
		j.reclaimed = nil
	}
}

func (l *lane) SetColumns(_ context.Context, names []string) error {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	l.Columns = names
	return nil
}

func (l *lane) Pressure() journal.Pressure {
	j := l.journal
	room := j.budget.Room(l.table)
	j.mu.Lock()
	defer j.mu.Unlock()
	own := l.group.unverifiedBytes
	// When all tables together keep too much, those that keep the most give way.
	crowded := (j.unverifiedBytes > j.capacity/4 || len(j.reclaiming) > 0) && own >= j.unverifiedBytes/len(j.tables)
	switch {
	case j.draining:
		return journal.Stopping
	case own > room/2, crowded, j.reclaiming[l.table] > 0:
		return journal.ShortOfRoom
	}
	return journal.NoPressure
}

// Reclaimable implements budget.Reclaimer.
func (j *Journal) Reclaimable(name table.Name) (own, others int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t := j.tables[name]; t != nil {
		if time.Since(t.reclaimFailedAt) < reclaimPause {
			return 0, 0
		}
		own = t.unverifiedBytes
	}
	return own, j.unverifiedBytes - own
}

// Reclaim implements budget.Reclaimer. It waits until a lane has had entries verified.
func (j *Journal) Reclaim(name table.Name, since time.Time) (freed bool) {
	j.mu.Lock()
	if j.unverified == 0 { // They have just gone.
		j.mu.Unlock()
		return true
	}
	if j.reclaimed == nil {
		j.reclaimed = make(chan struct{})
	}
	reclaimed := j.reclaimed
	j.reclaiming[name]++
	j.mu.Unlock()

	select {
	case <-reclaimed:
		freed = time.Since(since) < reclaimTimeout
	case <-time.After(time.Until(since.Add(reclaimTimeout))):
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reclaiming[name]--
	if j.reclaiming[name] == 0 {
		delete(j.reclaiming, name)
	}
	if t := j.tables[name]; t != nil && !freed {
		t.reclaimFailedAt = time.Now()
	}
	return freed
}
