package ingest

import (
	"bytes"
	"fmt"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// EventOf returns the event for a pull source's record. A batch has only such events, or none.
func EventOf(r *source.Record) Event {
	switch {
	case r.Change != nil:
		return Event{Row: r.Change.Row, Declared: r.Change.Declared, Builder: r.Change, record: r}
	case r.Rejection != nil:
		return Event{Row: r.Row, Builder: rejectedRecord{r}, record: r}
	}
	return Event{Row: r.Row, Declared: r.Declared, record: r}
}

// Record returns the record that EventOf was given.
func (e *Event) Record() *source.Record { return e.record }

// A recordReader reads pulled records. They are rows as in a body, and share one scanner.
type recordReader struct {
	eventReader
	declared table.Schema // by the last row
}

func (e *recordReader) next(r *inputRow) bool {
	if r.index == len(e.batch.Events) {
		return false
	}
	if r.index == 0 {
		e.scanner, e.declared = e.checker.ScanRecords(e.meta), nil
	}
	event := &e.batch.Events[r.index]
	text, sourceRejection := event.build(e.checker)
	if !isSameSlice(event.Declared, e.declared) {
		e.declared = event.Declared
		e.scanner.Declare(e.declared)
	}
	switch record := event.record; {
	case record.Metadata == nil:
		e.scanner.Check(text)
	case record.Rejection != nil:
		e.scanner.Check(nil) // No mask or filter knows where its fields are.
	case record.Tombstone:
		e.scanner.CheckTombstone(text, record.Metadata)
	default:
		e.scanner.CheckRecord(text, record.Metadata)
	}
	r.scanner = e.scanner
	r.meta = e.checker.MetaOf(e.meta, r.index)
	r.setRejection(sourceRejection)
	r.mayAddColumns = !r.rejectedBySource
	r.sawUnknownField = e.scanner.SawUnknown()
	r.unknownKeys = e.scanner.UnknownKeys()
	return true
}

// letter says where a topic's record is, and keeps the bytes of one that is no row. It cuts
// a record that could never fit in memory, since nobody can be asked to send a smaller one.
func (e *recordReader) letter(r *inputRow, reason *row.Error) journal.Letter {
	letter := e.eventReader.letter(r, reason)
	record := e.batch.Events[r.index].record
	isNoRow := reason.Code == row.InvalidJSON || reason.Code == row.NotAnObject
	if isNoRow && record.Metadata != nil && record.Change == nil && len(letter.Masks) == 0 {
		letter.Row = bytes.Clone(record.Row)
	}
	if limit := e.batch.Part.MaxLetterBytes; len(letter.Row) > limit {
		letter.Reason.Message += fmt.Sprintf("; only the first %d of its %d bytes are kept, since limits.max_memory has no room for more", limit, len(letter.Row))
		letter.Row = bytes.Clone(letter.Row[:limit])
	}
	if record.Metadata != nil {
		letter.Reason.Message += " (" + record.Metadata.String() + ")"
	}
	return letter
}

// isSameSlice compares identity, not contents. A source gives all the records of one schema
// the same slice, so a row costs no comparison of columns.
func isSameSlice(a, b table.Schema) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// rejectedRecord is the RowBuilder of a record that its source has rejected.
type rejectedRecord struct{ record *source.Record }

func (r rejectedRecord) Build(*row.Checker) ([]byte, *row.Error) {
	return r.record.Row, r.record.Rejection
}
func (r rejectedRecord) Raw() []byte                 { return r.record.Row }
func (r rejectedRecord) OmitBadValues([]string) bool { return false }
