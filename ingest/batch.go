package ingest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// A Batch is rows for one table from one request.
type Batch struct {
	Table  table.Name
	Origin string // the key or source that it came through

	// Body holds the rows as JSON or NDJSON. Store frees it, and what is made of the rows is
	// charged to the same reservation.
	Body   *budget.Buffer
	NDJSON bool // the producer declared NDJSON; otherwise the body decides
	// Events, unless nil, are the rows that a source has found in Body, which may be
	// empty but not nil. Their sender reads no receipt, so set OnError to DeadLetter.
	Events []Event

	OnError  OnError
	Ack      Ack
	Key      string // the idempotency key, if any
	Producer string // batches of one producer stay in order
	Offset   *int64 // how many rows the producer has sent before, if it says
	Quota    Quota  // nil is no limit
	DryRun   bool
	// SchemaOnly has a dry run first make the table and the columns that its rows need.
	SchemaOnly bool

	// Changes says that the events are rows of a database's table, so each key needs
	// a column of its own. Of other events, keys without a column are ignored.
	Changes bool
	// SourceTable, unless empty, is the one table of a database whose changes Table may hold.
	SourceTable string

	Part Part // zero if the batch is a whole request

	sentDigest *[sha256.Size]byte // set by ReplaceBody
}

// A Part places a batch within a request, or a pull source's read, that fills several tables.
type Part struct {
	BatchID string             // that all parts share
	Digest  *[sha256.Size]byte // of the whole request, if it has a key
	Route   *route.Route       // that has picked the table; may be nil
	// CatchAllForbidden says that the origin may not write to the route's catch-all table.
	CatchAllForbidden bool

	// Indexes are the places of its rows in the request. Nil counts from 0.
	Indexes []int
	// Spans, unless nil, are all the request's rows in Text. They stand in for Batch.Body.
	Spans []row.Span
	Text  []byte
	Size  int // about the bytes of its own rows, if they are spans or records
	// MaxLetterBytes is how much of a pulled record its letter keeps.
	MaxLetterBytes int

	// PlanOnly has Check try the rows on a draft, which is the table as it would be with
	// their columns, and leave the real table as it is.
	PlanOnly bool
	// NeedsLayout says that the table must belong to Segment's warehouse layout.
	NeedsLayout bool
	// EventTable is nil unless that table is named after its events.
	EventTable *EventTable
}

// An EventTable is what is known of a layout's table for one event's name.
type EventTable struct {
	Settings schema.TableSettings
	IsNew    bool // a list of the schema lacks it, which spares a lookup
}

// An Event is one row from a source.
type Event struct {
	Row []byte
	ID  string // a second event with this id is a duplicate; may be empty
	// Declared are the types that the sender states for this row's keys. They override
	// inference, and a value whose type is no longer that of its inferred column goes to a sibling.
	Declared table.Schema
	// Builder, unless nil, gives the row in place of Row.
	Builder RowBuilder

	record   *source.Record // nil unless it is pulled
	masks    []string       // that another table has applied to Row
	unmasked []byte         // Row before those
}

// build returns the event's row for a table, and its source's rejection of it, if any.
func (e *Event) build(checker *row.Checker) ([]byte, *row.Error) {
	if e.Builder == nil {
		return e.Row, nil
	}
	return e.Builder.Build(checker)
}

// MaskAndFilter applies the masks of a table that the event was meant for and will not reach. It
// reports whether that table's filters let the event pass.
func (e *Event) MaskAndFilter(checker *row.Checker) bool {
	scanner := checker.ScanOne(e.Row, row.Meta{Event: true})
	defer scanner.Close()
	e.masks = checker.Masks()
	if e.masks != nil {
		e.unmasked = e.Row
		e.Row = bytes.Clone(scanner.Raw())
	}
	return !scanner.Filtered()
}

// A RowBuilder builds the row of an event that depends on the table's columns, as a database's
// change does. It can also reject the event on its source's behalf.
type RowBuilder interface {
	// Build returns the row for a table. With a reason, the row is rejected whatever
	// the table makes of it, and no replay stores it without a fix.
	Build(*row.Checker) ([]byte, *row.Error)
	// Raw returns the event as it came, for the letter of a row that Build rejects.
	Raw() []byte
	// OmitBadValues follows a rejection. It reports whether Build will from now on leave out
	// the values that the table does not take, other than those of essential.
	OmitBadValues(essential []string) bool
}

// OnError says what one bad row means for its batch. The zero value continues.
type OnError string

// The values of OnError.
const (
	Continue OnError = "continue" // good rows are accepted
	Abort    OnError = "abort"    // nothing is stored
	// DeadLetter is Continue for a sender that reads no receipts: unless every
	// bad row is kept, nothing is stored.
	DeadLetter OnError = "dead_letter"
)

// Ack is the least state that a producer waits for. The zero value is durable.
type Ack string

// The values of Ack.
const (
	AckBuffered  Ack = "buffered"
	AckDurable   Ack = "durable" // the commit, unless the journal is durable
	AckCommitted Ack = "committed"
)

// A Quota limits the rows of one origin.
type Quota interface {
	// Spend charges rows and returns 0, even if that overdraws the quota. While
	// it is overdrawn, Spend charges nothing and returns how long that will last.
	Spend(rows int) time.Duration
}

// SpendQuota charges rows to the quota, and fails if that was overdrawn already.
func (b *Batch) SpendQuota(rows int) error {
	if b.Quota == nil {
		return nil
	}
	if wait := b.Quota.Spend(rows); wait > 0 {
		return &problem.Error{Code: problem.RateLimited, RetryAfter: wait, Message: "this key has sent more than its rows_per_second; retry after a pause"}
	}
	return nil
}

// Digest covers all that must be the same in a repeat under one key.
func (b *Batch) Digest() (sum [sha256.Size]byte) {
	if known := cmp.Or(b.Part.Digest, b.sentDigest); known != nil {
		return *known
	}
	h := sha256.New()
	if b.OnError != Continue {
		h.Write([]byte(b.OnError))
	}
	h.Write([]byte{0})
	h.Write(b.Body.B)
	h.Sum(sum[:0])
	return sum
}

// size is the bytes of the batch's rows as they came.
func (b *Batch) size() (bytes int) {
	if b.Events == nil {
		return b.bodySize()
	}
	for i := range b.Events {
		bytes += len(b.Events[i].Row)
	}
	return bytes
}

// bodySize is the bytes of the request's body that are the batch's own.
func (b *Batch) bodySize() int { return len(b.Body.B) + b.Part.Size }

// isPulled reports whether the events are a pull source's records.
func (b *Batch) isPulled() bool { return len(b.Events) > 0 && b.Events[0].record != nil }

// isRouted reports whether each of the batch's rows belongs in just one of a route's tables.
// A change may belong in several.
func (b *Batch) isRouted() bool { return b.Part.Route != nil && (!b.Changes || b.isPulled()) }

// mayEvolve reports whether the batch's rows may change their table now.
func (b *Batch) mayEvolve() bool { return !b.DryRun && !b.Part.PlanOnly }

// requestIndex returns the place of one of the batch's rows in its request.
func (b *Batch) requestIndex(index int) int {
	if b.Part.Indexes != nil {
		return b.Part.Indexes[index]
	}
	return index
}

// ReplaceBody frees Body and puts its text in UTF-8 in its place. A retry is still
// recognised by the bytes that were sent, so set OnError first.
func (b *Batch) ReplaceBody(text *budget.Buffer) {
	digest := b.Digest()
	b.sentDigest = &digest
	b.Body.Free()
	*b.Body = *text
}
