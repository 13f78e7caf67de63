package telemetry

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	// maxTables bounds the labels of tables that the settings do not name, since a
	// producer may create tables under a pattern.
	maxTables = 200
	// otherTables labels the rest. A table of this name would be in quotes.
	otherTables = "(other)"
)

// A series is an instrument with one or two labels. Their values must be strings
// from bounded sets.
type series struct {
	instrument metric.Int64Observable
	labels     [2]attribute.KeyValue
}

func newSeries(instrument metric.Int64Observable, labels ...attribute.KeyValue) series {
	s := series{instrument: instrument}
	copy(s.labels[:], labels)
	return s
}

// A seriesID is far quicker to hash than its series. An instrument's labels always have the
// same names, so their values tell its series apart.
type seriesID struct {
	instrument metric.Int64Observable
	values     [2]string
}

type seriesCount struct {
	series
	n atomic.Int64
}

// add makes the series if it is new, even with an n of 0.
func (m *metrics) add(instrument metric.Int64Observable, n int, labels ...attribute.KeyValue) {
	m.countOf(instrument, labels...).Add(int64(n))
}

func (m *metrics) countOf(instrument metric.Int64Observable, labels ...attribute.KeyValue) *atomic.Int64 {
	id := seriesID{instrument: instrument}
	for i := range labels {
		id.values[i] = labels[i].Value.AsString()
	}
	m.countsMu.Lock()
	defer m.countsMu.Unlock()
	count := m.counts[id]
	if count == nil {
		count = &seriesCount{series: newSeries(instrument, labels...)}
		m.counts[id] = count
	}
	return &count.n
}

// addVerdicts counts rows by their verdict. With no rows, it makes the series of each.
func (m *metrics) addVerdicts(instrument metric.Int64Observable, label attribute.KeyValue, v *journal.Verdicts) {
	m.add(instrument, v.Accepted, label, verdict("accepted"))
	if v.Accepted > 0 && v.Accepted == v.Sent() {
		return
	}
	m.add(instrument, v.Rejected, label, verdict("rejected"))
	m.add(instrument, v.Filtered, label, verdict("filtered"))
	m.add(instrument, v.Duplicates, label, verdict("duplicate"))
}

func (m *metrics) copyCounts() map[series]int64 {
	m.countsMu.Lock()
	defer m.countsMu.Unlock()
	counts := make(map[series]int64, len(m.counts))
	for _, count := range m.counts {
		counts[count.series] = count.n.Load()
	}
	return counts
}

// observeCounts reports every series.
func (m *metrics) observeCounts(_ context.Context, out metric.Observer) {
	expired, lost := m.gauges.expired(), m.gauges.lost() // first, since they can bring new tables
	counts := m.copyCounts()
	for label, n := range expired {
		counts[newSeries(m.lettersLost, label, reason("expired"))] = n
	}
	for label, n := range lost {
		counts[newSeries(m.rowsLost, label)] = n.Rows
		counts[newSeries(m.lettersLost, label, reason("redis"))] = n.Letters
	}
	for s, n := range counts {
		labels := slices.DeleteFunc(s.labels[:], func(l attribute.KeyValue) bool { return !l.Valid() })
		out.ObserveInt64(s.instrument, n, metric.WithAttributes(labels...))
	}
}

func verdict(name string) attribute.KeyValue { return attribute.String("verdict", name) }
func reason(name string) attribute.KeyValue  { return attribute.String("reason", name) }

// tableCounts are a table's label, and the counts that each of its batches adds to.
type tableCounts struct {
	label              attribute.KeyValue
	received, accepted *atomic.Int64
}

func (m *metrics) tableLabel(name table.Name) attribute.KeyValue { return m.countsOf(name).label }

// countsOf returns a table's own counts, or those of all the others.
func (m *metrics) countsOf(name table.Name) *tableCounts {
	m.labelsMu.Lock()
	defer m.labelsMu.Unlock()
	if known := m.tables[name]; known != nil {
		return known
	}
	m.unexpected++
	if m.unexpected <= maxTables {
		return m.addTable(name)
	}
	if m.others == nil {
		m.others = m.startAtZero(otherTables)
	}
	return m.others
}

func (m *metrics) expect(names []table.Name) {
	m.labelsMu.Lock()
	defer m.labelsMu.Unlock()
	for _, name := range names {
		m.addTable(name)
	}
}

// addTable is called with m.labelsMu held.
func (m *metrics) addTable(name table.Name) *tableCounts {
	m.tables[name] = m.startAtZero(name.Relative(m.gauges.Scope))
	return m.tables[name]
}

// startAtZero gives a value of the table label its series.
func (m *metrics) startAtZero(value string) *tableCounts {
	label := attribute.String("table", value)
	for _, instrument := range []metric.Int64Observable{m.appends, m.appendedRows, m.appendedBytes, m.refused, m.withdrawn, m.incomplete, m.rowsLost, m.opens, m.channels, m.lettersReplayed, m.quarantined} {
		m.add(instrument, 0, label)
	}
	m.addVerdicts(m.rows, label, &journal.Verdicts{})
	m.add(m.lettersLost, 0, label, reason("not_kept"))
	m.add(m.lettersLost, 0, label, reason("expired"))
	return &tableCounts{label: label, received: m.countOf(m.received, label), accepted: m.countOf(m.rows, label, verdict("accepted"))}
}

type requestKey struct {
	route  string
	status int
}

// requestLabels are made once for each route and status.
type requestLabels struct {
	route, status attribute.KeyValue
	timed         []metric.RecordOption
}

func (m *metrics) labelsOf(key requestKey) requestLabels {
	m.labelsMu.Lock()
	defer m.labelsMu.Unlock()
	labels, known := m.routes[key]
	if !known {
		labels.route = attribute.String("route", routeLabel(key.route))
		labels.status = attribute.String("status", strconv.Itoa(key.status))
		labels.timed = []metric.RecordOption{metric.WithAttributes(labels.route)}
		m.routes[key] = labels
	}
	return labels
}
