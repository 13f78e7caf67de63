// Package config reads Snowgate's settings from YAML files and the environment,
// and says where each error in them is. It knows nothing of sockets or signals,
// or of how a setting takes effect.
//
// The structs in this file are the only list of settings. To add one, add a
// field: files, variables, suggestions and the restart warning follow from its
// tags. "koanf" is its name, "validate" is checked on each value as it is read,
// and restart:"true" says that a running gateway cannot take up a change. Rules
// that span settings go in check.go.
package config

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/snowgate/snowgate/internal/table"
)

// Config is a checked configuration. It does not change once it is loaded.
type Config struct {
	Listen         string            `koanf:"listen" validate:"address" restart:"true"`
	MetricsListen  string            `koanf:"metrics_listen" validate:"address" restart:"true"`
	Profiling      bool              `koanf:"profiling" restart:"true"`
	Instance       string            `koanf:"instance" validate:"max=128" restart:"true"`
	TrustedProxies []string          `koanf:"trusted_proxies"`
	Log            Log               `koanf:"log"`
	TLS            TLS               `koanf:"tls" restart:"true"`
	Snowflake      Snowflake         `koanf:"snowflake"`
	Redis          Redis             `koanf:"redis" restart:"true"`
	Keys           map[string]Key    `koanf:"keys"`
	Limits         Limits            `koanf:"limits"`
	Tables         map[string]Table  `koanf:"tables"`
	Routes         map[string]Route  `koanf:"routes"`
	MaskKey        Secret            `koanf:"mask_key"`
	Sources        map[string]Source `koanf:"sources"`

	// Scope is snowflake.database and snowflake.schema as Snowflake stores them.
	Scope table.Scope `koanf:"-"`
	// Proxies are TrustedProxies, parsed.
	Proxies []netip.Prefix `koanf:"-"`
	// Warnings name settings that are allowed but unlikely to be meant.
	Warnings []string `koanf:"-"`

	rules          []tableRule         // from the least specific to the most
	captures       []*Capture          // of all Debezium sources, in order of precedence
	reserved       map[table.Name]bool // the tables that the settings name for sources and latest states
	routeCatchAlls map[table.Name]bool

	firstFile string // of those that it was read from
	ddlForced bool   // by WithDDL, against the settings
}

func (c *Config) warnf(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// Log says what is logged.
type Log struct {
	Level string `koanf:"level" validate:"oneof=debug info warn error"`
}

// TLS names the files that turn on HTTPS and client certificates.
type TLS struct {
	CertFile     Path `koanf:"cert_file"`
	KeyFile      Path `koanf:"key_file"`
	ClientCAFile Path `koanf:"client_ca_file"`
}

// Snowflake says how to reach the account and sign in.
type Snowflake struct {
	Account string `koanf:"account" restart:"true"`
	// URL is a Secret because a mistaken one may hold a password.
	URL            Secret `koanf:"url" restart:"true"`
	User           string `koanf:"user" restart:"true"`
	PrivateKeyFile Path   `koanf:"private_key_file" restart:"true"`
	// PrivateKey is the setting of that name, or the content of PrivateKeyFile.
	PrivateKey Secret        `koanf:"private_key" restart:"true"`
	Passphrase Secret        `koanf:"private_key_passphrase" restart:"true"`
	Token      Secret        `koanf:"token" restart:"true"`
	TokenFile  Path          `koanf:"token_file" restart:"true"`
	TokenType  string        `koanf:"token_type" validate:"oneof=oauth pat" restart:"true"`
	OAuth      OAuth         `koanf:"oauth" restart:"true"`
	SPCS       *bool         `koanf:"spcs" restart:"true"`
	Role       string        `koanf:"role" restart:"true"`
	Warehouse  string        `koanf:"warehouse" restart:"true"`
	Database   string        `koanf:"database" restart:"true"`
	Schema     string        `koanf:"schema" restart:"true"`
	SchemaTTL  time.Duration `koanf:"schema_ttl" validate:"min=1ms"`
	DDL        bool          `koanf:"ddl"`
	Streaming  Streaming     `koanf:"streaming" restart:"true"`
}

// Streaming holds Snowflake's limits for one channel.
type Streaming struct {
	MaxRequest       Size          `koanf:"max_request" validate:"min=1024"`
	MaxAppend        Size          `koanf:"max_append" validate:"min=1"`
	AppendsPerSecond int           `koanf:"appends_per_second" validate:"min=1"`
	BytesPerSecond   Size          `koanf:"bytes_per_second" validate:"min=1"`
	StatusInterval   time.Duration `koanf:"status_interval" validate:"min=1ms"`
	CommitTimeout    time.Duration `koanf:"commit_timeout" validate:"min=1ms"`
}

// Redis says where the journal and the dead letters are kept. Without a URL, the
// rest has no effect.
type Redis struct {
	URL            Secret        `koanf:"url"`
	Journal        bool          `koanf:"journal"`
	WaitFor        string        `koanf:"wait_for" validate:"oneof=auto memory replica fsync"`
	MaxBytes       Size          `koanf:"max_bytes" validate:"min=1024"`
	Prefix         string        `koanf:"prefix" validate:"word,max=64"`
	Retain         time.Duration `koanf:"retain" validate:"min=0s"`
	Timeout        time.Duration `koanf:"timeout" validate:"min=1ms"`
	Lease          time.Duration `koanf:"lease" validate:"min=1s"`
	KeyWindow      time.Duration `koanf:"key_window" validate:"min=1s"`
	RetryMemory    Size          `koanf:"retry_memory" validate:"min=1024"`
	MinRetryWindow time.Duration `koanf:"min_retry_window" validate:"min=1ms"`
	MaxKeys        int           `koanf:"max_keys" validate:"min=1"`
	MaxIDs         int           `koanf:"max_ids" validate:"min=1"`
	MaxProducers   int           `koanf:"max_producers" validate:"min=1"`
	Sentinel       Sentinel      `koanf:"sentinel"`
	TLS            ClientTLS     `koanf:"tls"`
	DeadLetters    DeadLetters   `koanf:"dead_letters"`
}

// HasJournal reports whether lanes live in Redis.
func (r Redis) HasJournal() bool { return r.URL != "" && r.Journal }

// Sentinel names the master that Sentinels watch, and how to sign in to them.
type Sentinel struct {
	Master   string `koanf:"master"`
	Username string `koanf:"username"`
	Password Secret `koanf:"password"`
}

// DeadLetters bounds each table's dead letters.
type DeadLetters struct {
	MaxBytes  Size          `koanf:"max_bytes" validate:"min=1"`
	Retention time.Duration `koanf:"retention" validate:"min=1s"`
}

// A Key is one API key, or one kind of token, and what it may do.
type Key struct {
	// SHA256 is secret because a mistaken one may be the key itself.
	SHA256        []Secret   `koanf:"sha256" validate:"dive,digest"`
	JWT           JWT        `koanf:"jwt"`
	Expires       *time.Time `koanf:"expires"`
	Tables        []string   `koanf:"tables"`
	RowsPerSecond int        `koanf:"rows_per_second" validate:"min=1"`
	Admin         bool       `koanf:"admin"`
	DeadLetters   string     `koanf:"dead_letters" validate:"oneof=none own"`

	Digests  [][sha256.Size]byte `koanf:"-"` // SHA256, decoded
	Patterns []table.Pattern     `koanf:"-"` // Tables, resolved
}

// Limits bound requests and the process.
type Limits struct {
	MaxBody        Size          `koanf:"max_body" validate:"min=1"`
	MaxRows        int           `koanf:"max_rows" validate:"min=1"`
	MaxTables      int           `koanf:"max_tables" validate:"min=1"`
	MaxRow         Size          `koanf:"max_row" validate:"min=1"`
	MaxDepth       int           `koanf:"max_depth" validate:"min=1,max=1000"`
	MaxMemory      Size          `koanf:"max_memory" validate:"min=65536" restart:"true"`
	MaxConnections int           `koanf:"max_connections" validate:"min=1" restart:"true"`
	AckTimeout     time.Duration `koanf:"ack_timeout" validate:"min=1ms"`
	BodyTimeout    time.Duration `koanf:"body_timeout" validate:"min=1ms"`
	StallTimeout   time.Duration `koanf:"stall_timeout" validate:"min=1ms"`
	DrainTimeout   time.Duration `koanf:"drain_timeout" validate:"min=1ms"`
}

// A Table holds the settings under one name or pattern. A zero field leaves the
// setting to less specific patterns.
type Table struct {
	Channels      ChannelCount      `koanf:"channels"`
	UnknownFields string            `koanf:"unknown_fields" validate:"oneof=reject ignore overflow evolve"`
	Timezone      string            `koanf:"timezone" validate:"timezone"`
	TypeConflicts string            `koanf:"type_conflicts" validate:"oneof=sibling reject"`
	EmptyAsNull   *bool             `koanf:"empty_as_null"`
	DedupeBy      string            `koanf:"dedupe_by"`
	DedupeWindow  time.Duration     `koanf:"dedupe_window" validate:"min=1s"`
	DeadLetters   *bool             `koanf:"dead_letters"`
	Quarantine    *bool             `koanf:"quarantine"`
	Create        *bool             `koanf:"create"`
	Iceberg       Iceberg           `koanf:"iceberg"`
	MaxColumns    int               `koanf:"max_columns" validate:"min=1"`
	Delivery      string            `koanf:"delivery" validate:"oneof=ordered elastic"`
	DropIf        []Filter          `koanf:"drop_if"`
	Flatten       *int              `koanf:"flatten" validate:"min=0,max=16"`
	Columns       map[string]Column `koanf:"columns"`
	Latest        Latest            `koanf:"latest"`
	Files         Files             `koanf:"files"`
}

// A Column says where a column's values come from, and how to read them.
type Column struct {
	Format string `koanf:"format"`
	Epoch  string `koanf:"epoch" validate:"oneof=s ms us ns"`
	From   string `koanf:"from"`
	Mask   string `koanf:"mask" validate:"oneof=hash redact last4"`
	Type   string `koanf:"type"`
}

func defaults() *Config {
	return &Config{
		Listen: ":8080",
		Log:    Log{Level: "info"},
		Snowflake: Snowflake{
			SchemaTTL: time.Minute,
			DDL:       true,
			Streaming: Streaming{
				MaxRequest:       4 << 20,
				MaxAppend:        4_000_000,
				AppendsPerSecond: 10,
				BytesPerSecond:   20_000_000,
				StatusInterval:   time.Second,
				CommitTimeout:    30 * time.Second,
			},
		},
		Redis: Redis{
			Journal:        true,
			WaitFor:        "auto",
			Prefix:         "snowgate",
			Timeout:        2 * time.Second,
			Lease:          8 * time.Second,
			KeyWindow:      24 * time.Hour,
			MinRetryWindow: 15 * time.Minute,
			MaxProducers:   100_000,
			DeadLetters:    DeadLetters{MaxBytes: 256 << 20, Retention: 14 * 24 * time.Hour},
		},
		Limits: Limits{
			MaxBody:        16 << 20,
			MaxRows:        100_000,
			MaxTables:      1000,
			MaxRow:         3 << 20,
			MaxDepth:       128,
			MaxMemory:      256 << 20,
			MaxConnections: 10_000,
			AckTimeout:     30 * time.Second,
			BodyTimeout:    time.Minute,
			StallTimeout:   10 * time.Second,
			DrainTimeout:   25 * time.Second, // Kubernetes kills after 30
		},
	}
}

// Threshold returns the least level that is logged.
func (l Log) Threshold() slog.Level {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.Level)) // checked when it was read
	return level
}
