package row_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/row"
)

func redacting(path string) row.Rules { return masking(columnRules{path: {Mask: "redact"}}) }

// wantRedacted sends a value to a VARIANT column V. In want, # is a redacted value.
func wantRedacted(t *testing.T, path, value, want string) {
	t.Helper()
	wantShaped(t, "V VARIANT", redacting(path), testMeta(), map[string]string{
		`{"v":` + value + `}`: `{"V":` + strings.ReplaceAll(want, "#", hidden) + `}`,
	})
}

func TestWildcardsReachAnyDepth(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"**.email", `{"a":[{"b":{"E-Mail":1}},[{"email":[2]}]],"email":3,"emails":4}`, `{"a":[{"b":{"E-Mail":#}},[{"email":#}]],"email":#,"emails":4}`},
		{"**.v", `1`, `#`},
		{"v.**.email", `{"email":1,"a":{"email":null}}`, `{"email":#,"a":{"email":null}}`},
		{"w.**.email", `{"email":1}`, `{"email":1}`},
		{"**.user.email", `{"user":{"user":[{"email":1}],"a":{"email":2}},"email":3}`, `{"user":{"user":[{"email":#}],"a":{"email":2}},"email":3}`},
		{"**.user.**.email", `{"user":{"a":{"email":1}},"email":2}`, `{"user":{"a":{"email":#}},"email":2}`},
		{"**.**.email", `{"email":1}`, `{"email":#}`},
		{"**.cards[1]", `{"a":{"cards":[1,2]}}`, `{"a":{"cards":[1,#]}}`},
		{"**.cards[*].n", `{"cards":{"n":1}}`, `{"cards":{"n":#}}`},
		{"v.**", `{"a":[1,{"b":true}],"c":null,"d":{}}`, `{"a":[#,{"b":#}],"c":null,"d":{}}`},
		{"v.**", `1`, `#`},
		{"**.*_details.*", `{"a":{"billingDetails":{"x":1}},"x":2}`, `{"a":{"billingDetails":{"x":#}},"x":2}`},
		{`v."**"."*_a"`, `{"**":{"*_a":1,"b_a":2},"x":{"*_a":3}}`, `{"**":{"*_a":#,"b_a":2},"x":{"*_a":3}}`},
	} {
		wantRedacted(t, c.path, c.value, c.want)
	}
}

func TestGlobsMatchWordsInAnySpelling(t *testing.T) {
	for _, c := range []struct{ glob, masked, kept string }{
		{"*_email", "work_email workEmail Work-Email WORK_EMAIL workEMail work_e_mail email _email user.email $email v2email", "voicemail email_count work_emails mail"},
		{"*email", "email workemail voicemail WorkEmail", "emails"},
		{"*_ip", "ip client_ip clientIP clientIp", "zip ZIP membership ip_type"},
		{"address_*", "address address1 address_line1 addressCity ADDRESS_ZIP", "addressee addresses my_address"},
		{"*_ip_*", "ip clientIPAddress a_ip_b zip_ip_x", "zip_code shipping a_ipb"},
		{"*_ip_address", "client_ipaddress clientIPAddress", "zip_address"},
		{"*phone*", "phone PhoneNumber telephones", "phon"},
		{"ab*ba", "abba ab_x_ba", "aba ab ba"},
		{"*_número", "mi_NÚMERO éNúmero 番号número", "minúmero"},
		{"_*", "_id __v", "id a_b"},
	} {
		for key := range strings.FieldsSeq(c.masked) {
			wantRedacted(t, "v."+c.glob, fmt.Sprintf(`{%q:1}`, key), fmt.Sprintf(`{%q:#}`, key))
		}
		for key := range strings.FieldsSeq(c.kept) {
			wantRedacted(t, "v."+c.glob, fmt.Sprintf(`{%q:1}`, key), fmt.Sprintf(`{%q:1}`, key))
		}
	}
}

func TestGlobMasksAColumnHoweverItsKeyIsSpelled(t *testing.T) {
	wantShaped(t, "WORK_EMAIL VARCHAR, VOICEMAIL VARCHAR, V VARIANT", redacting("*_email"), testMeta(), map[string]string{
		`{"workemail":"a","voicemail":"b","v":{"a_email":1}}`: `{"WORK_EMAIL":` + hidden + `,"VOICEMAIL":"b","V":{"a_email":1}}`,
	})
}

// redactTree is what a path means, said as directly as can be.
func redactTree(value any, steps []string) any {
	if value == nil {
		return nil
	}
	if len(steps) == 0 {
		return "[REDACTED]"
	}
	step := steps[0]
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			if step == "**" {
				v[key] = redactTree(v[key], steps)
			} else if step == "*" || step == key || step == "a*" && key[0] == 'a' {
				v[key] = redactTree(v[key], steps[1:])
			}
		}
	case []any:
		for i := range v {
			if step == "*" || step == fmt.Sprint(i) {
				v[i] = redactTree(v[i], steps[1:])
			} else if step != "1" {
				v[i] = redactTree(v[i], steps)
			}
		}
	}
	if step == "**" {
		return redactTree(value, steps[1:])
	}
	return value
}

func randomTree(r *rand.Rand, depth int) any {
	switch kind := r.IntN(6); {
	case depth == 0 || kind == 0:
		return []any{nil, true, "x"}[r.IntN(3)]
	case kind == 1:
		return []any{randomTree(r, depth-1), randomTree(r, depth-1)}
	}
	object := map[string]any{}
	for range 3 {
		object[[]string{"a", "ab", "b", "c"}[r.IntN(4)]] = randomTree(r, depth-1)
	}
	return object
}

func TestAnyPathMasksWhatItMeansAndNoMore(t *testing.T) {
	r := rand.New(rand.NewPCG(13, 6))
	steps := []string{"a", "b", "a*", "*", "1", "**", "**"}
	for range 2000 {
		path := []string{"v"}
		for len(path) < 2 || r.IntN(3) > 0 && len(path) < 6 || path[len(path)-1] == "**" {
			path = append(path, steps[r.IntN(len(steps))])
		}
		tree := map[string]any{"V": []any{randomTree(r, 4)}}
		line, _ := json.Marshal(tree)
		c := row.NewChecker(schemaOf("V VARIANT"), redacting(strings.Join(path, ".")))
		var got map[string]any
		if err := json.Unmarshal([]byte(checkRow(t, c, string(line)).row), &got); err != nil {
			t.Fatal(err)
		}
		if want := redactTree(tree["V"], path[1:]); !reflect.DeepEqual(got["V"], want) {
			t.Fatalf("%s on %s\n gives %v\n  want %v", path, line, got["V"], want)
		}
	}
}

// A matcher that tried each way through these rows would never finish.
func TestNoPathMakesMaskingBacktrack(t *testing.T) {
	nested := func(leaf string) string { return strings.Repeat(`{"a":`, 120) + leaf + strings.Repeat("}", 120) }
	key := strings.Repeat("a", 100_000)
	for _, c := range []struct{ path, value, want string }{
		{strings.Repeat("**.a.", 40) + "b", nested(`{"b":1,"c":2}`), nested(`{"b":#,"c":2}`)},
		{"v" + strings.Repeat("[*]", 80) + ".b", nested(`1`), nested(`1`)},
		{"**." + strings.Repeat("*a", 40) + "*b", `{"` + key + `":1,"` + key + `b":2}`, `{"` + key + `":1,"` + key + `b":#}`},
	} {
		wantRedacted(t, c.path, c.value, c.want)
	}
}

func TestWildcardMasksAllocateNothing(t *testing.T) {
	c := row.NewChecker(schemaOf("V VARIANT"), masking(columnRules{"**.*_email": {Mask: "hash"}}))
	wantNoAllocations(t, c, func(*rand.Rand) string { return `{"v":[{"workEmail":"a","s":"{\"n\":1}"}]}` }, 1)
}

func TestDeepMaskRedactsOnlyStringsThatMayHoldItsKey(t *testing.T) {
	for _, path := range []string{"**.email", "**.*_email", "v.**.email"} {
		for _, text := range []string{`{"a":{"E-Mail":"x"}}`, `[1,{'email':'x'}]`, `{"em\u0061il":"x"}`, `"{\"email\":\"x\"}"`, `{"email":"cut sho`} {
			wantRedacted(t, path, fmt.Sprintf(`[%q]`, text), `[#]`)
		}
		for _, text := range []string{`{"name":"x"}`, `[bug] can't send email`, `"Reply" drops the email`, `[WIP]`, `["email"]`} {
			wantRedacted(t, path, fmt.Sprintf(`[%q]`, text), fmt.Sprintf(`[%q]`, text))
		}
	}
	wantRedacted(t, "**.user.email", `{"user":"{\"email\":1}","other":"{\"email\":1}"}`, `{"user":#,"other":"{\"email\":1}"}`)
}

func TestWildcardsHoldInDerivedColumnsAndExtra(t *testing.T) {
	rules := masking(columnRules{
		"**.*_email": {Mask: "hash"}, "**.card.number": {Mask: "hash"},
		"who": {From: "user.email"}, "work_email": {From: "user.contact"}, "card": {From: "user.c"}, "name": {From: "user.name"},
	})
	rules.UnknownFields = row.Overflow
	const columns = "WHO VARCHAR, WORK_EMAIL VARCHAR, CARD VARIANT, NAME VARCHAR, _EXTRA VARIANT"
	fill := strings.NewReplacer("#", digest("a")).Replace
	wantShaped(t, columns, rules, testMeta(), map[string]string{
		`{"user":{"email":"a","name":"n"}}`: fill(`{"WHO":#,"NAME":"n","_EXTRA":{"user":{"email":#,"name":"n"}}}`),
		`{"user":{"contact":"a"}}`:          fill(`{"WORK_EMAIL":#,"_EXTRA":{"user":{"contact":#}}}`),
		`{"user":{"c":{"number":"a"}}}`:     fill(`{"CARD":{"number":#},"_EXTRA":{"user":{"c":{"number":#}}}}`),
		`{"who":"a","name":"n"}`:            fill(`{"WHO":#,"NAME":"n"}`),
	})
	wantShaped(t, "V VARIANT", masking(columnRules{"payload.**.email": {Mask: "hash"}, "v": {From: "payload.a"}}), testMeta(), map[string]string{
		`{"v":{"b":{"email":"a"}}}`: fill(`{"V":{"b":{"email":#}}}`),
	})
	canonical := row.NewChecker(schemaOf(columns), rules).ForCanonical()
	fixed := canonical.Rescan([]byte(`{"WHO":"a","NAME":"n","_EXTRA":{"user":{"contact":"a"}}}`), testMeta(), nil, []byte(`{}`))
	if got, want := outcome(t, fixed), fill(`{"WHO":#,"NAME":"n","_EXTRA":{"user":{"contact":#}}}`); got != want {
		t.Errorf("the fix of an accepted row gives %s", got)
	}
}

func TestWildcardsFollowWhatASourceCopies(t *testing.T) {
	const event = `{"ID":#,"PAYLOAD":{"user":{"work:email":#}}}`
	for _, path := range []string{"**.*_email", "user.**", "**.user.*", "payload.**.*email", "user[*].*_email"} {
		rules := redacting(path)
		rules.Copies = []row.Copy{{From: "user.work:email", To: "ID"}}
		wantShaped(t, "ID VARCHAR, PAYLOAD VARIANT", rules, eventMeta(), map[string]string{
			strings.ReplaceAll(event, "#", `"a"`): strings.ReplaceAll(event, "#", hidden),
		})
	}
	rules := redacting("**.phone")
	rules.Copies = []row.Copy{{From: "user.email", To: "ID"}}
	wantShaped(t, "ID VARCHAR", rules, eventMeta(), map[string]string{`{"ID":"a"}`: `{"ID":"a"}`})
}

func TestWildcardsWarnOnlyOfColumnsThatTheyReplace(t *testing.T) {
	const columns = "USER_ID NUMBER, PAID BOOLEAN, PROPS OBJECT, _BATCH_ID VARCHAR"
	for path, want := range map[string]string{"**.*_id": "text of USER_ID", "**.paid": "text of PAID", "paid.**": "text of PAID", "props.**": "", "**.email": ""} {
		got := row.NewChecker(schemaOf(columns), redacting(path)).Warnings()
		if len(got) != min(len(want), 1) || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s warns %q, want %q", path, got, want)
		}
	}
}

func TestReplayUnderWildcardsMasksOnceAndStillFilters(t *testing.T) {
	const line = `{"v":{"user":{"work_email":"a"}},"kind":"k","new":1}`
	want := `{"V":{"user":{"work_email":` + digest("a") + `}},"KIND":"k"}`
	schema := schemaOf("V VARIANT, KIND VARCHAR")
	rules := masking(columnRules{"**.*_email": {Mask: "hash"}})
	rules.UnknownFields = row.Ignore
	now := row.NewChecker(schema, rules)
	for _, former := range []string{"**.*_email", "v.user.work_email", "v.*.work_*", "v.other"} {
		before := row.NewChecker(schema, masking(columnRules{former: {Mask: "hash"}}))
		letter := []byte(checkRow(t, before, line).raw)
		for _, kept := range [][]byte{nil, letter} {
			if got := outcome(t, now.Rescan(letter, testMeta(), before.Masks(), kept)); got != want {
				t.Errorf("a letter masked by %s gives %s", former, got)
			}
		}
	}

	letter := []byte(want)
	for path, want := range map[string]string{"kind": filtered, "v.user.work_email": want} {
		rules.DropIf = []row.Filter{{Path: path, NotIn: []string{"a"}}}
		c := row.NewChecker(schema, rules)
		if got := outcome(t, c.Rescan(letter, testMeta(), c.Masks(), nil)); got != want {
			t.Errorf("with a filter on %s, the replay gives %s", path, got)
		}
	}
}

func TestPathThatCannotBeUnderstoodIsRefused(t *testing.T) {
	validate := func(path string) []error {
		return []error{
			row.ColumnRules{Mask: "redact"}.ValidateEntry(path),
			row.ColumnRules{From: path}.Validate(),
			row.Filter{Path: path, Missing: true}.Validate(),
		}
	}
	for _, path := range []string{
		"$.email", "$..email", "$", "..email", "a..b", "a.", "$['a']", "@.email", "a.#.b", "a[]", "a[0:2]", "a[0,1]", "a[-1]", "a.-1", "a[?(@.b)]", "a[b]",
		"a[**]", "**[0]", "[a-z]_email", "e?mail", "{email,phone}", "email|phone", "email, phone", "^email", "email$", ".*email", `\w+`, "(email)", "/email/",
		"/user/email", "payload:user.email", "user->email", "%email", "!email", "**email", "a**b", "***", "**/email", "*_", "*_*", `a"b"`, "`a`", "“a”", "a\tb", "a\u200b",
	} {
		for i, err := range validate(path) {
			if err == nil || !strings.Contains(err.Error(), "is not a path") {
				t.Errorf("%q gives %v in setting %d", path, err, i)
			}
		}
	}
	for _, path := range []string{"@timestamp", "props.$email", "#text", "First Name", "é.番号", `"custom:email"`, `a["is_ok?"]`, `"$".id`, `a."*"`} {
		for _, err := range validate(path) {
			if err != nil {
				t.Errorf("%s is refused: %v", path, err)
			}
		}
	}
	for _, path := range []string{"**.email", "*_email", "a.**"} {
		if errs := validate(path); errs[0] != nil || errs[1] == nil || errs[2] == nil {
			t.Errorf("%s gives %v, want it taken by a mask alone", path, errs)
		}
	}
}

func TestKeyUnderAWildcardGetsATextColumnWhateverItsDeclaredType(t *testing.T) {
	rules := masking(columnRules{"**.*_id": {Mask: "hash"}, "**.card.*": {Mask: "hash"}})
	got := neededColumns(rules, schemaOf("USER_ID NUMBER, PAID NUMBER"), 0, `{"userId":null,"paid":1,"card":{"n":1}}`)
	if want := "USER_ID VARCHAR, PAID NUMBER(38,0), CARD VARIANT"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMasksLeaveTheOrderOfAChangeLog(t *testing.T) {
	const columns = "_OP VARCHAR, _OFFSET VARCHAR, _DELETED BOOLEAN, V VARIANT"
	if warnings := row.NewChecker(schemaOf(columns), redacting("**")).Warnings(); warnings != nil {
		t.Errorf("got the warnings %q", warnings)
	}
	const change = `{"_OP":"c","_OFFSET":"1","_DELETED":false,"V":{"_OFFSET":#}}`
	for _, path := range []string{"**", "**.*_offset"} {
		wantShaped(t, columns, redacting(path), testMeta(), map[string]string{
			strings.ReplaceAll(change, "#", "2"): strings.ReplaceAll(change, "#", hidden),
		})
	}
	wantShaped(t, "_OFFSET VARCHAR", redacting("**"), testMeta(), map[string]string{`{"_OFFSET":"1"}`: `{"_OFFSET":` + hidden + `}`})
}
