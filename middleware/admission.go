package middleware

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// admission bounds the requests that may wait for Snowflake, so that no tables, however
// many, take every connection.
//
// Together they get nine tenths of the connections, and a table gets nine tenths of what
// the others leave. Several stuck tables can still take nearly all of that, so a table with
// less than half of what the largest has ends the longest wait of that one.
type admission struct {
	limit int

	mu     sync.Mutex
	total  int                       // requests, each once however many tables it waits on
	tables map[table.Name]*list.List // of *wait, oldest first; none is empty
}

// A waiter is a request, for as long as any of its waits is active.
type waiter struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	since  time.Time
	waits  []*wait
	active int // of waits: those that have not ended
}

// A wait is that of a request on one table.
type wait struct {
	*waiter
	table   table.Name
	queue   *list.List    // of the table's waits
	element *list.Element // nil once it has ended
}

func newAdmission(connections int) *admission {
	return &admission{limit: max(connections*9/10, 1), tables: map[table.Name]*list.List{}}
}

// Admit counts the request among those that may wait on a table, until leave is called. The
// context ends when the request must stop waiting. That is at once if the table has no
// room, and then the request may still do all that takes no wait.
func (req *RequestState) Admit(ctx context.Context, name table.Name) (_ context.Context, leave func()) {
	return req.stack.admission.enter(ctx, name, new(waiter))
}

// AdmitEach returns Admit for a request that waits on several tables. Waits that overlap must
// pass the same context. The function may outlive the handler.
func (req *RequestState) AdmitEach() func(context.Context, table.Name) (_ context.Context, leave func()) {
	a, request := req.stack.admission, new(waiter)
	return func(ctx context.Context, name table.Name) (context.Context, func()) {
		return a.enter(ctx, name, request)
	}
}

func (a *admission) enter(ctx context.Context, name table.Name, request *waiter) (context.Context, func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.makeRoom(name, request.active > 0) {
		refused, cancel := context.WithCancelCause(ctx)
		cancel(errTooManyWaiting())
		return refused, func() {}
	}
	if request.active == 0 {
		request.ctx, request.cancel = context.WithCancelCause(ctx)
		request.since = time.Now()
		a.total++
	}
	w := &wait{waiter: request, table: name}
	a.add(w)
	return request.ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.remove(w)
	}
}

// makeRoom reports whether a table may have one more request, which may be counted already.
func (a *admission) makeRoom(name table.Name, counted bool) bool {
	var own int
	if waits := a.tables[name]; waits != nil {
		own = waits.Len()
	}
	left := a.limit - (a.total - own)
	if counted {
		left++
	}
	if own < left-left/10 {
		return true
	}
	var oldest *wait
	var most int
	for _, waits := range a.tables {
		first := waits.Front().Value.(*wait)
		if n := waits.Len(); n > most || n == most && first.since.Before(oldest.since) {
			oldest, most = first, n
		}
	}
	if most <= 2*own {
		return false
	}
	oldest.cancel(errTooManyWaiting())
	for _, w := range oldest.waits { // Its connection is free only once all have ended.
		a.remove(w)
	}
	return true
}

func (a *admission) add(w *wait) {
	w.queue = a.tables[w.table]
	if w.queue == nil {
		w.queue = list.New()
		a.tables[w.table] = w.queue
	}
	w.element = w.queue.PushBack(w)
	w.waits = append(w.waits, w)
	w.active++
}

func (a *admission) remove(w *wait) {
	if w.element == nil {
		return
	}
	w.queue.Remove(w.element)
	if w.queue.Len() == 0 {
		delete(a.tables, w.table)
	}
	w.element = nil
	w.active--
	if w.active == 0 {
		w.cancel(nil)
		a.total--
	}
}

func errTooManyWaiting() error {
	return problem.Errorf(problem.Overloaded, "too many requests are waiting for this table; retry after a pause, send larger batches, or raise limits.max_connections")
}
