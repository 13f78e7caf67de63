package router

import (
	"context"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// A part is the rows of a request for one table. Once the request is split, one goroutine at
// a time works on it.
type part struct {
	table table.Name // zero for the rows that name none
	batch ingest.Batch
	ctx   context.Context // ends when the part may wait no longer
	leave func()          // ends its admission; may be nil

	// Its rows are spans of the body, or else events.
	spanCount    int
	events       []Event
	mayLackTable bool // it is for the table of an event's name, and none is known to exist

	// Other parts' events may come to a fallback. It reads their diverted and mayAcceptRetry.
	isFallback     bool
	diverted       []Event // the fallbacks of its events, unless its table has judged them
	mayAcceptRetry bool    // its table may still take those events, when they come again
	filtered       int     // of them, by its table's drop_if

	checked *ingest.Checked // nil until its rows have verdicts
	refusal *row.Error      // why its rows cannot have their table; a keyed retry may leave it blank
	cause   error           // of refusal, if it is about the table itself
	pending *ingest.Pending // nil until it is stored; that of its letters, if it has a refusal
	receipt *ingest.Receipt
	err     error
}

// newPart returns a part without rows, which has the request's parameters.
func (q *routing) newPart(name table.Name) *part {
	return &part{table: name, batch: ingest.Batch{
		Table: name, Origin: q.Origin, Body: q.opts.Budget.Reserve(name).Buffer(),
		OnError: q.OnError, Ack: q.Ack, Producer: q.Producer, DryRun: q.DryRun, SchemaOnly: q.SchemaOnly, Changes: q.Changes,
		Part: ingest.Part{Route: q.Route},
	}}
}

func (p *part) endAdmission() {
	if p.leave != nil {
		p.leave()
		p.leave = nil
	}
}

// isChecked reports whether the part has verdicts, and is yet to be stored.
func (p *part) isChecked() bool { return p.checked != nil && p.err == nil && p.pending == nil }

func (p *part) isEmpty() bool { return p.spanCount+len(p.events) == 0 }

// resolve gives a part's rows their verdicts: those that they got before under the same key,
// or their table's, or the reason that they cannot have it.
func (q *routing) resolve(ctx context.Context, p *part) {
	if p.isFallback {
		q.firstChecks.Wait()
		q.takeFallbacks(p)
		q.checkUnlessRepeat(ctx, p)
	} else {
		q.checkOrDivert(ctx, p)
	}
	q.rejectRefused(ctx, p)
}

func (q *routing) checkUnlessRepeat(ctx context.Context, p *part) {
	if p.err != nil || p.isEmpty() {
		return
	}
	p.batch.Part.BatchID = q.batchID
	p.setEvents()
	q.key.apply(p)
	if q.key.isRetry() {
		q.key.repeatAnswer(ctx, p)
	}
	if p.refusal == nil && p.pending == nil && p.err == nil {
		q.checkRows(ctx, p)
	}
}

// setEvents gives the part's batch the events that it now has.
func (p *part) setEvents() {
	if p.events == nil {
		return
	}
	p.batch.Part.Indexes = make([]int, len(p.events))
	p.batch.Events = make([]ingest.Event, len(p.events))
	for i, e := range p.events {
		p.batch.Part.Indexes[i] = e.Index
		p.batch.Events[i] = e.Event
	}
}

// freeVerdicts gives back all the part's memory.
func (p *part) freeVerdicts() {
	if p.checked != nil {
		p.checked.Free()
		p.checked = nil
	}
	p.batch.Body.Reservation().Release()
}

func (q *routing) checkRows(ctx context.Context, p *part) {
	p.freeVerdicts()
	p.checked, p.err = q.opts.Gateway.Check(ctx, &p.batch)
	q.refuseIfNoTable(p)
}

// refuseIfNoTable turns the part's error into its refusal, if that says that it cannot have
// its table and a retry would not help.
func (q *routing) refuseIfNoTable(p *part) {
	if p.err == nil {
		return
	}
	p.freeVerdicts()
	p.err = q.Route.ShownError(p.table, p.err)
	if refusal := ingest.RowErrorOf(p.err, q.OnError); refusal != nil {
		p.refusal = refusal
		p.cause, p.err = p.err, nil
	}
}

// rejectRefused rejects the rows of a part that cannot have its table.
func (q *routing) rejectRefused(ctx context.Context, p *part) {
	switch {
	case p.refusal == nil, p.isEmpty(), p.checked != nil, p.pending != nil, p.err != nil:
	case q.Route == nil:
		p.err = p.cause
	default:
		p.batch.Part.CatchAllForbidden = !q.covers(q.Route.CatchAll())
		p.checked, p.err = q.opts.Gateway.Reject(ctx, &p.batch, q.opts.Gateway.CatchAllView(&p.batch), p.refusal)
	}
}

// store stores a part that has its verdicts.
func (q *routing) store(ctx context.Context, p *part) {
	switch {
	case !p.isChecked() || q.key == nil:
	case len(p.checked.Entries)+len(p.checked.Letters) > 0:
		q.claimKey(ctx, p)
	default: // A key would make the journal list the table, which may not even exist.
		p.checked.Key = ""
	}
	if !p.isChecked() {
		return
	}
	defer p.checked.Free()
	pending, err := p.checked.Store(ctx)
	if err != nil {
		p.err = err
		return
	}
	p.pending = &pending
}

// claimKey binds the request's key before a part is stored under it.
func (q *routing) claimKey(ctx context.Context, p *part) {
	p.err = p.checked.Admit(ctx) // A request that stores nothing leaves no record.
	if p.err != nil {
		return
	}
	p.batch.Part.BatchID, p.err = q.key.claim()
	if p.err != nil || p.batch.Part.BatchID == p.checked.BatchID {
		return
	}
	// An identical request came first, and the rows must have its batch id.
	p.freeVerdicts()
	if p.refusal == nil {
		q.checkRows(ctx, p)
	}
	q.rejectRefused(ctx, p)
}
