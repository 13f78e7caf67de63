package changelog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// removalBytes is the memory of a change's copy for one more log.
const removalBytes = 640

// splitRemovals sets apart the changes that are for all logs of their table.
func splitRemovals(all []*cdc.Change) (changes, removals []*cdc.Change) {
	for _, change := range all {
		if change.Everywhere {
			removals = append(removals, change)
		} else {
			changes = append(changes, change)
		}
	}
	return changes, removals
}

// addRemovals gives each log of a table the truncates and deletes whose rows may be in any of
// them. It counts those that find no log.
func (p *Picker) addRemovals(ctx context.Context, origin string, groups []*Group, removals []*cdc.Change, reservation *budget.Reservation) (_ []*Group, withoutLog int, _ error) {
	since := time.Now()
	for len(removals) > 0 {
		route := removals[0].Route
		isOwn := func(c *cdc.Change) bool { return c.Route.SourceTable == route.SourceTable }
		own := slices.DeleteFunc(slices.Clone(removals), func(c *cdc.Change) bool { return !isOwn(c) })
		removals = slices.DeleteFunc(removals, isOwn)

		found, err := p.findLogs(ctx, origin, route, since)
		if err != nil {
			return nil, 0, err
		}
		for _, g := range found {
			if !slices.ContainsFunc(groups, func(other *Group) bool { return other.Log == g.Log }) {
				groups = append(groups, g)
			}
		}
		unplaced := len(own)
		for _, g := range groups {
			if g.Owner != route.SourceTable.String() {
				continue
			}
			unplaced = 0
			if err := g.addCopies(own, reservation); err != nil {
				return nil, 0, err
			}
		}
		withoutLog += unplaced
	}
	return groups, withoutLog, nil
}

// findLogs returns an empty group for each log that a route has made for its table.
func (p *Picker) findLogs(ctx context.Context, origin string, route *cdc.Route, since time.Time) (found []*Group, _ error) {
	for _, scope := range slices.Compact([]table.Scope{route.Log.Scope(), route.Routing.CatchAll.Scope()}) {
		listed, err := p.Schemas.TablesSince(ctx, scope, since)
		if err != nil {
			return nil, err
		}
		for name := range listed {
			if route.MayHaveLog(name) {
				found = append(found, &Group{names: []table.Name{name}, Owner: route.SourceTable.String()})
			}
		}
	}
	task.Each(found, task.QuickWork, func(g *Group) {
		g.Log, g.Err = p.Logs.Pick(ctx, origin, g.Owner, g.names)
	})
	for _, g := range found {
		refusal, ok := errors.AsType[*problem.Error](g.Err)
		hasOtherOwner := ok && refusal.Code == problem.EventNotKept
		if g.Err != nil && !hasOtherOwner {
			return nil, g.Err
		}
	}
	found = slices.DeleteFunc(found, func(g *Group) bool { return g.Err != nil })
	slices.SortFunc(found, func(a, b *Group) int { return cmp.Compare(a.Log.String(), b.Log.String()) })
	return found, nil
}

// addCopies leaves out the removal that follows from an update which the group has itself.
func (g *Group) addCopies(removals []*cdc.Change, reservation *budget.Reservation) error {
	if err := reservation.Grow(len(removals) * removalBytes); err != nil {
		return err
	}
	has := map[int]bool{}
	for _, change := range g.Changes {
		has[change.Index] = true
	}
	for _, removal := range removals {
		if !has[removal.Index] {
			g.Changes = append(g.Changes, removal.CopyFor(g.Log))
		}
	}
	slices.SortStableFunc(g.Changes, func(a, b *cdc.Change) int { return cmp.Compare(a.Index, b.Index) })
	return nil
}
