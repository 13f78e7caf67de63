version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - godox
    - gosec
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam

  settings:
    # Imports point inward. CONTRIBUTING.md says why.
    depguard:
      rules:
        # The core is in layers: deadletter, router and sink; ingest; batchstatus and changelog; status
        # and tail; shipper and provision; quarantine; schema; journal; leaves. This rule keeps all else
        # out, and each of the next keeps out the layers above its own.
        core:
          list-mode: strict
          files: ["**/ingest/*.go", "**/internal/{deadletter,router,sink,batchstatus,changelog,status,tail,shipper,provision,quarantine,schema,journal,journal/memory,journal/pulled,journal/queue,budget,problem,task}/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/sync
            - golang.org/x/time
            - github.com/google/uuid
            - github.com/snowgate/snowgate/ingest
            - github.com/snowgate/snowgate/internal/backoff
            - github.com/snowgate/snowgate/internal/batchstatus
            - github.com/snowgate/snowgate/internal/budget
            - github.com/snowgate/snowgate/internal/cdc
            - github.com/snowgate/snowgate/internal/changelog
            - github.com/snowgate/snowgate/internal/chunk
            - github.com/snowgate/snowgate/internal/ddl
            - github.com/snowgate/snowgate/internal/journal$
            - github.com/snowgate/snowgate/internal/journal/pulled
            - github.com/snowgate/snowgate/internal/journal/queue
            - github.com/snowgate/snowgate/internal/jsonwalk
            - github.com/snowgate/snowgate/internal/phrase
            - github.com/snowgate/snowgate/internal/problem
            - github.com/snowgate/snowgate/internal/provision
            - github.com/snowgate/snowgate/internal/quarantine
            - github.com/snowgate/snowgate/internal/route$
            - github.com/snowgate/snowgate/internal/row
            - github.com/snowgate/snowgate/internal/schema
            - github.com/snowgate/snowgate/internal/shipper
            - github.com/snowgate/snowgate/internal/source$
            - github.com/snowgate/snowgate/internal/status
            - github.com/snowgate/snowgate/internal/table
            - github.com/snowgate/snowgate/internal/tail
            - github.com/snowgate/snowgate/internal/task
          deny:
            - {pkg: net/http, desc: the core knows nothing of HTTP}
            - {pkg: database/sql, desc: the core reaches Snowflake through its own interfaces}
        below-ingest:
          list-mode: lax
          files: ["**/internal/{batchstatus,changelog,status,tail,shipper,provision,quarantine,schema,journal,journal/*,budget,problem,task}/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/ingest, desc: imports point down the layers}
            - {pkg: github.com/snowgate/snowgate/internal/batchstatus, desc: imports point down the layers}
            - {pkg: github.com/snowgate/snowgate/internal/changelog, desc: imports point down the layers}
        below-status:
          list-mode: lax
          files: ["**/internal/{shipper,provision,quarantine,schema,journal,journal/*,budget,problem,task}/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/internal/status, desc: imports point down the layers}
            - {pkg: github.com/snowgate/snowgate/internal/tail, desc: imports point down the layers}
            - {pkg: github.com/snowgate/snowgate/internal/shipper, desc: imports point down the layers}
            - {pkg: github.com/snowgate/snowgate/internal/provision, desc: imports point down the layers}
        below-quarantine:
          list-mode: lax
          files: ["**/internal/{schema,journal,journal/*,budget,problem,task}/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/internal/quarantine, desc: imports point down the layers}
        below-schema:
          list-mode: lax
          files: ["**/internal/{journal,journal/*,budget,problem,task}/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/internal/schema, desc: imports point down the layers}
        below-journal:
          list-mode: lax
          files: ["**/internal/{budget,problem,task}/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/internal/journal, desc: imports point down the layers}
        table:
          list-mode: lax
          files: ["**/internal/table/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: internal/table is a leaf}
            - {pkg: net/http, desc: internal/table is a leaf}
        row:
          list-mode: lax
          files: ["**/internal/row/*.go", "**/internal/row/**/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/charset
            - github.com/snowgate/snowgate/internal/jsonwalk
            - github.com/snowgate/snowgate/internal/phrase
            - github.com/snowgate/snowgate/internal/row
            - github.com/snowgate/snowgate/internal/table
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: internal/row imports only leaves}
            - {pkg: net/http, desc: internal/row knows nothing of HTTP}
        ddl:
          list-mode: lax
          files: ["**/internal/ddl/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/phrase
            - github.com/snowgate/snowgate/internal/table
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: internal/ddl is a leaf over internal/phrase and internal/table}
        emulator:
          list-mode: lax
          files: ["**/internal/emulator/*.go", "**/internal/emulator/**/*.go"]
          allow:
            - github.com/snowgate/snowgate/internal/emulator
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: an emulator that shares code with the gateway would share its mistakes}
        standalone:
          list-mode: lax
          files: ["**/openapi/client/*.go", "**/internal/backoff/*.go", "**/internal/chunk/*.go", "**/internal/console/*.go", "**/internal/endpoint/*.go", "**/internal/phrase/*.go", "**/internal/charset/*.go", "**/internal/jsonwalk/*.go", "**/internal/pgtest/*.go", "**/internal/redistest/*.go", "**/internal/tooltest/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/tooltest
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: "this package imports nothing of the gateway"}
        text:
          list-mode: lax
          files: ["**/internal/load/content/*.go", "**/internal/load/split/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/charset
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: "text and records know nothing of columns or of the gateway"}
        cell:
          list-mode: lax
          files: ["**/internal/load/cell/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/table
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: "internal/load/cell is a leaf over internal/table"}
            - {pkg: net/http, desc: "a cell knows nothing of HTTP"}
        source:
          list-mode: lax
          files: ["**/internal/source/*.go", "**/internal/source/**/*.go", "**/internal/cdc/*.go", "!**/sourcetest/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/backoff
            - github.com/snowgate/snowgate/internal/cdc
            - github.com/snowgate/snowgate/internal/charset
            - github.com/snowgate/snowgate/internal/jsonwalk
            - github.com/snowgate/snowgate/internal/route$
            - github.com/snowgate/snowgate/internal/row
            - github.com/snowgate/snowgate/internal/source
            - github.com/snowgate/snowgate/internal/table
            - github.com/snowgate/snowgate/internal/task
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: "a source only verifies and decodes"}
        source-port:
          list-mode: lax
          files: ["**/internal/source/*.go", "!$test"]
          deny:
            - {pkg: github.com/snowgate/snowgate/internal/source/, desc: "the interface knows no kind of source; list a kind in internal/source/kinds"}
        cdc:
          list-mode: lax
          files: ["**/internal/cdc/*.go", "!$test"]
          deny:
            - {pkg: net/http, desc: "change events know nothing of HTTP"}
            - {pkg: github.com/snowgate/snowgate/internal/source, desc: "change events do not know how they arrive"}
        cost:
          list-mode: lax
          files: ["**/internal/cost/*.go", "!$test"]
          allow:
            - github.com/snowgate/snowgate/internal/ddl
            - github.com/snowgate/snowgate/internal/table
          deny:
            - {pkg: github.com/snowgate/snowgate, desc: "internal/cost knows nothing of settings, or of how Snowflake is reached"}
        terminal:
          list-mode: lax
          files: ["**/internal/apiclient/*.go", "**/internal/cost/*.go", "**/internal/doctor/*.go", "**/internal/load/*.go", "**/internal/load/**/*.go", "**/internal/setup/*.go", "!$test"]
          deny:
            - {pkg: github.com/spf13, desc: "flags belong to the commands"}
            - {pkg: golang.org/x/term, desc: "terminals belong to the commands"}
        telemetry:
          list-mode: lax
          files: [$all, "!$test", "!**/internal/telemetry/*.go"]
          deny:
            - {pkg: go.opentelemetry.io, desc: "only internal/telemetry knows how signals are exported"}
            - {pkg: github.com/prometheus, desc: "only internal/telemetry knows how signals are exported"}
        driver:
          list-mode: lax
          files: [$all, "!**/internal/snowflake/*.go", "!**/internal/emulator/*_test.go"]
          deny:
            - {pkg: github.com/snowflakedb/gosnowflake, desc: "only internal/snowflake, which switches the driver's probes off, may import it"}
        redis:
          list-mode: lax
          files: [$all, "!$test", "!**/internal/journal/redis/*.go", "!**/internal/redistest/*.go"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: "only internal/journal/redis, which knows when a command may be repeated, talks to Redis"}
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    gosec:
      excludes:
        - G104 # errcheck reports the same
        - G304 # operators name the files that the program reads
    misspell:
      mode: default
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go$
        linters: [gosec, noctx, unparam]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/snowgate/snowgate

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
