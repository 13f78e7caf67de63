// Package router takes a request whose rows go to several tables: by a route, by Segment's
// warehouse layout, or as a database's changes. It splits the request into a batch for each
// table, takes those through the stages of ingest, and sums their receipts. It knows nothing
// of HTTP, or of how a row is checked or stored.
package router

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/changelog"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/provision"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/status"
	"github.com/snowgate/snowgate/internal/table"
)

// Options are the parts of a Router. Those that the Gateway has too must be the same.
type Options struct {
	Gateway     *ingest.Gateway
	Schemas     *schema.Cache
	DDL         *schema.DDLRunner
	Journal     journal.Journal
	Budget      *budget.Budget
	ChangeLogs  *changelog.Picker
	EventTables *provision.EventTables
	Incidents   *status.Incidents
	Logger      *slog.Logger
}

// A Router ingests requests whose rows go to several tables. The tables' batches share one
// batch id. It is safe for concurrent use.
type Router struct {
	opts           Options
	durable        journal.DurableJournal // the journal, if it is one
	warnedUnlisted warnedTables
	warnedRenamed  warnedTables
}

// New returns a router.
func New(o Options) *Router {
	durable, _ := o.Journal.(journal.DurableJournal)
	return &Router{opts: o, durable: durable}
}

// A Request is rows for several tables from one request. It has a Route or Routed.
type Request struct {
	// Batch has what the tables' batches share. Its Table and Offset are not used,
	// and Key needs a Route. Its Body is not nil, and its reservation pays for the receipt.
	ingest.Batch
	// Route picks the table for each row of Body, or for each of Events.
	Route *route.Route
	// Routed are rows whose source has picked their tables.
	Routed []Event

	// Covers reports whether the origin may write to a table. Nil covers all.
	Covers func(table.Name) bool
	// Admit, unless nil, counts the request among those that wait on a table, until leave
	// is called. Its context ends if there are too many of them.
	Admit func(context.Context, table.Name) (_ context.Context, leave func())
}

// An Event is one row of an event, which may have others for other tables.
type Event struct {
	ingest.Event
	Table table.Name
	Index int // of the event, in its request
	// Fallback is stored if Table is missing and cannot be created, or takes no rows. It
	// then replaces any row that the event has for the same table. Without one, such a
	// table fails the request. Its own Index and Fallback are not used.
	Fallback *Event
}

func sortByIndex(events []Event) {
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Index, b.Index) })
}

// Ingest is Gateway.Ingest for all the tables at once. If one fails, the others are stored
// all the same, and the error has Unknown set. The ids of events, or the request's key,
// let a retry complete it and repeat nothing.
func (r *Router) Ingest(ctx context.Context, b *Request) (*ingest.Receipt, error) {
	q := r.newRouting(b)
	if err := q.split(); err != nil {
		return nil, err
	}
	return q.ingest(ctx)
}

// Refused is Gateway.Refused, for a batch whose Table is its route's template.
func (r *Router) Refused(b *ingest.Batch, err error) { r.opts.Gateway.Refused(b, err) }
