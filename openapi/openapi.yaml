openapi: 3.0.3
info:
  title: Snowgate
  version: "1"
  description: |
    The HTTP front door to Snowflake. Send JSON rows; each is checked against
    the real table and gets a verdict: accepted, rejected with a reason,
    filtered by a rule, or recognised as a duplicate.

    A 200 or 202 can still list rejected rows, so read `rejected` or the
    `Snowgate-Rejected-Rows` header. A request that is refused as a whole gets
    a problem, whose `outcome` says whether anything may have been stored.

    A path that is not listed here gets a 404 `not_found`, and a method that is
    not listed a 405 `method_not_allowed`.
servers:
  - url: /
security:
  - apiKey: []
tags:
  - name: Rows
  - name: Tables
  - name: Dead letters
  - name: Pull sources
  - name: Sources
  - name: Service

paths:
  /v1/tables/{table}/rows:
    post:
      operationId: postRows
      tags: [Rows]
      summary: Send rows
      description: |
        Checks each row, stores the good ones and waits as `ack` says. An
        unknown or repeated parameter is a 400.
      x-codeSamples:
        - lang: Shell
          status: "202"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/rows" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -H "Idempotency-Key: order-1042" \
              -d '[{"id": 1, "price": 9.99}, {"id": 2, "price": 12345.5}]'
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/rows?ack=committed" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -d '{"id": 3, "name": "login"}'
        - lang: Shell
          status: "422"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/rows?dry_run=true" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -d '{"name": "login"}'
      parameters:
        - $ref: "#/components/parameters/TableName"
        - &onError
          name: on_error
          in: query
          description: |
            With `continue`, good rows are accepted and bad ones reported. With
            `abort`, one bad row means that nothing is stored. `dead_letter` is for
            senders that read no receipts: a 2xx, never a 422, when every bad row is a dead
            letter or in the table's quarantine; otherwise a 503, and nothing is stored. A
            refusal that the operator can lift, such as for a missing table or a
            limit, is then a 503 `event_not_kept` as well.
          schema: {$ref: "#/components/schemas/OnError"}
        - &ack
          name: ack
          in: query
          description: |
            The least state to wait for. `durable` means in the Redis journal;
            without one it waits for the commit. `buffered` then replies at once,
            and a crash of the gateway can lose the rows.
          schema: {$ref: "#/components/schemas/Ack"}
        - &dryRun
          name: dry_run
          in: query
          description: Gives verdicts only, and stores nothing.
          schema: {type: boolean, default: false}
        - &schemaOnly
          name: schema_only
          in: query
          description: |
            Creates the table and adds the columns that the rows need, as far as
            the table's settings allow, and is then a dry run. The rows may be
            incomplete: filtered and rejected ones have a say in the types too.
          schema: {type: boolean, default: false}
        - &producer
          name: producer
          in: query
          description: Batches with the same name stay in order. At most 128 bytes.
          schema: {type: string, minLength: 1, maxLength: 128}
          example: checkout-7
        - name: offset
          in: query
          description: |
            How many rows `producer` sent before this batch, whatever their
            verdicts. An exact repeat of its last batch counts as duplicates; any
            other mismatch is a 409 with `next_offset`. Needs the Redis journal.
          schema: {type: integer, format: int64, minimum: 0, maximum: 9007199254740992}
        - name: Idempotency-Key
          in: header
          description: |
            A repeat within 24 hours adds no rows, and gets the first verdicts
            with the current state. The record is scoped to API key and table,
            and lives in the Redis journal, or else in one gateway process.
            At most 255 bytes.
          schema: {type: string, minLength: 1, maxLength: 255}
          example: order-1042
        - &contentEncoding
          name: Content-Encoding
          in: header
          description: "`gzip`, `x-gzip`, `zstd` or `identity`. The body's limit counts bytes after decompression."
          schema: {type: string}
          example: gzip
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: |
          An NDJSON Content-Type means one row on each line. Under any other, or
          none, the body decides: an array of rows, one row, an envelope whose
          only key is `rows`, or NDJSON. CRLF, blank lines and a UTF-8 or UTF-16
          byte-order mark are fine. In NDJSON a broken line is one rejected row;
          any other broken body is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Rows"}
            example:
              - {id: 1, price: 9.99}
              - {id: 2, price: 12345.5}
          application/x-ndjson:
            schema: {type: string, format: binary}
            example: |
              {"id": 1, "price": 9.99}
              {"id": 2, "price": 12345.5}
      responses:
        "200":
          description: |
            The accepted rows are in the table (`committed`), or there was no row
            to store (`none`). Some rows may have been rejected.
          headers: &receiptHeaders
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
            Snowgate-Rejected-Rows: {$ref: "#/components/headers/RejectedRows"}
            Idempotent-Replayed: {$ref: "#/components/headers/Replayed"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: EVENTS
                state: committed
                status_url: &statusURL /v1/batches/01a2cb29-2846-719b-b697-35421914407a.AQAGREVWAAxQVUJMSUMADEVWRU5UUwAC
                accepted: 1
                rejected: 0
                filtered: 0
                duplicates: 0
                errors: []
                warnings: []
        "202":
          description: The accepted rows are `buffered`, `durable` or `unconfirmed`. Do not send them again; `status_url` says what becomes of them.
          headers: &acceptedHeaders
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
            Snowgate-Rejected-Rows: {$ref: "#/components/headers/RejectedRows"}
            Idempotent-Replayed: {$ref: "#/components/headers/Replayed"}
            Location: {$ref: "#/components/headers/Location"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: EVENTS
                state: durable
                status_url: *statusURL
                accepted: 1
                rejected: 1
                filtered: 0
                duplicates: 0
                errors:
                  - index: 1
                    column: PRICE
                    code: out_of_range
                    message: PRICE is NUMBER(6,2), which holds 4 digits before the point; got 12345.5
                    dead_letter_id: 01a2cb29-2846-719b-b697-35421914407a-1
                warnings: []
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "422":
          description: Every row was rejected, or the batch was aborted. No row was accepted, and the body is still a receipt.
          headers: *receiptHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: EVENTS
                state: none
                accepted: 0
                rejected: 1
                filtered: 0
                duplicates: 0
                errors:
                  - index: 0
                    column: ID
                    code: missing_value
                    message: ID is NOT NULL and has no default, so every row needs a value for it
                warnings: []
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/AckTimeout"}

  /v1/routes/{route}/rows:
    post:
      operationId: postRoutedRows
      tags: [Rows]
      summary: Send rows to many tables
      description: |
        Sends each row to the table that one of its values names, as the route's
        settings say. The key must cover each table. A row that reaches none is
        rejected, and the others are stored. `on_error=abort` and `dry_run` hold
        for the whole request.

        If one table fails, the others still take their rows, and the problem's
        `outcome` is `unknown`. A retry with the same `Idempotency-Key` stores
        only what is missing.
      x-codeSamples:
        - lang: Shell
          status: "202"
          source: |
            curl -sS "$SNOWGATE_URL/v1/routes/demo/rows" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -H "Idempotency-Key: batch-1042" \
              -d '[{"type": "click", "id": 1}, {"type": "pageView", "id": 2}]'
      parameters:
        - name: route
          in: path
          required: true
          description: The route's key under `routes` in the configuration.
          schema: {type: string, minLength: 1, maxLength: 64}
          example: demo
        - *onError
        - *ack
        - *dryRun
        - *schemaOnly
        - *producer
        - name: Idempotency-Key
          in: header
          description: |
            A repeat within 24 hours adds no rows, and gets the first verdicts
            with the current state. The record is scoped to API key and route.
            At most 255 bytes.
          schema: {type: string, minLength: 1, maxLength: 255}
          example: batch-1042
        - *contentEncoding
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: Any form that a table takes, with rows for at most 200 tables.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/RoutedRows"}
            example:
              - {type: click, id: 1}
              - {type: pageView, id: 2}
          application/x-ndjson:
            schema: {type: string, format: binary}
            example: |
              {"type": "click", "id": 1}
              {"type": "pageView", "id": 2}
      responses:
        "200":
          description: The accepted rows are in their tables, or there was no row to store. Some rows may have been rejected.
          headers: *receiptHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: DEMO_CLICK,DEMO_PAGE_VIEW
                state: committed
                status_url: /v1/batches/…
                accepted: 2
                rejected: 0
                filtered: 0
                duplicates: 0
                errors: []
                warnings: []
                tables:
                  - {table: DEMO_CLICK, state: committed, accepted: 1, rejected: 0, filtered: 0, duplicates: 0}
                  - {table: DEMO_PAGE_VIEW, state: committed, accepted: 1, rejected: 0, filtered: 0, duplicates: 0}
        "202":
          description: Some accepted rows are `buffered`, `durable` or `unconfirmed`. Do not send them again; `status_url` says what becomes of them.
          headers: *acceptedHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: DEMO_CLICK,DEMO_PAGE_VIEW
                state: durable
                status_url: /v1/batches/…
                accepted: 2
                rejected: 0
                filtered: 0
                duplicates: 0
                errors: []
                warnings: []
                tables:
                  - {table: DEMO_CLICK, state: durable, accepted: 1, rejected: 0, filtered: 0, duplicates: 0}
                  - {table: DEMO_PAGE_VIEW, state: durable, accepted: 1, rejected: 0, filtered: 0, duplicates: 0}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "405": {$ref: "#/components/responses/MethodNotAllowed"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "422":
          description: Every row was rejected, or the batch was aborted. No row was accepted, and the body is still a receipt.
          headers: *receiptHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Receipt"}
              example:
                batch_id: 01a2cb29-2846-719b-b697-35421914407a
                table: ""
                state: none
                accepted: 0
                rejected: 1
                filtered: 0
                duplicates: 0
                warnings: []
                errors:
                  - index: 0
                    code: unknown_table
                    message: table DEV.PUBLIC.DEMO_TAP does not exist, or the gateway's role cannot see it; create it, or grant the role INSERT on it
                tables: []
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/AckTimeout"}

  /v1/batches/{ref}:
    get:
      operationId: getBatch
      tags: [Rows]
      summary: See what became of a batch
      description: |
        A receipt's `status_url`. The key must cover each of the batch's tables.
        With the Redis journal any replica answers. Without it, only
        the process that took the batch knows, and others say `unknown`.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL$STATUS_URL?wait=10s" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - name: ref
          in: path
          required: true
          description: The last segment of `status_url`. One that was cut or changed is a 400.
          schema: {type: string, minLength: 1}
          example: 01a2cb29-2846-719b-b697-35421914407a.AQAGREVWAAxQVUJMSUMADEVWRU5UUwAC
        - name: wait
          in: query
          description: |
            How long to wait while the batch is `pending`, such as `10s` or `500ms`.
            More than 30 seconds counts as 30. The wait ends sooner if the table
            needs an operator or the gateway stops, so pause before you ask again.
          schema: {type: string}
          example: 10s
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The state of the batch's accepted rows, also if the wait has ended first.
          headers:
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchStatus"}
              example: {batch_id: 01a2cb29-2846-719b-b697-35421914407a, table: EVENTS, state: committed, pending: false}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables:
    get:
      operationId: listTables
      tags: [Tables]
      summary: List tables
      description: The tables of the default schema and those in use elsewhere, in order of name, as far as the key covers them.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The tables.
          headers: &commonHeaders
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TableList"}
              example:
                tables:
                  - &tableExample
                    table: EVENTS
                    full_name: DEV.PUBLIC.EVENTS
                    health: &healthExample
                      state: warning
                      reasons:
                        - {code: dead_letters, state: warning, message: "1 row to fix or discard. `snowgate dlq count EVENTS` gives the reasons."}
                    retry_window_seconds: 86400
                    unknown_fields: reject
                    columns:
                      - {name: ID, type: "NUMBER(38,0)", nullable: false, required: true, has_default: false, reserved: false}
                      - {name: NAME, type: "VARCHAR(16777216)", nullable: true, required: false, has_default: false, reserved: false}
                      - {name: PRICE, type: "NUMBER(6,2)", nullable: true, required: false, has_default: false, reserved: false}
                      - {name: SEEN_AT, type: "TIMESTAMP_TZ(9)", nullable: true, required: false, has_default: false, reserved: false}
                      - {name: PROPS, type: "VARIANT", nullable: true, required: false, has_default: false, reserved: false}
                      - {name: _RECEIVED_AT, type: "TIMESTAMP_LTZ(9)", nullable: true, required: false, has_default: false, reserved: true}
                    lanes: &lanesExample
                      - {lane: 0, channel: SNOWGATE-DEV_0, lag_rows: 0, lag_seconds: 0, committed_offset: "1:107wlkv6bi9sc:2:2na755kdho52i",
                        earliest: 2, cursor: 2, latest: 2, refused_rows: 0, skipped_rows: 0, notice: "", owner: dev, error: ""}
                health: {state: warning, reasons: []}
                warnings: []
        "401": {$ref: "#/components/responses/Unauthorized"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}:
    get:
      operationId: getTable
      tags: [Tables]
      summary: Describe a table
      description: The columns that rows are checked against, and how far each lane is behind.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
        - lang: Shell
          status: "404"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/evnts" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/TableName"
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The table.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Table"}
              example: *tableExample
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/overview:
    get:
      operationId: getOverview
      tags: [Tables]
      summary: Watch every table
      description: |
        The lanes and the number of dead letters of each table that the key
        covers, for a caller that polls. It looks up no columns, so a table that
        cannot be described shows that only in the lanes where rows wait. It
        answers while Redis is down. A key that is not an admin's gets only what
        is its own: no lanes, the number of its own letters, and the reasons
        that concern all of a table's producers.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/overview" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The overview.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
              example:
                key: dev
                access: admin
                version: 1.0.0
                keeps_dead_letters: true
                health: {state: warning, reasons: []}
                warnings: []
                tables:
                  - table: EVENTS
                    health: *healthExample
                    retry_window_seconds: 86400
                    lanes: *lanesExample
                    dead_letters: 1
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/openapi.json:
    get:
      operationId: getTableSpec
      tags: [Tables]
      summary: Get a typed spec
      description: |
        This spec, with the table's columns as the schema `Row`. In a client
        generated from it, a row with a wrong type does not compile.
      parameters:
        - $ref: "#/components/parameters/TableName"
        - name: for
          in: query
          description: |
            `go` suits the spec to oapi-codegen. It differs only for a table with a
            column whose name a struct tag cannot hold, such as one with a comma.
          schema: {type: string, enum: [go]}
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200": {$ref: "#/components/responses/Spec"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/producers/{name}:
    get:
      operationId: getProducer
      tags: [Rows]
      summary: Get a producer's offset
      description: Where one of this key's producers goes on. Needs the Redis journal.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/producers/checkout-7" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/TableName"
        - name: name
          in: path
          required: true
          description: The `producer` of its batches, percent-encoded once.
          schema: {type: string, minLength: 1, maxLength: 128}
          example: checkout-7
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The offset. It is 0 for a producer that is not known.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Producer"}
              example: {next_offset: 0}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/tail:
    get:
      operationId: tailTable
      tags: [Tables]
      summary: Watch rows as they come
      description: |
        Server-sent events with a sample of the table's accepted and rejected
        rows, masked, from all replicas. A key with `dead_letters: own` sees its
        own rows; an admin key sees all. The table need not exist yet. The reply
        has no end of its own, so read it as a stream.

        The data of the events `scope`, `row`, `skipped` and `end` is JSON, with
        the schemas `TailScope`, `TailRow`, `TailSkipped` and `TailEnd`.
      parameters:
        - $ref: "#/components/parameters/TableName"
        - {name: origin, in: query, description: Only rows that came through this key or source., schema: {type: string, minLength: 1}}
        - {name: verdict, in: query, description: Only rows with this verdict., schema: {$ref: "#/components/schemas/TailVerdict"}}
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The stream. After 5 seconds of silence it has a comment line.
          headers: *commonHeaders
          content:
            text/event-stream:
              schema: {type: string}
              example: |
                event: scope
                data: {"table":"EVENTS","all_replicas":true}

                event: row
                data: {"received_at":"2026-01-31T09:00:00Z","origin":"shop","batch_id":"019c1345-7a80-7c28-a5e1-f07b3d92c641","index":0,"verdict":"accepted","row":"{\"id\": 1}"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/dead-letters:
    get:
      operationId: listDeadLetters
      tags: [Dead letters]
      summary: List and count dead letters
      description: |
        The letters that the filters pick, oldest first. A key with
        `dead_letters: own` sees its own, and no suspects; an admin key sees all.
        Needs Redis.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/dead-letters?code=out_of_range" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/TableName"
        - {name: code, in: query, description: Only letters with this code., schema: {type: string, minLength: 1}}
        - {name: column, in: query, description: "Only letters with this column, spelled as in the letter.", schema: {type: string, minLength: 1}}
        - {name: origin, in: query, description: Only letters that came through this key or source., schema: {type: string, minLength: 1}}
        - {name: batch_id, in: query, description: "Only letters of the batch with this id, as its receipt has it.", schema: {type: string, minLength: 1}}
        - {name: suspect, in: query, description: "Only suspects, or none of them.", schema: {type: boolean}}
        - name: limit
          in: query
          description: The most letters in the page, which also ends at a few MiB. 0 gives only the counts.
          schema: {type: integer, minimum: 0, maximum: 1000, default: 100}
        - {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {type: string, minLength: 1}}
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: One page, and counts for all pages.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetterList"}
              example:
                items:
                  - &letterExample
                    id: 01a2cb29-2846-719b-b697-35421914407a-1
                    received_at: "2026-01-31T09:00:00Z"
                    origin: dev
                    batch_id: 01a2cb29-2846-719b-b697-35421914407a
                    code: out_of_range
                    column: PRICE
                    message: PRICE is NUMBER(6,2), which holds 4 digits before the point; got 12345.5
                    suspect: false
                    row: '{"id": 2, "price": 12345.5}'
                total: 1
                next_cursor: null
                reasons:
                  - {origin: dev, code: out_of_range, column: PRICE, suspect: false, count: 1}
                dropped: {full: 0, expired: 0, discarded: 0}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/dead-letters/{id}:
    get:
      operationId: getDeadLetter
      tags: [Dead letters]
      summary: Get a dead letter
      description: A letter that the key may not see is a 404, like one that is gone.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/dead-letters/$LETTER_ID" \
              -H "Authorization: Bearer $SNOWGATE_KEY"
      parameters:
        - $ref: "#/components/parameters/TableName"
        - $ref: "#/components/parameters/LetterID"
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The letter.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetter"}
              example: *letterExample
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: deleteDeadLetter
      tags: [Dead letters]
      summary: Discard a dead letter
      description: A letter that the key may not see is a 404, like one that is gone.
      parameters:
        - $ref: "#/components/parameters/TableName"
        - $ref: "#/components/parameters/LetterID"
        - $ref: "#/components/parameters/RequestID"
      responses:
        "204": {description: The letter is discarded., headers: *commonHeaders}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      tags: [Dead letters]
      summary: Replay dead letters
      description: |
        Checks the selected rows against the table as it is now. A row that
        passes is accepted, and its letter goes. One that fails stays, with its
        new reason. With the Redis journal a row lands once, however often this
        is called.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/dead-letters/replay" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -d '{"code": "out_of_range", "column": "PRICE"}'
      parameters:
        - $ref: "#/components/parameters/TableName"
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: JSON under any Content-Type. An unknown, repeated, null or empty member is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Selection"}
            example: {code: out_of_range, column: PRICE}
      responses:
        "200":
          description: What became of the letters.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ReplayResult"}
              example:
                replayed: 0
                failed: 1
                duplicates: 0
                filtered: 0
                errors:
                  - id: 01a2cb29-2846-719b-b697-35421914407a-1
                    code: out_of_range
                    column: PRICE
                    message: PRICE is NUMBER(6,2), which holds 4 digits before the point; got 12345.5
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/AckTimeout"}

  /v1/tables/{table}/dead-letters/discard:
    post:
      operationId: discardDeadLetters
      tags: [Dead letters]
      summary: Discard dead letters
      description: Deletes the selected letters for good. It takes `all`, `code`, `batch_id` or `ids`.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/dead-letters/discard" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -d '{"code": "out_of_range"}'
      parameters:
        - $ref: "#/components/parameters/TableName"
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: JSON under any Content-Type. An unknown, repeated, null or empty member is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Selection"}
            example: {code: out_of_range}
      responses:
        "200":
          description: How many letters are gone.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DiscardResult"}
              example: {discarded: 1}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/tables/{table}/lanes/{n}/reset:
    post:
      operationId: resetLane
      tags: [Tables]
      summary: Move a lane's cursor
      description: |
        Moving back sends committed rows again, as far as `redis.retain` has kept
        them. Moving forward skips waiting rows, though those in flight may land
        all the same. Needs an admin key and the Redis journal.
      x-codeSamples:
        - lang: Shell
          status: "200"
          source: |
            curl -sS "$SNOWGATE_URL/v1/tables/events/lanes/0/reset" \
              -H "Authorization: Bearer $SNOWGATE_KEY" \
              -d '{"to": "latest", "dry_run": true}'
      parameters:
        - $ref: "#/components/parameters/TableName"
        - name: "n"
          in: path
          required: true
          description: The lane's number.
          schema: {type: integer, minimum: 0}
          example: 0
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: JSON under any Content-Type. An unknown, repeated, null or empty member is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ResetRequest"}
            example: {to: latest, dry_run: true}
      responses:
        "200":
          description: What the reset did, or would do.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ResetResult"}
              example: {from: 2, to: 2, repeats: 0, skips: 0, dry_run: true}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/pull-sources:
    get:
      operationId: listPullSources
      tags: [Pull sources]
      summary: List Kafka and PostgreSQL sources
      description: |
        Any replica answers for all partitions and slots, also while Snowflake,
        Redis or the upstream system is down. Needs an admin key, and lists the
        sources whose tables that key all covers.
      parameters:
        - $ref: "#/components/parameters/RequestID"
      responses:
        "200":
          description: The sources.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PullSourceList"}
              example:
                sources:
                  - name: k
                    type: kafka
                    health: {state: healthy, reasons: []}
                    group:
                      name: snowgate
                      read_at: "2026-01-31T09:00:00Z"
                      stale: false
                      partitions:
                        - {topic: orders, partition: 0, owner: web1, start_offset: 0, end_offset: 1200, group_offset: 1100, snowflake_offset: 1100,
                          lag_records: 100, lag_seconds: 4.2, error: "", table: DEV.PUBLIC.ORDERS}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/pull-sources/{name}/reset:
    post:
      operationId: resetSource
      tags: [Pull sources]
      summary: Move a Kafka source's offsets
      description: |
        Moves the group's offsets and Snowflake's together, through any replica.
        Moving back lands records again, and moving forward skips them. To do
        no more than a dry run showed, send its `moves`. Needs an admin key.
      parameters: &pullSourceParameters
        - name: name
          in: path
          required: true
          description: The source's key under `sources` in the configuration.
          schema: {type: string}
        - $ref: "#/components/parameters/RequestID"
      requestBody:
        required: true
        description: JSON under any Content-Type. An unknown, repeated, null or empty member is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SourceResetRequest"}
            example: {to: earliest, topic: orders, dry_run: true}
      responses:
        "200":
          description: What the reset did, or would do.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SourceResetResult"}
              example: {moves: [{topic: orders, partition: 0, from: 1100, to: 0, repeats: 1100, skips: 0}], pending: false}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/pull-sources/{name}/snapshot:
    post:
      operationId: snapshotTable
      tags: [Pull sources]
      summary: Copy a PostgreSQL table again
      description: |
        Answers once a restart would not forget the request. If the slot was
        lost, it makes a new one and copies every table. Needs an admin key.
      parameters: *pullSourceParameters
      requestBody:
        required: true
        description: JSON under any Content-Type. An unknown, repeated, null or empty member is a 400.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SnapshotRequest"}
            example: {table: public.orders}
      responses:
        "200":
          description: The tables that will be copied.
          headers: *commonHeaders
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SnapshotResult"}
              example: {tables: [public.orders], new_slot: false}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/sources/{name}:
    post:
      operationId: postToSource
      tags: [Sources]
      summary: Deliver a sender's events
      description: |
        Speaks the sender's own protocol, which also proves who is calling. An event
        that does not fit its table becomes a dead letter, and a redelivery is dropped.
      security: []
      parameters:
        - &sourceName
          name: name
          in: path
          required: true
          description: The source's key under `sources` in the configuration.
          schema: {type: string}
          example: gh
      requestBody: &senderBody
        description: Whatever the sender posts.
        content:
          "*/*":
            schema: {type: string, format: binary}
            example: '{"action":"opened"}'
      responses: &senderResponses
        "200":
          description: |
            Every event is durable. The body is a receipt, unless the sender's protocol
            asks for another or the request was a handshake.
          headers: *commonHeaders
          content:
            "*/*": {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/RequestTimeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedEncoding"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    options:
      operationId: askSource
      tags: [Sources]
      summary: Answer a CloudEvents handshake or a CORS preflight
      security: []
      parameters: [*sourceName]
      responses: *senderResponses

  /v1/{call}:
    post:
      operationId: postToSegment
      tags: [Sources]
      summary: Deliver events as Segment's SDKs do
      description: The write key chooses among the sources of the type `segment`.
      security: []
      parameters:
        - &segmentCall
          name: call
          in: path
          required: true
          description: A call of Segment's tracking API, or its short form. A slash may follow it.
          schema: {type: string, enum: [batch, track, identify, page, screen, group, alias, import, b, t, i, p, s, g, a]}
          example: batch
      requestBody: *senderBody
      responses: *senderResponses
    options:
      operationId: askSegment
      tags: [Sources]
      summary: Answer a CORS preflight for Segment's calls
      security: []
      parameters: [*segmentCall]
      responses: *senderResponses

  /v1/sources/{name}/v1/{call}:
    post:
      operationId: postToSegmentSource
      tags: [Sources]
      summary: Deliver Segment's calls to a source by its name
      security: []
      parameters: [*sourceName, *segmentCall]
      requestBody: *senderBody
      responses: *senderResponses
    options:
      operationId: askSegmentSource
      tags: [Sources]
      summary: Answer a CORS preflight for a source by its name
      security: []
      parameters: [*sourceName, *segmentCall]
      responses: *senderResponses

  /v1/projects/{key}/settings:
    get:
      operationId: getSegmentSettings
      tags: [Sources]
      summary: Tell Segment's browser and mobile SDKs where to send events
      security: []
      parameters:
        - &writeKey
          name: key
          in: path
          required: true
          description: The write key of a source of the type `segment`.
          schema: {type: string}
          example: my-write-key
      responses: &settingsResponses
        "200":
          description: The settings, with the gateway's address under `integrations["Segment.io"].apiHost`.
          headers: *commonHeaders
          content:
            application/json:
              schema: {type: object}
        "404": {$ref: "#/components/responses/NotFound"}
    options:
      operationId: askSegmentSettings
      tags: [Sources]
      summary: Answer a CORS preflight for Segment's settings
      security: []
      parameters: [*writeKey]
      responses: *senderResponses

  /v1/sources/{name}/v1/projects/{key}/settings:
    get:
      operationId: getSegmentSourceSettings
      tags: [Sources]
      summary: Give Segment's settings for a source by its name
      security: []
      parameters: [*sourceName, *writeKey]
      responses: *settingsResponses
    options:
      operationId: askSegmentSourceSettings
      tags: [Sources]
      summary: Answer a CORS preflight for a source's settings
      security: []
      parameters: [*sourceName, *writeKey]
      responses: *senderResponses

  /healthz:
    get:
      operationId: getHealth
      tags: [Service]
      summary: Check liveness
      description: Answers as long as the process runs. HEAD works too.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
    head:
      operationId: headHealth
      tags: [Service]
      summary: Check liveness, without a body
      security: []
      responses:
        "200": {description: The process runs., headers: *commonHeaders}

  /readyz:
    get:
      operationId: getReady
      tags: [Service]
      summary: Check readiness
      description: Ready means not shutting down and, with the Redis journal, that it takes writes. A Snowflake outage never makes a gateway unready. HEAD works too.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        "503": {$ref: "#/components/responses/Unavailable"}
    head:
      operationId: headReady
      tags: [Service]
      summary: Check readiness, without a body
      security: []
      responses:
        "200": {description: The gateway takes batches., headers: *commonHeaders}
        "503":
          description: The gateway takes no batches.
          headers: &retryHeaders
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
            Retry-After: {$ref: "#/components/headers/RetryAfter"}

  /startup:
    get:
      operationId: getStartup
      tags: [Service]
      summary: Check start-up
      description: Answers as `/readyz` for the first two minutes of a process, and then as `/healthz`. It is for a platform with a start-up probe and no readiness probe.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /openapi.json:
    get:
      operationId: getSpec
      tags: [Service]
      summary: Get the spec
      description: This contract, as OpenAPI 3.0.
      security: []
      responses:
        "200": {$ref: "#/components/responses/Spec"}

  /docs:
    get:
      operationId: getDocs
      tags: [Service]
      summary: Read the docs
      description: This contract as a page, which runs no script and loads nothing else.
      security: []
      responses:
        "200":
          description: The page.
          headers:
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
            Content-Security-Policy:
              description: Allows the page's own style and nothing else.
              required: true
              schema: {type: string}
          content:
            text/html: {}

  /console:
    get:
      operationId: getConsole
      tags: [Service]
      summary: Open the console
      description: The operator's page. It holds no data, and asks for an admin key to call this API with.
      security: []
      responses:
        "200":
          description: The page.
          headers:
            X-Request-Id: {$ref: "#/components/headers/RequestID"}
            Content-Security-Policy:
              description: Allows the page's own script and style, calls to this gateway, and nothing else.
              required: true
              schema: {type: string}
          content:
            text/html: {}

components:
  securitySchemes:
    apiKey:
      type: http
      scheme: bearer
      description: A key made by `snowgate key`, or a JWT from an issuer that the gateway trusts.

  parameters:
    TableName:
      name: table
      in: path
      required: true
      description: |
        `events`, `schema.events` or `db.schema.events`. As in Snowflake, a part
        is upper-cased unless it is in double quotes. Percent-encode it once:
        `%22my%20table%22`.
      schema: {type: string, minLength: 1}
      example: events
    LetterID:
      name: id
      in: path
      required: true
      description: A letter's `id`, or a receipt's `dead_letter_id`.
      schema: {type: string, minLength: 1, maxLength: 128}
    RequestID:
      name: X-Request-Id
      in: header
      description: |
        Names the request in the reply and the log. It is kept if it has at most
        128 letters, digits and `-_.:/+=@`, and otherwise replaced.
      schema: {type: string}

  headers:
    RequestID:
      description: The client's id for the request, or one that the gateway made.
      required: true
      schema: {type: string, minLength: 1, maxLength: 128}
    RejectedRows:
      description: The receipt's `rejected`, when it is not 0.
      schema: {type: integer, minimum: 1}
    Replayed:
      description: Present when the verdicts are those of an earlier request with the same `Idempotency-Key`.
      schema: {type: boolean, enum: [true]}
    Location:
      description: The receipt's `status_url`, unless that is longer than 3,500 bytes.
      schema: {type: string}
    RetryAfter:
      description: Seconds to wait before a retry.
      required: true
      schema: {type: integer, minimum: 1, maximum: 59}

  responses:
    Healthy:
      description: All is well.
      headers: *commonHeaders
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Health"}
          example: {status: ok}
    Spec:
      description: An OpenAPI 3.0 document.
      headers: *commonHeaders
      content:
        application/json:
          schema:
            type: object
            required: [openapi, info, paths]
            additionalProperties: true
    BadRequest:
      description: The request is malformed, or needs Redis.
      x-codes: [invalid_body, invalid_parameter, invalid_table, unsupported_table, needs_redis]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: /docs#invalid_body
            title: Bad Request
            status: 400
            detail: "line 1, column 8: the body ends where JSON needs a colon after the key; it may have been cut short"
            code: invalid_body
            outcome: not_accepted
            request_id: &id 4b1d7c90e2a35f68c0d9a1b7e4f2083c
            line: 1
            column: 8
    Unauthorized:
      description: There is no known key, or a source cannot verify the request.
      x-codes: [unauthorized]
      headers:
        X-Request-Id: {$ref: "#/components/headers/RequestID"}
        WWW-Authenticate:
          description: The challenge, which is Basic for a source.
          required: true
          schema: {type: string, pattern: "^(Bearer|Basic) "}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#unauthorized", title: Unauthorized, status: 401, code: unauthorized, outcome: not_accepted, request_id: *id,
            detail: "send an API key in one header: Authorization: Bearer KEY"}
    Forbidden:
      description: The key does not cover the table, or lacks the right.
      x-codes: [forbidden, too_many_tables]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#forbidden", title: Forbidden, status: 403, code: forbidden, outcome: not_accepted, request_id: *id,
            detail: "this key does not cover DEV.PUBLIC.ORDERS; add it to keys.shop.tables"}
    NotFound:
      description: There is no such table, letter, lane or route.
      x-codes: [unknown_table, unknown_dead_letter, unknown_lane, not_found]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#unknown_table", title: Not Found, status: 404,
            detail: "table DEV.PUBLIC.EVNTS does not exist, or the gateway's role cannot see it; create it, or grant the role INSERT on it",
            code: unknown_table, outcome: not_accepted, request_id: *id}
    MethodNotAllowed:
      description: The route does not take this method.
      x-codes: [method_not_allowed]
      headers:
        X-Request-Id: {$ref: "#/components/headers/RequestID"}
        Allow:
          description: The methods that it takes.
          required: true
          schema: {type: string}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#method_not_allowed", title: Method Not Allowed, status: 405, code: method_not_allowed, outcome: not_accepted, request_id: *id,
            detail: "this route does not take that method; the Allow header lists those it does"}
    RequestTimeout:
      description: The body came too slowly.
      x-codes: [body_timeout]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#body_timeout", title: Request Timeout, status: 408, code: body_timeout, outcome: not_accepted, request_id: *id,
            detail: "no part of the body arrived for 10s; send it without pauses or raise limits.stall_timeout"}
    Conflict:
      description: The request does not fit what the journal holds.
      x-codes: [idempotency_conflict, offset_mismatch, not_retained]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#idempotency_conflict", title: Conflict, status: 409, code: idempotency_conflict, outcome: not_accepted, request_id: *id,
            detail: "this Idempotency-Key was used with another body; use a new key for each batch"}
    TooLarge:
      description: The batch is over a limit. Split it.
      x-codes: [body_too_large, too_many_rows, batch_too_large]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#body_too_large", title: Request Entity Too Large, status: 413, code: body_too_large, outcome: not_accepted, request_id: *id,
            detail: "the body is larger than 16 MiB; send smaller batches or raise limits.max_body"}
    UnsupportedEncoding:
      description: The body's compression is not supported.
      x-codes: [unsupported_encoding]
      headers:
        X-Request-Id: {$ref: "#/components/headers/RequestID"}
        Accept-Encoding:
          description: The encodings that are supported.
          required: true
          schema: {type: string}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#unsupported_encoding", title: Unsupported Media Type, status: 415, code: unsupported_encoding, outcome: not_accepted, request_id: *id,
            detail: 'Content-Encoding "br" is not supported; use gzip, zstd or none'}
    RateLimited:
      description: The key is over its rate. Retry after the pause.
      x-codes: [rate_limited]
      headers: *retryHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#rate_limited", title: Too Many Requests, status: 429, code: rate_limited, outcome: not_accepted, request_id: *id,
            detail: "this key is over its 5000 rows a second; retry after a pause, or raise keys.shop.rows_per_second"}
    InternalError:
      description: The gateway failed.
      x-codes: [internal_error]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#internal_error", title: Internal Server Error, status: 500, code: internal_error, outcome: unknown, request_id: *id,
            detail: "the gateway failed; its log has the cause under this request_id"}
    Unavailable:
      description: The gateway cannot serve this now. Retry after the pause.
      x-codes: [overloaded, lane_lagging, snowflake_unavailable, issuer_unavailable, draining, interrupted, not_ready,
        source_unavailable, journal_unavailable, journal_full, retry_memory_full, dead_letters_full, event_not_kept, ddl_failed]
      headers: *retryHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#draining", title: Service Unavailable, status: 503, code: draining, outcome: not_accepted, request_id: *id,
            detail: "the gateway is shutting down and takes no more batches"}
    AckTimeout:
      description: The rows are queued, but their commit outlasted the wait. Retry only with the same `Idempotency-Key`.
      x-codes: [ack_timeout]
      headers: *commonHeaders
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "/docs#ack_timeout", title: Gateway Timeout, status: 504, code: ack_timeout, outcome: unknown, request_id: *id,
            detail: "Snowflake did not commit the rows within 30s; they may still land"}

  schemas:
    Row:
      type: object
      description: |
        One row, keyed by column. A key matches a column exactly, else ignoring
        case, else ignoring `_`, `-` and spaces. `null` is SQL NULL, and a
        missing key takes the column's default.
      additionalProperties: true
    Rows:
      description: An array of rows, an envelope around one, or a single row.
      x-go-type: "[]Row"
      anyOf:
        - type: array
          items: {$ref: "#/components/schemas/Row"}
        - type: object
          required: [rows]
          additionalProperties: false
          properties:
            rows:
              type: array
              items: {$ref: "#/components/schemas/Row"}
        - $ref: "#/components/schemas/Row"
    OnError:
      type: string
      enum: [continue, abort, dead_letter]
      default: continue
    Ack:
      type: string
      enum: [durable, committed, buffered]
      default: durable

    RoutedRows:
      type: array
      description: Rows for several tables.
      items: {type: object, description: One row., additionalProperties: true}
    Receipt:
      type: object
      description: The reply to a batch. The four counts add up to the rows sent.
      required: [batch_id, table, state, accepted, rejected, filtered, duplicates, errors, warnings]
      additionalProperties: false
      properties:
        batch_id: {type: string, description: "Names the batch, also in a table's `_BATCH_ID` column."}
        table: {type: string, description: "The table's name. A routed receipt lists those of `tables`, with commas."}
        state: {$ref: "#/components/schemas/State"}
        status_url: {type: string, description: "The path that says what has become of the accepted rows. Absent if none was stored."}
        accepted: {type: integer, minimum: 0, description: Rows that passed the check.}
        rejected: {type: integer, minimum: 0, description: "Bad rows. Under `on_error=abort`, the whole batch."}
        filtered: {type: integer, minimum: 0, description: Rows that a rule left out.}
        duplicates: {type: integer, minimum: 0, description: Rows that were accepted before.}
        errors:
          type: array
          description: One item for every bad row, in order. It is never cut short.
          items: {$ref: "#/components/schemas/RowError"}
        warnings:
          type: array
          description: What a producer should know that rejects no row.
          items: {$ref: "#/components/schemas/Warning"}
        tables:
          type: array
          description: |
            Only in a routed receipt: each table that has judged rows, in the order of
            their first ones. The receipt's `state` is the least safe of theirs.
          items: {$ref: "#/components/schemas/TableReceipt"}
    TableReceipt:
      type: object
      description: One table's share of a routed batch.
      required: [table, state, accepted, rejected, filtered, duplicates]
      additionalProperties: false
      properties:
        table: {type: string, description: The table's name.}
        state: {$ref: "#/components/schemas/State"}
        accepted: {type: integer, minimum: 0, description: Rows that passed the check.}
        rejected: {type: integer, minimum: 0, description: "Bad rows. Under `on_error=abort`, all of them."}
        filtered: {type: integer, minimum: 0, description: Rows that a rule left out.}
        duplicates: {type: integer, minimum: 0, description: Rows that were accepted before.}
    State:
      type: string
      description: How far the accepted rows have come.
      enum: [committed, durable, buffered, none, unconfirmed]
      x-enumDescriptions:
        committed: In the table.
        durable: In a journal that outlives the gateway's process.
        buffered: In the gateway's memory. A crash loses them.
        none: There was no row to store, or this was a dry run.
        unconfirmed: Snowflake dropped rows from the appends that carried this batch, perhaps another producer's. A blind resend would repeat rows.
    BatchStatus:
      type: object
      description: What has become of a batch's accepted rows.
      required: [batch_id, table, state, pending]
      additionalProperties: false
      properties:
        batch_id: {type: string, description: That of the receipt.}
        table: {type: string, description: "The table's name, or the names of several, with commas."}
        state: {$ref: "#/components/schemas/BatchState"}
        pending: {type: boolean, description: Whether some rows are still on their way. Stop asking once it is false.}
        tables:
          type: array
          description: Present if the rows went to several tables. The batch then has the least safe of their states.
          items: {$ref: "#/components/schemas/BatchTableStatus"}
    BatchTableStatus:
      type: object
      description: What has become of a batch's rows for one table.
      required: [table, state, pending]
      additionalProperties: false
      properties:
        table: {type: string, description: The name as a receipt spells it.}
        state: {$ref: "#/components/schemas/BatchState"}
        pending: {type: boolean, description: Whether some of these rows are still on their way.}
    BatchState:
      type: string
      description: How far a batch's accepted rows have come since its receipt.
      enum: [committed, durable, buffered, unconfirmed, unknown]
      x-enumDescriptions:
        committed: In the table.
        durable: Waiting in the Redis journal or, if not `pending`, taken by Snowflake's elastic channel, which reports no commit.
        buffered: Waiting in the memory of the gateway or of Redis. A crash loses them.
        unconfirmed: Some may not have landed. Snowflake refused rows that travelled with them, they no longer fitted the table, a reset skipped them, or Redis evicted them.
        unknown: The gateway has no record of them. Redis was wiped or rolled back, another process held them, their table was dropped or replaced, or they are older than the record.
    RowError:
      type: object
      description: Which row is bad, and why.
      required: [index, code, message]
      additionalProperties: false
      properties:
        index: {type: integer, minimum: 0, description: "The row's place in the batch, from 0."}
        line: {type: integer, minimum: 1, description: "The row's line in NDJSON, from 1."}
        table: {type: string, description: "In a routed receipt: the table that rejected the row, or whose dead letters or quarantine keep it."}
        column: {type: string, description: "The column or key at fault, if there is one."}
        code: {$ref: "#/components/schemas/RowCode"}
        message: {type: string, minLength: 1, description: "The reason, for people. It may quote the value."}
        dead_letter_id: {type: string, minLength: 1, description: "The dead letter that keeps the row, only if it was kept."}
        quarantined: {type: boolean, description: "True if the row is in the table's quarantine instead."}
    RowCode:
      type: string
      description: Why a row was rejected.
      enum: [invalid_json, not_an_object, invalid_text, duplicate_key, unknown_field, reserved_field, missing_value,
        type_mismatch, out_of_range, too_long, ambiguous_value, row_too_large, too_deep, unsupported_change,
        invalid_record, unknown_schema, no_route, forbidden, unknown_table, unsupported_table, too_many_tables]
      x-enumDescriptions:
        invalid_json: The line is not JSON.
        not_an_object: The row is JSON, but not an object.
        invalid_text: Bad UTF-8, a lone surrogate, or a NUL in a key.
        duplicate_key: A key is repeated, or two keys fill one column with different values.
        unknown_field: No column takes this key.
        reserved_field: The gateway or Snowflake fills this column.
        missing_value: A column that needs a value has none.
        type_mismatch: The value cannot be read as the column's type.
        out_of_range: The value is outside the range of the column's type.
        too_long: The value is longer than the column.
        ambiguous_value: The value has more than one reading. Set the column's `format` or `epoch`.
        row_too_large: The row is over `limits.max_row`.
        too_deep: The row is nested beyond `limits.max_depth`.
        unsupported_change: A Debezium source got a truncate for a log that merges shards, or a message that is no change.
        invalid_record: A Kafka record is not in its source's format, or does not fit its schema, or is Protobuf.
        unknown_schema: The schema registry lacks a Kafka record's schema.
        no_route: A routed row has no value that names a table, and the route has no `default`.
        forbidden: The key does not cover a routed row's table.
        unknown_table: A routed row's table does not exist, and may not be created.
        unsupported_table: A routed row names a view, a stream, or another object that takes no streamed rows.
        too_many_tables: A routed row's table does not exist, and its schema has reached `limits.max_tables`.
    Warning:
      type: object
      description: A remark on a batch.
      required: [code, message]
      additionalProperties: false
      properties:
        code: {$ref: "#/components/schemas/WarningCode"}
        message: {type: string, minLength: 1, description: "The remark, for people."}
        table: {type: string, description: "In a routed receipt: the table that it is about."}
    WarningCode:
      type: string
      description: What a warning is about.
      enum: [snowflake_refused_rows, dead_letters_not_kept, rows_quarantined, errors_forgotten, rejected_before, dedupe_column_missing, type_conflict, source_tables_mixed, encoding_unknown]
      x-enumDescriptions:
        encoding_unknown: A Debezium change has a value that looks like base64, and no schema that says what it holds.
        source_tables_mixed: One entry of a Debezium source takes tables of the same name, so one of them has a log with a longer name.
        snowflake_refused_rows: Comes with the state `unconfirmed`.
        dead_letters_not_kept: The dead letters are full or out of reach, so this receipt is the only record of the rejected rows.
        rows_quarantined: The rejected rows had no place among the dead letters, and are in the quarantine that the message names.
        errors_forgotten: The receipt is a repeat with the right counts, but its row errors were forgotten for lack of room.
        rejected_before: The batch repeats its producer's last one, of which some rows were rejected.
        type_conflict: Some values did not fit their inferred column, and a sibling column holds them exactly.
        dedupe_column_missing: The table lacks its `dedupe_by` column, so no row is recognised as a duplicate.

    Problem:
      type: object
      description: A refusal of a whole request, as in RFC 9457.
      required: [type, title, status, detail, code, outcome, request_id]
      additionalProperties: false
      properties:
        type: {type: string, description: A link to the code on the docs page.}
        title: {type: string, description: The name of the status.}
        status: {type: integer, minimum: 400, maximum: 599, description: The HTTP status.}
        detail: {type: string, minLength: 1, description: "The cause and the fix, for people."}
        code: {$ref: "#/components/schemas/ProblemCode"}
        outcome: {$ref: "#/components/schemas/Outcome"}
        request_id: {type: string, minLength: 1, description: Finds the request in the gateway's log.}
        line: {type: integer, minimum: 1, description: "The line at which a body is broken, from 1."}
        column: {type: integer, minimum: 1, description: "The place in that line, from 1."}
        next_offset: {type: integer, format: int64, minimum: 0, description: "With `offset_mismatch`, the offset at which the producer goes on."}
    Outcome:
      type: string
      description: Whether a refused request stored anything.
      enum: [not_accepted, unknown]
      x-enumDescriptions:
        not_accepted: Nothing was stored, so a retry repeats no row.
        unknown: The rows may land. Retry with the same `Idempotency-Key`, or risk repeating them.
    ProblemCode:
      type: string
      description: Why a request was refused.
      enum: [invalid_body, invalid_parameter, invalid_table, unsupported_table, unauthorized, forbidden, unknown_table, not_found,
        method_not_allowed, body_timeout, idempotency_conflict, body_too_large, too_many_rows, batch_too_large,
        unsupported_encoding, rate_limited, internal_error, overloaded, lane_lagging, snowflake_unavailable,
        draining, interrupted, not_ready, ack_timeout, needs_redis, offset_mismatch, unknown_dead_letter,
        unknown_lane, not_retained, journal_unavailable, journal_full, retry_memory_full, dead_letters_full,
        event_not_kept, ddl_failed, too_many_tables, issuer_unavailable, source_unavailable]
      x-enumDescriptions:
        invalid_body: The body is broken JSON, corrupt gzip or zstd, or cut short.
        invalid_parameter: A parameter or header is unknown, repeated or has a bad value.
        invalid_table: The table's name breaks Snowflake's rules for identifiers.
        unauthorized: The key is missing, not known or expired, a JWT is refused, or a source's signature, token or time is wrong. `detail` names the cause.
        forbidden: The key's patterns do not cover the table, whether or not it exists; the table is a quarantine; or the route needs `dead_letters` or `admin`.
        unsupported_table: The name is that of a view, a stream, a dynamic or hybrid table, or an externally managed Iceberg table, which take no streamed rows.
        unknown_table: The table does not exist, or the gateway's role cannot see it.
        not_found: There is no such route or source.
        method_not_allowed: The route does not take this method.
        body_timeout: The body outlasted `limits.body_timeout`, or paused beyond `limits.stall_timeout`.
        idempotency_conflict: The `Idempotency-Key` was used with another body or `on_error`.
        body_too_large: The body is over `limits.max_body`, counted after decompression.
        too_many_rows: The batch is over `limits.max_rows`.
        batch_too_large: The batch alone needs more than `limits.max_memory`, or is routed to more than 200 tables.
        unsupported_encoding: The `Content-Encoding` is neither gzip nor zstd.
        rate_limited: The key has overdrawn its `rows_per_second`, or asked for too many unknown tables.
        internal_error: A bug in the gateway. Its log has the cause.
        overloaded: The table's share of the memory or the connections is in use.
        lane_lagging: The lane is already behind by more than `limits.ack_timeout`, or needs an operator.
        snowflake_unavailable: Snowflake does not answer in time, so the table's columns cannot be read or added.
        issuer_unavailable: The JWT cannot be checked, because its signing key is not yet known and its issuer does not answer.
        source_unavailable: A pull source's brokers or database did not carry the command out. `detail` says why.
        draining: The gateway is shutting down.
        interrupted: The connection or the server ended the request while it waited.
        not_ready: The readiness check failed for a reason other than a shutdown.
        ack_timeout: The commit outlasted `limits.ack_timeout`, or its table is stuck. The rows stay queued.
        needs_redis: The gateway has no Redis, or keeps no journal there.
        offset_mismatch: The batch does not follow its producer's last. Go on from `next_offset`.
        unknown_dead_letter: The letter is gone, or not this key's to see.
        unknown_lane: The table has no such lane.
        not_retained: The offset is outside what the lane holds.
        journal_unavailable: Redis cannot be reached, or did not confirm the write as `redis.wait_for` asks.
        journal_full: The table's share of `redis.max_bytes` is in use.
        retry_memory_full: The memory for idempotency keys, row ids and producers is full of records younger than `redis.min_retry_window`.
        dead_letters_full: Under `on_error=dead_letter`, there is no room to keep the bad rows.
        event_not_kept: A source's events, or rows under `on_error=dead_letter`, can be neither stored nor kept now. `detail` says why.
        ddl_failed: The table could not be created or changed.
        too_many_tables: The table does not exist, and its schema has reached `limits.max_tables`.

    TableList:
      type: object
      description: The tables that a key covers.
      required: [tables, health, warnings]
      additionalProperties: false
      properties:
        tables:
          type: array
          description: In order of name.
          items: {$ref: "#/components/schemas/Table"}
        sources: &pullSources
          type: array
          description: The pull sources whose tables an admin's key covers, in order of name.
          items: {$ref: "#/components/schemas/PullSource"}
        health: {$ref: "#/components/schemas/HealthReport"}
        warnings:
          type: array
          description: The messages of the gateway's own reasons, such as a Redis that evicts keys. Empty unless the key is an admin's.
          items: {type: string}
    Overview:
      type: object
      description: What an operator watches.
      required: [key, access, version, keeps_dead_letters, health, warnings, tables]
      additionalProperties: false
      properties:
        key: {type: string, description: The name of the caller's key.}
        access:
          type: string
          description: Whose dead letters and rows the key may read. With `write`, nobody's.
          enum: [admin, own, write]
          x-enum-varnames: [AccessAdmin, AccessOwn, AccessWrite]
        version: {type: string, description: The gateway's version.}
        keeps_dead_letters: {type: boolean, description: Whether the gateway has Redis for them.}
        health: {$ref: "#/components/schemas/HealthReport"}
        warnings:
          type: array
          description: The messages of the gateway's own reasons.
          items: {type: string}
        tables:
          type: array
          description: In order of name.
          items: {$ref: "#/components/schemas/OverviewTable"}
        sources: *pullSources
    OverviewTable:
      type: object
      description: How one table is doing.
      required: [table, health, retry_window_seconds, lanes]
      additionalProperties: false
      properties:
        table: {type: string, description: The name as a receipt spells it.}
        health: {$ref: "#/components/schemas/HealthReport"}
        retry_window_seconds: {type: integer, format: int64, minimum: 0, description: "How long a retry is recognised now, by its key or its rows' ids. It is less than the settings while retry memory is full."}
        lanes:
          type: array
          description: The table's queues.
          items: {$ref: "#/components/schemas/Lane"}
        dead_letters: {type: integer, format: int64, minimum: 0, description: "How many it has that the key may read. Absent if none are kept, or they cannot be counted now."}
        latest: {$ref: "#/components/schemas/Latest"}
        files: {$ref: "#/components/schemas/FilePipe"}
    Table:
      type: object
      description: A table as the gateway sees it.
      required: [table, full_name, health, retry_window_seconds, unknown_fields, columns, lanes]
      additionalProperties: false
      properties:
        table: {type: string, description: The name as a receipt spells it.}
        full_name: {type: string, description: The name with database and schema.}
        health: {$ref: "#/components/schemas/HealthReport"}
        retry_window_seconds: {type: integer, format: int64, minimum: 0, description: "How long a retry is recognised now, by its key or its rows' ids. It is less than the settings while retry memory is full."}
        unknown_fields:
          type: string
          enum: [reject, ignore, overflow, evolve]
          description: What becomes of a key that no column takes.
        columns:
          type: array
          description: >-
            In the table's order. Empty if the table is gone or Snowflake cannot describe it now,
            and `unknown_fields` then means nothing. The route of one table then gives a problem, unless rows wait in its lanes.
          items: {$ref: "#/components/schemas/Column"}
        lanes:
          type: array
          description: The table's queues. Each feeds one Snowflake channel.
          items: {$ref: "#/components/schemas/Lane"}
        latest: {$ref: "#/components/schemas/Latest"}
        files: {$ref: "#/components/schemas/FilePipe"}
    HealthReport:
      type: object
      description: How a table, a pull source or the gateway is doing. The gateway's state is the worst of its own reasons and of the tables and sources listed.
      required: [state, reasons]
      additionalProperties: false
      properties:
        state: {$ref: "#/components/schemas/HealthState"}
        reasons:
          type: array
          description: The worst first.
          items: {$ref: "#/components/schemas/HealthReason"}
    HealthState:
      type: string
      description: Under `warning` rows land, but someone should look. Under `failing` they do not land, or have lately been lost.
      enum: [healthy, warning, failing]
      x-enum-varnames: [HealthStateHealthy, HealthStateWarning, HealthStateFailing]
    HealthReason:
      type: object
      description: Why something is not healthy.
      required: [code, state, message]
      additionalProperties: false
      properties:
        code: {type: string, description: "A stable name, such as `table_missing` or `rows_refused`. Later versions may add others."}
        state: {$ref: "#/components/schemas/HealthState"}
        message: {type: string, description: "What is wrong, and what to do."}
        lanes:
          type: array
          description: The numbers of the lanes that it is about, if any.
          items: {type: integer, minimum: 0}
    FilePipe:
      type: object
      description: The pipe that loads files from cloud storage. Only a table with a `files` setting has one.
      required: [pipe, state, pending_files, error]
      additionalProperties: false
      properties:
        pipe: {type: string, description: The pipe's name with database and schema.}
        state:
          type: string
          description: >-
            Snowflake's word for it, such as `RUNNING` or `PAUSED`. It is `MISSING` until
            `snowgate apply` has made the pipe, and `UNKNOWN` if Snowflake could not be asked.
        pending_files: {type: integer, format: int64, description: Files that wait to be loaded.}
        notification_channel: {type: string, description: Where the storage must send its events.}
        last_file: {type: string, description: The path of the last file that was loaded.}
        last_loaded_at: {type: string, description: When that file was loaded.}
        error: {type: string, description: What holds the pipe up; empty if nothing.}
    Latest:
      type: object
      description: What this replica knows of the objects that keep a table's latest state. Only a table with that setting has it.
      required: [name, as, state, error]
      additionalProperties: false
      properties:
        name: {type: string, description: The view or table that holds the latest state.}
        as:
          type: string
          enum: [view, dynamic_table, merge, hybrid]
          description: Its form.
        state:
          type: string
          enum: [waiting, working, ready, failed, manual]
          description: "`waiting` is for a first row, and `manual` means that the objects are left to `snowgate apply`."
        error: {type: string, description: What holds it up; empty if nothing.}
    Column:
      type: object
      description: One column of a table.
      required: [name, type, nullable, required, has_default, reserved]
      additionalProperties: false
      properties:
        name: {type: string, description: As Snowflake stores it.}
        type: {type: string, description: As it is written in SQL.}
        nullable: {type: boolean, description: "Whether it takes `null`."}
        required: {type: boolean, description: Whether every row must give it a value.}
        has_default: {type: boolean, description: Whether Snowflake fills it when a row leaves it out.}
        inferred: {type: boolean, description: "Whether the gateway chose its type, so that a value which does not fit goes to a sibling column."}
        sibling_of: {type: string, description: "In a sibling column, the name of the column whose misfits it holds."}
        reserved: {type: boolean, description: "Whether the gateway or Snowflake fills it, so that no row may."}
        format: {type: string, description: "The configured layout or binary encoding, if any."}
        epoch: {type: string, description: "The configured unit of epoch numbers, if any."}
    Lane:
      type: object
      description: One ordered queue of a table.
      required: [lane, channel, lag_rows, lag_seconds, committed_offset, earliest, cursor, latest, refused_rows, skipped_rows, notice, owner, error]
      additionalProperties: false
      properties:
        lane: {type: integer, minimum: 0, description: Its number.}
        channel: {type: string, description: The Snowflake channel that it feeds.}
        lag_rows: {type: integer, format: int64, minimum: 0, description: Rows accepted and not yet committed.}
        lag_seconds: {type: number, format: double, minimum: 0, description: The age of the oldest of them.}
        committed_offset: {type: string, description: The last committed offset token. Empty before the first commit.}
        earliest: {type: integer, format: int64, minimum: 0, description: "The offset before its oldest retained row. An offset counts the rows that the lane has held."}
        cursor: {type: integer, format: int64, minimum: 0, description: "The offset after which it ships."}
        latest: {type: integer, format: int64, minimum: 0, description: "The offset of its last accepted row."}
        refused_rows: {type: integer, format: int64, minimum: 0, description: "Rows that Snowflake refused."}
        last_error_message: {type: string, description: "Snowflake's reason for the last of those, without the row's values. Absent if it gave none."}
        skipped_rows: {type: integer, format: int64, minimum: 0, description: "Rows that resets skipped, or the journal lost."}
        notice: {type: string, description: "The last odd thing that it got over. Empty if there was none."}
        owner: {type: string, description: The instance that ships it. Empty if none does.}
        error: {type: string, description: What holds it up. Empty if nothing does.}
    Producer:
      type: object
      description: Where a producer goes on.
      required: [next_offset]
      additionalProperties: false
      properties:
        next_offset: {type: integer, format: int64, minimum: 0, description: "The `offset` of its next batch."}
    ResetRequest:
      type: object
      description: Where to move a lane.
      required: [to]
      additionalProperties: false
      properties:
        to:
          description: |
            `earliest`, `latest`, an RFC 3339 time, or an offset: a number, its
            digits as a string, or an offset token. An offset inside an entry
            means that entry's start.
          x-go-type: string
          oneOf:
            - {type: string, minLength: 1}
            - {type: integer, format: int64, minimum: 0}
        dry_run: {type: boolean, description: "Only says what would happen."}
    ResetResult:
      type: object
      description: The effect of a reset.
      required: [from, to, repeats, skips, dry_run]
      additionalProperties: false
      properties:
        from: {type: integer, format: int64, minimum: 0, description: "The cursor before."}
        to: {type: integer, format: int64, minimum: 0, description: "The cursor after."}
        repeats: {type: integer, format: int64, minimum: 0, description: "Committed rows that are sent again."}
        skips: {type: integer, format: int64, minimum: 0, description: "Waiting rows that are never sent."}
        dry_run: {type: boolean, description: "Whether the lane was left as it is."}

    PullSourceList:
      type: object
      description: The pull sources that a key covers.
      required: [sources]
      additionalProperties: false
      properties:
        sources: *pullSources
    PullSource:
      type: object
      description: A source that the gateway reads from.
      required: [name, type, health]
      additionalProperties: false
      properties:
        name: {type: string, description: Its key under `sources`.}
        type: {type: string, description: "`kafka`, which has a `group`, or `postgres`, which has a `slot`."}
        health: {$ref: "#/components/schemas/HealthReport"}
        group: {$ref: "#/components/schemas/ConsumerGroup"}
        slot: {$ref: "#/components/schemas/ReplicationSlot"}
    ConsumerGroup:
      type: object
      description: The last that the brokers said of a Kafka source.
      required: [name, partitions, stale]
      additionalProperties: false
      properties:
        name: {type: string, description: The group's name.}
        partitions:
          type: array
          description: By topic and number.
          items: {$ref: "#/components/schemas/Partition"}
        read_at: {type: string, format: date-time, description: When they said it. Absent if they have not answered yet.}
        stale: {type: boolean, description: Whether they have failed to answer since.}
    Partition:
      type: object
      description: A partition of a topic. Each offset is that of the next record, or -1 if it is not known.
      required: [topic, partition, owner, start_offset, end_offset, group_offset, snowflake_offset, lag_records, lag_seconds, error]
      additionalProperties: false
      properties:
        topic: {type: string, description: Its topic.}
        partition: {type: integer, minimum: 0, description: Its number.}
        table: {type: string, description: "The full name of its table. Absent if each record picks its own."}
        owner: {type: string, description: The replica that last reported on it; empty if none has.}
        start_offset: {type: integer, format: int64, description: The oldest that retention has left.}
        end_offset: {type: integer, format: int64, description: "The log's end, or the start of its first open transaction."}
        group_offset: {type: integer, format: int64, description: What the consumer group has committed.}
        snowflake_offset: {type: integer, format: int64, description: What Snowflake has committed.}
        lag_records: {type: integer, format: int64, minimum: 0, description: The offsets from Snowflake's to the end.}
        lag_seconds: {type: number, minimum: 0, description: "The age of the first record among them, by its timestamp."}
        error: {type: string, description: What holds it up; empty if nothing.}
        notices:
          type: array
          description: Those of the last day.
          items: {$ref: "#/components/schemas/PartitionNotice"}
    PartitionNotice:
      type: object
      description: An event that made a partition skip or repeat records, or may have.
      required: [code, message, time]
      additionalProperties: false
      properties:
        code: {type: string, description: "A stable name, such as `records_expired` or `topic_recreated`."}
        message: {type: string, description: "What happened, and how the partition went on."}
        time: {type: string, format: date-time, description: When that was noticed.}
    ReplicationSlot:
      type: object
      description: The slot of a PostgreSQL source. Its figures are empty or 0 while it does not exist.
      required: [name, state, error, owner, end_lsn, confirmed_lsn, lag_bytes, lag_seconds, retained_wal_bytes]
      additionalProperties: false
      properties:
        name: {type: string, description: The slot's name.}
        state: {type: string, description: "What this replica does with it: `starting`, `streaming`, `standby`, `failing` or `lost`."}
        error: {type: string, description: What holds it up; empty if nothing.}
        sql: &upstreamSQL
          type: array
          description: What an administrator must run in PostgreSQL to fix that.
          items: {type: string}
        owner: {type: string, description: The replica that holds it; empty if none does.}
        end_lsn: {type: string, description: How far the server has written.}
        confirmed_lsn: {type: string, description: Snowflake has all that was committed before it.}
        lag_bytes: {type: integer, format: int64, minimum: 0, description: The WAL between those two.}
        lag_seconds: {type: number, minimum: 0, description: The age of the oldest change that was read and is not yet in Snowflake.}
        retained_wal_bytes: {type: integer, format: int64, minimum: 0, description: The WAL that the server keeps for it.}
        max_retained_wal_bytes: {type: integer, format: int64, minimum: 0, description: "The server's `max_slot_wal_keep_size`, if it has one."}
        tables:
          type: array
          description: In order of name. Absent while no replica holds the slot.
          items: {$ref: "#/components/schemas/UpstreamTable"}
    UpstreamTable:
      type: object
      description: A table of a PostgreSQL source.
      required: [table, log, state, snapshot_progress, error]
      additionalProperties: false
      properties:
        table: {type: string, description: Its schema and name.}
        log: {type: string, description: The full name of its log in Snowflake; empty until it has one.}
        state: {type: string, description: "`snapshot` until it is copied, then `streaming`; or `failing`."}
        snapshot_progress: {type: number, minimum: 0, description: "The share of it that is copied, up to 1."}
        error: {type: string, description: What holds it up; empty if nothing.}
        sql: *upstreamSQL
    SourceResetRequest:
      type: object
      description: Where to move partitions. It has either `to` or `moves`.
      additionalProperties: false
      properties:
        to:
          description: "`earliest`, `latest`, an RFC 3339 time, or an offset."
          x-go-type: string
          oneOf:
            - {type: string, minLength: 1}
            - {type: integer, format: int64, minimum: 0}
        topic: {type: string, description: Moves only this topic.}
        partition: {type: integer, minimum: 0, description: Moves only the partitions with this number.}
        moves:
          type: array
          description: Those of a dry run. A partition that has passed the end of its move forward is left where it is.
          items: {$ref: "#/components/schemas/PartitionMove"}
        dry_run: {type: boolean, description: Only says what would happen.}
    SourceResetResult:
      type: object
      description: The effect of a source's reset.
      required: [moves, pending]
      additionalProperties: false
      properties:
        moves:
          type: array
          description: By topic and number.
          items: {$ref: "#/components/schemas/PartitionMove"}
        pending: {type: boolean, description: "The reset is stored, and some partition's owner has yet to follow it."}
    PartitionMove:
      type: object
      description: The reset of one partition. It counts offsets, which include transaction markers and compacted records.
      required: [topic, partition, from, to, repeats, skips]
      additionalProperties: false
      properties:
        topic: {type: string, description: Its topic.}
        partition: {type: integer, minimum: 0, description: Its number.}
        from: {type: integer, format: int64, minimum: 0, description: Snowflake's offset before.}
        to: {type: integer, format: int64, minimum: 0, description: Both offsets after.}
        repeats: {type: integer, format: int64, minimum: 0, description: Records that land again.}
        skips: {type: integer, format: int64, minimum: 0, description: Records that never land.}
    SnapshotRequest:
      type: object
      description: What to copy again.
      required: [table]
      additionalProperties: false
      properties:
        table: {type: string, minLength: 1, description: "Its name in PostgreSQL, with the schema unless no other table has that name."}
    SnapshotResult:
      type: object
      description: The snapshots that were asked for.
      required: [tables, new_slot]
      additionalProperties: false
      properties:
        tables:
          type: array
          description: Their schemas and names.
          items: {type: string}
        new_slot: {type: boolean, description: "The slot was lost, so every table is copied."}

    TailScope:
      type: object
      description: The first event of a tail, which comes again when it changes.
      required: [table, all_replicas]
      additionalProperties: false
      properties:
        table: {type: string, description: The name as a receipt spells it.}
        all_replicas: {type: boolean, description: Whether the rows of other replicas are shown too.}
        notice: {type: string, description: Why they are not.}
    TailRow:
      type: object
      description: A row of a tail's sample.
      required: [received_at, origin, batch_id, index, verdict, row]
      additionalProperties: false
      properties:
        received_at: {type: string, format: date-time, description: When its batch came.}
        origin: {type: string, description: The key or source that it came through.}
        batch_id: {type: string, description: That of its receipt.}
        index: {type: integer, minimum: 0, description: "Its place in the request, from 0."}
        verdict: {$ref: "#/components/schemas/TailVerdict"}
        code: {$ref: "#/components/schemas/RowCode"}
        column: {type: string, description: "The column that it was rejected for, if any."}
        message: {type: string, description: Why it was rejected.}
        dead_letter_id: {type: string, description: "Its dead letter, if one was kept."}
        row: {type: string, description: "Its text as it was sent, masked."}
        truncated: {type: boolean, description: The text is only its first 4 KiB.}
        withheld: {type: string, description: "Why its text is not shown, such as a masking policy in Snowflake."}
    TailVerdict:
      type: string
      description: What became of a row.
      enum: [accepted, rejected]
      x-enum-varnames: [TailVerdictAccepted, TailVerdictRejected]
    TailSkipped:
      type: object
      description: The rows that a tail's sample has left out since the last such event.
      required: [accepted, rejected]
      additionalProperties: false
      properties:
        accepted: {type: integer, minimum: 0, description: The accepted ones.}
        rejected: {type: integer, minimum: 0, description: The rejected ones.}
    TailEnd:
      type: object
      description: Why the gateway has ended a tail. After a 503, connect again.
      required: [status, code, detail]
      additionalProperties: false
      properties:
        status: {type: integer, description: What a new request would get.}
        code: {$ref: "#/components/schemas/ProblemCode"}
        detail: {type: string, description: For people.}
    DeadLetterList:
      type: object
      description: A page of dead letters.
      required: [items, total, next_cursor, reasons, dropped]
      additionalProperties: false
      properties:
        items:
          type: array
          description: Oldest first.
          items: {$ref: "#/components/schemas/DeadLetter"}
        total: {type: integer, format: int64, minimum: 0, description: "The letters that the filters pick, on all pages."}
        next_cursor: {type: string, nullable: true, description: "The `cursor` of the next page; null on the last."}
        reasons:
          type: array
          description: The total by kind, the most frequent first.
          items: {$ref: "#/components/schemas/DeadLetterCount"}
        dropped: {$ref: "#/components/schemas/DroppedCounts"}
    DeadLetter:
      type: object
      description: A row that did not reach its table.
      required: [id, received_at, origin, batch_id, code, column, message, suspect, row]
      additionalProperties: false
      properties:
        id: {type: string, description: "Names the letter."}
        received_at: {type: string, format: date-time, description: "When the row's batch arrived."}
        origin: {type: string, description: "The key or source that it came through."}
        batch_id: {type: string, description: "That batch."}
        code: {type: string, description: "A row code; `snowflake_refused` for a refused row or a suspect in which the gateway finds no error; or `column_gone` for a suspect that is in the table, perhaps without the value of `column`."}
        column: {type: string, description: "The column or key at fault. Empty if there is none."}
        message: {type: string, description: "The latest reason, for people."}
        suspect: {type: boolean, description: "Whether the row may be in the table after all."}
        row: {type: string, description: "The text as sent, or in canonical form if the row had been accepted."}
        row_base64: {type: string, format: byte, description: "The exact bytes, if they are not valid UTF-8."}
        original_row: {type: string, description: "The first text, if an earlier version replaced it with a fix that failed."}
        original_row_base64: {type: string, format: byte, description: "Its exact bytes, if they are not valid UTF-8."}
    DeadLetterCount:
      type: object
      description: How many letters there are of one kind.
      required: [origin, code, column, suspect, count]
      additionalProperties: false
      properties:
        origin: {type: string, description: "Their key or source."}
        code: {type: string, description: "As in a dead letter."}
        column: {type: string, description: "Their column. Empty if they have none, or the table has over 1,000 kinds."}
        suspect: {type: boolean, description: "Whether they are suspects."}
        count: {type: integer, format: int64, minimum: 0, description: "How many."}
    DroppedCounts:
      type: object
      description: The table's letters that are gone without a replay. All 0 unless the key is an admin's.
      required: [full, expired, discarded]
      additionalProperties: false
      properties:
        full: {type: integer, format: int64, minimum: 0, description: "Never kept, for want of room."}
        expired: {type: integer, format: int64, minimum: 0, description: "Older than `redis.dead_letters.retention`."}
        discarded: {type: integer, format: int64, minimum: 0, description: "Discarded by a caller."}
    Selection:
      type: object
      description: Exactly one of `all`, `ids`, `id` with `row`, or a filter that has `code` or `batch_id`.
      additionalProperties: false
      properties:
        all: {type: boolean, enum: [true], description: "Every letter that is not a suspect."}
        code: {type: string, minLength: 1, description: "The letters with this code. Suspects count only with `suspect`, or the code `snowflake_refused`."}
        batch_id: {type: string, minLength: 1, description: "The letters of this batch. Suspects count as for `code`."}
        column: {type: string, minLength: 1, description: "Narrows the filter."}
        origin: {type: string, minLength: 1, description: "Narrows the filter."}
        suspect: {type: boolean, description: "With a filter, picks only suspects, or none of them."}
        ids: {type: array, minItems: 1, maxItems: 100000, items: {type: string}, description: "These letters, suspects too. Those that are gone are passed over."}
        id: {type: string, minLength: 1, description: "The letter that `row` fixes. A 404 if it is gone."}
        row: {type: string, minLength: 1, description: "The JSON text to replay in place of that letter's row. If it fails, the letter stays as it was."}
    ReplayResult:
      type: object
      description: The result of a replay.
      required: [replayed, failed, duplicates, filtered, errors]
      additionalProperties: false
      properties:
        replayed: {type: integer, format: int64, minimum: 0, description: "Letters whose rows were accepted."}
        failed: {type: integer, format: int64, minimum: 0, description: "Letters that stay."}
        duplicates: {type: integer, format: int64, minimum: 0, description: "Letters that are gone because a row with their `dedupe_by` id was accepted already."}
        filtered: {type: integer, format: int64, minimum: 0, description: "Letters that are gone because `drop_if` takes their rows."}
        errors:
          type: array
          description: The first 100 that failed.
          items: {$ref: "#/components/schemas/ReplayError"}
    ReplayError:
      type: object
      description: Why a letter's row still fails.
      required: [id, code, message]
      additionalProperties: false
      properties:
        id: {type: string, description: "The letter."}
        code: {$ref: "#/components/schemas/RowCode"}
        column: {type: string, description: "The column or key at fault, if there is one."}
        message: {type: string, minLength: 1, description: "The reason, for people."}
    DiscardResult:
      type: object
      description: The result of a discard.
      required: [discarded]
      additionalProperties: false
      properties:
        discarded: {type: integer, format: int64, minimum: 0, description: "The letters that are gone."}

    Health:
      type: object
      description: The reply to a check that passed.
      required: [status]
      additionalProperties: false
      properties:
        status: {type: string, enum: [ok], description: Always the same.}
