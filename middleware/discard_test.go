package middleware_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/snowgate/snowgate/internal/express"
	"github.com/snowgate/snowgate/middleware"
)

// A wire is an HTTP/1.1 connection that a test writes to by hand.
type wire struct {
	net.Conn
	replies *bufio.Reader
}

// onBothWays runs a test against net/http, and against the short way.
func onBothWays(t *testing.T, limits middleware.Limits, test func(*testing.T, wire)) {
	for name, short := range map[string]bool{"general": false, "short": true} {
		t.Run(name, func(t *testing.T) {
			server := express.New(
				&http.Server{Handler: newRig(t, limits, 1<<20), ErrorLog: log.Default(), ReadHeaderTimeout: time.Minute, ReadTimeout: time.Minute, IdleTimeout: time.Minute},
				express.Options{Takes: func(string) bool { return short }, MaxConnections: 1})
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			conn := must(net.Dial("tcp", listener.Addr().String()))
			defer conn.Close()
			must(0, conn.SetDeadline(time.Now().Add(30*time.Second)))
			test(t, wire{conn, bufio.NewReader(conn)})
		})
	}
}

func (w wire) head(key string, length int, more string) {
	must(fmt.Fprintf(w, "POST /t/rows HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n", key, length, more))
}

func (w wire) wantStatus(t *testing.T, want int) {
	t.Helper()
	reply, err := http.ReadResponse(w.replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body := must(io.ReadAll(reply.Body)); reply.StatusCode != want {
		t.Fatalf("got %s %s, want %d", reply.Status, body, want)
	}
}

func TestAClientThatSendsAllBeforeItReadsSeesTheRefusal(t *testing.T) {
	const size = 40 << 20
	for _, key := range []string{"wrong", secret} {
		onBothWays(t, middleware.Limits{}, func(t *testing.T, w wire) {
			w.head(key, size, "")
			if _, err := w.Write(make([]byte, size)); err != nil {
				t.Fatal(err)
			}
			w.wantStatus(t, http.StatusBadRequest)
		})
	}
}

func TestASmallRefusedBodyKeepsItsConnection(t *testing.T) {
	onBothWays(t, middleware.Limits{}, func(t *testing.T, w wire) {
		w.head("wrong", 3, "")
		w.wantStatus(t, http.StatusBadRequest) // before any of the body is sent
		must(io.WriteString(w, "row"))
		w.head(secret, 0, "")
		w.wantStatus(t, http.StatusOK)
	})
}

func TestARefusedBodyThatNeverComesEndsItsConnection(t *testing.T) {
	onBothWays(t, middleware.Limits{StallTimeout: 200 * time.Millisecond}, func(t *testing.T, w wire) {
		w.head("wrong", 1000, "")
		w.wantStatus(t, http.StatusBadRequest)
		if _, err := w.replies.ReadByte(); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v; on an open connection the body would pass for a request", err)
		}
	})
}

func TestABodyThatBreaksOffIsNotPassedOn(t *testing.T) {
	onBothWays(t, middleware.Limits{}, func(t *testing.T, w wire) {
		w.head(secret, 10, "")
		must(io.WriteString(w, "{}\n"))
		must(0, w.Conn.(*net.TCPConn).CloseWrite())
		w.wantStatus(t, http.StatusBadRequest)
	})
}

func TestOnlyAnAdmittedRequestIsToldToContinue(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(newRig(t, middleware.Limits{}, 1<<20))
		server.EnableHTTP2 = http2
		server.StartTLS()
		t.Cleanup(server.Close)
		server.Client().Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
		for key, admitted := range map[string]bool{"wrong": false, secret: true} {
			continued := false
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(int, textproto.MIMEHeader) error { continued = true; return nil },
			})
			request := must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/t/rows", strings.NewReader("row")))
			request.Header.Set("Authorization", "Bearer "+key)
			request.Header.Set("Expect", "100-continue")
			reply, err := server.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body := must(io.ReadAll(reply.Body))
			reply.Body.Close()
			if continued != admitted || (reply.StatusCode == http.StatusOK) != admitted {
				t.Errorf("%s, key %s: continued %v, got %s", reply.Proto, key, continued, body)
			}
		}
	}
}
