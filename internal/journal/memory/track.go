package memory

import (
	"context"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/table"
)

// Track implements journal.Tracker.
func (j *Journal) Track(_ context.Context, t journal.Ticket) (journal.Outcome, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	l := j.laneOf(t)
	switch {
	case l == nil:
		return journal.Outcome{State: journal.Unknown}, nil
	case l.Cursor.EndRow < t.To:
		return journal.Outcome{State: journal.Buffered, Pending: true}, nil
	case t.From < max(l.dropped, l.unconfirmed.mergedTo):
		return journal.Outcome{State: journal.Unknown}, nil
	case l.unconfirmed.overlap(t):
		return journal.Outcome{State: journal.Unconfirmed}, nil
	case l.elastic.overlap(t):
		return journal.Outcome{State: journal.Durable}, nil
	}
	return journal.Outcome{State: journal.Committed}, nil
}

// laneOf returns nil unless this journal may have given the ticket.
func (j *Journal) laneOf(t journal.Ticket) *lane {
	lanes := j.tables[t.Table]
	if t.Process != j.process || lanes == nil || t.Lane < 0 || t.Lane >= len(lanes.lanes) {
		return nil
	}
	l := lanes.lanes[t.Lane]
	if l == nil || t.From >= t.To || t.To > l.Tail {
		return nil
	}
	return l
}

// TableDropped implements journal.Tracker.
func (j *Journal) TableDropped(_ context.Context, name table.Name) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t := j.tables[name]; t != nil {
		for _, l := range t.lanes {
			if l != nil {
				l.dropped = l.Cursor.EndRow
			}
		}
	}
	return nil
}

// recordStep notes what Track must know of a step of the lane, which was as before.
func (l *lane) recordStep(before journal.LaneState, status journal.ChannelStatus) {
	from, to := before.Cursor.EndRow, l.Cursor.EndRow
	switch {
	case status.Elastic && to > from:
		l.elastic.add(span{from, to})
	case !status.Elastic && status.Replaces(before.CreatedOn):
		l.dropped = from
		for _, other := range l.group.lanes {
			if other != nil {
				other.dropped = max(other.dropped, other.givenBack)
			}
		}
	}
}
