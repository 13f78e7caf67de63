package chunk

import (
	"math/bits"
	"slices"
)

// maxCode is a bit short of DEFLATE's longest code, so that four fit a word with
// the seven bits that may be pending.
const maxCode = 14

// A code is some bits in the order of writing, above a byte that says how many.
type code uint32

func (c code) size() uint32 { return uint32(c & 0xff) }

// A tree is room to build a Huffman code in. On the stack, it would have each
// connection's goroutine grow its own after each collection.
type tree struct {
	leaves        [maxSymbols]uint32
	weight        [2 * maxSymbols]uint32
	parent, depth [2 * maxSymbols]uint16
}

// huffman gives each symbol with a count its canonical code, and the others
// none. At least two must have one.
//
//nolint:gosec // Symbols fit 9 bits, and counts 17.
func (t *tree) huffman(codes []code, counts []uint32) {
	// A tree is n deep only if its weight is the Fibonacci number F(n+2) times
	// its lightest leaf's, so this floor keeps it within maxCode.
	var total uint32
	for _, n := range counts {
		total += n
	}
	floor := total/1024 + 1

	leaves := t.leaves[:0] // weight and symbol, the lightest first
	for symbol, n := range counts {
		if n > 0 {
			leaves = append(leaves, max(n, floor)<<9|uint32(symbol))
		}
	}
	slices.Sort(leaves)

	// Nodes are made in the order of their weight, so the lightest is at the head
	// of one of two queues: the leaves, or the nodes that follow them.
	weight, parent, depth := &t.weight, &t.parent, &t.depth
	for i, leaf := range leaves {
		weight[i] = leaf >> 9
	}
	leaf, node, root := 0, len(leaves), 2*len(leaves)-2
	for made := len(leaves); made <= root; made++ {
		weight[made] = 0
		for range 2 {
			head := &node
			if leaf < len(leaves) && (node == made || weight[leaf] <= weight[node]) {
				head = &leaf
			}
			weight[made], parent[*head] = weight[made]+weight[*head], uint16(made)
			*head++
		}
	}
	depth[root] = 0
	for i := root - 1; i >= 0; i-- {
		depth[i] = depth[parent[i]] + 1
	}

	clear(codes)
	var next [maxCode + 1]uint16 // the next code of each size, from the left
	for i, leaf := range leaves {
		codes[leaf&511] = code(depth[i])
		next[depth[i]] += 1 << (16 - depth[i])
	}
	var first uint16
	for size, span := range next {
		next[size], first = first, first+span
	}
	for symbol, size := range codes {
		if size > 0 {
			codes[symbol] |= code(bits.Reverse16(next[size])) << 8
			next[size] += 1 << (16 - size)
		}
	}
}
