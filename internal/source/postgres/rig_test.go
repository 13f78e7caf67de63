package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/pgtest"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/table"
)

// A rig is a real database, and a sink that commits at once and can hold a snapshot
// between two chunks. Its tables have the columns id and note.
type rig struct {
	*pgtest.DB
	t        *testing.T
	logNames string      // a pattern
	isDown   atomic.Bool // the sink prepares no log

	mu          sync.Mutex
	logs        map[string][]logRow
	checkpoints map[[2]string]source.Checkpoint
	chunks      int // that snapshots may still write; negative for any number
	isHolding   bool
	rewinds     int // of the stream's checkpoints
}

type logRow struct {
	Op     string `json:"_OP"`
	Offset string `json:"_OFFSET"`
	ID     json.Number
	Note   string
}

func newRig(t *testing.T, server *pgtest.Server, sql string) *rig {
	r := &rig{DB: server.CreateDatabase(t), t: t, logNames: "*", logs: map[string][]logRow{}, checkpoints: map[[2]string]source.Checkpoint{}, chunks: -1}
	r.Exec(sql)
	return r
}

func (r *rig) newSource() *Source {
	s, err := New(Settings{
		Name: "pg", URL: r.URL, Logger: slog.New(slog.NewTextHandler(r.t.Output(), nil)),
		Tables: []cdc.Table{{Name: "public.*", Log: table.Name{Database: "D", Schema: "S", Table: r.logNames}, Derived: true}},
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return s
}

// start runs a replica until kill, which gives it no time to drain.
func (r *rig) start() (s *Source, kill func()) {
	s = r.newSource()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx, ctx, r) })
	kill = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(kill)
	return s, kill
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("gave up waiting for ", what)
		}
	}
}

// awaitStreaming waits until no snapshot is left.
func (r *rig) awaitStreaming(s *Source) {
	r.t.Helper()
	r.await("the end of all snapshots", func() bool {
		status := s.Status()
		return status.State == source.SlotStreaming && !slices.ContainsFunc(status.Tables, func(t source.TableStatus) bool { return t.State != source.TableStreaming })
	})
}

func (r *rig) awaitReleased() {
	r.t.Helper()
	r.await("the slot's release", func() bool {
		return r.Value("SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()") == "0"
	})
}

// allow lets snapshots write so many more chunks.
func (r *rig) allow(chunks int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chunks = chunks
	r.isHolding = false
}

func (r *rig) awaitHolding() {
	r.t.Helper()
	r.await("a snapshot to be held", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.isHolding
	})
}

func (r *rig) log(name string) []logRow {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.logs[strings.ToUpper(name)])
}

func (r *rig) count(name, ops string) int {
	return len(slices.DeleteFunc(r.log(name), func(row logRow) bool { return !strings.Contains(ops, row.Op) }))
}

// awaitEqual waits until a log's latest state is its table. No note is ever empty, so an
// update without one has left it as it was.
func (r *rig) awaitEqual(name string) {
	r.t.Helper()
	want := map[string]string{}
	for _, row := range r.Rows("SELECT id, note FROM " + name) {
		want[row[0]] = row[1]
	}
	r.await(name+" to equal its table", func() bool {
		rows := r.log(name)
		slices.SortStableFunc(rows, func(a, b logRow) int { return cmp.Compare(a.Offset, b.Offset) })
		got := map[string]string{}
		for _, row := range rows {
			id := row.ID.String()
			switch row.Op {
			case "t":
				clear(got)
			case "d":
				delete(got, id)
			default:
				got[id] = cmp.Or(row.Note, got[id])
			}
		}
		return maps.Equal(got, want)
	})
}

func (r *rig) Open(p source.Partition) source.Writer { return &writer{rig: r, partition: p} }

type writer struct {
	source.Writer
	rig       *rig
	partition source.Partition
	committed source.Position
}

func (w *writer) Write(ctx context.Context, b *source.Batch) error {
	r := w.rig
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.partition.Name != streamPartition {
		for r.chunks == 0 && ctx.Err() == nil {
			r.isHolding = true
			r.mu.Unlock()
			time.Sleep(5 * time.Millisecond)
			r.mu.Lock()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		r.chunks--
	}
	for _, record := range b.Records {
		channel := [2]string{w.partition.Name, record.Table.Table}
		if has := r.checkpoints[channel]; has.History == w.partition.History && has.Compare(record.Position) >= 0 {
			if has.Safe().Compare(record.Position) < 0 {
				r.logs["SUSPECTS"] = append(r.logs["SUSPECTS"], logRow{})
			}
			continue
		}
		var row logRow
		if err := json.Unmarshal(record.Row, &row); err != nil {
			return fmt.Errorf("%s: %w", record.Row, err)
		}
		r.logs[record.Table.Table] = append(r.logs[record.Table.Table], row)
		r.checkpoints[channel] = source.Checkpoint{History: w.partition.History, Position: record.Position}
	}
	w.committed = b.End
	return nil
}

func (w *writer) Committed() (source.Position, bool) {
	w.rig.mu.Lock()
	defer w.rig.mu.Unlock()
	return w.committed, true
}

func (w *writer) Checkpoint(ctx context.Context, name table.Name) (source.Checkpoint, error) {
	err := w.partition.CheckOwner(ctx)
	w.rig.mu.Lock()
	defer w.rig.mu.Unlock()
	return w.rig.checkpoints[[2]string{w.partition.Name, name.Table}], err
}

func (w *writer) SetCheckpoint(ctx context.Context, name table.Name, at source.Position) error {
	if err := w.partition.CheckOwner(ctx); err != nil {
		return err
	}
	w.rig.mu.Lock()
	defer w.rig.mu.Unlock()
	if w.partition.Name == streamPartition {
		w.rig.rewinds++
	}
	w.rig.checkpoints[[2]string{w.partition.Name, name.Table}] = source.Checkpoint{History: w.partition.History, Position: at}
	return nil
}

func (w *writer) HasRows(_ context.Context, name table.Name) (bool, error) {
	return len(w.rig.log(name.Table)) > 0, nil
}

func (w *writer) PrepareLog(ctx context.Context, route *cdc.Route, _ table.Schema) (table.Name, error) {
	for w.rig.isDown.Load() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	return route.Logs[0], ctx.Err()
}

func (*writer) Flush(context.Context) error { return nil }
func (*writer) Failed() <-chan error        { return nil }
func (*writer) Trouble() string             { return "" }
func (*writer) Close()                      {}
