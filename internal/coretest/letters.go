package coretest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/snowgate/snowgate/internal/journal"
	"github.com/snowgate/snowgate/internal/journal/memory"
	"github.com/snowgate/snowgate/internal/table"
)

// Letters are dead letters beside the memory journal, with room for three.
type Letters struct {
	journal.DeadLetters
	mu      sync.Mutex
	letters []journal.Letter
}

// Install is a set-up for Run.
func (l *Letters) Install(r *Rig) {
	lanes := memory.New(r.Budget, "test")
	lanes.KeepLetters(l)
	r.Options.Journal = lanes
	r.Options.Letters = l
	r.TableSettings.DeadLetters = true
}

// Add implements journal.DeadLetters.
func (l *Letters) Add(_ context.Context, _ table.Name, letters []journal.Letter, _ bool) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.letters)+len(letters) > 3 {
		return false, nil
	}
	l.letters = append(l.letters, letters...)
	return true, nil
}

// Remove implements journal.DeadLetters.
func (l *Letters) Remove(_ context.Context, _ table.Name, ids []string, _ bool) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.letters = slices.DeleteFunc(l.letters, func(kept journal.Letter) bool { return slices.Contains(ids, kept.ID) })
	return len(ids), nil
}

// Lines gives each letter's row, its code, and whether it is a suspect.
func (l *Letters) Lines() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kept := range l.letters {
		lines = append(lines, fmt.Sprint(string(kept.Row), " ", kept.Reason.Code, " ", kept.Suspect))
	}
	return lines
}

// All returns the letters.
func (l *Letters) All() []journal.Letter {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.letters)
}

// OnlyRecords counts the letters that would move to the quarantine when they expire.
func (l *Letters) OnlyRecords() (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kept := range l.letters {
		if !kept.HasOtherRecord {
			n++
		}
	}
	return n
}
