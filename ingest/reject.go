package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

// RowErrorOf turns an error of Check into a verdict on the rows, if it says that they cannot
// have their table and a retry would not help. They then need not stop the rows for other
// tables. For any other error it returns nil.
func RowErrorOf(err error, onError OnError) *row.Error {
	failure, ok := errors.AsType[*problem.Error](err)
	if !ok {
		return nil
	}
	switch failure.Code {
	case problem.UnknownTable, problem.TooManyTables, problem.UnsupportedTable, problem.Forbidden:
		return &row.Error{Code: row.Code(failure.Code), Message: failure.Message}
	case problem.DDLFailed:
		if onError == DeadLetter { // Any other sender reads the error, and can retry.
			return &row.Error{Code: row.UnknownTable, Message: failure.Message}
		}
	}
	return nil
}

// Reject takes the place of Check. It gives one verdict to all rows that view neither filters
// nor finds malformed, and their letters are those of view's table.
func (g *Gateway) Reject(ctx context.Context, b *Batch, view *schema.View, reason *row.Error) (*Checked, error) {
	b = new(*b)
	b.Table = view.Name
	c := g.newCheck(ctx, b)
	c.rows = &rejectingReader{rowReader: c.rows, reason: reason}
	err := c.checkRows(view)
	if view.Draft {
		c.result.clearSchema()
	}
	return c.finish(view, err)
}

// CatchAllView returns the view for Reject if a routed batch cannot have its table, or names none.
// It has the masks and filters of the table that the batch named. Its name is that of the
// route's catch-all table, since producers choose the other names, and could make any number.
func (g *Gateway) CatchAllView(b *Batch) *schema.View {
	via := b.Part.Route
	view := new(*g.opts.Schemas.PeekOrDraft(via.CatchAll()))
	view.Settings.Rules.DedupeBy = ""
	view.Checker = via.Unrouted
	wantsLetters := view.Name == via.Default && !b.Part.CatchAllForbidden
	if b.Table != (table.Name{}) {
		view.Checker = g.opts.Schemas.TemplateChecker(b.Table)
		wantsLetters = wantsLetters && view.Global.Table(b.Table).DeadLetters // Its bad rows may be meant to be stored nowhere.
	}
	if b.OnError != DeadLetter && !wantsLetters {
		view.Settings.DeadLetters = false // The receipt is their record.
	}
	return view
}

// A rejectingReader rejects all rows that are not filtered.
type rejectingReader struct {
	rowReader
	reason *row.Error
}

func (j *rejectingReader) next(r *inputRow) bool {
	if !j.rowReader.next(r) {
		return false
	}
	r.mayAddColumns = false
	if !r.scanner.Filtered() && !r.rejectedBySource && (r.rejection == nil || !r.rejection.IsMalformed()) {
		r.rejection = j.reason
	}
	return true
}

// refuseLatestState keeps a route's rows out of a latest state, which may be an ordinary table.
// Under a pattern such as *_log any name might be one, so what decides is whether the log
// exists. view is nil if the batch's table is missing.
func (c *batchCheck) refuseLatestState(ctx context.Context, view *schema.View) error {
	for _, log := range c.batch.Part.Route.LogsOf(c.batch.Table) {
		exists, err := c.logExists(ctx, log, view)
		if err != nil {
			return err
		}
		if exists {
			return problem.Errorf(problem.UnsupportedTable, "the name %s belongs to the latest state of %s, which only the gateway writes to; use another value", c.batch.Table, log)
		}
	}
	return nil
}

func (c *batchCheck) logExists(ctx context.Context, log table.Name, view *schema.View) (bool, error) {
	g := c.gateway
	if g.opts.Schemas.Peek(log) != nil {
		return true, nil
	}
	since := c.freshSince.Add(-time.Second)
	if view != nil {
		since = view.ReadAt // A log is older than its latest state.
	}
	listed, err := g.opts.Schemas.TablesSince(ctx, log.Scope(), since)
	if err != nil && slices.Contains(g.opts.Journal.Tables(), c.batch.Table) {
		return false, nil // A table that has taken rows goes on through an outage.
	}
	if listed[log] {
		return true, nil
	}
	return false, err
}
