package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// A Route sends each row to a table that one of its values names.
type Route struct {
	By      string `koanf:"by"`
	Table   string `koanf:"table"`
	Default string `koanf:"default"`

	Resolved *route.Route `json:"-" koanf:"-"` // nil for a source without a route

	settings *route.Settings // nil unless it has passed checkRoute
	changes  *cdc.Routing    // nil unless it is for Debezium's changes
}

func (r *Route) isSet() bool { return r.By+r.Table+r.Default != "" }

func (l *loader) checkRoutes(c *Config, scope table.Scope) {
	for _, name := range slices.Sorted(maps.Keys(c.Routes)) {
		r, at := c.Routes[name], path{"routes", name}
		if !word.MatchString(name) || len(name) > 64 {
			l.errorf(at, "cannot be used: a route's name is part of its URL, so it is up to 64 letters, digits, _ and -")
		}
		l.checkRoute(&r, at, scope)
		c.Routes[name] = r
	}
}

func (l *loader) checkRoute(r *Route, at path, scope table.Scope) {
	s := &route.Settings{Name: at[1], By: r.By}
	_, byErr := row.NewSplitter(r.By, row.Rules{})
	if r.By == "" {
		l.missing(at.child("by"), "give the path of the value that picks the table, such as type")
	} else if byErr != nil {
		l.errorf(at.child("by"), "cannot be used: %v", byErr)
	}
	var tableErr error
	s.Template, tableErr = route.ParseTemplate(r.Table, scope)
	if r.Table == "" {
		l.missing(at.child("table"), `give the name of its tables, such as "app_{value}"`)
	} else if tableErr != nil {
		l.errorf(at.child("table"), "cannot be used: %v", tableErr)
	} else if _, named := s.Template.Unknown().QuarantineOf(); named {
		l.errorf(at.child("table"), "gives the names of quarantines, which only the gateway writes to")
	}
	if r.Default != "" {
		s.Default = l.destinationTable(r.Default, at.child("default"), scope)
	}
	if byErr == nil && tableErr == nil {
		r.settings = s
	}
}

func (l *loader) destinationTable(text string, at path, scope table.Scope) table.Name {
	name, err := table.ParseName(text, scope)
	if err != nil {
		l.errorf(at, "is not a table's name: %v", err)
	} else if _, named := name.QuarantineOf(); named {
		l.errorf(at, "is the name of a quarantine, which only the gateway writes to")
	}
	return name
}

// checkSourceRoute sets the source's Target to the table for events that reach no other.
func (l *loader) checkSourceRoute(e *Source, at path, scope table.Scope) {
	l.checkRoute(&e.Route, at.child("route"), scope)
	s := e.Route.settings
	switch {
	case s == nil:
		return
	case e.Table != "" && e.Route.Default != "":
		l.errorf(at.child("table"), "says what route.default does; keep one of them")
	case e.Table != "":
		s.Default = l.destinationTable(e.Table, at.child("table"), scope)
	}
	if s.Template.IsBare() && s.Template.Scope() == scope {
		l.errorf(at.child("route", "table"), `would let the sender write to any table of the default schema; add a prefix, as in "%[1]s_{value}", or a schema, as in "%[1]s.{value}"`, at[1])
	}
	e.Target = s.CatchAll()
	if e.readsEnvelopes() {
		e.routeChanges()
	}
}

// resolveRoutes needs the tables' settings, so it comes after them.
func (c *Config) resolveRoutes() {
	reserved := map[table.Name]bool{}
	for _, name := range c.SourceTables() {
		reserved[name] = true
	}
	for _, name := range c.PlannedTables() {
		if latest := c.Table(name).Latest; latest != nil {
			reserved[latest.Name] = true
		}
	}
	c.reserved = reserved
	c.routeCatchAlls = map[table.Name]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.Routes)) {
		r := c.Routes[name]
		c.resolveRoute(&r, "the route "+name)
		c.warnOfUncoveredRoute(r.Resolved)
		c.Routes[name] = r
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		e := c.Sources[name]
		c.resolveRoute(&e.Route, "the route of the source "+name)
		c.Sources[name] = e
	}
}

func (c *Config) resolveRoute(r *Route, what string) {
	if r.settings == nil {
		return
	}
	s := *r.settings
	c.routeCatchAlls[s.CatchAll()] = true
	s.Reserved = func(name table.Name) bool { return c.isReserved(r.settings, name) }
	if len(c.LatestScopes()) > 0 || slices.ContainsFunc(c.rules, func(rule tableRule) bool { return rule.Latest.isSet() }) {
		s.FindLogs = c.findLogs
	}
	s.Rules = c.unroutedRules(&s)
	r.Resolved, _ = route.New(s) // checkRoute has read its path.
	if r.changes != nil {
		r.changes.Route = r.Resolved
	}
	if r.Resolved.IsMasked() {
		c.warnf("%s names its tables after %s, which a mask hides; the name of each table that takes rows shows that value", what, s.By)
	}
}

// warnOfUncoveredRoute takes nil for a route that has errors.
func (c *Config) warnOfUncoveredRoute(r *route.Route) {
	var patterns []table.Pattern
	for _, key := range c.Keys {
		patterns = append(patterns, key.Patterns...)
	}
	switch {
	case r == nil:
	case !slices.ContainsFunc(patterns, r.Template.Overlaps):
		c.warnf("no key covers a table of the route %s, so it takes no rows; add them to a key's tables", r.Name)
	case r.Default != table.Name{} && !slices.ContainsFunc(patterns, func(p table.Pattern) bool { return p.Match(r.Default) }):
		c.warnf("no key covers %s, the default of the route %s, so rows without a value are rejected; add it to a key's tables", r.Default, r.Name)
	}
}

// AllRoutes lists the routes, and then those of the sources.
func (c *Config) AllRoutes() (all []*route.Route) {
	for _, name := range slices.Sorted(maps.Keys(c.Routes)) {
		all = append(all, c.Routes[name].Resolved)
	}
	return append(all, c.SourceRoutes()...)
}

// SourceRoutes lists the routes of the sources.
func (c *Config) SourceRoutes() (all []*route.Route) {
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		if r := c.Sources[name].Route.Resolved; r != nil {
			all = append(all, r)
		}
	}
	return all
}

// RoutedScopes lists the schemas of the routes' tables.
func (c *Config) RoutedScopes() (scopes []table.Scope) {
	for _, r := range c.AllRoutes() {
		scopes = append(scopes, r.Template.Scope())
	}
	return scopes
}

// unroutedRules are those of the route's catch-all table, with the masks of all its tables. Masks that
// disagree redact.
func (c *Config) unroutedRules(s *route.Settings) row.Rules {
	catchAll := c.Table(s.CatchAll()).Rules
	rules := row.Rules{
		Copies: catchAll.Copies, DropIf: catchAll.DropIf, Flatten: catchAll.Flatten, MaskKey: catchAll.MaskKey,
		MaxRow: catchAll.MaxRow, MaxDepth: catchAll.MaxDepth, Columns: map[string]row.ColumnRules{},
	}
	maps.Copy(rules.Columns, catchAll.Columns)
	replacedFrom := map[string][]string{} // by entry, since tables may fill one column from different paths
	for _, rule := range c.rules {
		if !s.Template.Overlaps(rule.pattern) {
			continue
		}
		covered, _ := rule.pattern.Name() // A pattern matches its own text.
		rules.Flatten = max(rules.Flatten, c.Table(covered).Rules.Flatten)
		for entry, column := range rule.Columns {
			merged := rules.Columns[entry]
			if column.From != "" && merged.From != "" && column.From != merged.From {
				replacedFrom[entry] = append(replacedFrom[entry], merged.From)
			}
			merged.From = cmp.Or(column.From, merged.From)
			if column.Mask != "" && merged.Mask != "" && column.Mask != merged.Mask {
				column.Mask = "redact"
			}
			merged.Mask = cmp.Or(column.Mask, merged.Mask)
			rules.Columns[entry] = merged
		}
	}
	for entry, paths := range replacedFrom {
		for _, from := range paths {
			if mask := rules.Columns[entry].Mask; mask != "" && rules.Columns[from].Mask == "" {
				rules.Columns[from] = row.ColumnRules{From: rules.Columns[from].From, Mask: mask}
			}
		}
	}
	return rules
}

// reaches reports whether a value can send a row of a route to a table.
func (c *Config) reaches(r *Route, name table.Name) bool {
	return r.settings != nil && r.settings.Template.Match(name) && !c.isReserved(r.settings, name)
}

// isReserved reports whether one of a route's names is that of a quarantine, of a latest
// state or its parts, or of a source's own table.
func (c *Config) isReserved(s *route.Settings, name table.Name) bool {
	_, isQuarantine := name.QuarantineOf()
	capture, _ := c.captureOf(name)
	mergeStateSuffix := new(ddl.Latest).MergeState().Table
	switch {
	case name == s.CatchAll(), capture.isRoutedBy(s) && !capture.entry.Derived:
		return false
	case isQuarantine, capture != nil && !capture.isRoutedBy(s), c.reserved[name], strings.HasSuffix(name.Table, mergeStateSuffix):
		return true
	}
	if log, found := cutSuffix(name, "_LATEST"); found {
		capture, _ = c.captureOf(log)
		return c.hasLatestRule(log) || capture != nil && capture.isSet()
	}
	// The latest state of such a log would take the name of another value's table.
	state, found := cutSuffix(name, "_LOG")
	return found && c.hasLatestRule(name) && s.Template.Match(state) && !c.reserved[state]
}

// findLogs returns each log whose latest state would have a name.
func (c *Config) findLogs(state table.Name) (logs []table.Name) {
	stem, _ := cutSuffix(state, "_LATEST")
	for _, text := range []string{state.Table + "_LOG", stem.Table + "_LOG", stem.Table} {
		log := state
		log.Table = text
		if latest := c.Table(log).Latest; latest != nil && latest.Name == state {
			logs = append(logs, log)
		}
	}
	return slices.Compact(logs)
}

func cutSuffix(name table.Name, suffix string) (_ table.Name, found bool) {
	name.Table, found = strings.CutSuffix(name.Table, suffix)
	return name, found
}

func (c *Config) hasLatestRule(name table.Name) bool {
	return slices.ContainsFunc(c.rules, func(rule tableRule) bool { return rule.pattern.Match(name) && rule.Latest.isSet() })
}

func (c *Config) isRoutedBySource(name table.Name) bool {
	for _, e := range c.Sources {
		if c.reaches(&e.Route, name) || c.isTopicTable(&e, name) {
			return true
		}
	}
	return false
}
