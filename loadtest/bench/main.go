// Command bench measures the CPU and memory that a row costs in the gateway and
// in its peers. Run it from the root of the repository, on Linux. It treats each
// contender as a process behind a socket, and knows nothing of its insides.
// loadtest/README.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/snowgate/snowgate/loadtest/bench/sink"
)

// A bench is the settings of one invocation.
type bench struct {
	only                        *regexp.Regexp
	runs                        int
	duration                    time.Duration
	rate                        float64
	commitDelay, distance       time.Duration
	channelLimit                int
	soak                        time.Duration
	postgresRows, transactionMB int64
	out                         string
	profiles                    string
	paths                       map[program]string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b, err := parseFlags()
	if err == nil && b.soak > 0 {
		err = b.runSoak(ctx)
	} else if err == nil {
		err = b.run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (b *bench, err error) {
	b = &bench{paths: map[program]string{}}
	only := flag.String("only", "", "run the cases whose names match this `regexp`")
	gateway := flag.String("snowgate", "", "measure the gateway at this `path` instead of building it")
	flag.IntVar(&b.runs, "runs", 3, "rounds, each of which runs every case once")
	flag.DurationVar(&b.duration, "duration", 1500*time.Millisecond, "the measured load of one run")
	flag.Float64Var(&b.rate, "rate", 40_000, "`rows` a second in the cases with a fixed rate")
	flag.DurationVar(&b.commitDelay, "commit-delay", 200*time.Millisecond, "how long the sink takes to commit the gateway's rows")
	flag.DurationVar(&b.distance, "distance", 100*time.Millisecond, "the round trip to the sink")
	flag.IntVar(&b.channelLimit, "channel-limit", sink.BytesPerSecond, "a channel's `bytes` a second in the cases channels/")
	flag.Int64Var(&b.postgresRows, "postgres-rows", 1_000_000, "the `rows` of a snapshot or a stream")
	flag.Int64Var(&b.transactionMB, "transaction-mb", 1000, "the `size` of the large transaction")
	flag.DurationVar(&b.soak, "soak", 0, "run the soak test for this long, and nothing else")
	flag.StringVar(&b.out, "out", "bench-results", "the `folder` for results and built programs")
	flag.StringVar(&b.profiles, "profile", "", "save the gateway's CPU and heap profiles in this `folder`")
	flag.Parse()

	if flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; choose cases with -only", flag.Arg(0))
	} else if b.runs < 1 || b.duration <= 0 || b.rate <= 0 || b.channelLimit <= 0 || b.postgresRows <= 0 || b.transactionMB <= 0 {
		return nil, errors.New("-runs, -duration, -rate, -channel-limit, -postgres-rows and -transaction-mb must be above 0")
	} else if _, err := os.Stat("loadtest/bench/peers"); err != nil {
		return nil, errors.New("run this from the root of the repository")
	}
	b.only, err = regexp.Compile(*only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	if *gateway != "" {
		b.paths[snowgate], err = filepath.Abs(*gateway)
		if err != nil {
			return nil, err
		}
	}
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o750); err != nil {
			return nil, err
		}
	}
	b.out, err = filepath.Abs(b.out)
	if err != nil {
		return nil, err
	}
	return b, os.MkdirAll(b.out, 0o750)
}

// choose gives the scenarios that match -only.
func (b *bench) choose() ([]scenario, error) {
	var chosen []scenario
	var names []string
	for _, s := range scenarios(b.rate) {
		names = append(names, s.name)
		if b.only.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only matches none of %v", names)
	}
	return chosen, nil
}

// gather builds or finds what a scenario needs.
func (b *bench) gather(ctx context.Context, s scenario) error {
	if file := s.shape.file(); file != "" {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("%s %w", file, errAbsent)
		}
	}
	for _, p := range s.programs() {
		if err := b.buildOrFind(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) run(ctx context.Context) error {
	chosen, err := b.choose()
	if err != nil {
		return err
	}
	report := b.newReport()
	for _, s := range chosen {
		c := &outcome{Name: s.name, scenario: s}
		if err := b.gather(ctx, s); errors.Is(err, errAbsent) {
			c.Skipped = err.Error()
		} else if err != nil {
			return err
		}
		report.Cases = append(report.Cases, c)
	}
	// Rounds interleave the contenders, so a slow minute falls on all of them. Every other
	// round goes backwards, so that no case always follows the same one.
	var failed []string
	order := slices.Clone(report.Cases)
	for round := 1; round <= b.runs; round++ {
		for _, c := range order {
			if c.Skipped != "" || c.Error != "" || c.scenario.once && round > 1 {
				continue
			}
			start := time.Now()
			m, err := b.runOnce(ctx, c.scenario)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			fmt.Fprintf(os.Stderr, "%d/%d %-28s %5.1f s ", round, b.runs, c.Name, time.Since(start).Seconds())
			if err != nil {
				c.Runs = nil
				c.Error = err.Error()
				failed = append(failed, c.Name)
				fmt.Fprintln(os.Stderr, "FAILED:", err)
				continue
			}
			c.Runs = append(c.Runs, m)
			fmt.Fprintf(os.Stderr, "%8.2f µs a row %5.0f MiB %8.0f rows/s\n", m.CPU, m.Peak, m.Rate)
		}
		slices.Reverse(order)
		// A run that is cut short leaves the figures of its whole rounds.
		report.Rounds = round
		if err := report.save(b.out); err != nil {
			return err
		}
	}
	fmt.Print(report.markdown())
	fmt.Fprintln(os.Stderr, "\nbench.md, bench.json and bench.svg are in", b.out)
	if len(failed) > 0 {
		return fmt.Errorf("these cases failed: %v", failed)
	}
	return nil
}

func (b *bench) runOnce(ctx context.Context, s scenario) (m measurement, err error) {
	if s.postgres != 0 {
		return b.measurePostgres(ctx, s)
	}
	err = b.withRig(ctx, s, func(r *rig) error {
		m, err = r.measure(ctx)
		return err
	})
	return m, err
}
