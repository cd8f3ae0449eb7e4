package engine

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const (
	// ordinalLead is how far ordinals that a caller has seen may run ahead of the synced counter. A start
	// after a crash skips that many.
	ordinalLead = 1 << 16
	// firstBoxNumber leaves the numbers of Windows's internal queues, such as order_queue$, unused.
	firstBoxNumber = 16
)

// counters are the last values handed out. They are saved with every commit that uses one.
type counters struct {
	ID          wire.GUID
	Sequence    uint64
	Ordinal     uint32
	Transaction uint32
	Box         uint32
}

func (e *Engine) loadCounters(now time.Time) error {
	c := &e.counters
	value, found := e.store.Value(keyCounters)
	switch {
	case !found:
		*c = counters{ID: e.config.ID, Box: firstBoxNumber - 1}
		if c.ID.IsZero() {
			c.ID = e.config.NewGUID()
		} else {
			e.takeOver(now)
		}
	case decodeFixed(value, c) != nil:
		return damagedValue(keyCounters)
	case !e.config.ID.IsZero() && e.config.ID != c.ID:
		return fmt.Errorf("this queue manager's GUID is %s, not %s: a GUID can be given only to a new directory", c.ID, e.config.ID)
	case !e.store.Clean():
		c.Ordinal += ordinalLead
	}
	e.id, e.syncedOrdinal = c.ID, c.Ordinal
	return nil
}

// takeOver keeps a queue manager that inherits a GUID clear of the ids that its predecessor used, which
// peers would drop as duplicates. How far the predecessor got is unknown, so the counters leap.
//
// One backup may be restored more than once, so the leaps grow by 1,024 each millisecond. That of the
// ordinals comes round after 35 minutes, when peers have forgotten them.
func (e *Engine) takeOver(now time.Time) {
	c := &e.counters
	c.Ordinal += 1<<29 + uint32(now.UnixMilli()<<10)%(1<<31)
	second := max(c.Sequence>>32, uint64(unix(now))) + 1 // the predecessor may have begun sequences in this one
	c.Sequence = second<<32 | uint64(uint32(c.Sequence)+uint32(now.Nanosecond()/1e6)<<10)
}

// startOver deals with a store that is a restored copy.
func (e *Engine) startOver(now time.Time) error {
	if !e.store.Restored() {
		return nil
	}
	e.takeOver(now)
	e.store.ClearRestored()
	// The original may have finished these sequences and begun later ones, and a receiver then ignores
	// them for ever. Sent under new numbers they might arrive twice, so an operator must decide.
	for _, b := range e.outgoing {
		waiting := b.lanes[laneUnordered].Len()
		for entry, ok := first(b.lanes[laneUnordered]); ok; entry, ok = first(b.lanes[laneUnordered]) {
			if err := e.fileUndecided(entry); err != nil {
				return err
			}
			e.erase(b, laneUnordered, entry)
		}
		if waiting > 0 {
			e.config.Logger.Warn("restored transactional messages may have been delivered already; moved to system$;deadxact",
				"destination", b.Name, "messages", waiting)
		}
	}
	return nil
}

// fileUndecided copies a restored transactional message to system$;deadxact, whatever that queue's quota.
func (e *Engine) fileUndecided(entry store.Entry) error {
	stored, err := e.load(entry)
	if err != nil {
		return err
	}
	defer e.unload(stored)
	e.file(e.deadXact, stored, packet.ClassNackDeleted)
	return nil
}

func (e *Engine) saveCounters() {
	e.store.Set(keyCounters, encodeFixed(&e.counters))
	ordinal := e.counters.Ordinal
	e.afterSync(func() { e.syncedOrdinal = ordinal })
}

func (e *Engine) nextOrdinal() uint32 {
	e.dirty = true
	if e.counters.Ordinal++; e.counters.Ordinal == 0 { // zero means "not yet assigned" (MS-MQQB 3.1.7.1.1)
		e.counters.Ordinal++
	}
	return e.counters.Ordinal
}

// nextSequence returns a TxSequenceID: a time stamp above an ordinal, and neither ever falls.
func (e *Engine) nextSequence(now time.Time) uint64 {
	e.dirty = true
	next := e.counters.Sequence + 1
	e.counters.Sequence = max(next, uint64(unix(now))<<32|next&0xFFFFFFFF)
	return e.counters.Sequence
}

// nextTransaction returns a TransactionHeader's 20-bit ID.
func (e *Engine) nextTransaction() uint32 {
	e.dirty = true
	e.counters.Transaction = e.counters.Transaction%(1<<20-1) + 1
	return e.counters.Transaction
}

// encodeFixed and decodeFixed store a struct whose fields all have a fixed size.
func encodeFixed[T any](value *T) []byte {
	encoded, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func decodeFixed[T any](encoded []byte, value *T) error {
	_, err := binary.Decode(encoded, binary.LittleEndian, value)
	return err
}
