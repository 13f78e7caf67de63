package reading

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/snowgate/snowgate/internal/load/cell"
	"github.com/snowgate/snowgate/internal/load/split"
)

// A footer watches for the totals and notes that a report has below its rows.
type footer struct {
	rows      int
	last      [3]lastRow // a ring
	justTotal *regexp.Regexp

	subtotal   int // the first line whose label says that it is one
	unlabelled int // how many rows have an empty first cell
	lone       int // how many have text in their first cell only
}

// A lastRow is the start of one of the last rows.
type lastRow struct {
	line        int
	label       []byte // its first cell that is not empty
	next        []byte // the first word after that, since a year or an index may come first
	onlyNumbers bool   // it has no first cell, and no word
	lone        bool
}

// watch takes each row that is not skipped, and whether any are.
func (f *footer) watch(r *split.Record, width int, skipped bool) {
	last := &f.last[f.rows%len(f.last)]
	*last = lastRow{line: r.Line, label: last.label[:0], next: last.next[:0]}
	f.rows++
	for _, c := range r.Cells {
		text := bytes.TrimSpace(c.Text[:min(len(c.Text), 80)])
		if len(last.label) == 0 {
			last.label = append(last.label, text...)
		} else if cell.IsName(text) {
			last.next = append(last.next, text...)
			break
		}
	}
	if f.subtotal == 0 && width > 1 && (isSubtotal(last.label) || isSubtotal(last.next)) {
		f.subtotal = r.Line
	}
	// In a report that ends in totals, "Total" is no row's name.
	if f.subtotal == 0 && width > 1 && skipped && (f.isJustTotal(last.label) || f.isJustTotal(last.next)) {
		f.subtotal = r.Line
	}
	if !hasText(r.Cells[0]) {
		f.unlabelled++
		last.onlyNumbers = !slices.ContainsFunc(r.Cells, func(c split.Cell) bool { return cell.IsName(c.Text) })
	}
	if last.lone = width > 1 && isLone(r); last.lone {
		f.lone++
	}
}

func (f *footer) doubt(o *Options, columns []*cell.Column) error {
	return cmp.Or(f.totals(o, columns), f.footnotes(o), f.subtotals(o))
}

func isSubtotal(label []byte) bool {
	return slices.ContainsFunc([]string{"subtotal", "sub-total", "sub total", "sous-total", "zwischensumme"}, func(word string) bool { return isName(label, word) })
}

func (f *footer) subtotals(o *Options) error {
	if f.subtotal == 0 || o.Values.KeepText || o.Footer != nil && *o.Footer == 0 {
		return nil
	}
	return fmt.Errorf("line %d looks like a subtotal; take such rows out of the file, or pass --skip-footer 0 or --keep-text to load them", f.subtotal)
}

// totalWords are what spreadsheets call a row of totals.
const totalWords = `(sub-?|sous-)?total(s|e|t|summa)?|(eind)?totaal|totaux|sum|summe|summa|suma|somme|(gesamt|end|zwischen)summe|(ins)?gesamt|gesamtbetrag|(gesamt)?ergebnis|` +
	`razem|celkem|toplam|yhteensä|итого?|合計|合计|総計|总计|합계`

// isTotal reports whether a label is a word for totals, with at most two beside it.
func isTotal(label []byte) bool {
	return regexp.MustCompile(`(?i)^((` + totalWords + `)(\s+\S+){0,2}|(\S+\s+){1,2}(` + totalWords + `))\s*(:|\(.*\))?$`).Match(label)
}

// isJustTotal is for a cell that may be a name such as "Total Recall". Only a year,
// a quarter or a remark in brackets may stand beside the word.
func (f *footer) isJustTotal(text []byte) bool {
	if f.justTotal == nil {
		f.justTotal = regexp.MustCompile(`(?i)^\PL*((grand|overall)\s+)?(` + totalWords + `)(\s+(q|fy)?\d+)*\s*(:|\(.*\))?$`)
	}
	return f.justTotal.Match(text)
}

// fromEnd returns the last row for 1, and the one before it for 2.
func (f *footer) fromEnd(n int) lastRow { return f.last[(f.rows+len(f.last)-n)%len(f.last)] }

const footerAdvice = "pass --skip-footer N to leave out the last N rows, or --skip-footer 0 to load them"

func (f *footer) totals(o *Options, columns []*cell.Column) error {
	if o.Footer != nil {
		// Above a grand total, a spreadsheet puts "West Total" after each group of rows.
		if last := f.fromEnd(1); *o.Footer > 0 && !o.Values.KeepText && isTotal(last.label) {
			return fmt.Errorf("line %d, which starts with %.40q, is above the footer and still looks like totals; raise --skip-footer, take the subtotals out of the file, or pass --keep-text to load them", last.line, last.label)
		}
		return nil
	}
	for back := min(f.rows-1, len(f.last)); back > 0; back-- {
		last := f.fromEnd(back)
		labelled := cell.IsName(last.label) || isTotal(last.next)
		sums := labelled && slices.ContainsFunc(columns, func(c *cell.Column) bool { return c.SumsAt(last.line) })
		if f.isJustTotal(last.next) {
			return fmt.Errorf("line %d, which says %.40q, looks like a row of totals; %s", last.line, last.next, footerAdvice)
		}
		if sums || isTotal(last.label) || back == 1 && last.onlyNumbers && f.unlabelled == 1 && f.rows > 2 {
			return fmt.Errorf("line %d, which starts with %.40q, looks like a row of totals; %s", last.line, last.label, footerAdvice)
		}
	}
	return nil
}

// footnotes finds a sentence at the end, if only the last rows are so empty.
func (f *footer) footnotes(o *Options) error {
	if o.Footer != nil || f.lone == 0 || f.lone > len(f.last) || f.lone == f.rows {
		return nil
	}
	for back := 1; back <= f.lone; back++ {
		if !f.fromEnd(back).lone {
			return nil
		}
	}
	note := f.fromEnd(f.lone)
	if cell.IsName(note.label) && (bytes.Count(note.label, []byte(" ")) >= 2 || bytes.Contains(note.label, []byte(": "))) {
		return fmt.Errorf("line %d, %.40q, looks like a footnote; %s", note.line, note.label, footerAdvice)
	}
	return nil
}
