package memory

import (
	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/journal"
)

// An entry costs more memory and time than a few rows do, and a route or a sender of single
// rows makes very many. So once a lane has joinAfter entries that its shipper has not read,
// small batches join the last, as sub-batches.
const (
	joinAfter      = 8
	maxJoinedBytes = 64 << 10
	// maxJoiningBytes bounds the room that a full entry may leave unused.
	maxJoiningBytes = maxJoinedBytes / 8
	// subBatchOverhead is a sub-batch's slot in its entry, and its batch id.
	subBatchOverhead = 256
)

// join reports whether it has added a batch to the lane's last entry.
func (l *lane) join(r *journal.AppendRequest, reservation *budget.Reservation) bool {
	waiting := l.Waiting()
	if len(waiting) < joinAfter {
		return false
	}
	latest := waiting[len(waiting)-joinAfter:]
	last, e := latest[joinAfter-1], &r.Entries[0]
	if latest[0].Offset.EndRow <= l.readTo || !last.admits(r) {
		return false
	}
	charged := last.reservation.Bytes()
	if size := len(last.Rows) + len(e.Rows); size > cap(last.Rows) {
		// The entry before shows how far batches tend to join. Either way, the room
		// that may stay empty is no more than the rows that wait.
		expected := max(2*size, len(latest[joinAfter-2].Rows))
		if !last.enlarge(min(expected, maxJoinedBytes)) {
			return false
		}
	}
	last.SubBatches = append(last.SubBatches, journal.SubBatch{First: last.Count, Meta: e.Meta, Trace: e.Trace})
	last.Rows = append(last.Rows, e.Rows...)
	l.Extend(e.Count)
	l.group.loads[l.number].UnreadBytes += int64(len(e.Rows))

	reservation.Shrink(e.Size())
	e.Block.Recycle()
	last.reservation.Force(last.memory() - last.reservation.Bytes())
	l.bytes += last.reservation.Bytes() - charged
	return true
}

// admits reports whether a batch may join the entry. A producer's rows keep their own
// entries, since its barrier and its last ticket name them.
func (e *entry) admits(r *journal.AppendRequest) bool {
	if len(r.Entries) > 1 || r.Producer != "" || e.producer.name != "" || r.Fingerprint != e.Fingerprint {
		return false
	}
	size := len(r.Entries[0].Rows)
	return e.Packed == nil && size <= maxJoiningBytes && len(e.Rows)+size <= maxJoinedBytes
}

// enlarge moves the entry's rows to a block of so many bytes, unless its table has no room.
func (e *entry) enlarge(size int) bool {
	block, room := e.reservation.TryBlock(size)
	if block == nil {
		return false
	}
	e.Rows = append(room, e.Rows...)
	e.Block.Recycle()
	e.Block = block
	return true
}
