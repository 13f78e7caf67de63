package deadletter

import (
	"bytes"
	"context"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// A destination is where a replay sends some letters of one origin. Row ids are scoped to both.
type destination struct {
	origin   string
	table    table.Name   // zero if their value names none
	via      *route.Route // that they came through; may be nil
	rerouted bool         // table follows from their value, and need not be the one that keeps them
	covered  bool         // both their origin and the caller may write to table
	events   bool
}

// destinationOf routes a letter again if it lies in the catch-all table of a route that still exists.
func (r *replay) destinationOf(l *journal.Letter) destination {
	to := destination{origin: l.Origin, table: r.table, covered: true, events: l.Event}
	if r.routeOf == nil || l.Route == "" && !l.Event {
		return to
	}
	via, covers := r.routeOf(l.Origin, l.Route)
	to.via = via
	if via == nil || l.Route == "" {
		return to
	}
	to.rerouted = true
	text := l.Row
	if r.fixed != nil {
		text = r.fixed
	}
	valueOf, fallback := via.ValueOfRow, via.Default
	switch {
	case l.Event:
		valueOf, fallback = via.ValueOfEvent, via.CatchAll()
	case l.EventID != journal.RowID{}: // It was pulled.
		fallback = via.CatchAll()
	}
	value := valueOf(text)
	isMasked := via.IsMasked() && len(l.Masks) > 0 && bytes.Equal(value, valueOf(l.Row))
	if isMasked || !row.IsObject(text) {
		return to
	}
	to.table = via.Table(value)
	if to.table == (table.Name{}) {
		to.table = fallback
	}
	to.covered = to.table == r.table || covers(to.table)
	return to
}

// deliver replays letters that have one destination. If a table that their value names cannot
// be had, that is their verdict, or for events the reason to go to the route's catch-all table.
func (r *replay) deliver(ctx context.Context, to destination, letters []journal.Letter) error {
	switch {
	case to.table == table.Name{}:
		return r.fail(ctx, letters, to.via.NoRoute())
	case !to.covered:
		return r.fail(ctx, letters, &row.Error{Code: row.Forbidden,
			Message: "its value names " + to.table.String() + ", which the key that sent it or the one that replays it does not cover; add it to that key's tables"})
	}
	r.refreshSchema(ctx, to)
	err := r.replayInto(ctx, to, letters)
	reason := ingest.RowErrorOf(err, ingest.DeadLetter)
	if reason == nil || !to.rerouted {
		return err
	}
	if to.events && to.table != r.table {
		to.table = r.table
		return r.deliver(ctx, to, letters)
	}
	return r.fail(ctx, letters, reason)
}

// fail gives letters a new reason, unless it is only that of a fix.
func (r *replay) fail(ctx context.Context, letters []journal.Letter, reason *row.Error) error {
	for i := range letters {
		letters[i].Reason = *reason
	}
	r.countFailed(letters)
	if r.fixed != nil && !bytes.Equal(r.fixed, letters[0].Row) {
		return nil
	}
	return r.Store.Update(ctx, r.table, letters)
}
