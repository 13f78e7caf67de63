package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/provision"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	// maxPlans bounds how often a batch's columns are planned. Each plan leaves out the rows
	// that failed the one before. Two are enough, unless that makes room under max_columns.
	maxPlans = 4
	// maxSearches bounds the searches for columns in one plan. Keys get theirs first. Only
	// then does it show which keys find two columns, and which values need siblings.
	maxSearches = 4
	// maxColumnWait is how long an outage may keep a layout's call waiting for its columns.
	// Segment's SDKs give up after a few minutes.
	maxColumnWait = 30 * time.Second
)

// A columnPlan is what planning has learned about a batch's rows, by index. A row that
// will not be stored gets no columns, so a later pass finds an unknown field in it. The
// plan knows the true reason.
type columnPlan struct {
	needsColumns map[int]bool       // rows for which columns are planned
	denied       map[int]*row.Error // rows that cannot have theirs
	// excluded are rows that would not be stored even with their columns, and why. A
	// duplicate has no error.
	excluded map[int]*row.Error
	// rejectedBySource are those of them that their source rejects only once it sees the
	// columns. Their letters must not be replayed as rows.
	rejectedBySource map[int]bool
	ddlRefused       bool // Snowflake would not add the columns
}

// needsColumns reports whether the last pass, under view, calls for new columns.
func (c *batchCheck) needsColumns(view *schema.View) bool {
	switch {
	case view.Draft:
		return false
	case !view.Evolves():
		return view.Settings.Create && c.found.needsSibling
	}
	return c.found.needsSibling || c.found.needsKeyColumn ||
		view.Checker.Missing(c.declared) != nil || view.Checker.Missing(view.Settings.Rules.DerivedColumns()) != nil
}

// missingColumnVerdict returns the verdict on a row that lacks a column, and notes
// whether that column is still worth planning.
func (c *batchCheck) missingColumnVerdict(r *inputRow) (reason *row.Error, duplicate bool) {
	if reason, excluded := c.plan.excluded[r.index]; excluded {
		r.rejectedBySource = c.plan.rejectedBySource[r.index]
		return reason, reason == nil
	}
	switch {
	case c.plan.denied[r.index] != nil:
		return c.plan.denied[r.index], false
	case r.scanner.Need() == row.Sibling:
		c.found.needsSibling = true
	case c.plan.ddlRefused && c.plan.needsColumns[r.index]:
		return &row.Error{Code: r.rejection.Code, Column: r.rejection.Column, Message: "the row needs a new column, which Snowflake would not add; " +
			"the gateway's log has the cause. Replay it once that is fixed"}, false
	default:
		c.found.needsKeyColumn = true
	}
	return r.rejection, false
}

// evolve gives a table the columns that the batch's good rows need, and checks the rows
// against the result. old is nil if the table is missing. Only rows that are about to be
// stored change a table; otherwise the view that is returned may be a draft.
func (c *batchCheck) evolve(ctx context.Context, old *schema.View) (*schema.View, error) {
	if err := c.refuseQuarantineName(ctx, old); err != nil {
		return nil, err
	}
	draft, repeat, err := c.planColumns(ctx, old)
	if err != nil {
		return nil, err
	}
	if old != nil && (repeat || len(draft.Columns) == len(old.Columns)) {
		return old, c.checkRows(old)
	}
	// An event's table is made for rejected rows too. Otherwise their letters and their
	// quarantine would escape max_event_tables.
	isNeeded := c.result.Verdicts.Accepted > 0 || old == nil && c.batch.Part.EventTable != nil
	if !c.batch.mayEvolve() || !isNeeded {
		return draft, c.keepDraft(ctx, old, draft)
	}
	if err := c.batch.SpendQuota(0); err != nil {
		return nil, err
	}
	c.result.reset() // The memory is better spent while Snowflake works.
	view, err := c.apply(ctx, old, draft)
	switch {
	case err == nil:
		return view, c.checkRows(view)
	case old != nil:
		return old, c.fallBack(old, err)
	}
	return nil, err
}

// Evolve makes the table and the columns that a batch's rows need, as far as its settings
// allow. The rows are only a sample, and get no verdicts.
func (g *Gateway) Evolve(ctx context.Context, b *Batch) error {
	return g.newCheck(ctx, b).evolveForSample(ctx)
}

func (c *batchCheck) evolveForSample(ctx context.Context) error {
	old, err := c.gateway.opts.Schemas.Get(ctx, c.batch.Origin, c.batch.Table)
	switch {
	case errors.Is(err, schema.ErrNoTable) && c.settings().Create:
		old = nil
	case err != nil || !old.Evolves() || !old.TakesRows():
		return err
	}
	if err := c.refuseQuarantineName(ctx, old); err != nil {
		return err
	}
	draft, found, err := c.draft(old, true)
	isNewLog := old == nil && c.batch.Changes // A database's table may have no columns.
	if err != nil || !found && !isNewLog {
		return err
	}
	if err := c.batch.SpendQuota(0); err != nil {
		return err
	}
	_, err = c.apply(ctx, old, draft)
	return err
}

// planColumns drafts the table and tries the rows on the draft, until only rows that will
// be stored affect the columns. It leaves the draft's verdicts in c.result. repeat
// says that the batch was stored before.
func (c *batchCheck) planColumns(ctx context.Context, old *schema.View) (draft *schema.View, repeat bool, err error) {
	c.plan = columnPlan{excluded: map[int]*row.Error{}, rejectedBySource: map[int]bool{}}
	for range maxPlans {
		draft, _, err = c.draft(old, false)
		if err != nil {
			return nil, false, err
		}
		if err := c.checkRows(draft); err != nil {
			return nil, false, err
		}
		excluded := len(c.plan.excluded)
		repeat, err = c.excludeUnstored(ctx, draft)
		if err != nil || repeat || len(c.plan.excluded) == excluded {
			break
		}
	}
	return draft, repeat, err
}

// draft returns the table with all the columns that the rows need, and whether they
// need any.
func (c *batchCheck) draft(old *schema.View, sample bool) (draft *schema.View, found bool, err error) {
	c.plan.needsColumns = map[int]bool{}
	c.plan.denied = map[int]*row.Error{}
	first, last := fixedColumns(c.settings(), old)
	draft = c.draftWith(old, slices.Concat(first, last))
	for range maxSearches {
		columns, err := c.findColumns(draft, old == nil || old.Evolves(), sample)
		if err != nil || len(columns) == 0 {
			return draft, found, err
		}
		found = true
		first = slices.Concat(first, columns)
		draft = c.draftWith(old, slices.Concat(first, last))
	}
	return draft, found, nil
}

// draftWith returns the table with new columns. old is nil if it has no others.
func (c *batchCheck) draftWith(old *schema.View, columns table.Schema) *schema.View {
	if old == nil {
		return c.gateway.opts.Schemas.Draft(c.batch.Table, columns)
	}
	return c.gateway.opts.Schemas.DraftWith(old, columns)
}

// findColumns returns the columns that a draft lacks for the rows. Without newKeys it looks
// for siblings only. The rows of a sample stand for others and may be incomplete, so
// they count even if they are filtered or rejected.
func (c *batchCheck) findColumns(draft *schema.View, newKeys, sample bool) (table.Schema, error) {
	settings := draft.Settings
	if sample {
		settings.Rules.DropIf = nil
		draft = new(*draft)
		draft.Checker = row.NewChecker(draft.Columns, settings.Rules)
	}
	presets := settings.Template
	if settings.Latest != nil { // Only then may a producer's rows add _DELETED.
		presets = presets.With(table.Schema{ddl.DeletedFlag()})
	}
	finder := draft.Checker.NewColumnFinder(row.ColumnOptions{NewKeys: newKeys, Presets: presets, Declared: c.declared, MaxColumns: settings.MaxColumns})
	for r, err := range c.eachRow(draft) {
		if err != nil {
			return nil, err
		}
		if _, excluded := c.plan.excluded[r.index]; excluded || !affectsColumns(r, sample) {
			continue
		}
		needs, denial := finder.Add(r.scanner)
		switch {
		case sample: // The dry run that follows says why a key gets no column.
		case denial != nil:
			c.plan.denied[r.index] = denial
		case needs:
			c.plan.needsColumns[r.index] = true
		}
	}
	return finder.Columns(), nil
}

// affectsColumns reports whether a row's keys and values count towards new columns.
func affectsColumns(r *inputRow, sample bool) bool {
	switch {
	case !r.mayAddColumns || r.scanner.Filtered():
		return false
	case r.rejection == nil:
		return true
	case sample:
		return !r.rejection.IsMalformed() && len(r.scanner.Raw()) > 0
	}
	return r.lacksColumn()
}

// fixedColumns are those that a table is to get whatever its rows hold: some before the
// inferred ones, and some after.
func fixedColumns(s schema.TableSettings, old *schema.View) (first, last table.Schema) {
	derived := s.Rules.DerivedColumns()
	switch {
	case old == nil:
		last = s.Rules.OwnColumns()
		first = slices.DeleteFunc(slices.Clone(s.Template.With(derived)), func(c table.Column) bool {
			return slices.ContainsFunc(last, func(own table.Column) bool { return own.Name == c.Name })
		})
		return first, last
	case !old.Evolves():
		return nil, nil
	}
	derived = old.Checker.Missing(derived)
	if s.MaxColumns > 0 {
		room := max(s.MaxColumns-len(old.Columns), 0)
		derived = derived[:min(len(derived), room)]
	}
	return derived, nil
}

// excludeUnstored follows a pass under a draft. It excludes from the plan each row
// that the pass or the journal would turn away, and stores nothing.
func (c *batchCheck) excludeUnstored(ctx context.Context, draft *schema.View) (repeat bool, err error) {
	stored := map[int]bool{}
	for _, index := range c.result.AcceptedIndexes {
		stored[index] = true
	}
	if c.result.Verdicts.Accepted > 0 {
		known, err := c.gateway.opts.Journal.Lookup(ctx, &c.result.AppendRequest)
		if err != nil {
			return false, err
		}
		repeat = known.Repeat != nil
		// A duplicate whose first copy is not safe yet stays in the batch, so that the
		// journal tells store which ticket the reply must wait for.
		if len(known.Pending) == 0 {
			for _, i := range known.Indexes {
				delete(stored, c.result.AcceptedIndexes[i])
			}
		}
	}
	for index := range c.plan.needsColumns {
		if !stored[index] {
			c.plan.excluded[index] = nil
		}
	}
	for _, e := range c.result.Verdicts.Errors {
		if c.plan.needsColumns[e.Index] {
			c.plan.excluded[e.Index] = &row.Error{Code: e.Code, Column: e.Column, Message: e.Message}
			c.plan.rejectedBySource[e.Index] = c.sourceRejects(e.Index, draft)
		}
	}
	return repeat, nil
}

// sourceRejects reports whether a row is an event that its source rejects under a view.
func (c *batchCheck) sourceRejects(index int, view *schema.View) bool {
	if c.batch.Events == nil {
		return false
	}
	_, rejection := c.batch.Events[index].build(view.Checker)
	return rejection != nil
}

// keepDraft lets the draft's verdicts stand, and leaves the table as it is.
func (c *batchCheck) keepDraft(ctx context.Context, old, draft *schema.View) error {
	// No replica may take the draft for the table.
	if old != nil {
		c.result.Schema, c.result.Fingerprint = old.Columns, old.Fingerprint
		return nil
	}
	c.result.clearSchema()
	if c.result.Verdicts.Accepted == 0 {
		return nil
	}
	return c.gateway.opts.DDL.DryRunCreate(ctx, draft)
}

// apply makes the table like the draft, and returns it as it then is.
func (c *batchCheck) apply(ctx context.Context, old, draft *schema.View) (*schema.View, error) {
	if old == nil {
		owner := c.batch.SourceTable
		if c.batch.Part.EventTable != nil {
			owner = provision.EventTableOwner(draft.Name)
		}
		return c.gateway.opts.DDL.Create(ctx, c.batch.Origin, draft, owner)
	}
	return c.gateway.opts.DDL.AddColumns(ctx, c.batch.Origin, old, draft.Columns[len(old.Columns):], c.freshSince)
}

// fallBack checks the rows against the old table after a change that failed. If Snowflake
// refused it, values that need a sibling are row errors. So are keys that need a column,
// if their rows can be kept. Otherwise the batch fails.
func (c *batchCheck) fallBack(old *schema.View, cause error) error {
	if err := c.checkRows(old); err != nil || !c.found.needsKeyColumn && !c.found.needsSibling {
		return err
	}
	failure, ok := errors.AsType[*problem.Error](cause)
	switch {
	case !ok || failure.Code != problem.DDLFailed:
		return cause
	case !c.found.needsKeyColumn || !old.Evolves():
		return nil
	case !c.canKeep(old) || c.batch.OnError == Abort:
		return cause
	}
	c.result.MustKeep = true
	c.plan.ddlRefused = true
	return c.checkRows(old)
}

// declaredBy returns the first type that any of the events declares for each key.
func declaredBy(events []Event) (all table.Schema) {
	var last table.Schema
	seen := map[string]bool{}
	for i := range events {
		if isSameSlice(events[i].Declared, last) {
			continue
		}
		last = events[i].Declared
		for _, column := range last {
			if !seen[column.Name] {
				seen[column.Name] = true
				all = append(all, column)
			}
		}
	}
	return all
}

// overflowsInOutage reports whether Snowflake has been down for so long that a layout's new
// values go to _EXTRA. The journal can keep the events through an outage, and their sender cannot.
func (c *batchCheck) overflowsInOutage(view *schema.View) bool {
	return c.batch.Part.NeedsLayout && c.gateway.durable != nil &&
		c.gateway.opts.Schemas.HasFailedFor(view.Name, min(maxColumnWait, view.Global.SchemaTTL))
}

// withoutEvolution returns a view under which values that need a new column go to _EXTRA.
func withoutEvolution(view *schema.View) *schema.View {
	view = new(*view)
	view.Settings.Rules.UnknownFields = row.Overflow
	view.Checker = row.NewChecker(view.Columns, view.Settings.Rules)
	return view
}
