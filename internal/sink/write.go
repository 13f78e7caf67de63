package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	// A batch is written in steps of at most maxStepBytes, and of so small a part of the
	// budget that they fit it even if each record becomes a dead letter.
	maxStepBytes   = 3 << 20
	stepsPerBudget = 64
	recordOverhead = 128
	// A letter takes up to 13 times its record's size on its way to a quarantine, if JSON
	// escapes every byte.
	lettersPerBudget = 16
)

// errHasCheckpoint has a stream's records checked again, since their table turns out to have some.
var errHasCheckpoint = errors.New("the table has a checkpoint")

func (w *writer) Write(ctx context.Context, b *source.Batch) error {
	if err := checkPositions(b.Records); err != nil {
		w.fail(err)
	}
	if b.Held > 0 {
		held := w.opts.Budget.Reserve(table.Name{Table: "fetched"}) // An account that is no table's.
		held.Force(b.Held)
		defer held.Release()
	}
	for left := b.Records; len(left) > 0; {
		step := w.firstStep(left)
		if err := w.writeStep(ctx, step); err != nil {
			return err
		}
		left = left[len(step):]
	}
	if err := context.Cause(w.alive); err != nil {
		return err
	}
	w.finishBatch(b.End)
	return nil
}

// checkPositions fails unless each record has a place of its own, in one table.
func checkPositions(records []source.Record) error {
	for i := range records {
		switch r := &records[i]; {
		case i > 0 && r.Position.Compare(records[i-1].Position) <= 0:
			return fmt.Errorf("the record at %d.%d is out of order", r.Position.Offset, r.Position.Index)
		case r.Change != nil && r.Change.Everywhere:
			return fmt.Errorf("the change at %d.%d is for all logs of a route, which a pull source cannot have", r.Position.Offset, r.Position.Index)
		}
	}
	return nil
}

func (w *writer) firstStep(records []source.Record) []source.Record {
	room := min(maxStepBytes, w.opts.Budget.Limit()/stepsPerBudget)
	for i := range records {
		room -= sizeOfRecord(&records[i]) + recordOverhead
		if room < 0 {
			return records[:max(i, 1)]
		}
	}
	return records
}

func sizeOfRecord(r *source.Record) int {
	size := len(r.Row)
	if r.Change != nil {
		size += len(r.Change.Row)
	}
	if r.Metadata != nil {
		size += r.Metadata.Size()
	}
	return size
}

func (w *writer) writeStep(ctx context.Context, records []source.Record) error {
	to := w.destination.Load()
	if to.Route != nil {
		w.dropIdleStreams()
	}
	var logs changeLogs
	err := w.retry(ctx, func() (err error) {
		logs, err = w.pickLogs(ctx, records, to.Table)
		if err != nil {
			return err
		}
		return w.noteKeys(ctx, logs)
	})
	if err != nil {
		return err
	}
	streams := w.split(records, to, logs)
	defer func() {
		for _, s := range streams {
			clear(s.events)
			s.events = s.events[:0]
			if len(w.streams) > 1 { // Each of many tables would keep room for a whole step.
				s.events = nil
			}
		}
	}()
	step := ingest.Part{BatchID: ingest.NewBatchID(), Route: to.Route, MaxLetterBytes: w.opts.Budget.Limit() / lettersPerBudget}
	for _, s := range streams {
		if err := w.retry(ctx, func() error { return w.writeStream(ctx, step, s) }); err != nil {
			return err
		}
	}
	// A log that these records have made has no key yet.
	return w.retry(ctx, func() error {
		return errors.Join(w.noteKeys(ctx, logs), w.opts.ChangeLogs.RecordSnapshots(ctx, logs.groups))
	})
}

// split gives each record to the stream of its table, and returns those streams.
func (w *writer) split(records []source.Record, to *Destination, logs changeLogs) (streams []*stream) {
	var s *stream
	for i := range records {
		r := &records[i]
		name := to.tableOf(r, logs)
		if s == nil || s.table != name {
			s = w.streamOf(name)
		}
		if len(s.events) == 0 {
			streams = append(streams, s)
		}
		s.events = append(s.events, ingest.EventOf(r))
	}
	return streams
}

// tableOf returns the zero name for a record that no route can read.
func (d *Destination) tableOf(r *source.Record, logs changeLogs) table.Name {
	switch {
	case r.Table != table.Name{}:
		return r.Table
	case r.Change != nil:
		return logs.byChange[r.Change]
	case d.Route == nil:
		return d.Table
	case r.Rejection != nil:
		return table.Name{}
	}
	name := d.Route.Table(d.Route.ValueOfRow(r.Row))
	if name == (table.Name{}) && row.IsObject(r.Row) {
		return d.Route.CatchAll()
	}
	return name
}

// writeStream takes those of a stream's records that its table lacks. After an error it
// can be called again.
func (w *writer) writeStream(ctx context.Context, step ingest.Part, s *stream) error {
	if err := w.openIfExists(ctx, s); err != nil {
		return err
	}
	first := s.countUpTo(s.written)
	if s.hasProgress {
		safe := max(s.countUpTo(new(s.committed.Safe())), first)
		committed := max(s.countUpTo(&s.committed.Position), safe)
		if err := w.keepAsSuspects(ctx, step, s, safe, committed); err != nil {
			return err
		}
		first = committed
	}
	if first == len(s.events) {
		return nil
	}
	if s.lane != nil {
		if err := w.await(ctx, s.lane.HasRoom); err != nil {
			return err
		}
	}
	p := w.newPart(step, s, first, len(s.events))
	defer p.batch.Body.Reservation().Release()
	if err := w.check(ctx, p); err != nil {
		return err
	}
	defer p.checked.Free()
	err := w.store(ctx, s, p)
	switch {
	case errors.Is(err, errHasCheckpoint):
		return w.writeStream(ctx, step, s)
	case err != nil: // No producer is refused; Trouble has the error.
	case p.cause != nil:
		w.opts.Incidents.BatchRefused(step.Route.ShownName(s.table), p.cause)
	case p.refusal == nil:
		w.opts.Incidents.BatchStored(s.table, &p.checked.Verdicts)
	}
	return err
}
