package session

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// reading is what one read brought. It is pooled, so that a quiet session holds none.
type reading struct {
	packet      packet.Packet
	batch       []Message
	recoverable uint64 // how many of batch are
	released    []entry
	tags        []Tag
}

var readingPool = sync.Pool{New: func() any { return new(reading) }}

// Buffer returns where to read the next bytes. It is valid until Received or Expire, and is empty only once
// the session is ending.
func (m *Machine) Buffer() []byte {
	if m.err != nil {
		return nil
	}
	return m.in.space()
}

// Received takes the n bytes that were read into Buffer, split from the stream at any point. It calls the
// Endpoint's Opened, Released and Deliver, in that order and each at most once. Call Output after it.
func (m *Machine) Received(now time.Time, n int) {
	if m.err != nil || n == 0 {
		return
	}
	r := readingPool.Get().(*reading)
	defer readingPool.Put(r)
	r.batch, r.recoverable, r.released = r.batch[:0], 0, r.released[:0]

	used, err := m.parse(now, r, m.in.add(now, n))
	if len(r.released) > 0 {
		r.tags = tagsInSendOrder(r.tags[:0], r.released)
		m.endpoint.Released(now, r.tags)
		m.lastMessage = now
		if m.trimLedgerAt.IsZero() {
			m.trimLedgerAt = now.Add(trimInterval)
		}
	}
	// What came before a bad packet is good, and is delivered.
	if refusal := m.deliver(now, r); refusal != nil {
		err = refusal
	}
	if err == nil && m.out.sent == maxSent && m.out.unreleased() == 0 {
		err = ErrExhausted
	}
	if err == nil && m.err == nil {
		err = m.in.consume(now, used)
	}
	if err != nil {
		m.Close(now, err)
	}
}

// parse handles the whole packets in data, and returns the bytes that they take.
func (m *Machine) parse(now time.Time, r *reading, data []byte) (used int, err error) {
	for used < len(data) && err == nil {
		rest := data[used:]
		size, bad := packet.Length(rest)
		switch {
		case errors.Is(bad, wire.ErrTruncated):
			return used, nil
		case bad != nil:
			return used, fmt.Errorf("%w: %w", ErrMalformed, bad)
		case m.state != open && size > largestHandshakePacket:
			return used, fmt.Errorf("%w: %d bytes in place of %s", ErrUnexpected, size, m.state.awaited())
		case size > len(rest):
			return used, nil
		}
		if len(r.batch) == cap(r.batch) && size > largestHandshakePacket { // the rest are likely of this size
			r.batch = slices.Grow(r.batch, len(rest)/size)
		}
		err = m.handle(now, r, rest[:size:size])
		used += size
	}
	return used, err
}

func (m *Machine) handle(now time.Time, r *reading, raw []byte) error {
	p := &r.packet
	if err := p.Decode(raw, nil); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	switch {
	case m.state != open:
		return m.shakeHands(now, p)
	case p.Kind == packet.KindSessionAck:
		return m.acknowledged(now, r, p.Ack)
	case p.Kind != packet.KindUserMessage:
		return fmt.Errorf("%w: %v in an open session", ErrUnexpected, p.Kind)
	}
	header, piggybacked := p.Message.Session, p.Message.HasSession
	p.Message.Session, p.Message.HasSession = packet.SessionHeader{}, false
	r.batch = append(r.batch, Message{packet.StripSession(raw), p.Message})
	if isRecoverable(raw) {
		r.recoverable++
	}
	if piggybacked {
		return m.acknowledged(now, r, header)
	}
	return nil
}

// isRecoverable counts a transactional message as recoverable whatever its flags say (MS-MQQB 3.1.1.4).
func isRecoverable(raw []byte) bool { return packet.Recoverable(raw) || packet.Transactional(raw) }

// acknowledged is 3.1.5.5, but checks the counts first: a header that has them wrong releases nothing.
func (m *Machine) acknowledged(now time.Time, r *reading, h packet.SessionHeader) error {
	came, cameRecoverable := uint16(m.got.taken)+uint16(len(r.batch)), uint16(m.got.recoverable+r.recoverable)
	base := int(h.RecoverableMsgAckSeqNumber)
	lastStored := base + bits.Len32(h.RecoverableMsgAckFlags>>1)
	switch {
	case h.UserMsgSequenceNumber != came || h.RecoverableMsgSeqNumber != cameRecoverable:
		return fmt.Errorf("%w: the peer says it sent %d (%d recoverable), and %d came (%d recoverable)",
			ErrCounts, h.UserMsgSequenceNumber, h.RecoverableMsgSeqNumber, came, cameRecoverable)
	case int(h.AckSequenceNumber) > m.out.sent:
		return fmt.Errorf("%w: the peer acknowledges message %d, and we sent %d", ErrCounts, h.AckSequenceNumber, m.out.sent)
	case base != 0 && lastStored > m.out.sentRecoverable:
		return fmt.Errorf("%w: the peer reports recoverable message %d stored, and we sent %d", ErrCounts, lastStored, m.out.sentRecoverable)
	}
	m.out.setWindow(h.WindowSize)
	r.released = m.out.acknowledge(now, int(h.AckSequenceNumber), r.released)
	if base != 0 {
		r.released = m.out.store(now, base, h.RecoverableMsgAckFlags, r.released)
	}
	return nil
}

func (m *Machine) deliver(now time.Time, r *reading) error {
	if len(r.batch) == 0 {
		return nil
	}
	taken, err := m.endpoint.Deliver(now, r.batch)
	for i := taken; i < len(r.batch); i++ {
		if isRecoverable(r.batch[i].Raw) {
			r.recoverable--
		}
	}
	m.got.taken += uint64(taken)
	m.got.recoverable += r.recoverable
	m.lastMessage = now
	if taken < len(r.batch) && err == nil {
		return errLeftMessages
	}
	return err
}
