package journal

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/row"
)

// An Entry is accepted rows that travel together.
type Entry struct {
	// Chunk is canonical NDJSON, of at most MaxEntry bytes. It is plain until a
	// journal packs it.
	chunk.Chunk
	Count int
	Meta  row.Meta
	Trace Trace
	// Offset is the entry's place. The caller of Append draws the nonce, to which
	// a journal may add, and the journal sets the rest.
	Offset Offset
	// Checkpoint is the place of pulled rows in their upstream log. It has no colon.
	Checkpoint string

	// A journal adds these.
	Fingerprint string    // of the schema that the rows passed
	StoredAt    time.Time // by this process's clock, and no earlier than the truth
	Withdrawn   []int     // indexes of rows that became dead letters, in order

	// SubBatches are small batches that the journal has stored behind the first, in
	// order. Meta and Trace are then of the rows before them.
	SubBatches []SubBatch

	// Block is the pooled memory that Rows lie in, or nil.
	Block *budget.Block
}

// A SubBatch is a batch inside another batch's entry.
type SubBatch struct {
	First int // the index of its first row
	Meta  row.Meta
	Trace Trace
}

// EntryOverhead is an entry's slot in a lane, and its producer's name and ticket.
const EntryOverhead = 512

// Size is what the entry is charged. That is not less once it is packed, since the
// budget also bounds how long a lane takes to drain.
func (e *Entry) Size() int {
	if e.Block != nil {
		return cap(e.Rows) + EntryOverhead
	}
	return e.Len() + EntryOverhead
}

// Token returns the offset token under which the entry is sent.
func (e *Entry) Token() string {
	if e.Checkpoint == "" {
		return e.Offset.String()
	}
	return e.Offset.String() + checkpointMark + e.Checkpoint
}

// Lines unpacks the entry, and yields the rows that are not withdrawn, with their indexes.
func (e *Entry) Lines() (iter.Seq2[int, []byte], error) {
	err := e.Unpack()
	return func(yield func(int, []byte) bool) {
		i := 0
		for line := range bytes.Lines(e.Rows) {
			if _, out := slices.BinarySearch(e.Withdrawn, i); !out && !yield(i, line) {
				return
			}
			i++
		}
	}, err
}

// BatchOf returns the batch that brought a row.
func (e *Entry) BatchOf(index int) SubBatch {
	if n := sort.Search(len(e.SubBatches), func(i int) bool { return e.SubBatches[i].First > index }); n > 0 {
		return e.SubBatches[n-1]
	}
	return SubBatch{Meta: e.Meta, Trace: e.Trace}
}

// A Trace names the span of a request that is being traced, as W3C Trace Context
// does. The zero value means that the request is not.
type Trace struct {
	ID   [16]byte
	Span [8]byte
}

// MaxEntry bounds an entry, so that it fits one append even if it does not
// compress. No row may be larger.
const MaxEntry = 3584 << 10
