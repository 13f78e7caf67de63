package memory_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/journal/memory"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// A backlog is one lane, with a shipper that the test drives.
type backlog struct {
	*testing.T
	*memory.Journal
	pool *budget.Budget
	lane journal.Lane
	sent journal.Offset
}

func newBacklog(t *testing.T, limit int) *backlog {
	pool := budget.New(limit)
	return &backlog{T: t, Journal: memory.New(pool, "test"), pool: pool}
}

// put stores lines as a batch. It reports false if they find no room.
func (b *backlog) put(r journal.AppendRequest, lines string) (journal.Ticket, bool) {
	r.Table, r.Lanes, r.AckTimeout = table.Name{Table: "T"}, 1, time.Hour
	r.Entries = []journal.Entry{{
		Chunk: chunk.Chunk{Rows: []byte(lines)}, Count: strings.Count(lines, "\n"), Meta: r.Meta, Offset: journal.Offset{Nonce: journal.NewNonce()},
	}}
	reservation := b.pool.Reserve(r.Table)
	if reservation.Grow(r.Entries[0].Size()) != nil {
		return journal.Ticket{}, false
	}
	result, err := b.Append(b.Context(), &r, reservation)
	check(b.T, err)
	return result.Ticket, true
}

func (b *backlog) read(maxBytes int) []journal.Entry {
	if b.lane.Log == nil {
		var err error
		b.lane, err = b.Claim(b.Context())
		check(b.T, err)
		begun, err := b.lane.Begin(b.Context(), journal.ChannelStatus{CreatedOn: 1})
		check(b.T, err)
		b.sent = begun.Cursor
	}
	entries, _, err := b.lane.Read(b.Context(), b.sent, maxBytes)
	check(b.T, err)
	if len(entries) > 0 {
		b.sent = entries[len(entries)-1].Offset
	}
	return entries
}

func (b *backlog) commit() {
	_, err := b.lane.Advance(b.Context(), journal.ChannelStatus{CreatedOn: 1, Committed: b.sent.String()})
	check(b.T, err)
	_, err = b.lane.Verify(b.Context(), b.sent.EndRow, nil)
	check(b.T, err)
}

// describeRows gives each row with its offset, batch and schema.
func describeRows(t *testing.T, entries []journal.Entry) (rows []string) {
	for _, e := range entries {
		lines, err := e.Lines()
		check(t, err)
		first := e.Offset.EndRow - int64(e.Count)
		for i, line := range lines {
			rows = append(rows, fmt.Sprintln(first+int64(i), e.BatchOf(i).Meta.BatchID, e.Fingerprint, string(line)))
		}
	}
	return rows
}

func TestJoinedBatchesKeepTheirRowsTicketsAndSchemas(t *testing.T) {
	r, b := rand.New(rand.NewPCG(17, 1)), newBacklog(t, 64<<20)
	var want, got []string
	var entriesRead int
	ship := func(maxBytes int) {
		entries := b.read(maxBytes)
		entriesRead += len(entries)
		got = append(got, describeRows(t, entries)...)
		if len(entries) > 0 {
			b.lane.Packer.Pack(entries)
		}
	}
	const batches = 3000
	for n := range batches {
		request := journal.AppendRequest{Meta: row.Meta{BatchID: fmt.Sprint(n)}, Fingerprint: fmt.Sprint(n / 70)}
		if r.IntN(30) == 0 {
			request.Producer = "p"
		}
		line := fmt.Sprintln(n, strings.Repeat("x", r.IntN(1<<r.IntN(14))))
		ticket, _ := b.put(request, strings.Repeat(line, 1+r.IntN(3)))
		for offset := ticket.From; offset < ticket.To; offset++ {
			want = append(want, fmt.Sprintln(offset, n, request.Fingerprint, line))
		}
		switch r.IntN(100) {
		case 0, 1:
			ship(r.IntN(200_000))
		case 2:
			ship(1)
			b.commit()
		}
	}
	ship(64 << 20)
	b.commit()
	if !slices.Equal(got, want) {
		t.Errorf("the %d rows that were read are not the %d that were stored", len(got), len(want))
	}
	if entriesRead > batches/2 {
		t.Errorf("%d batches made %d entries", batches, entriesRead)
	}
	if stats := b.Stats(); b.pool.Used() != 0 || stats.Bytes != 0 || stats.Tables[0].Lanes[0].UnreadBytes != 0 {
		t.Errorf("%d bytes are still charged, with %+v", b.pool.Used(), stats)
	}
}

func TestAProducersBatchesJoinNoOthers(t *testing.T) {
	b := newBacklog(t, 64<<20)
	const batches = 40
	for n := range batches {
		b.put(journal.AppendRequest{Producer: strings.Repeat("p", n%2)}, "{}\n")
	}
	if entries := b.read(1 << 20); len(entries) != batches {
		t.Errorf("%d batches made %d entries", batches, len(entries))
	}
}

func TestABacklogOfSingleRowsTakesLessThanAnEntryForEach(t *testing.T) {
	const share = 4 << 20
	b := newBacklog(t, 2*share)
	line := strings.Repeat("x", 255) + "\n"
	var rows int
	for fits := true; fits; rows++ {
		_, fits = b.put(journal.AppendRequest{}, line)
	}
	if alone := share / (len(line) + journal.EntryOverhead); rows < alone/5*7 || b.pool.Used() > share {
		t.Errorf("%d rows take %d bytes, where %d would fit alone", rows, b.pool.Used(), alone)
	}
}
