package express

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

// A recording is a connection whose client has sent all that it will.
type recording struct {
	net.Conn
	sent    io.Reader
	written strings.Builder
	once    sync.Once
	closed  chan struct{}
}

func (r *recording) Read(p []byte) (int, error)     { return r.sent.Read(p) }
func (r *recording) Write(p []byte) (int, error)    { return r.written.Write(p) }
func (*recording) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*recording) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*recording) SetDeadline(time.Time) error      { return nil }
func (*recording) SetReadDeadline(time.Time) error  { return nil }
func (*recording) SetWriteDeadline(time.Time) error { return nil }

func (r *recording) Close() error {
	r.once.Do(func() { close(r.closed) })
	return nil
}

func describe(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %q %#v %s %q %q %d %q %v %t %q %v", r.Method, r.RequestURI, *r.URL, r.Proto, r.Host, r.Header, r.ContentLength, r.TransferEncoding, r.Trailer, r.Close, body, err)
}

// answers returns each reply to what a client has sent.
func answers(sockets chan accepted, sent io.Reader) (all []string) {
	socket := &recording{sent: sent, closed: make(chan struct{})}
	sockets <- accepted{socket: socket}
	<-socket.closed
	c := client{replies: bufio.NewReader(strings.NewReader(socket.written.String()))}
	for {
		reply, body, err := c.reply()
		if err != nil {
			return all
		}
		all = append(all, reply.Status+" "+body)
	}
}

// twins returns a check that a stream means the same with the short way as without.
func twins(t testing.TB) func(t rapid.TB, stream string) {
	own, theirs, sockets := newRig(t, general(describe), 10), general(describe), make(chan accepted)
	var serving sync.WaitGroup
	serving.Go(func() { _ = theirs.Serve(&handover{Listener: nowhere{}, next: sockets, closed: make(chan struct{})}) })
	t.Cleanup(func() {
		theirs.Close()
		serving.Wait()
	})
	return func(t rapid.TB, stream string) {
		want := strings.Join(answers(sockets, strings.NewReader(stream)), "\n")
		for _, sent := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got := strings.Join(answers(own.sockets, sent), "\n"); got != want {
				t.Fatalf("%q is answered\n%s\nand by net/http\n%s", stream, got, want)
			}
		}
	}
}

func oddLines() []string {
	return []string{
		"POST /b?x=%41+1 HTTP/1.1", `POST /%22a%2Fb"/é HTTP/1.1`, "POST //a#b HTTP/1.1", "POST /other HTTP/1.1", "POST /%zz HTTP/1.1", "POST /a b HTTP/1.1", "POST /\x7f HTTP/1.1",
		"POST http://other/a HTTP/1.1", "POST * HTTP/1.1", "POST  /a HTTP/1.1", "POST /a HTTP/1.0", "POST /a HTTP/1.1 ", "POST /a", "POST HTTP/1.1", "post /a HTTP/1.1", "GET /a HTTP/1.1", "",
	}
}

func oddFields() []string {
	return []string{
		"Host: h", "host:other", "Host:", "Host: a b", "Content-Length: 2", "content-length:\t03 ", "Content-Length: 0", "Content-Length: +2", "Content-Length: -2",
		"Content-Length: 2, 2", "Content-Length:", "Content-Length : 2", "Content-Length: 9223372036854775808", "Content-Length: 0x2", "Content_Length: 2",
		"Transfer-Encoding: chunked", "transfer-encoding: identity", "Expect: 100-continue", "Expect: more", "Connection: Keep-Alive", "Connection: close", "Connection: keep-alive, close",
		"Upgrade: h2c", "Pragma: no-cache", "Trailer: A", "A: 1", "a: 2", "A:", "A: é\xff", "A: \x00", "A: 1\r", "A: 1\nB: 2", " folded", "\tB: 1", "B : 1", ": 1", "B", "\u212a: 1", "K: 1",
		"Long: " + strings.Repeat("x", maxHead-60), "Long: " + strings.Repeat("x", maxHead),
	}
}

func TestRequestsMeanWhatTheyDoToNetHTTP(t *testing.T) {
	same, plain := twins(t), post("/a", "{}")
	for _, line := range oddLines() {
		odd := strings.Replace(plain, "POST /a HTTP/1.1", line, 1)
		same(t, odd+plain)
		same(t, plain+odd+plain)
	}
	for _, field := range oddFields() {
		for _, old := range []string{"Host: h", "Content-Length: 2", "A: 1"} {
			before := post("/a", "{}", "A: 1")
			same(t, before+strings.Replace(before, old, field, 1)+before+plain)
		}
	}
	for end := range len(plain) {
		same(t, plain+plain[:end])
	}
	for _, between := range []string{"\r\n", "\n", "\r\n\r\n", "\r\n\r\n\r\n", " "} {
		same(t, between+plain)
		same(t, plain+between+plain)
	}
}

func TestNoRequestInheritsFromTheOneBefore(t *testing.T) {
	same := twins(t)
	rapid.Check(t, func(t *rapid.T) {
		var stream strings.Builder
		for range 8 {
			body := rapid.SampledFrom([]string{"", "{}", strings.Repeat("x", maxHead), post("/smuggled", "")}).Draw(t, "body")
			fields := rapid.SliceOfNDistinct(rapid.StringMatching(`[A-Da]: [12]`), 0, 4, func(f string) string { return strings.ToUpper(f[:1]) }).Draw(t, "fields")
			fields = append(fields, rapid.StringMatching(`[Hh]ost: [hi]`).Draw(t, "host"), fmt.Sprint("Content-Length: ", len(body)))
			if rapid.IntRange(0, 15).Draw(t, "odd") == 15 {
				fields[rapid.IntRange(0, len(fields)-1).Draw(t, "place")] = rapid.SampledFrom(oddFields()).Draw(t, "field")
			}
			stream.WriteString(rapid.SampledFrom(oddLines()[:3]).Draw(t, "line") + "\r\n" + strings.Join(rapid.Permutation(fields).Draw(t, "order"), "\r\n") + "\r\n\r\n" + body)
		}
		same(t, stream.String())
	})
}

func FuzzRequestsMeanWhatTheyDoToNetHTTP(f *testing.F) {
	same := twins(f)
	f.Add(post("/a?b=1", "{}", "A: 1", "Connection: keep-alive") + post("/a", "[]", "B: 2"))
	f.Add(post("/a", "") + "POST /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n" + post("/a", "{}"))
	f.Fuzz(func(t *testing.T, stream string) { same(t, stream) })
}

func TestOnlyPlainRequestsTakeTheShortWay(t *testing.T) {
	r := newRig(t, general(tellWay), 10)
	c := r.dial()
	c.send(post("/a", "1")).gets("short 1")
	c.send(post("/a?b=c", "22", "Connection: keep-alive", "authorization: Bearer x")).gets("short 22")
	c.send(post("/other", "3")).gets("general 3")
	c.send(post("/a", "4")).gets("general 4")
}
