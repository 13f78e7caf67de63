package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/snowgate/snowgate/loadtest/bench/sink"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestARunFailsUnlessTheSinkHasExactlyTheAcceptedRows(t *testing.T) {
	r := &rig{sink: sink.New(nil, 0)}
	// Three rows: one longer than the sink's buffer, and the last with no line break.
	body := "{}\n\n{" + strings.Repeat("{", 200_000) + "\n{}"
	r.sink.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/peer", strings.NewReader(body)))
	ended, cancel := context.WithCancel(t.Context())
	cancel() // A missing row is not waited for.
	for r.accepted = 2; r.accepted <= 4; r.accepted++ {
		if err := r.awaitSink(ended); (err == nil) != (r.accepted == 3) {
			t.Errorf("with %d rows accepted: %v", r.accepted, err)
		}
	}
}

func TestTargetsAreJudgedOnMedians(t *testing.T) {
	var r report
	for name, costs := range map[string][]float64{
		"top/benthos/100": {15, 16, 1}, "top/snowgate/100": {2, 90, 3}, "top/keyed/100": {6}, "top/masks/100": {4, 4, 90},
		"top/evolve/100": {3.4}, "top/route/100": nil,
	} {
		c := &outcome{Name: name}
		for _, cost := range costs {
			c.Runs = append(c.Runs, measurement{CPU: cost, Peak: 1})
		}
		r.Cases = append(r.Cases, c)
	}
	var got []string
	for _, target := range r.checkTargets() {
		got = append(got, target.Figure+" "+target.Result)
	}
	want := []string{"5.00 met", "2.50 **missed**", "1.33 met", "1.13 **missed**", " not run", "1.00 **missed**"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestATargetAlsoComparesTheCheapestRuns(t *testing.T) {
	r := report{Cases: []*outcome{
		{Name: "top/masks/100", Runs: []measurement{{CPU: 9}, {CPU: 3}, {CPU: 8}}},
		{Name: "top/snowgate/100", Runs: []measurement{{CPU: 2}, {CPU: 4}, {CPU: 4}}},
	}}
	if got := r.checkTargets()[0]; got.Figure != "2.00" || got.Cheapest != "1.50" {
		t.Errorf("got %+v", got)
	}
}

func TestLagIsFlatOnlyIfNoRowWasRefused(t *testing.T) {
	for m, met := range map[measurement]bool{{KeptUp: 1.01}: true, {KeptUp: 0.9}: false, {KeptUp: 1, Refused: 1}: false} {
		r := report{Cases: []*outcome{{scenario: scenario{channelsWorth: 4}, Runs: []measurement{m}}}}
		if got := r.checkTargets()[0]; (got.Result == "met") != met {
			t.Errorf("%+v gave %+v", m, got)
		}
	}
}

func TestEveryTargetHasItsCases(t *testing.T) {
	for _, c := range comparisons() {
		for _, name := range []string{c.a, c.over} {
			if !slices.ContainsFunc(scenarios(1), func(s scenario) bool { return s.name == name }) {
				t.Errorf("%q needs the case %s", c.name, name)
			}
		}
	}
}
