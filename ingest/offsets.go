package ingest

import (
	"cmp"
	"context"
	"errors"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// NextOffset returns the offset of a producer's next batch.
func (g *Gateway) NextOffset(ctx context.Context, name table.Name, origin, producer string) (int64, error) {
	if g.durable == nil {
		return 0, errNeedsRedis("a producer's offset")
	}
	if _, err := g.opts.Schemas.Get(ctx, origin, name); err != nil {
		return 0, err
	}
	next, err := g.durable.NextOffset(ctx, name, origin, producer)
	if err != nil {
		return 0, err
	}
	return next, g.awaitOffset(ctx, name, next)
}

// awaitOffset returns once the rows before a producer's next offset are durable. A producer
// that is told the offset will not send them again.
func (g *Gateway) awaitOffset(ctx context.Context, name table.Name, next int64) error {
	if next == 0 || !g.durable.Volatile(ctx, name) {
		return nil
	}
	lanes, err := g.opts.Journal.Lanes(ctx, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, g.opts.Schemas.Settings().AckTimeout)
	defer cancel()
	for _, end := range journal.LaneEnds(name, lanes, true) {
		if state, _ := g.opts.Journal.Await(ctx, end); state != journal.Committed {
			return problem.Errorf(problem.LaneLagging, "Snowflake has not committed this producer's last rows, and Redis would not keep them over a crash; retry later")
		}
	}
	return nil
}

// awaitOffsetInError holds back an error that tells a producer its next offset, as NextOffset
// would. Any other error passes.
func (g *Gateway) awaitOffsetInError(ctx context.Context, b *Batch, err error) error {
	refusal, ok := errors.AsType[*problem.Error](err)
	if !ok || refusal.NextOffset == nil || b.Ack == AckBuffered {
		return err
	}
	return cmp.Or(g.awaitOffset(ctx, b.Table, *refusal.NextOffset), err)
}

// Reset moves a lane's cursor on behalf of origin, so that rows are sent again or skipped.
func (g *Gateway) Reset(ctx context.Context, origin string, name table.Name, lane int, to journal.ResetTarget, dryRun bool) (journal.ResetResult, error) {
	if g.durable == nil {
		return journal.ResetResult{}, errNeedsRedis("a reset")
	}
	moved, err := g.durable.Reset(ctx, name, lane, to, dryRun)
	if err == nil && !dryRun {
		g.opts.Logger.WarnContext(ctx, "a lane was reset", "table", name.String(), "lane", lane, "origin", origin,
			"from", moved.From, "to", moved.To, "repeats", moved.Repeats, "skips", moved.Skips)
	}
	return moved, err
}

func errNeedsRedis(what string) *problem.Error {
	return problem.Errorf(problem.NeedsRedis, "%s needs the Redis journal; set redis.url", what)
}
