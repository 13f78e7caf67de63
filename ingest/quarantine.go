package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/quarantine"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
)

// hasLetters reports whether a table's rejected rows become dead letters, room permitting.
func (g *Gateway) hasLetters(view *schema.View) bool {
	return g.opts.Letters != nil && view.Settings.DeadLetters
}

// canKeep reports whether the settings give the batch's rejected rows a place. The
// quarantine is only for rows of which no receipt is read. dead_letters: false may mean
// that bad rows must be stored nowhere, so such a table has to ask for it. A pulled record
// need not, since its row there can be its position alone.
func (c *batchCheck) canKeep(view *schema.View) bool {
	mode := view.Settings.Quarantine
	hasQuarantine := mode == schema.QuarantineOn || mode == schema.QuarantineAuto && (view.Settings.DeadLetters || c.batch.isPulled())
	return c.gateway.hasLetters(view) || c.batch.OnError == DeadLetter && hasQuarantine
}

// storeOrQuarantine is store, with the quarantine for letters that must be kept and have
// no other place, or only one that a crash of Redis would empty.
//
// The quarantine goes first, so that its failure leaves no good row for a retry to repeat.
func (g *Gateway) storeOrQuarantine(ctx context.Context, b *Checked) (storedBatch, error) {
	if !b.MustKeep || len(b.Verdicts.Errors) == 0 {
		return g.store(ctx, b)
	}
	hasLetters := g.hasLetters(b.View)
	q := quarantineStep{gateway: g, batch: b}
	if hasLetters && g.opts.Quarantine.NeedsCopy(ctx, b.Table) {
		if err := q.writeCopy(ctx); err != nil {
			return storedBatch{}, err
		}
	}

	var stored storedBatch
	var lettersErr error
	if hasLetters {
		stored, lettersErr = g.store(ctx, b)
		if lettersErr == nil && stored.Ticket.Volatile { // Redis may have become volatile only now.
			if err := q.writeCopy(ctx); err != nil {
				return storedBatch{}, problem.WithUnknownOutcome(err)
			}
		}
		stored.otherTickets = slices.Concat(stored.otherTickets, q.tickets)
		if !g.isRefusedForLetters(lettersErr) {
			return stored, lettersErr
		}
	}

	earlier := stored.otherTickets
	err := q.write(ctx, false)
	if errors.Is(err, quarantine.ErrUnavailable) {
		return storedBatch{}, errNotKept(b.Verdicts.Errors[0], lettersErr, err)
	}
	if err != nil {
		return storedBatch{}, err
	}
	b.Letters = nil
	b.Verdicts.Errors = b.quarantinedErrors()
	stored, err = g.store(ctx, b)
	stored.otherTickets = slices.Concat(earlier, stored.otherTickets, q.tickets)
	return stored, err
}

// A quarantineStep puts a batch's bad rows into the quarantine, at most once.
type quarantineStep struct {
	gateway *Gateway
	batch   *Checked

	ran     bool
	tickets []journal.Ticket
	err     error
}

// writeCopy is write for rows that are also to be dead letters. Without a quarantine, the
// letters are enough.
func (q *quarantineStep) writeCopy(ctx context.Context) error {
	err := q.write(ctx, true)
	if err == nil {
		q.batch.Letters = journal.WithOtherRecord(q.batch.Letters)
	}
	if errors.Is(err, quarantine.ErrUnavailable) {
		return nil
	}
	return err
}

func (q *quarantineStep) write(ctx context.Context, isCopy bool) error {
	if !q.ran {
		q.ran = true
		q.tickets, q.err = q.gateway.appendToQuarantine(ctx, q.batch, isCopy)
	}
	return q.err
}

// isRefusedForLetters reports whether the journal refused a batch only for its letters.
func (g *Gateway) isRefusedForLetters(err error) bool {
	refusal, ok := errors.AsType[*problem.Error](err)
	// A journal in memory is never down, but the store of its letters can be.
	return ok && (refusal.Code == problem.DeadLettersFull || refusal.Code == problem.JournalDown && g.durable == nil)
}

// appendToQuarantine adds nothing for a batch that the journal has stored before, or will
// refuse for its key or offset.
func (g *Gateway) appendToQuarantine(ctx context.Context, b *Checked, isCopy bool) ([]journal.Ticket, error) {
	batch := quarantine.Batch{Table: b.Table, Letters: b.Letters, Awaited: b.Awaited, Copy: isCopy}
	if b.Key != "" || b.Offset != nil {
		batch.Key = b.quarantineKey()
		known, err := g.opts.Journal.Lookup(ctx, &b.AppendRequest)
		if err != nil {
			return nil, err
		}
		if known.Repeat != nil {
			return g.ticketsOfRepeat(ctx, batch, known.Repeat.Verdicts.Errors, b.Verdicts.Errors), nil
		}
	}
	if name := b.Table.Quarantine(); g.opts.Journal.Blocked(name) && (g.durable == nil || g.durable.Volatile(ctx, name)) {
		return nil, errBlocked(name)
	}
	return g.opts.Quarantine.Append(ctx, batch)
}

// ticketsOfRepeat asks the quarantine where a repeated batch's bad rows lie, which it knows
// if they are the same rows. A repeat gets its first answer even if that fails.
func (g *Gateway) ticketsOfRepeat(ctx context.Context, batch quarantine.Batch, first, current []journal.RowError) []journal.Ticket {
	if !slices.EqualFunc(first, current, func(a, b journal.RowError) bool { return a.Index == b.Index }) {
		return nil
	}
	tickets, _ := g.opts.Quarantine.Append(ctx, batch)
	return tickets
}

// quarantinedErrors returns the row errors as they are once their rows are quarantined.
func (b *Checked) quarantinedErrors() []journal.RowError {
	rowErrors := b.Verdicts.WithoutLetters().Errors
	for i := range rowErrors {
		rowErrors[i].Quarantined = true
	}
	return rowErrors
}

// quarantineKey is the same for a retry, unless the table has changed and other rows are bad.
func (b *Checked) quarantineKey() string {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%q %q %q %x", b.Origin, b.Key, b.Producer, b.Digest)
	if b.Offset != nil {
		_, _ = fmt.Fprint(h, " at ", *b.Offset)
	}
	for _, e := range b.Verdicts.Errors {
		_, _ = fmt.Fprint(h, " ", e.Index)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

// quarantineLaneEnds returns what a repeated batch must wait for beside its own rows. Its
// first answer does not say where in the quarantine its bad rows lie.
func (p *Pending) quarantineLaneEnds(ctx context.Context) ([]journal.Ticket, error) {
	g, stored := p.gateway, &p.stored
	if !stored.isRepeat() || stored.Verdicts.Rejected == 0 || p.onError != DeadLetter || !g.needsCommit(stored, p.ack) {
		return nil, nil
	}
	name := p.view.Name.Quarantine()
	lanes, err := g.opts.Journal.Lanes(ctx, name)
	return journal.LaneEnds(name, lanes, !g.isDurable(stored)), err
}

// awaitSuspects waits until the rows that Snowflake may have dropped from a batch are dead
// letters or committed to the quarantine, unless the journal keeps them safe until then.
func (p *Pending) awaitSuspects(ctx context.Context, stored *storedBatch, deadline time.Time) error {
	g := p.gateway
	if g.isDurable(stored) {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	isUnsafe := func(t journal.Ticket) bool { return !g.opts.Journal.AwaitKept(ctx, t) }
	if !slices.ContainsFunc(stored.tickets(), isUnsafe) {
		name := p.view.Name.Quarantine()
		lanes, err := g.opts.Journal.Lanes(ctx, name)
		all := journal.LaneEnds(name, lanes, true)
		for i := range all {
			all[i].From = 0 // Snowflake may have refused any, and they are then sent again.
		}
		if err == nil && !slices.ContainsFunc(all, isUnsafe) {
			return nil
		}
	}
	return &problem.Error{Code: problem.EventNotKept, Unknown: true,
		Message: "Snowflake dropped rows that travelled with these, and they are not safe among the dead letters or in the quarantine; send them again"}
}

// errNotKept refuses a batch when one row is bad and nothing can hold it. Its sender reads
// no receipt, so only an error keeps the row from vanishing. lettersErr is why the dead
// letters did not take it, or nil if there are none.
func errNotKept(first journal.RowError, lettersErr, quarantineErr error) *problem.Error {
	if refusal, ok := errors.AsType[*problem.Error](lettersErr); ok {
		both := *refusal
		both.Message += ". Nor can the quarantine take the rows: " + quarantineErr.Error()
		return &both
	}
	if first.Code == row.InvalidJSON { // The message may be of the row that a source made around it.
		first.Message = "it is not valid JSON"
	}
	return &problem.Error{
		Code: problem.EventNotKept,
		Message: fmt.Sprintf("event %d does not fit its table, and nothing was stored: %s. There are no dead letters to keep it in, and no quarantine: %v",
			first.Index, first.Message, quarantineErr),
		Cause: fmt.Errorf("event %d is rejected: %s, column %q; %w", first.Index, first.Code, first.Column, quarantineErr),
	}
}

// errIsQuarantine refuses a sender's rows, which could pass for the gateway's own there.
func errIsQuarantine(view *schema.View) error {
	return problem.Errorf(problem.Forbidden, "%s is a quarantine, which only the gateway writes to; send the rows to the table that it belongs to", view.Name)
}

// refuseQuarantineName keeps a producer from making a table under the name that another's
// quarantine will need. old is nil if the table is missing. A source's table has its name
// from the settings.
func (c *batchCheck) refuseQuarantineName(ctx context.Context, old *schema.View) error {
	schemas := c.gateway.opts.Schemas
	owner, named := c.batch.Table.QuarantineOf()
	if old != nil || !named || c.batch.Events != nil {
		return nil
	}
	if len(schemas.Settings().Table(owner).Template) == 0 {
		_, err := schemas.Get(ctx, c.batch.Origin, owner)
		if errors.Is(err, schema.ErrNoTable) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return problem.Errorf(problem.Forbidden, "%s is the name of the quarantine of %s, so no rows create it; use another name", c.batch.Table, owner)
}
