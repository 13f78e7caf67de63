// Package segment speaks Segment's HTTP tracking API. It knows nothing of what
// becomes of its rows.
package segment

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
	"github.com/snowgate/snowgate/internal/table"
)

// segment speaks Segment's HTTP tracking API.
type segment struct {
	writeKeys eventrow.Secrets
	keys      auth.Tokens
	origins   []string
	address   *url.URL // nil unless the settings give it
	clientIP  bool
	placer    source.Placer // nil in the default layout
}

// New returns a source for Segment's SDKs.
func New(s source.Settings) (source.Source, error) {
	if err := source.Required("write_key", s.WriteKeys, "the key that the app's SDK sends"); err != nil {
		return nil, err
	}
	placer, err := parseLayout(s)
	if err != nil {
		return nil, err
	}
	src := &segment{writeKeys: eventrow.NewSecrets(s.WriteKeys), keys: auth.NewTokens(s.WriteKeys), clientIP: s.ClientIP, placer: placer}
	if s.URL != "" {
		address, err := parseURL(s.URL)
		if err != nil {
			return nil, err
		}
		src.address = address
	}
	for _, text := range s.Origins {
		origin, err := parseOrigin(text)
		if err != nil {
			return nil, err
		}
		src.origins = append(src.origins, origin)
	}
	return src, nil
}

func (s *segment) Columns() table.Schema {
	return slices.Concat(
		eventrow.Columns(table.Varchar, "ID", "TYPE"),
		eventrow.Columns(table.TimestampLTZ, "OCCURRED_AT"),
		eventrow.Columns(table.Varchar, "MESSAGE_ID", "EVENT", "NAME", "CATEGORY", "USER_ID", "ANONYMOUS_ID", "GROUP_ID", "PREVIOUS_ID"),
		eventrow.Columns(table.Variant, "PROPERTIES", "TRAITS", "CONTEXT", "INTEGRATIONS"),
		eventrow.Columns(table.TimestampLTZ, "TIMESTAMP", "ORIGINAL_TIMESTAMP", "SENT_AT", "RECEIVED_AT"),
		eventrow.Columns(table.Variant, "PAYLOAD"),
	)
}

func (s *segment) Receive(r *source.Request) (source.Delivery, error) {
	if r.Method == http.MethodOptions {
		return s.preflight(r)
	}
	text := eventrow.Trim(r.Body)
	var body call
	body.read(text)
	if !s.hasKeyInHeader(r) && !s.keys.Holds(writeKeyIn(&body)) {
		return source.Delivery{}, source.Unverified("the write key is missing or wrong; send it as writeKey in the body, or as the basic-auth user name")
	}
	if !jsonwalk.IsObject(text) || !jsonwalk.Valid(text) {
		return source.Delivery{}, source.Malformed("the body is not a JSON object")
	}
	events, err := s.events(r, &body)
	if err != nil {
		return source.Delivery{}, err
	}
	header := http.Header{}
	if s.allowsOrigin(r) {
		header = CORSHeader([]source.Source{s}, r)
	}
	header.Set("Content-Type", "application/json")
	return source.Delivery{Events: events, Placer: s.placer, Reply: source.Reply{Header: header, Body: []byte(`{"success":true}`)}}, nil
}

// removeKeys leaves no write key in the parts of a valid body that reach its rows.
func (s *segment) removeKeys(r *source.Request, parts ...*[]byte) error {
	for _, part := range parts {
		text := *part
		if err := r.Charge(len(text)); err != nil {
			return err
		}
		// Most SDKs put no key among their events, and a search costs far less than a walk.
		if bytes.Contains(text, []byte("writeKey")) || bytes.Contains(text, []byte(`\u`)) {
			text = jsonwalk.Without(text, func(key []byte, _ int) bool { return jsonwalk.KeyIs(key, "writeKey") })
		}
		hidden, err := s.writeKeys.Hide(r, text)
		if err != nil {
			return err
		}
		if len(hidden) != len(text) && !jsonwalk.Valid(hidden) {
			return source.Malformed("the write key stands outside a string; send it as writeKey only")
		}
		*part = hidden
	}
	return nil
}

// callOf returns the call that a path names, "batch", or "" if the path is
// the source's own.
func callOf(urlPath string) string {
	dir, last := path.Split(strings.TrimSuffix(urlPath, "/"))
	if !strings.HasSuffix(dir, "/v1/") {
		return ""
	}
	for _, call := range calls() {
		if last == call || last == call[:1] {
			return call
		}
	}
	return "batch"
}

func (s *segment) events(r *source.Request, body *call) ([]source.Event, error) {
	retries, _ := strconv.Atoi(r.Header.Get("X-Retry-Count")) // 0 without the header
	b := batch{isWarehouse: s.placer != nil, isRetry: retries != 0}
	if s.clientIP && r.ClientIP.IsValid() {
		observed := eventrow.NewObject(64)
		observed.Label("ip", r.ClientIP.String())
		b.observed = observed.End()
	}
	var c call
	if kind := callOf(r.Path); kind != "batch" && (kind != "" || body.batch == nil) {
		if err := s.removeKeys(r, &body.text); err != nil {
			return nil, err
		}
		b.kind = kind
		c.read(body.text)
		event, err := b.event(r, &c)
		return []source.Event{event}, err
	}
	if !jsonwalk.IsArray(body.batch) {
		return nil, source.Malformed(`a batch needs its events in an array named "batch"`)
	}
	if err := s.removeKeys(r, &body.batch, &body.context, &body.integrations, &body.sentAt); err != nil {
		return nil, err
	}
	b.context = body.context
	b.integrations = body.integrations
	b.sentAt = timeOf(body.sentAt)
	var events []source.Event
	for i := jsonwalk.SkipSpace(body.batch, 1); body.batch[i] != ']'; i = jsonwalk.NextItem(body.batch, i) {
		c.read(body.batch[i:])
		i += len(c.text)
		event, err := b.event(r, &c)
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// A batch is what the events of one request have in common.
type batch struct {
	kind                  string // of call, if the path names one
	context, integrations []byte
	observed              []byte // the context that the gateway adds
	sentAt                time.Time
	isWarehouse, isRetry  bool
}

// event keeps what Segment would drop without a word, such as a call that names
// no user: an SDK reads no errors, so the table is the only place to see it.
func (b *batch) event(r *source.Request, c *call) (source.Event, error) {
	if !jsonwalk.IsObject(c.text) {
		return source.Event{Row: c.text}, r.Charge(eventrow.Overhead) // to be rejected, and kept
	}
	// The row holds the merged event twice, in columns and in PAYLOAD, and its id
	// twice more. Merging takes three further copies.
	id := jsonwalk.TextOf(c.messageID)
	merged := len(c.text) + len(b.context) + len(b.integrations) + len(b.observed)
	size := 3*eventrow.Overhead + 2*merged + eventrow.QuotedSize(id)
	if err := r.Charge(size + 3*merged + len(id)); err != nil {
		return source.Event{}, err
	}
	c.addDefaults("context", &c.context, b.context)
	c.addDefaults("context", &c.context, b.observed)
	c.addDefaults("integrations", &c.integrations, b.integrations)
	if id == "" {
		c.messageID = strconv.AppendQuote(nil, uuid.NewString())
	}
	if b.kind != "" {
		c.kind = strconv.AppendQuote(nil, b.kind)
	}
	times := b.timesOf(c, r.Now)
	if b.isWarehouse {
		return source.Event{Row: warehouseRow(c, times, size-merged), ID: id}, nil
	}
	return source.Event{Row: defaultRow(c, times, size), ID: id}, nil
}

// defaultRow returns a call's row in the table of all calls.
func defaultRow(c *call, times eventTimes, size int) []byte {
	row := eventrow.NewObject(size)
	row.LabelOf("ID", c.messageID)
	row.LabelOf("TYPE", c.kind)
	row.Time("OCCURRED_AT", times.occurred)
	row.LabelOf("MESSAGE_ID", c.messageID)
	row.LabelOf("EVENT", c.event)
	row.LabelOf("NAME", c.name)
	row.LabelOf("CATEGORY", c.category)
	row.LabelOf("USER_ID", c.userID)
	row.LabelOf("ANONYMOUS_ID", c.anonymousID)
	row.LabelOf("GROUP_ID", c.groupID)
	row.LabelOf("PREVIOUS_ID", c.previousID)
	row.Value("PROPERTIES", c.properties)
	row.Value("TRAITS", c.traits)
	row.Value("CONTEXT", c.context)
	row.Value("INTEGRATIONS", c.integrations)
	row.Time("TIMESTAMP", times.occurred)
	row.Time("ORIGINAL_TIMESTAMP", times.original)
	row.Time("SENT_AT", times.sent)
	row.Time("RECEIVED_AT", times.received)
	row.Value("PAYLOAD", c.text)
	return row.Row()
}

// Copies lists the parts of an event that its row has under another name.
func Copies(source.Settings) []row.Copy {
	return []row.Copy{
		{From: "messageId", To: "ID"}, {From: "ID", To: "MESSAGE_ID"}, {From: "ID", To: "PAYLOAD.messageId"},
		// An SDK sends a user's traits with identify, and in the context of other calls.
		{From: "traits", To: "CONTEXT.traits"}, {From: "traits", To: "PAYLOAD.context.traits"},
	}
}
