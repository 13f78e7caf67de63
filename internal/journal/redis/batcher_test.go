package redis

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/redistest"
)

type answer struct {
	journal.AppendResult
	err error
}

// together stores requests that arrive in this order while an earlier batch is on
// its way, which then ends with earlier.
func (r rig) together(earlier error, requests ...*journal.AppendRequest) []answer {
	key := groupKeyOf(requests[0])
	r.batcher.add(key, requests[0])
	answers := make([]answer, len(requests))
	var storing sync.WaitGroup
	for i, req := range requests {
		done := make(chan struct{})
		storing.Go(func() {
			defer close(done)
			answers[i].AppendResult, answers[i].err = r.append(req)
		})
		for waiting := true; waiting && !r.isQueued(req); {
			select {
			case <-done:
				waiting = false
			default:
				runtime.Gosched()
			}
		}
	}
	r.batcher.finish(key, 1, earlier)
	storing.Wait()
	redistest.Await(r, "the queue to empty", func() bool {
		r.batcher.mu.Lock()
		defer r.batcher.mu.Unlock()
		return len(r.batcher.queues) == 0
	})
	return answers
}

func (r rig) isQueued(req *journal.AppendRequest) bool {
	r.batcher.mu.Lock()
	defer r.batcher.mu.Unlock()
	t := r.batcher.queues[groupKeyOf(req)]
	return t != nil && t.next != nil && t.next.members[len(t.next.members)-1] == req
}

func TestBatchesThatArriveTogetherShareAnEntryAndKeepWhatIsTheirs(t *testing.T) {
	r := open(t, redistest.Start(t).URL())
	requests := []*journal.AppendRequest{request("a b", withIDs, keyed("k")), request("c", withIDs, awaited), request("d e -", withIDs, keyed("l"))}
	requests[1].Entries[0].Trace = sampleTrace()
	answers := r.together(nil, requests...)
	for i, want := range [][2]int64{{0, 2}, {2, 3}, {3, 6}} {
		a := answers[i]
		r.Check(a.err)
		r.Equal("answer", []any{a.BatchID, a.Verdicts, a.Ticket.From, a.Ticket.To}, []any{requests[i].BatchID, requests[i].Verdicts, want[0], want[1]})
	}

	s := r.ship()
	entries, rows := s.read()
	r.Equal("rows", []any{len(entries), rows}, []any{1, "a b c d e -"})
	for i, sub := range entries[0].SubBatches {
		sent := requests[i+1]
		r.Equal("sub-batch", []any{sub.First, sub.Meta.BatchID, sub.Meta.Origin, sub.Meta.ReceivedAt.Equal(sent.ReceivedAt), sub.Trace},
			[]any{i + 2, sent.BatchID, "shop", true, sent.Entries[0].Trace})
	}
	r.Equal("sub-batches", len(entries[0].SubBatches), 2)

	repeat := r.put("d e -", withIDs, keyed("l"))
	r.Equal("repeat", []any{repeat.KnownKey, repeat.BatchID, repeat.Ticket.From, repeat.Ticket.To}, []any{true, requests[2].BatchID, int64(3), int64(6)})
	r.Equal("known ids", r.duplicates("x c e"), []int{1, 2})
	s.commit()
	state, err := r.Await(r.ctx, answers[1].Ticket)
	r.Equal("state", []any{state, err, answers[1].Ticket.RollbackMarker != ""}, []any{journal.Committed, nil, true})
}

func TestAKeyIsKeptBehindABatchThatHasNone(t *testing.T) {
	r := open(t, redistest.Start(t).URL())
	r.together(nil, request("a"), request("b", keyed("k")))
	r.Equal("replayed", r.put("b", keyed("k")).KnownKey, true)
}

func TestOneBatchsRepeatOrRefusalIsNotItsGroups(t *testing.T) {
	r := open(t, redistest.Start(t).URL())
	r.put("old", withIDs, keyed("k"))
	for i, tc := range []struct {
		odd  *journal.AppendRequest
		want func(answer) bool
	}{
		{request("old", withIDs, keyed("k")), func(a answer) bool { return a.KnownKey }},
		{request("old", withIDs), func(a answer) bool { return len(duplicatesIn(a.err)) == 1 }},
		{request("other", withIDs, keyed("k")), func(a answer) bool { return r.WantCode(a.err, problem.IdempotencyConflict).Code != "" }},
	} {
		answers := r.together(nil, request(fmt.Sprint("a", i), withIDs), tc.odd, request(fmt.Sprint("b", i), withIDs))
		if !tc.want(answers[1]) {
			t.Errorf("case %d: the odd one got %+v", i, answers[1])
		}
		for _, a := range []answer{answers[0], answers[2]} {
			r.Equal("its neighbour", []any{a.err, a.KnownKey, a.Ticket.To - a.Ticket.From}, []any{nil, false, int64(1)})
		}
	}
	_, rows := r.ship().read()
	r.Equal("rows", []int{len(strings.Fields(rows)), strings.Count(rows, "old")}, []int{7, 1})
}

func TestRepeatsThatArriveTogetherLandOnce(t *testing.T) {
	for name, change := range map[string]option{"key": keyed("k"), "id": withIDs} {
		t.Run(name, func(t *testing.T) {
			r := open(t, redistest.Start(t).URL())
			for _, a := range r.together(nil, request("a", change), request("a", change), request("a", change)) {
				if duplicatesIn(a.err) == nil {
					r.Check(a.err)
				}
			}
			_, rows := r.ship().read()
			r.Equal("rows", rows, "a")
		})
	}
}

func TestAGroupKeepsToTheBoundOnKeys(t *testing.T) {
	r := open(t, redistest.Start(t).URL(), func(c *Config) { c.MaxKeys = 2 })
	refused := 0
	for _, a := range r.together(nil, request("a", keyed("a")), request("b", keyed("b")), request("c", keyed("c"))) {
		if a.err != nil {
			r.WantCode(a.err, problem.RetryMemoryFull)
			refused++
		}
	}
	r.Equal("refused", refused, 1)
}

func TestAGroupBehindALostCallIsRefusedUnsent(t *testing.T) {
	r := open(t, redistest.Start(t).URL())
	for _, a := range r.together(unavailable(errors.New("no answer"), true), request("a"), request("b")) {
		r.Equal("outcome unknown", r.WantCode(a.err, problem.JournalDown).Unknown, false)
	}
	r.Equal("the first row's place", r.put("c").Ticket.From, int64(0))
}

func TestAGroupLingersOnlyForSendersThatAreLikelyToCome(t *testing.T) {
	for name, c := range map[string]struct {
		stored, arriving int // batches in the call that ends, and soon after it; one more waits
		want             time.Duration
		err              error
	}{
		"senders that do not come back": {stored: lingerSenders, arriving: lingerSenders - 1, want: linger},
		"senders that all come back":    {stored: lingerSenders, arriving: lingerSenders},
		"few senders":                   {stored: lingerSenders - 2},
		"a failed call":                 {stored: lingerSenders, err: errInterrupted},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, start := batcher{queues: map[groupKey]*groupQueue{{}: {inFlight: 1}}}, time.Now()
			next, _ := b.add(groupKey{}, request("a"))
			b.finish(groupKey{}, c.stored, c.err)
			for range c.arriving {
				b.add(groupKey{}, request("a"))
			}
			<-next.start
			if time.Since(start) != c.want || len(next.members) != 1+c.arriving {
				t.Errorf("after %s, a group of %d waits %s", name, len(next.members), time.Since(start))
			}
			b.finish(groupKey{}, 1, nil)
			if len(b.queues) > 0 {
				t.Errorf("after %s, a lone batch would wait", name)
			}
		})
	}
}

func TestAGroupIsBounded(t *testing.T) {
	r := open(t, redistest.Start(t).URL())
	var requests []*journal.AppendRequest
	for range 2 * maxGroupBytes / maxMemberBytes {
		requests = append(requests, request(strings.Repeat("x", maxMemberBytes-1)))
	}
	r.together(nil, requests...)
	entries, _ := r.ship().read()
	for _, e := range entries {
		r.Equal("bytes", e.Len(), maxGroupBytes)
	}
	r.Equal("entries", len(entries), 2)
}
