package row

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// A path leads from a row to values inside it.
type path []step

// A step is one key, index or wildcard of a path.
type step struct {
	key           string // as written
	folded, loose string
	index         int  // -1 unless the step is a number
	every         bool // *
	deep          bool // **
	glob          glob // nil unless a * stands within the key
	bracketed     bool // [n] or [*]
	quoted        bool
}

func keyStep(key string) step {
	folded := appendFolded(nil, []byte(key))
	s := step{key: key, folded: string(folded), index: -1}
	if !strings.HasPrefix(key, "_") {
		s.loose = string(loosen(folded))
	}
	return s
}

func (s *step) selectsElements() bool { return s.every || s.index >= 0 }

func (s *step) isWildcard() bool { return s.every || s.deep || s.glob != nil }

func (s *step) namesKey() bool { return !s.deep && !s.selectsElements() }

// takesLoneValue reports whether the step also selects a value that is no array,
// since some senders write a list of one as its element.
func (s *step) takesLoneValue() bool { return s.bracketed && s.index <= 0 }

func (p path) hasWildcard() bool {
	return slices.ContainsFunc(p, func(s step) bool { return s.isWildcard() })
}

// name is the same for all spellings of a step.
func (s *step) name() string {
	switch {
	case s.glob != nil:
		return s.glob.String()
	case s.loose != "":
		return s.loose
	}
	return s.folded
}

func (p path) String() string {
	names := make([]string, len(p))
	for i := range p {
		names[i] = p[i].name()
		if !p[i].isWildcard() && strings.ContainsAny(names[i], `."*`) {
			names[i] = strconv.Quote(names[i])
		}
	}
	return strings.Join(names, ".")
}

func (p path) below(key string) path { return slices.Concat(path{keyStep(key)}, p) }

// under returns what follows the first step, if that is key and not the last.
func (p path) under(key string) (path, bool) {
	if first := keyStep(key); len(p) > 1 && p[0].name() == first.name() {
		return p[1:], true
	}
	return p, false
}

// inEvent drops a first step that leads into an event's payload.
func (p path) inEvent() path {
	p, _ = p.under(payloadKey)
	return p
}

// after returns what is left of a mask's path at a place, which is a path without
// wildcards, in each way that it can get there. An empty rest means that the
// mask ends at the place or at a value around it.
func (p path) after(place path) []path {
	rests := []path{p}
	for i := range place {
		rests = advance(rests, &place[i])
	}
	return rests
}

// advance takes the rests of one path a step further, as matchStack does in a row.
func advance(rests []path, to *step) (next []path) {
	add := func(set []path, rest path) []path {
		if slices.ContainsFunc(set, func(other path) bool { return len(other) == len(rest) }) {
			return set
		}
		return append(set, rest)
	}
	var key keyMatcher
	key.set([]byte(to.key))
	isElement := to.index >= 0
	for n := 0; n < len(rests); n++ {
		rest := rests[n]
		if len(rest) == 0 {
			next = add(next, rest)
			continue
		}
		s := &rest[0]
		if s.deep && len(rest) > 1 || s.takesLoneValue() && !isElement {
			rests = add(rests, rest[1:])
		}
		switch {
		case s.deep, isElement && !s.selectsElements():
			next = add(next, rest)
		case key.matches(s), isElement && s.index == to.index:
			next = add(next, rest[1:])
		}
	}
	return next
}

// suffixesAfterCopy returns the ends of p that must also be masked in a copy of the
// value at place. A path that starts with ** matches the copy as it is, and needs none.
func (p path) suffixesAfterCopy(place path) []path {
	return slices.DeleteFunc(p.after(place), func(rest path) bool { return p[0].deep && len(rest) == len(p) })
}

// covers reports whether a mask's path hides all of the value at a place.
func (p path) covers(place path) bool {
	return slices.ContainsFunc(p.after(place), func(rest path) bool { return len(rest) == 0 })
}

// coversScalar is covers for a place that holds no object and no array.
func (p path) coversScalar(place path) bool {
	return slices.ContainsFunc(p.after(place), func(rest path) bool { return len(rest) == 0 || len(rest) == 1 && rest[0].deep })
}

// touches reports whether a mask's path leads to a place, around it or into it.
// That a ** passes through on its way to a key does not count.
func (p path) touches(place path) bool {
	return slices.ContainsFunc(p.inEvent().after(place.inEvent()), func(rest path) bool { return len(rest) <= 1 || !rest[0].deep })
}

// A matchQuality is how well a key matches a step.
type matchQuality uint8

const (
	noFit matchQuality = iota
	looseFit
	foldedFit
	exactFit
)

// A keyMatcher is one key of a row in the forms in which it is matched.
type keyMatcher struct {
	key           []byte // a slice of the row, or of unescaped
	initial       byte   // of the loose form, or 0 if that takes more to tell
	folded, loose []byte // empty until a step needs them
	edges         []bool // empty until a glob needs them
	unescaped     []byte
}

// read takes the key at in[i], and returns where its value starts, or stop if it is broken.
func (k *keyMatcher) read(in []byte, i int) (value int) {
	if end := jsonwalk.SkipPlain(in, i+1); jsonwalk.At(in, i) == '"' && jsonwalk.HasAt(in, end, `":`) {
		k.set(in[i+1 : end])
		return jsonwalk.SkipSpace(in, end+len(`":`))
	}
	value, want := jsonwalk.SkipKey(in, i)
	if want != "" {
		return stop
	}
	k.set(contents(&k.unescaped, in, i))
	return value
}

func (k *keyMatcher) set(key []byte) {
	k.key, k.initial = key, 0
	k.folded, k.edges = k.folded[:0], k.edges[:0]
	if c := jsonwalk.At(key, 0) &^ ('a' - 'A'); c-'A' < 26 {
		k.initial = c
	}
}

func (k *keyMatcher) fold() {
	if len(k.folded) == 0 {
		k.folded = appendFolded(k.folded, k.key)
		k.loose = loosen(append(k.loose[:0], k.folded...))
	}
}

// matches is fit for a step of a mask, which takes every key that fits at all.
func (k *keyMatcher) matches(s *step) bool {
	if s.glob != nil {
		return (s.key[0] != '_' || jsonwalk.At(k.key, 0) == '_') && s.glob.matches(k)
	}
	return s.every || k.fit(s) != noFit
}

func (k *keyMatcher) fit(s *step) matchQuality {
	if k.initial != 0 && (s.loose == "" || s.loose[0] != k.initial) {
		return noFit // as for most keys
	}
	if s.key == string(k.key) {
		return exactFit
	}
	if k.initial != 0 && lettersAt(k.key[len(k.key)-1])&lettersAt(s.loose[len(s.loose)-1]) == 0 {
		return noFit // They end in different letters, as event_id and event_type do.
	}
	k.fold()
	switch {
	case s.folded == string(k.folded):
		return foldedFit
	case s.loose != "" && s.loose == string(k.loose):
		return looseFit
	}
	return noFit
}

// contents returns what the well-formed string at in[i] holds, in buf if it has
// escapes. Unlike decode it passes no verdict on the text.
func contents(buf *[]byte, in []byte, i int) []byte {
	if end := jsonwalk.SkipPlain(in, i+1); in[end] == '"' {
		return in[i+1 : end]
	}
	end, _ := jsonwalk.SkipString(in, i)
	text, out := in[i+1:end-1], (*buf)[:0]
	for {
		n := bytes.IndexByte(text, '\\')
		if n < 0 {
			out = append(out, text...)
			*buf = out
			return out
		}
		r, size := jsonwalk.ReadEscape(text, n)
		out, text = append(append(out, text[:n]...), string(r)...), text[n+size:]
	}
}

// absent stands for the place of a value that a row does not have.
const absent = -1

// find returns where the value of p starts in a well-formed row.
func (w *writer) find(row []byte, p path) int {
	i := w.follow(row, 0, p)
	if w.event && (i == absent || row[i] == 'n') {
		if moved := w.findMoved(row, p); moved != absent {
			return moved
		}
		if inner := w.follow(row, w.member(row, 0, &w.checker.shapingPlan.payload), p); inner != absent {
			return inner
		}
	}
	return i
}

func (w *writer) follow(row []byte, i int, p path) int {
	for n := range p {
		switch s := &p[n]; {
		case jsonwalk.At(row, i) == '{':
			i = w.member(row, i, s)
		case jsonwalk.At(row, i) == '[' && s.index >= 0:
			i = w.element(row, i, s.index)
		default:
			return absent
		}
	}
	return i
}

// member finds the first of the keys that fit best in the object at row[i].
func (w *writer) member(row []byte, i int, s *step) int {
	if i == 0 && len(w.outline.top) > 0 {
		return w.outlinedMember(s)
	}
	found, best := absent, noFit
	for i = jsonwalk.SkipSpace(row, i+1); row[i] == '"'; i = jsonwalk.NextItem(row, i) {
		i = w.keyMatcher.read(row, i)
		if f := w.keyMatcher.fit(s); f > best {
			found, best = i, f
			if f == exactFit {
				break
			}
		}
		i, _ = w.Skip(row, i)
	}
	return found
}

func (w *writer) element(row []byte, i, index int) int {
	for i = jsonwalk.SkipSpace(row, i+1); row[i] != ']'; index-- {
		if index == 0 {
			return i
		}
		i, _ = w.Skip(row, i)
		i = jsonwalk.NextItem(row, i)
	}
	return absent
}
