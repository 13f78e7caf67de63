package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/loadtest/bench/sink"
)

// A textBuilder writes lines and Markdown tables.
type textBuilder struct{ strings.Builder }

func (p *textBuilder) line(format string, args ...any) { fmt.Fprintf(&p.Builder, format+"\n", args...) }

func (p *textBuilder) row(cells ...string) { p.line("| %s |", strings.Join(cells, " | ")) }

func (p *textBuilder) table(headings ...string) {
	p.line("")
	p.row(headings...)
	p.line("|%s", strings.Repeat("---|", len(headings)))
}

// number gives up to three digits or all the whole ones, and nothing for 0.
func number(v float64) string {
	switch {
	case v == 0:
		return ""
	case v < 100 && v == math.Trunc(v):
		return fmt.Sprint(v)
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	text := fmt.Sprintf("%.0f", v)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// markdown gives the figures of docs/performance.md.
func (r *report) markdown() string {
	var p textBuilder
	p.line("On %s. Medians of %d %s.", r.Machine, r.Rounds, r.Method)
	for _, cases := range r.tables() {
		if cases[0].scenario.table == channelsTable {
			r.writeChannels(&p, cases)
		} else {
			r.writeCosts(&p, cases)
		}
	}
	r.writeNotes(&p)
	for i, t := range r.Targets {
		if i == 0 {
			p.table("Target", "Figure", "Cheapest runs", "By round", "Bound", "Result")
		}
		p.row(t.Name, t.Figure, t.Cheapest, t.Spread, t.Bound, t.Result)
	}
	r.writeModel(&p)
	return p.String()
}

// tables groups the cases that have run.
func (r *report) tables() (tables [][]*outcome) {
	for _, c := range r.Cases {
		if len(c.Runs) == 0 {
			continue
		}
		if len(tables) == 0 || tables[len(tables)-1][0].scenario.table != c.scenario.table {
			tables = append(tables, nil)
		}
		tables[len(tables)-1] = append(tables[len(tables)-1], c)
	}
	return tables
}

// writeCosts leaves out the columns that no case has a figure for.
func (r *report) writeCosts(p *textBuilder, cases []*outcome) {
	type column struct {
		heading string
		cell    func(name string) string
	}
	medianOf := func(of figure) func(string) string {
		return func(name string) string { return number(r.median(name, of)) }
	}
	columns := []column{
		{cases[0].scenario.table, func(name string) string { return r.outcome(name).scenario.label }},
		{"Bytes a row", medianOf(rowBytes)},
		{"Rows a second", medianOf(rate)},
		{"CPU µs a row", medianOf(cpu)},
		{"By round", func(name string) string { return spread(r.sorted(name, cpu)) }},
		{"Redis's part", medianOf(redisCPU)},
		{"Peak MiB", medianOf(peak)},
		{"Reply p50 ms", medianOf(p50)},
		{"p99", medianOf(p99)},
	}
	columns = slices.DeleteFunc(columns, func(col column) bool {
		return !slices.ContainsFunc(cases, func(c *outcome) bool { return col.cell(c.Name) != "" })
	})
	cells := make([]string, len(columns))
	for i, col := range columns {
		cells[i] = col.heading
	}
	p.table(cells...)
	for _, c := range cases {
		for i, col := range columns {
			cells[i] = col.cell(c.Name)
		}
		p.row(cells...)
	}
}

func spread(values []float64) string {
	if len(values) < 2 {
		return ""
	}
	return number(slices.Min(values)) + " to " + number(slices.Max(values))
}

func (r *report) writeChannels(p *textBuilder, cases []*outcome) {
	p.table(channelsTable, "Rows a second", "MB a second", "Channels", "Lag in each quarter, s", "Rows refused", "Appends throttled", "Peak MiB")
	for _, c := range cases {
		m := c.Runs[0]
		p.row(c.scenario.label, number(m.Rate), number(m.Rate*m.RowBytes/1e6), fmt.Sprint(m.Channels),
			fmt.Sprintf("%.2f, %.2f, %.2f, %.2f", m.Lag[0], m.Lag[1], m.Lag[2], m.Lag[3]), fmt.Sprint(m.Refused), fmt.Sprint(m.Throttled), number(m.Peak))
	}
	if r.ChannelLimit != sink.BytesPerSecond {
		p.line("\nA channel's limit was scaled from %d to %s MB a second, in the sink and in the gateway.", sink.BytesPerSecond/1_000_000, number(float64(r.ChannelLimit)/1e6))
	}
}

func (r *report) writeNotes(p *textBuilder) {
	var notes []string
	for _, c := range r.Cases {
		switch {
		case c.Skipped != "":
			notes = append(notes, fmt.Sprintf("`%s` was skipped: %s.", c.Name, c.Skipped))
		case c.Error != "":
			cause, _, _ := strings.Cut(c.Error, "\n")
			notes = append(notes, fmt.Sprintf("`%s` FAILED: %s.", c.Name, cause))
		case r.behind(c.Name):
			notes = append(notes, fmt.Sprintf("`%s` fell over 10%% short of its rate in a run; quiet the machine, or lower `-rate` or `-channel-limit`.", c.Name))
		}
	}
	if len(notes) > 0 {
		p.line("\n- %s", strings.Join(notes, "\n- "))
	}
}

// writeModel scales the cost of a row up to a million a second.
func (r *report) writeModel(p *textBuilder) {
	const (
		name = "top/keyed/100"
		busy = 0.5 // leaves room for bursts, and for the loss of a replica
	)
	if len(r.runs(name)) == 0 {
		return
	}
	// Microseconds a row are cores at a million rows a second.
	store := r.median(name, redisCPU)
	gateway := r.median(name, cpu) - store
	bytes := r.median(name, rowBytes) * 1e6
	p.table("1,000,000 rows a second, with Redis and keys", "Work", "Needed, each half busy")
	p.row("Replicas of 2 cores", number(gateway)+" cores", fmt.Sprint(math.Ceil(gateway/2/busy)))
	p.row("Channels", number(bytes/1e6)+" MB a second", fmt.Sprint(math.Ceil(bytes/sink.BytesPerSecond/busy)))
	p.row("Redis shards; a table lives on one", number(store)+" cores", fmt.Sprint(math.Ceil(store/busy)))
}
