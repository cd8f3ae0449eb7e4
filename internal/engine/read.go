package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// A lookup id is the lane above the store's ID, so that it sorts as the queue does (MS-MQDMPR 3.1.7.1.9).
const lookupIDBits = 56

type pick struct {
	lane int
	store.Entry
}

func (p pick) lookupID() uint64 { return uint64(p.lane)<<lookupIDBits | p.ID }

// selection gathers entries up to a count and a size, though always one.
type selection struct {
	picks              []pick
	maxCount, maxBytes int
	bytes              int
	full               bool
}

// add reports whether there is room for more.
func (s *selection) add(lane int, entry store.Entry) bool {
	if s.full = s.full || len(s.picks) > 0 && s.bytes+int(entry.Size) > s.maxBytes; s.full {
		return false
	}
	s.picks, s.bytes = append(s.picks, pick{lane, entry}), s.bytes+int(entry.Size)
	s.full = len(s.picks) == s.maxCount || s.bytes >= s.maxBytes
	return !s.full
}

// Result is what a read found. With no messages, Changed is closed when it is worth trying again.
type Result struct {
	Messages []queue.Stored
	Lease    *Lease
	Epoch    uint64 // to wait for before the messages are handed over, or zero
	Changed  <-chan struct{}
}

// Waits reports whether a read waits for a message to come.
func Waits(r queue.Read) bool { return !r.NoWait && (r.Seek == queue.First || r.Seek == queue.After) }

// LastChange returns the epoch whose sync makes all messages now in a queue visible.
func (e *Engine) LastChange(name string) (uint64, error) {
	root, _, err := e.find(name)
	if err != nil {
		return 0, err
	}
	return root.lastEpoch, nil
}

// Read peeks at messages, or leases them.
func (e *Engine) Read(now time.Time, name string, r queue.Read, lease bool) (Result, error) {
	if r.Max < 0 || r.Max > queue.MaxRead || r.MaxBytes < 0 || r.MaxBytes > queue.MaxReadBytes || r.Seek > queue.Before {
		return Result{}, invalid("a read takes up to %d messages and %d bytes", queue.MaxRead, queue.MaxReadBytes)
	}
	root, subqueue, err := e.find(name)
	if err != nil {
		return Result{}, err
	}
	if b := root.sub(subqueue); b != nil {
		if result, err := e.readBox(now, b, r, lease); err != nil || len(result.Messages) > 0 {
			return result, err
		}
	}
	if !Waits(r) {
		return Result{}, queue.ErrNoMessage
	}
	if root.changed == nil {
		root.changed = make(chan struct{})
	}
	return Result{Changed: root.changed}, nil
}

func (e *Engine) readBox(now time.Time, b *box, r queue.Read, lease bool) (result Result, err error) {
	for {
		s := selection{picks: e.scratch.picks[:0], maxCount: cmp.Or(r.Max, 1), maxBytes: cmp.Or(r.MaxBytes, queue.DefaultReadBytes)}
		if !lease || r.Seek != queue.First || !r.ID.IsZero() || !r.CorrelationID.IsZero() || !e.takeFront(now, b, &s) {
			err = e.seek(now, b, r, &s)
		}
		e.scratch.picks = s.picks
		if err = cmp.Or(err, e.store.Err()); err != nil || len(s.picks) == 0 {
			return Result{}, err
		}
		if lease {
			if result.Lease, err = e.lease(now, b, s.picks); err != nil {
				return Result{}, err
			}
			if result.Lease == nil { // the first was poison, and is out of the way now
				continue
			}
			s.picks = result.Lease.picks
			if s.bytes >= bulkRead {
				e.bulkReceiver = receiverPlace{now, s.picks[len(s.picks)-1].Entry}
			}
		}
		if result.Messages, err = e.copyOut(s.picks, r.Buffer, s.bytes); lease {
			result.Lease.truncate(len(result.Messages))
			result.Epoch = result.Lease.countAttempt()
		}
		if len(result.Messages) > 0 { // a damaged message is reported when it is first in line
			return result, nil
		}
		return Result{}, err
	}
}

const (
	bulkRead  = 8 << 10
	bulkPause = 10 * time.Millisecond // a receiver that is silent for longer is not racing a sender
)

// receiverPlace is where and when a receiver last took a large batch.
type receiverPlace struct {
	when time.Time
	last store.Entry
}

// ReceiverTrails reports whether a fast receiver is about to have to read from disk.
func (e *Engine) ReceiverTrails(now time.Time) bool {
	r := e.bulkReceiver
	return now.After(r.when) && now.Sub(r.when) < bulkPause && e.store.Trailing(r.last)
}

// takeFront holds the first free messages, in time that does not grow with how many others are held.
// It gives up at an expired one, which the timer has yet to remove.
func (e *Engine) takeFront(now time.Time, b *box, s *selection) bool {
	for lane, list := range b.lanes[:priorityLanes] {
		if s.full || list.Len() == 0 {
			continue
		}
		e.scratch.entries = list.Take(e.scratch.entries[:0], e.store.SyncedID(), s.maxCount-len(s.picks), s.maxBytes-s.bytes)
		stale := false
		for _, entry := range e.scratch.entries {
			count := len(s.picks)
			if stale = stale || expired(entry.Deadline, now); !stale {
				s.add(lane, entry)
			}
			if len(s.picks) == count {
				list.Release(entry.ID)
			}
		}
		if stale {
			return len(s.picks) > 0
		}
		if len(s.picks) > 0 && list.HeldCount() < list.Len() { // what is left goes before any lower priority
			s.full = true
		}
	}
	return true
}

// seek walks the queue from where a read says, and picks the messages that it asks for.
func (e *Engine) seek(now time.Time, b *box, r queue.Read, s *selection) (err error) {
	lane, id := int(r.LookupID>>lookupIDBits), r.LookupID%(1<<lookupIDBits)
	var mask uint64
	if !r.ID.IsZero() {
		mask |= math.MaxUint32 << 32
	}
	if !r.CorrelationID.IsZero() {
		mask |= math.MaxUint32
	}
	key, synced := idKey(r.ID, r.CorrelationID)&mask, e.store.SyncedID()
	visit := func(entry store.Entry) bool {
		if entry.Key&mask != key || entry.Held || entry.ID > synced || expired(entry.Deadline, now) {
			return true
		}
		if mask != 0 {
			var match bool
			if match, err = e.hasIDs(entry, r); !match {
				return err == nil
			}
		}
		return s.add(lane, entry)
	}
	switch r.Seek {
	case queue.At:
		if lane < priorityLanes {
			if entry, ok := b.lanes[lane].Get(id); ok {
				visit(entry)
			}
		}
	case queue.First, queue.After:
		if r.Seek == queue.First {
			lane, id = 0, 0
		}
		for ; lane < priorityLanes; lane, id = lane+1, 0 {
			for entry := range b.lanes[lane].From(id + 1) {
				if !visit(entry) {
					return err
				}
			}
		}
	default:
		if r.Seek == queue.Last || lane >= priorityLanes {
			lane, id = priorityLanes-1, math.MaxUint64
		}
		for ; lane >= 0; lane, id = lane-1, math.MaxUint64 {
			for entry, ok := b.lanes[lane].Before(id); ok; entry, ok = b.lanes[lane].Before(entry.ID) {
				if !visit(entry) {
					return err
				}
			}
		}
	}
	return err
}

func (e *Engine) hasIDs(entry store.Entry, r queue.Read) (bool, error) {
	m, err := e.load(entry)
	if err != nil {
		return false, err
	}
	defer e.unload(m)
	return (r.ID.IsZero() || r.ID == m.ID()) && (r.CorrelationID.IsZero() || r.CorrelationID == m.Properties.CorrelationID), nil
}

// copyOut returns the messages up to the first that cannot be read.
func (e *Engine) copyOut(picks []pick, room func(int) []byte, size int) ([]queue.Stored, error) {
	var buffer []byte
	if room != nil {
		buffer = room(size)[:0]
	}
	buffer = slices.Grow(buffer, size)
	messages := make([]queue.Stored, len(picks))
	for i, p := range picks {
		noted, raw, err := e.store.Read(p.Entry)
		if err != nil {
			return messages[:i], err
		}
		n, from := parseNote(noted), len(buffer)
		buffer = append(buffer, raw...)
		messages[i] = queue.Stored{
			LookupID: p.lookupID(), Class: packet.Class(p.Class), Arrived: n.arrived, Origin: n.origin, Retries: int(p.Retries),
			Authenticated: p.Flags&flagAuthenticated != 0, Packet: buffer[from:len(buffer):len(buffer)],
		}
	}
	return messages, nil
}
