package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A target is a bound on a figure, and how it fared.
type target struct {
	Name   string `json:"name"`
	Figure string `json:"figure"`
	// Cheapest compares each case's run with the least CPU, which other work on the host has slowed least.
	Cheapest string `json:"cheapest_runs,omitempty"`
	Spread   string `json:"by_round,omitempty"`
	Bound    string `json:"bound"`
	Result   string `json:"result"`
}

// A bound is the least or the most that a figure may be.
type bound struct {
	limit   float64
	isLeast bool
}

func atMost(limit float64) bound  { return bound{limit: limit} }
func atLeast(limit float64) bound { return bound{limit: limit, isLeast: true} }

func (b bound) judge(name string, value float64) target {
	t := target{Name: name, Figure: fmt.Sprintf("%.2f", value), Bound: fmt.Sprint("at most ", b.limit), Result: "**missed**"}
	met := value <= b.limit
	if b.isLeast {
		t.Bound = fmt.Sprint("at least ", b.limit)
		met = value >= b.limit
	}
	switch {
	case math.IsNaN(value):
		t.Figure, t.Result = "", "not run"
	case met:
		t.Result = "met"
	}
	return t
}

// A comparison bounds one case's figure, divided by another's.
type comparison struct {
	name    string
	of      figure
	a, over string
	bound   bound
}

func comparisons() []comparison {
	return []comparison{
		{"Benthos's CPU ÷ Snowgate's, top rate", cpu, "top/benthos/100", "top/snowgate/100", atLeast(5)},
		{"Benthos's CPU ÷ Snowgate's, fixed rate", cpu, "benthos/100", "snowgate/100", atLeast(5)},
		{"Benthos's CPU ÷ that with Redis and a key, top rate", cpu, "top/benthos/100", "top/keyed/100", atLeast(3)},
		{"Benthos's CPU ÷ that with Redis and a key, TLS and a fixed rate", cpu, "headline/benthos", "headline/snowgate", atLeast(3)},
		{"Segment with Redis ÷ the same batches in Benthos", cpu, "top/segment/100", "top/benthos-segment/100", atMost(1)},
		{"Segment with Redis ÷ plain rows in Benthos", cpu, "top/segment/100", "top/benthos/100", atMost(1)},
		{"A filter and two masks ÷ plain rows", cpu, "top/masks/100", "top/snowgate/100", atMost(1.6)},
		{"The same without a hash", cpu, "top/redact/100", "top/snowgate/100", atMost(1.6)},
		{"An evolving table ÷ a fixed one", cpu, "top/evolve/100", "top/snowgate/100", atMost(1.1)},
		{"One row a request ÷ bare echo", cpu, "snowgate/1", "echo/1", atMost(1.5)},

		{"Ten times the tables", cpu, "tables/500", "tables/50", atMost(1.3)},
		{"Ten times the tables, with Redis", cpu, "redis-tables/500", "redis-tables/50", atMost(1.3)},
		{"Ten times the API keys", cpu, "api-keys/500", "api-keys/50", atMost(1.3)},
		{"Ten times the remembered keys", cpu, "keys/30000", "keys/3000", atMost(1.3)},
		{"Ten times the remembered ids", cpu, "ids/500000", "ids/50000", atMost(1.3)},
		{"Ten times the partitions", cpu, "partitions/80", "kafka/100", atMost(1.3)},

		{"A route ÷ one table, 100 rows", cpu, "top/route/100", "top/snowgate/100", atMost(1.5)},
		{"A route ÷ one table, 100 rows, with Redis", cpu, "top/redis-route/100", "top/redis/100", atMost(1.5)},
		{"A route ÷ one table, 1,000 rows", cpu, "top/route/1000", "top/snowgate/1000", atMost(1.5)},
		{"A route ÷ one table, 1,000 rows, with Redis", cpu, "top/redis-route/1000", "top/redis/1000", atMost(1.5)},
		{"Kafka ÷ the rows API, fixed rate", cpu, "kafka/100", "snowgate/100", atMost(1.5)},
		{"Kafka ÷ the rows API, top rate", cpu, "top/kafka/1000", "top/snowgate/1000", atMost(1.5)},
		{"The rate of `COPY TO` ÷ a snapshot's", rate, "postgres/copy-to", "postgres/snapshot", atMost(3)},
		{"The rate of `pg_recvlogical` ÷ a stream's", rate, "postgres/recvlogical", "postgres/stream", atMost(2)},

		{"Memory for ten times the transaction", peak, "postgres/transaction/10x", "postgres/transaction/1x", atMost(1.3)},
		{"Snowgate's memory ÷ Benthos's, top rate", peak, "top/snowgate/100", "top/benthos/100", atMost(0.5)},
		{"Snowgate's memory ÷ Benthos's, fixed rate", peak, "snowgate/100", "benthos/100", atMost(0.5)},
	}
}

// checkTargets judges the targets whose cases were chosen.
func (r *report) checkTargets() (targets []target) {
	for _, c := range comparisons() {
		if r.outcome(c.a) != nil && r.outcome(c.over) != nil {
			targets = append(targets, r.compare(c))
		}
	}
	for _, c := range r.Cases {
		if c.scenario.channelsWorth > 0 {
			targets = append(targets, r.checkLag(c))
		}
	}
	return targets
}

func (r *report) compare(c comparison) target {
	t := c.bound.judge(c.name, r.median(c.a, c.of)/r.median(c.over, c.of))
	var ratios []float64
	a, over := r.runs(c.a), r.runs(c.over)
	for i := range min(len(a), len(over)) {
		ratios = append(ratios, c.of(a[i])/c.of(over[i]))
	}
	t.Spread = spread(ratios)
	if len(ratios) > 1 {
		t.Cheapest = fmt.Sprintf("%.2f", c.of(cheapest(a))/c.of(cheapest(over)))
	}
	if r.behind(c.a) || r.behind(c.over) {
		t.Result += ", but below its rate"
	}
	return t
}

func cheapest(runs []measurement) measurement {
	return slices.MinFunc(runs, func(a, b measurement) int { return cmp.Compare(a.CPU, b.CPU) })
}

// checkLag leaves 5% for the noise in the lag.
func (r *report) checkLag(c *outcome) target {
	keptUp := r.median(c.Name, func(m measurement) float64 { return m.KeptUp })
	t := atLeast(0.95).judge("Flat lag at four channels' worth: rows committed ÷ rows due, "+c.scenario.label, keptUp)
	if r.median(c.Name, func(m measurement) float64 { return float64(m.Refused) }) > 0 {
		t.Result = "**missed**: rows were refused"
	}
	return t
}
