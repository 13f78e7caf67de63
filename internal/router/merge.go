package router

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/batchstatus"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/phrase"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
)

// merge sums the receipts of the parts, by the request's indexes.
func (q *routing) merge() *ingest.Receipt {
	sum := &ingest.Receipt{
		BatchID:  q.batchID,
		State:    journal.None,
		Verdicts: journal.Verdicts{Errors: []journal.RowError{}},
		Warnings: []ingest.Warning{},
		Tables:   make([]ingest.TableReceipt, 0, len(q.parts)),
	}
	var repeated, added bool
	tickets := make([]journal.Ticket, 0, len(q.parts))
	for _, p := range q.parts {
		sum.Filtered += p.filtered
		r := p.receipt
		if r == nil {
			continue
		}
		sum.BatchID = r.BatchID
		repeated = repeated || r.Replayed
		added = added || !r.Replayed && r.Accepted > 0
		addPart(sum, p)
		if ticket, hasRows := p.pending.Ticket(); hasRows {
			tickets = append(tickets, ticket)
		}
		if p.refusal == nil {
			addTable(sum, r)
		}
	}
	sum.StatusURL = batchstatus.Ref{BatchID: sum.BatchID, Tickets: tickets}.URL()
	sum.Replayed = repeated && !added
	slices.SortStableFunc(sum.Errors, func(a, b journal.RowError) int { return cmp.Compare(a.Index, b.Index) })
	names := make([]string, len(sum.Tables))
	for i := range sum.Tables {
		names[i] = sum.Tables[i].Table
	}
	sum.Table = strings.Join(names, ",")
	return sum
}

func addPart(r *ingest.Receipt, p *part) {
	own := p.receipt
	r.State = journal.LeastSafe(r.State, own.State)
	r.Accepted += own.Accepted
	r.Rejected += own.Rejected
	r.Filtered += own.Filtered
	r.Duplicates += own.Duplicates
	for _, w := range own.Warnings {
		w.Table = own.Table
		if !slices.Contains(r.Warnings, w) {
			r.Warnings = append(r.Warnings, w)
		}
	}
	for _, e := range own.Errors {
		e.Index = p.batch.Part.Indexes[e.Index]
		if p.refusal == nil || e.DeadLetterID != "" || e.Quarantined {
			e.Table = own.Table
		}
		r.Errors = append(r.Errors, e)
	}
}

// addTable lists a table once, though a log of changes can have two parts.
func addTable(r, own *ingest.Receipt) {
	i := slices.IndexFunc(r.Tables, func(t ingest.TableReceipt) bool { return t.Table == own.Table })
	if i < 0 {
		i = len(r.Tables)
		r.Tables = append(r.Tables, ingest.TableReceipt{Table: own.Table, State: journal.None})
	}
	t := &r.Tables[i]
	t.State = journal.LeastSafe(t.State, own.State)
	t.Accepted += own.Accepted
	t.Rejected += own.Rejected
	t.Filtered += own.Filtered
	t.Duplicates += own.Duplicates
}

// failures gathers the errors of a request's tables.
type failures struct {
	first   error
	table   table.Name // of first
	count   int
	unknown bool
}

// add ignores a nil error.
func (f *failures) add(name table.Name, err error) {
	if err == nil {
		return
	}
	if f.first == nil {
		f.first, f.table = err, name
	}
	f.count++
	refusal, ok := errors.AsType[*problem.Error](err)
	f.unknown = f.unknown || !ok || refusal.Unknown
}

// err returns the request's error, or nil. stored says that it has stored any rows.
func (f *failures) err(stored bool) error {
	refusal, ok := errors.AsType[*problem.Error](f.first)
	if !ok || refusal.Code == problem.IdempotencyConflict {
		return f.first
	}
	whole := *refusal
	whole.Unknown = f.unknown || stored
	switch {
	case f.table == table.Name{}:
	case f.count > 1:
		whole.Message = fmt.Sprintf("%s and %s: %s", f.table, phrase.Count(f.count-1, "other table"), refusal.Message)
	default:
		whole.Message = fmt.Sprintf("%s: %s", f.table, refusal.Message)
	}
	return &whole
}
