package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/table"
)

// A tableRule is one entry of the tables section, ready to be matched.
type tableRule struct {
	Table
	pattern table.Pattern
	zone    *time.Location
	files   *ddl.Files
	iceberg bool // it has that section
	at      path
	origin  origin
}

func (l *loader) checkTables(c *Config, scope table.Scope) {
	for _, name := range slices.Sorted(maps.Keys(c.Tables)) {
		at := path{"tables", name}
		rule := tableRule{Table: c.Tables[name], at: at, origin: l.origins[at.id()]}
		if rule.origin.layer == 0 { // only variables name it
			rule.origin.layer = l.layers
		}
		var err error
		rule.pattern, err = table.ParsePattern(name, scope)
		if err != nil {
			l.errorf(at, "is not a table's name or a pattern: %v", err)
		}
		if rule.DedupeBy != "" && !c.Redis.HasJournal() && !l.hasErrorUnder("redis") {
			l.errorf(at.child("dedupe_by"), "needs the Redis journal, which remembers the ids; set redis.url, and leave redis.journal on")
		}
		if rule.Timezone != "" {
			rule.zone, err = time.LoadLocation(rule.Timezone)
			if err != nil {
				l.errorf(at.child("timezone"), "cannot be loaded: %v", err)
			}
		}
		for _, column := range slices.Sorted(maps.Keys(rule.Columns)) {
			l.checkColumn(c, rule.Columns[column], at.child("columns", column))
		}
		if rule.Latest.isSet() {
			l.requireKey(rule.Latest, at.child("latest"))
			l.checkLatest(c, rule.Latest, rule.pattern, at.child("latest"))
		}
		rule.iceberg = l.checkIceberg(rule.Iceberg, at.child("iceberg"))
		if rule.Files != (Files{}) {
			rule.files = l.checkFiles(rule.Files, rule.pattern, at.child("files"))
		}
		c.rules = append(c.rules, rule)
	}
	slices.SortStableFunc(c.rules, func(a, b tableRule) int {
		return cmp.Or(
			cmp.Compare(a.pattern.Specificity(), b.pattern.Specificity()),
			cmp.Compare(a.origin.layer, b.origin.layer),
			cmp.Compare(a.origin.line, b.origin.line),
		)
	})
	l.checkMasks(c, scope)
	l.checkRulesSkippedByFiles(c)
}

// Table returns the settings of one table: those of every pattern that covers
// it, where the more specific wins setting by setting.
func (c *Config) Table(name table.Name) schema.TableSettings {
	s := c.defaultTable()
	c.sourceDefaults(name, &s)
	c.kafkaDefaults(name, &s)
	plain := c.captureDefaults(name, &s)
	c.warehouseDefaults(name, &s)
	return c.withEntries(name, plain, s)
}

func (c *Config) defaultTable() schema.TableSettings {
	return schema.TableSettings{Channels: journal.AutoChannels, Scaling: c.scaling(), MaxColumns: 500, DedupeWindow: 24 * time.Hour, DeadLetters: true, Quarantine: schema.QuarantineAuto, Rules: row.Rules{
		UnknownFields: row.Reject,
		Timezone:      time.UTC,
		MaxRow:        int(c.Limits.MaxRow),
		MaxDepth:      c.Limits.MaxDepth,
	}}
}

// withEntries lays the entries of tables that cover either name on a table's defaults.
func (c *Config) withEntries(name, plain table.Name, s schema.TableSettings) schema.TableSettings {
	s.RouteCatchAll = c.routeCatchAlls[name]
	s.NeedsErrorLogging = s.Elastic // No default may lose a refused row.
	if c.MaskKey != "" {
		s.Rules.MaskKey = []byte(c.MaskKey)
	}
	for i := range c.rules {
		rule := &c.rules[i]
		if !rule.pattern.Match(name) && !rule.pattern.Match(plain) {
			continue
		}
		rule.Channels.applyTo(&s)
		s.MaxColumns = cmp.Or(rule.MaxColumns, s.MaxColumns)
		s.Rules.UnknownFields = cmp.Or(row.UnknownFields(rule.UnknownFields), s.Rules.UnknownFields)
		s.Rules.Timezone = cmp.Or(rule.zone, s.Rules.Timezone)
		s.Rules.DedupeBy = cmp.Or(rule.DedupeBy, s.Rules.DedupeBy)
		s.DedupeWindow = cmp.Or(rule.DedupeWindow, s.DedupeWindow)
		s.Files = cmp.Or(rule.files, s.Files)
		if rule.Create != nil {
			s.Create = *rule.Create
		}
		if rule.iceberg {
			s.Format = rule.Iceberg.over(s.Format)
		}
		if rule.Delivery != "" {
			s.Elastic = rule.Delivery == "elastic"
			s.NeedsErrorLogging = false
		}
		if rule.TypeConflicts != "" {
			s.Rules.RejectConflicts = rule.TypeConflicts == "reject"
		}
		if rule.DeadLetters != nil {
			s.DeadLetters = *rule.DeadLetters
		}
		if rule.Quarantine != nil {
			s.Quarantine = schema.QuarantineOff
			if *rule.Quarantine {
				s.Quarantine = schema.QuarantineOn
			}
		}
		if rule.EmptyAsNull != nil {
			s.Rules.EmptyAsNull = *rule.EmptyAsNull
		}
		if rule.Flatten != nil {
			s.Rules.Flatten = *rule.Flatten
		}
		if rule.Latest.isSet() {
			s.Latest = c.latestOf(rule.Latest, name)
		}
		if rule.DropIf != nil {
			s.Rules.DropIf = nil
			for _, f := range rule.DropIf {
				s.Rules.DropIf = append(s.Rules.DropIf, row.Filter(f))
			}
		}
		if len(rule.Columns) > 0 {
			s.Rules.Columns = mergeColumns(s.Rules.Columns, rule.Columns)
		}
	}
	qualifyLatest(name, plain, &s)
	c.finishRecordTable(name, &s)
	if s.Rules.Layout != nil {
		c.finishLayout(name, &s)
	}
	if s.Format.IsIceberg() {
		s.Template = withExactTimes(s.Template)
	}
	if s.Template != nil {
		s.Template = s.Template.With(s.Rules.DerivedColumns()).With(row.MetadataColumns())
	}
	if !c.Snowflake.DDL {
		withoutDDL(&s)
	}
	return s
}

// Writes reports whether a key or a source may send rows to a table.
func (c *Config) Writes(name table.Name) bool {
	for _, key := range c.Keys {
		if slices.ContainsFunc(key.Patterns, func(p table.Pattern) bool { return p.Match(name) }) {
			return true
		}
	}
	if _, e := c.warehouseIn(name.Scope()); e != nil && e.Schema != "" {
		return true
	}
	capture, _ := c.captureOf(name)
	return capture != nil || slices.Contains(c.SourceTables(), name) || c.isRoutedBySource(name)
}

// Dedupes reports whether any table has a dedupe_by column.
func (c *Config) Dedupes() bool {
	return slices.ContainsFunc(c.rules, func(rule tableRule) bool { return rule.DedupeBy != "" })
}

// mergeColumns lays over on base. Two patterns may spell one column differently,
// as seen_at and SeenAt, and the later spelling then takes the earlier's place.
func mergeColumns(base map[string]row.ColumnRules, over map[string]Column) map[string]row.ColumnRules {
	merged := make(map[string]row.ColumnRules, len(base)+len(over))
	maps.Copy(merged, base)
	for name, column := range over {
		earlier, exact := base[name]
		for other, rules := range base {
			if _, kept := over[other]; !exact && !kept && strings.EqualFold(loosen(other), loosen(name)) {
				earlier = rules
				delete(merged, other)
			}
		}
		merged[name] = row.ColumnRules{
			Format: cmp.Or(column.Format, earlier.Format), Epoch: cmp.Or(column.Epoch, earlier.Epoch),
			From: cmp.Or(column.From, earlier.From), Mask: cmp.Or(column.Mask, earlier.Mask), Type: cmp.Or(column.rules().Type, earlier.Type),
		}
	}
	return merged
}

// loosen keeps the separators that count: *_email matches fewer keys than *email.
func loosen(name string) string {
	if strings.HasPrefix(name, "_") || strings.Contains(name, "*") {
		return name
	}
	return table.Loosen(name)
}
