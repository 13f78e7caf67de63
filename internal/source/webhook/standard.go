package webhook

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/auth"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
)

// StandardKeys verify Standard Webhooks, which Svix sends under its own names.
type StandardKeys struct {
	mac    signer
	public []ed25519.PublicKey
	maxAge window
}

// NewStandard returns a source for Standard Webhooks.
func NewStandard(s source.Settings) (source.Source, error) {
	keys, err := NewStandardKeys(s)
	if err != nil {
		return nil, err
	}
	return &webhook{
		secrets: eventrow.NewSecrets(s.Secrets),
		read:    readAny,
		verify:  keys.Verify,
		describe: func(r *source.Request, event []byte) eventInfo {
			return eventInfo{
				delivery: StandardHeader(r, "id"),
				kind:     jsonwalk.FirstText(event, "type", "event_type", "eventType"),
				time:     jsonwalk.FirstText(event, "timestamp", "created_at"),
			}
		},
	}, nil
}

// NewStandardKeys reads a source's secrets and public keys.
func NewStandardKeys(s source.Settings) (*StandardKeys, error) {
	all := slices.Concat(s.Secrets, s.PublicKeys)
	if err := source.Required("secret", all, "the endpoint's signing secret (whsec_…) or public key (whpk_…)"); err != nil {
		return nil, err
	}
	k := &StandardKeys{mac: signer{hash: sha256.New}, maxAge: window{width: cmp.Or(s.Tolerance, 5*time.Minute)}}
	for i, text := range all {
		setting := "secret"
		if i >= len(s.Secrets) {
			setting = "public_key"
		}
		// A public key must never serve as an HMAC's key, or anyone could sign.
		if encoded, ok := strings.CutPrefix(text, "whpk_"); ok || setting == "public_key" {
			key := auth.FromBase64(encoded)
			if len(key) != ed25519.PublicKeySize {
				return nil, source.BadSetting(setting, "it is not an Ed25519 public key; copy the whole of it, whpk_ and 32 bytes in base64")
			}
			k.public = append(k.public, key)
			continue
		}
		key := auth.FromBase64(strings.TrimPrefix(text, "whsec_"))
		if len(key) == 0 || strings.HasPrefix(text, "whsk_") {
			return nil, source.BadSetting(setting, "it is not whsec_ followed by base64; copy the whole signing secret, or encode a plain one in base64")
		}
		k.mac.keys = append(k.mac.keys, string(key))
	}
	return k, nil
}

// StandardHeader returns the header webhook-NAME, or else svix-NAME.
func StandardHeader(r *source.Request, name string) string {
	return cmp.Or(r.Header.Get("webhook-"+name), r.Header.Get("svix-"+name))
}

// Verify checks a request's signature and its age.
func (k *StandardKeys) Verify(r *source.Request) error {
	for _, name := range [...]string{"id", "timestamp", "signature"} {
		if StandardHeader(r, name) == "" {
			return source.Unverified("the header webhook-%[1]s (or svix-%[1]s) is missing", name)
		}
	}
	var symmetric, asymmetric [][]byte
	for entry := range strings.FieldsSeq(StandardHeader(r, "signature")) {
		switch version, signature, _ := strings.Cut(entry, ","); version {
		case "v1":
			symmetric = append(symmetric, auth.FromBase64(signature))
		case "v1a":
			asymmetric = append(asymmetric, auth.FromBase64(signature))
		}
	}
	stamp := StandardHeader(r, "timestamp")
	head := []byte(StandardHeader(r, "id") + "." + stamp + ".")
	if !k.mac.signed(symmetric, head, r.Body) && !k.verifyPublicKey(asymmetric, head, r.Body) {
		return mismatch("secret")
	}
	return k.maxAge.check(r.Now, unixTime(stamp, time.Second))
}

func (k *StandardKeys) verifyPublicKey(signatures [][]byte, head, body []byte) bool {
	if len(k.public) == 0 || len(signatures) == 0 {
		return false
	}
	// Each try hashes the whole body, so an unverified sender may ask for a few only.
	const most = 4
	message := slices.Concat(head, body)
	for _, signature := range signatures[:min(len(signatures), most)] {
		for _, key := range k.public {
			if ed25519.Verify(key, message, signature) {
				return true
			}
		}
	}
	return false
}
