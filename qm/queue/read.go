package queue

import (
	"net/netip"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

// Seek says where in a queue a read starts (MQ_LOOKUP_*).
type Seek uint8

// The places to start. At, After and Before are relative to Read.LookupID.
const (
	First  Seek = iota // the front of the queue, and onward
	Last               // the back of the queue, and backward
	At                 // that message alone
	After              // the next message, and onward; the one named need not exist any more
	Before             // the previous message, and backward
)

// Limits of one read.
const (
	MaxRead          = 1 << 16
	DefaultReadBytes = 1 << 20
	MaxReadBytes     = 64 << 20
)

// Read selects messages to peek at or receive. The zero value waits for the first message.
// Messages that a receiver holds are passed over.
type Read struct {
	// Max is the most messages to return, up to MaxRead. Zero is one. A read never waits to fill a batch.
	Max int
	// MaxBytes ends the batch early, though never before its first message. Zero is DefaultReadBytes.
	MaxBytes int
	// NoWait returns ErrNoMessage instead of waiting. Seeking Last, At or Before never waits.
	NoWait bool

	Seek     Seek
	LookupID uint64
	// ID and CorrelationID, unless zero, pass over the messages that differ in them.
	ID            packet.MessageID
	CorrelationID packet.MessageID

	// Buffer, if set, returns room for packets of that size in all, so that a loop need not allocate.
	// It is called once there are some, and must not call the queue manager.
	Buffer func(size int) []byte
}

// Stored is a message as it lies in a queue: its wire bytes, and what the queue knows about it.
type Stored struct {
	// LookupID names the message within its queue, and sorts as the queue does.
	LookupID uint64
	// Class is the packet's class or, in a dead-letter queue or Rejected, why the message is there.
	Class         packet.Class
	Arrived       time.Time
	Origin        netip.Addr // of the session that brought it; zero for a local message
	Retries       int        // earlier receives that did not commit; counted under a RetryLimit only
	Authenticated bool
	Packet        []byte
}

// Decode overwrites m with the message. Its body and extension alias Packet.
func (s *Stored) Decode(m *message.Message) error {
	var p packet.UserMessage
	if err := p.Decode(s.Packet, nil); err != nil {
		return err
	}
	m.FromPacket(&p)
	m.LookupID, m.Class, m.ArrivedTime = s.LookupID, s.Class, s.Arrived
	m.Origin, m.Retries, m.Authenticated = s.Origin, s.Retries, s.Authenticated
	return nil
}
