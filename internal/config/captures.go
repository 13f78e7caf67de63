package config

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/cdc"
	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

const debeziumType = "debezium"

// A Capture is one entry of the tables of a source that takes a database's changes.
type Capture struct {
	Latest    `koanf:",squash"`
	Table     string            `koanf:"table"` // the log
	Encodings map[string]string `koanf:"encodings"`

	entry *cdc.Table // resolved
	state table.Name // the latest state of a log that is not derived, if it has one
	route *Route     // its source's, if that names its logs
	at    path
	// pulled says that the gateway reads the changes itself, and learns their key with them.
	pulled bool
}

// checkCaptures resolves the tables of a source, for its decoder.
func (l *loader) checkCaptures(c *Config, e *Source, at path, scope table.Scope) (tables []cdc.Table) {
	var own []*Capture
	for _, name := range slices.Sorted(maps.Keys(e.Tables)) {
		capture := e.Tables[name]
		capture.at = at.child("tables", name)
		capture.pulled = e.Type != debeziumType
		if e.Route.changes != nil && capture.Table == "" {
			capture.route = &e.Route
		}
		if l.checkCapture(c, &capture, name, scope) {
			l.checkRoutedKey(&capture)
			l.checkSharing(c, &capture)
			c.captures = append(c.captures, &capture)
			own = append(own, &capture)
		}
		e.Tables[name] = capture
	}
	slices.SortStableFunc(c.captures, func(a, b *Capture) int { return cdc.ComparePrecedence(a.entry, b.entry) })
	for _, capture := range own {
		capture.entry.Shared = capture.entry.Shared || sharesLog(c, capture, scope)
		tables = append(tables, *capture.entry)
	}
	return tables
}

// checkCapture reports whether the entry has a name and a log.
func (l *loader) checkCapture(c *Config, capture *Capture, name string, scope table.Scope) bool {
	at := capture.at
	if slices.Contains(strings.Split(name, "."), "") || strings.Contains(name, `"`) {
		l.errorf(at, "must be table, schema.table, db.table or db.schema.table as the database spells it, without quotes; * stands for any run of characters")
		return false
	}
	entry, err := capture.resolve(name, scope)
	if err == nil && capture.route != nil {
		err = c.routeEntry(capture, entry)
	}
	if err != nil {
		if capture.Table != "" {
			at = at.child("table")
		}
		l.errorf(at, "gives no name for a log table: %v", err)
		return false
	}
	if capture.isSet() {
		logs := table.Exactly(entry.Log)
		if entry.Derived {
			logs, _ = table.ParsePattern("*", entry.Log.Scope()) // The scope is whole.
		}
		if !capture.pulled {
			l.requireKey(capture.Latest, at)
		}
		l.checkLatest(c, capture.Latest, logs, at)
		if !entry.Derived {
			capture.state = c.latestOfCapture(capture, entry.Log, entry.Log).Name
		}
	}
	for _, column := range slices.Sorted(maps.Keys(capture.Encodings)) {
		entry.Encodings[column], err = cdc.ParseEncoding(capture.Encodings[column])
		if err != nil {
			l.errorf(at.child("encodings", column), "is not an encoding; %v", err)
		}
	}
	entry.Avoids = func(log table.Name) bool { return !c.serves(capture, log) }
	capture.entry = entry
	return true
}

// resolve works out the entry's log. A * in its name stands for the table's.
func (capture *Capture) resolve(name string, scope table.Scope) (*cdc.Table, error) {
	pattern, err := table.ParsePattern(cmp.Or(capture.Table, "*_LOG"), scope)
	if err != nil {
		return nil, err
	}
	log, exact := pattern.Name()
	entry := &cdc.Table{Name: name, Log: log, Key: capture.Key, Encodings: map[string]cdc.Encoding{}}
	own := lastPart(name)
	switch {
	case exact:
		entry.Shared = entry.IsPattern()
	case strings.Count(log.SQL(), "*") != 1 || !strings.Contains(log.Table, "*"):
		return nil, errors.New("it may have one *, in its last part, for the name of the database's table")
	case strings.Contains(own, "*"):
		entry.Derived = true
	default:
		entry.Log.Table = strings.Replace(log.Table, "*", strings.ToUpper(own), 1)
		_, err = table.ParseIdentifier(table.Quote(entry.Log.Table))
	}
	return entry, err
}

// namesLog reports whether the entry spells out its log's name.
func (capture *Capture) namesLog() bool {
	return capture.Table != "" && !strings.Contains(capture.Table, "*")
}

// checkSharing compares an entry with those before it, of any source.
func (l *loader) checkSharing(c *Config, capture *Capture) {
	for _, first := range c.captures {
		if first.entry.Log != capture.entry.Log {
			continue
		}
		same := reflect.DeepEqual(capture.Latest, first.Latest)
		other := strings.Join(first.at, ".")
		switch {
		case !same && (capture.mixesTables() || first.mixesTables()):
			l.errorf(capture.at, "would get the same logs from the route as %s, which has another key or other settings of the latest state; give one a table setting", other)
		case capture.entry.Derived:
			if !same && strings.EqualFold(lastPart(first.entry.Name), lastPart(capture.entry.Name)) {
				l.errorf(capture.at, "would name its logs as %s does, with other settings of the latest state; give one a table setting, such as crm_*_log", other)
				return
			}
			continue
		case !capture.namesLog() || !first.namesLog():
			l.errorf(capture.at, "would land in %s, as %s does; give each a table of its own, or both the same to merge them", capture.entry.Log, other)
		case !same:
			l.errorf(capture.at, "shares %s with %s, so their key and other settings of the latest state must be the same", capture.entry.Log, other)
		}
		return
	}
}

// sharesLog reports whether another entry, of any source, names the same log.
func sharesLog(c *Config, capture *Capture, scope table.Scope) bool {
	entries := 0
	for _, e := range c.Sources {
		for _, other := range e.Tables {
			if log, err := table.ParseName(other.Table, scope); err == nil && log == capture.entry.Log {
				entries++
			}
		}
	}
	return entries > 1
}

// captureOf returns the entry that gives a log its settings, or nil. A table's
// settings follow from its name alone, so that they are known without a change of it.
// If the name has a qualifier, prefix is that part of it.
func (c *Config) captureOf(log table.Name) (capture *Capture, prefix string) {
	for _, capture := range c.captures {
		if !capture.entry.Derived && capture.entry.Log == log {
			return capture, ""
		}
	}
	for _, e := range c.Sources {
		if !e.readsEnvelopes() && e.Target == log {
			return nil, ""
		}
	}
	for _, candidate := range c.captures {
		switch prefix, feeds := candidate.entry.Feeds(log); {
		case candidate.state == log:
			return nil, ""
		case prefix != "":
			return candidate, prefix
		case feeds && capture == nil:
			capture = candidate
		}
	}
	return capture, ""
}

// serves reports whether a log has the settings that an entry asks for, and is not
// the one that another entry names.
func (c *Config) serves(capture *Capture, log table.Name) bool {
	if !capture.entry.Derived && log == capture.entry.Log {
		return true
	}
	other, prefix := c.captureOf(log)
	return other != nil && (other.entry.Derived || prefix != "") && reflect.DeepEqual(other.Latest, capture.Latest)
}

// captureDefaults sets what is different for the log of a capture. A log with a
// qualifier also takes the settings of the name without it, which is returned: a
// mask must not depend on which of two tables came first.
func (c *Config) captureDefaults(log table.Name, s *schema.TableSettings) (plain table.Name) {
	capture, prefix := c.captureOf(log)
	if capture == nil {
		return log
	}
	s.Create = true
	ChannelCount(1).applyTo(s) // Readers of a log may rely on the order of its commits.
	s.Elastic = !capture.pulled && !c.Redis.HasJournal()
	s.Template = cdc.Columns().With(s.Template)
	isCatchAll := capture.route != nil && log == capture.route.changes.CatchAll
	s.NamedByPattern = capture.entry.Derived && !isCatchAll || prefix != ""
	s.Rules.UnknownFields = row.Evolve
	plain = log
	plain.Table = strings.TrimPrefix(log.Table, prefix)
	if capture.isSet() {
		s.Latest = c.latestOfCapture(capture, log, plain)
		// The state of the table orders_log must not take the name of the log of orders.
		if other, _ := c.captureOf(s.Latest.Name); other != nil && s.NamedByPattern && s.Latest.Name.Table+"_LOG" == log.Table {
			s.Latest.Name.Table += "_LATEST"
		}
	}
	return plain
}

// latestOfCapture resolves an entry's latest state for a log, whose name is plain without its qualifier.
func (c *Config) latestOfCapture(capture *Capture, log, plain table.Name) *ddl.Latest {
	settings := capture.Latest
	if len(settings.OrderBy) == 0 {
		settings.OrderBy = []string{"_OFFSET"}
	}
	latest := c.latestOf(settings, log)
	// A state must not take the name of another value's log.
	if state, found := cutSuffix(plain, "_LOG"); found && capture.route != nil && settings.Name == "" && capture.route.settings.Template.Match(state) {
		latest.Name.Table = log.Table + "_LATEST"
	}
	return latest
}

// qualifyLatest keeps the latest state of a log with a qualifier apart from that of
// the plain one, whose name setting it shares.
func qualifyLatest(log, plain table.Name, s *schema.TableSettings) {
	prefix := strings.TrimSuffix(log.Table, plain.Table)
	if s.Latest != nil && !strings.HasPrefix(s.Latest.Name.Table, prefix) {
		s.Latest.Name.Table = prefix + s.Latest.Name.Table
	}
}

// warnOfCoveredTables names the tables of keys that a pattern takes for its logs.
func (c *Config) warnOfCoveredTables() {
	for _, name := range slices.Sorted(maps.Keys(c.Keys)) {
		for _, pattern := range c.Keys[name].Patterns {
			log, exact := pattern.Name()
			if capture, _ := c.captureOf(log); exact && capture != nil && capture.entry.Derived {
				c.warnf("the table %s of the key %s has the settings of a log of %s; "+
					"if it is none, give that entry a table setting, such as cdc.*_log", log, name, strings.Join(capture.at, "."))
			}
		}
	}
}

// unroutedTable takes the place of a pattern's * in the log for messages without a table.
const unroutedTable = "UNKNOWN"

// pickUnroutedLog picks the log whose dead letters keep the messages that name no
// table. One with masks goes first, as it keeps no text that it cannot mask.
func (c *Config) pickUnroutedLog() {
	for name, e := range c.Sources {
		if e.changes == nil && (e.Type != debeziumType || e.Source == nil) {
			continue
		}
		logs := e.targets()
		for _, key := range slices.Sorted(maps.Keys(e.Tables)) {
			if entry := e.Tables[key].entry; entry.Derived {
				logs = append(logs, c.unroutedLogs(entry)...)
			}
		}
		e.Target = logs[max(0, slices.IndexFunc(logs, c.hasMasks))]
		c.Sources[name] = e
	}
}

// unroutedLogs returns one log of a pattern, and one for each entry of the top-level
// tables that covers any.
func (c *Config) unroutedLogs(entry *cdc.Table) []table.Name {
	first := entry.Log
	first.Table = strings.Replace(first.Table, "*", strings.ToUpper(lastPart(entry.Name)), 1)
	if entry.Routing != nil {
		first = entry.Routing.CatchAll
	}
	logs := []table.Name{first}
	for _, rule := range c.rules {
		log, _ := rule.pattern.Name()
		inLog := log
		inLog.Table = strings.Replace(entry.Log.Table, "*", log.Table, 1)
		logs = append(logs, log, inLog)
	}
	for i := range logs {
		logs[i].Table = strings.ReplaceAll(logs[i].Table, "*", unroutedTable)
	}
	return slices.DeleteFunc(logs, func(log table.Name) bool {
		_, feeds := entry.Feeds(log)
		return !feeds
	})
}

func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }

func (c *Config) hasMasks(name table.Name) bool {
	for _, rules := range c.Table(name).Rules.Columns {
		if rules.Mask != "" {
			return true
		}
	}
	return false
}
