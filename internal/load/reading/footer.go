package reading

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/snowgate/snowgate/internal/load/cell"
	"github.com/snowgate/snowgate/internal/load/split"
)

// A footer watches for the totals that a report has among its rows, and for the
// notes below them.
type footer struct {
	rows int
	last [3]lastRow // a ring
	kept int        // how many rows have entered it, which notes and the first row do not

	total    *mention // the first row that is one, wherever it stands
	averages int      // how many rows say that they are one
	unnamed  int      // how many have no name
	indented int      // how many have an empty first cell

	lone, loneAtEnd int      // how many have text in their first cell only
	sentence        *mention // the first among those at the end
}

// A lastRow is one of the last rows.
type lastRow struct {
	line  int
	label []byte // if it has no name, its first cell that is not empty
	claim claim
	// leads is whether only empty cells come before the label.
	leads, named, indented bool
}

const (
	// The rounded numbers above a total may miss it by this share.
	rounding = 0.005
	exactly  = 1e-9

	// More lone rows than this at the end are data whose other cells are empty.
	maxNotes = 25
)

// watch takes each row that is not skipped, once its columns have observed it.
func (f *footer) watch(r *split.Record, width int, columns []*cell.Column, o *Options) {
	f.rows++
	var start []byte
	if at := slices.IndexFunc(r.Cells, hasText); at >= 0 {
		start = clip(r.Cells[at].Text)
	}
	claim, label := labelOf(r)
	row := lastRow{line: r.Line, label: label, claim: claim, leads: bytes.Equal(label, start), named: label != nil, indented: !hasText(r.Cells[0])}
	if !row.named {
		row.label = start
		f.unnamed++
	}
	if row.indented {
		f.indented++
	}
	if claim == average {
		f.averages++
	}
	if f.total == nil && (width > 1 || o.Footer != nil) && f.isTotal(row, columns, o) {
		f.total = &mention{row.line, string(row.label)}
	}
	lone := width > 1 && isLone(r)
	f.watchNotes(row, lone)
	if note := lone && row.named && claim == noClaim; !note && f.rows > 1 {
		last := &f.last[f.kept%len(f.last)]
		last.label = append(last.label[:0], row.label...) // The record's bytes do not last.
		row.label = last.label
		*last = row
		f.kept++
	}
}

// isTotal needs more than a word, since a firm or a film may have such a name.
func (f *footer) isTotal(row lastRow, columns []*cell.Column, o *Options) bool {
	switch {
	case row.claim < namedTotal:
		return false
	case row.claim == subtotal, o.Footer != nil: // A file with a footer is a report.
		return true
	case f.rows == 1:
		return row.claim == bareTotal && row.leads
	}
	return sumsAt(columns, row.line, rounding)
}

func sumsAt(columns []*cell.Column, line int, within float64) bool {
	return slices.ContainsFunc(columns, func(c *cell.Column) bool { return c.SumsAt(line, within) })
}

func (f *footer) watchNotes(row lastRow, lone bool) {
	if !lone {
		f.loneAtEnd, f.sentence = 0, nil
		return
	}
	f.lone++
	f.loneAtEnd++
	if f.sentence == nil && row.named && (bytes.Count(row.label, []byte(" ")) >= 2 || bytes.Contains(row.label, []byte(": "))) {
		f.sentence = &mention{row.line, string(row.label)}
	}
}

const footerAdvice = "pass --skip-footer N to leave out the last N rows, or --skip-footer 0 to load them"

func (f *footer) doubt(o *Options, columns []*cell.Column) error {
	if o.Footer == nil {
		if err := cmp.Or(f.lastRows(columns), f.footnotes()); err != nil {
			return err
		}
	}
	if f.total == nil || o.Values.KeepText || o.Footer != nil && *o.Footer == 0 {
		return nil
	}
	return fmt.Errorf("line %d, which says %.40q, looks like a total or a subtotal; pass --skip-totals to leave out all such rows, or --skip-footer 0 or --keep-text to load them", f.total.line, f.total.text)
}

// lastRows takes less for a total than isTotal does, since that is where one stands.
func (f *footer) lastRows(columns []*cell.Column) error {
	for back := min(f.kept, len(f.last)); back > 0; back-- {
		row := f.last[(f.kept-back)%len(f.last)]
		says := row.claim >= bareTotal || row.leads && (row.claim == namedTotal || row.claim == average && f.averages == 1)
		// Among rows of plain numbers, one may well happen to be the sum of the others.
		sums := (row.leads || !row.named && f.unnamed == 1) && sumsAt(columns, row.line, exactly)
		standsOut := back == 1 && !row.named && row.indented && f.indented == 1 && f.rows > 2
		if says || sums || standsOut {
			return fmt.Errorf("line %d, which says %.40q, looks like a row of totals; %s", row.line, row.label, footerAdvice)
		}
	}
	return nil
}

// footnotes finds a sentence at the end, if only the last rows are so empty.
func (f *footer) footnotes() error {
	if f.sentence == nil || f.lone > f.loneAtEnd || f.lone > maxNotes || f.lone == f.rows {
		return nil
	}
	return fmt.Errorf("line %d, %.40q, looks like a footnote; %s", f.sentence.line, f.sentence.text, footerAdvice)
}
