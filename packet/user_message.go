package packet

import (
	"fmt"
	"slices"

	"github.com/msmq/msmq/wire"
)

// UserMessage is a packet that carries one whole message (MS-MQMQ 2.2.20). An optional header counts only
// when its Has field is set. A time limit of 0 has run out at once: use [Forever] for none.
type UserMessage struct {
	Base        BaseHeader
	User        UserHeader
	Transaction TransactionHeader
	Security    SecurityHeader
	Properties  MessagePropertiesHeader
	Debug       DebugHeader
	Soap        SoapHeader
	MultiQueue  MultiQueueFormatHeader
	Unparsed    []byte // what PacketSize covers beyond the last header that we know
	Session     SessionHeader

	HasTransaction, HasSecurity, HasDebug, HasSoap, HasMultiQueue, HasSession bool
}

// ID returns the message's id.
func (m *UserMessage) ID() MessageID {
	return MessageID{Source: m.User.SourceQueueManager, Ordinal: m.User.MessageID}
}

// Decode is [Packet.Decode] for a packet that must be a user message. The slices in m alias b.
func (m *UserMessage) Decode(b []byte, observer wire.Observer) error {
	*m = UserMessage{}
	r := wire.NewReader(b, observer)
	flags, size := m.Base.decode(r)
	if flags&baseInternal != 0 {
		outer := r.Enter("BaseHeader")
		r.Fail("Flags", baseFlagsOffset, fmt.Errorf("%w: an internal packet, not a user message", wire.ErrBadValue))
		r.Leave(outer)
	}
	m.decodeAfterBase(r, flags, size)
	return r.Err()
}

func (m *UserMessage) decodeAfterBase(r *wire.Reader, baseFlags uint16, packetSize int) {
	flags := m.User.decode(r)
	if m.HasTransaction = flags&userTransaction != 0; m.HasTransaction {
		m.Transaction.decode(r)
	}
	if m.HasSecurity = flags&userSecurity != 0; m.HasSecurity {
		m.Security.decode(r)
	}
	m.Properties.decode(r)
	if m.HasDebug = baseFlags&baseDebug != 0; m.HasDebug {
		m.Debug.decode(r)
	}
	if m.HasSoap = flags&userSoap != 0; m.HasSoap {
		m.Soap.decode(r)
	}
	if m.HasMultiQueue = flags&userMultiQueue != 0; m.HasMultiQueue {
		m.MultiQueue.decode(r)
	}
	if r.Err() != nil {
		return
	}
	if rest := packetSize - r.Offset(); rest > 0 {
		m.Unparsed = r.Bytes("Unparsed", uint32(rest))
	}
	if m.HasSession = baseFlags&baseSession != 0; m.HasSession {
		r.Limit(packetSize + SessionHeaderSize)
		m.Session.decode(r)
	}
}

// Validate returns the error that AppendBinary would, such as [ErrTooLarge] or [ErrLabelTooLong].
func (m *UserMessage) Validate() error { return m.check(m.packetSize()) }

func (m *UserMessage) check(packetSize int) error {
	if packetSize > MaxSize || len(m.Properties.MessageBody) > MaxSize {
		return fmt.Errorf("%w: %d bytes with its headers, and the limit is %d (4 MB)", ErrTooLarge, packetSize, MaxSize)
	}
	if m.Base.Priority > MaxPriority {
		return fmt.Errorf("priority %d is outside 0 to %d", m.Base.Priority, MaxPriority)
	}
	err := m.User.check()
	if err == nil && m.HasSecurity {
		err = m.Security.check()
	}
	if err == nil && m.HasSoap {
		err = m.Soap.check()
	}
	if err == nil {
		err = m.Properties.check()
	}
	return err
}

// AppendBinary appends the packet. On an error it returns dst as it was.
func (m *UserMessage) AppendBinary(dst []byte) ([]byte, error) {
	size := m.packetSize()
	if err := m.check(size); err != nil {
		return dst, err
	}
	dst = slices.Grow(dst, size+int(bit[uint8](m.HasSession, SessionHeaderSize)))
	dst = m.Base.append(dst, bit[uint16](m.HasDebug, baseDebug)|bit[uint16](m.HasSession, baseSession), size)
	dst = m.User.append(dst, bit[uint32](m.HasTransaction, userTransaction|userRecoverable)|
		bit[uint32](m.HasSecurity, userSecurity)|bit[uint32](m.HasSoap, userSoap)|bit[uint32](m.HasMultiQueue, userMultiQueue))
	if m.HasTransaction {
		dst = m.Transaction.append(dst)
	}
	if m.HasSecurity {
		dst = m.Security.append(dst)
	}
	dst = m.Properties.append(dst)
	if m.HasDebug {
		dst = m.Debug.append(dst)
	}
	if m.HasSoap {
		dst = m.Soap.append(dst)
	}
	if m.HasMultiQueue {
		dst = m.MultiQueue.append(dst)
	}
	dst = append(dst, m.Unparsed...)
	if m.HasSession {
		dst = m.Session.append(dst)
	}
	return dst, nil
}

// Size returns how many bytes AppendBinary appends, a SessionHeader included.
func (m *UserMessage) Size() int {
	return m.packetSize() + int(bit[uint8](m.HasSession, SessionHeaderSize))
}

func (m *UserMessage) packetSize() int {
	size := BaseHeaderSize + m.User.size() + m.Properties.size() + len(m.Unparsed)
	if m.HasTransaction {
		size += m.Transaction.size()
	}
	if m.HasSecurity {
		size += m.Security.size()
	}
	if m.HasDebug {
		size += m.Debug.size()
	}
	if m.HasSoap {
		size += m.Soap.size()
	}
	if m.HasMultiQueue {
		size += m.MultiQueue.size()
	}
	return size
}
