package webhook

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // some tools sign with HMAC-SHA1, which SHA-1's collisions do not break
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"regexp"
	"strings"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
)

// newGeneric builds the webhook of a tool that has no type of its own, and whose
// events the settings describe. No path has a default: an "id" that turned out
// to be an order's would make every later event of that order a duplicate.
func newGeneric(s source.Settings, verify func(*source.Request) error, headers ...string) (source.Source, error) {
	var events, id, kind, time []string
	for _, p := range []struct {
		setting, text string
		steps         *[]string
	}{
		{"events_path", s.EventsPath, &events},
		{"id_path", s.IDPath, &id},
		{"type_path", s.TypePath, &kind},
		{"time_path", s.TimePath, &time},
	} {
		if p.text == "" {
			continue
		}
		if *p.steps = parsePath(p.text); *p.steps == nil {
			return nil, source.BadSetting(p.setting, "%q is not a path; join keys with dots, as in data.items[0].id", p.text)
		}
	}
	at := func(event []byte, path []string) string {
		if path == nil {
			return ""
		}
		return jsonwalk.TextAt(event, path...)
	}
	return &webhook{
		secrets:    eventrow.NewSecrets(s.Secrets),
		headers:    headers,
		verify:     verify,
		read:       readAny,
		eventsPath: events,
		ndjson:     true,
		describe: func(_ *source.Request, event []byte) eventInfo {
			return eventInfo{id: at(event, id), kind: at(event, kind), time: at(event, time)}
		},
	}, nil
}

// parsePath reads a.b, a[0], a.0, a."b.c" and a["b.c"], or returns nil.
func parsePath(text string) (steps []string) {
	const quoted = `"(?:[^"]|"")*"`
	step := regexp.MustCompile(`^(?:\.([^.\[\]"*]+|` + quoted + `)|\[(\d+|` + quoted + `)\])`)
	if text = strings.TrimPrefix(text, "$."); !strings.HasPrefix(text, "[") {
		text = "." + text
	}
	for text != "" {
		m := step.FindStringSubmatch(text)
		if m == nil {
			return nil
		}
		key := m[1] + m[2]
		if key[0] == '"' {
			key = strings.ReplaceAll(key[1:len(key)-1], `""`, `"`)
		}
		steps, text = append(steps, key), text[len(m[0]):]
	}
	return steps
}

// NewToken returns a source for any sender that presents a shared secret.
func NewToken(s source.Settings) (source.Source, error) {
	verify, err := auth.TokenVerifier(s)
	if err != nil {
		return nil, err
	}
	return newGeneric(s, verify)
}

// NewHMAC returns a source for any sender that signs its body with an HMAC.
func NewHMAC(s source.Settings) (source.Source, error) {
	algorithm := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(cmp.Or(s.Algorithm, "sha256")), "-", ""), "hmac")
	newHash, ok := map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New}[algorithm]
	if !ok {
		return nil, source.BadSetting("algorithm", "%q is not supported; use sha256, sha1, sha384 or sha512", s.Algorithm)
	}
	decode, ok := map[string]func(string) []byte{"": fromHex, "hex": fromHex, "base64": auth.FromBase64, "base64url": auth.FromBase64}[strings.ToLower(s.Encoding)]
	if !ok {
		return nil, source.BadSetting("encoding", "%q is not supported; use hex or base64", s.Encoding)
	}
	header := cmp.Or(s.Header, "X-Signature")
	if err := auth.CheckHeaderName(header); err != nil {
		return nil, err
	}
	if err := source.Required("secret", s.Secrets, "the key that the sender signs with"); err != nil {
		return nil, err
	}
	return newGeneric(s, func(r *source.Request) error {
		signature := strings.TrimPrefix(r.Header.Get(header), algorithm+"=")
		if s.Prefix != "" {
			signature = strings.TrimSpace(auth.After(r.Header.Get(header), s.Prefix))
		}
		return signer{newHash, s.Secrets}.check(decode(signature), r.Body)
	}, header)
}
