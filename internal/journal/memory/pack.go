package memory

import (
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
)

// maxRun bounds the rows that are packed together, and so unpacked together.
const maxRun = 1 << 20

// sentDiscount is how many times less than its text an append in flight may be charged. It
// bounds how long the lanes take to send all again.
const sentDiscount = 8

// A runPart is where an entry's rows lie in a run: the rows of small entries that were
// sent in one append, and packed as one.
type runPart struct {
	run      *chunk.Chunk
	from, to int
}

// Pack implements journal.Packer.
func (l *lane) Pack(entries []journal.Entry) (chunks []chunk.Chunk) {
	defer l.chargeAsSent(entries)
	for len(entries) > 0 {
		if entries[0].Packed != nil {
			chunks = append(chunks, entries[0].Chunk)
			entries = entries[1:]
			continue
		}
		rows := leadingRun(entries)
		run := &chunk.Chunk{Packed: l.journal.packer.Pack(nil, rows...)}
		l.keepRun(run, entries[:len(rows)])
		chunks = append(chunks, *run)
		entries = entries[len(rows):]
	}
	return chunks
}

// leadingRun returns the rows of the first entries, up to one that is packed.
func leadingRun(entries []journal.Entry) [][]byte {
	rows := make([][]byte, 0, len(entries))
	for i, size := 0, 0; i < len(entries) && entries[i].Packed == nil && size < maxRun; i++ {
		rows = append(rows, entries[i].Rows)
		size += len(entries[i].Rows)
	}
	return rows
}

// keepRun frees the rows of the entries that a run was packed from.
func (l *lane) keepRun(run *chunk.Chunk, entries []journal.Entry) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	var from int
	for i, e := range l.held(entries) {
		e.part = runPart{run: run, from: from, to: from + len(entries[i].Rows)}
		from = e.part.to
		e.Block.Recycle()
		e.Block = nil
		e.Rows = nil
	}
}

// chargeAsSent charges packed entries the memory that they have. As text, the rows that wait
// for their commit would take a table's whole share at one channel's rate.
func (l *lane) chargeAsSent(entries []journal.Entry) {
	l.journal.mu.Lock()
	defer l.journal.mu.Unlock()
	var shortfall int
	for i, e := range l.held(entries) {
		change := e.memory() - e.reservation.Bytes()
		shortfall += e.Len()/sentDiscount - e.memory()
		if i == len(entries)-1 {
			change += max(shortfall, 0)
		}
		e.reservation.Force(change)
		l.bytes += change
	}
}

// discountWaiting charges a new entry of an extra lane as if it were sent. Such a lane drains
// beside the first, so only a backlog beyond a table's whole share makes the drain longer. It
// can grow that far while the lane waits at a barrier.
func (l *lane) discountWaiting(e *entry) {
	t := l.group
	isExtra := l.number > 0 && t.scaling.Auto
	if e.Packed != nil && isExtra && !t.firstLaneHeldUp() && t.loads[l.number].UnreadBytes < int64(l.journal.capacity/2) {
		e.reservation.Force(max(e.memory(), e.Len()/sentDiscount) - e.reservation.Bytes())
	}
}

// held returns the lane's own entries for adjacent ones that wait.
func (l *lane) held(entries []journal.Entry) []*entry {
	return l.WaitingAfter(entries[0].Offset.EndRow - 1)[:len(entries)]
}

// Len returns the size of the entry's rows as text, also if they lie in a run.
func (e *entry) Len() int { return e.Entry.Len() + e.part.to - e.part.from }

// memory returns what the entry holds. A run counts for its last entry, which goes last.
func (e *entry) memory() int {
	overhead := journal.EntryOverhead + len(e.SubBatches)*subBatchOverhead
	switch run := e.part.run; {
	case e.Packed != nil:
		return overhead + cap(e.Packed)
	case run == nil:
		return overhead + cap(e.Rows)
	case e.part.to == run.Len():
		return overhead + cap(run.Packed)
	}
	return overhead
}

// withRows returns entries with those rows that lie in runs. It needs no lock: only a
// lane's shipper changes their rows, and only before their commit.
func withRows(held []*entry) ([]journal.Entry, error) {
	entries := make([]journal.Entry, len(held))
	var run *chunk.Chunk
	var unpacked chunk.Chunk
	for i, e := range held {
		entries[i] = e.Entry
		if e.part.run == nil {
			continue
		}
		if e.part.run != run {
			run = e.part.run
			unpacked = *run
			if err := unpacked.Unpack(); err != nil {
				return nil, &journal.UnreadableError{Err: err}
			}
		}
		entries[i].Rows = unpacked.Rows[e.part.from:e.part.to:e.part.to]
	}
	return entries, nil
}
