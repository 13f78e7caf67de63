package express

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachSilenceHasItsLimit(t *testing.T) {
	plain := post("/a", "{}")
	for name, c := range map[string]struct {
		before int
		sent   string
		want   time.Duration
	}{
		"before the first request": {0, "", headerTime},
		"between requests":         {2, "", idleTime},
		"in a first head":          {0, plain[:20], headerTime},
		"in a later head":          {2, plain[:20], headerTime},
		"in a body":                {2, plain[:len(plain)-1], readTime},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newRig(t, general(tellWay), 1).dial()
				for i := range c.before {
					time.Sleep(time.Duration(i) * time.Minute)
					client.send(plain).gets("short {}")
				}
				if c.sent != "" {
					client.send(c.sent)
				}
				client.isClosedAfter(c.want)
			})
		})
	}
}

func TestAHeadThatTricklesGainsNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, general(tellWay), 9)
		for _, last := range []string{"B: 1", "Expect: more"} {
			c := r.dial()
			for _, line := range []string{"POST /a HTTP/1.1", "A: 1", last} {
				time.Sleep(3 * time.Second)
				c.send(line + "\r\n")
			}
			c.isClosedAfter(headerTime - 9*time.Second)
		}
	})
}

func TestAHandlerSetsTheDeadlineOfItsBody(t *testing.T) {
	for _, patience := range []time.Duration{time.Second, 2 * readTime} {
		synctest.Test(t, func(t *testing.T) {
			newRig(t, general(func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
				tellWay(w, r)
			}), 1).dial().send(strings.TrimSuffix(post("/a", "{}"), "}")).isClosedAfter(patience)
		})
	}
}

// waiting answers after ten minutes, and reports a context that ends before.
func waiting(ended chan<- error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Minute)
		defer cancel()
		if <-ctx.Done(); errors.Is(ctx.Err(), context.Canceled) {
			ended <- ctx.Err()
		}
		_, _ = w.Write(body)
	}
}

func TestAHangUpEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		c := newRig(t, general(waiting(ended)), 1).dial()
		c.send(post("/a", "1")).gets("1")
		c.send(post("/a", "2") + "\r").send("\n").Close()
		time.Sleep(time.Second)
		if len(ended) == 0 {
			t.Error("the handler still waits")
		}
	})
}

func TestAWaitLosesNoByteOfTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended, next := make(chan error, 9), post("/a", "2")
		c := newRig(t, general(waiting(ended)), 1).dial()
		c.send(post("/a", "1"))
		time.Sleep(time.Minute)
		c.send(next[:9]).gets("1")
		c.send(next[9:] + post("/a", "3")).gets("2")
		c.gets("3")
		if len(ended) > 0 {
			t.Error("a wait was cut short")
		}
	})
}

func TestOnlyAnIdleConnectionMakesWay(t *testing.T) {
	for path, way := range map[string]string{"/a": "short ", "/other": "general "} {
		synctest.Test(t, func(t *testing.T) {
			r, request := newRig(t, general(tellWay), 1), post(path, "{}")
			first := r.dial()
			first.send(request).gets(way + "{}")
			first.send(request[:len(request)-1])
			synctest.Wait()
			r.dial().isClosedAfter(0)
			first.send("}").gets(way + "{}")
			synctest.Wait()
			second := r.dial()
			first.isClosedAfter(0)
			second.send(request).gets(way + "{}")
			second.Close()
			synctest.Wait()
			if left := len(r.conns.open) + len(r.conns.passed); left > 0 || r.crowded != 2 {
				t.Errorf("%d connections are remembered, and it was crowded %d times", left, r.crowded)
			}
		})
	}
}

func TestEachIdleConnectionMakesWayInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, general(tellWay), 2)
		idle := []*client{r.dial(), r.dial()}
		for _, c := range idle {
			c.send(post("/a", "{}")).gets("short {}")
		}
		synctest.Wait()
		r.dial()
		r.dial()
		for _, c := range idle {
			c.isClosedAfter(0)
		}
	})
}

func TestAShutdownWaitsOnlyForRequestsUnderWay(t *testing.T) {
	for _, path := range []string{"/a", "/other"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, general(waiting(nil)), 9)
			idle := r.dial()
			idle.send(post(path, "1")).gets("1")
			unused, busy := r.dial(), r.dial().send(post(path, "2"))
			synctest.Wait()
			down := make(chan error, 1)
			go func() { down <- r.Shutdown(t.Context()) }()
			unused.isClosedAfter(0)
			idle.isClosedAfter(0)
			if time.Sleep(time.Minute); len(down) > 0 {
				t.Fatal("the shutdown did not wait")
			}
			if !busy.gets("2").Close {
				t.Error("the last reply does not say so")
			}
			if err := <-down; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCloseEndsWhatAShutdownCouldNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, general(tellWay), 1)
		c := r.dial().send("POST")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := r.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		r.Close()
		c.isClosedAfter(0)
	})
}

type passingError struct{}

func (passingError) Timeout() bool   { return false }
func (passingError) Temporary() bool { return true }
func (passingError) Error() string   { return "too many open files" }

func TestAcceptingGoesOnAfterAnErrorThatPasses(t *testing.T) {
	r := newRig(t, general(tellWay), 1)
	r.sockets <- accepted{err: passingError{}}
	r.dial().send(post("/a", "1")).gets("short 1")
}

// takesAWrite writes on the rig's one connection between requests, as TLS does to
// renew its keys.
func (c *client) takesAWrite(r *rig) {
	r.conns.mu.Lock()
	defer r.conns.mu.Unlock()
	for s := range r.conns.open {
		go func() { _, _ = c.replies.Discard(1) }()
		if _, err := s.socket.Write([]byte{0}); err != nil {
			c.t.Fatal(err)
		}
		synctest.Wait()
	}
}

func TestTLSIsKnownOnBothWays(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	s := general(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
		fmt.Fprint(w, way(w), " ", r.TLS.ServerName)
	})
	s.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates, MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true}
	trust := &tls.Config{RootCAs: donor.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "example.com", MinVersion: tls.VersionTLS13}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, s, 9)
		c := r.on(tls.Client(r.pipe(), trust))
		for range 2 {
			c.send(post("/a", "")).gets("short example.com")
			time.Sleep(time.Minute)
			c.takesAWrite(r)
		}
		c.send(post("/other", "")).gets("general example.com")
		r.dial().send(post("/a", "")).gets("Client sent an HTTP request to an HTTPS server.\n")
		r.dial().isClosedAfter(headerTime)
	})
}
