package router

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/changelog"
	"github.com/snowgate/snowgate/internal/table"
)

// IngestChanges sends the changes that a database has captured (CDC) to their log tables,
// one for each table of the database. A change without a route goes to defaultLog. If a
// log fails, the sender repeats them all, and their ids keep any from landing twice. Of b
// it uses Origin, Body and Admit.
func (r *Router) IngestChanges(ctx context.Context, b *Request, defaultLog table.Name, decoded *cdc.Decoded) (*ingest.Receipt, error) {
	b.OnError, b.Changes = ingest.DeadLetter, true
	groups, withoutLog, err := r.opts.ChangeLogs.Pick(ctx, b.Origin, decoded.Changes, defaultLog, b.Body.Reservation())
	if err != nil {
		return nil, err
	}
	q := r.newRouting(b)
	q.parts = q.partsOf(groups)
	receipt, err := q.ingest(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.opts.ChangeLogs.RecordSnapshots(ctx, groups); err != nil {
		return nil, err
	}
	for _, g := range groups {
		if route := g.Changes[0].Route; route != nil && g.Log != route.DefaultLogName() {
			r.warnOfLongerName(ctx, receipt, b.Origin, route, g.Log)
		}
	}
	receipt.Filtered += decoded.Filtered + withoutLog
	if decoded.Undecoded != "" {
		receipt.Warn("encoding_unknown", decoded.Undecoded)
	}
	for upstream := range decoded.Unlisted {
		if name, first := r.warnedUnlisted.add(b.Origin, upstream); first {
			r.opts.Logger.WarnContext(ctx, "a table's changes are dropped, because its source does not list it under tables", "source", b.Origin, "table", name)
		}
	}
	return receipt, nil
}

// partsOf joins the changes without an owner to any others for the same log, so that its
// rows and letters keep the order of the request.
func (q *routing) partsOf(groups []*changelog.Group) (parts []*part) {
	byLog := map[table.Name]*part{}
	for _, g := range groups {
		p := byLog[g.Log]
		if p == nil || p.batch.SourceTable != "" && g.Owner != "" {
			p = q.newPart(g.Log)
			byLog[g.Log] = p
			parts = append(parts, p)
		}
		p.batch.SourceTable = cmp.Or(p.batch.SourceTable, g.Owner)
		p.err = cmp.Or(p.err, g.Err)
		if route := g.Changes[0].Route; route != nil && route.Routing != nil {
			p.batch.Part.Route = route.Routing.Route
		}
		for _, change := range g.Changes {
			event := ingest.Event{Row: change.Row, ID: change.ID, Declared: change.Declared, Builder: change}
			p.events = append(p.events, Event{Event: event, Table: g.Log, Index: change.Index})
		}
		sortByIndex(p.events)
	}
	return parts
}

// warnOfLongerName tells the sender each time, and the operator once.
func (r *Router) warnOfLongerName(ctx context.Context, receipt *ingest.Receipt, origin string, route *cdc.Route, log table.Name) {
	name, first := r.warnedRenamed.add(origin, route.SourceTable)
	if first {
		r.opts.Logger.WarnContext(ctx, "a table's changes go to a log with a longer name, because the usual one is taken", "source", origin, "table", name, "log", log.String())
	}
	receipt.Warn("source_tables_mixed", fmt.Sprintf("the changes of %s go to %s, because %s is taken", name, log, route.DefaultLogName()))
}

// maxWarnedTables bounds the memory of a warnedTables, and so the lines that it lets through.
const maxWarnedTables = 10_000

// warnedTables remembers which tables of a source a warning has been logged for.
type warnedTables struct {
	mu   sync.Mutex
	seen map[[2]string]bool
}

// add returns a table's name for the warning, and whether that is yet to be logged.
func (l *warnedTables) add(origin string, upstream cdc.SourceTable) (name string, first bool) {
	name = fmt.Sprintf("%.300s", upstream)
	key := [2]string{origin, name}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[key] || len(l.seen) == maxWarnedTables {
		return name, false
	}
	if l.seen == nil {
		l.seen = map[[2]string]bool{}
	}
	l.seen[key] = true
	return name, true
}
