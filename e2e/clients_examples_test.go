//go:build cgo

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/redistest"
	"github.com/snowgate/snowgate/internal/tooltest"
)

// A clientsFault answers one try. pass would hand it to the gateway.
type clientsFault func(w http.ResponseWriter, pass func(http.ResponseWriter))

func clientsLose(_ http.ResponseWriter, pass func(http.ResponseWriter)) {
	pass(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

func clientsCutShort(w http.ResponseWriter, pass func(http.ResponseWriter)) {
	whole := httptest.NewRecorder()
	pass(whole)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(20))
}

func clientsAnswer(status int, retryAfter, mediaType, body string) clientsFault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// clientsRefuse stores the rows first if the outcome is unknown.
func clientsRefuse(status int, code, outcome, retryAfter string) clientsFault {
	answer := clientsAnswer(status, retryAfter, "application/problem+json",
		fmt.Sprintf(`{"type":"/docs","title":"No","status":%d,"detail":"not now","code":%q,"outcome":%q,"request_id":"r"}`, status, code, outcome))
	return func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
		if outcome == "unknown" {
			pass(httptest.NewRecorder())
		}
		answer(w, pass)
	}
}

// A clientsRelay stands before a gateway. It puts a table of its own in the
// place of EVENTS, and meets the first tries with faults. A status fault answers
// in place of the gateway's status_url.
type clientsRelay struct {
	url string

	mu      sync.Mutex
	batches map[[2]string]bool // keys and bodies
	arrived []time.Time
}

func newClientsRelay(t *testing.T, g *gateway, table string, faults []clientsFault, status clientsFault) *clientsRelay {
	relay, proxy := &clientsRelay{batches: map[[2]string]bool{}}, g.proxy()
	relay.url = startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if status != nil {
				status(w, nil)
			} else {
				proxy.ServeHTTP(w, r)
			}
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body, r.URL.Path = io.NopCloser(bytes.NewReader(body)), strings.Replace(r.URL.Path, "/events/", "/"+table+"/", 1)
		relay.mu.Lock()
		try := len(relay.arrived)
		relay.arrived = append(relay.arrived, time.Now())
		relay.batches[[2]string{r.Header.Get("Idempotency-Key"), string(body)}] = true
		relay.mu.Unlock()
		if try < len(faults) {
			faults[try](w, func(w http.ResponseWriter) { proxy.ServeHTTP(w, r) })
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	return relay
}

const (
	clientsRoute    = `{routes: {app: {by: type, table: "app_{value}"}}, tables: {"app_*": {create: true, unknown_fields: evolve}}}`
	clientsRows     = "1,signup,9.99 12345678901234567890123,login,<null>"
	clientsRowError = "row 1: out_of_range: PRICE is NUMBER(6,2)"
)

type clientsCase struct {
	name        string
	table, key  string // if not the defaults
	faults      []clientsFault
	status      clientsFault
	routed      bool
	tries, exit int
	leastPause  time.Duration
	prints      string
	rows        string
}

func clientsCases() []clientsCase {
	busy := clientsRefuse(503, "overloaded", "not_accepted", "0")
	return []clientsCase{
		{name: "lost_reply", faults: []clientsFault{clientsLose}, tries: 2, prints: clientsRowError, rows: clientsRows},
		{name: "half_a_reply", faults: []clientsFault{clientsCutShort}, tries: 2, prints: clientsRowError, rows: clientsRows},
		{name: "retry_after", tries: 3, leastPause: time.Second, prints: clientsRowError, rows: clientsRows, faults: []clientsFault{
			clientsRefuse(503, "journal_unavailable", "unknown", "1"), clientsRefuse(429, "rate_limited", "not_accepted", "1"),
		}},
		{name: "other_retries", tries: 5, prints: clientsRowError, rows: clientsRows, faults: []clientsFault{
			clientsAnswer(502, "Thu, 01 Jan 2026 00:00:00 GMT", "text/html", "<h1>Bad Gateway</h1>"),
			clientsRefuse(408, "body_timeout", "not_accepted", "0"),
			clientsRefuse(500, "internal_error", "unknown", "0"),
			clientsRefuse(504, "ack_timeout", "unknown", "0"),
		}},
		{name: "bounded", faults: []clientsFault{busy, busy, busy, busy, busy, busy}, tries: 6, exit: 1, prints: "gave up after 6 tries"},
		{name: "routed", routed: true, faults: []clientsFault{clientsLose}, tries: 2, prints: "table APP_CLICK: 1 accepted\ntable APP_SIGNUP: 1 accepted\n"},
		{name: "status_unknown", tries: 1, exit: 1, prints: "now unknown\nsome rows may be missing", rows: clientsRows,
			status: clientsAnswer(200, "0", "application/json", `{"batch_id":"b","table":"T","state":"unknown","pending":false}`)},
		{name: "status_refused", status: busy, tries: 1, exit: 1, prints: "the rows were accepted, but their status cannot be read: 503 overloaded", rows: clientsRows},
		{name: "wrong_key", key: "wrong", tries: 1, exit: 1, prints: "401 unauthorized: "},
		{name: "all_rejected", table: "(id NUMBER, name BOOLEAN, price FLOAT)", tries: 1, exit: 1, prints: "row 2: type_mismatch: NAME"},
		{name: "unconfirmed", tries: 1, exit: 1, prints: "warning: snowflake_refused_rows: some", faults: []clientsFault{
			clientsAnswer(202, "0", "application/json", `{"batch_id":"b","table":"T","state":"unconfirmed","accepted":3,"rejected":0,`+
				`"filtered":0,"duplicates":0,"errors":[],"warnings":[{"code":"snowflake_refused_rows","message":"some"}]}`),
		}},
	}
}

func (c clientsCase) run(t *testing.T, a *account, g *gateway, example []string) {
	columns := cmp.Or(c.table, strings.TrimPrefix(eventsTable, "events"))
	key := cmp.Or(c.key, adminKey)
	a.sql("CREATE TABLE " + c.name + columns)
	relay := newClientsRelay(t, g, c.name, c.faults, c.status)
	if c.routed {
		example = append(slices.Clone(example), "app")
	}
	p := spawn(t, "env", append([]string{"SNOWGATE_URL=" + relay.url, "SNOWGATE_KEY=" + key}, example...)...)
	equal(t, "exit status", p.wait(), c.exit)
	contains(t, p.printed(), c.prints)
	if c.routed {
		g.awaitShipped("app_click")
		g.awaitShipped("app_signup")
		equal(t, "routed rows", a.read("SELECT type FROM app_click UNION ALL SELECT type FROM app_signup ORDER BY 1"), "click signup")
	}
	if c.rows != "" {
		g.awaitShipped(c.name)
	}
	equal(t, "rows", a.read("SELECT id, name, price FROM "+c.name), c.rows)

	relay.mu.Lock()
	defer relay.mu.Unlock()
	equal(t, "tries", len(relay.arrived), c.tries)
	equal(t, "different keys or bodies", len(relay.batches), 1)
	for i := 1; i < len(relay.arrived); i++ {
		if pause := relay.arrived[i].Sub(relay.arrived[i-1]); pause < c.leastPause {
			t.Errorf("try %d came after %v, sooner than Retry-After allows", i+1, pause)
		}
	}
}

func TestClientsExamplesLandEachRowOnceOrSayWhyNot(t *testing.T) {
	t.Parallel()
	for language, build := range map[string]func(*testing.T) []string{
		"go": func(t *testing.T) []string {
			path := filepath.Join(t.TempDir(), "example")
			clientsMust(t, "..", "go", "build", "-buildvcs=false", "-o", path, "./examples/go")
			return []string{path}
		},
		"typescript": func(t *testing.T) []string {
			dir := clientsProject(t, "../examples/typescript/send.ts")
			clientsMust(t, dir, tooltest.Find(t, clientsTSC))
			return []string{tooltest.Find(t, "node"), filepath.Join(dir, "build/send.js")}
		},
		"python": func(t *testing.T) []string {
			script, err := filepath.Abs("../examples/python/send.py")
			check(t, err)
			// python3 may be a shim that needs the developer's environment.
			python := clientsMust(t, ".", tooltest.Find(t, "python3"), "-c", "import sys; print(sys.executable, end='')")
			return []string{python, "-I", "-S", script} // with nothing but the standard library
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			clientsTouch()
			example := build(t)
			a := newAccount(t)
			cases := clientsCases()
			g := a.serveRedis(redistest.Start(t).URL(), clientsRoute)
			// The cases mostly wait, so they need not queue for a core.
			inParallel(len(cases), func(i int) {
				t.Run(cases[i].name, func(t *testing.T) { cases[i].run(t, &account{Emulator: a.Emulator, t: t}, g, example) })
			})

			atDev := append([]string{"SNOWGATE_URL=" + startDev(t)}, example...)
			docs := readFile(t, "../examples/README.md")
			contains(t, docs, "```text\n"+run(t, "env", atDev...)+"```")
			contains(t, docs, "```text\n"+run(t, "env", append(atDev, "demo")...)+"```")
		})
	}
}
