package eventrow

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/charset"
	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
)

// A Payload is valid JSON without space around it, unless it is broken.
type Payload struct {
	Bytes  []byte
	Broken bool
}

// JSONPayload returns a body as a payload, which is broken unless it is JSON.
func JSONPayload(body []byte) Payload {
	if doc := Trim(body); jsonwalk.Valid(doc) {
		return Payload{Bytes: doc}
	}
	return Payload{Bytes: body, Broken: true}
}

// FormType is the media type of an HTML form.
const FormType = "application/x-www-form-urlencoded"

// MediaType returns a Content-Type in lower case, without its parameters.
func MediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// ParseForm reads a form or a query, and reports whether it is well formed.
func ParseForm(body []byte) (url.Values, bool) {
	// net/url refuses a bare semicolon, which is only text in a form.
	form, err := url.ParseQuery(strings.ReplaceAll(string(body), ";", "%3B"))
	return form, err == nil
}

// ReadForm gives an object of strings, with an array for a name that repeats.
func ReadForm(r *source.Request) (Payload, error) {
	if err := r.Charge(3*len(r.Body) + QuotedSize(r.Body)); err != nil {
		return Payload{}, err
	}
	form, ok := ParseForm(r.Body)
	if !ok {
		return Payload{Bytes: r.Body, Broken: true}, nil
	}
	o := NewObject(len(r.Body) + 4*len(form) + 2)
	for _, name := range slices.Sorted(maps.Keys(form)) {
		o.key(name)
		values := form[name]
		if len(values) == 1 {
			o = appendQuoted(o, values[0])
			continue
		}
		o = append(o, '[')
		for _, v := range values {
			o = append(appendQuoted(o, v), ',')
		}
		o[len(o)-1] = ']'
	}
	return Payload{Bytes: o.End()}, nil
}

// OpaquePayload gives a JSON string: text as it is, and anything else in base64.
func OpaquePayload(r *source.Request, data []byte, media string) (Payload, error) {
	if isText(media) && utf8.Valid(data) {
		size := QuotedSize(data)
		if err := r.Charge(size); err != nil {
			return Payload{}, err
		}
		return Payload{Bytes: appendQuoted(make([]byte, 0, size), data)}, nil
	}
	size := base64.StdEncoding.EncodedLen(len(data)) + 2
	if err := r.Charge(size); err != nil {
		return Payload{}, err
	}
	quoted := append(make([]byte, 0, size), '"')
	return Payload{Bytes: append(base64.StdEncoding.AppendEncode(quoted, data), '"')}, nil
}

func isText(media string) bool {
	return media == "" || media == FormType || strings.HasPrefix(media, "text/") ||
		strings.HasSuffix(media, "xml") || strings.HasSuffix(media, "yaml") || strings.Contains(media, "json")
}

// Trim removes a byte-order mark and the space around a document.
func Trim(doc []byte) []byte {
	return bytes.Trim(charset.TrimMark(doc), " \t\r\n")
}
