package reading

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/snowgate/snowgate/internal/load/cell"
	"github.com/snowgate/snowgate/internal/load/split"
)

// doubts watches for records that read well, and yet may not be what they seem.
type doubts struct {
	rows int
	last [3]lastRow // a ring

	subtotal   int // the first line whose label says that it is one
	unlabelled int // how many rows have an empty first cell
	lone       int // how many have nothing else

	// swallowed is the first record whose every line would be a whole row, if its
	// quotes were text. That is only likely where no other record has quotes.
	swallowed int
	quotes    bool

	// A file with \N is a database's dump, in which a backslash may start an escape.
	dump    bool
	escaped int // the first line with what would be one

	ruled  bool // a line of dashes follows the header
	padded int  // the first line after that with spaces around a value

	tabs    tabDoubts
	remarks remarks
	parts   parts
}

// A lastRow is the start of one of the last rows.
type lastRow struct {
	line        int
	label       []byte // its first cell that is not empty
	onlyNumbers bool   // it has no first cell, and no word
	lone        bool
}

func (d *doubts) watch(r *split.Record, delimiter string, width int) {
	last := &d.last[d.rows%len(d.last)]
	*last = lastRow{line: r.Line, label: last.label[:0]}
	d.rows++
	quoted := false
	for _, c := range r.Cells {
		if quoted = quoted || c.Quoted; len(last.label) == 0 {
			last.label = append(last.label, bytes.TrimSpace(c.Text[:min(len(c.Text), 80)])...)
		}
	}
	if d.subtotal == 0 && width > 1 && isSubtotal(last.label) {
		d.subtotal = r.Line
	}
	if delimiter == "\t" {
		d.tabs.watch(r)
	}
	if d.ruled && d.padded == 0 && slices.ContainsFunc(r.Cells, isPadded) {
		d.padded = r.Line
	}
	if bytes.IndexByte(r.Text, '\\') >= 0 {
		d.watchBackslashes(r)
	}
	if !hasText(r.Cells[0]) {
		d.unlabelled++
		last.onlyNumbers = !slices.ContainsFunc(r.Cells, func(c split.Cell) bool { return cell.IsName(c.Text) })
	}
	if last.lone = width > 1 && isLone(r); last.lone {
		d.lone++
	}
	if !quoted || d.quotes {
		return
	}
	lines := 0
	for line := range bytes.FieldsFuncSeq(r.Text, func(c rune) bool { return c == '\n' || c == '\r' }) {
		lines++
		d.quotes = d.quotes || bytes.Count(line, []byte(delimiter)) != width-1
	}
	if d.quotes = d.quotes || lines == 1 || width == 1; d.swallowed == 0 {
		d.swallowed = r.Line
	}
}

func isSubtotal(label []byte) bool {
	return slices.ContainsFunc([]string{"subtotal", "sub-total", "sub total", "sous-total", "zwischensumme"}, func(word string) bool { return isName(label, word) })
}

func isPadded(c split.Cell) bool { return !c.Quoted && len(bytes.TrimSpace(c.Text)) < len(c.Text) }

func (d *doubts) watchBackslashes(r *split.Record) {
	for _, c := range r.Cells {
		if string(c.Text) == `\N` {
			d.dump = true
		} else if d.escaped == 0 && bytes.IndexByte(c.Text, '\\') >= 0 {
			d.escaped = r.Line
		}
	}
}

func (d *doubts) doubt(o *Options, columns []*cell.Column) error {
	if d.dump && d.escaped != 0 && !o.Backslash && !o.Values.KeepText {
		return fmt.Errorf(`line %d has a backslash, and the file has \N as database dumps do; pass --backslash if \t, \n and \\ are escapes, or --keep-text if they are text`, d.escaped)
	}
	if d.swallowed != 0 && !d.quotes && o.Quote == "" {
		return fmt.Errorf(`line %d: a quoted value spans lines that each look like a whole row; pass --quote none if they are rows, or --quote '"' if it is one value`, d.swallowed)
	}
	if d.padded != 0 && !o.Values.Trim {
		return fmt.Errorf("line %d has spaces around a value, and the file is a table drawn for a screen; pass --trim, or export it as CSV", d.padded)
	}
	return errors.Join(d.remarks.doubt(), d.tabs.doubt(o), cmp.Or(d.totals(o, columns), d.footnotes(o), d.subtotals(o)))
}

func (d *doubts) subtotals(o *Options) error {
	if d.subtotal == 0 || o.Values.KeepText || o.Footer != nil && *o.Footer == 0 {
		return nil
	}
	return fmt.Errorf("line %d looks like a subtotal; take such rows out of the file, or pass --skip-footer 0 or --keep-text to load them", d.subtotal)
}

// totalWords are what spreadsheets call a row of totals.
const totalWords = `(sub-?|sous-)?total(s|e|t|summa)?|(eind)?totaal|totaux|sum|summe|summa|suma|somme|(gesamt|end|zwischen)summe|(ins)?gesamt|gesamtbetrag|(gesamt)?ergebnis|` +
	`razem|celkem|toplam|yhteensä|итого?|合計|合计|総計|总计|합계`

// isTotal reports whether a label is a word for totals, with at most two beside it.
func isTotal(label []byte) bool {
	return regexp.MustCompile(`(?i)^((` + totalWords + `)(\s+\S+){0,2}|(\S+\s+){1,2}(` + totalWords + `))\s*(:|\(.*\))?$`).Match(label)
}

// fromEnd returns the last row for 1, and the one before it for 2.
func (d *doubts) fromEnd(n int) lastRow { return d.last[(d.rows+len(d.last)-n)%len(d.last)] }

const footerAdvice = "pass --skip-footer N to leave out the last N rows, or --skip-footer 0 to load them"

func (d *doubts) totals(o *Options, columns []*cell.Column) error {
	if o.Footer != nil {
		// Above a grand total, a spreadsheet puts "West Total" after each group of rows.
		if last := d.fromEnd(1); *o.Footer > 0 && !o.Values.KeepText && isTotal(last.label) {
			return fmt.Errorf("line %d, which starts with %.40q, is above the footer and still looks like totals; raise --skip-footer, take the subtotals out of the file, or pass --keep-text to load them", last.line, last.label)
		}
		return nil
	}
	for back := min(d.rows-1, len(d.last)); back > 0; back-- {
		last := d.fromEnd(back)
		sums := cell.IsName(last.label) && slices.ContainsFunc(columns, func(c *cell.Column) bool { return c.SumsAt(last.line) })
		if sums || isTotal(last.label) || back == 1 && last.onlyNumbers && d.unlabelled == 1 && d.rows > 2 {
			return fmt.Errorf("line %d, which starts with %.40q, looks like a row of totals; %s", last.line, last.label, footerAdvice)
		}
	}
	return nil
}

// footnotes finds a sentence at the end, if only the last rows are so empty.
func (d *doubts) footnotes(o *Options) error {
	if o.Footer != nil || d.lone == 0 || d.lone > len(d.last) || d.lone == d.rows {
		return nil
	}
	for back := 1; back <= d.lone; back++ {
		if !d.fromEnd(back).lone {
			return nil
		}
	}
	if note := d.fromEnd(d.lone); bytes.Count(note.label, []byte(" ")) >= 2 || bytes.Contains(note.label, []byte(": ")) {
		return fmt.Errorf("line %d, %.40q, looks like a footnote; %s", note.line, note.label, footerAdvice)
	}
	return nil
}
