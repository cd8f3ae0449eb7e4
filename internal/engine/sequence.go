package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const (
	// resendAfter is the Transactional Ack Wait Timer (MS-MQQB 3.1.2.6).
	resendAfter = 30 * time.Second
	// finalAckGrace is the least time that a FinalAck gets to travel, after its message's own time is up.
	finalAckGrace = 60
)

// outgoingSequence numbers the transactional messages of one outgoing queue (MS-MQQB 3.1.1.5).
//
// A message gets its number when it is queued. A new sequence begins when none is outstanding, and after
// a restart, so that no number is ever used twice. Only the oldest sequence in the queue is sent.
type outgoingSequence struct {
	id     uint64 // that new messages join; zero before the first
	number uint32 // the last one given

	lastSent uint64    // the key of the last message sent in this pass, which bridges the gaps
	waiting  time.Time // since when an OrderAck is outstanding
	thinned  uint64    // the epoch in which a message last left the queue
}

// sequenceKey is a transactional message's Key in the index. Keys rise along the lane.
func sequenceKey(sequence uint64, number uint32) uint64 { return sequence<<32 | uint64(number) }

func sameSequence(a, b uint64) bool { return a>>32 == b>>32 }

// enroll gives a message the next place in a queue's sequence.
func (e *Engine) enroll(now time.Time, b *box, tx *packet.TransactionHeader) {
	s := &b.out.sequence
	if s.id == 0 || s.number == math.MaxUint32 || b.lanes[laneUnordered].Len() == 0 {
		s.id, s.number = e.nextSequence(now), 0
	}
	s.number++
	tx.TxSequenceID, tx.TxSequenceNumber, tx.PreviousTxSequenceNumber = s.id, s.number, s.number-1
}

// bridge returns the PreviousTxSequenceNumber for the message that is sent next. The first of a pass names
// none: whatever came before it was acknowledged, or will never come (MS-MQQB 3.1.7.1.3).
func (s *outgoingSequence) bridge(now time.Time, key uint64) (previous uint32) {
	if sameSequence(s.lastSent, key) {
		previous = uint32(s.lastSent)
	}
	s.lastSent = key
	if s.waiting.IsZero() {
		s.waiting = now
	}
	return previous
}

// maySend reports whether a transactional message may go now. One that does not follow the last one sent
// makes the receiver ignore all before it for good, so it waits until a crash cannot bring those back.
func (e *Engine) maySend(b *box, entry store.Entry) bool {
	if s := &b.out.sequence; entry.Key == s.lastSent+1 || s.thinned <= e.store.Synced() {
		return true
	}
	e.afterSync(b.announce)
	return false
}

func (o *outgoing) rewindSequence() {
	o.sent[laneUnordered], o.sequence.lastSent, o.sequence.waiting = 0, 0, time.Time{}
}

// resendUnordered is MS-MQQB 3.1.6.5.
func (e *Engine) resendUnordered(now time.Time) {
	for _, b := range e.outgoing {
		waiting := b.out.sequence.waiting
		switch {
		case b.lanes[laneUnordered].Len() == 0:
			b.out.sequence.waiting = time.Time{}
		case !waiting.IsZero() && passed(now, waiting, resendAfter):
			b.out.lastError = "no OrderAck came in 30 s: the peer may be unable to reach this host's port 1801"
			if b.out.peer.key.http {
				b.out.lastError = cmp.Or(b.out.peer.lastError, noStreamReceipt)
			}
			e.Warn(now, "sending transactional messages again", "queue", b.Name, "cause", b.out.lastError)
			b.out.rewindSequence()
			e.offer(b)
		default:
			e.offer(b) // what stood before the next message may have expired or been withdrawn
		}
	}
}

// onTxAck handles an OrderAck or a FinalAck. One that names nothing of ours changes nothing.
func (e *Engine) onTxAck(now time.Time, ack packet.TxAck) error {
	if ack.Class == packet.ClassOrderAck {
		return e.onOrderAck(now, ack)
	}
	return e.onFinalAck(now, ack)
}

// search visits the outgoing queues until one has what match looks for, the last such queue first.
func (e *Engine) search(match func(*box) bool) *box {
	if b := e.lastMatch; b != nil && !b.deleted && match(b) {
		return b
	}
	for _, b := range e.outgoing {
		if !b.Reply && match(b) {
			e.lastMatch = b
			return b
		}
	}
	return nil
}

// onOrderAck is MS-MQQB 3.1.5.6.
func (e *Engine) onOrderAck(now time.Time, ack packet.TxAck) error {
	key := sequenceKey(ack.TxSequenceID, ack.TxSequenceNumber)
	covered := func(b *box) (store.Entry, bool) {
		entry, ok := first(b.lanes[laneUnordered])
		return entry, ok && sameSequence(entry.Key, key) && entry.Key <= key && entry.ID <= e.store.SyncedID()
	}
	b := e.search(func(b *box) bool { _, ok := covered(b); return ok })
	if b == nil {
		return nil
	}
	head, _ := covered(b)
	if named, err := e.names(ack, head); !named {
		return err
	}
	for entry, ok := covered(b); ok; entry, ok = covered(b) {
		if err := e.ordered(now, b, entry); err != nil {
			return err
		}
	}
	b.out.lastError, b.out.sequence.waiting = "", now
	b.out.peer.progress()
	e.offer(b)
	return nil
}

// names checks an acknowledgment against the whole ids of a message, which its key holds only in part.
func (e *Engine) names(ack packet.TxAck, entry store.Entry) (bool, error) {
	m, err := e.load(entry)
	if err != nil {
		return false, err
	}
	defer e.unload(m)
	return m.Transaction.TxSequenceID == ack.TxSequenceID && (ack.Class == packet.ClassOrderAck || m.ID() == ack.MessageID), nil
}

// ordered releases a message that has arrived in order, or sets it aside for its FinalAck.
func (e *Engine) ordered(now time.Time, b *box, entry store.Entry) error {
	if entry.Flags&flagConsequences != 0 {
		m, err := e.load(entry)
		if err != nil {
			return err
		}
		defer e.unload(m)
		if m.wantsFinalAck() {
			if !e.store.Reserve(len(m.raw)) {
				return queue.ErrDiskFull
			}
			unread, toBeReceived := entry, uint64(m.User.TimeToBeReceived)
			grace := max(min(toBeReceived, uint64(m.Base.TimeToReachQueue)), finalAckGrace)
			unread.Deadline = m.deadline(uint32(min(toBeReceived+grace, packet.Forever)))
			e.put(b, laneUnread, unread, m)
			e.erase(b, laneUnordered, entry)
			b.out.tellWatches(entry.ID, packet.ClassAckReachQueue)
			return nil
		}
	}
	return e.remove(now, b, laneUnordered, entry, packet.ClassAckReachQueue)
}

// onFinalAck is MS-MQQB 3.1.5.7.
func (e *Engine) onFinalAck(now time.Time, ack packet.TxAck) error {
	key := sequenceKey(ack.TxSequenceID, ack.TxSequenceNumber)
	var found pick
	b := e.search(func(b *box) bool {
		for _, lane := range []int{laneUnread, laneUnordered} {
			if entry, ok := findKey(b.lanes[lane], key); ok {
				found = pick{lane, entry}
				return true
			}
		}
		return false
	})
	if b == nil {
		return nil
	}
	if named, err := e.names(ack, found.Entry); !named {
		return err
	}
	if !e.store.Reserve(int(found.Size)) {
		return queue.ErrDiskFull
	}
	e.offer(b)
	// SRMP has no receipt for a failure to arrive, so the admin queue hears of that from us.
	return e.removeAs(now, b, found.lane, found.Entry, ack.Class, b.out.peer.key.http && ackFlag(ack.Class) == packet.NackArrival)
}

func findKey(l *store.List, key uint64) (store.Entry, bool) {
	head, ok := first(l)
	if !ok || head.Key == key {
		return head, ok
	}
	if tail, _ := l.Before(math.MaxUint64); tail.Key >= head.Key {
		entry, ok := l.SearchKey(key)
		return entry, ok && entry.Key == key
	}
	for entry := range l.From(0) { // the sequence ordinal has wrapped
		if entry.Key == key {
			return entry, true
		}
	}
	return store.Entry{}, false
}
