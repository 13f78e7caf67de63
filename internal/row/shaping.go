package row

import (
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// payloadKey is where a source's row holds the sender's event.
const payloadKey = "PAYLOAD"

// A shapingPlan is what a checker does to a row before it checks it. It is nil for a
// table with no filter, mask, from or flatten.
type shapingPlan struct {
	filters []filter
	derived []*column // those with a from
	payload step
	moved   []copyPaths
	flatten *flattenPlan // nil without flatten

	masks                     []mask
	maskNames                 []string
	pathMatches, eventMatches *matchTable
}

// compileShaping runs once the columns have their rules.
func (c *Checker) compileShaping() {
	s := newShapingPlan(c.masks(false))
	s.moved = c.rules.copies(true)
	for i, f := range c.rules.DropIf {
		if err := f.Validate(); err != nil {
			c.warn("drop_if[%d] is not used: %v", i, err)
		} else {
			s.filters = append(s.filters, newFilter(f))
		}
	}
	for i := range c.columns {
		if col := &c.columns[i]; col.source != nil {
			s.derived = append(s.derived, col)
		}
	}
	if c.rules.Flatten > 0 {
		s.flatten = c.newFlattenPlan()
	}
	if len(s.filters)+len(s.derived)+len(s.masks) == 0 && s.flatten == nil && c.rules.Layout == nil {
		return
	}
	c.shapingPlan = s
	c.warnOfMaskTypes()
	if len(c.rules.MaskKey) == 0 && slices.ContainsFunc(s.masks, func(m mask) bool { return m.kind == hashMask }) {
		c.warn("mask: hash needs mask_key; values are redacted until it is set")
	}
}

func newShapingPlan(masks []mask) *shapingPlan {
	s := &shapingPlan{payload: keyStep(payloadKey), masks: masks, pathMatches: newMatchTable(masks, false), eventMatches: newMatchTable(masks, true)}
	for _, m := range masks {
		s.maskNames = append(s.maskNames, m.name)
	}
	return s
}

func (c *Checker) storedName(entry string) string {
	if col := c.named(entry); col != nil {
		return col.Name
	}
	return plainName(entry)
}

// A shapingState is the part of a writer that only shaping uses.
type shapingState struct {
	shaping     bool
	fromSource  bool // Meta.Event
	event       bool // and the row is not canonical yet
	replayState *replayState

	filtered bool
	masked   []byte // the row; nil if none of its text may be shown
	laidOut  []byte // the row that the table's layout has made of the event, if any
	sources  []int  // by column: where the value of its from starts

	outline    outline // of the row, until it is masked
	keyTree    keyTree
	keyMatcher keyMatcher
	masker     masker
	flattener  flattener
}

func (s *shapingState) release() {
	k, m := &s.keyMatcher, &s.masker
	pathMatches := m.pathMatches
	pathMatches.active = retain(pathMatches.active, 8)
	s.flattener.release()
	s.outline.reset()
	*s = shapingState{
		flattener:  s.flattener,
		sources:    s.sources,
		outline:    s.outline,
		keyTree:    s.keyTree.released(),
		keyMatcher: keyMatcher{folded: retain(k.folded, 1), loose: retain(k.loose, 1), edges: retain(k.edges, 1), unescaped: retain(k.unescaped, 1)},
		masker:     masker{buf: retain(m.buf, 1), pathMatches: pathMatches, flat: m.flat.released(), mac: m.mac},
	}
}

// hidesValues reports whether text that has not been masked must be kept out of messages.
func (w *writer) hidesValues() bool { return w.shaping && w.checker.hasMasks() }

func (w *writer) flattens() bool { return w.shaping && w.checker.shapingPlan.flatten != nil }

// checkShaped is check with shaping first. The rules see only the masked row,
// so no message of theirs can quote what a mask hides.
func (w *writer) checkShaped(i int) (end int, want string) {
	w.reset()
	end, want = w.outlineRow(i)
	if want != "" {
		return end, want
	}
	in, row := w.in, w.in[i:end]
	if row[0] != '{' {
		w.notAnObject(i)
		return end, ""
	}
	if w.filtered = w.drops(row); w.filtered {
		return end, ""
	}
	if w.checker.hasMasks() {
		row = w.maskRow(w.matchTable(), row, w.outline.reached)
		if row == nil {
			return end, ""
		}
		w.outline.reset() // Its members may have moved.
	}
	w.in, w.masked = row, row
	for _, col := range w.checker.shapingPlan.derived {
		w.sources[col.index] = w.find(row, col.source)
	}
	switch {
	case w.flattens():
		want = w.checkFlat(row)
	case !w.hasLayout() || w.layOut(row):
		_, want = w.checkPlain(0)
	}
	w.in = in
	if want != "" {
		return i, want
	}
	return end, ""
}

// derivedKey deals with a top-level key that names a column with a from. It
// starts at in[start], and its value follows in[colon].
func (w *writer) derivedKey(col *column, key []byte, start, colon int) (fills *column, end int) {
	value := jsonwalk.SkipSpace(w.in, colon+1)
	unknown := w.checker.rules.UnknownFields
	holdsSource := col.source[0].name() == col.step.name()
	isSource := holdsSource && len(col.source) == 1
	if w.flattens() && !holdsSource {
		holdsSource, isSource = w.takes(col, key)
	}
	switch {
	case w.event, isSource:
	case !holdsSource && w.sources[col.index] == absent:
		return col, colon + 1
	case unknown == Overflow:
		return nil, w.overflow(start)
	case !holdsSource && unknown != Ignore:
		return nil, w.reject(DuplicateKey, col, "both %s and a key of the row fill %s; send one of them, or set the table's unknown_fields to ignore or overflow", col.Rules.From, col.Name)
	}
	return nil, w.ignore(value)
}

// reads reports whether a from or a filter starts at a top-level key, and
// whether a column takes all of its value.
func (w *writer) reads(key []byte) (some, all bool) {
	if !w.shaping {
		return false, false
	}
	plan := w.checker.shapingPlan
	for _, col := range plan.derived {
		someOfIt, allOfIt := w.takes(col, key)
		some, all = some || someOfIt, all || allOfIt
	}
	for i := range plan.filters {
		someOfIt, _ := w.overlaps(key, plan.filters[i].path)
		some = some || someOfIt
	}
	return some, all
}

// takes is reads for the from of one column.
func (w *writer) takes(col *column, key []byte) (some, all bool) {
	some, all = w.overlaps(key, col.source)
	if all && w.flattens() && w.sources[col.index] == absent {
		return false, false // The key only looks like the path, with dots of its own.
	}
	return some, all
}

// writeDerived fills the columns that have a from, and reports whether they fit.
func (w *writer) writeDerived() bool {
	for _, col := range w.checker.shapingPlan.derived {
		if i := w.sources[col.index]; i != absent && w.writeField(col, i) == stop {
			return false
		}
	}
	return true
}

// emptyEvent rejects an event that fills no column, and names the keys that a
// column could take.
func (w *writer) emptyEvent(i int) int {
	const most = 6
	var keys []string
	for i = jsonwalk.SkipSpace(w.in, i+1); w.in[i] == '"' && len(keys) < most; i = jsonwalk.NextItem(w.in, i) {
		i = w.keyMatcher.read(w.in, i)
		if col, _ := w.checker.names.find(w.keyMatcher.key); col == nil && string(w.keyMatcher.key) != payloadKey {
			keys = append(keys, excerpt(w.keyMatcher.key, maxQuotedValue))
		}
		i, _ = w.Skip(w.in, i)
	}
	others := ""
	if len(keys) > 0 {
		others = ", or any of " + strings.Join(keys, ", ")
	}
	return w.reject(UnknownField, nil, "the table would store nothing of this event; add the column %s VARIANT%s", payloadKey, others)
}
