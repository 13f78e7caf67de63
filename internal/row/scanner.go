package row

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/charset"
	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/table"
)

// A form is how a body holds its rows.
type form uint8

const (
	finished form = iota
	lines
	array
	single
	presplit
)

// A Scanner walks the rows of one body. It is for one goroutine.
type Scanner struct {
	writer
	framing
}

// framing is the part of a scanner that a pool does not keep.
type framing struct {
	body    []byte
	form    form
	pos     int  // where the next row, or the line that holds it, starts
	newline byte // what ends a line
	line    int
	raw     []byte
	joined  []byte // a record's row, with the members that the record gives
	err     *BodyError
	closed  bool
	meta    Meta
	rows    int // so far

	spans  []Span // of a body that is presplit
	picked []int  // those of spans that are yet to be checked

	enveloped bool // what follows the array has been checked already
	// Lines before indentedEnd belong to a value that spans lines. No such
	// value is looked for before searchedEnd, which keeps the search linear.
	indentedEnd, searchedEnd int
}

// Scan starts on a UTF-8 body, which must not change until Close. With ndjson
// the body is one row to a line; without, its start decides the form.
func (c *Checker) Scan(body []byte, ndjson bool, meta Meta) *Scanner {
	s := c.scanner(meta)
	s.frame(body, ndjson)
	return s
}

// ScanOne returns a scanner that has checked text as exactly one row, whatever
// it holds. There is no call of Next.
func (c *Checker) ScanOne(text []byte, meta Meta) *Scanner {
	s := c.scanner(meta)
	s.checkOne(text)
	return s
}

// ScanChange is ScanOne for a row of a database's table. Each of its keys is a
// column there, with the type that declared has for it, if any.
func (c *Checker) ScanChange(text []byte, meta Meta, declared table.Schema) *Scanner {
	s := c.scanner(meta)
	s.fromChange = true
	s.declare(declared)
	s.checkOne(text)
	return s
}

// ScanRecords returns a scanner for rows that come one by one, through Check.
func (c *Checker) ScanRecords(meta Meta) *Scanner { return c.scanner(meta) }

// Declare has the rows that follow checked as by ScanChange, unless declared is empty.
func (s *Scanner) Declare(declared table.Schema) {
	s.fromChange = len(declared) > 0
	clear(s.retyped)
	s.jsonNulls = s.jsonNulls[:0]
	s.declare(declared)
}

// Check is Next for text that is exactly one row, whatever it holds.
func (s *Scanner) Check(text []byte) {
	s.startRow()
	s.checkOne(text)
}

// checkOne forgets any verdict on the current row.
func (s *Scanner) checkOne(text []byte) {
	s.indentedEnd, s.searchedEnd = 0, 0
	text = jsonwalk.TrimSpace(text)
	s.body = text
	s.in = text
	s.raw = text
	if len(text) == 0 {
		s.rejection = &Error{Code: InvalidJSON, Message: "the row is empty; it must be a JSON object"}
	} else {
		s.checkLine(0, 0)
	}
}

func (c *Checker) scanner(meta Meta) *Scanner {
	s, ok := c.scanners.Get().(*Scanner)
	if !ok {
		s = &Scanner{writer: newWriter(c)}
	}
	s.closed, s.meta = false, meta
	s.shaping = c.shapingPlan != nil && !c.canonical
	s.fromSource, s.event = meta.Event, meta.Event && !c.canonical
	s.setMetadata(meta)
	return s
}

// Close gives the scanner back. Neither it nor its last Row may be used again.
func (s *Scanner) Close() {
	if s.closed {
		return
	}
	s.release()
	s.framing = framing{closed: true}
	s.checker.scanners.Put(s)
}

// Row returns the row's canonical form, ending in a newline, or nil if it was
// rejected or filtered. It is valid until the next call of Next.
func (s *Scanner) Row() []byte {
	if s.rejection != nil || s.raw == nil || s.filtered {
		return nil
	}
	return s.out
}

// Growth returns how many times as large Row is as the row that was sent.
func (s *Scanner) Growth() float64 { return float64(len(s.Row())) / float64(len(s.raw)) }

// ID returns the canonical value of the row's dedupe_by column, so that 7 and
// "7" are one id. It is nil if the row has none there, or an empty string, and
// valid as long as Row.
func (s *Scanner) ID() []byte {
	if id := s.out[s.id[0]:s.id[1]]; len(id) > 0 && string(id) != `""` {
		return id
	}
	return nil
}

// Rejection returns why the row was rejected, or nil. The caller may keep it.
func (s *Scanner) Rejection() *Error { return s.rejection }

// Filtered reports whether drop_if took the row. Row and Rejection are nil then.
func (s *Scanner) Filtered() bool { return s.filtered && s.rejection == nil && s.raw != nil }

// Raw returns the row as it was sent, as a slice of the body. On a table with
// masks it returns the masked row, which is valid until the next call of Next,
// and is empty but not nil for a row that could not be masked.
func (s *Scanner) Raw() []byte {
	switch {
	case !s.hidesValues():
		return s.raw
	case s.masked == nil || s.rejection != nil && s.rejection.Code == InvalidJSON:
		return []byte{}
	}
	return s.masked
}

// Line returns the row's line in NDJSON, counted from 1, and 0 in other forms.
func (s *Scanner) Line() int { return s.line }

// SawUnknown reports whether any row so far had a key without a column of its own,
// whatever became of that row.
func (s *Scanner) SawUnknown() bool { return s.sawUnknown }

// Err returns a *BodyError once Next has met a broken body. The rows before
// the error must then be discarded.
func (s *Scanner) Err() error {
	if s.err == nil {
		return nil
	}
	return s.err
}

// Next checks the next row. It returns false at the end or on a broken body.
func (s *Scanner) Next() bool {
	s.startRow()
	switch s.form {
	case lines:
		return s.nextLine()
	case array:
		return s.nextElement()
	case single:
		s.form = finished
		return s.nextValue()
	case presplit:
		return s.nextSpan()
	case finished:
	}
	return false
}

func (s *Scanner) startRow() {
	s.raw = nil
	s.rejection = nil
	s.masked = nil
	s.filtered = false
	if s.checker.ordersRows() {
		s.setMetadata(s.checker.MetaOf(s.meta, s.rows))
		s.in = s.body
	}
	s.rows++
}

func (s *Scanner) frame(body []byte, ndjson bool) {
	if cause := binaryFormat(body); cause != "" {
		s.err = &BodyError{Line: 1, Column: 1, Message: cause}
		return
	}
	// DOS tools end a file with Ctrl-Z.
	body = bytes.TrimRight(body, " \t\r\n\x1a")
	s.body = body
	s.in = body
	s.newline = '\n'
	if bytes.IndexByte(body, '\n') < 0 {
		s.newline = '\r'
	}
	start := jsonwalk.SkipSpace(body, 0)
	switch {
	case start == len(body):
		s.fail(start, "the body is empty; send a JSON object, an array of them, or NDJSON")
	case ndjson:
		s.form = lines
	case body[start] == '[':
		s.openArray(start)
	case body[start] == '{':
		s.frameObject(start)
	default:
		s.refuseScalar(start)
	}
}

func (s *Scanner) frameObject(start int) {
	if rows := s.envelopeRows(start); rows > 0 {
		s.enveloped = true
		s.openArray(rows)
		return
	}
	end, want := s.Skip(s.body, start)
	if want != "" {
		s.failSyntax(end, want)
		return
	}
	next := jsonwalk.SkipSpace(s.body, end)
	switch {
	case next == len(s.body):
		s.form, s.pos = single, start
	case bytes.IndexByte(s.body[start:end], s.newline) < 0 && bytes.IndexByte(s.body[end:next], s.newline) >= 0:
		s.form = lines
	default:
		s.failSyntax(next, jsonwalk.WantNoMoreText)
	}
}

// envelopeRows returns where the array of {"rows":[…]} starts, or 0 if the
// body is anything else.
func (s *Scanner) envelopeRows(start int) int {
	first := jsonwalk.SkipSpace(s.body, start+1)
	value, want := jsonwalk.SkipKey(s.body, first)
	if want != "" || jsonwalk.At(s.body, value) != '[' {
		return 0
	}
	if key, end := s.decode(first); end == stop || string(key) != "rows" {
		return 0
	}
	if end, want := s.Skip(s.body, value); want != "" || string(s.body[jsonwalk.SkipSpace(s.body, end):]) != "}" {
		return 0
	}
	return value
}

func (s *Scanner) refuseScalar(start int) {
	if end, want := jsonwalk.SkipScalar(s.body, start); want != "" || end < len(s.body) {
		s.failSyntax(start, "an object or an array")
		return
	}
	s.fail(start, "the body must be an object, an array of objects, or NDJSON; got "+s.describeRow(start))
}

func (s *Scanner) openArray(i int) {
	s.form, s.pos = array, jsonwalk.SkipSpace(s.body, i+1)
	if jsonwalk.At(s.body, s.pos) == ']' {
		s.closeArray(s.pos)
	}
}

func (s *Scanner) closeArray(i int) {
	s.form = finished
	if i = jsonwalk.SkipSpace(s.body, i+1); i < len(s.body) && !s.enveloped {
		s.failSyntax(i, jsonwalk.WantNoMoreText)
	}
}

func (s *Scanner) nextElement() bool {
	if !s.nextValue() {
		return false
	}
	switch i := jsonwalk.SkipSpace(s.body, s.pos); jsonwalk.At(s.body, i) {
	case ',':
		s.pos = jsonwalk.SkipSpace(s.body, i+1)
	case ']':
		s.closeArray(i)
	default:
		s.failSyntax(i, jsonwalk.WantArrayEnd)
	}
	return s.err == nil
}

func (s *Scanner) nextValue() bool {
	end, want := s.check(s.pos)
	if want != "" {
		s.failSyntax(end, want)
		return false
	}
	s.raw, s.pos = s.body[s.pos:end], end
	return true
}

func (s *Scanner) nextLine() bool {
	for s.pos < len(s.body) {
		start, end := s.pos, len(s.body)
		if n := bytes.IndexByte(s.body[start:], s.newline); n >= 0 {
			end = start + n
		}
		s.pos = end + 1
		s.line++
		end = start + len(jsonwalk.TrimEnd(s.body[start:end]))
		s.in = s.body[:end]
		start = end - len(charset.TrimMark(s.in[start:]))
		if first := jsonwalk.SkipSpace(s.in, start); first < end {
			s.raw = s.in[first:]
			s.checkLine(start, first)
			return true
		}
	}
	s.form = finished
	return false
}

func (s *Scanner) checkLine(start, first int) {
	// A line inside indented JSON can be a whole object, such as the last of a
	// nested array. Taking it for a row would store a fragment.
	const indented = "this line is part of a JSON value that spans lines, and NDJSON has one row on each; send it as application/json, or compact it with jq -c"
	if first < s.indentedEnd {
		s.rejection = &Error{Code: InvalidJSON, Message: indented}
		return
	}
	end, want := s.check(first)
	switch {
	case want == "" && end == len(s.in):
		if first > start && first < s.searchedEnd && s.hidesValues() {
			// It is indented inside a broken value, so no mask's path would fit.
			s.rejection = &Error{Code: InvalidJSON, Message: indented}
		}
		return
	case want == "":
		end, want = jsonwalk.SkipSpace(s.in, end), jsonwalk.WantNoMoreText
	case end == len(s.in) && first >= s.searchedEnd:
		var broken string
		s.searchedEnd, broken = s.Skip(s.body, first)
		if broken == "" {
			s.indentedEnd = s.searchedEnd
			s.rejection = &Error{Code: InvalidJSON, Message: indented}
			return
		}
	}
	if s.in[first] != '{' && otherFormat(s.raw) != "" {
		end = first // CSV can start with what JSON takes for a value
	}
	column := utf8.RuneCount(s.in[start:end]) + 1
	s.rejection = &Error{Code: InvalidJSON, Message: fmt.Sprintf("%s (at character %d)", s.diagnose(s.in, first, end, want, "line"), column)}
}

func (s *Scanner) failSyntax(i int, want string) {
	s.fail(i, s.diagnose(s.body, jsonwalk.SkipSpace(s.body, 0), i, want, "body"))
}

func (s *Scanner) fail(i int, message string) {
	before := s.body[:i]
	s.form = finished
	s.raw = nil
	s.rejection = nil
	s.err = &BodyError{
		Line:    bytes.Count(before, []byte{s.newline}) + 1,
		Column:  utf8.RuneCount(before[bytes.LastIndexByte(before, s.newline)+1:]) + 1,
		Message: message,
	}
}
