package shipper

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
)

const (
	// A shipper asks for its table's schema when entries have waited longer than
	// lookupPause, and after a few times no more often than that.
	lookupPause       = time.Second
	lookupBurst       = 5
	failedLookupPause = 15 * time.Second
	lookupTimeout     = 2 * time.Second
)

// errSchemaStale postpones an append until the shipper may ask for the schema.
var errSchemaStale = errors.New("the entries are newer than the cached schema")

// currentRows returns the rows of entries, as the table takes them now. Rows
// that no longer fit become dead letters, because Snowflake would drop them, or the
// values of a column that is gone, without saying which.
func (s *shipper) currentRows(ctx context.Context, entries []journal.Entry) (chunks []chunk.Chunk, err error) {
	if s.lane.Withdrawer == nil {
		s.history.sending(entries, s.Schemas.Peek(s.lane.Table()))
		return s.lane.Packer.Pack(entries), nil
	}
	view, err := s.viewFor(ctx, entries)
	if err != nil {
		return nil, err
	}
	s.history.sending(entries, view)
	for i := range entries {
		e := &entries[i]
		newView := view
		if view != nil && view.Fingerprint == e.Fingerprint {
			newView = nil
		}
		if newView == nil && len(e.Withdrawn) == 0 {
			chunks = append(chunks, e.Chunk)
			continue
		}
		stored := e.Chunk
		var rows []byte
		var indexes []int
		var letters []journal.Letter
		err := recheck(e, newView, (*row.Scanner).Rejection, func(index int, canonical []byte, letter journal.Letter) {
			rows = append(rows, canonical...)
			if isRejected(letter) {
				indexes = append(indexes, index)
				letters = append(letters, letter)
			}
		})
		if err == nil {
			err = s.withdraw(ctx, e.Offset, indexes, letters)
		}
		if err != nil {
			return nil, err
		}
		e.Withdrawn = slices.Concat(e.Withdrawn, indexes)
		slices.Sort(e.Withdrawn)
		switch {
		case bytes.Equal(rows, e.Rows): // As after a new column. The text would outgrow the budget.
			e.Chunk = stored
			chunks = append(chunks, stored)
		case len(rows) > 0:
			chunks = append(chunks, chunk.Chunk{Rows: rows})
		}
	}
	return chunks, nil
}

func (s *shipper) withdraw(ctx context.Context, entry journal.Offset, indexes []int, letters []journal.Letter) error {
	if len(letters) == 0 {
		return nil
	}
	if err := s.withdrawRows(ctx, entry, indexes, letters); err != nil {
		return err
	}
	s.Observer.Counted(s.lane.Table(), RowsWithdrawn, int64(len(letters)))
	s.log.WarnContext(ctx, "waiting rows no longer fit the table, and are now dead letters", "rows", len(letters), "code", letters[0].Reason.Code)
	return nil
}

// viewFor returns the view to check entries against. It returns nil if the cached
// one differs from theirs and may be the older: another replica can have seen a
// change first.
func (s *shipper) viewFor(ctx context.Context, entries []journal.Entry) (*schema.View, error) {
	view := s.Schemas.Peek(s.lane.Table())
	behind := func() bool {
		return view == nil || slices.ContainsFunc(entries, func(e journal.Entry) bool {
			return e.Fingerprint != view.Fingerprint && view.ReadAt.Before(e.StoredAt)
		})
	}
	usualWait := lookupPause
	if s.lane.Pulled != nil { // Its rows may wait for the commit of a quarantine, all day long.
		usualWait = s.Limits.CommitTimeout
	}
	waited := time.Since(entries[0].StoredAt) > usualWait
	if behind() || waited && time.Since(view.ReadAt) > lookupPause || view.ReadAt.Before(s.failedAt) {
		view = s.lookUp(ctx)
	}
	switch {
	case !behind():
		return view, nil
	case !s.lookupFailed.IsZero():
		return nil, nil // If Snowflake refuses rows, the review finds them.
	}
	return nil, errSchemaStale
}

// lookUp returns a new view of the table if the shipper may ask and Snowflake
// answers. Otherwise it returns the cached one, or nil.
func (s *shipper) lookUp(ctx context.Context) *schema.View {
	if time.Since(s.lookupFailed) > failedLookupPause && s.lookups.Allow() {
		s.lookupFailed = time.Time{}
		if !s.Schemas.ForceRefresh(ctx, s.lane.Table(), lookupTimeout) {
			s.lookupFailed = time.Now()
		}
	}
	return s.Schemas.Peek(s.lane.Table())
}

// recheck checks the waiting rows of an entry against view, with the checker that a
// replay uses for them. It visits each with the letter that it would become, whose id is
// the same each time, so that no row becomes two letters. The letter's reason is the
// verdict, and a rejected row's canonical form is empty. With a nil view, every row passes
// as it is.
func recheck(e *journal.Entry, view *schema.View, verdict func(*row.Scanner) *row.Error, visit func(index int, canonical []byte, letter journal.Letter)) error {
	lines, err := e.Lines()
	if err != nil {
		return err
	}
	for index, line := range lines {
		batch := e.BatchOf(index)
		letter := journal.Letter{ID: letterID(e, index), Meta: batch.Meta, Canonical: true, Row: row.AppendWithoutMetadata(nil, line)}
		letter.Event = false // Its keys are columns now.
		if view == nil {
			visit(index, line, letter)
			continue
		}
		letter.Meta = view.Checker.MetaOf(letter.Meta, index-batch.First)
		scanner := view.CanonicalChecker().ScanOne(letter.Row, letter.Meta)
		if reason := verdict(scanner); reason != nil {
			letter.Reason = *reason
		}
		visit(index, scanner.Row(), letter)
		scanner.Close()
	}
	return nil
}

func letterID(e *journal.Entry, index int) string { return e.Offset.Nonce + "-" + strconv.Itoa(index) }

func isRejected(letter journal.Letter) bool { return letter.Reason.Code != "" }
