package middleware

import (
	"context"
	"fmt"
	"testing"

	"github.com/snowgate/snowgate/internal/table"
)

func TestNoNumberOfStuckTablesKeepsAnotherOut(t *testing.T) {
	const connections = 1000
	a := newAdmission(connections)
	var all []context.Context
	fill := func(name string) (n int) {
		for {
			ctx, leave := a.enter(t.Context(), table.Name{Table: name}, new(waiter))
			t.Cleanup(leave)
			if ctx.Err() != nil {
				return n
			}
			all = append(all, ctx)
			n++
		}
	}
	if n := fill("FIRST"); n != 810 {
		t.Errorf("a table that is alone gets %d", n)
	}
	for tables := 2; tables <= 100; tables++ {
		if n := fill(fmt.Sprint(tables)); n < 900/tables/2 {
			t.Fatalf("table %d gets %d", tables, n)
		}
	}
	var waiting int
	for _, ctx := range all {
		if ctx.Err() == nil {
			waiting++
		}
	}
	if waiting != 900 {
		t.Errorf("%d requests wait", waiting)
	}
}

func TestRequestForManyTablesTakesOneConnection(t *testing.T) {
	a := newAdmission(10)
	var waiting []context.Context
	for range 100 {
		request := new(waiter)
		for n := range 20 {
			ctx, leave := a.enter(t.Context(), table.Name{Table: fmt.Sprint(n)}, request)
			t.Cleanup(leave)
			if ctx.Err() == nil {
				waiting = append(waiting, ctx)
			}
		}
	}
	if len(waiting) != 9*20 || a.total != 9 {
		t.Errorf("%d requests have %d waits", a.total, len(waiting))
	}
	if ctx, _ := a.enter(t.Context(), table.Name{Table: "OTHER"}, new(waiter)); ctx.Err() != nil || a.total != 9 || waiting[19].Err() == nil {
		t.Errorf("another table gets %v, with %d requests", ctx.Err(), a.total)
	}
}
