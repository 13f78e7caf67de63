package status

import (
	"cmp"
	"strings"
	"time"

	"github.com/snowgate/snowgate/internal/journal"
)

// gatewayFacts are what the gateway's health is decided from.
type gatewayFacts struct {
	now     time.Time
	tables  []Table
	sources []Source

	notReady   error
	refusals   traffic
	risks      []string // ways in which Redis is set up to lose data
	listErr    error
	lettersErr error

	// unknown is the batches for tables that the gateway does not know. Its Detail is
	// the code of the last one's refusal, and then its table if the caller may see that.
	unknown journal.Incident
}

// health has the gateway's own reasons, and the worst state of those, the tables and the sources.
func (f *gatewayFacts) health() Health {
	var reasons []Reason
	if f.notReady != nil {
		reasons = newReason(NotReady, Failing, "this replica is not ready: %s", publicMessage(f.notReady))
	}
	reasons = append(reasons, f.backpressure()...)
	for _, risk := range f.risks {
		reasons = append(reasons, Reason{Code: RedisAtRisk, State: Warning, Message: risk})
	}
	if f.listErr != nil {
		reasons = append(reasons, newReason(TablesUnlisted, Warning, "Snowflake does not list the tables now, so only those in use are shown; `snowgate doctor` finds the cause")...)
	}
	if f.lettersErr != nil {
		reasons = append(reasons, newReason(LettersUnreadable, Warning, "the dead letters cannot be counted: %s", publicMessage(f.lettersErr))...)
	}
	if f.unknown.Count >= warningRun {
		code, name, _ := strings.Cut(f.unknown.Detail, " ")
		reasons = append(reasons, newReason(UnknownTables, stateByAge(f.now, f.unknown.At, 0, batchesWarnFor),
			"at %s rows for %s were refused as %s; correct the URL or the routed value that names it, or see to the table", formatTime(f.unknown.At), cmp.Or(name, "another key's table"), code)...)
	}

	tables := make([]Health, len(f.tables))
	for i := range f.tables {
		tables[i] = f.tables[i].Health
	}
	return OfGateway(reasons, tables, f.sources...)
}

func (f *gatewayFacts) backpressure() []Reason {
	recent := f.refusals.sum(f.now, 0, lastingMinutes)
	if recent.refused == 0 {
		return nil
	}
	// These minutes count back from the last refusal, or a burst would seem to have lasted.
	if earlier := f.refusals.sum(recent.refusedAt, lastingMinutes, 2*lastingMinutes); earlier.refused == 0 {
		return nil
	}
	return newReason(Backpressure, Warning, "producers keep getting a 503 from this replica, lately as %s; the reply and the log say what to do", recent.refusedAs)
}
