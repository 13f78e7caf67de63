package webhook

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Twilio signs with HMAC-SHA1, which SHA-1's collisions do not break
	"crypto/sha256"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
)

const twilioHeader = "X-Twilio-Signature"

// NewTwilio returns a source for Twilio's webhooks.
func NewTwilio(s source.Settings) (source.Source, error) {
	if err := source.Required("secret", s.Secrets, "the account's auth token"); err != nil {
		return nil, err
	}
	mac := signer{sha1.New, s.Secrets}
	address, err := newPublicURL(s.URL, "Twilio")
	if err != nil {
		return nil, err
	}
	return &webhook{
		secrets: eventrow.NewSecrets(s.Secrets),
		headers: []string{twilioHeader},
		verify:  func(r *source.Request) error { return verifyTwilio(r, mac, address) },
		read: func(r *source.Request) (eventrow.Payload, error) {
			// The body is read as what it was verified as, whatever its Content-Type.
			if twilioDigest(r) != "" {
				return readJSON(r)
			}
			return eventrow.ReadForm(r)
		},
		describe: describeTwilio,
		// Hooks for messages and calls take their reply as instructions. This one has none.
		reply: func() source.Reply {
			return source.Reply{
				Header: http.Header{"Content-Type": {"text/xml; charset=utf-8"}},
				Body:   []byte(`<?xml version="1.0" encoding="UTF-8"?><Response/>`),
			}
		},
	}, nil
}

// twilioDigest returns the hash that stands for a JSON body in the signed URL.
func twilioDigest(r *source.Request) string {
	query, _ := eventrow.ParseForm([]byte(r.RawQuery))
	return query.Get("bodySHA256")
}

func verifyTwilio(r *source.Request, mac signer, address publicURL) error {
	if strings.Contains(r.Header.Get("X-Twilio-Webhooks-Signature-Settings"), "algorithm=HMAC_SHA256") {
		mac.hash = sha256.New
	}
	var fields []byte
	if digest := twilioDigest(r); digest != "" {
		if sum := sha256.Sum256(r.Body); !hmac.Equal(sum[:], fromHex(digest)) {
			return source.Unverified("the body does not match the URL's bodySHA256")
		}
	} else {
		form, ok := eventrow.ParseForm(r.Body)
		if !ok {
			return source.Unverified("the body is not a form, and the URL has no bodySHA256")
		}
		fields = twilioFields(form)
	}
	signature := [][]byte{auth.FromBase64(r.Header.Get(twilioHeader))}
	for _, address.host = range twilioHosts(address) {
		if mac.signed(signature, []byte(address.requestURL(r)), fields) {
			return nil
		}
	}
	return mismatch("secret and url")
}

// twilioFields sorts by name, and a repeated name's distinct values among themselves.
func twilioFields(form url.Values) []byte {
	var fields []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		slices.Sort(form[name])
		for _, value := range slices.Compact(form[name]) {
			fields = append(append(fields, name...), value...)
		}
	}
	return fields
}

// twilioHosts gives the host with and without its port: Twilio signs either.
func twilioHosts(u publicURL) []string {
	if port := (&url.URL{Host: u.host}).Port(); port != "" {
		return []string{u.host, strings.TrimSuffix(u.host, ":"+port)}
	}
	if u.scheme == "http" {
		return []string{u.host, u.host + ":80"}
	}
	return []string{u.host, u.host + ":443"}
}

// describeTwilio never takes MessageSid or CallSid for an id, since each status
// of a message repeats them. The names in lower case are those of Event Streams.
func describeTwilio(r *source.Request, event []byte) eventInfo {
	f := eventInfo{
		delivery: r.Header.Get("I-Twilio-Idempotency-Token"),
		kind:     jsonwalk.FirstText(event, "EventType", "StatusCallbackEvent", "MessageStatus", "SmsStatus", "CallStatus", "type"),
		time:     jsonwalk.FirstText(event, "Timestamp", "time"),
	}
	if jsonwalk.Find(event, "specversion") != nil {
		f.id = jsonwalk.TextAt(event, "id")
	}
	return f
}
