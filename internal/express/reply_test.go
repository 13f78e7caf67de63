package express

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepliesOfAnySizeComeWhole(t *testing.T) {
	c := newRig(t, general(tellWay), 1).dial()
	for _, size := range []int{0, maxPending - 7, maxPending - 6, maxPending - 5, 2*maxPending - 6, 100_000, 1} {
		body := strings.Repeat("x", size)
		if reply := c.send(post("/a", body)).gets("short " + body); (reply.ContentLength < 0) != (size > maxPending-6) {
			t.Errorf("a reply of %d bytes has the length %d", size+6, reply.ContentLength)
		}
	}
}

func TestAReplyHasItsOwnHeadOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newRig(t, general(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/bad" {
				w.Header()["Why"] = []string{"a\r\nForged: 1", "b"}
				w.WriteHeader(http.StatusTeapot)
			}
		}), 1).dial()
		for _, pause := range []time.Duration{0, 0, time.Second} {
			time.Sleep(pause)
			bad := c.send(post("/bad", "")).gets("")
			if bad.Status != "418 I'm a teapot" || strings.Join(bad.Header["Why"], "|") != "a  Forged: 1|b" {
				t.Errorf("got %s with %q", bad.Status, bad.Header)
			}
			for range 2 {
				time.Sleep(pause)
				if good := c.send(post("/a", "")).gets(""); good.Status != "200 OK" || len(good.Header) != 2 || good.Header.Get("Date") != time.Now().UTC().Format(http.TimeFormat) {
					t.Errorf("got %s with %q", good.Status, good.Header)
				}
			}
		}
	})
}

func TestHalfAReplyNeverPassesForAll(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a panic after a short start": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			panic(http.ErrAbortHandler)
		},
		"a panic after a long start": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, 3*maxPending))
			panic("fault")
		},
		"less than its length": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "5")
			fmt.Fprint(w, "half")
		},
		"more than its length": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "3")
			fmt.Fprint(w, "half")
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, body, err := newRig(t, general(handler), 1).dial().send(post("/a", "") + post("/a", "")).reply(); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %.20q, %v", body, err)
			}
		})
	}
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	for _, flush := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := newRig(t, general(func(w http.ResponseWriter, r *http.Request) {
				if fmt.Fprint(w, r.URL.Path); flush {
					http.NewResponseController(w).Flush()
				}
			}), 1).dial()
			if reply := c.send(post("/a", post("/smuggled", ""))).gets("/a"); !flush && !reply.Close {
				t.Error("the reply does not say that the connection ends")
			}
			c.isClosedAfter(0)
		})
	}
}

func TestARefusalLeavesBeforeItsBodyHasCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newRig(t, general(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "2")
			if r.URL.Path == "/last" {
				w.Header().Set("Connection", "close")
			}
			fmt.Fprint(w, "no")
			http.NewResponseController(w).Flush()
			_, _ = io.Copy(io.Discard, r.Body)
		}), 1).dial()
		for _, path := range []string{"/a", "/last"} {
			if reply := c.send(strings.TrimSuffix(post(path, "{}"), "{}")).gets("no"); reply.Close != (path == "/last") {
				t.Errorf("%s ends the connection: %t", path, reply.Close)
			}
			c.send("{}")
		}
		c.isClosedAfter(0)
	})
}

func TestAWriteEndsAtItsDeadlineAndNoEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := make(chan error, 1)
		c := newRig(t, general(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			if patience, err := time.ParseDuration(r.URL.RawQuery); err == nil {
				_ = control.SetWriteDeadline(time.Now().Add(patience))
			}
			if err := control.Flush(); err != nil {
				failed <- err
			}
		}), 1).dial()
		for _, patience := range []string{"1s", "5s", "none", "1h"} {
			c.send(post("/a?"+patience, ""))
			time.Sleep(map[string]time.Duration{"5s": 5*time.Second - 1, "none": time.Minute}[patience])
			c.gets("")
		}
		start := time.Now()
		c.send(post("/a?2s", ""))
		if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != 2*time.Second+lateness {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}
