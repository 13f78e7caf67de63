package router

import (
	"context"
	"slices"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// checkOrDivert is the first check of a part that is no fallback. Events that cannot have
// the part's table are diverted to their fallbacks.
func (q *routing) checkOrDivert(ctx context.Context, p *part) {
	defer q.firstChecks.Done()
	canFallBack := q.Route != nil && len(p.events) > 0 && p.events[0].Fallback != nil
	if canFallBack && p.refusal == nil {
		p.err = q.divertRedelivered(ctx, p)
	}
	q.checkUnlessRepeat(ctx, p)
	if p.refusal != nil || p.err != nil {
		q.divert(p)
	}
}

// divertRedelivered sends the events that the route's catch-all table already has back there,
// where they count as duplicates. No pin covers those that it took before there was a route.
func (q *routing) divertRedelivered(ctx context.Context, p *part) error {
	known, err := q.opts.Journal.Lookup(ctx, q.lookupRequest(q.Route.CatchAll(), p.events))
	if err != nil || len(known.Indexes) == 0 {
		return err
	}
	checker := q.opts.Schemas.TemplateChecker(p.table)
	for _, e := range p.takeEvents(known.Indexes) {
		p.divertEvent(e, checker)
	}
	return nil
}

// lookupRequest returns the request that looks up the ids of events in a table.
func (q *routing) lookupRequest(name table.Name, events []Event) *journal.AppendRequest {
	settings := q.opts.Schemas.Settings()
	request := &journal.AppendRequest{
		Table:        name,
		Meta:         row.Meta{Origin: q.Origin},
		MustKeep:     true,
		DedupeWindow: settings.Table(name).DedupeWindow,
		AckTimeout:   settings.AckTimeout,
	}
	for _, e := range events {
		request.IDs = append(request.IDs, journal.NewRowID([]byte(e.ID)))
	}
	return request
}

// takeEvents removes the events at some positions, which are in order, and returns them.
func (p *part) takeEvents(positions []int) (taken []Event) {
	for _, i := range positions {
		taken = append(taken, p.events[i])
	}
	p.events = journal.DeleteIndexes(p.events, positions)
	return taken
}

// divert takes the events that have a fallback out of a part whose table has not judged them.
func (q *routing) divert(p *part) {
	p.mayAcceptRetry = p.err != nil && !q.lacksEventTable(p)
	var checker *row.Checker
	if p.batch.Part.EventTable == nil && p.refusal != nil && p.events != nil {
		checker = q.opts.Schemas.TemplateChecker(p.table)
	}
	var left []Event
	for _, e := range p.events {
		if e.Fallback == nil {
			left = append(left, e)
		} else {
			p.divertEvent(e, checker)
		}
	}
	if len(left) < len(p.events) && p.refusal != nil {
		p.events = left
		p.setEvents()
	}
}

// divertEvent applies the masks and filters of checker, unless it is nil.
func (p *part) divertEvent(e Event, checker *row.Checker) {
	fallback := Event{Event: e.Fallback.Event, Table: e.Fallback.Table, Index: e.Index}
	if checker != nil && !fallback.MaskAndFilter(checker) {
		p.filtered++
		return
	}
	p.diverted = append(p.diverted, fallback)
}

// takeFallbacks adds the events that were diverted to a part. It leaves out those that their
// own table may still take, since their ids would make duplicates of the fallbacks that come later.
func (q *routing) takeFallbacks(p *part) {
	replaced := map[int]bool{}
	var taken []Event
	for _, other := range q.parts {
		for _, e := range other.diverted {
			if e.Table != p.table {
				continue
			}
			replaced[e.Index] = true
			if !other.mayAcceptRetry {
				taken = append(taken, e)
			}
		}
	}
	p.events = append(slices.DeleteFunc(p.events, func(e Event) bool { return replaced[e.Index] }), taken...)
	sortByIndex(p.events)
}
