package sink

import (
	"context"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// A part is some records of a stream on their way through the check.
type part struct {
	batch   ingest.Batch
	checked *ingest.Checked
	refusal *row.Error // why they cannot have their table
	cause   error      // of refusal, if it is about the table itself
}

func (p *part) record(index int) *source.Record { return p.batch.Events[index].Record() }

// end returns the position of the last record.
func (p *part) end() source.Position { return p.record(len(p.batch.Events) - 1).Position }

// newPart returns the part with a stream's records from one index to another.
func (w *writer) newPart(step ingest.Part, s *stream, from, to int) *part {
	events := s.events[from:to]
	for i := range events {
		step.Size += len(events[i].Row) + recordOverhead
	}
	return &part{batch: ingest.Batch{
		Table: s.table, Origin: w.origin, Body: w.opts.Budget.Reserve(s.table).Buffer(), OnError: ingest.DeadLetter,
		Events: events, Changes: true, SourceTable: s.owner, Part: step,
	}}
}

// check gives a part its verdicts. Under a route, the lasting lack of its table is one.
func (w *writer) check(ctx context.Context, p *part) (err error) {
	g, via := w.opts.Gateway, p.batch.Part.Route
	if p.batch.Table == (table.Name{}) {
		p.refusal = via.NoRoute()
	} else {
		p.checked, err = g.Check(ctx, &p.batch)
		p.cause = via.ShownError(p.batch.Table, err)
		p.refusal = ingest.RowErrorOf(p.cause, ingest.DeadLetter)
	}
	if p.refusal == nil || via == nil {
		return p.cause
	}
	p.checked, err = g.Reject(ctx, &p.batch, g.CatchAllView(&p.batch), p.refusal)
	return err
}

// store puts a checked part's letters in a safe place or on their way there, and queues its
// rows behind them.
func (w *writer) store(ctx context.Context, s *stream, p *part) error {
	checked := p.checked
	if len(checked.Entries) > 0 && s.lane == nil {
		if err := w.open(ctx, s); err != nil {
			return err
		}
		if s.hasProgress {
			checked.Free()
			return errHasCheckpoint
		}
	}
	if s.owner != "" && !p.checked.View.Draft && p.refusal == nil {
		if err := w.claimLog(ctx, s); err != nil {
			return err
		}
	}
	if err := w.dropDuplicates(ctx, checked); err != nil {
		return err
	}
	s.verdicts.note(p)
	w.nameLetters(p, "")
	if err := w.keepLetters(ctx, s, p); err != nil {
		return err
	}
	if len(checked.Entries) > 0 {
		w.push(s, p)
	}
	s.written = new(p.end())
	checked.MarkStored()
	return nil
}

// push gives each entry the position of its last row. The last also covers the records behind that.
func (w *writer) push(s *stream, p *part) {
	checked, safe := p.checked, w.safePosition(s)
	var rows int
	for i := range checked.Entries {
		e := &checked.Entries[i]
		rows += e.Count
		last := p.end()
		if rows < checked.Verdicts.Accepted {
			last = p.record(checked.AcceptedIndexes[rows-1]).Position
		}
		e.Checkpoint = w.checkpointAt(last, safe)
		e.Fingerprint = checked.Fingerprint
	}
	w.written[s.lane] = s.lane.Push(checked.Entries, p.batch.Body.Reservation(), s.letters)
	checked.Entries = nil
	w.rememberIDs(p, w.written[s.lane])
}
