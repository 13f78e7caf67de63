// Package route picks a table for a row by one of its values. It knows nothing of keys, of
// which tables exist, or of what becomes of the row.
package route

import (
	"sync"

	"github.com/snowgate/snowgate/internal/jsonwalk"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	maxValue        = 1024 // bytes of JSON
	maxCachedValues = 1000
)

// Settings define a route.
type Settings struct {
	Name     string
	By       string // the path of the value
	Template Template
	Default  table.Name // for rows without a usable value; may be zero
	// Reserved reports whether one of the template's names is kept for another purpose.
	Reserved func(table.Name) bool
	// FindLogs returns the logs whose latest state would need one of the names. It may be nil.
	FindLogs func(table.Name) []table.Name
	// Rules are for rows whose table is not known. They have the masks of all the route's tables.
	Rules row.Rules
}

// CatchAll returns the table that keeps rows which reach no other. Unlike Default, it is never zero.
func (s *Settings) CatchAll() table.Name {
	if s.Default == (table.Name{}) {
		return s.Template.Unknown()
	}
	return s.Default
}

// A Route finds each row's value, and the table that it names. It is safe for concurrent use.
type Route struct {
	Settings
	*row.Splitter
	Unrouted *row.Checker // applies Rules

	mu     sync.RWMutex
	tables map[string]table.Name       // by the JSON text of a value
	logs   map[table.Name][]table.Name // of FindLogs
}

// New fails if By is no path.
func New(s Settings) (*Route, error) {
	splitter, err := row.NewSplitter(s.By, s.Rules)
	if err != nil {
		return nil, err
	}
	return &Route{Settings: s, Splitter: splitter, Unrouted: row.NewChecker(nil, s.Rules), tables: map[string]table.Name{}, logs: map[table.Name][]table.Name{}}, nil
}

// Table returns the table that a value names, or zero if it names none.
func (r *Route) Table(value []byte) table.Name {
	if len(value) > maxValue {
		return table.Name{}
	}
	r.mu.RLock()
	name, cached := r.tables[string(value)]
	r.mu.RUnlock()
	if cached {
		return name
	}
	name = r.Template.Fill(row.NamePart(jsonwalk.TextOf(value)))
	if !r.Template.Match(name) || r.Reserved(name) {
		name = table.Name{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.tables) == maxCachedValues {
		clear(r.tables)
	}
	r.tables[string(value)] = name
	return name
}

// LogsOf is FindLogs for any of the route's tables.
func (r *Route) LogsOf(name table.Name) []table.Name {
	if r.FindLogs == nil || name == r.CatchAll() {
		return nil
	}
	r.mu.RLock()
	logs, cached := r.logs[name]
	r.mu.RUnlock()
	if cached {
		return logs
	}
	logs = r.FindLogs(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.logs) == maxCachedValues {
		clear(r.logs)
	}
	r.logs[name] = logs
	return logs
}
