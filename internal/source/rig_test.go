package source

import (
	"bytes"
	"crypto/hmac"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"hash"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/snowgate/snowgate/internal/row"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can name another.
	goleak.VerifyTestMain(m)
}

const (
	// Both are valid for every type that takes a secret.
	secretA = "whsec_c2VjcmV0LUEtb2YtdGhlLXJvdGF0aW9u"
	secretB = "whsec_c2VjcmV0LUItb2YtdGhlLXJvdGF0aW9u"

	hookURL    = "https://gate.example.com/v1/sources/hook"
	receivedAt = "2026-03-04T05:06:07Z"
)

func now() time.Time { return time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC) }

// post takes headers as names and values in turn.
func post(body string, headers ...string) *Request {
	r := &Request{
		Method: http.MethodPost, Path: "/v1/sources/hook", Header: http.Header{"Content-Type": {"application/json"}},
		Body: []byte(body), Now: now(), Charge: func(int) error { return nil },
	}
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func postForm(body string, headers ...string) *Request {
	return post(body, append(headers, "Content-Type", formType)...)
}

func build(t testing.TB, s Settings) Source {
	t.Helper()
	source, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func receive(t testing.TB, s Source, r *Request) Delivery {
	t.Helper()
	d, err := s.Receive(r)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// deliver signs a request as the named sender does, and has its source take it.
func deliver(t testing.TB, name string, r *Request) Delivery {
	t.Helper()
	s := senderNamed(name)
	s.sign(r, secretA, r.Now)
	return receive(t, build(t, s.settings(secretA)), r)
}

func wantError(t testing.TB, s Source, r *Request, want error) {
	t.Helper()
	if d, err := s.Receive(r); !errors.Is(err, want) || len(d.Events) > 0 {
		t.Errorf("got %d events and the error %v, want %v", len(d.Events), err, want)
	}
}

func wantRows(t testing.TB, d Delivery, want ...string) {
	t.Helper()
	var got []string
	for _, e := range d.Events {
		got = append(got, string(e.Row))
	}
	if !slices.Equal(got, want) {
		t.Errorf("rows:\n got %s\nwant %s", got, want)
	}
}

func wantIDs(t testing.TB, d Delivery, want ...string) {
	t.Helper()
	var got []string
	for _, e := range d.Events {
		got = append(got, e.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("ids: got %q, want %q", got, want)
	}
}

// wantColumns takes names and JSON texts in turn; "" is a member left out.
func wantColumns(t testing.TB, e Event, want ...string) {
	t.Helper()
	got := decodeRow(t, e)
	for pair := range slices.Chunk(want, 2) {
		if string(got[pair[0]]) != pair[1] {
			t.Errorf("%s: got %s, want %s", pair[0], got[pair[0]], pair[1])
		}
	}
}

func decodeRow(t testing.TB, e Event) map[string]json.RawMessage {
	t.Helper()
	var members map[string]json.RawMessage
	if err := json.Unmarshal(e.Row, &members); err != nil {
		t.Fatalf("%v in %.300s", err, e.Row)
	}
	return members
}

func only(t testing.TB, d Delivery) Event {
	t.Helper()
	if len(d.Events) != 1 {
		t.Fatalf("got %d events, want 1", len(d.Events))
	}
	return d.Events[0]
}

// verdict is what the real checker says of a row for the source's own table.
func verdict(s Source, e Event) row.Code {
	scanner := row.NewChecker(s.Columns(), row.Rules{MaxRow: 3 << 20, MaxDepth: 128}).ScanOne(e.Row, row.Meta{})
	defer scanner.Close()
	if rejection := scanner.Rejection(); rejection != nil {
		return rejection.Code
	}
	return ""
}

func sharedPath(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "shared", "data", name)
	if _, err := os.Stat(path); err != nil {
		t.Skip("the shared test data is absent")
	}
	return path
}

func sharedLines(t testing.TB, name string) [][]byte {
	t.Helper()
	data, err := os.ReadFile(sharedPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Split(bytes.TrimSpace(data), []byte("\n"))
}

func mac(h func() hash.Hash, key, message string) []byte {
	m := hmac.New(h, []byte(key))
	m.Write([]byte(message))
	return m.Sum(nil)
}

func b64(b []byte) string { return base64.StdEncoding.EncodeToString(b) }
