package row_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

func flattening(levels int, unknownFields row.UnknownFields, columns columnRules) row.Rules {
	rules := masking(columns)
	rules.Flatten = levels
	rules.UnknownFields = unknownFields
	return rules
}

// evolved returns the checker of a table that has got the columns which NDJSON needs.
func evolved(schema table.Schema, rules row.Rules, body string) (*row.Checker, table.Schema) {
	for {
		c := row.NewChecker(schema, rules)
		finder, s := c.NewColumnFinder(row.ColumnOptions{NewKeys: true}), c.Scan([]byte(body), true, testMeta())
		for s.Next() {
			if s.Rejection() == nil || s.Need() != row.NoColumn {
				_, _ = finder.Add(s) // The row's verdict shows a denial.
			}
		}
		s.Close()
		more := schema.With(finder.Columns())
		if len(more) == len(schema) {
			return c, schema
		}
		schema = more
	}
}

func TestNestedKeysFillColumns(t *testing.T) {
	wantRows(t, "ID NUMBER, CTX_PAGE_URL VARCHAR, CTX_PAGE_SIZE VARIANT, CTX_TAGS ARRAY, V VARCHAR, V_A NUMBER", flattening(2, row.Reject, nil), map[string]string{
		`{"id":1,"ctx":{"page":{"url":"/a"}}}`:           `{"ID":1,"CTX_PAGE_URL":"/a"}`,
		`{ "ctx" : { "p\u0061ge" : { "URL" : "/a" } } }`: `{"CTX_PAGE_URL":"/a"}`,
		`{"ctx_page":{"url":"/a"}}`:                      `{"CTX_PAGE_URL":"/a"}`,
		`{"ctx.page.url":"/a"}`:                          `{"CTX_PAGE_URL":"/a"}`,
		`{"ctxPageUrl":"/a"}`:                            `{"CTX_PAGE_URL":"/a"}`,
		`{"ctx":{"page":{"size":{"w":1,"h":{}}}}}`:       `{"CTX_PAGE_SIZE":{"w":1,"h":{}}}`,
		`{"ctx":{"tags":[{"a":1}]}}`:                     `{"CTX_TAGS":[{"a":1}]}`,
		`{"id":1,"ctx":null}`:                            `{"ID":1}`,
		`{"id":1,"ctx":{"page":{ }},"v":{}}`:             `{"ID":1}`,
		`{"v":"x"}`:                                      `{"V":"x"}`,
		`{"v":{"a":1}}`:                                  `{"V_A":1}`,
		`{}`:                                             `{}`,
		`{"v":{"a":1},"v_a":1.0}`:                        `{"V_A":1}`,
		`{"v":{"a":1},"v_a":2}`:                          duplicate,
		`{"v":{"a":1,"a":2}}`:                            duplicate,
		`{"v":{"a":"x"}}`:                                mismatch,
		`{"v":{"b":1}}`:                                  unknown,
		`{"other":{}}`:                                   unknown,
		`{"ctx":"x"}`:                                    unknown,
		`{"v":{"\ud800":1}}`:                             badText,
		"{\"v\":{\"\xff\":1}}":                           badText,
		`{"v":{"a":1}`:                                   badJSON,
	})
}

func TestFlatKeysWithoutAColumnAreUnknownFields(t *testing.T) {
	const columns, line = "A_B NUMBER, NOTE VARCHAR, _EXTRA VARIANT", `{"a":{"b":1,"c":{"d":2}},"note":{"x":3}}`
	for unknownFields, want := range map[row.UnknownFields]string{
		row.Reject:   unknown,
		row.Evolve:   unknown,
		row.Ignore:   `{"A_B":1,"NOTE":"{\"x\":3}"}`,
		row.Overflow: `{"A_B":1,"NOTE":"{\"x\":3}","_EXTRA":{"a.c.d":2}}`,
	} {
		wantRows(t, columns, flattening(2, unknownFields, nil), map[string]string{line: want, `{"_extra":{"a":1}}`: reserved})
	}
}

func TestFlatKeysGetColumns(t *testing.T) {
	long := strings.Repeat("k", 254)
	for name, c := range map[string]struct {
		body, want string
		columns    columnRules
	}{
		"by their paths":        {body: `{"ctx":{"pageInfo":{"URL":"/"},"id":1}}`, want: `{"CTX_PAGE_INFO_URL":"/","CTX_ID":1}`},
		"down to the limit":     {body: `{"a":{"b":{"c":{"d":1}}}}`, want: `{"A_B_C":{"d":1}}`},
		"shared between rows":   {body: `{"a":{"b":"x"}}` + "\n" + `{"a_b":"y"}`, want: `{"A_B":"x"} {"A_B":"y"}`},
		"one each in one row":   {body: `{"a":{"b":"x"},"a_b":"y"}` + "\n" + `{"a":{"b":"z"}}`, want: `{"A.B":"x","A_B":"y"} {"A.B":"z"}`},
		"one for each path":     {body: `{"a":{"b_c":"x"},"a_b":{"c":"y"}}`, want: `{"A.B_C":"x","A_B.C":"y"}`},
		"without needless dots": {body: `{"user":{"name":"x"},"username":"y"}`, want: `{"USER_NAME":"x","USERNAME":"y"}`},
		"beside a scalar":       {body: `{"v":"x"}` + "\n" + `{"v":{"a":"y"}}`, want: `{"V":"x"} {"V_A":"y"}`},
		"beside an array":       {body: `{"v":[]}` + "\n" + `{"v":{"a":"y"}}` + "\n" + `{"v":{}}`, want: `{"V":[]} {"V_A":"y"} {"V":{}}`},
		"unless they are null":  {body: `{"a":null,"b":{"c":null},"d":{}}`, want: `{"D":{}}`},
		"or can have no name":   {body: `{"a":{"` + long + `":1,"b":"x","":2,"\n":3}}`, want: `{"A_B":"x","A":{"` + long + `":1,"":2,"\n":3}}`},
		"or are in a VARIANT": {
			body: `{"a":{"b":{"c":1},"d":"x"}}`, want: `{"A_B":{"c":1},"A_D":"x"}`,
			columns: columnRules{"a.b": {Type: table.Type{Kind: table.Variant}}},
		},
		"by their settings": {
			body: `{"a":{"day":"25/12/2026","at":"1/2/2026"}}`, want: `{"A_DAY":"2026-12-25","A_AT":"2026-01-02"}`,
			columns: columnRules{"a.day": {Format: "DD/MM/YYYY"}, "a_at": {Format: "MM/DD/YYYY"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			checker, _ := evolved(nil, flattening(2, row.Evolve, c.columns), c.body)
			verdicts, _ := scan(t, checker, c.body, true)
			if got := fmt.Sprint(verdicts); got != "["+c.want+"]" {
				t.Errorf("got %s, want %s", got, c.want)
			}
			s := checker.Scan([]byte(c.body), true, testMeta())
			defer s.Close()
			for s.Next() {
				if s.SawUnknown() {
					t.Errorf("%q still look unknown", s.UnknownKeys())
				}
			}
		})
	}
}

func TestFlatColumnGetsASibling(t *testing.T) {
	rules := flattening(1, row.Evolve, nil)
	_, schema := evolved(nil, rules, `{"a":{"b":true}}`)
	c, _ := evolved(schema, rules, `{"a":{"b":"x"}}`)
	if got := checkRow(t, c, `{"a":{"b":"x"}}`).String(); got != `{"A_B__VARCHAR":"x"}` {
		t.Errorf("got %s", got)
	}
}

func TestObjectStaysWholeInAColumnThatIsMeantForIt(t *testing.T) {
	const line = `{"user":{"id":1,"geo":{"city":"Oslo"}}}`
	wantRows(t, "USER VARIANT, USER_ID NUMBER, USER_GEO_CITY VARCHAR", flattening(2, row.Evolve, nil), map[string]string{
		line:                            `{"USER":{"id":1,"geo":{"city":"Oslo"}},"USER_ID":1,"USER_GEO_CITY":"Oslo"}`,
		`{"user":{"id":1},"user_id":2}`: `{"USER":{"id":1},"USER_ID":2}`,
	})
	const whole, flat = `{"USER":{"id":1,"geo":{"city":"Oslo"}}}`, `{"USER_ID":1,"USER_GEO_CITY":"Oslo"}`
	for name, c := range map[string]struct {
		change func(*table.Column, *row.Rules)
		want   string
	}{
		"the gateway's own guess": {func(*table.Column, *row.Rules) {}, flat},
		"under a masking policy":  {func(c *table.Column, _ *row.Rules) { c.Protected = true }, whole},
		"the latest state's key":  {func(_ *table.Column, r *row.Rules) { r.Key = []string{"user"} }, whole},
		"a key that is yet to be": {func(c *table.Column, r *row.Rules) { c.Name, r.DedupeBy = "X", "user" }, whole},
	} {
		schema := table.Schema{{Name: "USER", Type: table.Type{Kind: table.Variant}, Nullable: true, Inferred: true}}
		rules := flattening(2, row.Evolve, nil)
		c.change(&schema[0], &rules)
		checker, _ := evolved(schema, rules, line)
		if got := checkRow(t, checker, line).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFiltersAndFromReadTheRowBeforeItIsFlattened(t *testing.T) {
	rules := flattening(1, row.Reject, columnRules{"email": {From: "user.email"}, "user_city": {From: "user.geo.city"}, "user_id": {From: "user.id"}})
	rules.DropIf = []row.Filter{{Path: "ctx.env", In: []string{"test"}}}
	s := row.NewChecker(schemaOf("CTX_ENV VARCHAR"), rules).ScanOne([]byte(`{"ctx":{"env":"test"}}`), testMeta())
	defer s.Close()
	if !s.Filtered() {
		t.Errorf("the filter lets %s pass", s.Row())
	}
	wantRows(t, "EMAIL VARCHAR, USER_CITY VARCHAR, USER_ID NUMBER, USER_NAME VARCHAR", rules, map[string]string{
		`{"ctx":{"env":"prod"},"user":{"id":1,"email":"e","name":"n","geo":{"city":"c"}}}`: `{"USER_NAME":"n","EMAIL":"e","USER_CITY":"c","USER_ID":1}`,
		`{"ctx":{"env":"prod","os":"x"}}`:                                                  unknown,
		`{"user.email":"e"}`:                                                               unknown,
	})
}

func TestFlatColumnCanHoldTheRowsID(t *testing.T) {
	for mask, want := range map[string]string{"": `"a"`, "hash": digest("a"), "redact": "", "last4": ""} {
		for _, name := range []string{"user_id", "user.id"} {
			rules := flattening(1, row.Reject, columnRules{"**.id": {Mask: mask}})
			rules.DedupeBy = name
			s := row.NewChecker(schemaOf("USER_ID VARCHAR"), rules).ScanOne([]byte(`{"user":{"id":"a"}}`), testMeta())
			if s.Row() == nil || string(s.ID()) != want {
				t.Errorf("%s under %q: the id is %s (%v), want %s", name, mask, s.ID(), s.Rejection(), want)
			}
			s.Close()
		}
	}
}

func TestEventKeepsItsPayloadAndFillsTheFlatColumnsThatExist(t *testing.T) {
	c := row.NewChecker(schemaOf("ID VARCHAR, PAYLOAD VARIANT, PAYLOAD_DATA_ID NUMBER, CONTEXT_IP VARCHAR"), flattening(2, row.Evolve, columnRules{"data_name": {Mask: "redact"}}))
	s := c.ScanOne([]byte(`{"ID":"e","CONTEXT":{"ip":"::1","os":"x"},"PAYLOAD":{"data":{"id":7,"name":"Ann"}}}`), row.Meta{Event: true})
	defer s.Close()
	if got := string(s.Row()); got != `{"ID":"e","PAYLOAD":{"data":{"id":7,"name":"[REDACTED]"}},"CONTEXT_IP":"::1","PAYLOAD_DATA_ID":7}`+"\n" {
		t.Errorf("got %s (%v)", got, s.Rejection())
	}
}

func TestChangeLogIsNotFlattened(t *testing.T) {
	const line = `{"_OP":"c","DOC":{"a":1}}`
	c, _ := evolved(schemaOf("_OP VARCHAR, _OFFSET VARCHAR"), flattening(2, row.Evolve, nil), line)
	if got := checkRow(t, c, line).String(); got != line || len(c.Warnings()) != 1 {
		t.Errorf("got %s and the warnings %q", got, c.Warnings())
	}
}

func TestStoredRowIsNotFlattenedAgain(t *testing.T) {
	const line = `{"a":{"b":{"c":1}},"x":{"y":2}}`
	c := row.NewChecker(schemaOf("A_B VARIANT, A_B_C NUMBER, _EXTRA VARIANT"), flattening(1, row.Overflow, columnRules{"x.z": {Mask: "hash"}}))
	v := checkRow(t, c, line)
	if v.String() != `{"A_B":{"c":1},"_EXTRA":{"x.y":2}}` || v.raw != line {
		t.Fatalf("%s is stored as %s", v.raw, v)
	}
	for _, kept := range [][]byte{nil, []byte(v.row)} {
		s := c.ForCanonical().Rescan([]byte(v.row), testMeta(), c.Masks(), kept)
		if string(s.Row()) != v.row {
			t.Errorf("the stored row becomes %s (%v)", s.Row(), s.Rejection())
		}
		s.Close()
	}
}

func TestLongPrefixCannotBlowUpARow(t *testing.T) {
	rules := flattening(1, row.Ignore, nil)
	rules.MaxRow = 10_000
	line := `{"` + strings.Repeat("k", 200) + `":{` + strings.Repeat(`"a":1,`, 100) + `"a":1}}`
	wantRows(t, "X NUMBER", rules, map[string]string{line: tooLarge})
}

func TestMaskOnAPathOrOnItsFlatColumnHidesTheValueEverywhere(t *testing.T) {
	nested := []string{`{"ctx":{"user":{"email":"§"}}%s}`, `{"Ctx":{"n":1,"User":{"n":1,"E-Mail":["§"]}}%s}`}
	flat := []string{`{"ctx_user":{"email":"§"}%s}`, `{"ctx":{"user_email":"§"}%s}`, `{"ctxUserEmail":"§"%s}`, `{"ctx.user.email":"§"%s}`}
	all := slices.Concat(nested, flat)
	for entry, lines := range map[string][]string{
		"ctx.user.email": all, "ctx_user_email": all, "ctx_user.email": all, "*_email": all, "**.*_email": all, "**.ctx.user.email": all,
		"**.email": nested, "ctx.**": nested, "ctx.*.email": nested, "ctx_user": nested,
	} {
		for _, columns := range []string{"X NUMBER", "CTX_USER_EMAIL VARCHAR", "CTX_USER_EMAIL NUMBER", "CTX VARIANT, CTX_USER_EMAIL VARIANT"} {
			for _, unknownFields := range []row.UnknownFields{row.Reject, row.Overflow} {
				c := row.NewChecker(schemaOf(columns+", _EXTRA VARIANT"), flattening(2, unknownFields, columnRules{entry: {Mask: "hash"}}))
				for _, line := range lines {
					for _, more := range []string{"", `,"_extra":1`} {
						v := checkRow(t, c, fmt.Sprintf(line, more))
						if said := fmt.Sprint(v.row, v.raw, v.err); strings.Contains(said, sentinel) {
							t.Errorf("under %s, in (%s): %s", entry, columns, said)
						}
					}
				}
			}
		}
	}
}

func TestMaskOnAFlatColumnHidesNothingElse(t *testing.T) {
	const line = `{"email":"a","ctx":{"name":"b","x":{"email":"c"}},"y":{"ctx":{"email":"d"}},"z":[{"ctx":{"email":"e"}}]}`
	c := row.NewChecker(schemaOf("X NUMBER"), flattening(2, row.Ignore, columnRules{"ctx_email": {Mask: "redact"}}))
	if v := checkRow(t, c, line); v.raw != line {
		t.Errorf("the row is masked as %s", v.raw)
	}
}

func TestReplayOfAFlattenedRowMasksOnceAndDropsNothing(t *testing.T) {
	rules := flattening(1, row.Reject, columnRules{"user_email": {Mask: "hash"}})
	rules.DropIf = []row.Filter{{Path: "user.email", NotIn: []string{"ann"}}}
	before := row.NewChecker(schemaOf("USER_EMAIL VARCHAR"), rules)
	letter := checkRow(t, before, `{"user":{"email":"ann","n":1}}`)
	if want := `{"user":{"email":` + digest("ann") + `,"n":1}}`; letter.raw != want || letter.String() != unknown {
		t.Fatalf("the letter is %s for %s, want %s", letter.raw, letter, want)
	}
	s := row.NewChecker(schemaOf("USER_EMAIL VARCHAR, USER_N NUMBER"), rules).Rescan([]byte(letter.raw), testMeta(), before.Masks(), nil)
	defer s.Close()
	if got := string(s.Row()); got != `{"USER_EMAIL":`+digest("ann")+`,"USER_N":1}`+"\n" {
		t.Errorf("the replay gives %q (%v)", got, s.Rejection())
	}
}

func TestFixOfAStoredRowIsMaskedInItsFlatColumns(t *testing.T) {
	for _, entry := range []string{"user.email", "user_email", "**.email", "user.**"} {
		c := row.NewChecker(schemaOf("USER_EMAIL VARCHAR, WORK_EMAIL VARCHAR, N NUMBER"), flattening(1, row.Reject, columnRules{entry: {Mask: "hash"}}))
		stored := checkRow(t, c, `{"user":{"email":"ann"},"work_email":"clear","n":1}`).row
		for fixed, want := range map[string]string{
			strings.Replace(stored, ":1", ":2", 1):             strings.Replace(stored, ":1", ":2", 1),
			strings.Replace(stored, digest("ann"), `"bob"`, 1): strings.Replace(stored, digest("ann"), digest("bob"), 1),
		} {
			s := c.ForCanonical().Rescan([]byte(fixed), testMeta(), c.Masks(), []byte(stored))
			if string(s.Row()) != want {
				t.Errorf("under %s, %s gives %s (%v), want %s", entry, fixed, s.Row(), s.Rejection(), want)
			}
			s.Close()
		}
	}
}

func TestFixOfAStoredRowIsMaskedWhereItNestsAFlatKey(t *testing.T) {
	c := row.NewChecker(schemaOf("USER VARIANT, _EXTRA VARIANT"), flattening(1, row.Overflow, columnRules{"user_email": {Mask: "redact"}}))
	for _, form := range []string{`{"USER":{"email":%s}}`, `{"_EXTRA":{"user":{"email":%s}}}`} {
		s := c.ForCanonical().Rescan(fmt.Appendf(nil, form, `"ann"`), testMeta(), c.Masks(), []byte("{}"))
		if got, want := outcome(t, s), fmt.Sprintf(form, hidden); got != want {
			t.Errorf("the fix gives %s, want %s", got, want)
		}
	}
}

func TestNoValueVanishesInATableThatEvolves(t *testing.T) {
	keys := []string{"a", "b", "A", "a_b", "aB", "b_a", "ab", "_a", "_", "", strings.Repeat("k", 200)}
	rapid.Check(t, func(r *rapid.T) {
		values := 0
		var object func(depth int) map[string]any
		object = func(depth int) map[string]any {
			members := map[string]any{}
			choice := keys
			if depth == 0 {
				choice = keys[:8] // A blank key at the top is a row error on any table.
			}
			for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(choice), 0, 3, rapid.ID).Draw(r, "keys") {
				values++
				switch kind := rapid.IntRange(0, 5).Draw(r, "kind"); {
				case kind < 3 && depth < 3:
					members[key] = object(depth + 1)
				case kind == 3:
					members[key] = nil
				case kind == 4:
					members[key] = []string{fmt.Sprint("§", values, "§")}
				default:
					members[key] = fmt.Sprint("§", values, "§")
				}
			}
			return members
		}
		rules := flattening(rapid.IntRange(1, 3).Draw(r, "levels"), row.Evolve, nil)
		var schema table.Schema
		for range 3 {
			line, _ := json.Marshal(object(0))
			var c *row.Checker
			c, schema = evolved(schema, rules, string(line))
			v := checkRow(t, c, string(line))
			if v.err != nil || !maps.Equal(markedValues(v.row), markedValues(string(line))) {
				r.Fatalf("%s is stored as %s (%v) in %v", line, v, v.err, schema)
			}
		}
	})
}

// markedValues counts the texts that stand between two §.
func markedValues(text string) map[string]int {
	counts := map[string]int{}
	for i, part := range strings.Split(text, "§") {
		if i%2 == 1 {
			counts[part]++
		}
	}
	return counts
}
