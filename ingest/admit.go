package ingest

import (
	"context"
	"fmt"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// Admit refuses a batch if its table is stuck and the journal cannot keep the rows safe
// meanwhile, or if it must wait for a commit and ctx has ended. A batch that adds no rows
// passes, so that a retry still gets its answer. Store calls it too.
func (b *Checked) Admit(ctx context.Context) error {
	g := b.gateway
	refusal := g.admissionError(ctx, b.batch)
	if refusal == nil || len(b.Entries) == 0 {
		return nil
	}
	known, err := g.opts.Journal.Lookup(ctx, &b.AppendRequest)
	if err != nil || known.Repeat != nil || len(known.Indexes) == b.Verdicts.Accepted {
		return err
	}
	return refusal
}

// admissionError returns why a batch may add no rows now, or nil.
func (g *Gateway) admissionError(ctx context.Context, b *Batch) error {
	blocked := g.opts.Journal.Blocked(b.Table)
	if !blocked && ctx.Err() == nil {
		return nil
	}
	isVolatile := g.durable == nil || b.Ack != AckBuffered && g.durable.Volatile(ctx, b.Table)
	switch {
	case blocked && isVolatile:
		return errBlocked(b.Table)
	case b.Ack == AckCommitted, b.Ack != AckBuffered && isVolatile:
		return context.Cause(ctx)
	}
	return nil
}

func errBlocked(name table.Name) error {
	return &problem.Error{Code: problem.LaneLagging, RetryAfter: 5 * time.Second, Message: fmt.Sprintf(
		"Snowflake takes no rows for %s until an operator acts; retry later. The table's status has the cause", name)}
}

// FirstAnswer returns the original result of a batch that was stored before under its idempotency
// key. That answer holds even if the batch cannot be checked now, as when its table is gone.
func (g *Gateway) FirstAnswer(ctx context.Context, b *Batch) (_ Pending, isKnown bool) {
	if b.Key == "" || b.DryRun {
		return Pending{}, false
	}
	checked := &g.newCheck(ctx, b).result
	checked.reset()
	known, err := g.opts.Journal.Lookup(ctx, &checked.AppendRequest)
	if err != nil || known.Repeat == nil || !known.Repeat.KnownKey {
		return Pending{}, false
	}
	view := g.opts.Schemas.PeekOrDraft(b.Table)
	checked.View = view
	checked.setView(view, false)
	checked.clearSchema()
	// Lookup does not say how durable the first answer is. A store does, and adds nothing.
	pending := g.NewPending(b, view, journal.AppendResult{})
	pending.stored, err = g.store(ctx, checked)
	if err != nil || !pending.stored.KnownKey {
		return Pending{}, false
	}
	return pending, true
}
