package reading

import (
	"slices"
	"strings"
	"testing"
)

// sales has no number that is the sum of those above it.
const (
	sales     = "id,name,v,price\n11,a,x,1.33\n12,b,x,2.33\n13,c,x,4.33\n"
	salesRows = `{"id":11,"name":"a","v":"x","price":1.33} {"id":12,"name":"b","v":"x","price":2.33} {"id":13,"name":"c","v":"x","price":4.33}`
)

func TestWhatAReportHasBelowItsRowsStopsALoad(t *testing.T) {
	const notes = ",,,\nNotes,,,\nAcme,,,\nPrices are without VAT,,,\nDraft,,,\n"
	for name, c := range map[string]struct {
		below, says string
		rows        int
	}{
		"a total behind two names":    {"14,2026Q1,Total,9\n", `line 5|"Total"`, 1},
		"a rounded total with a name": {"14,Total revenue,,8.00\n", `line 5|"Total revenue"`, 1},
		"a total above notes":         {",Total,,9\n" + notes, `line 5|"Total"`, 5},
		"notes":                       {notes, `line 8|footnote`, 4},
		"a total above statistics":    {",Total,,8\n,Count,,3\n,Min,,1.33\n,Max,,4.33\n", `line 5|"Total"`, 4},
		"an average":                  {",Average,,2.66\n", `line 5|"Average"`, 1},
		"a count and a sum":           {"3,,,7.99\n", `line 5|totals`, 1},
		"a rollup":                    {"NULL,NULL,NULL,7.99\n", `line 5|totals`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			stops(t, sales+c.below, c.says+"|--skip-footer")
			equal(t, rowsOf(t, sales+c.below, typed(), Options{Footer: &c.rows}), salesRows)
		})
	}
}

func TestATotalIsFoundInAFileOfAnyShape(t *testing.T) {
	stops(t, "name,price\na,\nb,\nTotal,0\n", `line 4|"Total"`)
	stops(t, sales+",All,Average,7.99\n", `line 5|"All"`)
	if _, err := survey(t, "name\na\nTotal\nend\n", typed(), Options{Footer: new(1)}); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("with one column: got %v", err)
	}
}

func TestTotalsAmongTheRowsStopALoadUntilTheyAreLeftOut(t *testing.T) {
	for _, label := range []string{"West Total", "Total for West", "West Ergebnis", "Summe", "Total Q1 2026", "Sub Total"} {
		text := "id,name,price\n1,a,1\n2," + label + ",1\n3,b,2\n4,c,3\n5,d,4\n6,Grand Total,10\n"
		if _, err := survey(t, text, typed(), Options{Footer: new(1)}); err == nil || !strings.Contains(err.Error(), `line 3, which says "`+label) {
			t.Errorf("%s: got %v", label, err)
		}
		equal(t, rowsOf(t, text, typed(), Options{SkipTotals: true}),
			`{"id":1,"name":"a","price":1} {"id":3,"name":"b","price":2} {"id":4,"name":"c","price":3} {"id":5,"name":"d","price":4}`)
		r, err := survey(t, text, typed(), Options{SkipTotals: true})
		if want := `left out: 2 rows of totals, with labels such as ["` + label + `" "Grand Total"]`; err != nil || !slices.Contains(r.Notes, want) {
			t.Errorf("%s: got %+v, %v", label, r, err)
		}
	}
}

func TestATotalBelowTheHeaderStopsALoad(t *testing.T) {
	text := strings.Replace(sales, "\n", "\n,Total,,8\n", 1)
	stops(t, text, "line 2|--skip-totals")
	equal(t, rowsOf(t, text, typed(), Options{SkipTotals: true}), salesRows)
}

func TestSubtotalsDoNotSlipInBehindAFooter(t *testing.T) {
	const text = "name,price\nWest,1\nWest Total,1\nGrand Total,1\n"
	if _, err := survey(t, text, typed(), Options{Footer: new(1)}); err == nil || !strings.Contains(err.Error(), `line 3, which says "West Total"`) {
		t.Errorf("got %v", err)
	}
	equal(t, rowsOf(t, text, typed(), Options{Footer: new(2)}), `{"name":"West","price":1}`)
}

func TestEachYearsTotalStopsALoadThatSkipsTheLast(t *testing.T) {
	const text = "id,name,price\n2025,a,1\n2025,Summe,1\n2026,a,2\n2026,Summe,2\n"
	if _, err := survey(t, text, typed(), Options{Footer: new(1)}); err == nil || !strings.Contains(err.Error(), `line 3, which says "Summe", looks like a total or a subtotal`) {
		t.Errorf("got %v", err)
	}
}

func TestATitleThatStartsWithTotalIsARow(t *testing.T) {
	equal(t, rowsOf(t, "id,name\n1,Alien\n2,Total Recall\n", typed(), Options{}), `{"id":1,"name":"Alien"} {"id":2,"name":"Total Recall"}`)
}

func TestAFirmCalledTotalIsARowAboveTheEnd(t *testing.T) {
	equal(t, rowsOf(t, "id,name\n1,Total\n"+strings.Repeat("2,a\n", 3), typed(), Options{}), `{"id":1,"name":"Total"}`+strings.Repeat(` {"id":2,"name":"a"}`, 3))
}

func TestRowsThatOnlyResembleAFooterLoad(t *testing.T) {
	for name, text := range map[string]string{
		"a firm among sales":      sales + "14,Total,x,5\n" + strings.Repeat("15,d,x,1\n", 3),
		"a rating":                "name,id\nAverage,1\nGood,5\nAverage,2\n",
		"the word in a sentence":  "name,id\na,1\nTotal is wrong on this one,5\n",
		"the word in a name":      "name,id\na,1\norder_total,5\n",
		"amounts often missing":   "name,id\nAl,\na,1\nMary Jane Smith,\n",
		"numbers that add up":     "id,price\n1,1\n2,2\n3,4\n4,7\n",
		"names without an amount": "name,id\na,1\n" + strings.Repeat("Mary Jane Smith,\n", maxNotes+1),
	} {
		if r, err := survey(t, text, typed(), Options{}); err != nil || r.Rows != int64(strings.Count(text, "\n")-1) {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}
