package load

import (
	"net"
	"sync/atomic"

	"github.com/msmq/msmq/packet"
)

// ackCounter reads along on a connection to learn how many messages the other side has acknowledged.
// A session does not tell its Endpoint that of recoverable messages.
type ackCounter struct {
	*net.TCPConn
	count atomic.Uint32

	pending []byte
	packet  packet.Packet
}

func (c *ackCounter) Read(b []byte) (int, error) {
	n, err := c.TCPConn.Read(b)
	c.pending = append(c.pending, b[:n]...)
	rest := c.pending
	for {
		size, bad := packet.Length(rest)
		if bad != nil || size > len(rest) || c.packet.Decode(rest[:size], nil) != nil {
			break // the session ends on a bad packet
		}
		if p := &c.packet; p.Kind == packet.KindSessionAck {
			c.count.Store(uint32(p.Ack.AckSequenceNumber))
		} else if p.Kind == packet.KindUserMessage && p.Message.HasSession {
			c.count.Store(uint32(p.Message.Session.AckSequenceNumber))
		}
		rest = rest[size:]
	}
	c.pending = append(c.pending[:0], rest...)
	return n, err
}
