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
	"github.com/snowgate/snowgate/internal/table"
)

// Of batches that bring the same row ids at once, only one wins each attempt. The others try
// again until both these bounds have passed.
const (
	minStoreAttempts = 8
	storeRaceTimeout = 5 * time.Second
)

// A storedBatch is the journal's answer to a batch.
type storedBatch struct {
	journal.AppendResult
	// otherTickets are those of other rows that the reply must wait for: the first copies
	// of the batch's duplicates, and its bad rows in the quarantine.
	otherTickets []journal.Ticket
}

// isRepeat reports whether the whole batch was stored before, under its key or offset.
func (s *storedBatch) isRepeat() bool { return s.KnownKey || s.KnownOffset }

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
	g, batch := b.gateway, b.batch
	bytes := batch.size()
	batch.Body.Free()

	// Refuse the batch if it cannot be stored as a whole.
	if batch.SourceTable != "" && !b.View.Draft {
		if err := g.opts.ChangeLogs.Claim(ctx, b.Table, batch.SourceTable); err != nil {
			return Pending{}, err
		}
	}
	pending := g.NewPending(batch, b.View, journal.AppendResult{})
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
	g.observeStored(b, &pending.stored, bytes)
	b.awaitOrderSpan()
	return pending, nil
}

// MarkStored takes the place of Store for a caller that has queued the entries and letters itself.
func (b *Checked) MarkStored() {
	if b.Verdicts.Accepted > 0 {
		b.gateway.opts.Latest.RowsStored(b.View)
	}
	stored := b.resultWithoutTicket()
	b.gateway.observeStored(b, &stored, b.batch.size())
	b.awaitOrderSpan()
}

// resultWithoutTicket returns the verdicts as the answer to a batch that the journal has not seen.
func (b *Checked) resultWithoutTicket() storedBatch {
	return storedBatch{AppendResult: journal.AppendResult{BatchID: b.BatchID, Verdicts: b.Verdicts}}
}

// awaitOrderSpan returns once the producer's next batch would sort after this one by _RECEIVED_AT.
func (b *Checked) awaitOrderSpan() {
	if span := b.View.Checker.OrderSpan(b.Verdicts.Sent()); span > 0 {
		time.Sleep(span - time.Since(b.ReceivedAt))
	}
}

// observeStored tells the observer of a batch's verdicts, unless it has heard them.
func (g *Gateway) observeStored(checked *Checked, stored *storedBatch, bytes int) {
	if stored.isRepeat() || stored.Verdicts.Sent() == 0 {
		return
	}
	g.opts.Observer.BatchStored(checked.Table, checked.Origin, stored.Verdicts, bytes)
	checked.sample.Send(stored.BatchID, &stored.Verdicts)
	if stored.LettersLost {
		g.observeLettersLost(checked.Table, len(checked.Letters))
	}
}

func (g *Gateway) observeLettersLost(name table.Name, n int) {
	g.opts.Observer.LettersLost(name, n)
	g.opts.Incidents.Add(name, status.LettersNotKept, int64(n))
}

// countLettersOverLimit counts the rejected rows of a stored batch that were too many to keep.
func (g *Gateway) countLettersOverLimit(ctx context.Context, checked *Checked, stored *storedBatch) {
	n := checked.overLetterLimit
	if n == 0 || stored.isRepeat() {
		return
	}
	g.observeLettersLost(checked.Table, n)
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
	return b.resultWithoutTicket(), nil
}
