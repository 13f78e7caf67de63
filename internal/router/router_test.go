package router_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/coretest"
	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/router"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/shipper"
	"github.com/snowgate/snowgate/internal/status"
	"github.com/snowgate/snowgate/internal/table"
)

func creating(r *coretest.Rig) { r.TableSettings.Create = true }

// rowsFor returns a row for each value, with its index as its ID.
func rowsFor(values ...string) string {
	var b strings.Builder
	for i, value := range values {
		fmt.Fprintf(&b, "{\"id\":%d,\"note\":%q}\n", i, value)
	}
	return b.String()
}

func numbered(n int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprint("t", i))
	}
	return values
}

func tryRouted(r *coretest.Rig, body string, b router.Request) (*ingest.Receipt, error) {
	if b.Route == nil && b.Routed == nil {
		b.Route = coretest.ByNote(r, "{value}")
	}
	reservation := r.Budget.Reserve(journal.RouteKeys("app"))
	defer reservation.Release()
	b.Body = reservation.Buffer()
	r.Check(b.Body.Grow(len(body)))
	b.Body.B = append(b.Body.B, body...)
	return r.Router.Ingest(r.Context(), &b)
}

func postRouted(r *coretest.Rig, body string, b router.Request) *ingest.Receipt {
	r.Helper()
	receipt, err := tryRouted(r, body, b)
	r.Check(err)
	return receipt
}

func with(b ingest.Batch) router.Request { return router.Request{Batch: b} }

// summary gives the counts, each table's, and each error's index, line and code.
func summary(r *ingest.Receipt) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d/%d", r.Accepted, r.Rejected)
	for _, t := range r.Tables {
		fmt.Fprintf(&text, " %s=%d/%d", t.Table, t.Accepted, t.Rejected)
	}
	for _, e := range r.Errors {
		fmt.Fprintf(&text, " %d:%d:%s", e.Index, e.Line, e.Code)
	}
	return text.String()
}

func countsIn(r *coretest.Rig, names ...string) (counts []int) {
	for _, name := range names {
		counts = append(counts, len(r.RowsIn(coretest.TableName(name))))
	}
	return counts
}

func TestOneOddRoutedRowNeitherStopsNorLosesTheOthers(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		body := rowsFor("events", "missing", "Orders", "secrets", "") + "\n{\"note\":\"orders\",\"id\":\"x\"}\n{\"id\n7\n" + rowsFor("EVENTS")
		b := router.Request{Covers: func(name table.Name) bool { return name.Table != "SECRETS" }}
		r.Equal("receipt", summary(postRouted(r, body, b)),
			"3/6 EVENTS=2/0 ORDERS=1/1 1:2:unknown_table 3:4:forbidden 4:5:no_route 5:7:type_mismatch 6:8:invalid_json 7:9:not_an_object")
		r.Equal("rows", countsIn(r, "EVENTS", "ORDERS"), []int{2, 1})

		_, err := tryRouted(r, rowsFor("secrets"), b)
		r.WantCode(err, problem.Forbidden)
		_, err = tryRouted(r, rowsFor(numbered(201)...), b)
		r.WantCode(err, problem.BatchTooLarge)
		_, err = tryRouted(r, `[{"note":"events"},`, b)
		r.WantCode(err, problem.InvalidBody)
		time.Sleep(time.Hour)
		r.Equal("memory", r.Budget.Used(), 0)
	})
}

func TestTwentyNewTablesInAnotherSchemaTakeOneCommit(t *testing.T) {
	scope := table.Scope{Database: "DB", Schema: "RAW"}
	coretest.Run(t, func(r *coretest.Rig) {
		start := time.Now()
		got := postRouted(r, rowsFor(numbered(20)...), router.Request{Route: coretest.ByNote(r, "raw.{value}")})
		r.Equal("receipt", []any{got.Accepted, len(got.Tables), got.State}, []any{20, 20, journal.Committed})
		r.Equal("commits", time.Since(start)/r.CommitDelay, time.Duration(1))
	}, creating, func(r *coretest.Rig) { r.Options.Settings.RoutedScopes = []table.Scope{scope} })
}

func TestAbortedOrDryRoutedRequestChangesNothing(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		abort := with(ingest.Batch{OnError: ingest.Abort, Key: "k"})
		r.Equal("bad row", summary(postRouted(r, rowsFor("a", "events")+`{"note":"orders","id":"x"}`, abort)), "0/3 A=0/1 EVENTS=0/1 ORDERS=0/1 2:3:type_mismatch")
		r.Equal("over the cap", summary(postRouted(r, rowsFor("a", "b"), abort)), "0/2 A=0/1 1:2:too_many_tables")
		r.Equal("dry run", summary(postRouted(r, rowsFor("a", "b", "events"), with(ingest.Batch{DryRun: true}))), "2/1 A=1/0 EVENTS=1/0 1:2:too_many_tables")
		time.Sleep(time.Hour)
		r.Equal("statements and appends", len(r.Calls("exec"))+len(r.Calls("append")), 0)

		r.Equal("corrected, under the same key", summary(postRouted(r, rowsFor("a", "events"), abort)), "2/0 A=1/0 EVENTS=1/0")
		r.Equal("rows", countsIn(r, "A", "EVENTS"), []int{1, 1})
	}, creating, func(r *coretest.Rig) { r.Options.Settings.MaxTables = 3 })
}

func TestFilteredRowOfARefusedTableLandsNowhereUnderAbort(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		b := with(ingest.Batch{OnError: ingest.Abort})
		b.Covers = func(name table.Name) bool { return name.Table != "SECRETS" }
		got := postRouted(r, rowsFor("secrets", "events"), b)
		r.Equal("receipt", []any{summary(got), got.Filtered}, []any{"1/0 EVENTS=1/0", 1})
		r.Equal("statements", len(r.Calls("exec")), 0)
	}, func(r *coretest.Rig) {
		r.Options.Settings.Table = func(name table.Name) schema.TableSettings {
			s := r.TableSettings
			s.Create = true
			if name.Table == "SECRETS" {
				s.Rules.DropIf = []row.Filter{{Path: "id", In: []string{"0"}}}
			}
			return s
		}
	})
}

func TestRowsForAStreamStopNoOthersAndARefusedLookupOfATableDoes(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		r.InjectInto(coretest.TableName("STREAM"), "columns", schema.ErrRefused)
		r.Equal("receipt", summary(postRouted(r, rowsFor("stream", "events"), router.Request{})), "1/1 EVENTS=1/0 0:1:unsupported_table")
		r.InjectInto(coretest.TableName("ORDERS"), "columns", schema.ErrRefused)
		_, err := tryRouted(r, rowsFor("orders"), router.Request{})
		r.WantCode(err, problem.SnowflakeDown)
	}, func(r *coretest.Rig) { r.Options.Catalog = withStream{r.Warehouse} })
}

// withStream is a catalog in which STREAM is one.
type withStream struct{ schema.Catalog }

func (c withStream) Kind(ctx context.Context, name table.Name) (ddl.Kind, table.Format, error) {
	if name.Table == "STREAM" {
		return ddl.StreamKind, table.Format{}, nil
	}
	return c.Catalog.Kind(ctx, name)
}

func TestKeyedRetryCompletesARoutedRequestAndRepeatsNothing(t *testing.T) {
	test := func(r *coretest.Rig) {
		body, keyed := rowsFor("orders", "events", "late", ""), with(ingest.Batch{Key: "k", Ack: ingest.AckCommitted})
		r.InjectInto(coretest.TableName("ORDERS"), "columns", coretest.ErrLostReply)
		_, err := tryRouted(r, body, keyed)
		r.Equal("outcome unknown", r.WantCode(err, problem.SnowflakeDown).Unknown, true)
		r.ClearFaults()
		coretest.AddTable(r, "LATE")

		retry, repeat := postRouted(r, body, keyed), postRouted(r, body, keyed)
		r.Equal("retry", summary(retry), "2/2 ORDERS=1/0 EVENTS=1/0 2:3:unknown_table 3:4:no_route")
		r.Equal("replayed", []bool{retry.Replayed, repeat.Replayed}, []bool{false, true})
		r.Equal("repeat", summary(repeat)+repeat.BatchID, summary(retry)+retry.BatchID)

		_, err = tryRouted(r, rowsFor("late"), keyed)
		r.WantCode(err, problem.IdempotencyConflict)
		keyed.Route = coretest.ByNote(r, "{value}", coretest.DefaultEvents)
		_, err = tryRouted(r, body, keyed)
		r.WantCode(err, problem.IdempotencyConflict)
		r.Equal("the same key for one table", r.Post(coretest.Rows(9), ingest.Batch{Key: "k", Ack: ingest.AckCommitted}).Replayed, false)
		r.Equal("rows", countsIn(r, "ORDERS", "EVENTS", "LATE"), []int{1, 2, 0})
		r.Equal("tables in the journal", len(r.Options.Journal.Tables()), 2)
	}
	coretest.RunCase(t, "memory", test)
	t.Run("redis", func(t *testing.T) { test(coretest.New(t, coretest.Durable)) })
}

// meanwhile is a quota that acts after a request has found its key free.
type meanwhile func()

func (f meanwhile) Spend(int) time.Duration {
	f()
	return 0
}

func TestTwinsOfARoutedRequestLandOnceUnderOneBatchID(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		r.AddColumn(row.MetadataColumns()[1])
		coretest.AddTable(r, "ORDERS")
		body := rowsFor("events", "orders")
		twin := meanwhile(func() {
			r.InjectInto(coretest.TableName("ORDERS"), "columns", coretest.ErrLostReply)
			_, _ = tryRouted(r, body, with(ingest.Batch{Key: "k"}))
			r.ClearFaults()
		})
		got := postRouted(r, body, with(ingest.Batch{Key: "k", Quota: twin}))
		for _, name := range []string{"EVENTS", "ORDERS"} {
			r.Equal(name+" has the batch id", strings.Contains(r.RowsIn(coretest.TableName(name))[0], got.BatchID), true)
		}
		r.Equal("rows", countsIn(r, "EVENTS", "ORDERS"), []int{1, 1})
	})
}

func TestStuckTableKeepsNoOtherFromItsRows(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		r.InjectInto(coretest.TableName("ORDERS"), "open", coretest.ChannelError(shipper.Retry))
		var request sync.WaitGroup
		var err error
		request.Go(func() { _, err = tryRouted(r, rowsFor("orders", "events"), router.Request{}) })
		time.Sleep(2 * r.CommitDelay)
		r.Equal("rows", countsIn(r, "ORDERS", "EVENTS"), []int{0, 1})
		request.Wait()
		r.Equal("outcome unknown", r.WantCode(err, problem.AckTimeout).Unknown, true)
	})
}

type spentRows []int

func (s *spentRows) Spend(rows int) time.Duration {
	*s = append(*s, rows)
	return 0
}

func TestRoutedRequestSpendsItsQuotaOnce(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		var spent spentRows
		postRouted(r, rowsFor("events", "orders", ""), with(ingest.Batch{Quota: &spent}))
		postRouted(r, rowsFor("events"), with(ingest.Batch{Quota: &spent, DryRun: true}))
		r.Equal("spent", spent, spentRows{3})
	})
}

// masksUsers is a set-up that masks the IDs of the missing table USERS.
func masksUsers(r *coretest.Rig) {
	r.Options.Settings.Table = func(name table.Name) schema.TableSettings {
		s := r.TableSettings
		if name.Table == "USERS" {
			s.Rules.Columns = map[string]row.ColumnRules{"id": {Mask: "redact"}}
		}
		s.RouteCatchAll = name.Table == "UNKNOWN"
		return s
	}
}

func TestRowThatReachesNoTableIsKeptUnderItsOwnMasks(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		got := postRouted(r, `{"note":"users","id":"secret"}`, router.Request{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)})
		r.Equal("where it is kept", []string{got.Errors[0].Table, got.Errors[0].DeadLetterID}, []string{"EVENTS", got.BatchID + "-0"})
		r.Equal("letters", letters.Lines(), []string{`{"note":"users","id":"[REDACTED]"} unknown_table false`})
	}, letters.Install, masksUsers)
}

func TestTableThatSnowflakeWillNotCreateStopsNoLogAgent(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		r.Inject("exec", -1, schema.ErrRefused)
		_, err := tryRouted(r, rowsFor("new"), router.Request{})
		r.WantCode(err, problem.DDLFailed)
		r.Equal("receipt", summary(postRouted(r, rowsFor("new", "events"), with(ingest.Batch{OnError: ingest.DeadLetter}))), "1/1 EVENTS=1/0 0:1:unknown_table")
		r.Equal("letters", len(letters.Lines()), 1)
	}, letters.Install, creating)
}

func TestMaskedValueIsInNoRowErrorOrHealth(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		masked := coretest.ByNote(r, "{value}", func(s *route.Settings) { s.Rules.Columns = map[string]row.ColumnRules{"note": {Mask: "redact"}} })
		b := router.Request{Route: masked, Covers: func(name table.Name) bool { return name.Table != "SECRET_B" }}
		got := postRouted(r, rowsFor("secret a", "secret b", "secret a2"), b)
		report, err := r.Status.Tables(r.Context(), status.Query{Caller: status.Caller{Admin: true}, Visible: func(table.Name) bool { return true }})
		r.Check(err)
		if all := fmt.Sprint(got, report.Health); got.Rejected != 3 || strings.Contains(strings.ToLower(all), "secret") {
			r.Fatalf("got %s", all)
		}
	})
}

func eventsFor(values ...string) ingest.Batch {
	b := ingest.Batch{OnError: ingest.DeadLetter}
	for i, text := range strings.Fields(rowsFor(values...)) {
		b.Events = append(b.Events, ingest.Event{ID: fmt.Sprint(i), Row: []byte(text)})
	}
	return b
}

func TestRoutedEventAlwaysEndsInATableOrItsQuarantine(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		b := router.Request{Batch: eventsFor("orders", "missing", "", "users"), Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}
		r.Equal("with a default", summary(postRouted(r, "", b)), "3/1 ORDERS=1/0 EVENTS=2/1 3:0:type_mismatch")
		r.Equal("masked for its own table", r.QuarantinedRows()[0].Text, `{"id":"[REDACTED]","note":"users"}`)
		r.Equal("duplicates", postRouted(r, "", b).Duplicates, 3)

		got := postRouted(r, "", with(eventsFor("missing", "")))
		r.Equal("with none", summary(got), "0/2 0:0:unknown_table 1:0:unknown_table")
		r.Equal("rows", countsIn(r, "ORDERS", "EVENTS", "UNKNOWN_QUARANTINE"), []int{1, 2, 2})
	}, coretest.Deduping, coretest.WithQuarantine, masksUsers)
}

func TestFallbackReplacesAnEventsRowOnlyOnceItsTableIsKnownToBeMissing(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		event := func(name, note string) router.Event {
			return router.Event{Table: coretest.TableName(name), Event: ingest.Event{ID: "1", Row: fmt.Appendf(nil, `{"NOTE":%q}`, note)}}
		}
		own := event("MISSING", "own")
		own.Fallback = new(event("EVENTS", "whole"))
		b := router.Request{Batch: ingest.Batch{OnError: ingest.DeadLetter}, Routed: []router.Event{event("EVENTS", "short"), own}}
		r.InjectInto(own.Table, "columns", coretest.ErrLostReply)
		_, err := tryRouted(r, "", b)
		r.Equal("anything stored", r.WantCode(err, problem.SnowflakeDown).Unknown, false)
		r.ClearFaults()
		postRouted(r, "", b)
		r.Equal("rows", r.RowsIn(coretest.TableName("EVENTS")), []string{`{"NOTE":"whole"}`})
	}, coretest.Deduping)
}

func TestRoutedRedeliveryLandsOnceThoughTablesComeAndGo(t *testing.T) {
	test := func(r *coretest.Rig) {
		deliver := func(values ...string) []int {
			b := router.Request{Batch: eventsFor(values...), Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}
			b.Ack = ingest.AckCommitted
			got := postRouted(r, "", b)
			return []int{got.Accepted, got.Duplicates}
		}
		r.Equal("first", deliver("late", "orders"), []int{2, 0})
		coretest.AddTable(r, "LATE")
		r.Locked(func() { delete(r.TableColumns, coretest.TableName("ORDERS")) })
		for _, name := range []string{"LATE", "ORDERS"} {
			r.Schemas.ForceRefresh(r.Context(), coretest.TableName(name), time.Minute)
		}
		r.Equal("again, with two new events", deliver("late", "orders", "late", "orders"), []int{2, 2})
		r.Equal("rows", countsIn(r, "LATE", "EVENTS"), []int{1, 2})
	}
	coretest.RunCase(t, "memory", test, coretest.Deduping)
	t.Run("redis", func(t *testing.T) { test(coretest.New(t, coretest.Durable, coretest.Deduping)) })
}

func TestRoutedTableIsNotTakenForADefaultOfTheSameName(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		b := router.Request{Batch: ingest.Batch{Key: "k"}, Route: coretest.ByNote(r, "raw.{value}", coretest.DefaultEvents)}
		r.Equal("receipt", summary(postRouted(r, rowsFor("events", ""), b)), "1/1 EVENTS=1/0 0:1:unknown_table")
		r.Equal("rows and letters", []int{countsIn(r, "EVENTS")[0], len(letters.Lines())}, []int{1, 1})
	}, letters.Install)
}

// losesVerdicts is a journal whose gateway ends before a route has noted its rejected rows.
type losesVerdicts struct{ journal.Journal }

func (j losesVerdicts) Append(ctx context.Context, r *journal.AppendRequest, memory *budget.Reservation) (journal.AppendResult, error) {
	if journal.IsRouteKeys(r.Table) && r.Verdicts.Rejected > 0 {
		return journal.AppendResult{}, context.Canceled
	}
	return j.Journal.Append(ctx, r, memory)
}

func TestRoutedRowThatIsALetterDoesNotAlsoLandOnARetry(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		b := router.Request{Batch: ingest.Batch{Key: "k"}, Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)}
		first := postRouted(r, rowsFor("late", "orders"), b)
		coretest.AddTable(r, "LATE")
		r.Equal("retry", summary(postRouted(r, rowsFor("late", "orders"), b)), summary(first))
		r.Equal("rows and letters", []int{countsIn(r, "LATE")[0], len(letters.Lines())}, []int{0, 1})
	}, letters.Install, func(r *coretest.Rig) { r.Options.Journal = losesVerdicts{r.Options.Journal} })
}

func TestRouteKeepsNoLetterForATableThatWantsNone(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		postRouted(r, rowsFor("private", "missing"), router.Request{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents)})
		r.Equal("letters", letters.Lines(), []string{`{"id":1,"note":"missing"} unknown_table false`})
	}, letters.Install, func(r *coretest.Rig) {
		r.Options.Settings.Table = func(name table.Name) schema.TableSettings {
			s := r.TableSettings
			s.DeadLetters = name.Table != "PRIVATE"
			return s
		}
	})
}

func TestRoutedEventsCountTogetherAgainstMaxRows(t *testing.T) {
	coretest.Run(t, func(r *coretest.Rig) {
		_, err := tryRouted(r, "", with(eventsFor("events", "orders")))
		r.WantCode(err, problem.TooManyRows)
	}, func(r *coretest.Rig) { r.Options.Settings.MaxRows = 1 })
}

func TestRouteKeepsNoLetterInADefaultThatTheKeyDoesNotCover(t *testing.T) {
	letters := &coretest.Letters{}
	coretest.Run(t, func(r *coretest.Rig) {
		b := router.Request{Route: coretest.ByNote(r, "{value}", coretest.DefaultEvents), Covers: func(name table.Name) bool { return name.Table != "EVENTS" }}
		r.Equal("receipt", summary(postRouted(r, rowsFor("orders", "", "missing"), b)), "1/2 ORDERS=1/0 1:2:forbidden 2:3:unknown_table")
		r.Equal("rows and letters", []int{countsIn(r, "EVENTS")[0], len(letters.Lines())}, []int{0, 0})
		b.OnError = ingest.DeadLetter
		_, err := tryRouted(r, rowsFor("orders"), b)
		r.WantCode(err, problem.Forbidden)
	}, letters.Install)
}
