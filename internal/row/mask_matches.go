package row

import (
	"bytes"
	"slices"
)

// A pathMatch is what is left of a mask's path at some place in a row.
type pathMatch struct {
	mask     *mask
	rest     path
	initials letterSet // of the keys that may take it further
	// anyDepth says that no key has been matched since a **, so that the match
	// comes by every value and says nothing about any of them.
	anyDepth bool
	// scalars marks the end of a path whose last step is **.
	scalars bool
}

// A matchTable is the paths of all masks as one nondeterministic automaton. A
// row is read once, and no match is at a value twice, so masking takes time
// linear in the row's size whatever the paths are.
type matchTable struct {
	pathMatches []pathMatch // one step further along a path is the next index
	starts      []int
}

// newMatchTable lists where in a row, or in an event's row, the masks are
// looked for.
func newMatchTable(masks []mask, event bool) *matchTable {
	t := &matchTable{}
	for i := range masks {
		m := &masks[i]
		if m.path[0].deep {
			t.add(m, m.path)
			continue
		}
		paths := []path{m.path}
		if event && !m.ofColumn {
			paths = append(paths, m.path.below(payloadKey))
			if inner, ok := m.path.under(payloadKey); ok {
				paths = append(paths, inner)
			}
		}
		// A canonical row has its unknown fields in _EXTRA, and an envelope that
		// is not the whole body is taken for a row.
		for _, p := range paths {
			t.add(m, p)
			t.add(m, p.below(extraColumn))
			t.add(m, p.below("rows"))
			t.add(m, p.below(extraColumn).below("rows"))
		}
	}
	return t
}

func (t *matchTable) add(m *mask, p path) {
	t.starts = append(t.starts, len(t.pathMatches))
	anyDepth := false
	for i := range p {
		anyDepth = anyDepth || p[i].deep
		t.pathMatches = append(t.pathMatches, pathMatch{mask: m, rest: p[i:], initials: p[i].initials(), anyDepth: anyDepth})
		anyDepth = anyDepth && !p[i].namesKey()
	}
	t.pathMatches = append(t.pathMatches, pathMatch{mask: m, scalars: p[len(p)-1].deep})
}

// A matchStack holds the matches that have reached each open value of a row, the
// innermost value's last. Those of one value are a level.
type matchStack struct {
	table  *matchTable
	active []int    // indexes of table.pathMatches
	level  uint64   // counts levels, so that pushed never needs clearing
	pushed []uint64 // by match: the last level that has it
}

// start makes a first level of some matches.
func (s *matchStack) start(t *matchTable, matches []int) {
	s.table, s.active = t, s.active[:0]
	s.pushed = slices.Grow(s.pushed[:0], len(t.pathMatches))[:len(t.pathMatches)]
	s.level++
	for _, n := range matches {
		s.push(n)
	}
}

// push adds a match to the newest level, unless that has it.
func (s *matchStack) push(n int) {
	for s.pushed[n] != s.level {
		s.pushed[n] = s.level
		s.active = append(s.active, n)
		if rest := s.table.pathMatches[n].rest; len(rest) > 0 && rest[0].deep {
			n++ // ** also stands for no level at all
		}
	}
}

// enterMember makes the level of a key, in the object whose level is
// active[first:last].
func (s *matchStack) enterMember(first, last int, key *keyMatcher) {
	s.active = s.active[:last]
	s.level++
	initial := lettersAt(key.initial)
	for _, n := range s.active[first:last] {
		switch match := &s.table.pathMatches[n]; {
		case match.initials&initial == 0: // That includes a match at its end.
		case match.rest[0].deep:
			s.push(n)
		case key.matches(&match.rest[0]):
			s.push(n + 1)
		}
	}
}

// enterElement is enterMember for an array, through which keys pass.
func (s *matchStack) enterElement(first, last, index int) {
	s.active = s.active[:last]
	s.level++
	for _, n := range s.active[first:last] {
		switch rest := s.table.pathMatches[n].rest; {
		case len(rest) == 0:
		case !rest[0].selectsElements():
			s.push(n)
		case rest[0].every || rest[0].index == index:
			s.push(n + 1)
		}
	}
}

// endsAt reports whether the match masks a value that starts with c.
func (r *pathMatch) endsAt(c byte) bool {
	return len(r.rest) == 0 && (!r.scalars || c != '{' && c != '[')
}

// mayEndIn reports whether the match may lead to a value inside a string that
// holds JSON. An anyDepth match comes by every string, also by titles such as
// "[bug] can't sign in", so it needs an object and its keys in the text.
func (r *pathMatch) mayEndIn(text *keyMatcher) bool {
	if !r.anyDepth {
		return true
	}
	return !slices.ContainsFunc(r.rest, func(s step) bool { return s.namesKey() && !text.mentions(&s) })
}

// mentions reports whether JSON text may have a key that matches s.
func (k *keyMatcher) mentions(s *step) bool {
	if bytes.IndexByte(k.key, '{') < 0 {
		return false
	}
	if bytes.Contains(k.key, []byte(`\u`)) {
		return true // it may be in the key
	}
	k.fold()
	if s.glob == nil {
		return s.loose != "" && bytes.Contains(k.loose, []byte(s.loose)) || bytes.Contains(k.folded, []byte(s.folded))
	}
	return !slices.ContainsFunc(s.glob, func(p globPart) bool { return !bytes.Contains(k.loose, []byte(p.loose)) })
}
