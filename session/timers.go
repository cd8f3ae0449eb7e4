package session

import (
	"fmt"
	"time"
)

// timers holds when each timer is due, or zero for one that is not running.
type timers struct {
	receipt, storage time.Time // the Session Ack Wait Timer (MS-MQQB 3.1.2.4), in its two halves
	packet           time.Time // the rest of a packet is overdue
	idle             time.Time // the Session Cleanup Timer (3.1.2.2)
}

func (m *Machine) timers() (t timers) {
	// An acknowledgment may be behind a long message in either direction.
	wait := m.ackWait + transferTime(m.in.have)
	if m.out.awaitsReceipt() {
		t.receipt = m.out.receiptSince.Add(wait + transferTime(m.out.largest).Truncate(time.Second))
	}
	if m.out.awaitsStorage() {
		t.storage = m.out.storageSince.Add(wait)
	}
	if m.in.have > 0 {
		t.packet = m.in.pace.Add(m.config.patience())
	} else if m.out.unreleased() == 0 {
		t.idle = m.lastMessage.Add(m.config.IdleTimeout)
	}
	return t
}

// Deadline returns when to call Expire next. Any other call may change it. There is always one until the
// session is done.
func (m *Machine) Deadline() (when time.Time, ok bool) {
	switch m.state {
	case closed:
		return time.Time{}, false
	case closing:
		return m.stateDeadline, true
	case open:
		t := m.timers()
		return earliest(t.receipt, t.storage, t.packet, t.idle, m.in.trimAt, m.trimLedgerAt), true
	default:
		return m.stateDeadline, true
	}
}

// Expire fires the timers that are due, and is harmless when none is. Call Output after it.
func (m *Machine) Expire(now time.Time) {
	switch {
	case m.state == open:
		m.expireOpen(now)
	case m.state == closed || !due(now, m.stateDeadline):
	case m.state == closing:
		m.gaveUpOnStored = true
	default:
		m.Close(now, fmt.Errorf("%w: no %s in %v", ErrHandshakeTimeout, m.state.awaited(), m.config.HandshakeTimeout))
	}
}

func (m *Machine) expireOpen(now time.Time) {
	if due(now, m.trimLedgerAt) {
		m.out.trim()
		m.trimLedgerAt = time.Time{}
	}
	switch t := m.timers(); {
	case due(now, t.receipt):
		m.Close(now, fmt.Errorf("%w: message %d of %d was not acknowledged in %v",
			ErrAckTimeout, m.out.acked+1, m.out.sent, t.receipt.Sub(m.out.receiptSince)))
	case due(now, t.storage):
		m.Close(now, fmt.Errorf("%w: message %d was received but not reported stored in %v",
			ErrAckTimeout, m.out.recoverable[0].number, t.storage.Sub(m.out.storageSince)))
	case due(now, t.packet):
		m.Close(now, fmt.Errorf("%w after %d bytes of a packet", ErrStalled, m.in.have))
	case due(now, t.idle):
		m.Close(now, fmt.Errorf("%w for %v", ErrIdle, m.config.IdleTimeout))
	case due(now, m.in.trimAt):
		if err := m.in.trim(now); err != nil {
			m.Close(now, err)
		}
	}
}

func due(now, when time.Time) bool { return !when.IsZero() && !now.Before(when) }

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}
