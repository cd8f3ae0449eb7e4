package session

import (
	"time"

	"github.com/msmq/msmq/packet"
)

// outputSize is the output of one pass past which no more messages are asked for.
const outputSize = 256 << 10

// Output appends what there is to write: the handshake, acknowledgments, and what the Endpoint's Fill adds.
// One call adds no more messages once it has 256 KiB, so write that and call again until it appends nothing.
func (m *Machine) Output(now time.Time, dst []byte) []byte {
	if m.state == closed {
		return dst
	}
	start := len(dst)
	dst, m.handshake = append(dst, m.handshake...), nil
	if m.opened {
		m.pollReceipts()
	}
	for m.got.needSeveral() {
		dst, _ = m.nextHeader().AppendBinary(dst)
	}
	if m.state == open && m.out.room() > 0 {
		dst = m.fill(now, dst, start+outputSize)
	}
	if m.got.owed() {
		dst, _ = m.nextHeader().AppendBinary(dst)
	}
	if m.state == closing && (m.got.reported == m.got.recoverable || m.gaveUpOnStored) {
		m.state = closed
	}
	return dst
}

func (m *Machine) fill(now time.Time, dst []byte, limit int) []byte {
	m.outbox = Outbox{machine: m, now: now, data: dst, limit: limit}
	m.endpoint.Fill(now, &m.outbox)
	dst, m.outbox = m.outbox.data, Outbox{}
	return dst
}

// Outbox takes the messages of one call of [Endpoint.Fill].
type Outbox struct {
	machine *Machine
	now     time.Time
	data    []byte
	limit   int
}

// Room returns how many more messages fit in the peer's window. It drops to 0 once this pass has about
// 256 KiB, so ask again after each message that may be large. Fill is called again when that is written.
func (o *Outbox) Room() int {
	if len(o.data) >= o.limit {
		return 0
	}
	return o.machine.out.room()
}

// Add sends a copy of raw, which is one encoded user message, and later passes tag to [Endpoint.Released].
// It returns the copy, in which fields may be patched until the next Add or the end of Fill.
// It panics if more messages are added than Room ever allowed.
func (o *Outbox) Add(raw []byte, tag Tag) []byte {
	m := o.machine
	if m.out.room() == 0 {
		panic("session: Outbox.Add past the peer's window")
	}
	start := len(o.data)
	o.data = append(o.data, raw...)
	end := start + len(packet.StripSession(o.data[start:]))
	o.data = o.data[:end]
	m.out.add(o.now, tag, len(raw), isRecoverable(raw))
	m.lastMessage = o.now
	if m.got.owed() {
		o.data = packet.AppendSession(o.data, start, m.nextHeader())
	}
	return o.data[start:end:end]
}
