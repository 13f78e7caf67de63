package reading

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/snowgate/snowgate/internal/load/split"
)

// doubts watches for records that read well, and yet may not be what they seem.
type doubts struct {
	rows int
	last [3]lastRow // a ring

	subtotal   int // the first line whose label says that it is one
	unlabelled int // how many rows have an empty first cell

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
	onlyNumbers bool   // it has no first cell, and no letter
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
		last.onlyNumbers = !bytes.ContainsFunc(r.Text, func(c rune) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' })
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

func (d *doubts) doubt(o *Options) error {
	if d.dump && d.escaped != 0 && !o.Backslash && !o.Values.KeepText {
		return fmt.Errorf(`line %d has a backslash, and the file has \N as database dumps do; pass --backslash if \t, \n and \\ are escapes, or --keep-text if they are text`, d.escaped)
	}
	if d.swallowed != 0 && !d.quotes && o.Quote == "" {
		return fmt.Errorf(`line %d: a quoted value spans lines that each look like a whole row; pass --quote none if they are rows, or --quote '"' if it is one value`, d.swallowed)
	}
	if d.padded != 0 && !o.Values.Trim {
		return fmt.Errorf("line %d has spaces around a value, and the file is a table drawn for a screen; pass --trim, or export it as CSV", d.padded)
	}
	return errors.Join(d.remarks.doubt(), d.tabs.doubt(o), cmp.Or(d.totals(o), d.subtotals(o)))
}

func (d *doubts) subtotals(o *Options) error {
	if d.subtotal == 0 || o.Values.KeepText || o.Footer != nil && *o.Footer == 0 {
		return nil
	}
	return fmt.Errorf("line %d looks like a subtotal; take such rows out of the file, or pass --skip-footer 0 or --keep-text to load them", d.subtotal)
}

// totalWords are what spreadsheets call a row of totals.
const totalWords = `totals?|totale|totaal|totaux|total (général|general|result)|sum|summe|summa|suma|somme|sous-total|(gesamt|end|zwischen)summe|gesamt|gesamtbetrag|(gesamt)?ergebnis|итого|合計|合计`

func (d *doubts) totals(o *Options) error {
	if o.Footer != nil {
		// Above a grand total, a spreadsheet puts "West Total" after each group of rows.
		last := d.last[(d.rows+len(d.last)-1)%len(d.last)]
		if *o.Footer > 0 && !o.Values.KeepText && regexp.MustCompile(`(?i)(^|\s)(sub-?)?(`+totalWords+`):?$|^total\s`).Match(last.label) {
			return fmt.Errorf("line %d, which starts with %.40q, is above the footer and still looks like totals; raise --skip-footer, take the subtotals out of the file, or pass --keep-text to load them", last.line, last.label)
		}
		return nil
	}
	isTotal := regexp.MustCompile(`(?i)^((grand|sub)[ -]?)?(` + totalWords + `)\s*(:|\(.*\))?$`).Match
	for back := min(d.rows-1, len(d.last)); back > 0; back-- {
		last := d.last[(d.rows-back)%len(d.last)]
		if isTotal(last.label) || back == 1 && last.onlyNumbers && d.unlabelled == 1 && d.rows > 2 {
			return fmt.Errorf("line %d, which starts with %.40q, looks like a row of totals; pass --skip-footer N to leave out the last N rows, or --skip-footer 0 to load them", last.line, last.label)
		}
	}
	return nil
}
