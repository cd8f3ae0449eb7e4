package session

import (
	"math"

	"github.com/msmq/msmq/packet"
)

// receipts counts incoming messages and what we have said about them. Only the wire's copies wrap.
type receipts struct {
	taken, recoverable     uint64 // by the Endpoint
	received, stored       uint64 // what may be said of them
	saidReceived, reported uint64 // what has been
}

// pacer is an Endpoint that holds acknowledgments of receipt back, and so slows the sender down.
type pacer interface {
	// consumed returns how many of the messages taken, from the first, may be acknowledged.
	consumed() uint64
}

func (r *receipts) owed() bool { return r.saidReceived < r.received || r.reported < r.stored }

// nextRun returns how many messages the next header reports stored, and at which bit they start.
// A base of 0 means "none", so the message whose number wraps to 0 is bit 1 of base 65,535.
func (r *receipts) nextRun() (count, firstBit uint64) {
	if uint16(r.reported) == math.MaxUint16 {
		firstBit = 1
	}
	return min(r.stored-r.reported, flagsPerHeader-firstBit), firstBit
}

// needSeveral reports whether one header cannot say all that is owed.
func (r *receipts) needSeveral() bool {
	count, _ := r.nextRun()
	return r.reported+count < r.stored
}

// nextHeader says as much as one header can (MS-MQQB 3.1.6.4), and counts it as said.
func (m *Machine) nextHeader() packet.SessionHeader {
	h := packet.SessionHeader{
		AckSequenceNumber:       uint16(m.got.received),
		UserMsgSequenceNumber:   uint16(m.out.sent),
		RecoverableMsgSeqNumber: uint16(m.out.sentRecoverable),
		WindowSize:              m.config.Window,
	}
	m.got.saidReceived = m.got.received
	if count, firstBit := m.got.nextRun(); count > 0 {
		h.RecoverableMsgAckSeqNumber = uint16(m.got.reported + 1 - firstBit)
		h.RecoverableMsgAckFlags = uint32(uint64(1)<<(firstBit+count) - 1)
		m.got.reported += count
	}
	return h
}

// pollReceipts learns what may be said now.
func (m *Machine) pollReceipts() {
	m.got.stored = max(m.got.stored, min(m.endpoint.Stored(), m.got.recoverable))
	m.got.received = m.got.taken
	if m.pacer != nil {
		m.got.received = m.pacer.consumed()
	}
}
