overlay: 1.0.0
info: {title: Go spellings of the contract, version: "1"}
actions:
  # An optional field is a pointer only where its zero value means something.
  - target: $.components.schemas.RowError.properties['line','column','dead_letter_id']
    update: &plain {x-go-type-skip-optional-pointer: true}
  - target: $.components.schemas.Receipt.properties.status_url
    update: *plain
  - target: $.components.schemas.ReplayError.properties.column
    update: *plain
  - target: $.components.schemas.Problem.properties['line','column']
    update: *plain
  - target: $.components.schemas.Column.properties['format','epoch']
    update: *plain
  - target: $.components.schemas.DeadLetter.properties['row_base64','original_row','original_row_base64']
    update: *plain
  - target: $.components.schemas.FilePipe.properties['notification_channel','last_file','last_loaded_at']
    update: *plain
  - target: $.components.schemas.ResetRequest.properties.dry_run
    update: *plain
  # An empty column or origin must reach the gateway, which refuses it. Left
  # out, it would widen a discard.
  - target: $.components.schemas.Selection.properties['all','code','id','row']
    update: *plain
  - target: $.components.schemas.Selection.properties.all
    update: {x-go-type: bool}
  - target: $.components.schemas.Selection.properties.ids
    update: {x-go-name: IDs}
  - target: $.components.schemas.Row
    update: {x-go-type: "map[string]any"}
  # HTTPResponse has the headers. Parsed ones would double the code, and make an
  # error of a reply whose Retry-After a proxy gave as a date.
  - target: $.paths.*.*.responses.*.headers
    remove: true
  - target: $.components.responses.*.headers
    remove: true
