package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
)

// A rowReader scans the rows of a batch, as often as it is asked to.
type rowReader interface {
	// start goes to the first row.
	start(view *schema.View)
	// next fills in r, whose index is set, or returns false at the end. r is valid
	// until the next call.
	next(r *inputRow) bool
	// stop follows each start, and returns the error that ended the rows, if any.
	stop() error
	// letter returns the dead letter of the current row.
	letter(r *inputRow, reason *row.Error) journal.Letter
}

// An inputRow is one row, scanned under a view of its table.
type inputRow struct {
	index   int
	scanner *row.Scanner
	meta    row.Meta
	eventID journal.RowID // zero without one
	event   *Event        // nil for any other row

	rejection        *row.Error // nil if the row passes or is filtered
	rejectedBySource bool       // the rejection is its source's, and not the table's
	mayAddColumns    bool
	sawUnknownField  bool     // it, or a row before it, has a key that no column takes
	unknownKeys      []string // those keys
}

// setRejection prefers the source's rejection, if there is one, to the table's verdict. A
// filtered row stays filtered.
func (r *inputRow) setRejection(bySource *row.Error) {
	r.rejection = r.scanner.Rejection()
	if bySource != nil && !r.scanner.Filtered() {
		r.rejection = bySource
		r.rejectedBySource = true
	}
}

// lacksColumn reports whether a new column might get the rejected row accepted.
func (r *inputRow) lacksColumn() bool {
	return r.mayAddColumns && r.scanner.Need() != row.NoColumn
}

// pinID returns the id by which a routed event's redelivery is recognised, or zero. If only
// dedupe_by identifies the event, that is a digest of its text, since two tables may use one
// id for different things.
func (r *inputRow) pinID() journal.RowID {
	switch {
	case r.eventID != journal.RowID{} || r.event == nil || len(r.scanner.ID()) == 0:
		return r.eventID
	case r.event.unmasked != nil:
		return journal.NewRowID(r.event.unmasked)
	}
	return journal.NewRowID(r.event.Row)
}

// eachRow yields the rows, and then the error that refuses the whole batch, if any.
func (c *batchCheck) eachRow(view *schema.View) iter.Seq2[*inputRow, error] {
	return func(yield func(*inputRow, error) bool) {
		r := new(inputRow)
		c.rows.start(view)
		wanted := true
		for wanted && c.rows.next(r) {
			if r.index == c.maxRows {
				yield(nil, ErrTooManyRows(c.maxRows))
				wanted = false
				break
			}
			r.mayAddColumns = r.mayAddColumns || r.scanner.LaidOut()
			wanted = yield(r, nil)
			*r = inputRow{index: r.index + 1}
		}
		if err := c.rows.stop(); err != nil && wanted {
			yield(nil, err)
		}
	}
}

// ErrTooManyRows refuses a request with more rows than limits.max_rows.
func ErrTooManyRows(maxRows int) error {
	return problem.Errorf(problem.TooManyRows, "the batch has more than %d rows; send smaller batches or raise limits.max_rows", maxRows)
}

// A bodyReader reads JSON or NDJSON.
type bodyReader struct {
	batch   *Batch
	meta    row.Meta
	checker *row.Checker
	scanner *row.Scanner
}

func (b *bodyReader) start(view *schema.View) {
	b.checker = view.Checker
	if p := &b.batch.Part; p.Spans != nil {
		b.scanner = view.Checker.ScanSpans(p.Text, p.Spans, p.Indexes, b.meta)
		return
	}
	b.scanner = view.Checker.Scan(b.batch.Body.B, b.batch.NDJSON, b.meta)
}

func (b *bodyReader) next(r *inputRow) bool {
	if !b.scanner.Next() {
		return false
	}
	r.scanner = b.scanner
	r.meta = b.checker.MetaOf(b.meta, r.index)
	r.rejection = b.scanner.Rejection()
	r.mayAddColumns = true
	r.sawUnknownField = b.scanner.SawUnknown()
	r.unknownKeys = b.scanner.UnknownKeys()
	return true
}

func (b *bodyReader) stop() error {
	defer b.scanner.Close()
	return AsInvalidBody(b.scanner.Err())
}

// AsInvalidBody turns a *row.BodyError into a refusal. Any other error, and nil, passes.
func AsInvalidBody(err error) error {
	if at, ok := errors.AsType[*row.BodyError](err); ok {
		return &problem.Error{Code: problem.InvalidBody, Message: err.Error(), Line: at.Line, Column: at.Column}
	}
	return err
}

func (b *bodyReader) letter(r *inputRow, reason *row.Error) journal.Letter {
	return newLetter(b.batch, r, reason, b.checker)
}

// A perRowScanner holds the scanner of a reader that needs a new one for each row.
type perRowScanner struct{ scanner *row.Scanner }

func (s *perRowScanner) stop() error { //nolint:unparam // It is part of rowReader.
	s.release()
	return nil
}

func (s *perRowScanner) release() {
	if s.scanner != nil {
		s.scanner.Close()
		s.scanner = nil
	}
}

// An eventReader reads a source's events.
type eventReader struct {
	perRowScanner
	batch   *Batch
	meta    row.Meta
	checker *row.Checker
}

func (e *eventReader) start(view *schema.View) { e.checker = view.Checker }

func (e *eventReader) next(r *inputRow) bool {
	e.release()
	if r.index == len(e.batch.Events) {
		return false
	}
	event := &e.batch.Events[r.index]
	text, sourceRejection := event.build(e.checker)
	r.meta = e.checker.MetaOf(e.meta, r.index)
	switch {
	case e.batch.Changes:
		e.scanner = e.checker.ScanChange(text, r.meta, event.Declared)
	case event.masks != nil:
		e.scanner = e.checker.Rescan(text, r.meta, event.masks, nil)
	default:
		e.scanner = e.checker.ScanOne(text, r.meta)
	}
	r.scanner = e.scanner
	r.event = event
	r.eventID = journal.NewRowID([]byte(event.ID))
	r.setRejection(sourceRejection)
	r.mayAddColumns = e.batch.Changes && !r.rejectedBySource
	return true
}

func (e *eventReader) letter(r *inputRow, reason *row.Error) journal.Letter {
	letter := newLetter(e.batch, r, reason, e.checker)
	if masks := e.batch.Events[r.index].masks; masks != nil {
		letter.Masks = mergeMasks(letter.Masks, masks)
	}
	if r.rejectedBySource && len(letter.Masks) == 0 { // A raw event cannot be masked.
		letter.Row = bytes.Clone(e.batch.Events[r.index].Builder.Raw())
	}
	return letter
}

func mergeMasks(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func newLetter(b *Batch, r *inputRow, reason *row.Error, checker *row.Checker) journal.Letter {
	id := r.meta.BatchID + "-" + strconv.Itoa(b.requestIndex(r.index))
	if r.eventID != (journal.RowID{}) {
		// Each redelivery of a bad event then finds its letter there.
		id = fmt.Sprintf("%x", journal.NewRowID(append(r.eventID[:], r.meta.Origin...)))
	}
	var route string
	if b.isRouted() && b.Table == b.Part.Route.CatchAll() {
		route = b.Part.Route.Name
	}
	return journal.Letter{
		Route:            route,
		ID:               id,
		Meta:             r.meta,
		Reason:           *reason,
		Row:              bytes.Clone(r.scanner.Raw()),
		Masks:            checker.Masks(),
		EventID:          r.eventID,
		RejectedBySource: r.rejectedBySource,
	}
}
