package ingest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/coretest"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/journal/memory"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/shipper"
)

// noted is a row that is large enough for its entry to keep its buffer.
func noted(id int) string {
	return fmt.Sprintf(`{"ID":%d,"NOTE":"%s"}`, id, strings.Repeat(string(rune('a'+id%26)), 4000))
}

func TestRowsKeepTheirBufferUntilTheyCommit(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		r.Inject("append", 2, coretest.ErrNeverCommits)
		var want []string
		for id := range 200 {
			r.Post(noted(id), ingest.Batch{Ack: ingest.AckBuffered})
			want = append(want, noted(id))
			time.Sleep(300 * time.Millisecond)
		}
		r.Equal("drain", r.Close(time.Hour), nil)
		got := strings.Fields(strings.Join(r.RowsIn(coretest.TableName("EVENTS")), "\n"))
		r.Equal("the table has the rows as they were sent", strings.Join(got, " ") == strings.Join(want, " "), true)
		r.Equal("memory", r.Budget.Used(), 0)
	})
}

func TestSuspectsKeepTheirBufferUntilTheyAreReviewed(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		r.Inject("open", -1, coretest.ChannelError(shipper.Retry)) // so that one append carries all three
		var want []string
		for id := range 3 {
			r.Post(noted(id), ingest.Batch{Ack: ingest.AckBuffered})
			want = append(want, noted(id)+" snowflake_refused true")
		}
		r.Inject("append", 1, coretest.ErrRefuseRow)
		r.Locked(func() { r.LookupDelay = time.Second }) // The review waits for the schema.
		for len(r.Calls("columns")) < 2 {
			time.Sleep(10 * time.Millisecond)
		}
		for range 8 {
			b := r.Budget.Reserve(coretest.TableName("ORDERS")).Buffer()
			r.Equal("room", b.Grow(len(noted(0))/8*9), nil)
			clear(b.B[:cap(b.B)])
		}
		r.Equal("drain", r.Close(time.Minute), nil)
		r.Equal("the letters are the rows", strings.Join(letters.Lines(), " ") == strings.Join(want, " "), true)
	}, letters.Install)
}

// large is a row whose entry the memory journal packs.
func large(id int) string {
	return fmt.Sprintf(`{"ID":%d,"NOTE":"%s"}`, id, strings.Repeat(fmt.Sprint(id), 20_000))
}

func TestDuplicatesAreTakenOutOfAPackedEntry(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		r.Post(large(2), ingest.Batch{})
		receipt := r.Post(large(1)+"\n"+large(2)+"\n"+large(3), ingest.Batch{})
		r.Equal("duplicates", receipt.Duplicates, 1)
		r.Equal("the table has each row once", strings.Join(r.RowsIn(coretest.TableName("EVENTS")), "") == large(2)+large(1)+large(3), true)
		r.Equal("drain", r.Close(time.Minute), nil)
	}, coretest.Deduping, coretest.ByID)
}

func TestSuspectsOfAPackedEntryBecomeLetters(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		r.Inject("append", 1, coretest.ErrRefuseRow)
		r.Post(large(1), ingest.Batch{Ack: ingest.AckBuffered})
		r.Equal("drain", r.Close(time.Minute), nil)
		r.Equal("the letter is the row", strings.Join(letters.Lines(), " ") == large(1)+" snowflake_refused true", true)
		r.Equal("memory", r.Budget.Used(), 0)
	}, letters.Install)
}

func TestMemoryJournalHasNothingFreeWhenItRefuses(t *testing.T) {
	var lanes *memory.Journal
	coretest.Run(t, func(r *coretest.Rig) {
		r.Equal("empty", lanes.Stats(), journal.Stats{Capacity: 8 << 20, Free: 4 << 20, RetryCapacity: 1 << 20})
		var err error
		for err == nil {
			_, err = r.Try(coretest.LargeRow(10_000), ingest.Batch{Ack: ingest.AckBuffered})
		}
		r.Equal("code", coretest.CodeOf(err), problem.Overloaded)
		if c := lanes.Stats(); c.Free > c.Capacity/50 || c.Bytes != int64(r.Budget.Used()) {
			r.Errorf("got %+v with %d bytes held", c, r.Budget.Used())
		}
		time.Sleep(time.Hour)
		r.Equal("bytes after the commit", lanes.Stats().Bytes, int64(0))
	}, func(r *coretest.Rig) {
		r.Budget = budget.New(8 << 20)
		lanes = memory.New(r.Budget, "test")
		r.Options.Journal = lanes
	})
}

func TestAnOddFirstRowMakesNoBatchTooLarge(t *testing.T) {
	for name, first := range map[string]string{
		"it grows":   "{}",
		"it shrinks": "{" + strings.Repeat(" ", 1000) + "}",
	} {
		coretest.RunCase(t, name, func(r *coretest.Rig) {
			r.AddColumn(row.MetadataColumns()[1])
			_, err := r.Try(first+"\n"+strings.Repeat(coretest.LargeRow(1000), 400), ingest.Batch{})
			r.Equal("error", err, nil)
		}, func(r *coretest.Rig) { r.Budget = budget.New(1 << 20) })
	}
}
