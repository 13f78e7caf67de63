package row

import (
	"bytes"
	"slices"
	"strings"
)

// Rescan is ScanOne for a letter's row, which the masks named in applied have
// masked already. If kept is not nil, text is an operator's fix of kept: values
// that the fix left as they were are not masked twice, and new ones are masked.
func (c *Checker) Rescan(text []byte, meta Meta, applied []string, kept []byte) *Scanner {
	s := c.scanner(meta)
	if c.shapingPlan != nil && (!c.canonical || kept != nil) {
		if c.canonical {
			applied = c.shapingPlan.maskNames // the row was accepted under them
		}
		s.shaping, s.replayState = true, &replayState{masks: c.shapingPlan.masks, names: applied}
		s.noteMasked(text, kept)
	}
	s.checkOne(text)
	if len(text) == 0 && len(applied) > 0 {
		s.rejection.Message = "the row could not be masked, so none of its text was kept; replay the letter with a fixed row, or discard it"
	}
	return s
}

// A replayState knows what has been masked in a letter's row. It is nil for a row
// that comes from a sender.
type replayState struct {
	masks  []mask
	names  []string        // of the masks that were applied
	masked map[string]bool // the values that noteMasked has found
	fixed  bool            // masked is complete, and only they are kept
}

// noteMasked finds the values that masks have left in a letter's row, where the
// masks in force cannot tell: after a fix, and under masks that have since been
// reworded, as user.email to **.email.
func (w *writer) noteMasked(text, kept []byte) {
	r := w.replayState
	r.masked = map[string]bool{}
	if kept != nil {
		text = kept
	}
	text = bytes.TrimSpace(text)
	if _, want := w.Skip(text, 0); want == "" && text[0] == '{' {
		if former := r.formerHashes(); former != nil {
			w.maskAll(newMatchTable(former, w.fromSource), text)
		}
		if kept != nil {
			w.maskAll(w.matchTable(), text)
		}
	}
	r.fixed = kept != nil
}

// formerHashes returns the hash masks that were applied and are no longer in force.
func (r *replayState) formerHashes() (former []mask) {
	for _, name := range r.names {
		place, isHash := strings.CutPrefix(name, hashMask.String()+":")
		if !isHash || r.inForce(name) != nil {
			continue
		}
		if p, err := splitPath(place); err == nil {
			former = append(former, mask{name: name, kind: hashMask, path: p})
		}
	}
	return former
}

func (r *replayState) inForce(name string) *mask {
	if i := slices.IndexFunc(r.masks, func(m mask) bool { return m.name == name }); i >= 0 {
		return &r.masks[i]
	}
	return nil
}

func (r *replayState) applied(m *mask) bool { return r != nil && slices.Contains(r.names, m.name) }

// keeps reports whether a value under hash is a digest already. Its looks alone
// cannot tell, since a token in the clear may look the same.
func (r *replayState) keeps(text []byte, hashedBefore bool) bool {
	switch {
	case r == nil || !isDigest(text):
		return false
	case hashedBefore && !r.fixed:
		r.masked[string(text)] = true
	}
	return r.masked[string(text)]
}

// stoodInLetter reports whether the value at i stood in a letter's canonical row, and so
// has been through the masks. A text column, such as PAYLOAD in Iceberg version 2, holds
// JSON that was masked before it became text.
func (w *writer) stoodInLetter(i int) bool {
	r := w.replayState
	if r == nil || !w.checker.canonical {
		return false
	}
	row := w.masker.clear
	end, _ := w.Skip(row, i)
	text := string(appendCompact(nil, row[i:end]))
	if row[i] == '"' {
		text = string(contents(&w.text, row, i))
	}
	if !r.fixed {
		r.masked[text] = true
	}
	return r.masked[text]
}

// hides reports whether the value at p may no longer be the one that was sent,
// so that no filter can judge it.
func (r *replayState) hides(p path) bool {
	return r != nil && slices.ContainsFunc(r.names, func(name string) bool {
		m := r.inForce(name)
		return m == nil || m.path.touches(p) || m.path.covers(path{keyStep(payloadKey)})
	})
}
