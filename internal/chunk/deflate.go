package chunk

import (
	"encoding/binary"
	"math/bits"
)

const (
	endOfBlock      = 256 // among the symbols, literals come before it and lengths after
	lengthSymbols   = 29
	maxSymbols      = endOfBlock + 1 + lengthSymbols
	distanceSymbols = 30
)

// An encoder writes DEFLATE for rows. It stands in for a library's, which takes
// longer than checking the rows does: see BenchmarkDeflate.
type encoder struct {
	matcher
	tree
	symbols   [maxSymbols]code
	lengths   [maxMatch - 2]code // with their low bits
	distances [32]code
	block     block
}

// deflate appends the rows of plain chunks as blocks that refer to nothing before
// them, of which none is marked as the last. They end on a byte.
func (e *encoder) deflate(dst []byte, chunks []Chunk) []byte {
	clear(e.table[:])
	var from, size uint16
	for i := range chunks {
		for rows := chunks[i].Rows; len(rows) > 0; {
			if size == maxWindow {
				dst = e.appendBlock(dst, from, size)
				e.slide(size)
				from, size = history, history
			}
			n := copy(e.text[size:maxWindow], rows)
			size, rows = size+uint16(n), rows[n:] //nolint:gosec // It fits the window.
		}
	}
	return e.appendBlock(dst, from, size)
}

// appendBlock appends text[from:size] with codes of its own, or as it is if that is shorter.
func (e *encoder) appendBlock(dst []byte, from, size uint16) []byte {
	clear(e.text[size:][:margin]) // or an earlier text would have a say in the matches
	matches, literals := e.scan(from, size)
	e.makeCodes(literals)
	coded := e.write(matches, literals)
	if text := e.text[from:size]; len(coded) > len(text) {
		return appendStored(append(dst, 0), text)
	}
	// An empty stored block is the only way to end on a byte.
	return appendStored(append(dst, coded...), nil)
}

// appendStored appends what follows the three zero bits of a stored block.
func appendStored(dst, text []byte) []byte {
	size := uint16(len(text)) //nolint:gosec // It is at most maxWindow.
	return append(binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(dst, size), ^size), text...)
}

// lengthClass returns the first length of a symbol, less 3, and how many low bits follow it.
func lengthClass(symbol int) (first int, low uint32) {
	switch {
	case symbol < 4:
		return symbol, 0
	case symbol == lengthSymbols-1:
		return maxMatch - 3, 0
	}
	n := symbol/4 - 1
	return (4 + symbol%4) << n, uint32(n) //nolint:gosec // At most 5.
}

func (e *encoder) makeCodes(literals []byte) {
	// A code needs two symbols.
	counts := [maxSymbols]uint32{'\n': 1, endOfBlock: 1}
	e.distanceCounts[0]++
	e.distanceCounts[1]++
	for _, b := range literals {
		counts[b]++
	}
	for symbol, end := lengthSymbols-1, len(e.lengthCounts); symbol >= 0; symbol-- {
		first, _ := lengthClass(symbol)
		for ; end > first; end-- {
			counts[endOfBlock+1+symbol] += e.lengthCounts[end-1]
		}
	}
	e.huffman(e.symbols[:], counts[:])
	e.huffman(e.distances[:], e.distanceCounts[:])
	for symbol, c := range e.symbols[endOfBlock+1:] {
		first, low := lengthClass(symbol)
		for i := range code(1) << low {
			e.lengths[first+int(i)] = c + i<<(8+c.size()) + code(low)
		}
	}
}

// A block has room for a window at maxCode bits a byte, which no match exceeds.
type block [blockSize + 8]byte

const blockSize = 1 << 17

// A bitWriter is passed by value, which keeps it in registers.
type bitWriter struct {
	pending uint64
	count   uint32 // of pending bits
	at      uint   // where they go
}

func (w bitWriter) bits(value uint64, count uint32) bitWriter {
	return bitWriter{w.pending | value<<(w.count&63), w.count + count, w.at}
}

func (w bitWriter) code(c code) bitWriter { return w.bits(uint64(c>>8), c.size()) }

// flush leaves at most seven bits pending. It is due before 64 are.
func (w bitWriter) flush(out *block) bitWriter {
	binary.LittleEndian.PutUint64(out[w.at%blockSize:][:8], w.pending)
	return bitWriter{w.pending >> (w.count & 56), w.count & 7, w.at + uint(w.count>>3)}
}

// write returns a block, and the start of a stored one behind it.
func (e *encoder) write(matches []match, literals []byte) []byte {
	const all = ^code(0)
	masks := [4][4]code{{}, {all}, {all, all}, {all, all, all}}
	out, symbols := &e.block, &e.symbols
	w, at := e.writeHead(out), uint16(0)
	for i := range matches {
		m := &matches[i]
		for ; at+4 <= m.after; at += 4 {
			b := (*[4]byte)(e.literals[at:])
			w = w.code(symbols[b[0]]).code(symbols[b[1]]).code(symbols[b[2]]).code(symbols[b[3]]).flush(out)
		}
		// Always three, with no code for those too many, is faster than a loop that
		// ends where no processor can foresee.
		b, mask := (*[3]byte)(e.literals[at:]), &masks[(m.after-at)%4]
		w, at = w.code(symbols[b[0]]&mask[0]).code(symbols[b[1]]&mask[1]).code(symbols[b[2]]&mask[2]).flush(out), m.after
		low := uint32(max(m.symbol/2, 1)-1) & 15
		w = w.code(e.lengths[m.length]).code(e.distances[m.symbol%32]).bits(uint64(m.distance)&(1<<low-1), low).flush(out)
	}
	for _, b := range literals[at:] {
		w = w.code(symbols[b]).flush(out)
	}
	return out[:w.code(symbols[endOfBlock]).bits(0, 3+7).flush(out).at]
}

// writeHead writes the size of each code. Those are themselves in a code, which
// here is four bits for each of 0 to 14, and for 18, which starts a run of zeros.
func (e *encoder) writeHead(out *block) (w bitWriter) {
	const ownCodes, zeros, shortestRun, longestRun = 2, 15, 11, 138
	w = w.bits(ownCodes<<1, 3).bits(maxSymbols-257, 5).bits(distanceSymbols-1, 5).bits(18-4, 4).flush(out)
	// They are listed in the order 16, 17, 18, and then all that are below 15.
	w = w.bits(0o444444444444444400, 18*3).flush(out)
	for _, codes := range [][]code{e.symbols[:], e.distances[:distanceSymbols]} {
		for len(codes) > 0 {
			run := 0
			for run < min(len(codes), longestRun) && codes[run] == 0 {
				run++
			}
			if run >= shortestRun {
				w = w.bits(zeros, 4).bits(uint64(run-shortestRun), 7)
			} else {
				w, run = w.bits(uint64(bits.Reverse32(codes[0].size())>>28), 4), 1
			}
			w, codes = w.flush(out), codes[run:]
		}
	}
	return w
}
