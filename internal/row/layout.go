package row

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// A Layout turns the row of a source's event into the columns that a convention has for
// it, such as Segment's. Filters, masks and from see the event, and so does its dead letter.
// Both methods take a well-formed object, and are safe for concurrent use.
type Layout interface {
	// Flatten returns an object with a member for each value. A key of small letters, digits
	// and underscores names a column, and fills no other. The value of any other key is kept
	// in _EXTRA, and so is one that can have no column or sibling. Flatten may stop once its
	// result is longer than limit.
	Flatten(event []byte, limit int) []byte
	// Names yields each name by which a mask may know a value as a column, with that
	// value as a slice of event.
	Names(event []byte) iter.Seq2[string, []byte]
}

func (w *writer) hasLayout() bool { return w.event && w.checker.rules.Layout != nil }

// LaidOut reports whether a Layout made the row, whose keys may then get columns.
func (s *Scanner) LaidOut() bool { return s.laidOut != nil }

// layOut makes the input the flat form of a masked event, and reports whether that fits a row.
func (w *writer) layOut(event []byte) bool {
	rules := &w.checker.rules
	w.laidOut = rules.Layout.Flatten(event, rules.MaxRow)
	if len(w.laidOut) > rules.MaxRow {
		w.tooLarge()
		return false
	}
	w.in = w.laidOut
	derived := w.checker.shapingPlan.derived
	if len(derived) > 0 { // Their values are in the event.
		w.in = slices.Concat(w.laidOut, event)
	}
	for _, col := range derived {
		if w.sources[col.index] != absent {
			w.sources[col.index] += len(w.laidOut)
		}
	}
	return true
}

// laidOutKey is the end of readKey for a Layout's key, which finds col and starts at
// in[start]. Its value follows at in[i].
func (w *writer) laidOutKey(col *column, key []byte, start, i int) (fills *column, end int) {
	exists := isColumnOf(col, key)
	switch {
	case exists && !col.Reserved && (col.source == nil || w.sources[col.index] == absent):
		return col, i
	case w.checker.extra != nil && (exists || !namesColumn(key) || w.keepsInExtra()):
		return nil, w.overflow(start)
	}
	w.rejection = &Error{Code: UnknownField, Column: excerpt(key, maxQuotedKey),
		Message: `the table has no column for "` + excerpt(key, maxQuotedValue) + `"; add it, or the column _EXTRA VARIANT for all such values`}
	w.need = need{KeyColumn, w.rejection}
	return nil, stop
}

func isColumnOf(col *column, key []byte) bool {
	return col != nil && strings.EqualFold(col.Name, string(key))
}

func namesColumn(key []byte) bool {
	return len(bytes.TrimLeft(key, "abcdefghijklmnopqrstuvwxyz0123456789_")) == 0
}

// keepsInExtra reports whether a value goes to _EXTRA because its table can get no more columns.
func (w *writer) keepsInExtra() bool {
	c := w.checker
	isFull := c.rules.MaxColumns > 0 && len(c.columns) >= c.rules.MaxColumns
	return w.laidOut != nil && c.extra != nil && (isFull || c.rules.UnknownFields != Evolve)
}

// addLaidOutKeys is addKeys for a Layout's row. Its keys get columns while there is room.
func (v *ColumnFinder) addLaidOutKeys(s *Scanner) (needs bool) {
	if s.Need() == NoColumn {
		return false
	}
	for quoted, value := range jsonwalk.Members(s.laidOut) {
		key := quoted[1 : len(quoted)-1]
		if col, _ := v.checker.names.find(key); isColumnOf(col, key) || !namesColumn(key) {
			continue
		}
		name := strings.ToUpper(string(key))
		if col, _ := v.candidateFor(s, &member{key: string(key), value: value, group: name, ownName: name}); col != nil {
			col.Add(value)
			needs = true
		}
	}
	return needs
}

// matchesByColumn returns the matches that reach a value of an event by the name of its
// column, under the place where that value starts. It is nil if there are none.
func (w *writer) matchesByColumn(table *matchTable, event []byte) (byPlace map[int][]int) {
	stack := &w.masker.pathMatches
	stack.start(table, table.starts)
	top := len(stack.active)
	for name, value := range w.checker.rules.Layout.Names(event) {
		w.keyMatcher.set([]byte(name))
		stack.enterMember(0, top, &w.keyMatcher)
		for _, n := range stack.active[top:] {
			if match := &table.pathMatches[n]; match.anyDepth && match.mask.path[0].deep {
				continue // It comes by every value anyway.
			}
			if byPlace == nil {
				byPlace = map[int][]int{}
			}
			place := cap(event) - cap(value)
			byPlace[place] = append(byPlace[place], n)
		}
	}
	return byPlace
}
