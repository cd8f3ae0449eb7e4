package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const maxCachedDestinations = 20_000

// destination is what an incoming message's DestinationQueue comes to.
type destination struct {
	hash destinationHash
	box  *box // nil if there is no such queue
}

// destinationHash stands for a format name in the keys of duplicate history and sequences.
type destinationHash [12]byte

// destinationOf takes any host in a direct name as ours: we never relay, and aliases must not lose messages.
func (e *Engine) destinationOf(m *packet.UserMessage) *destination {
	direct := m.User.DestinationQueue.Direct
	if d := e.destinations[string(direct)]; d != nil {
		return d
	}
	header := m.User
	if header.QueueManagerAddress.IsZero() {
		header.QueueManagerAddress = e.id
	}
	d := new(destination)
	sum := sha256.Sum256([]byte(fold(header.DestinationText())))
	copy(d.hash[:], sum[:])
	if name, err := header.Destination(); err == nil {
		d.box = e.inbox(name)
	}
	if len(direct) > 0 && len(direct) < 1024 {
		if len(e.destinations) >= maxCachedDestinations {
			clear(e.destinations)
		}
		e.destinations[string(direct)] = d
	}
	return d
}

// roomFor says why new messages of this size cannot be taken now. Their sender then keeps them.
func (e *Engine) roomFor(size int64) error {
	if quota := e.config.Quota; quota > 0 && e.bytes+size > quota {
		return fmt.Errorf("%w: the queue manager holds %d of its %d bytes, journals and dead letters included, and %d more do not fit", queue.ErrQuota, e.bytes, quota, size)
	}
	if size > maxCommit {
		return fmt.Errorf("%w: one call or transaction is limited to %d bytes", queue.ErrLimit, maxCommit)
	}
	if !e.store.Room(int(size)) {
		return queue.ErrDiskFull
	}
	return nil
}

// maxCommit bounds what one call puts in memory until its sync.
const maxCommit = 1 << 30

// judge returns why a queue would refuse a message, or ClassNormal (MS-MQQB 3.1.5.8.2 and 3.1.5.8.8).
func judge(b *box, transactional bool, size int64) packet.Class {
	switch {
	case b == nil:
		return packet.ClassNackBadDstQ
	case transactional && !b.Options.Transactional:
		return packet.ClassNackNotTransactionalQ
	case !transactional && b.Options.Transactional:
		return packet.ClassNackNotTransactionalMsg
	case !b.fits(size):
		return packet.ClassNackQExceedQuota
	}
	return packet.ClassNormal
}

// unfit is judge for a message that has arrived, and so may be late.
func unfit(now time.Time, b *box, m *parcel) packet.Class {
	why := judge(b, m.HasTransaction, int64(len(m.raw)))
	if why == packet.ClassNormal && expired(m.transitDeadline(), now) {
		return packet.ClassNackReachQueueTimeout
	}
	return why
}

// admit lets a message into a local queue, or refuses it. The box is nil for a queue that does not exist.
func (e *Engine) admit(now time.Time, b *box, m *parcel) {
	if d := deny(b, m); d.denies() {
		e.refuse(now, m, d)
		return
	}
	if why := unfit(now, b, m); why != packet.ClassNormal {
		e.refuse(now, m, denial{why: why})
		return
	}
	e.enter(now, b, m)
}

// enter is the one way into a local queue, for a message that has been judged.
func (e *Engine) enter(now time.Time, b *box, m *parcel) {
	e.put(b, priorityLane(m.UserMessage), m.entry(), m)
	if m.local() && m.User.Journal && !m.HasTransaction {
		e.keep(now, e.journal, m, m.Properties.MessageClass)
	}
	e.acknowledge(now, m, packet.ClassAckReachQueue)
	if m.Base.Trace {
		e.report(now, m, "")
	}
}

func (e *Engine) refuse(now time.Time, m *parcel, d denial) {
	why, answer := d.why, cmp.Or(d.answer, d.why)
	m.refusal = answer
	e.tally.refused[why]++
	e.logMessage(now, "message refused", m, why, d.cause)
	e.acknowledge(now, m, answer)
	if m.HasTransaction && !m.local() {
		e.finalAck(now, m, answer)
	}
	e.bury(now, m, why, true)
}

// bury keeps a failed message where it belongs. One that was refused always leaves a copy somewhere.
func (e *Engine) bury(now time.Time, m *parcel, why packet.Class, refused bool) {
	if grave := e.graveOf(m, refused); grave != nil {
		e.keep(now, grave, m, why)
	}
}

// graveOf returns the queue for a failed message, or nil if this host keeps no copy.
func (e *Engine) graveOf(m *parcel, refused bool) *box {
	switch {
	case m.posted: // the answer of 400 makes any dead letter, at its source
		return e.rejected
	case m.HasTransaction && m.local():
		return e.deadXact
	case m.HasTransaction && m.User.DeadLetter: // the FinalAck puts it in its source's queue
	case m.User.DeadLetter:
		return e.deadLetter
	case refused:
		return e.rejected
	}
	return nil
}

// keep files a copy in a journal or a dead-letter queue, if there is room.
func (e *Engine) keep(now time.Time, b *box, m *parcel, class packet.Class) {
	if e.roomIn(now, b, m) {
		e.file(b, m, class)
	}
}

// roomIn reports whether a copy or an acknowledgment fits, and logs and counts it if not.
func (e *Engine) roomIn(now time.Time, b *box, m *parcel) bool {
	cause := "the queue is at its quota"
	if b.fits(int64(len(m.raw))) {
		if e.store.Reserve(len(m.raw)) {
			return true
		}
		cause = queue.ErrDiskFull.Error()
	}
	b.root.dropped++
	e.dropped(now, m.UserMessage, b.String(), cause)
	return false
}

func (e *Engine) file(b *box, m *parcel, class packet.Class) {
	if m.secret != "" {
		if readable := e.unsealed(m); readable != nil {
			defer e.unload(readable)
			m = readable
		}
	}
	entry := m.entry()
	entry.Deadline, entry.Flags, entry.Class = 0, 0, uint16(class)
	e.put(b, 0, entry, m)
}
