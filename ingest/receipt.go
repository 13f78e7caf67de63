package ingest

import (
	"fmt"

	"github.com/snowgate/snowgate/internal/journal"
)

// A Receipt is the reply to a batch.
type Receipt struct {
	BatchID string        `json:"batch_id"`
	Table   string        `json:"table"`
	State   journal.State `json:"state"`
	// StatusURL is the path that says what has become of the accepted rows, if there are any.
	StatusURL string `json:"status_url,omitempty"`
	journal.Verdicts
	Warnings []Warning `json:"warnings"` // never nil
	// Tables is nil unless the batch was routed. Table then lists their names, with commas.
	Tables []TableReceipt `json:"tables,omitzero"`
	// Replayed is set when the verdicts are those of an earlier batch with the
	// same idempotency key.
	Replayed bool `json:"-"`
}

// A TableReceipt is one table's share of a routed receipt.
type TableReceipt struct {
	Table      string        `json:"table"`
	State      journal.State `json:"state"`
	Accepted   int           `json:"accepted"`
	Rejected   int           `json:"rejected"`
	Filtered   int           `json:"filtered"`
	Duplicates int           `json:"duplicates"`
}

// A Warning is something a producer should know that rejects no row.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Table   string `json:"table,omitempty"` // only in a routed receipt
}

// Warn adds a warning.
func (r *Receipt) Warn(code, message string) {
	r.Warnings = append(r.Warnings, Warning{Code: code, Message: message})
}

func (p *Pending) receipt(state journal.State) *Receipt {
	view, stored := p.view, &p.stored
	r := &Receipt{BatchID: stored.BatchID, Table: view.DisplayName, State: state, Verdicts: stored.Verdicts, Warnings: []Warning{}, Replayed: stored.KnownKey}
	if state == journal.Unconfirmed {
		r.Warn("snowflake_refused_rows", "some rows of the appends that carried this batch did not reach the table, and they may be another producer's. "+
			"Look in the table and the dead letters before you resend, or rows may repeat")
	}
	if stored.LettersLost {
		r.Warn("dead_letters_not_kept", "the rejected rows were not kept, because this table's dead letters are full or out of reach; this receipt is their only record")
	}
	if n := len(r.Errors); n > 0 && r.Errors[0].DeadLetterID != "" && r.Errors[n-1].DeadLetterID == "" {
		r.Warn("dead_letters_not_kept", "only the first of the batch's many rejected rows were kept; this receipt is the only record of those without a dead_letter_id")
	}
	if r.HasQuarantined() {
		r.Warn("rows_quarantined", fmt.Sprintf("the rejected rows are in the table %s", view.Name.Quarantine().Relative(p.gateway.opts.Schemas.Scope())))
	}
	if stored.KnownKey && r.Rejected > 0 && len(r.Errors) == 0 {
		r.Warn("errors_forgotten", "the counts are those of the first reply, but its list of errors was forgotten for lack of room; a dry run checks the rows again")
	}
	if stored.KnownOffset {
		if r.Rejected > 0 {
			r.Warn("rejected_before", fmt.Sprintf("%d of these rows were rejected when the batch was first sent", r.Rejected))
		}
		r.Verdicts = journal.Verdicts{Duplicates: p.sent, Errors: []journal.RowError{}}
	}
	if view.Settings.Rules.DedupeBy != "" && !view.Checker.Dedupes() {
		r.Warn("dedupe_column_missing", "the table has no column for its dedupe_by setting, so no row is recognised as a duplicate")
	}
	if stored.Verdicts.Accepted == 0 {
		return r
	}
	for _, name := range p.siblings {
		sibling, _ := view.Checker.Field(name)
		base, _ := view.Checker.Field(sibling.SiblingOf)
		r.Warn("type_conflict", fmt.Sprintf("some values for %s, which was inferred as %s, did not fit it; %s holds them exactly", base.Name, base.Type, name))
	}
	return r
}
