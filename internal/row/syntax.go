package row

import (
	"encoding/binary"
	"math/bits"
)

// What the grammar wanted where it failed.
const (
	wantValue      = "a value"
	wantKey        = "a key in double quotes"
	wantColon      = "a colon after the key"
	wantObjectEnd  = "a comma or }"
	wantArrayEnd   = "a comma or ]"
	wantQuote      = "a closing quote"
	wantEscape     = "an escape"
	wantDigit      = "a digit"
	wantNoMoreText = "nothing more"
)

// at returns in[i], or past the end a NUL, which no rule of the grammar takes.
func at(in []byte, i int) byte {
	if uint(i) < uint(len(in)) {
		return in[i]
	}
	return 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }
func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func hasAt(in []byte, i int, text string) bool {
	return len(in)-i >= len(text) && string(in[i:i+len(text)]) == text
}

func skipSpace(in []byte, i int) int {
	for i < len(in) && isSpace(in[i]) {
		i++
	}
	return i
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// skipDigits looks at eight bytes at a time.
func skipDigits(in []byte, i int) int {
	for ; i+8 <= len(in); i += 8 {
		// A digit becomes its value, to which 0x76 adds no high bit.
		v := binary.LittleEndian.Uint64(in[i:i+8]) ^ ones*'0'
		if found := (v | (v + ones*0x76)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(in) && isDigit(in[i]) {
		i++
	}
	return i
}

// skipPlain returns the index of the first quote, backslash, control character
// or byte beyond ASCII. It looks at eight bytes at a time.
func skipPlain(in []byte, i int) int {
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

// The skip functions check grammar alone. They return the index after what
// they skipped, or else the index of the fault and what was wanted there.

func skipString(in []byte, i int) (end int, want string) {
	for i++; ; {
		i = skipPlain(in, i)
		switch c := at(in, i); {
		case c == '"':
			return i + 1, ""
		case c < ' ':
			return i, wantQuote
		case c != '\\':
			i++
		default:
			_, size := readEscape(in, i)
			if size == 0 {
				return i, wantEscape
			}
			i += size
		}
	}
}

func skipNumber(in []byte, i int) (end int, want string) {
	if at(in, i) == '-' {
		i++
	}
	switch c := at(in, i); {
	case c == '0':
		i++
	case isDigit(c):
		i = skipDigits(in, i+1)
	default:
		return i, wantDigit
	}
	if at(in, i) == '.' {
		if i++; !isDigit(at(in, i)) {
			return i, wantDigit
		}
		i = skipDigits(in, i+1)
	}
	if at(in, i)|0x20 == 'e' {
		if i++; at(in, i) == '+' || at(in, i) == '-' {
			i++
		}
		if !isDigit(at(in, i)) {
			return i, wantDigit
		}
		i = skipDigits(in, i+1)
	}
	return i, ""
}

func startsNumber(c byte) bool { return c == '-' || isDigit(c) }

func skipScalar(in []byte, i int) (end int, want string) {
	switch c := at(in, i); {
	case c == '"':
		return skipString(in, i)
	case startsNumber(c):
		return skipNumber(in, i)
	case hasAt(in, i, "true"), hasAt(in, i, "null"):
		return i + 4, ""
	case hasAt(in, i, "false"):
		return i + 5, ""
	}
	return i, wantValue
}

// skipKey skips a key, its colon and the space up to the value.
func skipKey(in []byte, i int) (end int, want string) {
	if at(in, i) != '"' {
		return i, wantKey
	}
	if i, want = skipString(in, i); want != "" {
		return i, want
	}
	if i = skipSpace(in, i); at(in, i) != ':' {
		return i, wantColon
	}
	return skipSpace(in, i+1), ""
}

// A skipper skips values of any depth, at one bit a level and no stack.
type skipper struct {
	objects []uint64 // for each open level, whether it is an object
	deepest int      // levels in the last value
}

func (s *skipper) skip(in []byte, i int) (end int, want string) {
	s.deepest = 0
	for depth := 0; ; {
		if c := at(in, i); c == '{' || c == '[' {
			s.open(depth, c == '{')
			depth++
			i = skipSpace(in, i+1)
			if at(in, i) != closerOf(c) {
				if i, want = s.skipToValue(in, i, depth); want != "" {
					return i, want
				}
				continue
			}
		} else if i, want = skipScalar(in, i); want != "" {
			return i, want
		}
		if i, depth, want = s.close(in, i, depth); want != "" || depth == 0 {
			return i, want
		}
		if i, want = s.skipToValue(in, skipSpace(in, i+1), depth); want != "" {
			return i, want
		}
	}
}

func closerOf(opener byte) byte { return opener + ']' - '[' } // braces are as far apart

func (s *skipper) open(level int, object bool) {
	if level/64 == len(s.objects) {
		s.objects = append(s.objects, 0)
	}
	s.objects[level/64] &^= 1 << (level % 64)
	if object {
		s.objects[level/64] |= 1 << (level % 64)
	}
	s.deepest = max(s.deepest, level+1)
}

func (s *skipper) inObject(depth int) bool { return s.objects[(depth-1)/64]>>((depth-1)%64)&1 != 0 }

func (s *skipper) skipToValue(in []byte, i, depth int) (end int, want string) {
	if s.inObject(depth) {
		return skipKey(in, i)
	}
	return i, ""
}

// close skips closing brackets, up to a comma or the end of the outermost value.
func (s *skipper) close(in []byte, i, depth int) (end, left int, want string) {
	for ; depth > 0; depth, i = depth-1, i+1 {
		i = skipSpace(in, i)
		switch c, object := at(in, i), s.inObject(depth); {
		case c == ',':
			return i, depth, ""
		case object && c != '}':
			return i, depth, wantObjectEnd
		case !object && c != ']':
			return i, depth, wantArrayEnd
		}
	}
	return i, 0, ""
}
