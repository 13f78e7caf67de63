// Package webhook receives signed webhooks, with a constructor for each sender. It
// knows nothing of what becomes of their rows.
package webhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
	"github.com/snowgate/snowgate/internal/table"
)

// A webhook is a Source made of what differs between senders.
type webhook struct {
	secrets  eventrow.Secrets
	verify   func(*source.Request) error
	read     bodyReader
	describe func(r *source.Request, event []byte) eventInfo // event is nil if it is broken

	// The rest is optional.
	headers    []string                                // that verify needs
	eventsPath []string                                // to the list of events
	ndjson     bool                                    // the sender may send an event to a line
	timeInBody bool                                    // verify must see the plain body
	redact     func(eventrow.Payload) eventrow.Payload // removes credentials from one event
	reply      func() source.Reply
}

// eventInfo is what a sender says about one event. Any may be empty.
type eventInfo struct {
	id       string // the event's own
	delivery string // the request's id, which stands in for it
	scope    string // within which the id is unique
	kind     string
	time     string
}

// withSecret completes the webhook of a sender that signs with the source's secret.
// what says where its user finds that.
func withSecret(s source.Settings, what string, w *webhook) (source.Source, error) {
	if err := source.Required("secret", s.Secrets, what); err != nil {
		return nil, err
	}
	w.secrets = eventrow.NewSecrets(s.Secrets)
	return w, nil
}

func (w *webhook) Columns() table.Schema {
	return slices.Concat(
		eventrow.Columns(table.Varchar, "ID", "TYPE"),
		eventrow.Columns(table.TimestampLTZ, "OCCURRED_AT"),
		eventrow.Columns(table.Variant, "PAYLOAD"),
	)
}

func (w *webhook) Receive(r *source.Request) (source.Delivery, error) {
	err := w.authenticate(r)
	if err != nil && r.Encoded != nil && !w.timeInBody {
		// Some senders sign before they compress, and some after.
		sent := *r
		sent.Body = r.Encoded
		if w.authenticate(&sent) == nil {
			err = nil
		}
	}
	if err != nil {
		return source.Delivery{}, err
	}
	return w.decode(r)
}

func (w *webhook) authenticate(r *source.Request) error {
	for _, name := range w.headers {
		if r.Header.Get(name) == "" {
			return missingHeader(name)
		}
	}
	return w.verify(r)
}

func (w *webhook) decode(r *source.Request) (source.Delivery, error) {
	r, err := eventrow.WithoutSecrets(r, w.secrets)
	if err != nil {
		return source.Delivery{}, err
	}
	var d source.Delivery
	if w.reply != nil {
		d.Reply = w.reply()
	}
	err = w.split(r, func(p eventrow.Payload, suffix string) error {
		event, err := w.event(r, p, suffix)
		d.Events = append(d.Events, event)
		return err
	})
	if err != nil {
		return source.Delivery{}, err
	}
	return d, nil
}

// split passes on each event of a body, with a suffix that makes the request's
// id the event's own.
func (w *webhook) split(r *source.Request, each func(p eventrow.Payload, suffix string) error) error {
	if w.ndjson && isNDJSON(r.Header) {
		for line := range bytes.Lines(r.Body) {
			if line = eventrow.Trim(line); len(line) > 0 {
				if err := w.splitList(eventrow.JSONPayload(line), each); err != nil {
					return err
				}
			}
		}
		return nil
	}
	p, err := w.read(r)
	if err != nil {
		return err
	}
	return w.splitList(p, each)
}

func (w *webhook) splitList(p eventrow.Payload, each func(p eventrow.Payload, suffix string) error) error {
	if p.Broken {
		return each(p, "")
	}
	// A body without the list is kept whole: it may be a ping, or the path wrong.
	if list := jsonwalk.Find(p.Bytes, w.eventsPath...); jsonwalk.IsArray(list) || jsonwalk.IsObject(list) {
		p.Bytes = list
	}
	if !jsonwalk.IsArray(p.Bytes) {
		return each(p, "")
	}
	for i, element := range jsonwalk.Elements(p.Bytes) {
		if err := each(eventrow.Payload{Bytes: element}, "#"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	return nil
}

func (w *webhook) event(r *source.Request, p eventrow.Payload, suffix string) (source.Event, error) {
	if w.redact != nil {
		if err := r.Charge(len(p.Bytes)); err != nil {
			return source.Event{}, err
		}
		p = w.redact(p)
	}
	var readable []byte
	if !p.Broken {
		readable = p.Bytes
	}
	f := w.describe(r, readable)
	if f.delivery != "" {
		f.id = cmp.Or(f.id, f.delivery+suffix)
	}
	size := eventrow.Overhead + eventrow.QuotedSize(f.id) + eventrow.QuotedSize(f.kind) + len(p.Bytes)
	if err := r.Charge(size + len(f.scope) + len(f.id)); err != nil {
		return source.Event{}, err
	}
	row := eventrow.NewObject(size)
	row.Label("ID", f.id)
	row.Label("TYPE", f.kind)
	row.Time("OCCURRED_AT", eventrow.TimeOf(r.Now, f.time))
	row.Payload(p)
	return row.Event(eventrow.Scoped(f.scope, f.id)), nil
}

// contentDigest is the same for two events with the same members, in any order,
// apart from those that are ignored.
func contentDigest(event []byte, ignored ...string) string {
	parts := [][]byte{event}
	if jsonwalk.IsObject(event) {
		parts = nil
	}
	for key, value := range jsonwalk.Members(event) {
		if !slices.Contains(ignored, jsonwalk.TextOf(key)) {
			parts = append(parts, slices.Concat(key, value))
		}
	}
	slices.SortFunc(parts, bytes.Compare)
	sum := sha256.Sum256(bytes.Join(parts, []byte(",")))
	return hex.EncodeToString(sum[:])
}
