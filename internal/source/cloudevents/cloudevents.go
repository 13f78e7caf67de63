// Package cloudevents receives CloudEvents over HTTP. It knows nothing of what
// becomes of its rows.
package cloudevents

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
	"github.com/snowgate/snowgate/internal/table"
)

// cloudEvents speaks the HTTP binding of CloudEvents 1.0, in its three modes.
type cloudEvents struct {
	secrets eventrow.Secrets
	origins []string // that the handshake agrees to; none means any
	verify  func(*source.Request) error
}

// New returns a source for CloudEvents.
func New(s source.Settings) (source.Source, error) {
	verify, err := auth.TokenVerifier(s)
	if err != nil {
		return nil, err
	}
	for _, origin := range s.Origins {
		if origin == "" || origin != "*" && strings.ContainsAny(origin, ":/* ") {
			return nil, source.BadSetting("origins", "%q is not the name that a sender gives in its handshake; use a host alone, such as eventgrid.azure.net", origin)
		}
	}
	return &cloudEvents{secrets: eventrow.NewSecrets(s.Secrets), origins: s.Origins, verify: verify}, nil
}

func (c *cloudEvents) Columns() table.Schema {
	return slices.Concat(
		eventrow.Columns(table.Varchar, "ID", "TYPE"),
		eventrow.Columns(table.TimestampLTZ, "OCCURRED_AT"),
		eventrow.Columns(table.Varchar, "SOURCE", "SUBJECT", "SPEC_VERSION", "DATA_CONTENT_TYPE", "DATA_SCHEMA"),
		eventrow.Columns(table.Variant, "EXTENSIONS", "PAYLOAD"),
	)
}

func (c *cloudEvents) Receive(r *source.Request) (source.Delivery, error) {
	if r.Method == http.MethodOptions {
		return c.handshake(r)
	}
	if err := c.verify(r); err != nil {
		return source.Delivery{}, err
	}
	r, err := eventrow.WithoutSecrets(r, c.secrets)
	if err != nil {
		return source.Delivery{}, err
	}
	read := binaryEvents
	switch media := eventrow.MediaType(r.Header.Get("Content-Type")); {
	case strings.HasPrefix(media, "application/cloudevents-batch"):
		read = batchedEvents
	case strings.HasPrefix(media, "application/cloudevents"):
		read = structuredEvents
	}
	events, err := read(r)
	if err != nil {
		return source.Delivery{}, err
	}
	// Knative takes a body in the reply for another event, and fails if it is none.
	return source.Delivery{Events: events, Reply: source.Reply{Body: []byte{}}}, nil
}

// handshake agrees to receive events. It asks for no token, which some
// senders add to deliveries only, and it grants nothing: those still need one.
func (c *cloudEvents) handshake(r *source.Request) (source.Delivery, error) {
	header := http.Header{"Allow": {"POST, OPTIONS"}}
	if origin := r.Header.Get("WebHook-Request-Origin"); origin != "" {
		if len(c.origins) > 0 && !slices.ContainsFunc(c.origins, func(o string) bool { return o == "*" || strings.EqualFold(o, origin) }) {
			return source.Delivery{}, source.Unverified("the WebHook-Request-Origin is not listed; add it to the source's origins")
		}
		header.Set("WebHook-Allowed-Origin", origin)
		header.Set("WebHook-Allowed-Rate", "*")
	}
	return source.Delivery{Reply: source.Reply{Header: header}}, nil
}

func batchedEvents(r *source.Request) ([]source.Event, error) {
	p := eventrow.JSONPayload(r.Body)
	if p.Broken || !jsonwalk.IsArray(p.Bytes) {
		return nil, source.Malformed("a batch of CloudEvents must be a JSON array")
	}
	var events []source.Event
	for i, element := range jsonwalk.Elements(p.Bytes) {
		event, err := structuredEvent(r, element)
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", i, err)
		}
		events = append(events, event)
	}
	return events, nil
}

func structuredEvents(r *source.Request) ([]source.Event, error) {
	p := eventrow.JSONPayload(r.Body)
	if p.Broken {
		return nil, source.Malformed("the body is not JSON, the only format of structured CloudEvents that is supported")
	}
	event, err := structuredEvent(r, p.Bytes)
	return []source.Event{event}, err
}

func structuredEvent(r *source.Request, event []byte) (source.Event, error) {
	data, encoded := eventrow.Payload{Bytes: jsonwalk.Find(event, "data")}, jsonwalk.Find(event, "data_base64")
	if jsonwalk.IsAbsent(encoded) {
		return buildEvent(r, event, data)
	}
	if !jsonwalk.IsAbsent(data.Bytes) {
		return source.Event{}, source.Malformed("an event has data or data_base64, never both")
	}
	if err := r.Charge(2 * len(encoded)); err != nil {
		return source.Event{}, err
	}
	text := jsonwalk.TextOf(encoded)
	raw := auth.FromBase64(text)
	if !jsonwalk.IsString(encoded) || raw == nil {
		return source.Event{}, source.Malformed("data_base64 is not base64")
	}
	// The same data lands the same in every mode, though here it is bytes unless
	// the event says otherwise.
	data, err := dataPayload(r, raw, cmp.Or(jsonwalk.TextAt(event, "datacontenttype"), "application/octet-stream"))
	if err != nil {
		return source.Event{}, err
	}
	return buildEvent(r, event, data)
}

func binaryEvents(r *source.Request) ([]source.Event, error) {
	contentType := r.Header.Get("Content-Type")
	attributes := eventrow.NewObject(256)
	attributes.Label("datacontenttype", contentType)
	for _, key := range slices.Sorted(maps.Keys(r.Header)) {
		name, ok := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !ok {
			continue
		}
		value := headerValue(r.Header.Get(key))
		if !utf8.ValidString(value) {
			return nil, source.Malformed("a ce- header is not UTF-8 once it is percent-decoded")
		}
		attributes.Label(name, value)
	}
	data, err := dataPayload(r, r.Body, contentType)
	if err != nil {
		return nil, err
	}
	event, err := buildEvent(r, attributes.End(), data)
	return []source.Event{event}, err
}

// headerValue undoes double quotes, then one round of percent-encoding.
func headerValue(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		var plain strings.Builder
		for i := 1; i < len(value)-1; i++ {
			if value[i] == '\\' && i < len(value)-2 {
				i++
			}
			plain.WriteByte(value[i])
		}
		value = plain.String()
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value // not every SDK encodes, so "100%" stands for itself
}

func dataPayload(r *source.Request, data []byte, contentType string) (eventrow.Payload, error) {
	if len(data) == 0 {
		return eventrow.Payload{}, nil
	}
	media := eventrow.MediaType(contentType)
	declared := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
	// A form's type is what curl sends when it is told nothing.
	if declared || media == "" || media == eventrow.FormType {
		if p := eventrow.JSONPayload(data); declared || !p.Broken {
			return p, nil
		}
	}
	return eventrow.OpaquePayload(r, data, media)
}

// buildEvent builds the row of an event whose attributes are a valid object.
func buildEvent(r *source.Request, attributes []byte, data eventrow.Payload) (source.Event, error) {
	for _, name := range [...]string{"id", "source", "specversion", "type"} {
		if jsonwalk.TextAt(attributes, name) == "" {
			return source.Event{}, source.Malformed("the attribute %[1]s is missing; send it in the header ce-%[1]s, or in a body of type application/cloudevents+json", name)
		}
	}
	described := len(attributes) - len(jsonwalk.Find(attributes, "data"))
	size := 2*eventrow.Overhead + described + len(data.Bytes)
	if err := r.Charge(size + 2*described); err != nil {
		return source.Event{}, err
	}
	extensions := eventrow.NewObject(64)
	for key, value := range jsonwalk.Members(attributes) {
		switch jsonwalk.TextOf(key) {
		case "id", "type", "time", "source", "subject", "specversion", "datacontenttype", "dataschema":
		case "data", "data_base64":
		default:
			extensions.Member(key, value)
		}
	}
	id, origin := jsonwalk.TextAt(attributes, "id"), jsonwalk.TextAt(attributes, "source")

	row := eventrow.NewObject(size)
	row.Label("ID", id)
	row.Label("TYPE", jsonwalk.TextAt(attributes, "type"))
	row.Time("OCCURRED_AT", eventrow.TimeOf(r.Now, jsonwalk.TextAt(attributes, "time")))
	row.Label("SOURCE", origin)
	row.Label("SUBJECT", jsonwalk.TextAt(attributes, "subject"))
	row.Label("SPEC_VERSION", jsonwalk.TextAt(attributes, "specversion"))
	row.Label("DATA_CONTENT_TYPE", jsonwalk.TextAt(attributes, "datacontenttype"))
	row.Label("DATA_SCHEMA", jsonwalk.TextAt(attributes, "dataschema"))
	if len(extensions) > 1 {
		row.Value("EXTENSIONS", extensions.End())
	}
	row.Payload(data)
	return row.Event(eventrow.Scoped(origin, id)), nil
}

// Copies lists the parts of an event that its row has under another name.
func Copies(source.Settings) []row.Copy {
	return []row.Copy{{From: "data", To: "PAYLOAD", Moved: true}, {To: "EXTENSIONS", Moved: true}}
}
