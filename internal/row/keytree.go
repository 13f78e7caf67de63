package row

import (
	"slices"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/jsonwalk"
)

// maxTreeKeys bounds a keyTree. One that is full starts anew with the next body.
const maxTreeKeys = 1024

// A keyTree holds the keys of the rows that a writer has outlined, each with the matches that
// reach its value. A table's rows mostly repeat their keys, so few are matched against a path.
type keyTree struct {
	table *matchTable
	root  *keyNode
	size  int
}

// A keyNode is a key at one place in a row. The root stands for the row itself.
type keyNode struct {
	text     string // as it was sent, up to its value
	packed   packedKey
	name     []byte // with its escapes resolved
	initials letterSet
	depth    int
	matches  []int // indexes of the table's pathMatches
	// isOpen says that masks only pass through an object under this key, to its members.
	isOpen bool

	children    map[string]*keyNode // by their text
	first, next *keyNode            // in the last row: its first child, and the key after it
}

func (k *keyNode) standsAt(row []byte, i int) bool {
	return len(row)-i >= packedSize && k.packed.isPrefixOf(row[i:]) || jsonwalk.HasAt(row, i, k.text)
}

// released returns what a pooled writer keeps.
func (t *keyTree) released() keyTree {
	if t.size == maxTreeKeys {
		return keyTree{}
	}
	return *t
}

func (w *writer) rootKey() *keyNode {
	if table := w.matchTable(); w.keyTree.table != table {
		w.masker.pathMatches.start(table, table.starts)
		root := w.newKeyNode(0, w.masker.pathMatches.active)
		// Under flatten or a layout, a mask also finds a value by the name of its column. That
		// holds for a canonical row too, which is not flattened again.
		root.isOpen = root.isOpen && w.checker.rules.Flatten == 0 && !w.hasLayout()
		w.keyTree = keyTree{table: table, root: root}
	}
	return w.keyTree.root
}

// childKey returns the node of the key at row[i], or nil if that is broken or cannot have one.
func (w *writer) childKey(parent *keyNode, row []byte, i int) *keyNode {
	value := w.keyMatcher.read(row, i)
	if value == stop {
		return nil
	}
	text := row[i:value]
	if known := parent.children[string(text)]; known != nil {
		return known
	}
	if w.keyTree.size == maxTreeKeys || len(text) > maxPredictedKey || !utf8.Valid(text) {
		return nil
	}
	child := w.newKeyNode(parent.depth+1, w.matchesUnder(parent))
	child.text = string(text)
	child.packed = packKey(text)
	child.name = slices.Clone(w.keyMatcher.key)
	child.initials = lettersAt(w.keyMatcher.initial)
	if parent.children == nil {
		parent.children = map[string]*keyNode{}
	}
	parent.children[child.text] = child
	w.keyTree.size++
	return child
}

// matchesUnder returns the matches that the keyMatcher's key takes further, until the next call.
func (w *writer) matchesUnder(parent *keyNode) []int {
	if !parent.isOpen || w.isNeverMasked(w.keyMatcher.key, parent.depth+1) {
		return nil
	}
	stack := &w.masker.pathMatches
	stack.start(w.keyTree.table, parent.matches)
	last := len(stack.active)
	stack.enterMember(0, last, &w.keyMatcher)
	return stack.active[last:]
}

func (w *writer) newKeyNode(depth int, matches []int) *keyNode {
	needsValue := func(n int) bool {
		rest := w.matchTable().pathMatches[n].rest
		return len(rest) == 0 || rest[0].takesLoneValue()
	}
	return &keyNode{
		depth:   depth,
		matches: slices.Clone(matches),
		isOpen:  len(matches) > 0 && depth < w.checker.rules.MaxDepth && !slices.ContainsFunc(matches, needsValue),
	}
}
