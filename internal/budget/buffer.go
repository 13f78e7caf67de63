package budget

import (
	"math/bits"
	"sync"
)

// A Buffer is a byte slice whose capacity is charged to a Reservation.
type Buffer struct {
	// B may be resliced and appended to within its capacity. It is invalid
	// after Free.
	B           []byte
	reservation *Reservation
	block       *Block // the memory of B, if it is from the pool
}

// Buffer returns an empty buffer that is charged to r.
func (r *Reservation) Buffer() *Buffer { return &Buffer{reservation: r} }

// Grow makes room for n more bytes, or fails as Reservation.Grow does. It adds little
// to what is asked, so a caller that grows often must ask for doubling steps.
func (b *Buffer) Grow(n int) error {
	size := len(b.B) + n
	if size <= cap(b.B) {
		return nil
	}
	pool := &b.reservation.budget.buffers
	class, size := pool.class(size)
	if err := b.reservation.Grow(size); err != nil {
		return err
	}
	grown := Buffer{reservation: b.reservation}
	if class < len(pool) {
		grown.block = pool.get(class, size)
		grown.B = grown.block.bytes
	} else {
		grown.B = make([]byte, 0, size)
	}
	grown.B = append(grown.B, b.B...)
	b.Free()
	*b = grown
	return nil
}

// Free gives the buffer's memory back. The buffer is then empty.
func (b *Buffer) Free() {
	if cap(b.B) == 0 {
		return
	}
	b.reservation.Shrink(cap(b.B))
	b.block.Recycle()
	b.B, b.block = nil, nil
}

// Reservation returns what the buffer is charged to.
func (b *Buffer) Reservation() *Reservation { return b.reservation }

// Detach empties the buffer and hands its memory to the caller, still charged. If
// that memory is not from the pool, Detach returns nil and does nothing.
func (b *Buffer) Detach() *Block {
	block := b.block
	if block != nil {
		b.B, b.block = nil, nil
	}
	return block
}

// A Block is pooled memory.
type Block struct {
	bytes []byte
	pool  *sync.Pool
}

// TryBlock returns a block of at least size bytes, up to 1 MiB, and its empty slice. It is
// charged to r. TryBlock never waits, and returns nil if the table has no room.
func (r *Reservation) TryBlock(size int) (*Block, []byte) {
	pool := &r.budget.buffers
	class, size := pool.class(size)
	if !r.take(size) {
		return nil, nil
	}
	block := pool.get(class, size)
	return block, block.bytes
}

// Recycle returns the block to its pool, once nothing reads it. b may be nil.
func (b *Block) Recycle() {
	if b != nil {
		b.pool.Put(b)
	}
}

// A bufferPool recycles slices of 1 KiB to 1 MiB. Its sizes rise by an eighth at
// most, since an entry keeps its slice while it waits. Larger ones are rare enough
// for the collector.
type bufferPool [81]sync.Pool

const smallestBuffer = 1 << 10

// class returns the pool for a size, which is past the last if there is none,
// and the size of the slices in it.
func (p *bufferPool) class(size int) (class, rounded int) {
	if size <= smallestBuffer {
		return 0, smallestBuffer
	}
	shift := bits.Len(uint(size-1)) - 4
	steps := (size-1)>>shift + 1 // from 9 to 16
	class = 8*(shift-8) + steps
	if class >= len(p) {
		return class, size
	}
	return class, steps << shift
}

func (p *bufferPool) get(class, size int) *Block {
	if b, ok := p[class].Get().(*Block); ok {
		return b
	}
	return &Block{bytes: make([]byte, 0, size), pool: &p[class]}
}
