package status

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/snowgate/snowgate/internal/backoff"
	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/problem"
	"github.com/snowgate/snowgate/internal/quarantine"
	"github.com/snowgate/snowgate/internal/schema"
	"github.com/snowgate/snowgate/internal/shipper"
	"github.com/snowgate/snowgate/internal/table"
)

const (
	syncInterval = time.Second
	lastSyncWait = 500 * time.Millisecond // that a stop gives the last changes
)

// allRejected is the detail of a batch that got a receipt, and stored no row. That of
// any other failed batch is the code of its refusal.
const allRejected = "all_rejected"

type (
	incidentSet map[journal.IncidentKey]journal.Incident
	changeSet   map[journal.IncidentKey]journal.IncidentChange
)

// Incidents remembers what has lately gone wrong with each table, where the journal
// shows no trace of it. The kind of an incident is the Code of the reason that it
// gives. It is safe for concurrent use, and only Run waits.
type Incidents struct {
	schemas *schema.Cache
	journal journal.TableReader

	mu       sync.Mutex
	expected []table.Name
	traffic  map[table.Name]*traffic // of the tables that took rows here, so the journal holds as many
	refusals traffic                 // of all tables
	synced   incidentSet             // of all replicas
	syncing  changeSet               // on their way to the store, or to be sent again
	unsynced changeSet
}

// NewIncidents returns an empty record.
func NewIncidents(schemas *schema.Cache, journal journal.TableReader) *Incidents {
	return &Incidents{schemas: schemas, journal: journal, traffic: map[table.Name]*traffic{}, unsynced: changeSet{}}
}

// Expect names the tables that the settings name, which count even if they do not exist.
func (in *Incidents) Expect(names []table.Name) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.expected = names
}

func (in *Incidents) expectedTables() []table.Name {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.expected
}

// Add notes that something has just happened to n rows or letters of a table. The
// caller must know that the table exists, or did.
func (in *Incidents) Add(name table.Name, kind Code, n int64) { in.add(name, kind, n, "") }

func (in *Incidents) add(name table.Name, kind Code, n int64, detail string) {
	if n <= 0 {
		return
	}
	key := journal.IncidentKey{Table: name, Kind: string(kind)}
	in.mu.Lock()
	defer in.mu.Unlock()
	change := in.unsynced[key]
	if time.Since(change.Added.At) > lossWarnsFor { // Without a store, nothing else forgets it.
		change.Added.Count = 0
	}
	change.Added = journal.Incident{Count: change.Added.Count + n, At: time.Now(), Detail: detail}
	in.unsynced[key] = change
}

// LettersExpired notes that dead letters were deleted for their age.
func (in *Incidents) LettersExpired(name table.Name, letters int) {
	in.Add(name, LettersExpired, int64(letters))
}

// BatchStored notes the verdicts of a batch. One row that is not rejected ends the
// table's run of failed batches.
func (in *Incidents) BatchStored(name table.Name, v *journal.Verdicts) {
	if v.Sent() == 0 {
		return
	}
	if v.AllRejected() {
		in.add(name, BatchesFailing, 1, allRejected)
	}
	now := time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	t := in.traffic[name]
	if !v.AllRejected() {
		in.unsynced[journal.IncidentKey{Table: name, Kind: string(BatchesFailing)}] = journal.IncidentChange{EndedAt: now}
		if t == nil {
			t = new(traffic)
			in.traffic[name] = t
		}
	}
	if t != nil {
		t.add(now, counts{sent: int64(v.Sent()), rejected: int64(v.Rejected)})
	}
}

// BatchRefused notes the error that refused a batch. Producers choose the names, so all
// those that the gateway does not know share one incident.
func (in *Incidents) BatchRefused(name table.Name, err error) {
	code := codeOf(err)
	in.countBackpressure(code)
	switch {
	case slices.Contains([]problem.Code{problem.RateLimited, problem.Overloaded, problem.Draining, problem.Interrupted}, code):
		// These are about the key, the replica or the connection.
	case in.knows(name):
		in.add(name, BatchesFailing, 1, string(code))
	default:
		in.add(table.Name{}, UnknownTables, 1, string(code)+" "+name.String())
	}
}

// BodyRefused notes the error that refused a request to the source of a table before its
// sender could be verified. Anyone can cause one, so it is not a failed batch.
func (in *Incidents) BodyRefused(name table.Name, err error) {
	code := codeOf(err)
	in.countBackpressure(code)
	if code == problem.BodyTooLarge || code == problem.UnsupportedEncoding { // A retry fails too.
		in.add(name, BodiesRefused, 1, string(code))
	}
}

func codeOf(err error) problem.Code {
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return refusal.Code
	}
	return problem.InternalError
}

// countBackpressure counts a refusal for want of room, of Redis or of Snowflake.
func (in *Incidents) countBackpressure(code problem.Code) {
	codes := []problem.Code{
		problem.Overloaded, problem.LaneLagging, problem.JournalFull, problem.RetryMemoryFull,
		problem.SnowflakeDown, problem.DDLFailed, problem.JournalDown,
	}
	if !slices.Contains(codes, code) {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	in.refusals.add(now, counts{refused: 1, refusedAs: code, refusedAt: now})
}

func (in *Incidents) trafficOf(name table.Name) traffic {
	in.mu.Lock()
	defer in.mu.Unlock()
	if t := in.traffic[name]; t != nil {
		return *t
	}
	return traffic{}
}

func (in *Incidents) recentRefusals() traffic {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.refusals
}

// knows reports whether a table exists, has existed, or is named by the settings.
func (in *Incidents) knows(name table.Name) bool {
	key := journal.IncidentKey{Table: name, Kind: string(BatchesFailing)}
	in.mu.Lock()
	known := in.traffic[name] != nil || in.get(key).Count > 0 || slices.Contains(in.expected, name)
	in.mu.Unlock()
	return known || in.schemas.Peek(name) != nil || in.schemas.WasListed(name) || slices.Contains(in.journal.Tables(), name)
}

// get is called with in.mu held.
func (in *Incidents) get(key journal.IncidentKey) journal.Incident {
	return in.unsynced[key].Apply(in.syncing[key].Apply(in.synced[key]))
}

// all returns the incidents by table and kind.
func (in *Incidents) all() map[table.Name]map[Code]journal.Incident {
	in.mu.Lock()
	defer in.mu.Unlock()
	byTable := map[table.Name]map[Code]journal.Incident{}
	for key, incident := range in.unsynced.apply(in.syncing.apply(in.synced)) {
		if byTable[key.Table] == nil {
			byTable[key.Table] = map[Code]journal.Incident{}
		}
		byTable[key.Table][Code(key.Kind)] = incident
	}
	return byTable
}

// apply returns a changed copy of incidents, without those that are past remembering.
func (changes changeSet) apply(incidents incidentSet) incidentSet {
	changed := incidentSet{}
	maps.Copy(changed, incidents)
	for key, change := range changes {
		changed[key] = change.Apply(changed[key])
	}
	maps.DeleteFunc(changed, func(_ journal.IncidentKey, i journal.Incident) bool { return time.Since(i.At) > lossWarnsFor })
	return changed
}

// Run exchanges incidents with the other replicas until ctx ends.
func (in *Incidents) Run(ctx context.Context, store journal.IncidentStore) {
	in.sync(ctx, store)
	for backoff.Sleep(ctx, syncInterval) == nil {
		in.sync(ctx, store)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSyncWait)
	defer cancel()
	in.sync(ctx, store)
}

func (in *Incidents) sync(ctx context.Context, store journal.IncidentStore) {
	in.mu.Lock()
	if len(in.syncing) == 0 {
		in.syncing = in.unsynced
		in.unsynced = changeSet{}
	}
	changes := in.syncing
	in.mu.Unlock()
	synced, err := store.SyncIncidents(ctx, changes, time.Now().Add(-lossWarnsFor))
	if err != nil {
		return // The journal's probe reports an outage.
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.synced = synced
	in.syncing = nil
}

// Observe returns an observer that passes all on to next, and notes the shippers'
// counts of rows that did not reach their table.
func (in *Incidents) Observe(next shipper.Observer) shipper.Observer {
	return shipperObserver{Observer: next, incidents: in}
}

type shipperObserver struct {
	shipper.Observer
	incidents *Incidents
}

func (o shipperObserver) Counted(name table.Name, counter shipper.Counter, n int64) {
	o.Observer.Counted(name, counter, n)
	switch counter {
	case shipper.RowsWithdrawn:
		o.incidents.Add(name, RowsWithdrawn, n)
	case shipper.RowsIncomplete:
		o.incidents.Add(name, RowsIncomplete, n)
	case shipper.SuspectsLost:
		o.incidents.Add(name, LettersNotKept, n)
	}
}

// ObserveQuarantine is Observe for the rows that go to quarantines.
func (in *Incidents) ObserveQuarantine(next quarantine.Observer) quarantine.Observer {
	return quarantineObserver{next: next, incidents: in}
}

type quarantineObserver struct {
	next      quarantine.Observer
	incidents *Incidents
}

func (o quarantineObserver) Quarantined(name table.Name, n int) {
	o.next.Quarantined(name, n)
	o.incidents.add(name, RowsQuarantined, int64(n), name.Quarantine().Relative(o.incidents.schemas.Scope()))
}
