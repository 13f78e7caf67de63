package main

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	// concurrency is the number of connections, unless a scenario has its own. It keeps the
	// cores busy even while replies wait for Redis.
	concurrency = 64
	// fewConnections leave few batches to share a call to Redis.
	fewConnections = 8
	// topChannels take 200 MB a second, so the cores are what sets a top rate.
	topChannels = 10
)

// The report has a table for each of these.
const (
	headlineTable = "TLS, 100 rows a request, fixed rate"
	topTable      = "100 rows a request, top rate"
	fewTable      = "100 rows a request, 8 connections"
	largeTable    = "1,000 rows a request, top rate"
	fixedTable    = "100 rows a request, fixed rate"
	singleTable   = "One row a request"
	publicTable   = "Public rows"
	scaleTable    = "Ten times the scale, fixed rate"
	channelsTable = "Four channels' worth to one table"
	postgresTable = "PostgreSQL, to a sink without distance or limits"
)

// A scenario is one case of the benchmark: a program, and the load on it.
type scenario struct {
	name, label string
	table       string // of the report
	length      int    // of its load, as a multiple of -duration; 0 is 1
	once        bool   // It is long and its figure is steady, so only the first round has it.

	program  program
	postgres postgresCase // in place of requests, unless zero
	durable  bool         // with the Redis journal, and its default ack
	settings object       // of every table

	shape       shape
	batch       int     // rows in a request
	rate        float64 // rows a second; 0 is as fast as the connections go
	connections int
	tls, keyed  bool
	routed      bool  // each request's rows go to 10 tables, by their event_type
	partitions  int32 // of the topic that the rows come from, in place of requests
	badEvery    int   // one row in so many is rejected

	tables, apiKeys, channels int
	remembered                int     // rows that are sent before the start, for their ids or keys
	channelsWorth             float64 // sets the rate, as a multiple of a channel's limit
}

// A scenarioList adds each case to the table that it is at.
type scenarioList struct {
	all   []scenario
	table string
}

func (l *scenarioList) add(name, label string, s scenario) {
	s.name, s.label = name, label
	s.table = l.table
	s.program = cmp.Or(s.program, snowgate)
	if strings.HasPrefix(name, "top/") {
		s.channels = cmp.Or(s.channels, topChannels)
	}
	l.all = append(l.all, s)
}

// scenarios lists every case, with those that are compared close together. rate is one
// that all contenders sustain: the cost of waking up depends on it, so they must share one.
func scenarios(rate float64) []scenario {
	l := scenarioList{table: headlineTable}
	l.add("headline/snowgate", "Snowgate, Redis and a key", scenario{length: 2, tls: true, durable: true, keyed: true, batch: 100, rate: rate / 2})
	l.add("headline/benthos", "Benthos", scenario{length: 2, tls: true, program: benthos, batch: 100, rate: rate / 2})
	l.add("headline/fluent-bit", "Fluent Bit", scenario{length: 2, tls: true, program: fluentBit, batch: 100, rate: rate / 2})

	masks := func(ofSession string) object {
		return object{
			"drop_if": []object{{"path": "event_type", "in": "ping"}}, // No row matches, so all pay for the masks.
			"columns": object{"session": object{"mask": ofSession}, "props.country": object{"mask": "redact"}},
		}
	}
	l.table = topTable
	l.add("top/redact/100", "Masks without a hash", scenario{settings: masks("last4"), batch: 100})
	l.add("top/masks/100", "A filter and two masks", scenario{settings: masks("hash"), batch: 100})
	l.add("top/evolve/100", "An evolving table", scenario{shape: inferred, settings: object{"unknown_fields": "evolve"}, batch: 100})
	l.add("top/snowgate/100", "Snowgate", scenario{batch: 100})
	l.add("top/route/100", "A route to 10 tables", scenario{routed: true, channels: 1, batch: 100})
	l.add("top/redis/100", "Redis", scenario{durable: true, batch: 100})
	l.add("top/redis-route/100", "Redis and a route", scenario{durable: true, routed: true, channels: 1, batch: 100})
	l.add("top/keyed/100", "Redis and a key", scenario{durable: true, keyed: true, batch: 100})
	l.add("top/fluent-bit/100", "Fluent Bit", scenario{program: fluentBit, batch: 100})
	l.add("top/benthos/100", "Benthos", scenario{program: benthos, batch: 100})
	l.add("top/segment/100", "Segment with Redis", scenario{shape: segment, durable: true, batch: 100})
	l.add("top/benthos-segment/100", "Segment in Benthos", scenario{shape: segment, program: benthos, batch: 100})

	l.table = fewTable
	l.add("top/few/keyed/100", "Redis and a key", scenario{connections: fewConnections, durable: true, keyed: true, batch: 100})
	l.add("top/few/redis-route/100", "Redis and a route", scenario{connections: fewConnections, durable: true, routed: true, channels: 1, batch: 100})

	l.table = largeTable
	l.add("top/kafka/1000", "Kafka, 8 partitions", scenario{partitions: 8, batch: 1000})
	l.add("top/snowgate/1000", "Snowgate", scenario{batch: 1000})
	l.add("top/route/1000", "A route to 10 tables", scenario{routed: true, channels: 1, batch: 1000})
	l.add("top/redis/1000", "Redis", scenario{durable: true, batch: 1000})
	l.add("top/redis-route/1000", "Redis and a route", scenario{durable: true, routed: true, channels: 1, batch: 1000})

	l.table = singleTable
	l.add("echo/1", "Bare echo", scenario{program: bareEcho, batch: 1})
	l.add("snowgate/1", "Snowgate", scenario{batch: 1})
	l.add("keyed/1", "Redis and a key", scenario{durable: true, keyed: true, batch: 1})
	l.add("benthos/1", "Benthos", scenario{program: benthos, batch: 1})
	l.add("fluent-bit/1", "Fluent Bit", scenario{program: fluentBit, batch: 1})
	l.add("webhook/1", "Signed webhooks with Redis", scenario{shape: webhooks, durable: true, batch: 1, rate: rate / 80})

	l.table = publicTable
	l.add("top/football/100", "Football results", scenario{shape: football, batch: 100})
	l.add("top/benthos-football/100", "Football results in Benthos", scenario{shape: football, program: benthos, batch: 100})
	l.add("top/earthquakes/100", "Earthquakes", scenario{shape: earthquakes, batch: 100})
	l.add("top/benthos-earthquakes/100", "Earthquakes in Benthos", scenario{shape: earthquakes, program: benthos, batch: 100})
	l.add("github/1", "GitHub's examples, signed, with Redis", scenario{shape: github, durable: true, batch: 1, rate: rate / 80})

	l.table = fixedTable
	l.add("benthos/100", "Benthos", scenario{program: benthos, batch: 100, rate: rate})
	l.add("snowgate/100", "Snowgate", scenario{batch: 100, rate: rate})
	l.add("kafka/100", "Kafka, 8 partitions", scenario{partitions: 8, batch: 100, rate: rate})
	l.add("partitions/80", "Kafka, 80 partitions", scenario{partitions: 80, batch: 100, rate: rate})

	l.table = scaleTable
	tenTimes := func(name, what string, least int, of func(n int) scenario) {
		for _, n := range []int{least, 10 * least} {
			l.add(fmt.Sprint(name, "/", n), number(float64(n))+" "+what, of(n))
		}
	}
	tenTimes("tables", "tables", 50, func(n int) scenario { return scenario{tables: n, batch: 100, rate: rate} })
	tenTimes("redis-tables", "tables with Redis", 50, func(n int) scenario { return scenario{tables: n, durable: true, batch: 100, rate: rate} })
	tenTimes("api-keys", "API keys", 50, func(n int) scenario { return scenario{apiKeys: n, durable: true, keyed: true, batch: 100, rate: rate} })
	tenTimes("keys", "remembered keys", 3000, func(n int) scenario {
		return scenario{remembered: n, durable: true, keyed: true, batch: 1, rate: rate / 80}
	})
	tenTimes("ids", "remembered ids", 50_000, func(n int) scenario {
		return scenario{remembered: n, shape: distinct, settings: object{"dedupe_by": "session"}, durable: true, batch: 100, rate: rate / 4}
	})

	l.table = channelsTable
	l.add("channels/snowgate", "Snowgate", scenario{once: true, length: 10, channelsWorth: 4, batch: 1000})
	l.add("channels/redis", "Redis", scenario{once: true, length: 10, channelsWorth: 4, durable: true, batch: 1000})

	l.table = postgresTable
	l.add("postgres/copy-to", "COPY TO", scenario{postgres: copyTo, program: postgres})
	l.add("postgres/snapshot", "A snapshot", scenario{postgres: snapshot})
	l.add("postgres/recvlogical", "pg_recvlogical", scenario{postgres: recvlogical, program: postgres})
	l.add("postgres/stream", "A stream", scenario{postgres: stream})
	l.add("postgres/transaction/1x", "One transaction", scenario{once: true, postgres: smallTransaction})
	l.add("postgres/transaction/10x", "One of ten times the size", scenario{once: true, postgres: largeTransaction})
	return l.all
}

func (s scenario) programs() []program {
	if s.durable {
		return []program{s.program, redis}
	}
	if s.postgres != 0 {
		return []program{s.program, postgres}
	}
	return []program{s.program}
}
