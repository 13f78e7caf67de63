package ingest

import (
	"bytes"
	"slices"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/tail"
)

// A batch whose producer reads the receipt leaves letters for its first bad rows only.
const (
	maxBatchLetters     = 10_000
	maxBatchLetterBytes = 4 << 20 // of their rows
)

// A Checked is a batch whose rows have verdicts, as the request that would store it. It is for
// one goroutine at a time.
type Checked struct {
	journal.AppendRequest
	View *schema.View // that decided the verdicts
	// AcceptedIndexes are noted only for pulled records, and under a draft.
	AcceptedIndexes []int

	gateway     *Gateway
	batch       *Batch
	reservation *budget.Reservation // pays for the request
	charged     int                 // to reservation, apart from Entries
	trace       journal.Trace
	siblings    []string     // the sibling columns that its rows fill
	sample      *tail.Sample // nil unless someone watches its rows

	pinsEvents bool
	pinIDs     []journal.RowID // of its events, one for each of IDs

	letterBytes     int // of the rows in Letters
	overLetterLimit int // rejected rows beyond the bounds on letters
}

// reset forgets all that a pass has added.
func (b *Checked) reset() {
	b.Free()
	b.reservation.Shrink(b.charged)
	b.charged = 0
	b.Verdicts = journal.Verdicts{Errors: []journal.RowError{}}
	b.AcceptedIndexes = nil
	b.Letters = nil
	b.letterBytes = 0
	b.overLetterLimit = 0
	b.IDs = nil
	b.pinIDs = nil
	b.siblings = nil
	b.sample = nil
}

// setView notes which view of the table the rows are checked against.
func (b *Checked) setView(view *schema.View, hasIDs bool) {
	b.Schema = view.Columns
	b.Fingerprint = view.Fingerprint
	b.Lanes = view.Settings.Channels
	b.Scaling = view.Settings.Scaling
	b.DedupeWindow = 0
	if hasIDs || view.Checker.Dedupes() {
		b.DedupeWindow = view.Settings.DedupeWindow
	}
}

// clearSchema keeps the view's columns out of the journal, where another replica would take
// them for those of the real table.
func (b *Checked) clearSchema() {
	b.Schema = nil
	b.Fingerprint = ""
}

func (b *Checked) charge(n int) error {
	err := b.reservation.Grow(n)
	if err == nil {
		b.charged += n
	}
	return err
}

func (b *Checked) addError(e journal.RowError) error {
	b.Verdicts.Rejected++
	b.Verdicts.Errors = append(b.Verdicts.Errors, e)
	return b.charge(e.Size())
}

func (b *Checked) addLetter(letter journal.Letter) error {
	b.Letters = append(b.Letters, letter)
	b.letterBytes += len(letter.Row)
	return b.charge(letter.Size())
}

func (b *Checked) isAtLetterLimit() bool {
	return !b.MustKeep && (len(b.Letters) >= maxBatchLetters || b.letterBytes >= maxBatchLetterBytes)
}

// RejectAll rejects the good rows along with the bad ones.
func (b *Checked) RejectAll() {
	b.Free()
	b.Verdicts = journal.Verdicts{Rejected: b.Verdicts.Sent(), Errors: b.Verdicts.Errors}
	b.IDs = nil
	b.pinIDs = nil
	b.OffsetDelta = 0
}

// DropDuplicates takes out some accepted rows. The indexes are in order, and count accepted rows only.
func (b *Checked) DropDuplicates(indexes []int) {
	b.Verdicts.Accepted -= len(indexes)
	b.Verdicts.Duplicates += len(indexes)
	b.sample.DropDuplicates(indexes)
	entries := b.Entries[:0]
	i := 0
	for _, e := range b.Entries {
		b.reservation.Shrink(e.Size())
		all := e.Rows
		e.Rows = all[:0]
		e.Count = 0
		for line := range bytes.Lines(all) {
			if _, isDuplicate := slices.BinarySearch(indexes, i); !isDuplicate {
				e.Rows = append(e.Rows, line...)
				e.Count++
			}
			i++
		}
		if e.Block == nil { // It is charged by its length, and must hold no more.
			e.Rows = bytes.Clone(e.Rows)
		}
		if e.Count > 0 {
			b.reservation.Force(e.Size())
			entries = append(entries, e)
		}
	}
	b.Entries = entries

	b.AcceptedIndexes = journal.DeleteIndexes(b.AcceptedIndexes, indexes)
	b.IDs = journal.DeleteIndexes(b.IDs, indexes)
	b.pinIDs = journal.DeleteIndexes(b.pinIDs, indexes)
}

// Free gives back the memory of the entries that no journal has taken.
func (b *Checked) Free() {
	for i := range b.Entries {
		b.reservation.Shrink(b.Entries[i].Size())
		b.Entries[i].Block.Recycle()
	}
	b.Entries = nil
}
