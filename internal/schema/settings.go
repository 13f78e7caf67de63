package schema

import (
	"time"

	"github.com/snowgate/snowgate/internal/ddl"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/table"
)

// Settings are the part of the configuration that can change while the gateway
// runs.
type Settings struct {
	MaxRows    int
	MaxTables  int // in a schema, beyond which none is created; 0 is no limit
	AckTimeout time.Duration
	SchemaTTL  time.Duration // how long a table's columns are trusted
	NoDDL      bool          // the objects of a latest state are left to `snowgate apply`
	Deployment ddl.Deployment
	// RoutedScopes are the schemas in which one request may name many tables.
	RoutedScopes []table.Scope
	Table        func(table.Name) TableSettings
	// TableWith is Table for one that has these columns. A name alone does not tell whether
	// a table was made for a source's layout. It may be nil.
	TableWith func(table.Name, table.Schema) TableSettings
	// EventTable returns the settings of a table that a sender names by its events, and
	// whether the name can be such a table's. It may be nil.
	EventTable func(table.Name) (TableSettings, bool)
}

// of returns the settings of a table with these columns, which may be unknown.
func (s *Settings) of(name table.Name, columns table.Schema) TableSettings {
	if s.TableWith == nil || len(columns) == 0 {
		return s.Table(name)
	}
	return s.TableWith(name, columns)
}

// TableSettings are the settings of one table.
type TableSettings struct {
	Channels int // from 1 to journal.MaxChannels; the cap, if Scaling.Auto
	Scaling  journal.Scaling
	Rules    row.Rules
	// DedupeWindow is how long the ids of rows and events are remembered.
	DedupeWindow time.Duration
	DeadLetters  bool // rejected rows are kept, if there is a place for them
	// Quarantine takes the letters that are a row's only record, and have no other place.
	Quarantine    QuarantineMode
	RouteCatchAll bool // its letters are also those of routed rows that reach no table, even while it is missing
	Elastic       bool // rows go through the elastic channel, not named ones
	// NeedsErrorLogging makes Elastic hold only while the table is known to have that.
	NeedsErrorLogging bool
	// Create lets the gateway make the table, with the columns of Template and
	// those that its first rows need.
	Create         bool
	Format         table.Format // of a table that it makes
	Template       table.Schema
	NamedByPattern bool // a source's pattern gives it its name, and not the settings themselves
	CreateSchema   bool // its schema is made with it, if need be
	// MaxEventTables is how many of its kind the schema may have, if it is the table of an
	// event. For any other table it is 0.
	MaxEventTables int
	// MaxColumns is how far inferred columns may take the table; 0 is no limit.
	MaxColumns int

	Latest *ddl.Latest // nil if nothing keeps the table's latest state
	Files  *ddl.Files  // nil if no pipe loads files into it
}

// NeedsSourceKey reports whether the settings leave the key of the latest state to the
// table's source, which notes it in the table's comment.
func (s *TableSettings) NeedsSourceKey() bool { return s.Latest != nil && len(s.Latest.Key) == 0 }

// TakeSourceKey completes settings that need it with the key in their table's comment.
// Without one there, the table has no latest state.
func (s *TableSettings) TakeSourceKey(comment string) {
	if !s.NeedsSourceKey() {
		return
	}
	latest := *s.Latest
	latest.Key = sourceKey(comment)
	s.Latest = nil
	if len(latest.Key) > 0 {
		s.Latest = &latest
	}
}

func sourceKey(comment string) []string {
	_, metadata := ddl.ParseLogMetadata(comment)
	return metadata.Key
}
