package main

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leanMemory is above all that decoding holds on to.
	leanMemory = 72 << 20
	// checkEvery is the number of records between two looks at the heap.
	checkEvery = 1024
)

// memory keeps garbage from doubling the heap. Its limit rises with the open messages, or the collector would never rest.
type memory struct{ records int }

// limit sets the first limit, and returns what restores the one before.
func (m *memory) limit() (restore func()) {
	before := debug.SetMemoryLimit(leanMemory)
	return func() { debug.SetMemoryLimit(before) }
}

func (m *memory) afterRecord() {
	if m.records++; m.records%checkEvery == 0 {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetMemoryLimit(max(leanMemory, int64(live[0].Value.Uint64())*3/2))
	}
}
