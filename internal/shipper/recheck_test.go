package shipper

import (
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/chunk"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

func TestALetterNamesTheBatchThatBroughtItsRow(t *testing.T) {
	e := journal.Entry{
		Chunk: chunk.Chunk{Rows: []byte(strings.Repeat("{}\n", 5))}, Meta: row.Meta{BatchID: "a"},
		SubBatches: []journal.SubBatch{{First: 2, Meta: row.Meta{BatchID: "b"}}, {First: 3, Meta: row.Meta{BatchID: "c"}}},
	}
	var batches []string
	err := recheck(&e, nil, nil, func(_ int, _ []byte, letter journal.Letter) { batches = append(batches, letter.BatchID) })
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(batches, ""), "aabcc"; got != want {
		t.Errorf("got the batches %q, want %q", got, want)
	}
}

// A later time would put the row behind those of the batches that came after its own.
func TestARowThatIsCheckedAgainKeepsTheTimeThatItWasReceived(t *testing.T) {
	receivedAt := table.Column{Name: "_RECEIVED_AT", Type: table.Type{Kind: table.TimestampLTZ, Scale: table.Microseconds}}
	checker := row.NewChecker(table.Schema{receivedAt}, row.Rules{Key: []string{"ID"}})
	view := &schema.View{Checker: checker, CanonicalChecker: checker.ForCanonical}
	start := time.Unix(1_800_000_000, 0)
	e := journal.Entry{
		Chunk: chunk.Chunk{Rows: []byte(strings.Repeat("{}\n", 4))}, Meta: row.Meta{ReceivedAt: start},
		SubBatches: []journal.SubBatch{{First: 2, Meta: row.Meta{ReceivedAt: start.Add(time.Millisecond)}}},
	}
	var times []string
	err := recheck(&e, view, (*row.Scanner).Rejection, func(_ int, _ []byte, letter journal.Letter) {
		times = append(times, letter.ReceivedAt.Sub(start).String())
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(times, " "), "0s 1µs 1ms 1.001ms"; got != want {
		t.Errorf("got the times %q, want %q", got, want)
	}
}
