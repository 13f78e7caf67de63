package row

// A letterSet holds letters of ASCII, in either case. Most keys differ from a path's step
// in their first letter, and so need no closer comparison.
type letterSet uint32

const (
	noLetter  letterSet = 1 << 26 // what a step has that starts with none
	anyLetter           = ^letterSet(0)
)

// lettersAt returns the letters that a byte of a key may stand for. Any may follow a
// separator, or be spelled as an escape.
func lettersAt(c byte) letterSet {
	if n := (c | 0x20) - 'a'; n < 26 {
		return 1 << n
	}
	return anyLetter
}

// initials returns those of the keys with which a path may go on from the step.
func (s *step) initials() letterSet {
	switch {
	case s.isWildcard():
		return anyLetter
	case s.loose == "" || lettersAt(s.loose[0]) == anyLetter:
		return noLetter
	}
	return lettersAt(s.loose[0])
}
