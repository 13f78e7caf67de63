package chunk

import (
	"encoding/binary"
	"math/bits"
)

// DEFLATE's bounds (RFC 1951).
const (
	maxDistance = 32 << 10
	maxMatch    = 258
)

const (
	minMatch  = 4
	tableBits = 13
	// A window holds the text of one block, behind some history from the block before.
	maxWindow = 1<<16 - margin
	history   = 16 << 10
	margin    = 32 // bytes that may be read or written past a place
)

// A page is indexed by a uint16, so the compiler need check no bounds.
type page [1<<16 + margin]byte

func (p *page) word(at uint16) uint64 { return binary.LittleEndian.Uint64(p[at : int(at)+8]) }

// A match repeats earlier text.
type match struct {
	after    uint16 // so many of the block's literals
	distance uint16 // less 1
	length   uint8  // less 3, as DEFLATE counts it
	symbol   uint8  // of the distance, whose low bits follow it
}

// A matcher splits rows into matches and the literal bytes between them.
//
// A general one tries every byte or two. In JSON, what repeats starts at
// punctuation or where the last repeat ended, so this one tries only there.
type matcher struct {
	text page
	// table has the last place with each hash. Every candidate is compared, so a
	// stale one does no harm.
	table [1 << tableBits]uint16

	literals       page
	matches        [1 << 16 / minMatch]match
	lengthCounts   [maxMatch - 2]uint32
	distanceCounts [32]uint32
}

// slide moves the end of a window of this size to its start.
func (m *matcher) slide(size uint16) {
	copy(m.text[:], m.text[size-history:size])
	for i := range m.table {
		m.table[i] -= size - history
	}
}

// scan splits text[from:size], and counts the matches. Those may reach back before from.
//
//nolint:gosec // All places and lengths lie within a window.
func (m *matcher) scan(from, size uint16) (matches []match, literals []byte) {
	const (
		ones, highs = 0x0101010101010101, 0x8080808080808080
		prime       = 0x3779B185EBCA87 << 8 // which leaves seven bytes to count
	)
	clear(m.lengthCounts[:])
	clear(m.distanceCounts[:])
	text := &m.text
	var filled uint16
	var found uint
	for at := from; at+minMatch <= size; {
		next := text.word(at)
		slot := &m.table[next*prime>>(64-tableBits)]
		source := *slot
		*slot = at
		differs := text.word(source) ^ next
		if uint32(differs) != 0 || uint(at)-uint(source)-1 >= maxDistance {
			// On to the next byte below '0', as quotes, commas and spaces are, or past eight others.
			next = text.word(at + 1)
			at += 1 + uint16(bits.TrailingZeros64((next-ones*'0')&^next&highs)/8)
			continue
		}
		end, distance := at, at-source
		for differs == 0 && end < size {
			end += 8
			differs = text.word(end) ^ text.word(end-distance)
		}
		end = min(end+uint16(bits.TrailingZeros64(differs)/8), size)
		for first := max(from, distance); at > first && text[at-1] == text[at-1-distance]; {
			at--
		}

		// A copy of a fixed size takes no call.
		if *(*[16]byte)(m.literals[filled:]) = [16]byte(text[from:]); at-from > 16 {
			copy(m.literals[filled:], text[from:at])
		}
		filled += at - from
		distance--
		low := bits.Len32(uint32(distance>>1|1)) - 1
		symbol := uint8(2*low) + uint8(distance>>(low&15))
		for more := true; more; more = end-at >= minMatch {
			n := min(end-at, maxMatch)
			m.matches[found%uint(len(m.matches))] = match{filled, distance, uint8(n - 3), symbol}
			m.lengthCounts[uint8(n-3)]++
			m.distanceCounts[symbol%32]++
			found, at = found+1, at+n
		}
		from = at
	}
	return m.matches[:found], append(m.literals[:filled], text[from:size]...)
}
