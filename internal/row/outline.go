package row

import "github.com/snowgate/snowgate/internal/jsonwalk"

// An outline is what one pass over a row finds, so that shaping need not pass over the
// members that no path leads to.
type outline struct {
	top     []keyedValue // the row's members; none if it has too many keys, or an odd one
	reached []keyedValue // the values that masks must look at, in order
	members int          // seen so far, at any depth
}

// maxOutline bounds the memory for a row with very many keys.
const maxOutline = 1024

// A keyedValue is where a value starts in its row, with the key that leads to it.
type keyedValue struct {
	at  int
	key *keyNode
}

func (o *outline) reset() { *o = outline{top: o.top[:0], reached: o.reached[:0]} }

// outlinedMember is member for the top of a row that has an outline.
func (w *writer) outlinedMember(s *step) int {
	found, best, wanted := absent, noFit, s.initials()
	for _, value := range w.outline.top {
		if value.key.initials&wanted == 0 {
			continue
		}
		w.keyMatcher.set(value.key.name)
		switch f := w.keyMatcher.fit(s); {
		case f == exactFit:
			return value.at
		case f > best:
			found, best = value.at, f
		}
	}
	return found
}

// outlineRow is Skip for the row at in[start], whose outline it makes on the way.
func (w *writer) outlineRow(start int) (end int, want string) {
	o, root := &w.outline, w.rootKey()
	o.reset()
	end = w.outlineObject(w.in[start:], 0, root)
	wholeRow := keyedValue{0, root}
	if end == stop {
		o.reset()
		o.reached = append(o.reached, wholeRow)
		return w.Skip(w.in, start)
	}
	if !root.isOpen {
		o.reached = append(o.reached, wholeRow)
	}
	return start + end, ""
}

// outlineObject returns the end of the object at row[i], or stop if it cannot outline it.
func (w *writer) outlineObject(row []byte, i int, parent *keyNode) int {
	o, predicted := &w.outline, &parent.first
	for before := byte('{'); jsonwalk.At(row, i) == before && o.members < maxOutline; before = ',' {
		i = jsonwalk.SkipSpace(row, i+1)
		key := *predicted
		if key == nil || !key.standsAt(row, i) {
			if before == '{' && jsonwalk.At(row, i) == '}' {
				return i + 1
			}
			key = w.childKey(parent, row, i)
			if key == nil {
				return stop
			}
			*predicted = key
		}
		predicted = &key.next
		o.members++
		i = jsonwalk.SkipSpace(row, i+len(key.text))
		if parent.depth == 0 {
			o.top = append(o.top, keyedValue{i, key})
		}
		i = w.outlineValue(row, i, key)
		if i == stop {
			return stop
		}
		if i = jsonwalk.SkipSpace(row, i); jsonwalk.At(row, i) == '}' {
			return i + 1
		}
	}
	return stop
}

func (w *writer) outlineValue(row []byte, i int, key *keyNode) int {
	if key.isOpen && jsonwalk.At(row, i) == '{' {
		return w.outlineObject(row, i, key)
	}
	if len(key.matches) > 0 {
		w.outline.reached = append(w.outline.reached, keyedValue{i, key})
	}
	end, want := w.Skip(row, i)
	if want != "" {
		return stop
	}
	return end
}
