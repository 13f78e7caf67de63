// Package ingest is the write path. It takes a batch for one table through three stages:
//
//   - Gateway.Check gives each row its verdict, and evolves a table that lacks columns.
//   - Checked.Store appends the good rows to the journal, and keeps the bad ones.
//   - Pending.Await waits for their commit, and returns the receipt.
//
// Gateway.Ingest runs all three. Rows are checked against a schema.View: a table's cached
// columns and its settings. A letter is a dead letter, and a ticket is the place of a batch's
// rows in the journal. A row is rejected, while a whole batch is refused.
//
// The package knows nothing of HTTP, Redis or Snowflake's protocol, of how a request is split
// among tables, or of how stored rows are shipped.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/snowgate/snowgate/internal/batchstatus"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/provision"
	"github.com/snowgate/snowgate/internal/quarantine"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/status"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/tail"
)

// Options are the parts of a Gateway.
type Options struct {
	Schemas    *schema.Cache
	DDL        *schema.DDLRunner
	Journal    journal.Journal     // it may be a journal.DurableJournal too
	Letters    journal.DeadLetters // where Journal keeps them; nil if nowhere
	Quarantine *quarantine.Writer
	Latest     *provision.Reconciler
	ChangeLogs *provision.ChangeLogs
	Incidents  *status.Incidents
	Tail       *tail.Hub
	Logger     *slog.Logger
	Observer   Observer
}

// An Observer is told what becomes of batches. It must be safe for concurrent use, and
// never wait. It hears only of tables that exist or may be created.
type Observer interface {
	// TraceOf returns the trace of the request that ctx belongs to.
	TraceOf(ctx context.Context) journal.Trace
	// BatchStored follows the store of a batch of so many bytes. It follows neither a
	// dry run nor the repeat of a batch under its key or offset.
	BatchStored(name table.Name, origin string, v journal.Verdicts, bytes int)
	// LettersLost counts rejected rows that found no room, or no store.
	LettersLost(name table.Name, n int)
	// LettersReplayed counts dead letters whose rows have entered a lane.
	LettersReplayed(name table.Name, n int)
}

// A Gateway takes batches. It is safe for concurrent use, and refuses a request with
// a *problem.Error.
type Gateway struct {
	opts    Options
	durable journal.DurableJournal // the journal, if it is one

	// intake is read-locked around each store, so that none is under way when
	// StopIntake returns.
	intake   sync.RWMutex
	draining atomic.Bool
}

// New returns a gateway. Its rows reach Snowflake once a shipper pool runs on the
// same journal.
func New(o Options) *Gateway {
	durable, _ := o.Journal.(journal.DurableJournal)
	return &Gateway{opts: o, durable: durable}
}

// Ready returns nil if the gateway takes batches. Snowflake has no say in it:
// if it is down, it is down for every replica.
func (g *Gateway) Ready(ctx context.Context) error {
	if g.draining.Load() {
		return problem.ShuttingDown()
	}
	return g.opts.Journal.Ready(ctx)
}

// Draining reports whether StopIntake has been called.
func (g *Gateway) Draining() bool { return g.draining.Load() }

// StopIntake refuses batches from now on. Those that wait go on waiting.
func (g *Gateway) StopIntake() {
	g.intake.Lock()
	defer g.intake.Unlock()
	g.draining.Store(true)
}

// Ingest submits a batch and awaits it.
func (g *Gateway) Ingest(ctx context.Context, b *Batch) (*Receipt, error) {
	pending, err := g.Submit(ctx, b)
	if err != nil {
		return nil, err
	}
	receipt, err := pending.Await(ctx)
	if err != nil {
		return nil, err
	}
	if ticket, hasRows := pending.Ticket(); hasRows {
		receipt.StatusURL = batchstatus.Ref{BatchID: receipt.BatchID, Tickets: []journal.Ticket{ticket}}.URL()
	}
	return receipt, nil
}

// Submit checks a batch and stores its good rows, behind those of earlier calls with the
// same producer. They are on their way whether or not the caller awaits them. After an
// error the batch has no verdicts. Once ctx has ended, Submit takes only a batch that
// needs no wait.
func (g *Gateway) Submit(ctx context.Context, b *Batch) (Pending, error) {
	pending, err := g.submit(ctx, b)
	err = g.awaitOffsetInError(ctx, b, err)
	switch {
	case b.DryRun, errors.Is(context.Cause(ctx), context.Canceled): // Neither says anything of the table.
	case err != nil:
		g.opts.Incidents.BatchRefused(b.Table, err)
	default:
		g.opts.Incidents.BatchStored(b.Table, &pending.stored.Verdicts)
	}
	return pending, err
}

func (g *Gateway) submit(ctx context.Context, b *Batch) (Pending, error) {
	defer b.Body.Free()
	switch {
	case g.draining.Load():
		return Pending{}, problem.ShuttingDown()
	case b.Offset != nil && g.durable == nil:
		return Pending{}, errNeedsRedis("offset")
	}
	checked, err := g.Check(ctx, b)
	if err != nil {
		if pending, known := g.FirstAnswer(ctx, b); known {
			return pending, nil
		}
		return Pending{}, err
	}
	defer checked.Free()
	return checked.Store(ctx)
}

// Refused notes, for the table's health, that a batch was refused before Submit.
func (g *Gateway) Refused(b *Batch, err error) {
	if !b.DryRun {
		g.opts.Incidents.BatchRefused(b.Table, err)
	}
}

// RefusedUnverified is Refused for a request to a source whose sender was not yet known.
func (g *Gateway) RefusedUnverified(name table.Name, err error) {
	g.opts.Incidents.BodyRefused(name, err)
}
