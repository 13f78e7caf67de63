package row_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/row"
)

// A row with over 1,024 keys has no outline, and shaping then reads every member.
func TestARowIsShapedTheSameWithAndWithoutItsOutline(t *testing.T) {
	r := rand.New(rand.NewPCG(19, 3))
	pick := func(words string) string {
		all := strings.Fields(words)
		return all[r.IntN(len(all))]
	}
	space := func() string { return strings.Repeat(" ", r.IntN(8)/7) }
	var object func(depth int) string
	object = func(depth int) string {
		members := make([]string, 1+r.IntN(4))
		for i := range members {
			key := pick(`email EMAIL e_mail -email email_ _email \u0065mail emai\u006c user user user_email rows _extra PAYLOAD 0 ıd id é ` + "e\xe9")
			value := pick(`"secret" "secret" "ping" 1 null ["secret"] {} [{"email":"secret"}] "{\"email\":1}"`)
			if depth > 0 && r.IntN(2) == 0 {
				value = object(depth - 1)
			}
			members[i] = `"` + key + `"` + space() + ":" + space() + value + space()
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	const paths = `email user.email user_email _email payload.email [0].email user[0].email 0 id É`
	var masked, filtered int
	for range 300 {
		rules := masking(columnRules{pick(paths + " **.email *_email *.email user.** user[*]"): {Mask: "hash"}, "copy": {From: pick(paths)}})
		if r.IntN(4) == 0 {
			rules.Columns = columnRules{"copy": {From: pick(paths)}}
		}
		rules.DropIf = []row.Filter{{Path: pick(paths), In: []string{"ping"}}}
		rules.UnknownFields = row.Ignore
		rules.Flatten = r.IntN(4) / 3
		rules.MaxDepth = r.IntN(4)
		c := row.NewChecker(schemaOf("EMAIL VARIANT, USER VARIANT, COPY VARIANT, PAYLOAD VARIANT"), rules)
		for range 8 {
			text, meta := object(2), row.Meta{Event: r.IntN(2) == 0}
			shape := func(filler string) string {
				s := c.ScanOne([]byte("{"+filler+text[1:]), meta)
				defer s.Close()
				return fmt.Sprintf("%s %s %s filtered:%t", s.Row(), cmp.Or(s.Rejection(), new(row.Error)).Code, strings.Replace(string(s.Raw()), filler, "", 1), s.Filtered())
			}
			got, want := shape(""), shape(strings.Repeat(`"q":null,`, 1024))
			if got != want {
				t.Fatalf("under %+v, %q gives\n%q, and without an outline\n%q", rules, text, got, want)
			}
			if strings.HasSuffix(got, "true") {
				filtered++
			} else if !strings.Contains(got, text) {
				masked++
			}
		}
	}
	if masked < 100 || filtered < 10 {
		t.Errorf("only %d rows were masked, and %d filtered", masked, filtered)
	}
}

func TestRowsAreMaskedWhateverKeysCameBefore(t *testing.T) {
	rules := masking(columnRules{"**.email": {Mask: "redact"}})
	c := row.NewChecker(schemaOf("DATA VARIANT"), rules)
	for range 2 { // The second body finds the scanner of the first, which has seen too many keys.
		var body strings.Builder
		for n := range 1500 {
			fmt.Fprintf(&body, `{"data":{"key_%d":{"email":"secret"}}}`+"\n", n)
		}
		s := c.Scan([]byte(body.String()), true, row.Meta{})
		for n := 0; s.Next(); n++ {
			want := fmt.Sprintf(`{"DATA":{"key_%d":{"email":"[REDACTED]"}}}`+"\n", n)
			if string(s.Row()) != want {
				t.Fatalf("got %q, want %q", s.Row(), want)
			}
		}
		s.Close()
	}
}
