// Package changelog gives the changes that a database has captured (CDC) their log tables,
// and their order after a snapshot. It knows nothing of how they arrive or are stored.
package changelog

import (
	"cmp"
	"context"
	"slices"

	"github.com/snowgate/snowgate/internal/budget"
	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/provision"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
	"github.com/snowgate/snowgate/internal/task"
)

// A Picker picks logs. It is safe for concurrent use.
type Picker struct {
	Logs    *provision.ChangeLogs
	Schemas *schema.Cache
}

// A Group is the changes for one log, in their order.
type Group struct {
	Log     table.Name
	Owner   string // the database's table; empty if the log is not one table's alone
	Changes []*cdc.Change
	Err     error // why they cannot be stored now

	names     []table.Name // that the log may have, best first
	snapshots map[cdc.SourceTable]cdc.Snapshot
}

// Pick groups changes by their logs. One without a route goes to defaultLog. One that is for
// all logs of its table is copied at reservation's expense, or counted if there is none.
func (p *Picker) Pick(ctx context.Context, origin string, all []*cdc.Change, defaultLog table.Name, reservation *budget.Reservation) (_ []*Group, withoutLog int, _ error) {
	changes, removals := splitRemovals(all)
	groups := groupByLog(changes, defaultLog)
	p.pickLogs(ctx, origin, groups)
	groups, withoutLog, err := p.addRemovals(ctx, origin, groups, removals, reservation)
	if err != nil {
		return nil, 0, err
	}
	task.Each(groups, task.QuickWork, func(g *Group) {
		if g.Err == nil {
			g.snapshots, g.Err = p.orderAfterSnapshots(ctx, g.Log, g.Changes)
		}
	})
	return groups, withoutLog, nil
}

// RecordSnapshots follows the store of some groups, so that later changes are ordered after them.
func (p *Picker) RecordSnapshots(ctx context.Context, groups []*Group) error {
	for _, g := range groups {
		for upstream, s := range g.snapshots {
			if err := p.Logs.RecordSnapshot(ctx, g.Log, upstream.String(), ddl.Snapshot(s)); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupByLog keeps the order of the changes within each group.
func groupByLog(changes []*cdc.Change, defaultLog table.Name) []*Group {
	type groupKey struct {
		log   table.Name
		owner cdc.SourceTable
	}
	var groups []*Group
	byKey := map[groupKey]*Group{}
	for _, change := range changes {
		logs := []table.Name{defaultLog}
		var owner cdc.SourceTable
		if route := change.Route; route != nil {
			logs = route.Logs
			if !route.Shared {
				owner = route.SourceTable
			}
		}
		key := groupKey{logs[0], owner}
		group := byKey[key]
		if group == nil {
			group = &Group{names: logs, Owner: owner.String()}
			byKey[key] = group
			groups = append(groups, group)
		}
		group.Changes = append(group.Changes, change)
	}
	return groups
}

// pickLogs gives each group its log. Of two that want the same free name, the first gets it.
func (p *Picker) pickLogs(ctx context.Context, origin string, groups []*Group) {
	pick := func(g *Group, names []table.Name) {
		if g.Owner != "" {
			g.Log, g.Err = p.Logs.Pick(ctx, origin, g.Owner, names)
		}
		g.Log = cmp.Or(g.Log, g.names[0])
	}
	task.Each(groups, task.QuickWork, func(g *Group) { pick(g, g.names) })
	taken := map[table.Name]bool{}
	for _, g := range groups {
		if g.Owner == "" || g.Err != nil {
			continue
		}
		if taken[g.Log] {
			pick(g, slices.DeleteFunc(slices.Clone(g.names), func(name table.Name) bool { return taken[name] }))
		}
		taken[g.Log] = true
	}
}

// orderAfterSnapshots gives the changes that need it their table's newest snapshot,
// whose reads may have gone to another replica. It returns those among the changes.
func (p *Picker) orderAfterSnapshots(ctx context.Context, log table.Name, changes []*cdc.Change) (map[cdc.SourceTable]cdc.Snapshot, error) {
	seen := map[cdc.SourceTable]cdc.Snapshot{}
	newest := map[cdc.SourceTable]cdc.Snapshot{}
	for _, change := range changes {
		if s, ok := change.Snapshot(); ok && s.LSN != seen[change.Route.SourceTable].LSN {
			seen[change.Route.SourceTable] = s
			newest[change.Route.SourceTable] = s
		}
		if !change.NeedsSnapshot() {
			continue
		}
		upstream := change.Route.SourceTable
		if _, known := newest[upstream]; !known {
			recorded, err := p.Logs.LastSnapshot(ctx, log, upstream.String())
			if err != nil {
				return nil, err
			}
			newest[upstream] = cdc.Snapshot(recorded)
		}
		change.OrderAfter(newest[upstream])
	}
	return seen, nil
}
