package eventrow

import (
	"bytes"
	"fmt"
	"net/url"
	"regexp"

	"github.com/snowgate/snowgate/internal/source"
)

// shortestSecret is the length below which a secret may be an ordinary word of an event.
const shortestSecret = 16

// Secrets finds a source's secrets where a sender has echoed them.
type Secrets []secret

type secret struct {
	spellings *regexp.Regexp
	plain     []byte // is in every spelling, and far cheaper to search for
}

// NewSecrets leaves out those that are too short to be told from other text.
func NewSecrets(texts []string) Secrets {
	var secrets Secrets
	for _, text := range texts {
		if len(text) >= shortestSecret {
			secrets = append(secrets, newSecret(text))
		}
	}
	return secrets
}

// newSecret allows for escapes, since encoders differ in which characters they escape.
// None escapes an ASCII letter or digit.
func newSecret(text string) secret {
	escapable := regexp.MustCompile(`[^0-9A-Za-z]`)
	valid := string([]rune(text)) // A pattern must be UTF-8, and U+FFFD matches any byte that is not.
	s := secret{spellings: regexp.MustCompile(escapable.ReplaceAllStringFunc(valid, spellingsOf))}
	for _, run := range escapable.Split(text, -1) {
		if len(run) > len(s.plain) {
			s.plain = []byte(run)
		}
	}
	return s
}

// spellingsOf returns a pattern for one character: as a form, a URL or JSON escapes it, or as it is.
func spellingsOf(char string) string {
	code := []rune(char)[0]
	return fmt.Sprintf(`(?i:%%%02x|%s|\\u%04x|\\?%s)`, code, regexp.QuoteMeta(url.QueryEscape(char)), code, regexp.QuoteMeta(char))
}

// Hide replaces each secret in a text.
func (secrets Secrets) Hide(r *source.Request, text []byte) ([]byte, error) {
	for _, s := range secrets {
		if !bytes.Contains(text, s.plain) || !s.spellings.Match(text) {
			continue
		}
		if err := r.Charge(len(text)); err != nil {
			return nil, err
		}
		text = s.spellings.ReplaceAllLiteral(text, []byte("[secret]"))
	}
	return text, nil
}

// WithoutSecrets returns the request with a body that Hide has been through. That
// comes before the body is validated, so nothing changes it afterwards.
func WithoutSecrets(r *source.Request, secrets Secrets) (*source.Request, error) {
	clean := *r
	var err error
	clean.Body, err = secrets.Hide(r, r.Body)
	return &clean, err
}
