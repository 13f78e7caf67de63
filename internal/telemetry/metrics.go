package telemetry

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/shipper"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/middleware"
)

// metrics keeps its own counts, which the SDK reads only when it collects. Unlike the
// SDK's counters, they are then in every export, whatever its temporality.
type metrics struct {
	requests, refusals, unlisted, calls    metric.Int64Observable
	rows, rejected, received               metric.Int64Observable
	appends, appendedRows, appendedBytes   metric.Int64Observable
	refused, withdrawn, opens, channels    metric.Int64Observable
	incomplete                             metric.Int64Observable
	lettersReplayed, rowsLost, lettersLost metric.Int64Observable
	quarantined                            metric.Int64Observable
	requestTime, appendTime, commitTime    metric.Float64Histogram

	gauges *journalGauges
	keys   keyMetrics

	labelsMu   sync.Mutex // taken before countsMu
	routes     map[requestKey]requestLabels
	tables     map[table.Name]*tableCounts
	others     *tableCounts // nil until there are any
	unexpected int64        // times that a table was not among them

	countsMu sync.Mutex
	counts   map[seriesID]*seriesCount
}

// aborted is the code of good rows that were rejected with their batch.
const aborted row.Code = "aborted"

func newMetrics(meter metric.Meter, o Options) (*metrics, error) {
	m := &metrics{routes: map[requestKey]requestLabels{}, tables: map[table.Name]*tableCounts{}, counts: map[seriesID]*seriesCount{}}
	m.gauges = &journalGauges{Options: o, tableLabel: m.tableLabel}
	in := &instruments{meter: meter}
	m.requestTime = in.histogram("snowgate.request.duration", "Time from a request's headers to its reply, with any wait for the commit.",
		.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60)
	m.appendTime = in.histogram("snowgate.append.duration", "Time that Snowflake took to answer an append.", .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30)
	m.commitTime = in.histogram("snowgate.commit.duration", "Time from the start of an append until its commit was seen.", .1, .25, .5, 1, 2, 3, 5, 7.5, 10, 15, 30, 60, 300)
	// These gauges go first, since they can bring tables that have no series yet.
	m.gauges.register(in)
	m.registerCounts(in)
	m.keys.registerGauges(in)
	registerProcess(in, o)

	// A rate cannot see the step from no series to 1.
	for _, code := range []problem.Code{problem.Overloaded, problem.LaneLagging, problem.JournalFull, problem.RetryMemoryFull,
		problem.JournalDown, problem.SnowflakeDown, problem.IssuerDown, problem.DeadLettersFull, problem.EventNotKept, problem.AckTimeout, problem.RateLimited} {
		m.add(m.refusals, 0, attribute.String("code", string(code)))
	}
	for _, call := range []shipper.Call{shipper.CallOpen, shipper.CallAppend, shipper.CallStatus, callSQL} {
		for _, outcome := range []outcome{worked, busy, failed, needsOperator} {
			m.addCalls(call, outcome, 0)
		}
	}
	return m, in.err
}

func (m *metrics) registerCounts(in *instruments) {
	m.requests = in.counter("snowgate.requests", "{request}", "Requests that were answered.")
	m.refusals = in.counter("snowgate.refused_requests", "{request}", "Requests that were refused, by the code in the reply.")
	m.unlisted = in.counter("snowgate.unlisted_changes", "{change}", "Changes that were dropped because their source does not list their table.")
	m.calls = in.counter("snowgate.snowflake.calls", "{call}", "Calls to Snowflake.")
	m.rows = in.counter("snowgate.rows", "{row}", "Rows by their verdict, without dry runs and repeated batches.")
	m.rejected = in.counter("snowgate.rejected_rows", "{row}", "Rejected rows by their code.")
	m.received = in.counter("snowgate.received", "By", "Bytes of the rows that got verdicts, after decompression.")
	m.appends = in.counter("snowgate.appends", "{append}", "Appends that Snowflake received.")
	m.appendedRows = in.counter("snowgate.appended_rows", "{row}", "Rows in those appends.")
	m.appendedBytes = in.counter("snowgate.appended", "By", "Bytes in those appends, before compression.")
	m.refused = in.counter("snowgate.refused_rows", "{row}", "Accepted rows that Snowflake refused.")
	m.withdrawn = in.counter("snowgate.withdrawn_rows", "{row}", "Accepted rows that became dead letters because their table changed.")
	m.incomplete = in.counter("snowgate.incomplete_rows", "{row}", "Committed rows that may lack the value of a column that was renamed or dropped.")
	m.opens = in.counter("snowgate.channel.opens", "{open}", "Times that a channel was opened.")
	m.channels = in.gauge("snowgate.channels", "{channel}", "Channels that this process has open.")
	m.lettersReplayed = in.counter("snowgate.dead_letters.replayed", "{letter}", "Dead letters whose rows were accepted in a replay.")
	m.quarantined = in.counter("snowgate.quarantined_rows", "{row}", "Rows that went to their table's quarantine.")
	m.lettersLost = in.counter("snowgate.dead_letters.lost", "{letter}", "Dead letters that could not be kept, expired, or were lost by Redis.")
	m.rowsLost = in.counter("snowgate.lost_rows", "{row}", "Acknowledged rows that Redis lost before their commit.")
	m.keys.requests = in.counter("snowgate.key.requests", "{request}", "Requests by the key or source that sent them.")
	m.keys.rows = in.counter("snowgate.key.rows", "{row}", "Rows by the key or source that sent them, and their verdict.")
	in.observe(m.observeCounts)
}

func registerProcess(in *instruments, o Options) {
	used := in.gauge("snowgate.memory.used", "By", "Memory that bodies, receipts and lanes hold.")
	budget := in.gauge("snowgate.memory.budget", "By", "The setting limits.max_memory.")
	build := in.gauge("snowgate.build.info", "", "Always 1, with the version in its labels.")
	in.observe(func(_ context.Context, out metric.Observer) {
		out.ObserveInt64(used, int64(o.Budget.Used()))
		out.ObserveInt64(budget, int64(o.Budget.Limit()))
		out.ObserveInt64(build, 1, metric.WithAttributes(attribute.String("version", o.Version), attribute.String("go_version", runtime.Version())))
	})
}

func (m *metrics) served(s *middleware.Result) {
	labels := m.labelsOf(requestKey{s.Route, s.Status})
	if !s.Streamed {
		m.requestTime.Record(context.Background(), s.Duration.Seconds(), labels.timed...)
	}
	m.add(m.requests, 1, labels.route, labels.status)
	if s.Origin != "" {
		m.add(m.keys.requests, 1, keyLabel(s.Origin), labels.status)
	}
	if s.Unlisted > 0 {
		m.add(m.unlisted, s.Unlisted, attribute.String("source", s.Origin))
	}
	if s.Code != "" {
		m.add(m.refusals, 1, attribute.String("code", string(s.Code)))
	}
}

func (m *metrics) stored(name table.Name, v *journal.Verdicts, bytes int) {
	counts := m.countsOf(name)
	counts.received.Add(int64(bytes))
	if v.Accepted == v.Sent() {
		counts.accepted.Add(int64(v.Accepted))
		return
	}
	m.addVerdicts(m.rows, counts.label, v)
	byCode := map[row.Code]int{aborted: v.Rejected - len(v.Errors)}
	for i := range v.Errors {
		byCode[v.Errors[i].Code]++
	}
	for code, n := range byCode {
		if n > 0 {
			m.add(m.rejected, n, counts.label, attribute.String("code", string(code)))
		}
	}
}

func (m *metrics) shipped(name table.Name, counter shipper.Counter, n int) {
	label := m.tableLabel(name)
	switch counter {
	case shipper.RowsRefused:
		m.add(m.refused, n, label)
	case shipper.RowsWithdrawn:
		m.add(m.withdrawn, n, label)
	case shipper.RowsIncomplete:
		m.add(m.incomplete, n, label)
	case shipper.SuspectsLost:
		m.add(m.lettersLost, n, label, reason("not_kept"))
	case shipper.ChannelsOpened:
		m.add(m.opens, n, label)
		m.add(m.channels, n, label)
	case shipper.ChannelsClosed:
		m.add(m.channels, -n, label)
	}
}

func (m *metrics) appended(a *shipper.Append) {
	m.appendTime.Record(context.Background(), a.End.Sub(a.Start).Seconds())
	label := m.tableLabel(a.Table)
	if a.Err == nil {
		m.add(m.appends, 1, label)
		m.add(m.appendedRows, a.Rows, label)
		m.add(m.appendedBytes, a.Bytes, label)
	}
}

func (m *metrics) addCalls(call shipper.Call, outcome outcome, n int) {
	m.add(m.calls, n, attribute.String("call", string(call)), attribute.String("outcome", string(outcome)))
}

// instruments makes them, and gathers the errors.
type instruments struct {
	meter   metric.Meter
	pending []metric.Observable // without a callback so far
	err     error
}

func (in *instruments) add(made metric.Observable, err error) {
	in.pending = append(in.pending, made)
	in.err = errors.Join(in.err, err)
}

func (in *instruments) counter(name, unit, help string) metric.Int64Observable {
	made, err := in.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.add(made, err)
	return made
}

func (in *instruments) gauge(name, unit, help string) metric.Int64Observable {
	made, err := in.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.add(made, err)
	return made
}

func (in *instruments) seconds(name, help string) metric.Float64Observable {
	made, err := in.meter.Float64ObservableGauge(name, metric.WithUnit("s"), metric.WithDescription(help))
	in.add(made, err)
	return made
}

func (in *instruments) histogram(name, help string, seconds ...float64) metric.Float64Histogram {
	made, err := in.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(help), metric.WithExplicitBucketBoundaries(seconds...))
	in.err = errors.Join(in.err, err)
	return made
}

// observe has read report on the instruments made since the last call.
func (in *instruments) observe(read func(context.Context, metric.Observer)) {
	_, err := in.meter.RegisterCallback(func(ctx context.Context, out metric.Observer) error {
		read(ctx, out)
		return nil
	}, in.pending...)
	in.pending = nil
	in.err = errors.Join(in.err, err)
}
