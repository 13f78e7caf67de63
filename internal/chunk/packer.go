package chunk

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"sync"
)

// A Packer compresses chunks. It is safe for concurrent use.
type Packer struct {
	// An encoder takes about 400 KiB, so there is at most one for each core, however
	// many goroutines are preempted in the middle of a chunk.
	turns      chan struct{}
	workspaces sync.Pool
}

// NewPacker returns a packer, which makes its encoders when they are needed.
func NewPacker() *Packer {
	return &Packer{turns: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// A workspace is an encoder, and room for what it packs before the size is known.
type workspace struct {
	encoder
	packed []byte
}

func (p *Packer) take() *workspace {
	p.turns <- struct{}{}
	if w, ok := p.workspaces.Get().(*workspace); ok {
		return w
	}
	return new(workspace)
}

func (p *Packer) giveBack(w *workspace) {
	p.workspaces.Put(w)
	<-p.turns
}

func (p *Packer) deflate(dst []byte, chunks []Chunk) []byte {
	w := p.take()
	defer p.giveBack(w)
	return w.deflate(dst, chunks)
}

// Pack appends the Packed form of rows to dst, in one step.
func (p *Packer) Pack(dst, rows []byte) []byte {
	w := p.take()
	defer p.giveBack(w)
	w.packed = appendTrailer(w.deflate(w.packed[:0], []Chunk{{Rows: rows}}), crc32.ChecksumIEEE(rows), len(rows))
	w.packed = binary.LittleEndian.AppendUint32(w.packed, crc32.ChecksumIEEE(w.packed))
	return append(dst, w.packed...)
}

// Gzip appends the rows of all chunks to dst, as a gzip stream of one member.
// Packed chunks are only copied.
func (p *Packer) Gzip(dst []byte, chunks []Chunk) []byte {
	const header = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\xff" // DEFLATE at its fastest, with no name or time
	dst = append(dst, header...)
	var sum uint32
	var size int
	for len(chunks) > 0 {
		if c := &chunks[0]; c.Packed != nil {
			blocks, next, n := c.parts()
			dst, sum, size, chunks = append(dst, blocks...), joinSums(sum, next, n), size+int(n), chunks[1:]
			continue
		}
		n := 0
		for ; n < len(chunks) && chunks[n].Packed == nil; n++ {
			sum, size = crc32.Update(sum, crc32.IEEETable, chunks[n].Rows), size+len(chunks[n].Rows)
		}
		dst, chunks = p.deflate(dst, chunks[:n]), chunks[n:]
	}
	return appendTrailer(append(dst, lastBlock...), sum, size)
}

func appendTrailer(dst []byte, sum uint32, size int) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, sum), uint32(size)) //nolint:gosec // gzip keeps the low bits.
}

// joinSums returns the CRC-32 of two texts in a row, from that of each and the
// size of the second. A CRC is a remainder of polynomials over GF(2), and each
// further byte multiplies the first text by x⁸.
func joinSums(first, second, size uint32) uint32 {
	for power := uint32(1) << (31 - 8); size != 0; size, power = size>>1, multiply(power, power) {
		if size&1 != 0 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply works modulo the CRC's polynomial. The highest bit stands for x⁰.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.IEEE&-(b&1) {
		product ^= b & -(a >> 31)
	}
	return product
}
