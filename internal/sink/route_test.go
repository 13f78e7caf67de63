package sink_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/coretest"
	"github.com/snowgate/snowgate/internal/deadletter"
	"github.com/snowgate/snowgate/internal/redistest"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/shipper"
	"github.com/snowgate/snowgate/internal/sink"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

func TestRoutedRecordsReachTheirTableOrItsCatchAllsQuarantine(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		b := &source.Batch{End: at(4)}
		for i, text := range []string{`{"note":"orders"}`, `{"id":1}`, `{"note":"missing"}`, `broken`, "\x00avro"} {
			b.Records = append(b.Records, source.Record{Position: at(i), Row: []byte(text)})
		}
		b.Records[4].Rejection = &row.Error{Code: row.InvalidText, Message: "unreadable"}
		w := r.Sink(sink.Destination{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}).Open(source.Partition{Name: "p0"})
		defer w.Close()
		r.Check(w.Write(r.Context(), b))
		r.Check(w.Flush(r.Context()))
		r.Holds(1)
		r.Equal("orders", r.RowsIn(coretest.TableName("ORDERS")), []string{`{"NOTE":"orders"}`})
		var codes []string
		for _, kept := range r.QuarantinedRows() {
			codes = append(codes, kept.Code)
		}
		slices.Sort(codes)
		r.Equal("codes", codes, []string{"invalid_json", "invalid_text", "unknown_table"})
	}, coretest.WithQuarantine)
}

func TestAPulledLetterIsRoutedAgainByItsReplay(t *testing.T) {
	r := coretest.New(t, coretest.Durable)
	via := coretest.ByNote(r, "{value}", coretest.DefaultEvents)
	w := r.Sink(sink.Destination{Route: via}).Open(source.Partition{Name: "p0"})
	defer w.Close()
	r.Check(w.Write(r.Context(), &source.Batch{Records: []source.Record{{Row: []byte(`{"note":"late"}`)}}}))
	coretest.AddTable(r, "LATE")
	who := deadletter.Access{Table: events(), Admin: true, RouteOf: func(string, string) (*route.Route, func(table.Name) bool) {
		return via, func(table.Name) bool { return true }
	}}
	_, err := r.DeadLetters.Replay(r.Context(), r.Budget.Reserve(events()), who, deadletter.Selection{}, nil)
	r.Check(err)
	redistest.Await(r, "the row in its table", func() bool { return len(r.RowsIn(coretest.TableName("LATE"))) == 1 })
}

func TestARouteThatChangesAfterAKillSkipsNoRecordInSilence(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		b := &source.Batch{End: at(2), Records: []source.Record{
			{Position: at(1), Row: []byte(`{"id":1,"note":"orders"}`)},
			{Position: at(2), Row: []byte(`{"id":2}`)},
		}}
		r.InjectInto(coretest.TableName("ORDERS"), "append", coretest.ChannelError(shipper.Retry))
		killed := r.Sink(sink.Destination{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}).Open(source.Partition{Name: "p0", History: "h:1"})
		r.Check(killed.Write(r.Context(), b))
		r.Holds(2)
		killed.Close()

		unrouted := pull(r)
		r.Check(unrouted.Write(r.Context(), b))
		r.Equal("suspects", quarantined(r), []string{`{"id":1,"note":"orders"}`, `{"id":2}`})
	}, coretest.WithQuarantine)
}

func TestABadRecordForATableBeyondTheCapGoesToItsRoutesCatchAll(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		w := r.Sink(sink.Destination{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}).Open(source.Partition{Name: "p0"})
		defer w.Close()
		text := `{"note":"third","id":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"
		r.Check(w.Write(ctx, &source.Batch{Records: []source.Record{{Row: []byte(text)}}}))
		r.Equal("quarantine", quarantined(r), []string{text})
	}, coretest.WithQuarantine, func(r *coretest.Rig) {
		r.TableSettings.Create = true
		r.TableSettings.Rules.UnknownFields = row.Evolve
		r.Options.Settings.MaxTables = 2
	})
}

func TestABadRecordOfATableThatExistsNeverGoesToItsRoutesHome(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		coretest.AddTable(r, "ORDERS")
		coretest.AddTable(r, "ORDERS_QUARANTINE") // An ordinary table, so ORDERS has no quarantine.
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		w := r.Sink(sink.Destination{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}).Open(source.Partition{Name: "p0"})
		defer w.Close()
		err := w.Write(ctx, &source.Batch{Records: []source.Record{{Row: []byte(`{"note":"orders","id":"bad"}`)}}})
		if !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("got %v, want the partition to pause", err)
		}
		r.Equal("the home's quarantine", quarantined(r), []string(nil))
	}, coretest.WithQuarantine, func(r *coretest.Rig) {
		// ORDERS lacks this column, so the record is checked against a draft.
		r.TableSettings.Rules.Columns = map[string]row.ColumnRules{"plan": {From: "user.plan"}}
		r.TableSettings.Rules.UnknownFields = row.Evolve
	})
}
