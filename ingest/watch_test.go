package ingest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

func anyTable(table.Name) bool { return true }

// watched gives each table with its rows behind, and then whether that is all.
func (r *rig) watched(visible func(table.Name) bool) string {
	r.Helper()
	all, complete, err := r.gateway.Watch(r.Context(), visible)
	r.equal("error", err, nil)
	var text strings.Builder
	for _, d := range all {
		var lag int64
		for _, lane := range d.Lanes {
			lag += lane.LagRows
		}
		fmt.Fprintf(&text, "%s:%d ", d.Table, lag)
	}
	return fmt.Sprint(text.String(), complete)
}

func TestWatchShowsWhatIsVisibleAndPollsSnowflakeSeldom(t *testing.T) {
	run(t, func(r *rig) {
		r.equal("all", r.watched(anyTable), "EVENTS:0 ORDERS:0 true")
		r.with(func() { r.schemas[named("NEW")] = table.Schema{number("ID")} })
		time.Sleep(10 * time.Second)
		r.equal("some", r.watched(func(n table.Name) bool { return n.Table != "EVENTS" }), "ORDERS:0 true")
		time.Sleep(time.Minute)
		r.equal("later", r.watched(anyTable), "EVENTS:0 NEW:0 ORDERS:0 true")
	})
}

func TestWatchShowsTablesInUseWhileSnowflakeIsDown(t *testing.T) {
	run(t, func(r *rig) {
		r.commits(1)
		r.with(func() { r.fault = func(string, table.Name) error { return errors.New("down") } })
		r.buffers(2, 3)
		r.equal("tables", r.watched(anyTable), "EVENTS:2 false")
	})
}

func TestWatchKeepsADroppedTableOnlyWhileRowsWait(t *testing.T) {
	run(t, func(r *rig) {
		r.post(rows(1), ingest.Batch{Table: named("ORDERS")})
		r.inject("open", -1, remedy(ingest.Escalate))
		r.buffers(1, 2)
		r.with(func() { delete(r.schemas, named("EVENTS")); delete(r.schemas, named("ORDERS")) })
		time.Sleep(time.Second)
		r.equal("tables", r.watched(anyTable), "EVENTS:2 true")
	})
}

func TestATableThatCannotBeLookedUpHidesNoOther(t *testing.T) {
	run(t, func(r *rig) {
		r.with(func() {
			r.fault = func(_ string, name table.Name) error {
				if name.Table == "ORDERS" {
					return errors.New("down")
				}
				return nil
			}
		})
		all, err := r.gateway.Tables(r.Context(), "", anyTable)
		if err != nil || len(all) != 2 {
			r.Fatalf("%d tables: %v", len(all), err)
		}
		r.equal("columns", []any{all[0].Table, len(all[0].Fields), all[1].Table, len(all[1].Fields)}, []any{"EVENTS", 2, "ORDERS", 0})
		r.equal("its setting", all[1].UnknownFields, row.Ignore)
	}, func(r *rig) { r.tables.Rules.UnknownFields = row.Ignore })
}
