// Package budget bounds the memory that requests and waiting rows take. It knows
// nothing of what the bytes are, only which table they are for.
package budget

import (
	"sync"

	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// A Budget bounds the memory that bodies, receipts and lanes take together.
//
// A table may take its Share of what the other tables leave. So a healthy table finds
// room beside stuck ones, with no need to know the tables in advance.
type Budget struct {
	limit     int
	buffers   bufferPool
	reclaimer Reclaimer // nil if there is none

	mu     sync.Mutex
	used   int
	tables map[table.Name]*account // only tables that hold something
}

// Share returns how much a table may take when the others leave it room of limit. That is
// half, and a smaller part once room is less than half of limit. So one stuck table stops at
// half of the budget and a second at a quarter, and a hundred still leave about a hundredth.
func Share(room, limit int) int {
	return int(float64(room) * min(0.5, float64(max(room, 0))/float64(limit)))
}

// An account is what one table holds.
type account struct{ bytes int }

// New returns a budget of limit bytes.
func New(limit int) *Budget {
	return &Budget{limit: limit, tables: map[table.Name]*account{}}
}

// Limit returns the bytes that may be held.
func (b *Budget) Limit() int { return b.limit }

// Used returns the bytes that are held now.
func (b *Budget) Used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// A Reservation is memory taken from a Budget on behalf of one table. It is for one
// goroutine at a time.
type Reservation struct {
	budget *Budget
	table  table.Name
	bytes  int
	// account is the table's, while bytes is above 0. It saves a request from
	// looking the table up at each step.
	account *account

	makeRoom func() bool // only while the reservation is unverified
}

// Reserve returns an empty reservation. Release it when the reply has been written.
func (b *Budget) Reserve(name table.Name) *Reservation { return &Reservation{budget: b, table: name} }

// unverified is the account of bodies whose senders are not yet verified.
func unverified() table.Name { return table.Name{Table: "unverified"} }

// smallBody is the size up to which an unverified body has a reserve that larger
// ones cannot take. Nearly every webhook is smaller.
const smallBody = 256 << 10

// Unverified returns an empty reservation for a request whose sender is not yet known.
// All of those together get a small part of the budget. When that is full, Grow calls
// makeRoom, if there is one, for as long as it reports that it has freed some.
func (b *Budget) Unverified(makeRoom func() bool) *Reservation {
	return &Reservation{budget: b, table: unverified(), makeRoom: makeRoom}
}

// Bytes returns how much is reserved.
func (r *Reservation) Bytes() int { return r.bytes }

// Limit returns the most that can ever be reserved.
func (r *Reservation) Limit() int { return r.budget.limit }

// Assign moves what the reservation has to a table, such as once its sender is verified.
func (r *Reservation) Assign(name table.Name) {
	if r.table == name {
		return
	}
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	bytes := r.bytes
	r.add(-bytes)
	r.table, r.makeRoom = name, nil
	r.add(bytes)
}

// Grow takes n more bytes, or fails with an *Error. It waits only for a Reclaimer.
func (r *Reservation) Grow(n int) error {
	b := r.budget
	if r.bytes+n > b.limit {
		return problem.Errorf(problem.BatchTooLarge, "this batch needs more memory than the gateway has in all; send smaller batches or raise limits.max_memory")
	}
	for !r.take(n) && !r.takeReclaimed(n) {
		if r.makeRoom == nil || !r.makeRoom() {
			return r.errFull()
		}
	}
	return nil
}

func (r *Reservation) take(n int) bool {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	own, others := r.held()
	if !r.fits(n, own, others) {
		return false
	}
	r.add(n)
	return true
}

// held returns what the reservation's table holds, and what all others do. The budget's
// lock is held.
func (r *Reservation) held() (own, others int) {
	if a := r.find(); a != nil {
		own = a.bytes
	}
	return own, r.budget.used - own
}

func (r *Reservation) fits(n, own, others int) bool {
	b := r.budget
	room := b.limit - others
	// A table's only reservation may pass the half, or a large batch would never fit.
	switch {
	case own == r.bytes:
	case r.table != unverified():
		room = Share(room, b.limit)
	case r.bytes+n > smallBody:
		room = min(room/2, b.limit/8)
	default:
		room = min(room/2, b.limit/4)
	}
	return own+n <= room
}

// Shrink gives n bytes back.
func (r *Reservation) Shrink(n int) {
	if n = min(n, r.bytes); n > 0 {
		r.Force(-n)
	}
}

// Force changes the reservation whatever the limit, for memory with a bound of its own.
func (r *Reservation) Force(n int) {
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	r.add(n)
}

// Release gives everything back. The reservation can be used again.
func (r *Reservation) Release() { r.Shrink(r.bytes) }

// WithReserved reserves n more bytes while use runs.
func (r *Reservation) WithReserved(n int, use func() error) error {
	if err := r.Grow(n); err != nil {
		return err
	}
	defer r.Shrink(n)
	return use()
}

// Split moves n of the reservation's bytes to a new reservation, for memory that outlives
// the request.
func (r *Reservation) Split(n int) Reservation {
	n = min(n, r.bytes)
	r.bytes -= n
	return Reservation{budget: r.budget, table: r.table, bytes: n, account: r.account}
}

// find returns the table's account, or nil. The budget's lock is held.
func (r *Reservation) find() *account {
	if r.bytes == 0 {
		r.account = r.budget.tables[r.table]
	}
	return r.account
}

func (r *Reservation) add(n int) {
	b := r.budget
	if r.find() == nil {
		r.account = &account{}
		b.tables[r.table] = r.account
	}
	r.bytes += n
	b.used += n
	r.account.bytes += n
	if r.account.bytes == 0 {
		delete(b.tables, r.table)
	}
}
