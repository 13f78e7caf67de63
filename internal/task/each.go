package task

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// QuickWork is the delay for Each if its calls seldom wait. It is longer than a busy
// machine takes for them, and short beside any wait for Snowflake.
const QuickWork = 20 * time.Millisecond

// Each calls f for all items, and returns when those calls have. They start in order on the
// caller's goroutine. Those that have not started after delay get a goroutine each, so quick
// work costs none, and a call that waits holds up no other. A panic is passed to the caller.
func Each[T any](items []T, delay time.Duration, f func(T)) {
	var (
		started  atomic.Int64
		running  sync.WaitGroup
		panicked atomic.Pointer[any]
	)
	run := func(item T) {
		defer running.Done()
		defer func() {
			if value := recover(); value != nil {
				panicked.Store(new(withStack(value)))
			}
		}()
		f(item)
	}
	startRest := func(start func(T)) {
		for n := started.Add(1); n <= int64(len(items)); n = started.Add(1) {
			start(items[n-1])
		}
	}
	running.Add(len(items))
	timer := time.AfterFunc(delay, func() { startRest(func(item T) { go withLargeStack(run, item) }) })
	startRest(run)
	timer.Stop()
	running.Wait()
	if value := panicked.Load(); value != nil {
		panic(*value)
	}
}

// withLargeStack calls f on a stack that has grown already. A new goroutine's is small, and
// each time that it doubles in the middle of deep calls, all their frames must be adjusted.
// In the router's BenchmarkTables/redis/10, that takes about 11% of the CPU, and 4% with this.
func withLargeStack[T any](f func(T), item T) {
	growStack(0)
	f(item)
}

//go:noinline
func growStack(i int) byte {
	var frame [12 << 10]byte
	return frame[i]
}

// withStack lets a runtime error keep the stack that it happened on.
func withStack(value any) any {
	if err, ok := value.(runtime.Error); ok {
		return runtimeError(fmt.Sprintf("%v\n%s", err, debug.Stack()))
	}
	return value
}

type runtimeError string

func (e runtimeError) Error() string { return string(e) }
func (runtimeError) RuntimeError()   {}
