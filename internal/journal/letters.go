package journal

import (
	"context"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// SnowflakeRefused is the code of a refused row, or a suspect, in which the gateway finds nothing wrong.
const SnowflakeRefused row.Code = "snowflake_refused"

// A Letter is a row that did not reach its table, kept with the reason.
type Letter struct {
	ID string
	// Meta is that of the row's first batch. A replay keeps it.
	row.Meta
	Reason row.Error
	Row    []byte
	// Original is the row as first kept. Only a letter of the first release has one,
	// where a fix that failed replaced Row.
	Original []byte
	Masks    []string // that Row has been through
	EventID  RowID    // if the row came from a source
	// Route is the one that a replay takes the row through again. It is empty unless the
	// letter lies in that route's catch-all table.
	Route string
	// Canonical marks a row that passed the checks once. Row is then in canonical
	// form, and its dedupe id is used up by the row itself.
	Canonical bool
	// Suspect marks a row that may be in the table after all.
	Suspect bool
	// RejectedBySource marks a row that its source rejected. Only a fix can be replayed.
	RejectedBySource bool
	// HasOtherRecord marks a row whose producer took the receipt as its record, or that
	// is in the quarantine already. Any other letter is its row's only record.
	HasOtherRecord bool
}

// Size is the letter's memory, with its copy on the way to the store.
func (l *Letter) Size() int { return 2 * (256 + len(l.Row) + len(l.Original) + len(l.Reason.Message)) }

// A LetterSink keeps letters for a journal that cannot keep them itself. Its errors
// are of type *problem.Error.
type LetterSink interface {
	// Add keeps all the letters, or none if there is no room; then it counts
	// them as lost, unless the caller will refuse their batch instead.
	Add(ctx context.Context, name table.Name, letters []Letter, mustKeep bool) (kept bool, err error)
	// Remove is that of DeadLetters.
	Remove(ctx context.Context, name table.Name, ids []string, discarded bool) (int, error)
}

// AddLetters reports whether a sink has kept all the letters. One that is nil or down has no room.
func AddLetters(ctx context.Context, sink LetterSink, name table.Name, letters []Letter, mustKeep bool) bool {
	if len(letters) == 0 || sink == nil {
		return len(letters) == 0
	}
	kept, err := sink.Add(ctx, name, letters, mustKeep)
	return kept && err == nil
}

// DeadLetters are the letters as operators and replays see them: by table, in order
// of arrival, within a size cap and a retention. Its errors are of type *problem.Error.
type DeadLetters interface {
	// List returns one page of the letters that a query picks.
	List(ctx context.Context, name table.Name, q LetterQuery) (LetterPage, error)
	// Get returns, of as many ids as fit a page, the letters that exist, and the
	// ids that it did not get to.
	Get(ctx context.Context, name table.Name, ids []string) (letters []Letter, rest []string, err error)
	// Update rewrites those of the letters that still exist, in place.
	Update(ctx context.Context, name table.Name, letters []Letter) error
	// Remove deletes letters and returns how many there were. It counts them as
	// discarded, unless they were dealt with.
	Remove(ctx context.Context, name table.Name, ids []string, discarded bool) (int, error)
	// CountNotKept counts rejected rows for which no letter was made.
	CountNotKept(ctx context.Context, name table.Name, n int) error
}

// A LetterFilter picks letters. An empty field picks any.
type LetterFilter struct {
	Origin  string
	Code    row.Code
	Column  string
	Suspect *bool
	BatchID string
}

// Picks reports whether the filter picks a letter.
func (f *LetterFilter) Picks(l *Letter) bool {
	return f.Match(l.Kind()) && (f.BatchID == "" || f.BatchID == l.BatchID)
}

// Match reports whether the filter may pick letters of this kind.
func (f *LetterFilter) Match(k LetterKind) bool {
	return (f.Origin == "" || f.Origin == k.Origin) && (f.Code == "" || f.Code == k.Code) &&
		(f.Column == "" || f.Column == k.Column) && (f.Suspect == nil || *f.Suspect == k.Suspect)
}

// A LetterKind is what letters are filtered and counted by.
type LetterKind struct {
	Origin  string   `json:"origin"`
	Code    row.Code `json:"code"`
	Column  string   `json:"column"`
	Suspect bool     `json:"suspect"`
}

// Kind returns the letter's kind.
func (l *Letter) Kind() LetterKind {
	return LetterKind{Origin: l.Origin, Code: l.Reason.Code, Column: l.Reason.Column, Suspect: l.Suspect}
}

// A LetterQuery asks for one page.
type LetterQuery struct {
	LetterFilter
	After int64 // a page's Next; 0 starts at the oldest letter
	Until int64 // a page's Newest, to leave out later letters; 0 is no bound
	Limit int   // a page also ends where its store has read a few MiB, so it may be empty
}

// A LetterPage is some of the letters that a filter picks, and figures for all.
type LetterPage struct {
	Letters []Letter
	Next    int64 // 0 on the last page
	Newest  int64
	Total   int64
	Reasons []LetterCount // the most frequent first
	Dropped DroppedLetters
}

// A LetterCount is how many letters there are of one kind.
type LetterCount struct {
	LetterKind
	Count int64 `json:"count"`
}

// DroppedLetters counts a table's letters that are gone without a replay.
type DroppedLetters struct {
	Full      int64 `json:"full"` // never kept, for want of room
	Expired   int64 `json:"expired"`
	Discarded int64 `json:"discarded"`
}

// WithOtherRecord returns a copy of letters, for once the quarantine has their rows.
func WithOtherRecord(letters []Letter) []Letter {
	letters = slices.Clone(letters)
	for i := range letters {
		letters[i].HasOtherRecord = true
	}
	return letters
}

// LetterIDs returns the ids of letters.
func LetterIDs(letters []Letter) []string {
	ids := make([]string, len(letters))
	for i := range letters {
		ids[i] = letters[i].ID
	}
	return ids
}

// LettersFull is a journal's error for a batch whose letters must be kept, and
// find no room.
func LettersFull() *problem.Error {
	return &problem.Error{Code: problem.DeadLettersFull, RetryAfter: 30 * time.Second, Message: "the batch has bad rows, and this table's dead letters have no room for them; " +
		"replay or discard some, send smaller batches, or raise redis.dead_letters.max_bytes"}
}
