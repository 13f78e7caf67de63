//go:build cgo

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/emulator"
	"github.com/snowgate/snowgate/internal/redistest"
)

func (r *reply) statusURL() string {
	r.t.Helper()
	var receipt struct {
		StatusURL string `json:"status_url"`
	}
	check(r.t, json.Unmarshal([]byte(r.body), &receipt))
	return receipt.StatusURL
}

// stateAt sums a batch's status up, as "committed" or "durable pending".
func (c *client) stateAt(url string) string {
	c.t.Helper()
	var status struct {
		State   string
		Pending bool
	}
	r := c.get(url)
	if r.status != http.StatusOK || json.Unmarshal([]byte(r.body), &status) != nil {
		return r.String()
	}
	if status.Pending {
		return status.State + " pending"
	}
	return status.State
}

func TestAnyReplicaSaysWhatBecameOfABatch(t *testing.T) {
	t.Parallel()
	a, server := newAccount(t, eventsTable), redistest.Start(t)
	f := a.serveFleet(2, server.URL(), keyOverlay("other", "tables: [orders]"))
	g, other := f[0], f[1]

	a.inject(emulator.StallCommits, 0)
	first := g.post("events", `[{"id":1},{"id":"private"}]`, "Idempotency-Key: k").is("202 durable 1/1")
	url := first.statusURL()
	equal(t, "Location", first.header.Get("Location"), url)
	equal(t, "state while it waits", other.stateAt(url+"?wait=50ms"), "durable pending")
	waiting := background(func() string { return other.stateAt(url + "?wait=30s") })
	a.ClearFaults()
	equal(t, "state after the wait", waiting(), "committed")
	equal(t, "URL of a repeat", other.post("events", `[{"id":1},{"id":"private"}]`, "Idempotency-Key: k").statusURL(), url)
	other.as("secret-other").get(url).is("403 forbidden not_accepted")
	other.get(url[:len(url)-2]).is("400 invalid_parameter not_accepted")
	equal(t, "codes in the log", fmt.Sprint(g.awaitLog("batch_id", first.BatchID)["codes"]), "map[type_mismatch:1]")
	lacks(t, g.printed(), "private")

	a.inject(emulator.RefuseRows, 1)
	refused := g.post("events", `[{"id":2},{"id":3},{"id":null}]`)
	equal(t, "state of refused rows", other.stateAt(refused.statusURL()+"?wait=30s"), "unconfirmed")
	equal(t, "state of the batch before", other.stateAt(url), "committed")
	g.awaitLetters("events", 4)
	dlq := func(args ...string) string {
		cmd := command(g.path, append([]string{"dlq"}, args...)...)
		cmd.Env = append(cmd.Env, "SNOWGATE_URL="+g.url, "SNOWGATE_KEY="+adminKey)
		return outputOf(t, cmd)
	}
	contains(t, dlq("count", "events", "--batch-id", refused.BatchID), "3 dead letters in all")
	contains(t, dlq("discard", "events", "--batch-id", refused.BatchID, "--yes"), "discarded 1 dead letter")
	g.replay("events", `{"batch_id":"`+refused.BatchID+`","suspect":true}`).says(`"replayed":2`)
	g.awaitShipped("events")
	equal(t, "letters of other batches", len(g.letters("events")), 1)

	a.sql("CREATE OR REPLACE TABLE " + eventsTable)
	later := g.post("events", `{"id":4}`).statusURL()
	equal(t, "state of a batch for the new table", other.stateAt(later+"?wait=30s"), "committed")
	equal(t, "state of a batch in the old one", other.stateAt(url), "unknown")

	server.Do("FLUSHALL")
	refill := g.post("events", strings.Repeat(`{"id":5}`+"\n", 10)).statusURL()
	equal(t, "state of a batch after a wipe", other.stateAt(refill+"?wait=30s"), "committed")
	equal(t, "state of one whose offsets it took", other.stateAt(later), "unknown")

	a.inject(emulator.StallCommits, 0)
	stuck := g.post("events", `{"id":6}`).statusURL()
	waiting = background(func() string { return other.stateAt(stuck + "?wait=30s") })
	equal(t, "state before the drain", other.stateAt(stuck+"?wait=500ms"), "durable pending")
	other.stop()
	equal(t, "state at the drain", waiting(), "durable pending")
}

func TestARoutedBatchHasOneStatusThatListsItsTables(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "app_a (type VARCHAR, id NUMBER)", "app_b (type VARCHAR, id NUMBER)", "app_c (type VARCHAR, id NUMBER)")
	g := a.serve(`routes: {app: {by: type, table: "app_{value}"}}`, "tables: {app_b: {delivery: elastic}}", keyOverlay("team", "tables: [app_a]"))
	send := func() *reply {
		const rows = `[{"type":"a","id":1},{"type":"b","id":2},{"type":"c","id":"x"}]`
		return g.do(http.MethodPost, "/v1/routes/app/rows?ack=buffered", strings.NewReader(rows), "Idempotency-Key: k")
	}
	first := send().is("202 buffered 2/1")
	url := first.statusURL()
	equal(t, "Location", first.header.Get("Location"), url)
	equal(t, "URL of a repeat", send().statusURL(), url)
	g.get(url+"?wait=30s").says(first.BatchID, `"table":"APP_A,APP_B","state":"durable","pending":false`,
		`{"table":"APP_A","state":"committed","pending":false},{"table":"APP_B","state":"durable","pending":false}`)
	equal(t, "tables in the log", fmt.Sprint(g.awaitLog("batch_id", first.BatchID)["rejected_tables"]), "[APP_C]")

	g.as("secret-team").get(url).is("403 forbidden not_accepted")

	g.restart()
	g.post("app_a", `{"id":3}`).is("200 committed 1/0")
	equal(t, "state after a restart without Redis", g.stateAt(url), "unknown")
}
