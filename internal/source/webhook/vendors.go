package webhook

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
)

// The senders of this file sign with HMAC-SHA256, and differ only in what they sign
// and in where an event has its id, type and time.

// NewGitHub returns a source for GitHub's webhooks.
func NewGitHub(s source.Settings) (source.Source, error) {
	mac := signer{sha256.New, s.Secrets}
	const header = "X-Hub-Signature-256"
	return withSecret(s, "the secret in the webhook's settings", &webhook{
		read:    readFormOr(readJSON),
		headers: []string{header},
		verify: func(r *source.Request) error {
			return mac.check(fromHex(auth.After(r.Header.Get(header), "sha256=")), r.Body)
		},
		// No field holds the event's time in every type of payload.
		describe: func(r *source.Request, _ []byte) eventInfo {
			return eventInfo{delivery: r.Header.Get("X-GitHub-Delivery"), kind: r.Header.Get("X-GitHub-Event")}
		},
	})
}

// NewStripe returns a source for Stripe's webhooks.
func NewStripe(s source.Settings) (source.Source, error) {
	// The key is the whole text: Stripe's whsec_ is not that of Standard Webhooks.
	mac := signer{sha256.New, s.Secrets}
	const header = "Stripe-Signature"
	maxAge := window{width: cmp.Or(s.Tolerance, 5*time.Minute), pastOnly: true}
	return withSecret(s, "the endpoint's signing secret, whsec_ included", &webhook{
		read:    readJSON,
		headers: []string{header},
		verify: func(r *source.Request) error {
			var stamp string
			var signatures [][]byte
			for item := range strings.SplitSeq(r.Header.Get(header), ",") {
				switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
				case "t":
					stamp = value
				case "v1":
					signatures = append(signatures, fromHex(value))
				}
			}
			if !mac.signed(signatures, []byte(stamp+"."), r.Body) {
				return mismatch("secret")
			}
			return maxAge.check(r.Now, unixTime(stamp, time.Second))
		},
		describe: func(_ *source.Request, event []byte) eventInfo {
			return eventInfo{id: jsonwalk.TextAt(event, "id"), kind: jsonwalk.TextAt(event, "type"), time: jsonwalk.TextAt(event, "created")}
		},
	})
}

// NewShopify returns a source for Shopify's webhooks.
func NewShopify(s source.Settings) (source.Source, error) {
	mac := signer{sha256.New, s.Secrets}
	return withSecret(s, "the app's client secret, or the key shown below a store's webhooks", &webhook{
		read: readAny,
		verify: func(r *source.Request) error {
			signature := shopifyHeader(r, "Hmac-Sha256")
			if signature == "" {
				return missingHeader("X-Shopify-Hmac-Sha256")
			}
			return mac.check(auth.FromBase64(signature), r.Body)
		},
		describe: describeShopify,
	})
}

// describeShopify goes by Webhook-Id, which only a retry repeats. Event-Id is
// shared by all deliveries that one action in a shop causes, so where it stands
// in, the body must be the same too.
func describeShopify(r *source.Request, event []byte) eventInfo {
	topic := shopifyHeader(r, "Topic")
	f := eventInfo{
		delivery: shopifyHeader(r, "Webhook-Id"),
		scope:    strings.Join([]string{shopifyHeader(r, "Shop-Domain"), topic, shopifyHeader(r, "Action"), shopifyHeader(r, "Resource-Id")}, " "),
		kind:     topic,
		time:     shopifyHeader(r, "Triggered-At"),
	}
	if f.delivery == "" {
		f.delivery = shopifyHeader(r, "Event-Id")
		f.scope += contentDigest(event)
	}
	return f
}

// shopifyHeader also reads the names of Shopify's newer deliveries, without X-.
func shopifyHeader(r *source.Request, name string) string {
	return cmp.Or(r.Header.Get("X-Shopify-"+name), r.Header.Get("Shopify-"+name))
}

// NewLinear returns a source for Linear's webhooks.
func NewLinear(s source.Settings) (source.Source, error) {
	mac := signer{sha256.New, s.Secrets}
	const header = "Linear-Signature"
	// A retry has the time of the first attempt, and the last comes after 7 hours.
	maxAge := window{width: cmp.Or(s.Tolerance, 8*time.Hour)}
	return withSecret(s, "the webhook's signing secret", &webhook{
		read:       readJSON,
		timeInBody: true,
		headers:    []string{header},
		verify: func(r *source.Request) error {
			if err := mac.check(fromHex(r.Header.Get(header)), r.Body); err != nil {
				return err
			}
			// The time is the body's, since the header Linear-Timestamp is not signed.
			// A broken body has none, and can become a dead letter but never a row.
			body := eventrow.JSONPayload(r.Body)
			if body.Broken {
				return nil
			}
			return maxAge.check(r.Now, unixTime(jsonwalk.TextAt(body.Bytes, "webhookTimestamp"), time.Millisecond))
		},
		// webhookId names the subscription, not the event.
		describe: func(r *source.Request, event []byte) eventInfo {
			return eventInfo{
				delivery: r.Header.Get("Linear-Delivery"),
				kind:     cmp.Or(jsonwalk.TextAt(event, "type"), r.Header.Get("Linear-Event")),
				time:     jsonwalk.FirstText(event, "createdAt", "webhookTimestamp"),
			}
		},
	})
}

// NewZendesk returns a source for Zendesk's webhooks.
func NewZendesk(s source.Settings) (source.Source, error) {
	mac := signer{sha256.New, s.Secrets}
	const signatureHeader, timeHeader = "X-Zendesk-Webhook-Signature", "X-Zendesk-Webhook-Signature-Timestamp"
	// No window by default: Zendesk names none, and soon gives up on a refusal.
	maxAge := window{width: s.Tolerance}
	return withSecret(s, "the webhook's signing secret", &webhook{
		read:     readAny,
		describe: describeZendesk,
		headers:  []string{signatureHeader, timeHeader},
		verify: func(r *source.Request) error {
			stamp := r.Header.Get(timeHeader)
			if err := mac.check(auth.FromBase64(r.Header.Get(signatureHeader)), []byte(stamp), r.Body); err != nil {
				return err
			}
			return maxAge.check(r.Now, eventrow.ParseTime(stamp))
		},
	})
}

// describeZendesk trusts "id" in Zendesk's own events only. A trigger's body is
// written by its user, and an id there is likely a ticket's.
func describeZendesk(r *source.Request, event []byte) eventInfo {
	f := eventInfo{
		delivery: r.Header.Get("X-Zendesk-Webhook-Invocation-Id"),
		kind:     jsonwalk.TextAt(event, "type"),
		time:     jsonwalk.TextAt(event, "time"),
	}
	if strings.HasPrefix(f.kind, "zen:") || jsonwalk.Find(event, "zendesk_event_version") != nil {
		f.id = jsonwalk.TextAt(event, "id")
	}
	return f
}

// NewHubSpot returns a source for HubSpot's webhooks.
func NewHubSpot(s source.Settings) (source.Source, error) {
	if err := source.Required("secret", s.Secrets, "the app's client secret"); err != nil {
		return nil, err
	}
	mac := signer{sha256.New, s.Secrets}
	address, err := newPublicURL(s.URL, "HubSpot")
	if err != nil {
		return nil, err
	}
	// The older signatures come along, and are passed over: they cover no time,
	// so to accept one would undo the window.
	const signatureHeader, timeHeader = "X-HubSpot-Signature-v3", "X-HubSpot-Request-Timestamp"
	maxAge := window{width: cmp.Or(s.Tolerance, 5*time.Minute), pastOnly: true}
	// HubSpot decodes these escapes before it signs, and no others.
	unescape := strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
		"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")
	return &webhook{
		secrets:  eventrow.NewSecrets(s.Secrets),
		read:     readJSON,
		describe: describeHubSpot,
		headers:  []string{signatureHeader, timeHeader},
		verify: func(r *source.Request) error {
			stamp, signature := r.Header.Get(timeHeader), auth.FromBase64(r.Header.Get(signatureHeader))
			if !mac.signed([][]byte{signature}, []byte(r.Method+unescape.Replace(address.requestURL(r))), r.Body, []byte(stamp)) {
				return mismatch("secret and url")
			}
			return maxAge.check(r.Now, unixTime(stamp, time.Millisecond))
		},
	}, nil
}

// describeHubSpot takes an event for a repeat only if all but its attemptNumber
// is the same. eventId is not unique, and the fields that tell two events apart
// depend on their type.
func describeHubSpot(_ *source.Request, event []byte) eventInfo {
	f := eventInfo{kind: jsonwalk.FirstText(event, "subscriptionType", "eventType"), time: jsonwalk.TextAt(event, "occurredAt")}
	eventID := jsonwalk.TextAt(event, "eventId")
	if eventID == "" {
		return f
	}
	parts := []string{jsonwalk.TextAt(event, "portalId"), jsonwalk.TextAt(event, "subscriptionId"), eventID, jsonwalk.TextAt(event, "objectId"), f.time}
	for _, key := range hubSpotAssociation() {
		if text := jsonwalk.TextAt(event, key); text != "" {
			parts = append(parts, text)
		}
	}
	f.id = strings.Join(parts, ":")
	f.scope = contentDigest(event, "attemptNumber")
	return f
}

// hubSpotAssociation lists what an association's event has in place of objectId.
func hubSpotAssociation() []string {
	return []string{"fromObjectId", "toObjectId", "associationType", "associationTypeId"}
}
