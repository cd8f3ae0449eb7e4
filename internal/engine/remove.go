package engine

import (
	"errors"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
)

// remove is the one way out of a queue. The reason is ClassAckReceive for a message that was received,
// ClassAckReachQueue for one that a peer has taken over, or a negative class.
func (e *Engine) remove(now time.Time, b *box, lane int, entry store.Entry, why packet.Class) error {
	return e.removeAs(now, b, lane, entry, why, true)
}

// removeAs is remove for a failure that may have been reported to the admin queue already, by a peer.
func (e *Engine) removeAs(now time.Time, b *box, lane int, entry store.Entry, why packet.Class, acknowledge bool) error {
	failed := why.Negative() && !b.holdsCopies()
	if b.hasConsequences(entry, why) || failed && e.tally.mayLog(now) {
		current, ok := b.lanes[lane].Get(entry.ID) // compaction may have moved it
		if !ok {
			return e.store.Err()
		}
		m, err := e.load(current)
		if damage := (*store.DamageError)(nil); errors.As(err, &damage) {
			e.config.Logger.Error("a damaged message was removed with no acknowledgment or copy", "queue", b.String(), "error", err)
		} else if err != nil {
			return err
		} else {
			e.consequences(now, b, m, why, acknowledge)
			e.unload(m)
		}
	}
	if failed {
		e.tally.failed[why]++
	}
	if b.out != nil {
		b.out.tellWatches(entry.ID, why)
	}
	e.erase(b, lane, entry)
	return nil
}

func (b *box) hasConsequences(entry store.Entry, why packet.Class) bool {
	switch {
	case b.holdsCopies():
		return false
	case entry.Flags&flagConsequences != 0 || why == packet.ClassNackReceiveRejected:
		return true
	case why.Negative():
		return entry.Flags&flagTransactional != 0
	}
	return b.root.Options.Journal
}

// consequences follows MS-MQQB 3.1.5.5.4, 3.1.5.7, 3.1.7.1.2 and 3.1.7.2.
func (e *Engine) consequences(now time.Time, b *box, m *parcel, why packet.Class, acknowledge bool) {
	leftHost := b.out != nil
	if acknowledge && (!leftHost || why.Negative()) {
		e.acknowledge(now, m, why)
	}
	if !m.local() && m.wantsFinalAck() {
		e.finalAck(now, m, why)
	}
	if why.Negative() {
		e.logMessage(now, "message failed", m, why, "")
		switch {
		case leftHost && m.HasTransaction && !chosenBySender(why):
			e.keepPastQuota(now, e.deadXact, m, why)
		case !leftHost && why == packet.ClassNackReceiveRejected: // Reject found room, which NACKs may have taken since
			if grave := e.graveOf(m, true); grave != nil {
				e.keepPastQuota(now, grave, m, why)
			}
		default:
			e.bury(now, m, why, false)
		}
		return
	}
	if m.local() && m.User.Journal && (leftHost || m.HasTransaction) {
		e.keep(now, e.journal, m, m.Properties.MessageClass)
	}
	if b.root.Options.Journal {
		e.keep(now, e.openSub(now, b.root, journalName), m, m.Properties.MessageClass)
	}
}

// chosenBySender reports whether a message failed by its own timers, or by a purge of its outgoing queue.
func chosenBySender(why packet.Class) bool {
	return why == packet.ClassNackReachQueueTimeout || why == packet.ClassNackReceiveTimeout || why == packet.ClassNackDeleted
}

// keepPastQuota files a dead letter whatever its queue's quota: it may be the only copy, and took as much room
// where it was. Reject, onFinalAck and Refused have made sure of disk space.
func (e *Engine) keepPastQuota(now time.Time, grave *box, m *parcel, why packet.Class) {
	if !grave.fits(int64(len(m.raw))) {
		e.Warn(now, "a dead letter was kept past its queue's quota", "id", m.ID().String(), "queue", grave.String())
	}
	e.file(grave, m, why)
}

// expire removes some of the messages whose time has run out, and reports whether more are due.
func (e *Engine) expire(now time.Time) (more bool) {
	e.scratch.due = e.store.Due(e.scratch.due[:0], unix(now), stepMessages)
	bytes, progress := 0, false
	for _, due := range e.scratch.due {
		id := due.List.ID()
		b, lane := e.byNumber[uint32(id>>laneBits)], int(id%(1<<laneBits))
		if e.timeOut(now, b, lane, due.Entry) {
			progress = true
			if bytes += int(due.Size); bytes >= stepBytes {
				return true
			}
		}
	}
	return progress && len(e.scratch.due) == stepMessages
}

// timeOut removes an expired message. On a full disk, one that has a dead letter coming stays, hidden.
func (e *Engine) timeOut(now time.Time, b *box, lane int, entry store.Entry) bool {
	why := packet.ClassNackReceiveTimeout
	if b.out != nil && lane != laneUnread {
		why = packet.ClassNackReachQueueTimeout
	}
	if b.hasConsequences(entry, why) && !e.store.Reserve(2*int(entry.Size)) {
		return false
	}
	if err := e.removeAs(now, b, lane, entry, why, lane != laneUnread); err != nil {
		e.Warn(now, "an expired message cannot be removed", "queue", b.String(), "cause", err.Error())
		return false
	}
	return true
}
