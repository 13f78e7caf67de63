package reading

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/snowgate/snowgate/internal/load/cell"
	"github.com/snowgate/snowgate/internal/load/split"
)

// A claim is how plainly a cell says that its row sums up others.
type claim int

const (
	noClaim    claim = iota
	average          // "Average", which is also a rating
	namedTotal       // "West Total", but also "Total Recall"
	bareTotal        // "Grand Total:", "2026 Total", "Total Q1 (EUR)"
	subtotal
)

const (
	maxLabelBytes = 80
	// A row's label may follow an index, a year, or the names of its groups.
	maxLabelNames = 3
)

// labelOf returns a row's first name with its claim, unless one of the next says
// more plainly that it is a total. If the row has no name at all, label is nil.
func labelOf(r *split.Record) (best claim, label []byte) {
	names := 0
	for _, c := range r.Cells {
		text := clip(c.Text)
		if !cell.IsName(text) {
			continue
		}
		if found := claimOf(text); label == nil || found > max(best, average) {
			best, label = found, text
		}
		if names++; names == maxLabelNames {
			break
		}
	}
	return best, label
}

func clip(text []byte) []byte { return bytes.TrimSpace(text[:min(len(text), maxLabelBytes)]) }

// claimOf looks for a word for totals at either end of a text, with at most two
// others beside it. A year, a quarter and a remark in brackets do not count.
func claimOf(text []byte) claim {
	text, _, _ = bytes.Cut(text, []byte("("))
	var room [maxLabelBytes]byte
	var first, last claim
	words, sub := 0, false
	for field := range bytes.FieldsSeq(text) {
		switch word := appendLowerWord(room[:0], field); string(word) {
		case "", "q", "h", "fy", "grand", "overall":
		case "sub":
			sub = true
		default:
			if words++; words > 3 {
				return noClaim
			}
			if last = claimOfWord(word); words == 1 {
				first = last
			}
		}
	}
	switch found := max(first, last); {
	case found == bareTotal && sub:
		return subtotal
	case found == bareTotal && words > 1:
		return namedTotal
	case found == average && words > 1:
		return noClaim
	default:
		return found
	}
}

// appendLowerWord leaves out the digits and marks around a word.
func appendLowerWord(out, field []byte) []byte {
	for _, c := range string(bytes.TrimFunc(field, func(c rune) bool { return !unicode.IsLetter(c) })) {
		out = utf8.AppendRune(out, unicode.ToLower(c))
	}
	return out
}

// claimOfWord knows what spreadsheets call such rows.
func claimOfWord(word []byte) claim {
	switch string(word) {
	case "subtotal", "subtotals", "sub-total", "sous-total", "subtotale", "subtotaal", "zwischensumme":
		return subtotal
	case "total", "totals", "totale", "totalt", "totalsumma", "totaal", "eindtotaal", "totaux",
		"sum", "summe", "summa", "suma", "somme", "gesamtsumme", "endsumme",
		"gesamt", "insgesamt", "gesamtbetrag", "ergebnis", "gesamtergebnis",
		"razem", "celkem", "toplam", "yhteensä", "итог", "итого", "合計", "合计", "総計", "总计", "합계":
		return bareTotal
	case "average", "avg", "mean", "median", "mittelwert", "durchschnitt", "moyenne", "promedio", "média", "gemiddelde":
		return average
	}
	return noClaim
}

// skippedTotals are the rows that Options.SkipTotals has left out.
type skippedTotals struct {
	rows   int64
	labels []string // the first that differ
}

// takes reports whether a record says that it is a total.
func (t *skippedTotals) takes(r *split.Record) bool {
	claim, label := labelOf(r)
	if claim < namedTotal {
		return false
	}
	const shown = 10
	if t.rows++; len(t.labels) < shown && !slices.Contains(t.labels, string(label)) {
		t.labels = append(t.labels, string(label))
	}
	return true
}
