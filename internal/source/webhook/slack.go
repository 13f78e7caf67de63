package webhook

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"regexp"
	"time"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
)

type slack struct{ webhook }

// NewSlack returns a source for Slack's webhooks.
func NewSlack(s source.Settings) (source.Source, error) {
	if err := source.Required("secret", s.Secrets, "the app's signing secret"); err != nil {
		return nil, err
	}
	mac := signer{sha256.New, s.Secrets}
	const signatureHeader, timeHeader = "X-Slack-Signature", "X-Slack-Request-Timestamp"
	maxAge := window{width: cmp.Or(s.Tolerance, 5*time.Minute)}
	return &slack{webhook{
		secrets:  eventrow.NewSecrets(s.Secrets),
		read:     readFormOr(eventrow.ReadForm),
		redact:   slackRedactor(),
		describe: describeSlack,
		headers:  []string{signatureHeader, timeHeader},
		verify: func(r *source.Request) error {
			stamp := r.Header.Get(timeHeader)
			if err := mac.check(fromHex(auth.After(r.Header.Get(signatureHeader), "v0=")), []byte("v0:"+stamp+":"), r.Body); err != nil {
				return err
			}
			return maxAge.check(r.Now, unixTime(stamp, time.Second))
		},
	}}, nil
}

func (s *slack) Receive(r *source.Request) (source.Delivery, error) {
	if isSSLCheck(r) {
		return source.Delivery{}, nil
	}
	if err := s.authenticate(r); err != nil {
		return source.Delivery{}, err
	}
	if doc := eventrow.Trim(r.Body); jsonwalk.TextAt(doc, "type") == "url_verification" && !eventrow.JSONPayload(doc).Broken {
		answer := eventrow.NewObject(len(doc))
		answer.Value("challenge", jsonwalk.Find(doc, "challenge"))
		return source.Delivery{Reply: source.Reply{Header: http.Header{"Content-Type": {"application/json"}}, Body: answer.End()}}, nil
	}
	d, err := s.decode(r)
	if isForm(r) {
		// Slack shows the reply to a command or an interaction to its user.
		d.Reply.Body = []byte{}
	}
	return d, err
}

// isSSLCheck recognises Slack's probe of the certificate, which is not signed.
func isSSLCheck(r *source.Request) bool {
	const longest = 1024
	if len(r.Body) > longest || !isForm(r) {
		return false
	}
	form, _ := eventrow.ParseForm(r.Body)
	return form.Get("ssl_check") == "1"
}

// describeSlack covers events, then interactions and slash commands.
func describeSlack(_ *source.Request, event []byte) eventInfo {
	return eventInfo{
		id:   jsonwalk.FirstText(event, "event_id", "trigger_id"),
		kind: cmp.Or(jsonwalk.TextAt(event, "event", "type"), jsonwalk.FirstText(event, "type", "command")),
		time: cmp.Or(jsonwalk.FirstText(event, "event_time", "action_ts"), jsonwalk.TextAt(event, "actions", "0", "action_ts")),
	}
}

// slackRedactor removes the app's verification token, and the bot token that
// comes with a workflow's steps.
func slackRedactor() func(eventrow.Payload) eventrow.Payload {
	inBrokenText := regexp.MustCompile(`(?i)(token(?:[\s"':=+\\]|%22|%3A|%20)+)[\w.-]+`)
	return func(p eventrow.Payload) eventrow.Payload {
		if p.Broken {
			p.Bytes = inBrokenText.ReplaceAll(p.Bytes, []byte("$1"))
			return p
		}
		p.Bytes = jsonwalk.Without(p.Bytes, func(key []byte, depth int) bool {
			return depth == 1 && jsonwalk.KeyIs(key, "token") || jsonwalk.KeyIs(key, "bot_access_token")
		})
		return p
	}
}
