package sink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/snowgate/snowgate/internal/journal/pulled"
	"github.com/snowgate/snowgate/internal/quarantine"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// A partition has up to three lanes into a quarantine, since a checkpoint speaks of one stream.
const (
	ownQuarantineLane      = iota // of the stream of the quarantine's table
	unroutedQuarantineLane        // of the stream without a table
	otherQuarantineLane           // whose checkpoints say nothing
)

// noCheckpoint stands in a quarantine's offset token that says nothing of its records.
const noCheckpoint = "none"

// A verdictRun is a stream's records from some position on, which were all checked alike.
//
// A record that is bad now may have been good the last time, and then has no row in the
// quarantine. So a quarantine's checkpoint names its run, and holds only for the same verdicts.
// A writer's first run reaches back to the start of the log, since all that it skips is safe.
type verdictRun struct {
	fingerprint string
	settings    *schema.Settings
	refused     bool // they could not have their table
	from        source.Position
}

func (r *verdictRun) note(p *part) {
	next := verdictRun{fingerprint: p.checked.View.Fingerprint, settings: p.checked.View.Global, refused: p.refusal != nil, from: r.from}
	if next != *r && r.settings != nil {
		next.from = p.record(0).Position
	}
	*r = next
}

// quarantine queues a part's letters from first on, but for those that the quarantine is
// proved to have. The stream's later rows wait for them.
func (w *writer) quarantine(ctx context.Context, s *stream, p *part, first int, isCopy bool) error {
	checked, quarantines := p.checked, w.opts.Quarantine
	batch := quarantine.Batch{Table: checked.Table, Copy: isCopy}
	view, err := w.openQuarantine(ctx, p, &batch)
	if err != nil {
		return err
	}
	id := laneID{table: view.Name, number: ownQuarantineLane}
	switch {
	case s.table == table.Name{}:
		id.number = unroutedQuarantineLane
	case p.refusal != nil, batch.Table != checked.Table:
		id.number = otherQuarantineLane
	}
	lane, start, err := w.openLane(ctx, id)
	if err != nil {
		return err
	}
	// The stream's rows wait for one ticket, which must stand for its earlier ones.
	isReady := func() bool { return lane.HasRoom() && (s.letters.Lane == lane || s.letters.IsSafe()) }
	if err := w.await(ctx, isReady); err != nil {
		return err
	}

	run := w.digestOfRun(p, batch.Withheld)
	has := quarantinedRun(start, run)
	for i, letter := range checked.Letters[first:] {
		record := p.record(checked.Verdicts.Errors[first+i].Index)
		if batch.Withheld != "" {
			letter.Reason.Message = w.placeOf(record)
		}
		// A source's verdict can depend on more than its settings, such as on a schema registry.
		isRepeatable := id.number != otherQuarantineLane && (!letter.RejectedBySource || letter.Reason.IsMalformed())
		if !isRepeatable || !has(record.Position) {
			batch.Letters = append(batch.Letters, letter)
		}
	}
	reservation := w.opts.Budget.Reserve(view.Name)
	defer reservation.Release()
	entries, err := quarantines.Entries(view, batch, reservation)
	if err != nil || len(entries) == 0 {
		return err
	}
	for i := range entries {
		entries[i].Checkpoint = noCheckpoint
	}
	from := formatCheckpoint(source.Checkpoint{History: run, Position: s.verdicts.from})
	entries[len(entries)-1].Checkpoint = formatCheckpoint(source.Checkpoint{History: from, Position: p.end()})
	s.letters = lane.Push(entries, reservation, pulled.Ticket{})
	w.written[lane] = s.letters
	return nil
}

// openQuarantine returns the quarantine that takes a part's letters, and fits b to it. The
// upstream log has their records, so where no text may go, it is enough to say where they are.
func (w *writer) openQuarantine(ctx context.Context, p *part, b *quarantine.Batch) (view *schema.View, err error) {
	own, via := p.checked.View, p.batch.Part.Route
	if !own.Settings.DeadLetters && own.Settings.Quarantine != schema.QuarantineOn {
		b.Withheld = "the table has dead_letters: false"
	}
	view, err = w.openWithOrWithoutText(ctx, b)
	lacksTable := own.Draft && p.checked.Schema == nil // As at limits.max_tables. It has no policy, then.
	if errors.Is(err, quarantine.ErrUnavailable) && lacksTable && via != nil && own.Settings.Quarantine != schema.QuarantineOff {
		b.Table = via.CatchAll()
		return w.openWithOrWithoutText(ctx, b)
	}
	return view, err
}

func (w *writer) openWithOrWithoutText(ctx context.Context, b *quarantine.Batch) (*schema.View, error) {
	if b.Withheld == "" {
		view, err := w.opts.Quarantine.Open(ctx, b.Table)
		if !errors.Is(err, quarantine.ErrProtected) {
			return view, err
		}
		b.Withheld = "a policy may hide its values"
	}
	return w.opts.Quarantine.OpenWithoutText(ctx, b.Table)
}

// placeOf says where a record is, and quotes no value.
func (w *writer) placeOf(r *source.Record) string {
	if r.Metadata != nil {
		return r.Metadata.String()
	}
	return fmt.Sprintf("%s, position %d.%d", w.partition.Name, r.Position.Offset, r.Position.Index)
}

// digestOfRun stands for all that a part's verdicts depend on, beside its records.
func (w *writer) digestOfRun(p *part, withheld string) string {
	rules := p.checked.View.Settings.Rules
	rules.MaskKey = nil
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %v", w.partition.History, w.version, withheld, p.checked.View.Fingerprint, rules))
	return fmt.Sprintf("%x", sum[:8])
}

// quarantinedRun returns a test of whether a quarantine has the record at a position, given
// that it is bad in a run with this digest.
func quarantinedRun(start pulled.Start, digest string) func(source.Position) bool {
	to, _ := parseCheckpoint(start.Checkpoint)
	from, found := parseCheckpoint(to.History)
	holds := found && from.History == digest && start.Unreviewed == 0
	return func(at source.Position) bool {
		return holds && from.Compare(at) <= 0 && at.Compare(to.Position) <= 0
	}
}

// forgetQuarantined erases the checkpoint of a table's quarantine, when that of the table moves
// back. A log that was restored has other records at the same positions.
func (w *writer) forgetQuarantined(ctx context.Context, name table.Name) error {
	view, err := w.opts.Schemas.Get(ctx, w.origin, name.Quarantine())
	switch {
	case errors.Is(err, schema.ErrNoTable):
		return nil
	case err != nil || !view.Quarantine:
		return err
	}
	w.closeLane(laneID{table: view.Name, number: ownQuarantineLane})
	return w.opts.Tokens.SetOffsetToken(ctx, view.Name, w.channelName(ownQuarantineLane), noCheckpoint)
}
