package quarantine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/snowgate/snowgate/internal/backoff"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	// A quarantine is checked before each write, and after a few times no more often
	// than checkPause. So a new policy or a dropped quarantine is soon noticed. Under a
	// steady stream of rows, the statements of a check back off while they find no change.
	checkPause = time.Second
	checkBurst = 5
	// checkTimeout is short because a sender may be waiting.
	checkTimeout = 3 * time.Second
	maxTargets   = 10_000
)

// A PolicyReader knows which tables Snowflake's own policies protect.
type PolicyReader interface {
	// HasPolicy reports whether a policy may hide any of a table's values. Its error may
	// wrap schema.ErrNoTable.
	HasPolicy(ctx context.Context, name table.Name) (bool, error)
}

// A targetID names a quarantine, as it is checked for rows with their text or without.
type targetID struct {
	quarantine  table.Name
	withoutText bool
}

// A target is what is known of one quarantine.
type target struct {
	targetID
	opened atomic.Bool // a check has found it to be a quarantine

	// Only the check that is under way uses the rest.
	limiter *rate.Limiter
	// These are the last check's, under settings.
	settings *schema.Settings
	view     *schema.View
	err      error

	protected    bool // its table has a policy
	policyReadAt time.Time
	policyReads  backoff.Recheck
}

// Open returns the view of a table's quarantine, if rows may go there.
func (w *Writer) Open(ctx context.Context, name table.Name) (*schema.View, error) {
	return w.open(ctx, name, false)
}

// OpenWithoutText is Open for a Batch that is Withheld, which no policy rules out.
func (w *Writer) OpenWithoutText(ctx context.Context, name table.Name) (*schema.View, error) {
	return w.open(ctx, name, true)
}

func (w *Writer) open(ctx context.Context, name table.Name, withoutText bool) (*schema.View, error) {
	settings := w.opts.Schemas.Settings()
	if settings.Table(name).Quarantine == schema.QuarantineOff {
		return nil, ErrOff()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	checked := w.checks.DoChan(fmt.Sprint(name, withoutText), func() (any, error) {
		t := w.target(targetID{name.Quarantine(), withoutText})
		return w.checkIfDue(context.WithoutCancel(ctx), name, t, settings) // Others wait for it too.
	})
	select {
	case result := <-checked:
		return result.Val.(*schema.View), result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (w *Writer) checkIfDue(ctx context.Context, name table.Name, t *target, settings *schema.Settings) (*schema.View, error) {
	if !t.limiter.Allow() && t.settings == settings {
		return t.view, t.err
	}
	wasUsable := t.err == nil
	t.settings = settings
	t.view, t.err = w.check(ctx, name, t)
	if t.err == nil {
		t.opened.Store(true)
	} else if wasUsable {
		w.opts.Logger.WarnContext(ctx, "rows cannot be quarantined", "table", name.String(), "error", t.err.Error())
	}
	return t.view, t.err
}

func (w *Writer) target(id targetID) *target {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.targets[id] == nil {
		if len(w.targets) == maxTargets {
			clear(w.targets)
		}
		w.targets[id] = &target{targetID: id, limiter: rate.NewLimiter(rate.Every(checkPause), checkBurst), policyReads: backoff.Recheck{Free: checkBurst}}
	}
	return w.targets[id]
}

func (w *Writer) check(ctx context.Context, name table.Name, t *target) (*schema.View, error) {
	schemas, quarantine := w.opts.Schemas, name.Quarantine()
	start := time.Now()
	// Each table has its own rate of lookups that find nothing.
	asker := quarantine.String()
	own, err := schemas.Get(ctx, asker, name)
	missing := errors.Is(err, schema.ErrNoTable)
	_, named := name.QuarantineOf()
	switch {
	case err != nil && !missing:
		return nil, err
	case named && (missing || own.Quarantine):
		return nil, unavailable("a quarantine has no quarantine")
	}
	if err := w.checkPolicy(ctx, name, t, missing); err != nil {
		return nil, err
	}

	view, err := schemas.Get(ctx, asker, quarantine)
	if err == nil {
		view, err = schemas.Refresh(ctx, view, schema.RejectedEvent, start)
	}
	if errors.Is(err, schema.ErrNoTable) {
		view, err = w.create(ctx, name, missing)
	}
	if err == nil && (!view.Quarantine || !view.TakesRows()) {
		return nil, unavailable("%s is there already, and is no quarantine; rename it", quarantine)
	}
	return view, err
}

// checkPolicy refuses a quarantine that would show in the clear what a policy hides.
func (w *Writer) checkPolicy(ctx context.Context, name table.Name, t *target, missing bool) error {
	if t.withoutText || t.settings.Table(name).Quarantine == schema.QuarantineOn {
		return nil
	}
	if time.Since(t.policyReadAt) >= min(t.policyReads.Pause(), t.settings.SchemaTTL) {
		if err := w.readPolicy(ctx, name, t, missing); err != nil {
			return err
		}
	}
	if t.protected {
		return notKept(errors.Join(errOff, ErrProtected), "the quarantine is off, because it would show what a masking policy, a row access policy or a tag may hide in %s; restrict who reads %s, and set the table's quarantine: true", name, name.Quarantine())
	}
	return nil
}

// readPolicy brings t.protected up to date. If Snowflake does not answer, its last answer
// holds for as long as columns do.
func (w *Writer) readPolicy(ctx context.Context, name table.Name, t *target, missing bool) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	switch protected, err := w.opts.Policies.HasPolicy(ctx, name); {
	case err == nil:
		t.notePolicy(protected)
	case errors.Is(err, schema.ErrNoTable) && missing && t.settings.Table(name).Create: // The gateway makes it without one.
	case errors.Is(err, schema.ErrNoTable) && missing && t.settings.Table(name).RouteCatchAll:
	case time.Since(t.policyReadAt) < t.settings.SchemaTTL:
	case errors.Is(err, schema.ErrNoTable), errors.Is(err, schema.ErrRefused):
		return notKept(ErrProtected, "%s is missing, or GET_DDL does not tell the gateway's role whether it has a masking policy; grant the role REFERENCES on it, or set the table's quarantine: true", name)
	default:
		return &problem.Error{Code: problem.SnowflakeDown, Cause: err, RetryAfter: checkPause, Message: fmt.Sprintf(
			"Snowflake does not say now whether %s has a masking policy, which its quarantine would bypass; retry later", name)}
	}
	return nil
}

func (t *target) notePolicy(protected bool) {
	if protected != t.protected {
		t.policyReads.Reset()
	}
	t.policyReads.Count()
	t.protected = protected
	t.policyReadAt = time.Now()
}

// create makes a table's quarantine. That of a missing table takes the table's place
// under limits.max_tables, or bad rows could make any number.
func (w *Writer) create(ctx context.Context, name table.Name, missing bool) (*schema.View, error) {
	draft := w.opts.Schemas.Draft(name.Quarantine(), table.QuarantineColumns())
	if draft.Global.NoDDL {
		return nil, unavailable("%s does not exist, and snowflake.ddl is off; set the table's quarantine: true and run `snowgate apply`", draft.Name)
	}
	if own := draft.Global.Table(name); missing && !own.RouteCatchAll {
		draft.Settings.Template = own.Template
		draft.Settings.NamedByPattern = own.NamedByPattern
	}
	view, err := w.ddl.Create(ctx, "", draft, "")
	if failure, ok := errors.AsType[*problem.Error](err); ok && failure.Code == problem.DDLFailed {
		return nil, unavailable("%s could not be created; grant the gateway's role CREATE TABLE on the schema, or set the table's quarantine: true and run `snowgate apply` under a role that has it. If it exists, grant the role INSERT on it", draft.Name)
	}
	if err != nil && problem.RetryOf(err) != problem.RetryLater {
		return nil, unavailable("%s could not be created: %v", draft.Name, err)
	}
	return view, err
}

// Restore makes a quarantine again if it was dropped while rows wait for it, as is
// natural once its rows are loaded. It leaves any other table alone, and logs a failure.
func (w *Writer) Restore(ctx context.Context, name table.Name) {
	if _, named := name.QuarantineOf(); !named || w.opts.Schemas.Settings().NoDDL || !w.wasQuarantine(ctx, name) {
		return
	}
	if w.opts.Schemas.ForceRefresh(ctx, name, checkTimeout) {
		return
	}
	_, _ = w.ddl.Create(ctx, "", w.opts.Schemas.Draft(name, table.QuarantineColumns()), "") // The lane shows what is left.
}

// wasQuarantine reports whether the rows that wait for a table were written by a Writer.
func (w *Writer) wasQuarantine(ctx context.Context, name table.Name) bool {
	opened := w.target(targetID{name, false}).opened.Load() || w.target(targetID{name, true}).opened.Load()
	if opened || w.durable == nil {
		return opened
	}
	columns, err := w.durable.Schema(ctx, name)
	return err == nil && table.IsQuarantine(name, columns)
}

// checkerOf returns a checker with a table's masks, even if the table is missing.
func (w *Writer) checkerOf(name table.Name) *row.Checker {
	if view := w.opts.Schemas.Peek(name); view != nil {
		return view.Checker
	}
	return w.opts.Schemas.Draft(name, w.opts.Schemas.Settings().Table(name).Template).Checker
}
