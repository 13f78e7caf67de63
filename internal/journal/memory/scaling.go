package memory

import (
	"context"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/table"
)

// chooseLane returns the number of a batch's lane, which may not exist yet.
func (t *tableLanes) chooseLane(r *journal.AppendRequest, now time.Time) int {
	t.channels, t.scaling = r.Lanes, r.Scaling
	last, waits := t.producers[producerID{r.Origin, r.Producer}]
	switch {
	case r.Scaling.Auto && waits:
		own := t.loads[last.Lane]
		return r.Scaling.NextLane(t.usableLoads(), last.Lane, own, t.noteIntake(r, own, now))
	case r.Scaling.Auto && r.Producer != "":
		return r.Scaling.JoinLane(t.usableLoads(), t.noteIntake(r, t.loads[0], now))
	case r.Scaling.Auto:
		t.noteIntake(r, t.loads[0], now)
		return r.Scaling.FreeLane(t.usableLoads())
	case waits:
		return last.Lane
	case r.Producer != "":
		return r.ProducerLane()
	}
	t.turn = (t.turn + 1) % r.Lanes
	return t.turn
}

// usableLoads returns those of the lanes before the first that Snowflake gives no channel.
func (t *tableLanes) usableLoads() []journal.LaneLoad {
	for n, l := range t.lanes[:t.channels] {
		if n > 0 && l != nil && journal.LacksChannel(l.trouble) {
			return t.loads[:n]
		}
	}
	return t.loads[:t.channels]
}

// noteIntake counts a batch that tries a lane with this load first, and reports whether
// the table was calm.
func (t *tableLanes) noteIntake(r *journal.AppendRequest, first journal.LaneLoad, now time.Time) (calm bool) {
	busy := max(t.busyUntil.Sub(now), 0)
	if first.UnreadBytes >= r.Scaling.FullBytes() {
		busy = r.Scaling.CalmAfter
	}
	t.busyUntil = now.Add(min(busy+r.Scaling.BusyTime(r.TextBytes()), r.Scaling.CalmAfter))
	return busy == 0
}

// lag returns how far behind lane n is. An extra lane does not ship while the first is held up.
func (t *tableLanes) lag(n int, now time.Time) (lag time.Duration) {
	if l := t.lanes[n]; l != nil {
		lag = l.Lag(now)
	}
	if t.scaling.Auto && t.firstLaneHeldUp() {
		lag = max(lag, t.lanes[0].Lag(now))
	}
	return lag
}

func (t *tableLanes) firstLaneHeldUp() bool { return t.loads[0].HeldUp }

// setProducer records where a producer's last rows wait.
func (t *tableLanes) setProducer(producer producerID, last journal.Ticket) {
	t.forgetProducer(producer)
	t.producers[producer] = last
	t.loads[last.Lane].Producers++
}

func (t *tableLanes) forgetProducer(producer producerID) {
	if last, waits := t.producers[producer]; waits {
		t.loads[last.Lane].Producers--
		delete(t.producers, producer)
	}
}

func (t *tableLanes) statuses() []journal.LaneStatus {
	statuses := []journal.LaneStatus{}
	for _, lane := range t.lanes {
		if lane != nil {
			statuses = append(statuses, lane.status())
		}
	}
	return statuses
}

func (t *tableLanes) advice() string { return t.scaling.Advice(t.channels, t.statuses()) }

// Advice implements budget.Reclaimer.
func (j *Journal) Advice(name table.Name) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t := j.tables[name]; t != nil {
		return t.advice()
	}
	return ""
}

// A barrier keeps an entry back until another lane has committed its producer's earlier rows.
type barrier struct {
	lane *lane // nil if there is none
	end  int64
}

func (b barrier) holds() bool { return b.lane != nil && b.lane.Cursor.EndRow < b.end }

// markRead takes entries out of the lane's backlog, unless they were read before.
func (l *lane) markRead(entries []*entry) {
	load := &l.group.loads[l.number]
	for _, e := range entries {
		if e.Offset.EndRow > l.readTo {
			load.UnreadBytes -= int64(e.Len())
			l.readTo = e.Offset.EndRow
		}
	}
}

func (l *lane) FirstLaneHeldUp(context.Context) (bool, error) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	return l.group.firstLaneHeldUp(), nil
}

// GiveBack drops the channel, since no other process has a use for its offset.
func (l *lane) GiveBack(ctx context.Context, drop func(context.Context) error) {
	err := drop(ctx)
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	if err != nil { // The drop may still arrive, and must not erase the next channel's offset.
		l.channel = journal.ChannelName(channelPrefix, l.journal.instance+"-"+journal.NewNonce(), l.number)
	}
	l.LaneState = journal.LaneState{Cursor: l.Cursor, Tail: l.Tail}
	l.givenBack = l.Cursor.EndRow
}
