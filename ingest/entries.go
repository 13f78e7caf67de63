package ingest

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
)

// maxTransientEntry is the largest buffer that the budget recycles.
const maxTransientEntry = 1 << 20

// An entryWriter counts the rows that pass, and gathers the accepted ones into entries.
type entryWriter struct {
	batch     *Checked
	transient bool // the entries are packed before they wait
	countOnly bool // the rows will not be stored
	sizeHint  int  // of all the rows
	idsHint   int  // how many ids to expect
	seen      map[journal.RowID]struct{}

	// The entry that is being written.
	rows  *budget.Buffer
	count int
	meta  row.Meta
}

// sizeHint estimates the size of a batch's canonical rows. Those of a source's events may
// be far larger than its body, and each has the metadata columns too.
func (b *Batch) sizeHint() int {
	const metadata = 160
	size := b.bodySize() / 8 * 9
	if b.isPulled() {
		return size
	}
	ofEvents := 0
	for i := range b.Events {
		ofEvents += len(b.Events[i].Row) + metadata
	}
	return max(size, ofEvents)
}

// add takes a row that is not rejected. It is accepted unless it is filtered, or an
// earlier row of the batch has its id.
func (w *entryWriter) add(r *inputRow) (accepted bool, err error) {
	verdicts := &w.batch.Verdicts
	if r.scanner.Filtered() {
		verdicts.Filtered++
		return false, nil
	}
	if w.batch.DedupeWindow > 0 {
		// The table's dedupe_by column goes before the id of the row's event.
		id := cmp.Or(journal.NewRowID(r.scanner.ID()), r.eventID)
		if _, again := w.seen[id]; again {
			verdicts.Duplicates++
			return false, nil
		}
		if err := w.addID(id); err != nil {
			return false, err
		}
		if w.batch.pinsEvents {
			w.batch.pinIDs = append(w.batch.pinIDs, r.pinID())
		}
	}
	verdicts.Accepted++
	for _, name := range r.scanner.Siblings() {
		if !slices.Contains(w.batch.siblings, name) {
			w.batch.siblings = append(w.batch.siblings, name)
		}
	}
	if w.countOnly {
		return true, nil
	}
	if verdicts.Accepted == 1 && w.batch.batch.Events == nil {
		w.expectGrowth(r.scanner.Growth())
	}
	return true, w.write(r.scanner.Row(), &r.meta)
}

// expectGrowth sizes a body's rows by the growth of the first. Masks, padded numbers and
// metadata columns mostly change them all alike. A wrong guess costs a few times the body,
// so none is made where that could exceed the budget.
func (w *entryWriter) expectGrowth(factor float64) {
	const maxFactor, headroom = 2, 8
	size := w.batch.batch.bodySize()
	if size <= w.batch.reservation.Limit()/headroom {
		w.sizeHint = int(float64(size/16*17) * min(factor, maxFactor))
	}
}

func (w *entryWriter) addID(id journal.RowID) error {
	if id != (journal.RowID{}) {
		if w.seen == nil {
			w.seen = make(map[journal.RowID]struct{}, w.idsHint)
			w.batch.IDs = slices.Grow(w.batch.IDs, w.idsHint)
		}
		w.seen[id] = struct{}{}
	}
	w.batch.IDs = append(w.batch.IDs, id)
	return w.batch.charge(journal.IDOverhead)
}

func (w *entryWriter) write(canonical []byte, meta *row.Meta) error {
	limit := journal.MaxEntry
	if w.transient {
		limit = maxTransientEntry
	}
	// Replayed rows keep the ids of their first batches, and an entry has only one.
	if len(w.rows.B)+len(canonical) > limit || meta.BatchID != w.meta.BatchID {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if w.count == 0 {
		w.meta = *meta
	}
	if need := len(w.rows.B) + len(canonical); need > cap(w.rows.B) {
		size := max(need, min(w.nextSize(), limit))
		if err := w.rows.Grow(size - len(w.rows.B)); err != nil {
			return err
		}
	}
	w.rows.B = append(w.rows.B, canonical...)
	w.count++
	return nil
}

// nextSize is that of a buffer to replace a full one. Rows mostly go only a little past
// the hint, and a doubled buffer would then be too empty for flush.
func (w *entryWriter) nextSize() int {
	written := len(w.rows.B)
	if written < 2*w.sizeHint {
		return max(written/4*5, w.sizeHint)
	}
	return 2 * written
}

// flush ends the entry. That may wait in a lane for long, so it takes the buffer with
// it only if it fills most of it or is transient, and is otherwise copied.
func (w *entryWriter) flush() error {
	if w.count == 0 {
		return nil
	}
	b := w.batch
	if err := b.reservation.Grow(journal.EntryOverhead); err != nil {
		return err
	}
	entry := journal.Entry{
		Chunk:  chunk.Chunk{Rows: w.rows.B},
		Count:  w.count,
		Meta:   w.meta,
		Trace:  b.trace,
		Offset: journal.Offset{Nonce: journal.NewNonce()},
	}
	if w.transient || len(entry.Rows) >= cap(entry.Rows)/4*3 {
		entry.Block = w.rows.Detach()
	}
	if entry.Block == nil {
		if err := b.reservation.Grow(len(entry.Rows)); err != nil {
			b.reservation.Shrink(journal.EntryOverhead)
			return err
		}
		entry.Rows = bytes.Clone(entry.Rows)
	}
	b.Entries = append(b.Entries, entry)
	w.rows.B = w.rows.B[:0]
	w.count = 0
	return nil
}
