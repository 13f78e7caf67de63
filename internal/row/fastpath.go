package row

import (
	"encoding/binary"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/row/datetime"
	"github.com/snowgate/snowgate/internal/table"
)

// writeFastPath writes the members that most rows are made of: the
// predicted key, and a value that is canonical as it was sent or with another ending,
// with a comma after it. It writes those from in[i] on, and stops before the first other
// one. It gives no verdict, and writeField would write the same for all that it takes.
func (w *writer) writeFastPath(i int, next *predictedKey) (end int, after *predictedKey, required int) {
	in, out := w.in, w.out
	for len(in)-i > packedSize && cap(out)-len(out) > 2*packedSize {
		col := next.column
		if col == nil || col.fastKind == notFast || w.filled[col.index] == w.row || !next.packedKey.isPrefixOf(in[i:]) {
			break
		}
		start, mark := i+next.packedKey.size, len(out)+col.packedKey.size
		end, kept, ending := col.fastValue(in, start)
		if end == 0 || jsonwalk.At(in, end) != ',' || mark+end-start+len(ending) >= w.room {
			break
		}
		col.packedKey.copyTo(out[len(out):cap(out)])
		end++
		switch {
		case ending != "":
			out = append(out[:mark], in[start:kept]...)
			out = append(append(out, ending...), ',')
		case end-start <= packedSize && len(in)-start >= packedSize:
			copyWords(out[mark:cap(out)], in[start:])
			out = out[:mark+end-start]
		default:
			out = append(out[:mark], in[start:end]...)
		}
		w.filled[col.index], w.keyAt[col.index] = w.row, i
		if col.Required {
			required++
		}
		i, next = jsonwalk.SkipSpace(in, end), &w.predictedKeys[col.index+1]
	}
	w.out = out
	return i, next, required
}

const packedSize = 24

// A packedKey is a key in three words, which take no call to compare or to copy. That
// of a longer key has no size.
type packedKey struct {
	words, masks [packedSize / 8]uint64
	size         int
}

func packKey(key []byte) (s packedKey) {
	if len(key) <= packedSize {
		for i, c := range key {
			s.words[i/8] |= uint64(c) << (i % 8 * 8)
			s.masks[i/8] |= 0xff << (i % 8 * 8)
		}
		s.size = len(key)
	}
	return s
}

// isPrefixOf, copyTo and copyWords take slices of packedSize bytes or more.

func (s *packedKey) isPrefixOf(text []byte) bool {
	_ = text[packedSize-1]
	return s.size > 0 && (binary.LittleEndian.Uint64(text)^s.words[0])&s.masks[0]|
		(binary.LittleEndian.Uint64(text[8:])^s.words[1])&s.masks[1]|
		(binary.LittleEndian.Uint64(text[16:])^s.words[2])&s.masks[2] == 0
}

func (s *packedKey) copyTo(room []byte) {
	_ = room[packedSize-1]
	binary.LittleEndian.PutUint64(room, s.words[0])
	binary.LittleEndian.PutUint64(room[8:], s.words[1])
	binary.LittleEndian.PutUint64(room[16:], s.words[2])
}

func copyWords(room, text []byte) {
	_, _ = room[packedSize-1], text[packedSize-1]
	binary.LittleEndian.PutUint64(room, binary.LittleEndian.Uint64(text))
	binary.LittleEndian.PutUint64(room[8:], binary.LittleEndian.Uint64(text[8:]))
	binary.LittleEndian.PutUint64(room[16:], binary.LittleEndian.Uint64(text[16:]))
}

// A fastKind is the kind of value that a column takes as it is sent.
type fastKind uint8

const (
	notFast fastKind = iota
	fastNumber
	fastFloat
	fastText
	fastBoolean
	fastInstant
)

func fastKindOf(kind table.Kind) fastKind {
	switch kind {
	case table.Number:
		return fastNumber
	case table.Float:
		return fastFloat
	case table.Varchar:
		return fastText
	case table.Boolean:
		return fastBoolean
	case table.TimestampLTZ, table.TimestampTZ:
		return fastInstant
	default:
		return notFast
	}
}

// takesAsItIs reports whether a value is one for the fast path that needs no other ending.
func (c *column) takesAsItIs(value []byte) bool {
	end, _, ending := c.fastValue(value, 0)
	return end == len(value) && ending == ""
}

// fastValue returns the end of the value at in[i] if it is one for the fast path, and else 0.
// If it is not canonical as it is, in[i:kept] and ending are.
func (c *column) fastValue(in []byte, i int) (end, kept int, ending string) {
	switch c.fastKind {
	case fastNumber:
		if end, whole, fraction := plainNumber(in, i); c.holdsDigits(whole, fraction) && !jsonwalk.HasAt(in, i, "-0") {
			return end, end, padding(fraction, c.Type.Scale)
		}
	case fastFloat:
		if end, whole, fraction := plainNumber(in, i); whole+fraction <= safeDoubleDigits {
			return end, 0, ""
		}
	case fastText:
		if end := jsonwalk.SkipPlain(in, i+1); in[i] == '"' && jsonwalk.At(in, end) == '"' && (c.Type.Length == 0 || end-i-1 <= c.Type.Length) {
			return end + 1, 0, ""
		}
	case fastBoolean:
		if jsonwalk.HasAt(in, i, "true") {
			return i + len("true"), 0, ""
		} else if jsonwalk.HasAt(in, i, "false") {
			return i + len("false"), 0, ""
		}
	case fastInstant:
		if size, kept := datetime.MeasureUTC(in[i+1:], c.Type.Scale); size > 0 && in[i] == '"' && jsonwalk.At(in, i+1+size) == '"' {
			return i + size + len(`""`), i + 1 + kept, `+00:00"`
		}
	case notFast:
	}
	return 0, 0, ""
}
