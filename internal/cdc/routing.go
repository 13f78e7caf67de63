package cdc

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/route"
	"github.com/snowgate/snowgate/internal/table"
)

// A Routing has a value in each change name its log.
type Routing struct {
	Selector
	CatchAll table.Name   // for changes without a usable value
	Route    *route.Route // by the selector's path
}

// A Selector is the place of a value in a change.
type Selector struct {
	Kind SelectorKind
	Path string // within the row for ByColumn, and else within the envelope
}

// A SelectorKind says which changes have the same value.
type SelectorKind int

// The values of SelectorKind.
const (
	ByTable    SelectorKind = iota // the value is the name of the change's table
	ByDatabase                     // all changes of a table have the same
	ByColumn                       // those of a row do, until one changes it
	ByChange                       // each may have another
)

// ParseSelector reads a path in a change. One that names no part of the envelope is in the row.
func ParseSelector(by string) Selector {
	by = strings.TrimPrefix(by, "payload.")
	first, rest, nested := strings.Cut(by, ".")
	isSource := nested && first == "source"
	switch {
	case nested && (first == "after" || first == "before"):
		return Selector{ByColumn, rest}
	case isSource && (rest == "table" || rest == "collection"):
		return Selector{ByTable, by}
	case isSource && slices.Contains([]string{"db", "schema", "name", "connector"}, rest):
		return Selector{ByDatabase, by}
	case isSource, slices.Contains([]string{"op", "transaction", "ts_ms", "ts_us", "ts_ns"}, first):
		return Selector{ByChange, by}
	}
	return Selector{ByColumn, by}
}

// valueOf returns the JSON of the value that picks a change's log, or nil.
func (r *bodyDecoder) valueOf(e *envelope, by *Routing) []byte {
	field, inSource := strings.CutPrefix(by.Path, "source.")
	switch {
	case by.Kind == ByColumn && e.op == "d":
		return r.columnOf(e.oldImage(), by)
	case by.Kind == ByColumn:
		return r.columnOf(e.after, by)
	case by.Kind == ByTable:
		return appendString(nil, e.table())
	case inSource:
		return appendString(nil, e.source[sourceKey(field)])
	case by.Path == "op":
		return appendString(nil, e.op)
	}
	return by.Route.ValueOfRow([]byte(e.payload.Raw))
}

func (r *bodyDecoder) columnOf(image gjson.Result, by *Routing) []byte {
	text := []byte(image.Raw)
	if isDocument(image) {
		text = appendExtended(nil, gjson.Parse(image.Str), 0)
	}
	value := by.Route.ValueOfRow(text)
	if r.placeholder.is(gjson.ParseBytes(value)) {
		return nil
	}
	return value
}

type routedLog struct {
	source SourceTable
	plain  table.Name
}

// routeBy returns the route of from's table to the log that a value names.
func (r *bodyDecoder) routeBy(from *Route, value []byte) *Route {
	key := routedLog{from.SourceTable, cmp.Or(from.Routing.Route.Table(value), from.Routing.CatchAll)}
	if r.routed[key] == nil {
		r.routed[key] = from.routeTo(key.source, key.plain)
	}
	return r.routed[key]
}

// rowsCanMove reports whether a key of the table can be in the latest state of any of its logs.
func (t *Table) rowsCanMove() bool {
	return t.Routing != nil && t.Routing.Kind == ByColumn && len(t.Key) > 0
}

// followRow makes sure that a change also reaches the log in which its row was before. For an
// update that takes a delete, which it returns.
func (r *bodyDecoder) followRow(c *Change, e *envelope) (removal *Change) {
	to := c.Route
	old := r.columnOf(e.oldImage(), to.Routing)
	inKey := hasName(to.Key, to.Routing.Path)
	isKnown := inKey && old != nil || !e.mayStandIn(old)
	switch {
	case e.op == "t", e.op == "d" && !isKnown:
		c.Everywhere = true
		return nil
	case e.op != "u", inKey && !isKnown, !to.hasKey(e.after):
		return nil
	case e.before.Type != gjson.Null && bytes.Equal(old, r.columnOf(e.after, to.Routing)):
		return nil
	}
	deleted := *e
	deleted.op = "d"
	if !isKnown {
		deleted.before = withOnly(e.after, slices.Concat(to.Key, to.Essential))
		removal = r.build(&deleted, to, c.sent, c.written)
		removal.Everywhere = true
		return removal
	}
	if from := r.routeBy(to, old); from != to && len(from.Logs) > 0 {
		return r.build(&deleted, from, c.sent, c.written)
	}
	return nil
}

// mayStandIn reports whether a value of before may only stand in for one that the database did
// not log. For a column that is NOT NULL, PostgreSQL's connector then sends the type's zero.
func (e *envelope) mayStandIn(value []byte) bool {
	return jsonwalk.IsAbsent(value) || e.database() == postgres && slices.Contains([]string{`0`, `""`, `false`}, string(value))
}

func hasName(columns []string, key string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return sameName(key, strings.Trim(name, `"`)) })
}

// withOnly returns a row or a document with just some of its columns.
func withOnly(image gjson.Result, columns []string) gjson.Result {
	isOther := func(key []byte, depth int) bool { return depth == 1 && !hasName(columns, jsonwalk.TextOf(key)) }
	if isDocument(image) {
		return gjson.Result{Type: gjson.String, Str: string(jsonwalk.Without([]byte(image.Str), isOther))}
	}
	return gjson.ParseBytes(jsonwalk.Without([]byte(image.Raw), isOther))
}

// CopyFor returns a change that is for Everywhere as that of one log.
func (c *Change) CopyFor(log table.Name) *Change {
	own := *c
	own.Route = &Route{Table: c.Route.Table, SourceTable: c.Route.SourceTable, Logs: []table.Name{log}, plain: log}
	return &own
}

// MayHaveLog reports whether a value can have given a log of a routed entry that name.
func (t *Table) MayHaveLog(log table.Name) bool {
	_, feeds := t.Feeds(log)
	return feeds && !t.Avoids(log) && !t.Routing.Route.Reserved(log)
}
