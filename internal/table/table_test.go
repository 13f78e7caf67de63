package table_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/snowgate/snowgate/internal/table"
)

func scope() table.Scope { return table.Scope{Database: "DB", Schema: "RAW"} }

func name(t *testing.T, text string) table.Name {
	t.Helper()
	n, err := table.ParseName(text, scope())
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return n
}

func pattern(t *testing.T, text string) table.Pattern {
	t.Helper()
	p, err := table.ParsePattern(text, scope())
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

func TestNamesResolveAsInSnowflake(t *testing.T) {
	for _, test := range []struct{ text, sql, relative string }{
		{`events`, `"DB"."RAW"."EVENTS"`, `EVENTS`},
		{`_az$09AZ`, `"DB"."RAW"."_AZ$09AZ"`, `_AZ$09AZ`},
		{strings.Repeat("a", 65), `"DB"."RAW"."` + strings.Repeat("A", 65) + `"`, strings.Repeat("A", 65)},
		{`"EVENTS"`, `"DB"."RAW"."EVENTS"`, `EVENTS`},
		{`"events"`, `"DB"."RAW"."events"`, `"events"`},
		{`web._t$1`, `"DB"."WEB"."_T$1"`, `WEB._T$1`},
		{`other.raw.t`, `"OTHER"."RAW"."T"`, `OTHER.RAW.T`},
		{`"a.b"."1é"`, `"DB"."a.b"."1é"`, `"a.b"."1é"`},
		{`"x""; DROP TABLE y; --"`, `"DB"."RAW"."x""; DROP TABLE y; --"`, `"x""; DROP TABLE y; --"`},
	} {
		n := name(t, test.text)
		if n.SQL() != test.sql || n.Relative(scope()) != test.relative {
			t.Errorf("%s is %s and %s, want %s and %s", test.text, n.SQL(), n.Relative(scope()), test.sql, test.relative)
		}
		if name(t, n.String()) != n || name(t, n.SQL()) != n {
			t.Errorf("%s does not survive being written and read", test.text)
		}
	}
}

func TestBadNamesSayWhatIsWrong(t *testing.T) {
	name(t, `"`+strings.Repeat("é", table.MaxIdentifier)+`"`)
	for text, want := range map[string]string{
		``: "empty part", `a.`: "empty part", `a..b`: "empty part", `""`: "empty part", `a.b.c.d`: "three parts",
		`"a`: "never closed", `"a""`: "never closed", `"a"b`: "closing quote", `my-table`: "double quotes", `1a`: "double quotes", `é`: "double quotes",
		`a*`: "double quotes", "\"a\n\"": "control", "\"\xff\"": "UTF-8", strings.Repeat("a", table.MaxIdentifier+1): "longer than",
	} {
		if _, err := table.ParseName(text, scope()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	for _, short := range []string{"events", "raw.events"} {
		if _, err := table.ParseName(short, table.Scope{}); err == nil {
			t.Errorf("%s resolves without a default database", short)
		}
	}
}

func TestIdentifierIsOnePart(t *testing.T) {
	for text, want := range map[string]string{`id`: "ID", `"a.b"`: "a.b", `a.b`: "", `a b`: ""} {
		if got, err := table.ParseIdentifier(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestPatternsMatchPartByPart(t *testing.T) {
	for text, names := range map[string]map[string]bool{
		`*`:       {`t`: true, `"a.b"`: true, `web.t`: false, `other.raw.t`: false},
		`*.*`:     {`web.t`: true, `other.raw.t`: false},
		`*.*.t`:   {`other.web.t`: true, `other.web.u`: false},
		`shop_*`:  {`shop_`: true, `shop_a`: true, `myshop_a`: false, `"shop_a"`: false, `shop_a.t`: false},
		`a*a`:     {`a`: false, `aa`: true, `aba`: true, `aab`: false},
		`*_x_*_y`: {`a_x_b_y`: true, `a_x_y`: false, `a_y_x_`: false},
		`"a*"`:    {`"a*"`: true, `"ab"`: false},
	} {
		for candidate, want := range names {
			if got := pattern(t, text).Match(name(t, candidate)); got != want {
				t.Errorf("%s matches %s: %t, want %t", text, candidate, got, want)
			}
		}
	}
}

func TestExactPatternsNameOneTable(t *testing.T) {
	star := name(t, `"*"`)
	if p := table.Exactly(star); !p.Match(star) || p.Match(name(t, "t")) {
		t.Error("a star in a table's name acts as a wildcard")
	}
	if n, ok := pattern(t, "web.t").Name(); !ok || n != name(t, "web.t") {
		t.Errorf("web.t names %v, %t", n, ok)
	}
	if _, ok := pattern(t, "*.t").Name(); ok {
		t.Error("*.t names one table")
	}
}

func TestCloserPatternsAreMoreSpecific(t *testing.T) {
	order := []string{"*.*.*", "*", "s*", "shop*", "shop"}
	for i, text := range order[1:] {
		if pattern(t, text).Specificity() <= pattern(t, order[i]).Specificity() {
			t.Errorf("%s is no more specific than %s", text, order[i])
		}
	}
}

func TestTypesReadAsSQL(t *testing.T) {
	for want, typ := range map[string]table.Type{
		"NUMBER(6,2)":      {Kind: table.Number, Precision: 6, Scale: 2},
		"VARCHAR":          {Kind: table.Varchar},
		"BINARY(4)":        {Kind: table.Binary, Length: 4},
		"TIMESTAMP_TZ(0)":  {Kind: table.TimestampTZ},
		"VECTOR(FLOAT, 3)": {Kind: table.Vector, Element: "FLOAT", Length: 3},
		"GEOGRAPHY":        {Kind: "GEOGRAPHY"},
	} {
		if got := typ.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSchemasDifferByAnyChangeToAColumn(t *testing.T) {
	schema := table.Schema{{Name: "A", Type: table.Type{Kind: table.Varchar, Length: 5}}}
	widened := slices.Clone(schema)
	widened[0].Type.Length++
	if !schema.Equal(slices.Clone(schema)) || schema.Equal(widened) || schema.Equal(nil) {
		t.Error("Equal misses a change, or sees one that is not there")
	}
}
