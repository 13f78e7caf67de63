package router

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// A routeKey is the idempotency key of a routed batch. Each table remembers the part that it
// has stored, so a retry stores only the others. The route remembers what no table can: that
// the key is taken, and the verdicts of the parts that stored no row.
//
// Methods that say so take a nil routeKey, which stands for a batch without a key.
type routeKey struct {
	routing        *routing
	digest         [sha256.Size]byte
	batchID        string
	claimedEarlier bool // by an earlier request
	// claim binds the key to the request, once, and returns the batch id that it is bound to.
	claim   func() (batchID string, err error)
	claimed atomic.Bool
}

// lookUpKey fails if the key belongs to another request.
func (q *routing) lookUpKey(ctx context.Context) (*routeKey, error) {
	k := &routeKey{routing: q, digest: q.digestWithTables(), batchID: q.batchID}
	request := k.request(q.Key, journal.Verdicts{})
	found, err := q.opts.Journal.Lookup(ctx, request)
	if err != nil {
		return nil, explainConflict(err)
	}
	if found.Repeat != nil {
		k.batchID, k.claimedEarlier = found.Repeat.BatchID, true
	}
	k.claim = sync.OnceValues(func() (string, error) {
		if k.claimedEarlier {
			return k.batchID, nil
		}
		result, err := k.append(ctx, request)
		k.claimed.Store(err == nil)
		return result.BatchID, explainConflict(err)
	})
	return k, nil
}

// digestWithTables also covers where each row goes. A retry under a route that has changed
// would find no record in the new tables, and store its rows again.
func (q *routing) digestWithTables() [sha256.Size]byte {
	body := q.Digest()
	text := body[:]
	for _, p := range q.parts {
		text = append(append(text, p.table.String()...), 0)
		for _, index := range p.batch.Part.Indexes {
			text = binary.AppendUvarint(text, uint64(index)+1) //nolint:gosec // An index.
		}
		text = append(text, 0)
	}
	return sha256.Sum256(text)
}

func explainConflict(err error) error {
	if e, ok := errors.AsType[*problem.Error](err); ok && e.Code == problem.IdempotencyConflict {
		return problem.Errorf(e.Code, "this Idempotency-Key was used with another body or another on_error, or the route has changed since; use a new key for a new batch")
	}
	return err
}

func (k *routeKey) request(key string, verdicts journal.Verdicts) *journal.AppendRequest {
	q := k.routing
	return &journal.AppendRequest{
		Table:    journal.RouteKeys(q.Route.Name),
		Meta:     row.Meta{Origin: q.Origin, BatchID: k.batchID},
		Verdicts: verdicts,
		Key:      key,
		Digest:   k.digest,
		KeepKey:  true,
		Buffered: q.Ack == ingest.AckBuffered,
	}
}

func (k *routeKey) append(ctx context.Context, request *journal.AppendRequest) (journal.AppendResult, error) {
	reservation := k.routing.opts.Budget.Reserve(request.Table)
	defer reservation.Release()
	return k.routing.opts.Journal.Append(ctx, request, reservation)
}

// isRetry reports whether an earlier request may have stored some of the parts. k may be nil.
func (k *routeKey) isRetry() bool { return k != nil && k.claimedEarlier }

// apply gives a part's batch a key that no producer can spell, and that no other part has,
// since several may be stored in the route's catch-all table. k may be nil.
func (k *routeKey) apply(p *part) {
	if k != nil {
		p.batch.Key = strings.Join([]string{k.routing.Route.Name, k.routing.Key, p.table.String()}, "\x00")
		p.batch.Part.Digest = &k.digest
	}
}

// repeatAnswer gives a part its first answer, if it has one.
func (k *routeKey) repeatAnswer(ctx context.Context, p *part) {
	q := k.routing
	first, holder, err := k.findAnswer(ctx, p)
	switch {
	case first == nil:
		p.err = err
	case holder == p.table:
		k.repeatStored(ctx, p)
	case holder == q.Route.CatchAll():
		p.refusal = &row.Error{}
		k.repeatVerdicts(p, first)
	default:
		k.repeatVerdicts(p, first)
	}
}

// findAnswer asks the route, the part's table, and the catch-all table that may have the part's letters.
func (k *routeKey) findAnswer(ctx context.Context, p *part) (first *journal.AppendResult, holder table.Name, _ error) {
	q := k.routing
	request := k.request(p.batch.Key, journal.Verdicts{})
	for _, name := range []table.Name{request.Table, p.table, q.Route.CatchAll()} {
		if name == (table.Name{}) {
			continue
		}
		request.Table = name
		found, err := q.opts.Journal.Lookup(ctx, request)
		if err != nil || found.Repeat != nil {
			return found.Repeat, name, err
		}
	}
	return nil, table.Name{}, nil
}

// repeatStored is for a part that its table has stored, and so must get no other verdicts.
func (k *routeKey) repeatStored(ctx context.Context, p *part) {
	p.refusal = nil
	pending, known := k.routing.opts.Gateway.FirstAnswer(ctx, &p.batch)
	if !known {
		p.err = problem.Errorf(problem.JournalDown, "the first answer to this Idempotency-Key cannot be read now; retry after a pause")
		return
	}
	p.pending = &pending
}

func (k *routeKey) repeatVerdicts(p *part, first *journal.AppendResult) {
	o := &k.routing.opts
	var view *schema.View
	if p.refusal != nil || hasTableError(&first.Verdicts) {
		p.refusal = &row.Error{}
		view = o.Gateway.CatchAllView(&p.batch)
	} else {
		view = o.Schemas.PeekOrDraft(p.table)
	}
	p.pending = new(o.Gateway.NewPending(&p.batch, view, *first))
}

func hasTableError(v *journal.Verdicts) bool {
	for i := range v.Errors {
		switch v.Errors[i].Code {
		case row.Forbidden, row.UnknownTable, row.UnsupportedTable, row.TooManyTables:
			return true
		}
	}
	return false
}

// saveVerdicts has the route remember the parts that stored no row, if another has. If that
// fails, a retry checks them again. k may be nil.
func (k *routeKey) saveVerdicts(ctx context.Context, parts []*part) {
	if k == nil || !k.claimedEarlier && !k.claimed.Load() {
		return
	}
	var unstored []*part
	for _, p := range parts {
		if p.pending != nil && !p.pending.Result().KnownKey && p.pending.Result().Verdicts.Accepted == 0 {
			unstored = append(unstored, p)
		}
	}
	batchID, _ := k.claim()
	task.Each(unstored, task.QuickWork, func(p *part) {
		request := k.request(p.batch.Key, p.pending.Result().Verdicts)
		request.BatchID = batchID
		p.pending.Result().BatchID = batchID
		_, _ = k.append(ctx, request)
	})
}
