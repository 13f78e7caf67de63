package ingest

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

// A Replay is dead letters whose rows take the place of a batch's own.
type Replay struct {
	Table   table.Name // that keeps the letters, and need not be the batch's
	Letters []journal.Letter
	Fixed   []byte    // replaces the row of the only letter, unless nil
	Since   time.Time // a view that was read since then is fresh
}

// Replay takes letters down the same path as any other rows. Those that pass are counted, and
// removed. Those that fail are returned, and are updated with their new reason. A failed fix
// leaves its letter as it was. The results hold after an error too.
func (g *Gateway) Replay(ctx context.Context, b *Batch, r *Replay) (stored journal.Verdicts, failed []journal.Letter, _ error) {
	fixed := r.Fixed
	if bytes.Equal(fixed, r.Letters[0].Row) {
		fixed = nil
	}
	check := g.newCheck(ctx, b)
	defer check.result.reset()
	check.rows = &letterReader{letters: r.Letters, fixed: fixed}
	check.maxRows = len(r.Letters)
	check.hasIDs = slices.ContainsFunc(r.Letters, func(l journal.Letter) bool { return replayID(&l) != journal.RowID{} })
	check.replaying = true
	check.freshSince = r.Since
	checked, err := check.finish(check.run(ctx))
	if err != nil {
		return stored, nil, err
	}

	// The rows that failed have letters already, which are updated and not added.
	failed = checked.Letters
	if fixed != nil && len(failed) > 0 {
		return stored, failed, nil
	}
	passed := withoutRejected(r.Letters, checked.Verdicts.Errors)
	checked.Letters = nil
	checked.Verdicts.Rejected = 0
	checked.Verdicts.Errors = nil
	if len(passed) > 0 {
		isSafe, err := g.storeReplayed(ctx, checked, r.Table, journal.LetterIDs(passed))
		switch {
		case err != nil:
			return stored, nil, err
		case isSafe:
			stored = checked.Verdicts
		default:
			failed = append(failed, asSuspects(passed)...)
		}
	}
	return stored, failed, g.opts.Letters.Update(ctx, r.Table, failed)
}

func withoutRejected(letters []journal.Letter, rejected []journal.RowError) (passed []journal.Letter) {
	for i := range letters {
		if len(rejected) > 0 && rejected[0].Index == i {
			rejected = rejected[1:]
		} else {
			passed = append(passed, letters[i])
		}
	}
	return passed
}

func asSuspects(letters []journal.Letter) []journal.Letter {
	for i := range letters {
		letters[i].Suspect = true
		letters[i].Reason = row.Error{Code: journal.SnowflakeRefused,
			Message: "Snowflake dropped some of the rows that were replayed with this one, and does not say which; look in the table before another replay"}
	}
	return letters
}

// storeReplayed stores the rows of some of a table's letters, and removes those. It leaves them
// in place if Snowflake may have dropped the rows.
func (g *Gateway) storeReplayed(ctx context.Context, checked *Checked, lettersTable table.Name, letterIDs []string) (isSafe bool, _ error) {
	inOneStep := g.durable != nil && checked.Table == lettersTable
	if inOneStep {
		checked.Consumes = letterIDs
	}
	stored, err := g.store(ctx, checked)
	if err != nil {
		return false, err
	}
	g.opts.Observer.LettersReplayed(lettersTable, stored.Verdicts.Accepted)
	if !g.isDurable(&stored) {
		state, err := g.await(ctx, stored, AckCommitted, checked.AckTimeout)
		// A durable journal gives any of the rows that Snowflake refuses new letters.
		if err != nil || state == journal.Unconfirmed && g.durable == nil {
			return false, err
		}
	}
	if !inOneStep {
		// The letters go only once their rows are safe, so a crash in between loses none.
		if _, err := g.opts.Letters.Remove(ctx, lettersTable, letterIDs, false); err != nil {
			return false, problem.WithUnknownOutcome(err)
		}
	}
	return true, nil
}

// replayID returns the id under which a letter's row is stored. A routed row may go to another
// table than its letter's, and no one step spans both, so its id keeps it from landing twice.
func replayID(l *journal.Letter) journal.RowID {
	if l.EventID == (journal.RowID{}) && l.Route != "" {
		return journal.NewRowID([]byte("letter\x00" + l.ID))
	}
	return l.EventID
}

// A letterReader reads the rows of dead letters.
type letterReader struct {
	perRowScanner
	letters []journal.Letter
	fixed   []byte // replaces their rows, unless nil
	view    *schema.View
}

func (l *letterReader) start(view *schema.View) { l.view = view }

func (l *letterReader) next(r *inputRow) bool {
	l.release()
	if r.index == len(l.letters) {
		return false
	}
	letter := &l.letters[r.index]
	checker, masks := l.view.Checker, letter.Masks
	if letter.Canonical {
		checker, masks = l.view.CanonicalChecker(), l.view.Checker.Masks()
	}
	if l.fixed == nil {
		l.scanner = checker.Rescan(letter.Row, letter.Meta, masks, nil)
	} else {
		l.scanner = checker.Rescan(l.fixed, letter.Meta, masks, append([]byte{}, letter.Row...))
	}
	r.scanner = l.scanner
	r.meta = letter.Meta
	r.eventID = replayID(letter)
	r.rejection = l.scanner.Rejection()
	if letter.RejectedBySource && l.fixed == nil {
		r.rejection = &letter.Reason
		r.rejectedBySource = true
	}
	// If a row that was once accepted lacks a column, someone has dropped that on purpose.
	r.mayAddColumns = !letter.Event && !letter.Canonical && !r.rejectedBySource
	return true
}

// letter gives the letter its new reason, and the row as it was checked, masked. A row
// of which no text may be kept leaves the old one in place.
func (l *letterReader) letter(r *inputRow, reason *row.Error) journal.Letter {
	letter := l.letters[r.index]
	if r.rejectedBySource {
		return letter
	}
	letter.Reason = *reason
	masks := l.view.Checker.Masks()
	if letter.Canonical {
		letter.Masks = masks
	}
	if len(r.scanner.Raw()) == 0 {
		return letter
	}
	letter.Row = bytes.Clone(r.scanner.Raw())
	letter.Masks = mergeMasks(letter.Masks, masks)
	return letter
}
