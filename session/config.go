package session

import (
	"cmp"
	"time"

	"github.com/msmq/msmq/wire"
)

// Config sets up one side of a session. All but ID may be left zero.
type Config struct {
	// ID is this queue manager's GUID.
	ID wire.GUID
	// Server is the queue manager that an initiator expects to reach. It is zero for a direct format name.
	Server wire.GUID
	// Refuse makes an acceptor turn the session down in its answer, as at a session limit.
	Refuse bool
	// Window is how many messages the peer may send ahead of our acknowledgment (MaxUnackedPacket on
	// Windows). The default is 64.
	Window uint16
	// HandshakeTimeout bounds the whole handshake. The default is 60 s.
	HandshakeTimeout time.Duration
	// AckTimeout is how long the peer may go without acknowledging, storing, reading or continuing a packet.
	// The default is 40 s, or for acknowledgments twice what the peer asks for if that is longer (up to 240 s).
	// Windows may hold an acknowledgment back for 10 s.
	AckTimeout time.Duration
	// IdleTimeout ends a session that carries no messages (CleanupInterval on Windows). The default is 5 min.
	IdleTimeout time.Duration
	// Budget bounds the input that all the sessions sharing it may buffer. Nil means no shared bound.
	Budget *Budget
}

const (
	defaultWindow           = 64
	defaultHandshakeTimeout = 60 * time.Second // MS-MQQB 3.1.2.1
	defaultIdleTimeout      = 5 * time.Minute  // 3.1.2.2

	// The ranges of the timeouts in ConnectionParameters (2.2.2.1).
	minAckTimeout            = 20 * time.Second
	minRecoverableAckTimeout = 500 * time.Millisecond
	maxAckTimeout            = 120 * time.Second
	// ackWaitFactor turns the agreed AckTimeout into the Session Ack Wait Timer (3.1.2.4).
	ackWaitFactor = 2

	// closeTimeout bounds how long a closing session waits to report messages stored.
	closeTimeout = time.Second
	// slowestLink is the rate, in bytes a second, below which a peer counts as stalled.
	slowestLink = 8 << 10
)

func (c Config) withDefaults() Config {
	c.Window = cmp.Or(c.Window, defaultWindow)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, defaultHandshakeTimeout)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, defaultIdleTimeout)
	return c
}

// patience is how long the peer may make no progress.
func (c Config) patience() time.Duration {
	return cmp.Or(c.AckTimeout, ackWaitFactor*minAckTimeout)
}

// transferTime is how long size bytes take on the slowest link that we support.
func transferTime(size int) time.Duration {
	return time.Duration(size) * time.Second / slowestLink
}
