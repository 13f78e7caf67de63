package kinds_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/source/internal/eventrow"
	"github.com/snowgate/snowgate/internal/source/sourcetest"
	"github.com/snowgate/snowgate/internal/table"
)

func TestBrokenBodyIsKeptAndCanNeverBecomeARow(t *testing.T) {
	bodies := []string{
		``, `{"a":`, `not json`, `1,"ID":"forged"`, `{},"TYPE":"forged"`, `{}}`, `{}` + "\n" + `{}`,
		`[{"a":1},]`, strings.Repeat("[", 100_000), strings.Repeat(`{"a":`, 100_000),
	}
	sourcetest.ForEachSender(t, func(t *testing.T, s sourcetest.Sender) {
		if s.Kind == "segment" || s.Name == "twilio" || s.Name == "twilio-shared-key" {
			return // Segment's clients get a 400, and forms are not JSON
		}
		src := sourcetest.Build(t, s.Settings(sourcetest.SecretA))
		for _, body := range bodies {
			if body == "" && s.Kind == "cloudevents" {
				continue // an event without data
			}
			r := sourcetest.Post(body)
			s.Sign(r, sourcetest.SecretA, sourcetest.Now())
			e := sourcetest.Only(t, sourcetest.Receive(t, src, r))
			if code := sourcetest.Verdict(src, e); code != row.InvalidJSON || !bytes.Contains(e.Row, []byte(body)) {
				t.Errorf("%.30q: got %q for %.200s", body, code, e.Row)
			}
		}
	})
}

func TestPayloadKeepsItsBytes(t *testing.T) {
	const body = `{ "big": 12345678901234567890123, "price": 1.10, "e": 1E+2, "s": "\u00fc\/", "z": 1, "a": 2 }`
	sourcetest.WantRows(t, sourcetest.Deliver(t, "github", sourcetest.Post("\xef\xbb\xbf "+body+"\r\n")), `{"OCCURRED_AT":"`+sourcetest.ReceivedAt+`","PAYLOAD":`+body+`}`)
}

func TestOddIdsAndTimesNeverFailAnEvent(t *testing.T) {
	src := sourcetest.Build(t, source.Settings{Type: "stripe", Secrets: []string{sourcetest.SecretA}})
	for _, odd := range []string{
		`null`, `true`, `{"a":1}`, `[1]`, `""`, `-1`, `0`, `1e999`, `99999999999999999999999`, `"soon"`, `"a\u0000\"\\\n"`,
		`"0000-01-01T00:00:00Z"`, `"9999-12-31T23:59:59-12:00"`, `"2026-02-30T00:00:00Z"`, `"` + strings.Repeat("x", 70_000) + `"`,
	} {
		e := sourcetest.Only(t, sourcetest.Deliver(t, "stripe", sourcetest.Post(`{"id":`+odd+`,"type":`+odd+`,"created":`+odd+`}`)))
		sourcetest.WantColumns(t, e, "OCCURRED_AT", `"`+sourcetest.ReceivedAt+`"`)
		if code := sourcetest.Verdict(src, e); code != "" {
			t.Errorf("%.40s: %s", odd, code)
		}
	}
	e := sourcetest.Only(t, sourcetest.Deliver(t, "github", sourcetest.Post(`{}`, "X-GitHub-Delivery", "\xff\",\"TYPE\":\"x")))
	sourcetest.WantColumns(t, e, "TYPE", "")
	if code := sourcetest.Verdict(src, e); code != "" {
		t.Errorf("a header that is not UTF-8: %s", code)
	}
}

func TestTimesAreReadAsSendersWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"1700000000": "", "1700000000000": "", "1700000000000000": "", "1700000000000000000": "",
		"2023-11-14T23:13:20+01:00": "", "2023-11-14T23:13:20+0100": "", "2023-11-14 22:13:20": "",
		"2023-11-14 22:13:20 UTC": "", "Tue, 14 Nov 2023 22:13:20 +0000": "",
		"1700000000.000005": ".000005", "1700000000123.5": ".1235", "2023-11-14T22:13:20.123456789Z": ".123456789",
	} {
		sourcetest.WantColumns(t, sourcetest.Only(t, sourcetest.Deliver(t, "stripe", sourcetest.Post(`{"created":"`+text+`"}`))), "OCCURRED_AT", `"2023-11-14T22:13:20`+want+`Z"`)
	}
}

func TestEchoedSecretReachesNoRow(t *testing.T) {
	sourcetest.ForEachSender(t, func(t *testing.T, s sourcetest.Sender) {
		if s.PublicKey != nil {
			return // the gateway never has the secret
		}
		for _, end := range []string{`"}`, `",`} {
			r := sourcetest.Post(`{"webhookTimestamp":` + sourcetest.Millis(sourcetest.Now()) + `,"echo":"` + sourcetest.SecretA + end)
			s.Sign(r, sourcetest.SecretA, sourcetest.Now())
			d, err := sourcetest.Build(t, s.Settings(sourcetest.SecretA)).Receive(r)
			if errors.Is(err, source.ErrMalformed) {
				continue
			}
			if e := sourcetest.Only(t, d); bytes.Contains(e.Row, []byte(sourcetest.SecretA)) || !bytes.Contains(e.Row, []byte("[secret]")) {
				t.Errorf("got %s", e.Row)
			}
		}
	})
	r := sourcetest.Post(`{"a":"test"}`, "Authorization", "Bearer test")
	sourcetest.WantColumns(t, sourcetest.Only(t, sourcetest.Receive(t, sourcetest.Build(t, source.Settings{Type: "token", Secrets: []string{"test"}}), r)), "PAYLOAD", `{"a":"test"}`)
}

func TestEscapedSecretReachesNoRow(t *testing.T) {
	const secret = "/k3Jx9fQ+Zr8mW2 pL7é%="
	src := sourcetest.Build(t, source.Settings{Type: "token", Secrets: []string{secret}})
	for _, c := range []struct{ sender, media, body, want string }{
		{"PHP", "application/json", `{"a":"\/k3Jx9fQ+Zr8mW2 pL7\u00e9%="}`, `{"a":"[secret]"}`},
		{".NET", "application/json", `{"a":"/k3Jx9fQ\u002BZr8mW2 pL7\u00E9%="}`, `{"a":"[secret]"}`},
		{"a form", "application/x-www-form-urlencoded", `a=%2Fk3Jx9fQ%2BZr8mW2+pL7%C3%A9%25%3D&b=1`, `{"a":"[secret]","b":"1"}`},
		{"a URL", "application/json", `{"a":"?token=%2fk3Jx9fQ%2bZr8mW2%20pL7%c3%a9%25%3d"}`, `{"a":"?token=[secret]"}`},
		{"other text", "application/json", `{"a":"/k3Jx9fQ-Zr8mW2 pL7é%="}`, `{"a":"/k3Jx9fQ-Zr8mW2 pL7é%="}`},
	} {
		t.Run(c.sender, func(t *testing.T) {
			r := sourcetest.Post(c.body, "Authorization", "Bearer "+secret, "Content-Type", c.media)
			sourcetest.WantColumns(t, sourcetest.Only(t, sourcetest.Receive(t, src, r)), "PAYLOAD", c.want)
		})
	}
}

func TestRowsAreChargedForAndARefusalStopsThem(t *testing.T) {
	full := errors.New("no memory")
	sourcetest.ForEachSender(t, func(t *testing.T, s sourcetest.Sender) {
		src := sourcetest.Build(t, s.Settings(sourcetest.SecretA))
		r := s.Request(sourcetest.SecretA, sourcetest.Now())
		charged := 0
		r.Charge = func(n int) error { charged += n; return nil }
		if e := sourcetest.Only(t, sourcetest.Receive(t, src, r)); charged < cap(e.Row) {
			t.Errorf("charged %d bytes for a row of %d", charged, cap(e.Row))
		}
		left := charged - 1
		r.Charge = func(n int) error {
			if left -= n; left < 0 {
				return full
			}
			return nil
		}
		sourcetest.WantError(t, src, r, full)
	})
}

func TestEveryCreatedTableHasTheCommonColumns(t *testing.T) {
	sourcetest.ForEachSender(t, func(t *testing.T, s sourcetest.Sender) {
		schema := sourcetest.Build(t, s.Settings(sourcetest.SecretA)).Columns()
		for _, name := range []string{"ID", "TYPE", "OCCURRED_AT", "PAYLOAD"} {
			if !slices.ContainsFunc(schema, func(c table.Column) bool { return c.Name == name && c.Nullable }) {
				t.Errorf("no nullable %s", name)
			}
		}
	})
}

func TestJSONTestSuiteIsSplicedOrRejected(t *testing.T) {
	dir := sourcetest.SharedPath(t, "jsontestsuite")
	src := sourcetest.Build(t, source.Settings{Type: "github", Secrets: []string{sourcetest.SecretA}})
	for _, name := range sourcetest.Must(filepath.Glob(filepath.Join(dir, "[yn]_*.json"))) {
		doc := string(sourcetest.Must(os.ReadFile(name)))
		if strings.HasPrefix(filepath.Base(name), "y_") {
			sourcetest.WantColumns(t, sourcetest.Only(t, sourcetest.Deliver(t, "github", sourcetest.Post(`{"v":`+doc+`}`))), "PAYLOAD", `{"v":`+doc+`}`)
		} else if code := sourcetest.Verdict(src, sourcetest.Only(t, sourcetest.Deliver(t, "github", sourcetest.Post(doc)))); code != row.InvalidJSON {
			t.Errorf("%s: got %q", filepath.Base(name), code)
		}
	}
}

// Whatever a signed body holds, it adds no key to a row, and only a row that is
// JSON can pass the checks.
func FuzzSignedBodiesStayInsideTheirRows(f *testing.F) {
	all := sourcetest.Senders()
	types := []string{"application/json", eventrow.FormType, "text/xml", "application/x-ndjson", "image/png", "",
		"application/cloudevents+json", "application/cloudevents-batch+json"}
	for i := range all {
		for j, body := range []string{
			`{"batch":[{"context":{"a":1},"writeKey":"k"},7],"context":{"b":2},"token":"t"}`, `payload=%7B%22a%22%3A1%7D`, `1,"X":2`,
			"[{},1]\n{", "\xff\x00", `a=1&a=%22`, `{"id":"1","source":"s","type":"t","specversion":"1.0","data_base64":"AA==","x":1}`, `[{}]`,
		} {
			f.Add(uint8(i), uint8(j), body)
		}
	}
	f.Fuzz(func(t *testing.T, which, contentType uint8, body string) {
		s, r := all[int(which)%len(all)], sourcetest.Post(body, "Content-Type", types[int(contentType)%len(types)])
		src := sourcetest.Build(t, s.Settings(sourcetest.SecretA))
		if d, _ := src.Receive(r); len(d.Events) > 0 && !strings.Contains(body, sourcetest.SecretA) {
			t.Fatal("an unsigned request gave events")
		}
		s.Sign(r, sourcetest.SecretA, sourcetest.Now())
		d, err := src.Receive(r)
		if err != nil && !errors.Is(err, source.ErrUnverified) && !errors.Is(err, source.ErrMalformed) {
			t.Fatal(err)
		}
		if string(r.Body) != body {
			t.Fatal("the body was changed")
		}
		for _, e := range d.Events {
			code := sourcetest.Verdict(src, e)
			if code == row.UnknownField || code == row.ReservedField || code == "" && !json.Valid(e.Row) {
				t.Fatalf("got %q for %s", code, e.Row)
			}
			if !json.Valid(e.Row) && !bytes.Contains(e.Row, []byte("<not JSON>")) && len(e.Row) < 10_000 {
				t.Fatalf("a good body gave the broken row %s", e.Row)
			}
		}
	})
}
