package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
)

// adoptOrphans mends a salvaged store that lost definitions or counters, before the catalog loads. Messages
// with no queue would be out of reach, and then turn up in whichever new queue got their number.
func (e *Engine) adoptOrphans(now time.Time) error {
	if !e.store.Restored() {
		return nil
	}
	if _, found := e.store.Value(keyCounters); !found {
		e.config.Logger.Warn("the salvaged store had lost its GUID", "guid", e.id.String())
	}
	orphans := map[uint32]bool{} // whether each has transactional messages
	for _, list := range e.store.Lists() {
		number := uint32(list.ID() >> laneBits)
		entry, _ := first(list)
		orphans[number] = orphans[number] || entry.Flags&flagTransactional != 0
	}
	defined := map[uint32]bool{}
	for key, value := range e.store.Values(prefixBox) { // a queue comes before its subqueues
		var d definition
		if json.Unmarshal(value, &d) != nil {
			return damagedValue(key)
		}
		if _, known := orphans[d.Parent]; d.Parent != 0 && !defined[d.Parent] && !known {
			orphans[d.Parent] = orphans[d.Number]
		}
		delete(orphans, d.Number)
		defined[d.Number], e.counters.Box = true, max(e.counters.Box, d.Number)
	}
	for _, number := range slices.Sorted(maps.Keys(orphans)) {
		b := &box{definition: definition{
			Number: number, Kind: kindPrivate, Name: fmt.Sprint("salvaged-", number), Created: now.UTC(), Modified: now.UTC(),
		}}
		b.Options.Transactional = orphans[number]
		e.saveBox(b)
		e.counters.Box = max(e.counters.Box, number)
		e.config.Logger.Warn("the salvaged store had lost a queue's name and options; its messages are in a new queue", "queue", b.Name)
	}
	return nil
}

// fileStranded moves transactional messages to system$;deadxact if they were in an outgoing queue that
// adoptOrphans made local, where nothing reads their lanes.
func (e *Engine) fileStranded(time.Time) error {
	if !e.store.Restored() {
		return nil
	}
	for _, list := range slices.Clone(e.store.Lists()) {
		b, lane := e.byNumber[uint32(list.ID()>>laneBits)], list.ID()%(1<<laneBits)
		if b.Kind == kindOutgoing || lane < store.ListID(priorityLanes) {
			continue
		}
		for entry, ok := first(list); ok; entry, ok = first(list) {
			if err := e.fileUndecided(entry); err != nil {
				return err
			}
			list.Remove(entry.ID)
			e.charge(b, -int64(entry.Size))
		}
	}
	return nil
}
