package row

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// What the masks leave. redact and last4 change nothing the second time, so a
// replay has to take care with hash alone.
const (
	redacted    = "[REDACTED]"
	stars       = "****"
	shownByLast = 4
	digestSize  = 2 * sha256.Size
)

func (k maskKind) length() int {
	switch k {
	case hashMask:
		return digestSize
	case last4Mask:
		return len(stars) + shownByLast
	case redactMask:
	}
	return len(redacted)
}

// A masker is a writer's state while it masks a row.
type masker struct {
	clear       []byte // the row; clear[:copied] is in buf already
	copied      int
	buf         []byte
	pathMatches matchStack
	flat        flatKeys
	byColumn    map[int][]int // more matches for the values that start at these places
	mac         hash.Hash
	sum         [sha256.Size]byte
}

func (w *writer) matchTable() *matchTable {
	if w.fromSource {
		return w.checker.shapingPlan.eventMatches
	}
	return w.checker.shapingPlan.pathMatches
}

// maskAll is maskRow for a row without an outline.
func (w *writer) maskAll(table *matchTable, row []byte) {
	w.maskRow(table, row, []keyedValue{{0, &keyNode{matches: table.starts}}})
}

// maskRow returns the well-formed row with the masked parts of some values replaced, and
// nothing else changed. If it cannot, it sets a rejection and returns nil.
func (w *writer) maskRow(table *matchTable, row []byte, values []keyedValue) []byte {
	m := &w.masker
	m.clear = row
	m.copied = 0
	m.buf = m.buf[:0]
	m.byColumn = nil
	if w.hasLayout() {
		m.byColumn = w.matchesByColumn(table, row)
	}
	m.flat.objects = m.flat.objects[:0]
	for _, value := range values {
		m.pathMatches.start(table, value.key.matches)
		if w.maskValue(value.at, 0, value.key.depth) == stop {
			return nil
		}
	}
	if m.copied == 0 {
		return row
	}
	m.buf = append(m.buf, row[m.copied:]...)
	return m.buf
}

// masksKey reports whether a mask replaces the whole value of a top-level key.
func (w *writer) masksKey(key []byte) bool {
	if !w.checker.hasMasks() {
		return false
	}
	pathMatches, table := &w.masker.pathMatches, w.matchTable()
	pathMatches.start(table, table.starts)
	top := len(pathMatches.active)
	w.keyMatcher.set(key)
	pathMatches.enterMember(0, top, &w.keyMatcher)
	return slices.ContainsFunc(pathMatches.active[top:], func(n int) bool { return table.pathMatches[n].endsAt('{') })
}

// maskValue follows the newest level of matches, which starts at active[first],
// into the value at i. That lies within depth levels. It returns the value's end.
func (w *writer) maskValue(i, first, depth int) int {
	m := &w.masker
	c := m.clear[i]
	var kinds maskKind
	hashedBefore := false
	for _, n := range m.byColumn[i] {
		m.pathMatches.push(n)
	}
	for next := first; next < len(m.pathMatches.active); next++ {
		n := m.pathMatches.active[next]
		switch r := &m.pathMatches.table.pathMatches[n]; {
		case r.endsAt(c) && r.mask.guessed && w.stoodInLetter(i):
		case r.endsAt(c):
			kinds |= r.mask.kind
			hashedBefore = hashedBefore || r.mask.kind == hashMask && w.replayState.applied(r.mask)
		case c != '[' && len(r.rest) > 0 && r.rest[0].takesLoneValue():
			m.pathMatches.push(n + 1)
		}
	}
	switch {
	case c == 'n', first == len(m.pathMatches.active) && m.byColumn == nil && (c != '{' || !w.joinsKeys(depth+1)):
	case kinds != 0:
		return w.replace(i, kinds, hashedBefore)
	case c == '"' && w.mayEndInString(i, first) && !w.stoodInLetter(i):
		return w.replace(i, redactMask, false)
	case c != '{' && c != '[':
	case depth >= w.checker.rules.MaxDepth:
		w.field = nil
		return w.tooDeep()
	case c == '{':
		return w.maskMembers(i, first, depth+1)
	default:
		return w.maskElements(i, first, depth+1)
	}
	end, _ := w.Skip(m.clear, i)
	return end
}

func (w *writer) maskMembers(i, first, depth int) int {
	m := &w.masker
	last := len(m.pathMatches.active)
	joinsKeys := w.joinsKeys(depth)
	if joinsKeys {
		m.flat.open(first, last)
		defer m.flat.close()
	}
	for i = jsonwalk.SkipSpace(m.clear, i+1); m.clear[i] == '"'; i = jsonwalk.NextItem(m.clear, i) {
		i = w.keyMatcher.read(m.clear, i)
		switch key := w.keyMatcher.key; {
		case !utf8.Valid(key):
			i = w.replace(i, redactMask, false) // it may be a masked key in Latin-1
		case w.isNeverMasked(key, depth):
			i, _ = w.Skip(m.clear, i)
		default:
			m.pathMatches.enterMember(first, last, &w.keyMatcher)
			if joinsKeys {
				w.enterFlatKey(key)
			}
			i = w.maskValue(i, last, depth)
		}
		if i == stop {
			return stop
		}
	}
	return i + 1
}

func (w *writer) isNeverMasked(key []byte, depth int) bool {
	return depth == 1 && jsonwalk.At(key, 0) == '_' && w.checker.isNeverMasked(string(key))
}

func (w *writer) maskElements(i, first, depth int) int {
	m := &w.masker
	last := len(m.pathMatches.active)
	i = jsonwalk.SkipSpace(m.clear, i+1)
	for index := 0; m.clear[i] != ']'; index++ {
		m.pathMatches.enterElement(first, last, index)
		if i = w.maskValue(i, last, depth); i == stop {
			return stop
		}
		i = jsonwalk.NextItem(m.clear, i)
	}
	return i + 1
}

// mayEndInString reports whether the string at i holds JSON in which one of the
// newest level's matches may end.
func (w *writer) mayEndInString(i, first int) bool {
	pathMatches := &w.masker.pathMatches
	text := contents(&w.text, w.masker.clear, i)
	if !holdsJSON(text) {
		return false
	}
	w.keyMatcher.set(text)
	return slices.ContainsFunc(pathMatches.active[first:], func(n int) bool { return pathMatches.table.pathMatches[n].mayEndIn(&w.keyMatcher) })
}

// holdsJSON recognises an object or an array that was encoded twice, which a
// path cannot enter.
func holdsJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	c := jsonwalk.At(text, 0)
	return (c == '{' || c == '[' || c == '"') && (bytes.ContainsAny(text[1:], `"'`) || text[len(text)-1] == ']')
}

// replace masks the value at i. Masks that disagree redact.
func (w *writer) replace(i int, kinds maskKind, hashedBefore bool) int {
	m := &w.masker
	end, _ := w.Skip(m.clear, i)
	text := m.clear[i:end]
	nested := text[0] == '{' || text[0] == '['
	if text[0] == '"' {
		text = contents(&w.text, m.clear, i)
	} else if nested {
		w.text = appendCompact(w.text[:0], text)
		text = w.text
	}
	if kinds == hashMask && w.replayState.keeps(text, hashedBefore) {
		return end
	}
	m.buf = append(append(m.buf, m.clear[m.copied:i]...), '"')
	switch key := w.checker.rules.MaskKey; {
	case string(text) == redacted:
		m.buf = append(m.buf, redacted...)
	case kinds == hashMask && len(key) > 0:
		m.appendDigest(key, text)
	case kinds == last4Mask && nested:
		m.buf = append(m.buf, stars...)
	case kinds == last4Mask:
		m.buf = appendLast4(m.buf, text)
	default:
		m.buf = append(m.buf, redacted...)
	}
	m.buf, m.copied = append(m.buf, '"'), end
	if len(m.buf)-m.copied > w.checker.rules.MaxRow { // a digest is longer than most values
		return w.tooLarge()
	}
	return end
}

func (m *masker) appendDigest(key, text []byte) {
	if m.mac == nil {
		m.mac = hmac.New(sha256.New, key)
	}
	m.mac.Reset()
	m.mac.Write(text)
	m.buf = hex.AppendEncode(m.buf, m.mac.Sum(m.sum[:0]))
}

func isDigest(text []byte) bool {
	return len(text) == digestSize && len(bytes.TrimLeft(text, "0123456789abcdef")) == 0
}

// appendLast4 shows no more than half of text, and not how long it is.
func appendLast4(dst, text []byte) []byte {
	dst = append(dst, stars...)
	if !utf8.Valid(text) || utf8.RuneCount(text) < 2*shownByLast {
		return dst
	}
	start := len(text)
	for range shownByLast {
		_, size := utf8.DecodeLastRune(text[:start])
		start -= size
	}
	for _, r := range string(text[start:]) {
		dst = jsonwalk.AppendEscaped(dst, r)
	}
	return dst
}

// appendCompact appends well-formed JSON, less the space between its tokens.
func appendCompact(dst, value []byte) []byte {
	for i := 0; i < len(value); {
		end := i + 1
		if value[i] == '"' {
			end, _ = jsonwalk.SkipString(value, i)
		}
		dst, i = append(dst, value[i:end]...), jsonwalk.SkipSpace(value, end)
	}
	return dst
}
