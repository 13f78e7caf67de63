package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// routeChanges has a Debezium source's route name the logs of its tables, which are all of them
// unless it lists some.
func (e *Source) routeChanges() {
	s := e.Route.settings
	e.Route.changes = &cdc.Routing{Selector: cdc.ParseSelector(s.By), CatchAll: s.CatchAll()}
	s.By = e.Route.changes.Path
	if len(e.Tables) == 0 {
		e.Tables = map[string]Capture{"*": {}}
	}
}

// routeEntry gives an entry the logs of its source's route.
func (c *Config) routeEntry(capture *Capture, entry *cdc.Table) error {
	s, routing := capture.route.settings, capture.route.changes
	entry.Log = s.Template.Fill("*")
	own := lastPart(entry.Name)
	if routing.Kind == cdc.ByTable && !entry.Derived {
		entry.Log = s.Template.Fill(row.NamePart(own))
		if _, isQuarantine := entry.Log.QuarantineOf(); isQuarantine || !s.Template.Match(entry.Log) {
			return fmt.Errorf("the route makes none of %q; give the entry a table setting", own)
		}
		return nil
	}
	entry.Derived = true
	entry.Routing = routing
	if routing.Kind == cdc.ByTable {
		return nil
	}
	entry.Essential = capture.OrderBy
	for _, latest := range c.latestRulesOf(s) {
		entry.Essential = slices.Concat(entry.Essential, latest.Key, latest.OrderBy)
		if len(entry.Key) == 0 {
			entry.Key = latest.Key
		}
	}
	entry.Shared = !capture.keepsLatest(entry)
	return nil
}

// latestRulesOf lists the latest states that the top-level tables may give a route's logs.
func (c *Config) latestRulesOf(s *route.Settings) (all []Latest) {
	for _, name := range slices.Sorted(maps.Keys(c.Tables)) {
		pattern, err := table.ParsePattern(name, c.Scope)
		if latest := c.Tables[name].Latest; err == nil && latest.isSet() && (s.Template.Overlaps(pattern) || pattern.Match(s.CatchAll())) {
			all = append(all, latest)
		}
	}
	return all
}

// checkRoutedKey refuses a latest state that the route would make wrong.
func (l *loader) checkRoutedKey(capture *Capture) {
	routing, at := capture.entry.Routing, path{"sources", capture.at[1], "route", "by"}
	switch {
	case routing == nil, !capture.keepsLatest(capture.entry):
	case capture.pulled && (routing.Kind == cdc.ByColumn || routing.Kind == cdc.ByChange):
		l.errorf(at, "would leave a row in two latest states once that value changes, since a kafka source writes each change to one log, and no delete to the others; "+
			`use source.table, source.schema, source.db or source.name, or keep only logs, with tables: {"*": {}}`)
	case routing.Kind == cdc.ByChange:
		l.errorf(at, "would spread the changes of one row over several logs, so that no latest state is right; "+
			"use source.table, source.schema, source.db or a column such as after.tenant, or keep no latest state")
	}
}

// keepsLatest reports whether a routed entry's logs have a latest state. A record brings its own key.
func (capture *Capture) keepsLatest(entry *cdc.Table) bool {
	return len(entry.Key) > 0 || capture.isSet()
}

// mixesTables reports whether the name of a log does not tell which of the entry's tables it is for.
func (capture *Capture) mixesTables() bool {
	return capture.entry.Routing != nil && capture.entry.Routing.Kind != cdc.ByTable
}

// isRoutedBy reports whether a route names the logs of an entry, which may be nil.
func (capture *Capture) isRoutedBy(s *route.Settings) bool {
	return capture != nil && capture.route != nil && capture.route.settings == s
}
