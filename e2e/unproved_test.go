//go:build cgo

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/snowgate/snowgate/internal/emulator"
)

// No probe can make an account busy, full or failed over. So these tests show that the
// gateway relies on no one reading of what Snowflake does then.

// callEmulator makes one request, which must succeed.
func callEmulator(t *testing.T, method, url, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Authorization", "Bearer "+accessToken)
	request.Close = true
	response, err := (&http.Client{Transport: &http.Transport{}}).Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, reply)
	}
}

func TestAnAppendThatIsTakenAndAnswered429Or410LandsOnce(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusGone} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, eventsTable)
			relay := newDoctorRelay(&setupKit{account: a})
			var appends atomic.Int64
			var firstReply atomic.Value
			moreRows := make(chan struct{})
			relay.on("/rows", func(w http.ResponseWriter, _ *http.Request, reply []byte) []byte {
				switch n := appends.Add(1); {
				case n == 1:
					firstReply.Store(reply)
					<-moreRows
					w.WriteHeader(status)
					return nil
				case n == 2 && status == http.StatusTooManyRequests:
					// A used token gets the next one, so nothing shows that the rows were dropped.
					return firstReply.Load().([]byte)
				}
				return reply
			})
			g := a.serve(relay.overlay)
			g.post("events?ack=buffered", `{"id":1}`).is("202 buffered 1/0")
			eventually(t, "the first append", func() bool { return appends.Load() == 1 })
			a.inject(emulator.ThrottleStatus, 0) // Or the lane would see the commit, and start over.
			g.post("events?ack=buffered", `{"id":2}`).is("202 buffered 1/0")
			close(moreRows)
			eventually(t, "the second append", func() bool { return appends.Load() >= 2 })
			g.post("events?ack=buffered", `{"id":3}`).is("202 buffered 1/0")
			a.awaitRead("SELECT MAX(id) FROM events", "3")
			a.ClearFaults()
			g.post("events?ack=committed", `{"id":4}`).is("200 committed 1/0")
			equal(t, "rows", a.read("SELECT id FROM events"), "1 2 3 4")
		})
	}
}

func TestAnIdleChannelMayBeDeletedAtAnyTime(t *testing.T) {
	t.Parallel()
	a := newAccount(t, eventsTable)
	g := a.serve()
	g.post("events", `{"id":1}`).is("200 committed 1/0")
	var described struct{ Lanes []struct{ Channel string } }
	g.get("/v1/tables/events").into(&described)
	callEmulator(t, http.MethodDelete, a.URL()+"/v2/streaming/databases/DEV/schemas/PUBLIC/pipes/EVENTS-STREAMING/channels/"+described.Lanes[0].Channel, "{}")
	equal(t, "channels", a.Stats().Channels, 0)
	g.post("events", `{"id":2}`).is("200 committed 1/0")
	equal(t, "rows", a.read("SELECT id FROM events"), "1 2")
}
