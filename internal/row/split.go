package row

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// A Span is where one row lies in its body.
type Span struct {
	start, end, line int
	broken           *Error // why it is no JSON, if that is known already
}

// Len returns the bytes of the row.
func (s Span) Len() int { return s.end - s.start }

// IsObject reports whether the row is a well-formed object.
func (s Span) IsObject(body []byte) bool { return s.broken == nil && IsObject(body[s.start:s.end]) }

// IsObject reports whether text is a well-formed object.
func IsObject(text []byte) bool { return jsonwalk.IsObject(text) && jsonwalk.Valid(text) }

// A Splitter frames bodies as a Scanner does, and finds the value at one path in each row.
// It reads no more of a row than that takes. It is safe for concurrent use.
type Splitter struct {
	checker *Checker
	path    path
}

// NewSplitter returns a splitter for a path. Of rules it uses the copies, and the masks,
// which keep text out of its messages.
func NewSplitter(by string, rules Rules) (*Splitter, error) {
	p, err := parseSinglePath(by)
	if err != nil {
		return nil, err
	}
	c := NewChecker(nil, rules)
	c.shapingPlan = newShapingPlan(c.masks(false))
	c.shapingPlan.moved = rules.copies(true)
	// No row is among these values, so each is filtered as soon as its end is known.
	c.shapingPlan.filters = []filter{{Filter: Filter{NotIn: []string{""}}}}
	return &Splitter{checker: c, path: p}, nil
}

// IsMasked reports whether a mask hides the value.
func (sp *Splitter) IsMasked() bool {
	return slices.ContainsFunc(sp.checker.shapingPlan.masks, func(m mask) bool { return m.path.inEvent().coversScalar(sp.path.inEvent()) })
}

// Split calls each for the rows of a body, until it fails. value is the JSON text of a
// scalar, or nil. A broken body gives a *BodyError.
func (sp *Splitter) Split(body []byte, ndjson bool, each func(span Span, value []byte) error) error {
	s := sp.checker.Scan(body, ndjson, Meta{})
	defer s.Close()
	if s.form == lines && s.newline == '\n' && hasPlainLines(s.body) {
		return sp.splitLines(s, each)
	}
	for s.Next() {
		start := cap(body) - cap(s.raw)
		span := Span{start: start, end: start + len(s.raw), line: s.line}
		if s.rejection != nil && s.rejection.Code == InvalidJSON {
			span.broken = s.rejection
		}
		// A line inside another value has no say in where that belongs.
		isFragment := span.broken != nil && (start < s.indentedEnd || start > 0 && body[start-1] != s.newline)
		var value []byte
		if !isFragment {
			value = s.scalarAt(s.raw, sp.path)
		}
		if err := each(span, value); err != nil {
			return err
		}
	}
	return s.Err()
}

// hasPlainLines reports whether each line starts with { and ends with }. Then no value
// can span lines, so each is a row, however broken.
func hasPlainLines(body []byte) bool {
	for line := range bytes.Lines(body) {
		line = jsonwalk.TrimEnd(line)
		if len(line) > 0 && (line[0] != '{' || line[len(line)-1] != '}') {
			return false
		}
	}
	return true
}

func (sp *Splitter) splitLines(s *Scanner, each func(Span, []byte) error) error {
	var start, number int
	for line := range bytes.Lines(s.body) {
		number++
		if text := jsonwalk.TrimEnd(line); len(text) > 0 {
			if err := each(Span{start: start, end: start + len(text), line: number}, s.scalarAt(text, sp.path)); err != nil {
				return err
			}
		}
		start += len(line)
	}
	return nil
}

// ValueOfRow is Split for one row, which may be broken.
func (sp *Splitter) ValueOfRow(text []byte) []byte {
	s := sp.checker.scanner(Meta{})
	defer s.Close()
	return s.scalarAt(text[jsonwalk.SkipSpace(text, 0):], sp.path)
}

// ValueOfEvent is Split for the row of one event, whose payload is searched too.
func (sp *Splitter) ValueOfEvent(text []byte) []byte {
	s := sp.checker.scanner(Meta{Event: true})
	defer s.Close()
	if _, want := s.Skip(text, 0); want != "" || !jsonwalk.IsObject(text) {
		return s.scalarAt(text, sp.path)
	}
	return scalar(text, s.find(text, sp.path))
}

// scalarAt is find for a row that may be broken. It looks no further than the damage.
func (w *writer) scalarAt(row []byte, p path) []byte {
	var i int
	for len(p) > 0 && jsonwalk.At(row, i) == '{' {
		i = w.memberBeforeDamage(row, i, &p[0])
		p = p[1:]
	}
	if len(p) > 0 && i != absent {
		if _, want := w.Skip(row, i); want != "" {
			return nil
		}
		i = w.follow(row, i, p)
	}
	return scalar(row, i)
}

func (w *writer) memberBeforeDamage(row []byte, i int, s *step) int {
	found, best := absent, noFit
	for i = jsonwalk.SkipSpace(row, i+1); ; i = jsonwalk.NextItem(row, i) {
		value := w.keyMatcher.read(row, i)
		if value == stop {
			return found
		}
		switch f := w.keyMatcher.fit(s); {
		case f == exactFit:
			return value
		case f > best:
			found, best = value, f
		}
		end, want := w.Skip(row, value)
		if want != "" {
			return found
		}
		i = end
	}
}

// scalar returns the scalar at row[i], or nil.
func scalar(row []byte, i int) []byte {
	if i == absent {
		return nil
	}
	end, want := jsonwalk.SkipScalar(row, i)
	if want != "" {
		return nil
	}
	return row[i:end]
}

// ScanSpans is Scan for some rows of a body that has been split: those of spans at the
// indexes in picked.
func (c *Checker) ScanSpans(body []byte, spans []Span, picked []int, meta Meta) *Scanner {
	s := c.scanner(meta)
	s.form = presplit
	s.body = body
	s.spans, s.picked = spans, picked
	return s
}

func (s *Scanner) nextSpan() bool {
	if len(s.picked) == 0 {
		return false
	}
	span := &s.spans[s.picked[0]]
	s.picked = s.picked[1:]
	s.in = s.body[:span.end]
	s.raw = s.in[span.start:]
	s.line = span.line
	s.rejection = span.broken
	if span.broken == nil {
		s.checkLine(span.start, span.start)
	}
	return true
}

// NamePart returns a value in upper snake case, of A to Z, digits and _ alone. It is empty
// if the value has other letters, since to drop or fold them would merge unrelated words.
func NamePart(value string) string {
	isOfWord := func(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.M) || r == utf8.RuneError }
	name := strings.Join(strings.FieldsFunc(value, func(r rune) bool { return !isOfWord(r) }), "_")
	if utf8.RuneCountInString(name) != len(name) {
		return ""
	}
	return upperSnake(name)
}
