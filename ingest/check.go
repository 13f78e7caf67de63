package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

// maxEvolutions bounds the changes to a table for one batch. It can take more than one,
// because another replica may change the table at the same moment, and differently.
const maxEvolutions = 3

// minAgeForHint is how old a view must be for someone to have changed its table by hand since.
const minAgeForHint = 5 * time.Second

// A batchCheck gives each row of one batch its verdict. That takes one pass over the
// rows, and more only if the table turns out to have changed, or must change.
type batchCheck struct {
	gateway    *Gateway
	batch      *Batch
	rows       rowReader
	maxRows    int
	hasIDs     bool         // the rows may bring ids from their source
	replaying  bool         // the rows are dead letters already
	freshSince time.Time    // a view that was read since then is fresh
	declared   table.Schema // by the events

	result Checked    // of the last pass
	found  findings   // likewise
	plan   columnPlan // empty unless the table had to evolve
}

// findings are what a pass has learned beside the verdicts.
type findings struct {
	// These say why the view may be out of date.
	refresh     schema.Reason
	rejections  map[schema.Cause]bool
	unknownKeys []string
	// A rejected row may pass if its key gets a column, or its column a sibling.
	needsKeyColumn, needsSibling bool
}

// addRejection notes a rejection that may come from the view.
func (f *findings) addRejection(refresh schema.Reason, reason *row.Error) {
	if refresh == schema.NoReason {
		return
	}
	if f.rejections == nil {
		f.rejections = map[schema.Cause]bool{}
	}
	f.refresh = max(f.refresh, refresh)
	f.rejections[schema.Cause{Code: reason.Code, Name: reason.Column}] = true
}

// causes returns the rejections and keys that call for a refresh.
func (f *findings) causes() []schema.Cause {
	causes := slices.Collect(maps.Keys(f.rejections))
	for _, key := range f.unknownKeys {
		causes = append(causes, schema.Cause{Name: key})
	}
	return causes
}

// Check gives each row of a batch its verdict, and first evolves the table if good rows need
// that. The caller must Free the result. If ctx ends while the check may be waiting for the
// table's columns, Check fails with ctx's cause, since its verdicts could rest on stale columns.
func (g *Gateway) Check(ctx context.Context, b *Batch) (*Checked, error) {
	c := g.newCheck(ctx, b)
	view, err := c.run(ctx)
	failure, _ := errors.AsType[*problem.Error](err)
	hasWaited := failure != nil && failure.Code == problem.SnowflakeDown || err == nil && c.found.refresh != schema.NoReason
	if hasWaited && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.finish(view, err)
}

// finish returns the result, or gives back its memory if the check has failed.
func (c *batchCheck) finish(view *schema.View, err error) (*Checked, error) {
	if err != nil {
		c.result.reset()
		return nil, err
	}
	c.result.View = view
	return &c.result, nil
}

// newCheck returns a check of the batch's own body or events.
func (g *Gateway) newCheck(ctx context.Context, b *Batch) *batchCheck {
	settings := g.opts.Schemas.Settings()
	c := &batchCheck{gateway: g, batch: b, maxRows: settings.MaxRows, hasIDs: b.Events != nil, freshSince: time.Now(), declared: declaredBy(b.Events)}
	batchID := b.Part.BatchID
	if batchID == "" {
		batchID = NewBatchID()
	}
	c.result = Checked{
		AppendRequest: journal.AppendRequest{
			Table:      b.Table,
			Meta:       row.Meta{Origin: b.Origin, BatchID: batchID, ReceivedAt: c.freshSince, Event: b.Events != nil && !b.Changes},
			Producer:   b.Producer,
			Offset:     b.Offset,
			MustKeep:   b.OnError == DeadLetter,
			Awaited:    b.Ack == AckCommitted,
			Buffered:   b.Ack == AckBuffered,
			AckTimeout: settings.AckTimeout,
		},
		gateway:     g,
		batch:       b,
		reservation: b.Body.Reservation(),
		trace:       g.opts.Observer.TraceOf(ctx),
	}
	c.result.reservation.Assign(b.Table)
	switch {
	case b.isPulled(): // Their source bounds them, and their positions stand in for ids.
		c.rows = &recordReader{eventReader: eventReader{batch: b, meta: c.result.Meta}}
		c.maxRows, c.hasIDs = len(b.Events), false
	case b.Events != nil:
		c.rows = &eventReader{batch: b, meta: c.result.Meta}
	default:
		c.rows = &bodyReader{batch: b, meta: c.result.Meta}
	}
	if !b.DryRun {
		c.result.Key = b.Key
	}
	if c.result.Key != "" || b.Offset != nil {
		c.result.Digest = b.Digest()
	}
	return c
}

// NewBatchID returns a UUID that sorts by time.
func NewBatchID() string {
	return uuid.Must(uuid.NewV7()).String() // The system's randomness does not fail.
}

// run leaves the verdicts in c.result, and returns the view that decided them.
func (c *batchCheck) run(ctx context.Context) (*schema.View, error) {
	if c.batch.SchemaOnly {
		if err := c.evolveForSample(ctx); err != nil {
			return nil, err
		}
	}
	view, err := c.checkAndEvolve(ctx)
	if failure, ok := errors.AsType[*problem.Error](err); ok && failure.Code != problem.DDLFailed {
		return nil, err
	}
	// This comes last, so that a value gets its column if it can have one.
	if c.omitBadValuesOfEvents() {
		c.plan = columnPlan{}
		return c.checkAndEvolve(ctx)
	}
	return view, err
}

func (c *batchCheck) checkAndEvolve(ctx context.Context) (*schema.View, error) {
	view, err := c.checkAndRefresh(ctx)
	if errors.Is(err, schema.ErrNoTable) && c.settings().Create {
		view, err = c.evolve(ctx, nil)
	}
	for range maxEvolutions {
		if err != nil || !c.needsColumns(view) {
			break
		}
		if c.overflowsInOutage(view) {
			return view, c.checkRows(withoutEvolution(view))
		}
		old := view
		view, err = c.evolve(ctx, old)
		if err == nil && view.Fingerprint == old.Fingerprint && view.Format.ChecksLike(old.Format) {
			break
		}
	}
	return view, err
}

// checkAndRefresh checks the rows against the cached view, and against a fresh one if they
// suggest that the table has changed.
func (c *batchCheck) checkAndRefresh(ctx context.Context) (*schema.View, error) {
	schemas := c.gateway.opts.Schemas
	if t := c.batch.Part.EventTable; t != nil && t.IsNew && t.Settings.Create && schemas.Peek(c.batch.Table) == nil {
		return nil, schema.ErrNoTable
	}
	view, err := schemas.Get(ctx, c.batch.Origin, c.batch.Table)
	if c.batch.Part.Route != nil && (err == nil || errors.Is(err, schema.ErrNoTable) && c.settings().Create) {
		err = cmp.Or(c.refuseLatestState(ctx, view), err)
	}
	if err == nil && !view.TakesRows() {
		view, err = schemas.Refresh(ctx, view, schema.RejectedEvent, c.freshSince)
	}
	if err != nil {
		return nil, err
	}
	if !view.TakesRows() {
		return nil, errTakesNoRows(view)
	}
	if err := c.checkRows(view); err != nil || c.found.refresh == schema.NoReason {
		return view, err
	}
	fresh, err := schemas.Refresh(ctx, view, c.found.refresh, c.freshSince, c.found.causes()...)
	if err == nil && fresh.Checker != view.Checker {
		err = c.checkRows(fresh)
	}
	if err == nil && c.found.refresh == schema.UnknownField {
		// If the refresh failed, the column may exist after all, so the batch gets no verdicts.
		err = schemas.RefreshFailure(fresh, c.freshSince)
		c.addStaleColumnsHint(fresh)
	}
	return fresh, err
}

// addStaleColumnsHint tells a sender who has just added a column why its key still seems to have none.
func (c *batchCheck) addStaleColumnsHint(view *schema.View) {
	rowErrors := c.result.Verdicts.Errors
	first := slices.IndexFunc(rowErrors, func(e journal.RowError) bool { return e.Code == row.UnknownField })
	age := c.freshSince.Sub(view.ReadAt).Round(time.Second)
	if first >= 0 && age >= minAgeForHint {
		rowErrors[first].Message += fmt.Sprintf(" (the columns were read %v ago; while such rows keep coming, a new one can take snowflake.schema_ttl to be seen)", age)
	}
}

func errTakesNoRows(view *schema.View) error {
	if view.MergeState {
		return problem.Errorf(problem.UnsupportedTable, "%s is a merge state, which only its tasks write to; send the rows to the log of its latest state", view.Name)
	}
	if view.Format.ExternalCatalog != "" {
		return problem.Errorf(problem.UnsupportedTable, "%s is an externally managed Iceberg table, which Snowflake cannot stream rows into; send them to one whose CATALOG is 'SNOWFLAKE'", view.Name)
	}
	return problem.Errorf(problem.UnsupportedTable, "%s is a %s, which Snowflake cannot stream rows into; send them to a standard table, whose latest setting can keep a view or a table up to date",
		view.Name, strings.ToLower(string(view.Kind)))
}

// checkRows is the one loop that gives rows their verdicts, whether they come from a body,
// from events or from dead letters. It replaces all that an earlier pass has left.
func (c *batchCheck) checkRows(view *schema.View) error {
	b, result := c.batch, &c.result
	if view.Quarantine && !c.replaying {
		return errIsQuarantine(view)
	}
	if b.Part.NeedsLayout && view.Settings.Rules.Layout == nil {
		return errNoLayout(view)
	}
	canKeep := c.canKeep(view)
	if result.MustKeep && !canKeep && b.Events == nil {
		return problem.Errorf(problem.NeedsRedis, "on_error=dead_letter needs dead letters or a quarantine, and this table has neither; set its quarantine: true, or redis.url and its dead_letters")
	}
	keepLetters := c.replaying || canKeep && !b.DryRun && b.OnError != Abort
	result.reset()
	result.setView(view, c.hasIDs)
	result.pinsEvents = c.hasIDs && b.isRouted()
	if !b.DryRun && !c.replaying {
		result.sample = c.gateway.opts.Tail.Sample(view, &result.Meta)
	}
	if b.isPulled() {
		result.AcceptedIndexes = slices.Grow(result.AcceptedIndexes, len(b.Events))
	}
	c.found = findings{}
	out := entryWriter{batch: result, countOnly: b.DryRun, sizeHint: b.sizeHint(), idsHint: min(len(b.Events), c.maxRows), rows: result.reservation.Buffer()}
	defer out.rows.Free()
	out.transient = b.isPulled()

	for r, err := range c.eachRow(view) {
		if err != nil {
			return err
		}
		if r.sawUnknownField {
			c.found.refresh = max(c.found.refresh, schema.IgnoredField)
			c.found.unknownKeys = r.unknownKeys
		}
		if r.rejection != nil {
			out.countOnly = out.countOnly || b.OnError == Abort
			err = c.reject(r, keepLetters)
		} else {
			err = c.accept(r, &out, view)
		}
		if err != nil {
			return err
		}
	}

	if result.Verdicts.Rejected > 0 && (b.OnError == Abort || result.MustKeep && !canKeep) {
		result.RejectAll()
		return nil
	}
	result.OffsetDelta = result.Verdicts.Sent()
	return out.flush()
}

func (c *batchCheck) accept(r *inputRow, out *entryWriter, view *schema.View) error {
	accepted, err := out.add(r)
	if accepted {
		c.result.sample.Accept(c.batch.requestIndex(r.index), r.scanner)
	}
	if accepted && (view.Draft || c.batch.isPulled()) {
		c.result.AcceptedIndexes = append(c.result.AcceptedIndexes, r.index)
	}
	return err
}

func (c *batchCheck) reject(r *inputRow, keepLetter bool) error {
	reason := r.rejection
	if r.lacksColumn() {
		var duplicate bool
		reason, duplicate = c.missingColumnVerdict(r)
		if duplicate {
			c.result.Verdicts.Duplicates++
			return nil
		}
	}
	c.found.addRejection(refreshReason(r, reason), reason)
	rowError := journal.RowError{Index: r.index, Column: reason.Column, Code: reason.Code, Message: reason.Message}
	if !r.rejectedBySource {
		rowError.Line = r.scanner.Line()
	}
	switch {
	case !keepLetter:
	case !c.replaying && c.result.isAtLetterLimit():
		c.result.overLetterLimit++
	default:
		letter := c.rows.letter(r, reason)
		if !c.replaying {
			letter.HasOtherRecord = !c.result.MustKeep
		}
		rowError.DeadLetterID = letter.ID
		if err := c.result.addLetter(letter); err != nil {
			return err
		}
	}
	c.result.sample.Reject(c.batch.requestIndex(r.index), r.scanner)
	return c.result.addError(rowError)
}

// refreshReason says what a rejection suggests about the view that it came from.
func refreshReason(r *inputRow, reason *row.Error) schema.Reason {
	switch {
	case r.rejectedBySource && reason.Code == row.AmbiguousValue:
		return schema.RejectedRow
	case r.rejectedBySource, reason.IsMalformed():
		return schema.NoReason
	case r.meta.Event:
		return schema.RejectedEvent
	case reason.Code == row.UnknownField:
		return schema.UnknownField
	}
	return schema.RejectedRow
}

// omitBadValuesOfEvents reports whether a rejected event can now do with fewer values, and
// so deserves another check.
func (c *batchCheck) omitBadValuesOfEvents() (reduced bool) {
	if len(c.batch.Events) == 0 || len(c.result.Verdicts.Errors) == 0 {
		return false
	}
	var essential []string
	if latest := c.settings().Latest; latest != nil {
		essential = slices.Concat(latest.Key, latest.OrderBy)
	}
	for _, rejected := range c.result.Verdicts.Errors {
		if builder := c.batch.Events[rejected.Index].Builder; builder != nil && builder.OmitBadValues(essential) {
			reduced = true
		}
	}
	return reduced
}

func (c *batchCheck) settings() schema.TableSettings {
	if t := c.batch.Part.EventTable; t != nil {
		return t.Settings
	}
	return c.gateway.opts.Schemas.Settings().Table(c.batch.Table)
}

// errNoLayout keeps Segment's calls, whose write key is public, out of an unrelated table that
// has the name of one of the layout's.
func errNoLayout(view *schema.View) error {
	return problem.Errorf(problem.UnsupportedTable, "%s was not made for Segment's calls; give the source a schema of its own", view.Name)
}
