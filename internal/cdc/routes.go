package cdc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// A Table is an entry of the settings: a table of the database whose changes are
// kept, or a pattern for several.
type Table struct {
	// Name is table, schema.table, db.table or db.schema.table. A * stands for any
	// run of characters within its part.
	Name string
	Log  table.Name
	// Derived says that the * in Log stands for each table's name.
	Derived bool
	// Routing, unless nil, fills the * in Log in place of the table's name.
	Routing *Routing
	// Essential are the columns beside Key that a routed delete must have.
	Essential []string
	// Shared says that Log merges several tables, as the settings ask.
	Shared    bool
	Key       []string            // empty if no latest state is kept
	Encodings map[string]Encoding // by column; they go before a change's schema
	// Avoids reports whether a log has the settings of something else. It may be nil.
	Avoids func(table.Name) bool
}

// A SourceTable is a table of a database.
type SourceTable struct {
	Server            string // the connector's topic.prefix
	DB, Schema, Table string
}

// name is the table's full name within its server.
func (o SourceTable) name() string { return join(".", o.DB, o.Schema, o.Table) }

func (o SourceTable) String() string { return join("/", o.Server, o.name()) }

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// A Route leads the changes of one table to a log.
type Route struct {
	*Table
	SourceTable SourceTable
	// Logs are the names that its log may have, in order of preference. Unless the
	// log is shared, it takes the first that no other table has taken.
	Logs []table.Name
	// SourceKey is the key as the database states it, with its types. It keeps the latest
	// state where the settings name no key, and is empty if the table has none. With a new
	// type it moves to a sibling, which older rows lack, so a source that does not then copy
	// the table again must state no types.
	SourceKey table.Schema

	plain table.Name
}

// DefaultLogName is the name of the log unless something else has it.
func (r *Route) DefaultLogName() table.Name { return r.plain }

// RefuseTruncate says why a shared log takes no truncate.
func (r *Route) RefuseTruncate() *row.Error {
	return &row.Error{Code: row.UnsupportedChange, Message: fmt.Sprintf("%s was truncated, but %s also holds the rows of other tables, which a truncate there would remove; "+
		"delete this table's rows from the log, and from a merged table of its latest state", r.SourceTable, r.Log)}
}

// qualifierMark ends the prefix of a log whose plain name was taken, as in
// MALL_PUBLIC$USERS_LOG.
const qualifierMark = "$"

func (t *Table) routeTo(o SourceTable, plain table.Name) *Route {
	return &Route{Table: t, SourceTable: o, Logs: t.logs(o, plain), plain: plain}
}

// logs lists the plain name, then one with the database and schema, and then one
// with the server too. Unless the plain name tells the table, the others do.
func (t *Table) logs(o SourceTable, plain table.Name) []table.Name {
	names := []table.Name{plain}
	if t.Shared {
		return names
	}
	place := join("_", o.DB, o.Schema)
	if t.Routing != nil && (t.Routing.Kind != ByTable || plain == t.Routing.CatchAll) {
		place = join("_", place, o.Table)
	}
	for _, qualifier := range []string{place, join("_", o.Server, place)} {
		qualified := plain
		qualified.Table = asQualifier(qualifier) + qualifierMark + plain.Table
		names = append(names, qualified)
	}
	return slices.DeleteFunc(slices.Compact(names), func(name table.Name) bool {
		_, err := table.ParseIdentifier(table.Quote(name.Table))
		return err != nil || t.Avoids != nil && t.Avoids(name)
	})
}

func (t *Table) defaultLogName(name string) table.Name {
	log := t.Log
	if t.Derived {
		log.Table = strings.Replace(log.Table, "*", strings.ToUpper(name), 1)
	}
	return log
}

func asQualifier(text string) string {
	return strings.ToUpper(strings.NewReplacer(qualifierMark, "_", "-", "_", ".", "_", " ", "_").Replace(text))
}

// Feeds reports whether the entry can give a log that name. If the name has a
// qualifier, prefix is that part of it.
func (t *Table) Feeds(log table.Name) (prefix string, ok bool) {
	own := t.Name[strings.LastIndex(t.Name, ".")+1:]
	if t.Routing == nil {
		return t.feedsAs(t.defaultLogName(own), log)
	}
	if prefix, ok := t.feedsAs(t.Routing.CatchAll, log); ok {
		return prefix, true
	}
	if t.Routing.Kind != ByTable {
		return t.feedsAs(t.Log, log)
	}
	const star = "zqz" // It passes through NamePart as the letters that a * stands for would.
	value := strings.ReplaceAll(row.NamePart(strings.ReplaceAll(own, "*", star)), strings.ToUpper(star), "*")
	return t.feedsAs(t.defaultLogName(value), log)
}

// feedsAs is Feeds for one plain name, or a pattern of them.
func (t *Table) feedsAs(plain, log table.Name) (prefix string, ok bool) {
	parts := strings.Split(t.Name, ".")
	isPlain := func(name string) bool { return name == plain.Table || t.Derived && table.Glob(plain.Table, name) }
	if log.Scope() != plain.Scope() {
		return "", false
	}
	qualifier, rest, found := strings.Cut(log.Table, qualifierMark)
	if !found || t.Shared || !isPlain(rest) {
		return "", isPlain(log.Table)
	}
	named := asQualifier(strings.Join(parts[:len(parts)-1], "_"))
	if named == "" || table.Glob("*_"+named+"_*", "_"+qualifier+"_") {
		return qualifier + qualifierMark, true
	}
	return "", isPlain(log.Table)
}

// IsPattern reports whether the entry's name has a wildcard.
func (t *Table) IsPattern() bool { return strings.Contains(t.Name, "*") }

// ComparePrecedence puts names before patterns, and a pattern that spells out more
// of the table's name, or else of the rest, before one that spells out less.
func ComparePrecedence(a, b *Table) int {
	rank := func(t *Table) []int {
		spelled := strings.ReplaceAll(t.Name, "*", "")
		if spelled == t.Name {
			return []int{0, -strings.Count(spelled, ".")}
		}
		return []int{1, strings.LastIndex(spelled, ".") - len(spelled), -len(spelled)}
	}
	return slices.Compare(rank(a), rank(b))
}

// Routes finds the entry of the settings that takes a table.
type Routes struct {
	exact, folded map[string]*Table
	patterns      []*Table // in order of precedence
}

// NewRoutes indexes the entries of one source.
func NewRoutes(tables []Table) Routes {
	r := Routes{exact: map[string]*Table{}, folded: map[string]*Table{}}
	for _, t := range tables {
		if t.IsPattern() {
			r.patterns = append(r.patterns, &t)
			continue
		}
		r.exact[t.Name] = &t
		r.folded[strings.ToLower(t.Name)] = &t
	}
	slices.SortStableFunc(r.patterns, ComparePrecedence)
	return r
}

// Find returns a table's route, or nil if no entry takes it.
func (r Routes) Find(o SourceTable) *Route {
	t := r.find(o)
	if t == nil {
		return nil
	}
	return t.routeTo(o, t.defaultLogName(o.Table))
}

// find returns the entry that names a table most fully, or else the first pattern
// that covers it, or nil. Case counts only between names that differ in nothing else.
func (r Routes) find(o SourceTable) *Table {
	spellings := [][]string{{o.DB, o.Schema, o.Table}, {o.Schema, o.Table}, {o.DB, o.Table}, {o.Table}}
	spellings = slices.DeleteFunc(spellings, func(parts []string) bool { return slices.Contains(parts, "") })
	for _, parts := range spellings {
		name := strings.Join(parts, ".")
		if t := cmp.Or(r.exact[name], r.folded[strings.ToLower(name)]); t != nil {
			return t
		}
	}
	for _, t := range r.patterns {
		if slices.ContainsFunc(spellings, t.covers) {
			return t
		}
	}
	return nil
}

func (t *Table) covers(parts []string) bool {
	return slices.EqualFunc(strings.Split(t.Name, "."), parts, func(pattern, part string) bool {
		return table.Glob(strings.ToUpper(pattern), strings.ToUpper(part))
	})
}

// encoding returns the one that the settings give a column.
func (t *Table) encoding(column string) (Encoding, bool) {
	if e, ok := t.Encodings[column]; ok {
		return e, true
	}
	for name, e := range t.Encodings {
		if strings.EqualFold(name, column) {
			return e, true
		}
	}
	return Encoding{}, false
}
