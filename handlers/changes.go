package handlers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/source/debezium"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/middleware"
)

// A logBatch is the changes of one request for one table.
type logBatch struct {
	ingest.Batch
	indexes  []int // of its events among the request's messages
	declared map[string]bool
}

// batchesOf sorts changes by table, and keeps their order within each.
func batchesOf(e *middleware.Endpoint, changes []*debezium.Change) []*logBatch {
	var batches []*logBatch
	byTable := map[table.Name]*logBatch{}
	for _, change := range changes {
		name := cmp.Or(change.Log, e.Table)
		b := byTable[name]
		if b == nil {
			b = &logBatch{Batch: ingest.Batch{Table: name, Origin: e.Name, OnError: ingest.DeadLetter, Plain: true}, declared: map[string]bool{}}
			byTable[name], batches = b, append(batches, b)
		}
		b.Events = append(b.Events, ingest.Event{Row: change.Row, ID: change.ID, Draft: change})
		b.indexes = append(b.indexes, change.Index)
		for _, column := range change.Declared {
			if !b.declared[column.Name] {
				b.declared[column.Name], b.Declared = true, append(b.Declared, column)
			}
		}
	}
	return batches
}

// storeChanges stores one batch after another. If one fails, the sender repeats
// them all, and the ids of the changes keep the earlier ones from landing twice.
func (h *sources) storeChanges(ctx context.Context, x *middleware.Exchange, e *middleware.Endpoint, decoded *debezium.Decoded) (*ingest.Receipt, error) {
	sum := &ingest.Receipt{State: ingest.None, Warnings: []ingest.Warning{}}
	sum.Filtered, sum.Errors = decoded.Filtered, []ingest.RowError{}
	var tables []string
	for _, b := range batchesOf(e, decoded.Changes) {
		hold := x.HoldFor(b.Table)
		defer hold.Release() // It pays for the receipt's errors.
		b.Body = hold.Buffer()
		receipt, err := h.gateway.Ingest(ctx, &b.Batch)
		if err != nil {
			return nil, tryAgain(err, b.Table, sum.Accepted+sum.Rejected > 0)
		}
		for i := range receipt.Errors {
			receipt.Errors[i].Index = b.indexes[receipt.Errors[i].Index]
		}
		addReceipt(sum, receipt)
		tables = append(tables, receipt.Table)
	}
	slices.SortFunc(sum.Errors, func(a, b ingest.RowError) int { return cmp.Compare(a.Index, b.Index) })
	if sum.Table = strings.Join(tables, ","); sum.BatchID == "" {
		sum.BatchID = ingest.NewBatchID(time.Now())
	}
	warn := func(code, message string) { // A sink reads no receipts, so the log has it too.
		sum.Warnings = append(sum.Warnings, ingest.Warning{Code: code, Message: message})
		x.Summary.Cause = errors.New(message)
	}
	if decoded.Undecoded != "" {
		warn("encoding_unknown", decoded.Undecoded)
	}
	for _, message := range decoded.Mixed {
		warn("source_tables_mixed", message)
	}
	return sum, nil
}

// addReceipt gives the sum the first batch's id, and the least safe state.
func addReceipt(sum, r *ingest.Receipt) {
	doubt := []ingest.State{ingest.None, ingest.Committed, ingest.Durable, ingest.Buffered, ingest.Unconfirmed}
	if slices.Index(doubt, r.State) > slices.Index(doubt, sum.State) {
		sum.State = r.State
	}
	sum.BatchID = cmp.Or(sum.BatchID, r.BatchID)
	sum.Accepted += r.Accepted
	sum.Rejected += r.Rejected
	sum.Filtered += r.Filtered
	sum.Duplicates += r.Duplicates
	sum.Errors = append(sum.Errors, r.Errors...)
	sum.Warnings = append(sum.Warnings, r.Warnings...)
}

// tryAgain makes a table's refusal a 503, since a sink may drop a batch on a 4xx.
func tryAgain(err error, name table.Name, afterOthers bool) error {
	e, ok := errors.AsType[*ingest.Error](err)
	if !ok {
		return err
	}
	again := *e
	again.Message, again.Unknown = name.String()+": "+e.Message, e.Unknown || afterOthers
	if statusFor(e.Code) != http.StatusServiceUnavailable {
		again.Code, again.Cause = ingest.EventNotKept, e
	}
	return &again
}
