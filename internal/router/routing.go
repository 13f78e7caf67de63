package router

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// A routing takes the parts of one routed batch through the stages of ingest.
type routing struct {
	*Router
	*Request

	batchID     string
	parts       []*part // in the order of their first rows
	byTable     map[table.Name]*part
	key         *routeKey      // nil without one
	firstChecks sync.WaitGroup // the parts that are no fallback, until their first check
}

func (r *Router) newRouting(b *Request) *routing {
	return &routing{Router: r, Request: b, batchID: ingest.NewBatchID(), byTable: map[table.Name]*part{}}
}

func (q *routing) ingest(ctx context.Context) (*ingest.Receipt, error) {
	for _, p := range q.parts {
		p.ctx = ctx
		if q.Admit != nil && p.refusal == nil {
			p.ctx, p.leave = q.Admit(ctx, p.table)
		}
	}
	defer func() {
		for _, p := range q.parts {
			p.endAdmission()
		}
	}()
	if err := q.submit(ctx); err != nil {
		return nil, err
	}
	return q.await()
}

// await waits for all the tables at once.
func (q *routing) await() (*ingest.Receipt, error) {
	task.Each(q.parts, task.QuickWork, func(p *part) {
		defer p.endAdmission()
		if p.pending != nil {
			p.receipt, p.err = p.pending.Await(p.ctx)
		}
	})
	var failures failures
	for _, p := range q.parts {
		if p.pending != nil {
			failures.add(p.pending.Table(), p.err)
		}
	}
	if err := failures.err(true); err != nil {
		return nil, err
	}
	return q.merge(), nil
}

func (q *routing) submit(ctx context.Context) error {
	defer q.release()
	if err := q.begin(ctx); err != nil {
		q.noteRefusal(err)
		return err
	}
	if q.OnError == ingest.Abort || q.DryRun {
		q.checkAllThenStore(ctx)
	} else {
		q.each(func(ctx context.Context, p *part) {
			q.resolve(ctx, p)
			q.store(ctx, p)
		})
	}
	q.key.saveVerdicts(ctx, q.parts)
	return q.outcome()
}

// begin takes the steps that are for the whole request: it looks up the key, and spends the quota.
func (q *routing) begin(ctx context.Context) (err error) {
	if q.opts.Gateway.Draining() {
		return problem.ShuttingDown()
	}
	var rows int
	for _, p := range q.parts {
		rows += p.spanCount + len(p.events)
		if !p.isFallback {
			q.firstChecks.Add(1)
		}
	}
	if q.DryRun {
		return nil
	}
	if q.Key != "" {
		q.key, err = q.lookUpKey(ctx)
		if err != nil {
			return err
		}
		q.batchID = q.key.batchID
	}
	return q.SpendQuota(rows)
}

// each takes a step for all parts, so that none waits for another's table.
func (q *routing) each(step func(context.Context, *part)) {
	delay := task.QuickWork
	if q.durable != nil {
		delay = 0 // Each store waits for the network.
	}
	task.Each(fallbacksLast(q.parts), delay, func(p *part) { step(p.ctx, p) })
}

// checkAllThenStore changes no table and stores no row unless the whole request passes.
func (q *routing) checkAllThenStore(ctx context.Context) {
	q.each(func(ctx context.Context, p *part) {
		p.batch.Part.PlanOnly = true
		q.resolve(ctx, p)
	})
	q.refuseTablesOverLimit(ctx)
	if !q.DryRun && !q.hasFailed() && !q.isAborted() {
		q.each(q.evolveAndAdmit)
	}
	if q.hasFailed() {
		return
	}
	aborted := q.isAborted()
	q.each(func(ctx context.Context, p *part) {
		if aborted && p.isChecked() {
			p.checked.RejectAll()
		}
		q.store(ctx, p)
	})
}

func (q *routing) hasFailed() bool {
	return slices.ContainsFunc(q.parts, func(p *part) bool { return p.err != nil })
}

func (q *routing) isAborted() bool {
	return q.OnError == ingest.Abort && slices.ContainsFunc(q.parts, func(p *part) bool { return p.isChecked() && p.checked.Verdicts.Rejected > 0 })
}

// refuseTablesOverLimit refuses the new tables that together would exceed limits.max_tables. Each
// part's check has counted only its own.
func (q *routing) refuseTablesOverLimit(ctx context.Context) {
	var planned []table.Name
	for _, p := range q.parts {
		if !p.isChecked() || p.checked.Schema != nil || p.checked.Verdicts.Accepted == 0 {
			continue
		}
		p.err = q.opts.DDL.DryRunCreate(ctx, p.checked.View, planned...)
		if p.err == nil {
			planned = append(planned, p.table)
		}
		q.refuseIfNoTable(p)
		q.rejectRefused(ctx, p)
	}
}

// evolveAndAdmit makes the changes that a part has planned.
func (q *routing) evolveAndAdmit(ctx context.Context, p *part) {
	p.batch.Part.PlanOnly = false
	if p.isChecked() && p.refusal == nil && p.checked.View.Draft {
		q.checkRows(ctx, p)
		q.rejectRefused(ctx, p)
	}
	if p.isChecked() {
		p.err = p.checked.Admit(ctx)
	}
}

// outcome tells each table's health what became of its part, and returns the request's error.
func (q *routing) outcome() error {
	var failures failures
	var stored bool
	for _, p := range q.parts {
		q.noteHealth(p)
		failures.add(q.Route.ShownName(p.table), p.err)
		if p.pending != nil {
			stored = stored || !q.DryRun && storedOrKeptAny(&p.pending.Result().Verdicts)
		}
	}
	return failures.err(stored || q.key.isRetry())
}

// storedOrKeptAny reports whether any of a batch's rows were stored or kept.
func storedOrKeptAny(v *journal.Verdicts) bool {
	return v.Accepted > 0 || v.HasQuarantined() || len(v.Errors) > 0 && v.Errors[0].DeadLetterID != ""
}

func (q *routing) noteHealth(p *part) {
	incidents := q.opts.Incidents
	switch {
	case q.DryRun, errors.Is(context.Cause(p.ctx), context.Canceled): // Neither says anything of the table.
	case p.cause != nil:
		incidents.BatchRefused(q.Route.ShownName(p.table), p.cause)
	case p.refusal != nil:
	case p.err != nil && p.checked == nil:
		incidents.BatchRefused(q.Route.ShownName(p.table), p.err)
	case p.err != nil:
		incidents.BatchRefused(p.table, p.err)
	case p.pending == nil:
	case p.pending.Result().Verdicts.AllRejected() && len(p.pending.Result().Verdicts.Errors) == 0: // It was aborted for another table's row.
	default:
		incidents.BatchStored(p.table, &p.pending.Result().Verdicts)
	}
}

// release frees all memory but that of the receipt's errors, which passes to the request.
func (q *routing) release() {
	q.Body.Free()
	for _, p := range q.parts {
		p.freeVerdicts()
		if p.pending == nil {
			continue
		}
		for i := range p.pending.Result().Verdicts.Errors {
			q.Body.Reservation().Force(p.pending.Result().Verdicts.Errors[i].Size())
		}
	}
}
