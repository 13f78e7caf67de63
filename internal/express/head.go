package express

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A head is the last request's line and fields. A client repeats nearly all of
// them, and only those that differ are read again.
type head struct {
	line   string
	fields []field
}

type field struct {
	line  string
	name  string
	value [1]string // which the request's Header refers to
}

// read makes r the next request, if that is plain. If not, it takes nothing from
// in, and neither h nor r is of further use.
func (h *head) read(in *input, r *http.Request, takes func(path string) bool) (plain bool, err error) {
	line, err := lineAt(in, 0)
	if len(line) == 0 || h.line != string(line) && !h.readLine(string(line), r, takes) {
		return false, err
	}
	at, n, renamed := len(line)+crlf, 0, false
	for ; ; n++ {
		if line, err = lineAt(in, at); line == nil {
			return false, err
		}
		if at += len(line) + crlf; len(line) == 0 {
			break
		}
		if n == len(h.fields) {
			h.fields = append(h.fields, field{})
		}
		if f := &h.fields[n]; f.line != string(line) {
			before := f.name
			if !f.read(string(line)) || !f.apply(r) {
				return false, nil
			}
			renamed = renamed || f.name != before
		}
	}
	if renamed || n != len(h.fields) || n == 0 {
		if h.fields = h.fields[:n]; !h.index(r) {
			return false, nil
		}
	}
	in.skip(at)
	return true, nil
}

const crlf = len("\r\n")

// lineAt returns the line that starts so far into the buffer, without its CRLF.
// It is nil if the line ends otherwise, not within the buffer, or never.
func lineAt(in *input, at int) ([]byte, error) {
	for {
		rest := in.buffered()[at:]
		if end := bytes.IndexByte(rest, '\n'); end > 0 && rest[end-1] == '\r' {
			return rest[:end-1], nil
		} else if end >= 0 || len(in.buffered()) == maxHead {
			return nil, nil
		}
		if err := in.fill(); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (h *head) readLine(line string, r *http.Request, takes func(path string) bool) bool {
	target, post := strings.CutPrefix(line, "POST ")
	target, current := strings.CutSuffix(target, " HTTP/1.1")
	if !post || !current || !strings.HasPrefix(target, "/") || strings.Contains(target, " ") {
		return false
	}
	parsed, err := url.ParseRequestURI(target)
	h.line, r.RequestURI, r.URL = line, target, parsed
	return err == nil && takes(parsed.Path)
}

func (f *field) read(line string) bool {
	name, value, found := strings.Cut(line, ":")
	if !strings.EqualFold(name, f.name) {
		f.name = http.CanonicalHeaderKey(name)
	}
	f.line, f.value[0] = line, strings.Trim(value, " \t")
	return found && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}

// apply heeds a field that means something to a server, or reports that it cannot.
func (f *field) apply(r *http.Request) bool {
	switch value := f.value[0]; f.name {
	case "Host":
		r.Host = value
		return httpguts.ValidHostHeader(value)
	case "Content-Length":
		length, err := strconv.ParseUint(value, 10, 63)
		r.ContentLength = int64(length)
		return err == nil
	case "Connection":
		return strings.EqualFold(value, "keep-alive")
	case "Transfer-Encoding", "Expect", "Upgrade", "Pragma":
		return false
	}
	return true
}

// index lists the fields in r. It reports whether Host and Content-Length are
// among them, and no name is there twice.
func (h *head) index(r *http.Request) bool {
	clear(r.Header)
	for i := range h.fields {
		r.Header[h.fields[i].name] = h.fields[i].value[:]
	}
	plain := len(r.Header) == len(h.fields) && r.Header["Host"] != nil && r.Header["Content-Length"] != nil
	delete(r.Header, "Host")
	return plain
}
