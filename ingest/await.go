package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

// A Pending is a batch that has been submitted. It keeps neither the Batch nor its body.
type Pending struct {
	gateway  *Gateway
	view     *schema.View
	stored   storedBatch
	sent     int      // rows
	siblings []string // the sibling columns that they fill

	ack        Ack
	ackTimeout time.Duration
	onError    OnError
	dryRun     bool
}

// NewPending returns the Pending for a result that the caller has already, such as one from
// an earlier request.
func (g *Gateway) NewPending(b *Batch, view *schema.View, result journal.AppendResult) Pending {
	return Pending{
		gateway:    g,
		view:       view,
		stored:     storedBatch{AppendResult: result},
		ack:        b.Ack,
		ackTimeout: g.opts.Schemas.Settings().AckTimeout,
		onError:    b.OnError,
		dryRun:     b.DryRun,
	}
}

// Table returns the table that has the batch's rows or letters.
func (p *Pending) Table() table.Name { return p.view.Name }

// Result returns the journal's answer, from which Await makes the receipt.
func (p *Pending) Result() *journal.AppendResult { return &p.stored.AppendResult }

// Ticket returns where the accepted rows went, if any were stored.
func (p *Pending) Ticket() (_ journal.Ticket, hasRows bool) {
	return p.stored.Ticket, p.stored.Verdicts.Accepted > 0 && !p.dryRun
}

// Await waits as the batch's Ack says, for up to limits.ack_timeout from now, and returns
// its receipt, which has no StatusURL. It may be called again, also after an error.
func (p *Pending) Await(ctx context.Context) (*Receipt, error) {
	state, err := p.state(ctx)
	if err != nil {
		return nil, err
	}
	return p.receipt(state), nil
}

// state returns the state for the receipt.
func (p *Pending) state(ctx context.Context) (journal.State, error) {
	if p.dryRun {
		return journal.None, nil
	}
	g, stored := p.gateway, p.stored
	if g.durable != nil && g.needsCommit(&stored, p.ack) && (stored.KnownOffset || stored.Verdicts.Duplicates > 0) {
		// The journal does not record where the first copies of these rows are, so
		// the reply waits for all that is in the lanes now.
		lanes, err := g.opts.Journal.Lanes(ctx, p.view.Name)
		volatile := !g.isDurable(&stored)
		switch {
		case err != nil && volatile:
			return "", problem.WithUnknownOutcome(err)
		case err != nil:
			return journal.Durable, nil //nolint:nilerr // That much is true, as after a time-out.
		}
		stored.otherTickets = slices.Concat(stored.otherTickets, journal.LaneEnds(p.view.Name, lanes, volatile))
	}
	quarantined, err := p.quarantineLaneEnds(ctx)
	if err != nil {
		return "", problem.WithUnknownOutcome(err)
	}
	stored.otherTickets = slices.Concat(stored.otherTickets, quarantined)
	deadline := time.Now().Add(p.ackTimeout)
	state, err := g.await(ctx, stored, p.ack, p.ackTimeout)
	if err == nil && p.onError == DeadLetter && (state == journal.Unconfirmed || len(quarantined) > 0) {
		err = p.awaitSuspects(ctx, &stored, deadline)
	}
	switch {
	case err != nil:
		return "", err
	case stored.Verdicts.Accepted == 0 && (state != journal.Durable || p.ack != AckCommitted):
		return journal.None, nil
	case state == journal.Committed && (p.view.Elastic() || g.opts.Schemas.Elastic(p.view.Name)):
		return journal.Durable, nil // Snowflake has the rows, and does not say when they land.
	}
	return state, nil
}

// isDurable reports whether a stored batch would survive a crash before its commit.
func (g *Gateway) isDurable(stored *storedBatch) bool {
	isVolatile := func(t journal.Ticket) bool { return t.Volatile }
	return g.durable != nil && !stored.Ticket.Volatile && !slices.ContainsFunc(stored.otherTickets, isVolatile)
}

// needsCommit reports whether nothing short of Snowflake's commit is what ack asks for.
func (g *Gateway) needsCommit(stored *storedBatch, ack Ack) bool {
	return ack == AckCommitted || ack != AckBuffered && !g.isDurable(stored)
}

// await returns once the stored rows, and the rows that the batch repeats, have
// the state that ack asks for.
func (g *Gateway) await(ctx context.Context, stored storedBatch, ack Ack, timeout time.Duration) (journal.State, error) {
	switch {
	case len(stored.otherTickets)+stored.Verdicts.Accepted == 0:
		return journal.None, nil
	case g.needsCommit(&stored, ack):
		return g.awaitCommit(ctx, stored, timeout)
	case stored.KnownKey && stored.Verdicts.Accepted > 0:
		return g.opts.Journal.State(ctx, stored.Ticket)
	case g.isDurable(&stored):
		return journal.Durable, nil
	}
	return journal.Buffered, nil
}

func (g *Gateway) awaitCommit(ctx context.Context, stored storedBatch, timeout time.Duration) (journal.State, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, ticket := range stored.tickets() {
		state, err := g.opts.Journal.Await(ctx, ticket)
		if err == nil && state == journal.Buffered {
			err = &problem.Error{Code: problem.AckTimeout, Unknown: true, Message: fmt.Sprintf(
				"Snowflake has not committed batch %s, and may still do so: limits.ack_timeout has passed, or its table is stuck; retry with the same Idempotency-Key, or rows may repeat", stored.BatchID)}
		}
		if state != journal.Committed {
			return state, err
		}
	}
	return journal.Committed, nil
}
