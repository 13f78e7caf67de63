package router

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	// maxRoutedTables bounds the tables that a route finds in one request.
	maxRoutedTables = 200
	// splitRowBytes is the memory of a row's place in its body and in its part.
	splitRowBytes = 64
)

// split makes the parts. After an error there are none, and the body is freed.
func (q *routing) split() error {
	maxRows := q.opts.Schemas.Settings().MaxRows
	err := q.checkCatchAll()
	switch {
	case err != nil:
	case q.Route == nil:
		q.group(q.Routed)
	case len(q.Events) > maxRows:
		err = ingest.ErrTooManyRows(maxRows)
	case q.Events != nil:
		q.group(q.routeEvents())
	default:
		err = q.splitBody(maxRows)
	}
	if err == nil {
		err = q.refuseUncovered()
	}
	if err != nil {
		q.Body.Free()
		q.noteRefusal(err)
	}
	return err
}

// noteRefusal notes, for the gateway's health, that the request failed before any table saw it.
func (q *routing) noteRefusal(err error) {
	if q.Route != nil {
		q.Refused(&ingest.Batch{Table: q.Route.Template.Name(), DryRun: q.DryRun}, err)
	}
}

// checkCatchAll refuses a sender that reads no receipt, unless it may write to the
// table that keeps the rows without one.
func (q *routing) checkCatchAll() error {
	if q.Route == nil || q.OnError != ingest.DeadLetter || q.covers(q.Route.CatchAll()) {
		return nil
	}
	return problem.Errorf(problem.Forbidden, "on_error=dead_letter keeps the rows that reach no table with %s, which this key does not cover; add it to keys.%s.tables",
		q.Route.CatchAll(), q.Origin)
}

func (q *routing) covers(name table.Name) bool { return q.Covers == nil || q.Covers(name) }

// partOf returns a table's part, which it adds if need be.
func (q *routing) partOf(name table.Name) *part {
	p := q.byTable[name]
	if p == nil {
		p = q.newPart(name)
		if name == (table.Name{}) {
			p.refusal = q.Route.NoRoute()
		}
		q.byTable[name] = p
		q.parts = append(q.parts, p)
	}
	return p
}

// A valueCache has the parts of a body's first values. A few are quicker to search than to hash.
type valueCache []cachedValue

type cachedValue struct {
	text []byte
	part *part
}

const maxCachedValues = 32

func (c valueCache) find(text []byte) *part {
	for i := range c {
		if bytes.Equal(c[i].text, text) {
			return c[i].part
		}
	}
	return nil
}

func (q *routing) splitBody(maxRows int) error {
	body := q.Body.B
	var spans []row.Span
	var owners []*part
	cache := make(valueCache, 0, maxCachedValues)
	err := q.Route.Split(body, q.NDJSON, func(span row.Span, value []byte) error {
		if len(spans) == maxRows {
			return ingest.ErrTooManyRows(maxRows)
		}
		if len(spans) == cap(spans) {
			// The first row suggests how many there are.
			more := min(max(len(spans)/2, min(len(body)/span.Len()*9/8, 4096), 1), maxRows)
			if err := q.Body.Reservation().Grow(more * splitRowBytes); err != nil {
				return err
			}
			spans = slices.Grow(spans, more)
			owners = slices.Grow(owners, more)
		}
		p := cache.find(value)
		if p == nil {
			name := q.Route.Table(value)
			isUsable := name != table.Name{}
			if !isUsable && span.IsObject(body) {
				name = q.Route.Default
			}
			p = q.partOf(name)
			if len(q.parts) > maxRoutedTables {
				return problem.Errorf(problem.BatchTooLarge, "the rows name more than %d tables; send smaller batches, and see that %s has few values", maxRoutedTables, q.Route.By)
			}
			if isUsable && len(cache) < maxCachedValues {
				cache = append(cache, cachedValue{value, p})
			}
		}
		p.batch.Part.Size += span.Len() + len("\n")
		p.spanCount++
		spans = append(spans, span)
		owners = append(owners, p)
		return nil
	})
	if err != nil {
		return ingest.AsInvalidBody(err)
	}
	indexes := make([]int, len(spans))
	for _, p := range q.parts {
		p.batch.Part.Text, p.batch.Part.Spans = body, spans
		p.batch.Part.Indexes = indexes[:0:p.spanCount]
		indexes = indexes[p.spanCount:]
	}
	for i, p := range owners {
		p.batch.Part.Indexes = append(p.batch.Part.Indexes, i)
	}
	return nil
}

// routeEvents gives the route's catch-all table to each event that has, or turns out to have,
// no other table. Its sender could do nothing about a row error.
func (q *routing) routeEvents() []Event {
	catchAll := q.Route.CatchAll()
	routed := make([]Event, len(q.Events))
	tables := map[table.Name]bool{}
	for i, event := range q.Events {
		e := Event{Event: event, Index: i, Table: q.Route.Table(q.Route.ValueOfEvent(event.Row))}
		switch {
		case e.Table == table.Name{} && row.IsObject(e.Row):
			e.Table = catchAll
		case e.Table != table.Name{} && e.Table != catchAll:
			e.Fallback = &Event{Event: event, Table: catchAll}
			if len(tables) < maxRoutedTables {
				tables[e.Table] = true
			}
			if !tables[e.Table] {
				q.partOf(e.Table).refusal = &row.Error{Code: row.TooManyTables, Message: "the request names too many tables"}
			}
		}
		routed[i] = e
	}
	return routed
}

// group keeps the order of the events within each part.
func (q *routing) group(events []Event) {
	for _, e := range events {
		p := q.partOf(e.Table)
		p.events = append(p.events, e)
		if e.Fallback != nil {
			q.partOf(e.Fallback.Table).isFallback = true
		}
	}
}

// refuseUncovered makes row errors for the tables that the origin may not write to. If that
// is all of them, the key is the wrong one.
func (q *routing) refuseUncovered() error {
	var uncovered int
	for _, p := range q.parts {
		if p.refusal == nil && !q.covers(p.table) {
			uncovered++
			p.refusal = &row.Error{Code: row.Forbidden, Message: fmt.Sprintf("this key does not cover %s; add it to keys.%s.tables", q.Route.ShownName(p.table), q.Origin)}
		}
	}
	if uncovered == 0 || uncovered < len(q.parts) || q.OnError == ingest.DeadLetter {
		return nil
	}
	return &problem.Error{Code: problem.Forbidden, Message: q.parts[0].refusal.Message}
}

// fallbacksLast returns the parts so that none comes before those that it waits for.
func fallbacksLast(parts []*part) []*part {
	rank := func(p *part) int {
		if p.isFallback {
			return 1
		}
		return 0
	}
	parts = slices.Clone(parts)
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(rank(a), rank(b)) })
	return parts
}
