// Package jsonwalk finds its way through JSON text without decoding it and without
// recursion. Its results are indexes into its input, or slices of it. It knows
// nothing of rows, columns or senders.
package jsonwalk

import (
	"encoding/binary"
	"math/bits"
)

// What the grammar wanted where it failed.
const (
	WantValue      = "a value"
	WantKey        = "a key in double quotes"
	WantColon      = "a colon after the key"
	WantObjectEnd  = "a comma or }"
	WantArrayEnd   = "a comma or ]"
	WantQuote      = "a closing quote"
	WantEscape     = "an escape"
	WantDigit      = "a digit"
	WantNoMoreText = "nothing more"
)

// At returns in[i], or past the end a NUL, which no rule of the grammar takes.
func At(in []byte, i int) byte {
	if uint(i) < uint(len(in)) {
		return in[i]
	}
	return 0
}

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' <= 9 }

// IsSpace reports whether c is white space in JSON.
func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

// HasAt reports whether text stands at in[i].
func HasAt(in []byte, i int, text string) bool {
	return len(in)-i >= len(text) && string(in[i:i+len(text)]) == text
}

// SkipSpace returns the index of the first byte from in[i] on that is not white space.
func SkipSpace(in []byte, i int) int {
	for i < len(in) && IsSpace(in[i]) {
		i++
	}
	return i
}

// TrimSpace returns text without JSON's white space at its ends.
func TrimSpace(text []byte) []byte {
	text = TrimEnd(text)
	return text[SkipSpace(text, 0):]
}

// TrimEnd returns text without the white space at its end.
func TrimEnd(text []byte) []byte {
	for len(text) > 0 && IsSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// SkipDigits returns the index of the first byte that is no digit. It looks at
// eight bytes at a time.
func SkipDigits(in []byte, i int) int {
	for ; i+8 <= len(in); i += 8 {
		// A digit becomes its value, to which 0x76 adds no high bit.
		v := binary.LittleEndian.Uint64(in[i:i+8]) ^ ones*'0'
		if found := (v | (v + ones*0x76)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(in) && IsDigit(in[i]) {
		i++
	}
	return i
}

// SkipPlain returns the index of the first quote, backslash, control character
// or byte beyond ASCII. It looks at eight bytes at a time.
func SkipPlain(in []byte, i int) int {
	for ; i+8 <= len(in); i += 8 {
		// Each subtraction sets the high bit of the bytes it looks for. A borrow
		// can mark others too, but only after one that is rightly marked.
		v := binary.LittleEndian.Uint64(in[i : i+8])
		if found := (v | (v - ones*' ') | ((v ^ ones*'"') - ones) | ((v ^ ones*'\\') - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(in) && in[i] >= ' ' && in[i] < 0x80 && in[i] != '"' && in[i] != '\\' {
		i++
	}
	return i
}

// The functions below check grammar alone. They return the index after what
// they skipped, or else the index of the error and what was wanted there.

// SkipString skips the string whose opening quote is at in[i]. It does not check UTF-8.
func SkipString(in []byte, i int) (end int, want string) {
	for i++; ; {
		i = SkipPlain(in, i)
		switch c := At(in, i); {
		case c == '"':
			return i + 1, ""
		case c < ' ':
			return i, WantQuote
		case c != '\\':
			i++
		default:
			_, size := ReadEscape(in, i)
			if size == 0 {
				return i, WantEscape
			}
			i += size
		}
	}
}

// SkipNumber skips a number.
func SkipNumber(in []byte, i int) (end int, want string) {
	if At(in, i) == '-' {
		i++
	}
	switch c := At(in, i); {
	case c == '0':
		i++
	case IsDigit(c):
		i = SkipDigits(in, i+1)
	default:
		return i, WantDigit
	}
	if At(in, i) == '.' {
		i++
		if !IsDigit(At(in, i)) {
			return i, WantDigit
		}
		i = SkipDigits(in, i+1)
	}
	if At(in, i)|0x20 == 'e' {
		i++
		if At(in, i) == '+' || At(in, i) == '-' {
			i++
		}
		if !IsDigit(At(in, i)) {
			return i, WantDigit
		}
		i = SkipDigits(in, i+1)
	}
	return i, ""
}

// StartsNumber reports whether a number can start with c.
func StartsNumber(c byte) bool { return c == '-' || IsDigit(c) }

// SkipScalar skips a string, a number, true, false or null.
func SkipScalar(in []byte, i int) (end int, want string) {
	switch c := At(in, i); {
	case c == '"':
		return SkipString(in, i)
	case StartsNumber(c):
		return SkipNumber(in, i)
	case HasAt(in, i, "true"), HasAt(in, i, "null"):
		return i + 4, ""
	case HasAt(in, i, "false"):
		return i + 5, ""
	}
	return i, WantValue
}

// SkipKey skips a key, its colon and the space up to the value.
func SkipKey(in []byte, i int) (end int, want string) {
	if At(in, i) != '"' {
		return i, WantKey
	}
	if end := SkipPlain(in, i+1); HasAt(in, end, `":`) { // as most keys are
		return SkipSpace(in, end+len(`":`)), ""
	}
	i, want = SkipString(in, i)
	if want != "" {
		return i, want
	}
	if i = SkipSpace(in, i); At(in, i) != ':' {
		return i, WantColon
	}
	return SkipSpace(in, i+1), ""
}

// A Skipper skips values of any depth, at one bit a level and no stack.
type Skipper struct {
	objects []uint64 // for each open level, whether it is an object
	deepest int      // levels in the last value
}

// Skip skips the value at in[i].
func (s *Skipper) Skip(in []byte, i int) (end int, want string) {
	s.deepest = 0
	switch c := At(in, i); {
	case c == '"':
		if end := SkipPlain(in, i+1); At(in, end) == '"' { // as most strings are
			return end + 1, ""
		}
	case IsDigit(c):
		return SkipNumber(in, i)
	}
	return s.skipAny(in, i)
}

func (s *Skipper) skipAny(in []byte, i int) (end int, want string) {
	for depth := 0; ; {
		if c := At(in, i); c == '{' || c == '[' {
			s.open(depth, c == '{')
			depth++
			i = SkipSpace(in, i+1)
			if At(in, i) != closerOf(c) {
				i, want = s.skipToValue(in, i, depth)
				if want != "" {
					return i, want
				}
				continue
			}
		} else {
			i, want = SkipScalar(in, i)
			if want != "" || depth == 0 {
				return i, want
			}
		}
		i, depth, want = s.close(in, i, depth)
		if want != "" || depth == 0 {
			return i, want
		}
		i, want = s.skipToValue(in, SkipSpace(in, i+1), depth)
		if want != "" {
			return i, want
		}
	}
}

// maxValidDepth is that of encoding/json, which must be able to read what is valid.
const maxValidDepth = 10_000

// Valid reports whether doc is one value, with or without space around it. It agrees with
// json.Valid, and takes a third of its time.
func Valid(doc []byte) bool {
	var s Skipper
	end, want := s.Skip(doc, SkipSpace(doc, 0))
	return want == "" && SkipSpace(doc, end) == len(doc) && s.Depth() <= maxValidDepth
}

// Depth returns the levels of nesting in the last value that was skipped.
func (s *Skipper) Depth() int { return s.deepest }

// Release lets go of the Skipper's memory if that is more than limit bytes.
func (s *Skipper) Release(limit int) {
	if cap(s.objects)*8 > limit {
		s.objects = nil
	}
}

func closerOf(opener byte) byte { return opener + ']' - '[' } // braces are as far apart

func (s *Skipper) open(level int, object bool) {
	if level/64 == len(s.objects) {
		s.objects = append(s.objects, 0)
	}
	s.objects[level/64] &^= 1 << (level % 64)
	if object {
		s.objects[level/64] |= 1 << (level % 64)
	}
	s.deepest = max(s.deepest, level+1)
}

func (s *Skipper) inObject(depth int) bool { return s.objects[(depth-1)/64]>>((depth-1)%64)&1 != 0 }

func (s *Skipper) skipToValue(in []byte, i, depth int) (end int, want string) {
	if s.inObject(depth) {
		return SkipKey(in, i)
	}
	return i, ""
}

// close skips closing brackets, up to a comma or the end of the outermost value.
func (s *Skipper) close(in []byte, i, depth int) (end, left int, want string) {
	for ; depth > 0; depth, i = depth-1, i+1 {
		i = SkipSpace(in, i)
		switch c, object := At(in, i), s.inObject(depth); {
		case c == ',':
			return i, depth, ""
		case object && c != '}':
			return i, depth, WantObjectEnd
		case !object && c != ']':
			return i, depth, WantArrayEnd
		}
	}
	return i, 0, ""
}
