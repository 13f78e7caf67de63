package emulator

import (
	"strings"
	"testing"
)

func TestEmptyStatementsAroundALoneOneAreSkipped(t *testing.T) {
	c := start(t, Config{})
	c.wantSQL("select 1;;", "1")
	c.wantSQL("; -- select 1;\nselect 1", "1")
	for script, want := range map[string]string{
		";\n  select 1 1;;":   "line 2 at position 11",
		"; use schema public": "would not outlast",
	} {
		if got := c.sql(script); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q in it", script, got, want)
		}
	}
}
