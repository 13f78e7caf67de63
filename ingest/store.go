package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/quarantine"
	"github.com/snowgate/snowgate/internal/status"
)

// A batch whose ids race with others' gets some attempts, and then more for a while: of
// many that overlap, only one wins each time.
const (
	minStoreAttempts = 8
	storeRaceTimeout = 5 * time.Second
)

// A storedBatch is the journal's answer, and the tickets of earlier rows that the
// batch repeats, which its reply must wait for too.
type storedBatch struct {
	journal.AppendResult
	otherTickets []journal.Ticket
}

// tickets returns those of all rows that the reply waits for.
func (s *storedBatch) tickets() []journal.Ticket {
	if s.Verdicts.Accepted == 0 {
		return s.otherTickets
	}
	return append(slices.Clip(s.otherTickets), s.Ticket)
}

// Store appends the good rows to the journal, keeps the bad ones, and frees the batch's body.
// For a dry run it only finds the duplicates.
func (b *Checked) Store(ctx context.Context) (_ Pending, err error) {
	g, batch, view := b.gateway, b.batch, b.View
	bytes := batch.size()
	batch.Body.Free()

	// Refuse the batch if it cannot be stored as a whole.
	if batch.SourceTable != "" && !view.Draft {
		if err := g.opts.ChangeLogs.Claim(ctx, b.Table, batch.SourceTable); err != nil {
			return Pending{}, err
		}
	}
	pending := g.NewPending(batch, view, journal.AppendResult{})
	pending.sent, pending.siblings = b.Verdicts.Sent(), b.siblings
	if batch.DryRun {
		pending.stored, err = g.dryRun(ctx, b)
		return pending, err
	}
	if b.MustKeep && len(b.Letters) < len(b.Verdicts.Errors) {
		return Pending{}, errNotKept(b.Verdicts.Errors[0], nil, quarantine.ErrOff())
	}
	if err := b.Admit(ctx); err != nil {
		return Pending{}, err
	}
	if err := batch.SpendQuota(b.Verdicts.Sent()); err != nil {
		return Pending{}, err
	}

	// Store it.
	pending.stored, err = g.storeOrQuarantine(ctx, b)
	if err != nil {
		return Pending{}, err
	}
	g.countLettersOverLimit(ctx, b, &pending.stored)
	b.observeAndKeepOrder(pending.Result(), bytes)
	return pending, nil
}

// MarkStored takes the place of Store for a caller that has queued the entries and letters itself.
func (b *Checked) MarkStored() {
	if b.Verdicts.Accepted > 0 {
		b.gateway.opts.Latest.RowsStored(b.View)
	}
	b.observeAndKeepOrder(&journal.AppendResult{BatchID: b.BatchID, Verdicts: b.Verdicts}, b.batch.size())
}

// observeAndKeepOrder returns once the producer's next batch would sort after this one.
func (b *Checked) observeAndKeepOrder(stored *journal.AppendResult, bytes int) {
	b.gateway.observeStored(b, stored, bytes)
	if span := b.View.Checker.OrderSpan(b.Verdicts.Sent()); span > 0 {
		time.Sleep(span - time.Since(b.ReceivedAt))
	}
}

// observeStored tells the observer of a batch's verdicts, unless it has heard them.
func (g *Gateway) observeStored(checked *Checked, stored *journal.AppendResult, bytes int) {
	if stored.KnownKey || stored.KnownOffset || stored.Verdicts.Sent() == 0 {
		return
	}
	g.opts.Observer.BatchStored(checked.Table, checked.Origin, stored.Verdicts, bytes)
	checked.sample.Send(stored.BatchID, &stored.Verdicts)
	if stored.LettersLost {
		g.opts.Observer.LettersLost(checked.Table, len(checked.Letters))
		g.opts.Incidents.Add(checked.Table, status.LettersNotKept, int64(len(checked.Letters)))
	}
}

// countLettersOverLimit counts the rejected rows of a stored batch that were too many to keep.
func (g *Gateway) countLettersOverLimit(ctx context.Context, checked *Checked, stored *storedBatch) {
	n := checked.overLetterLimit
	if n == 0 || stored.KnownKey || stored.KnownOffset {
		return
	}
	g.opts.Observer.LettersLost(checked.Table, n)
	g.opts.Incidents.Add(checked.Table, status.LettersNotKept, int64(n))
	_ = g.opts.Letters.CountNotKept(ctx, checked.Table, n) // The receipt and the metric have them all the same.
}

// store hands the batch to the journal, which never looks inside an entry. So if it
// knows some of the ids, those rows are taken out here and the rest goes again.
func (g *Gateway) store(ctx context.Context, b *Checked) (storedBatch, error) {
	earlier, err := g.pin(ctx, b)
	if err != nil {
		return storedBatch{}, err
	}
	g.intake.RLock()
	defer g.intake.RUnlock()
	if g.draining.Load() {
		return storedBatch{}, problem.ShuttingDown()
	}
	var firstConflict time.Time
	for attempt := 0; attempt < minStoreAttempts || time.Since(firstConflict) < storeRaceTimeout; attempt++ {
		result, err := g.opts.Journal.Append(ctx, &b.AppendRequest, b.reservation)
		if result.EntriesTaken {
			b.Entries = nil
		}
		if err == nil && result.Verdicts.Accepted > 0 {
			g.opts.Latest.RowsStored(b.View)
		}
		duplicates, ok := errors.AsType[*journal.DuplicatesError](err)
		if !ok {
			return storedBatch{result, earlier}, err
		}
		if attempt == 0 {
			firstConflict = time.Now()
		}
		earlier = append(earlier, duplicates.Pending...)
		b.DropDuplicates(duplicates.Indexes)
	}
	return storedBatch{}, problem.Errorf(problem.Overloaded, "other batches keep bringing this batch's row ids at the same moment; retry after a pause")
}

// dryRun returns what store would, without a ticket.
func (g *Gateway) dryRun(ctx context.Context, b *Checked) (storedBatch, error) {
	known, err := g.opts.Journal.Lookup(ctx, &b.AppendRequest)
	if err != nil {
		return storedBatch{}, err
	}
	if known.Repeat != nil {
		return storedBatch{AppendResult: *known.Repeat}, nil
	}
	b.DropDuplicates(known.Indexes)
	return storedBatch{AppendResult: journal.AppendResult{BatchID: b.BatchID, Verdicts: b.Verdicts}}, nil
}
