package router

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/snowgate/snowgate/ingest"
	"github.com/snowgate/snowgate/internal/provision"
	"github.com/snowgate/snowgate/internal/row"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/source"
	"github.com/snowgate/snowgate/internal/status"
	"github.com/snowgate/snowgate/internal/table"
)

// A placement gives the events of one request their rows in Segment's warehouse layout. Each
// event has a standard table. If that is TRACKS, it may also have a table that is named after
// it. An event that cannot have its table is kept whole in TRACKS.
type placement struct {
	*Router
	settings *schema.Settings
	placer   source.Placer
	tracks   table.Name

	routed []Event
	named  []namedEvent
	tables map[table.Name]*eventTable
	names  []table.Name           // of those tables that the settings allow, in order
	rules  map[string]*tableRules // by their text
	denied int64                  // events that cannot have their table
}

// A namedEvent is a row for the table of an event's name, which it may yet be denied.
type namedEvent struct {
	Event
	inTracks  ingest.Event // under that table's masks
	isDropped bool         // by that table's filters
}

// An eventTable is the table of one event's name.
type eventTable struct {
	settings schema.TableSettings
	wanted   bool // by an event that passes its filters
	state    provision.EventTableState
	*tableRules
}

// tableRules have one checker for a table's filters, and one for its masks.
// Either is nil if it has none.
type tableRules struct{ filters, masks *row.Checker }

// IngestWarehouse is Ingest for b.Events, which placer sends to tracks and the tables beside it.
func (r *Router) IngestWarehouse(ctx context.Context, b *Request, tracks table.Name, placer source.Placer) (*ingest.Receipt, error) {
	settings := r.opts.Schemas.Settings()
	p := &placement{Router: r, settings: settings, placer: placer, tracks: tracks, tables: map[table.Name]*eventTable{}, rules: map[string]*tableRules{}}
	p.place(b.Events)
	var preparing sync.WaitGroup
	defer preparing.Wait()
	if len(p.named) > 0 && r.opts.Schemas.Peek(tracks) == nil {
		preparing.Go(func() { r.prepareTracks(ctx, b.Origin, tracks, p.named) })
	}
	listErr := p.pickTables(ctx)
	p.routeNamed()
	// A table's rows stay in the order of their events, which breaks ties between them.
	sortByIndex(p.routed)

	b.Events, b.Routed = nil, p.routed
	q := r.newRouting(b)
	if err := q.split(); err != nil {
		return nil, err
	}
	for _, part := range q.parts {
		part.batch.Part.NeedsLayout = true
		if t := p.tables[part.table]; t != nil {
			part.batch.Part.EventTable = &ingest.EventTable{Settings: t.settings, IsNew: t.state == provision.EventTableNew}
			part.mayLackTable = t.state != provision.EventTableExists
			if t.state == provision.EventTableUnknown {
				part.err = listErr
			}
		}
	}
	receipt, err := q.ingest(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range q.parts {
		p.denied += int64(len(part.diverted))
	}
	r.opts.Incidents.Add(tracks, status.EventsWithoutTable, p.denied)
	return receipt, nil
}

// prepareTracks creates TRACKS while the events' own tables are made. Its rows wait for those,
// and a sender may not wait for one after the other. A failure shows again with the rows.
func (r *Router) prepareTracks(ctx context.Context, origin string, tracks table.Name, named []namedEvent) {
	if _, err := r.opts.Schemas.Get(ctx, origin, tracks); !errors.Is(err, schema.ErrNoTable) {
		return
	}
	reservation := r.opts.Budget.Reserve(tracks)
	defer reservation.Release()
	batch := &ingest.Batch{Table: tracks, Origin: origin, Body: reservation.Buffer()}
	for i := range named {
		batch.Events = append(batch.Events, named[i].inTracks)
	}
	if checked, err := r.opts.Gateway.Check(ctx, batch); err == nil {
		checked.Free()
	}
}

func (p *placement) inSchema(name string) table.Name {
	return table.Name{Database: p.tracks.Database, Schema: p.tracks.Schema, Table: name}
}

func (p *placement) place(events []ingest.Event) {
	tracksRules := p.rulesOf(p.settings.Table(p.tracks))
	for i, event := range events {
		standard, own := p.placer.Place(event.Row)
		e := Event{Event: event, Table: p.inSchema(standard), Index: i}
		switch {
		case e.Table != p.tracks:
			e.Fallback = &Event{Event: p.whole(event), Table: p.tracks}
			p.routed = append(p.routed, e)
		case tracksRules.drops(event):
			p.routed = append(p.routed, e)
		case own == "":
			e.Event = p.whole(event)
			p.routed = append(p.routed, e)
		default:
			p.placeNamed(e, p.inSchema(own))
		}
	}
}

// placeNamed lets TRACKS see no more of an event than its own table does.
func (p *placement) placeNamed(e Event, own table.Name) {
	t := p.tableOf(own)
	e.Table = own
	named := namedEvent{Event: e, inTracks: e.Event, isDropped: t.drops(e.Event)}
	if t.masks != nil {
		named.inTracks.MaskAndFilter(t.masks)
	}
	t.wanted = t.wanted || !named.isDropped
	p.named = append(p.named, named)
}

func (p *placement) tableOf(name table.Name) *eventTable {
	if t := p.tables[name]; t != nil {
		return t
	}
	settings, allowed := p.settings.EventTable(name)
	t := &eventTable{settings: settings, state: provision.EventTableTaken, tableRules: p.rulesOf(settings)}
	if allowed {
		p.names = append(p.names, name)
	}
	p.tables[name] = t
	return t
}

// rulesOf shares equal rules among tables, since a sender can name any number of them.
func (p *placement) rulesOf(s schema.TableSettings) *tableRules {
	rules := s.Rules
	key := fmt.Sprintf("%#v %#v", rules.DropIf, rules.Columns)
	if known := p.rules[key]; known != nil {
		return known
	}
	made := &tableRules{}
	if len(rules.DropIf) > 0 {
		made.filters = row.NewChecker(nil, row.Rules{DropIf: rules.DropIf})
	}
	rules.DropIf = nil
	if len(rules.Columns) > 0 {
		made.masks = row.NewChecker(s.Template, rules)
	}
	p.rules[key] = made
	return made
}

func (s *tableRules) drops(e ingest.Event) bool {
	return s.filters != nil && !e.MaskAndFilter(s.filters)
}

func (p *placement) whole(e ingest.Event) ingest.Event {
	e.Row = p.placer.Whole(e.Row)
	return e
}

// pickTables sets the states of the allowed tables. Its error is for those that stay unknown.
func (p *placement) pickTables(ctx context.Context) error {
	if len(p.names) == 0 {
		return nil
	}
	states, err := p.opts.EventTables.Pick(ctx, p.tracks.Scope(), p.names, p.limitFor)
	for _, name := range p.names {
		t := p.tables[name]
		t.state = states[name]
		if t.state == provision.EventTableUnknown && p.journalHasEventTable(ctx, name) {
			t.state = provision.EventTableExists
		}
	}
	return err
}

// limitFor leaves no room under the cap for a table that is not to be made.
func (p *placement) limitFor(name table.Name) int {
	if t := p.tables[name]; t.wanted && t.settings.Create {
		return t.settings.MaxEventTables
	}
	return 0
}

// journalHasEventTable lets a replica that starts while Snowflake is down go by the journal.
func (p *placement) journalHasEventTable(ctx context.Context, name table.Name) bool {
	if p.durable == nil || ctx.Err() != nil {
		return false
	}
	columns, err := p.durable.Schema(ctx, name)
	return err == nil && p.settings.TableWith(name, columns).MaxEventTables > 0
}

// routeNamed follows pickTables. If an event's name belongs to an unrelated table, that
// table's filters were not written for it, and do not drop it.
func (p *placement) routeNamed() {
	for i := range p.named {
		e := p.named[i]
		state := p.tables[e.Table].state
		inTracks := Event{Event: e.inTracks, Table: p.tracks, Index: e.Index}
		if e.isDropped && state != provision.EventTableTaken {
			p.routed = append(p.routed, inTracks)
			continue
		}
		whole := Event{Event: p.whole(e.inTracks), Table: p.tracks, Index: e.Index}
		if state == provision.EventTableDenied || state == provision.EventTableTaken {
			p.denied++
			p.routed = append(p.routed, whole)
			continue
		}
		e.Fallback = &whole
		p.routed = append(p.routed, e.Event, inTracks)
	}
}

// lacksEventTable reports whether a part is for the table of an event's name, and none is
// known. Its sender may give up before there is one, so TRACKS keeps those events whole.
func (q *routing) lacksEventTable(p *part) bool {
	return p.mayLackTable && q.opts.Schemas.Peek(p.table) == nil
}
