package express

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can name another.
	goleak.VerifyTestMain(m)
}

const headerTime, readTime, idleTime = 10 * time.Second, time.Minute, 2 * time.Minute

func general(handler http.HandlerFunc) *http.Server {
	return &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: headerTime, ReadTimeout: readTime, IdleTimeout: idleTime}
}

// A rig is a server on pipes, which have no buffer and work under synctest.
type rig struct {
	*Server
	t       testing.TB
	sockets chan accepted
	crowded int
}

func newRig(t testing.TB, s *http.Server, maxConnections int) *rig {
	r := &rig{t: t, sockets: make(chan accepted)}
	r.Server = New(s, Options{Takes: func(path string) bool { return path != "/other" }, MaxConnections: maxConnections, Crowded: func() { r.crowded++ }})
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := r.Serve(&handover{Listener: nowhere{}, next: r.sockets, closed: make(chan struct{})}); !errors.Is(err, http.ErrServerClosed) {
			t.Errorf("serve: %v", err)
		}
	})
	t.Cleanup(func() {
		r.Close()
		serving.Wait()
	})
	return r
}

type nowhere struct{ net.Listener }

func (nowhere) Close() error   { return nil }
func (nowhere) Addr() net.Addr { return new(net.TCPAddr) }

type client struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

func (r *rig) pipe() net.Conn {
	near, far := net.Pipe()
	r.t.Cleanup(func() { near.Close() })
	r.sockets <- accepted{socket: far}
	return near
}

func (r *rig) dial() *client { return r.on(r.pipe()) }

func (r *rig) on(socket net.Conn) *client { return &client{socket, r.t, bufio.NewReader(socket)} }

func post(path, body string, fields ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n%s\r\n%s", path, len(body), strings.Join(append(fields, ""), "\r\n"), body)
}

func (c *client) send(text string) *client {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatalf("send: %v", err)
	}
	return c
}

// An answer is a reply whose body has been read.
type answer struct{ http.Response }

func (c *client) reply() (answer, string, error) {
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return answer{}, "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return answer{*reply}, string(body), err
}

func (c *client) gets(want string) answer {
	c.t.Helper()
	reply, body, err := c.reply()
	if err != nil || body != want {
		c.t.Fatalf("got %.80q, %v; want %.80q", body, err, want)
	}
	return reply
}

func (c *client) isClosedAfter(want time.Duration) {
	c.t.Helper()
	start := time.Now()
	_ = c.SetReadDeadline(start.Add(time.Hour))
	if rest, err := io.ReadAll(c.replies); err != nil || len(rest) > 0 || time.Since(start) != want {
		c.t.Fatalf("read %q, %v after %s; want the end after %s", rest, err, time.Since(start), want)
	}
}

func way(w http.ResponseWriter) string {
	if _, short := w.(*reply); short {
		return "short"
	}
	return "general"
}

// tellWay answers with the way that the request took, and its body.
func tellWay(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(w, "%s %s", way(w), body)
}
