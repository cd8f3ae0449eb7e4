package session

import (
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Endpoint is the owner's side of one session. Its methods are never called at the same time, and while one
// runs the session stands still.
type Endpoint interface {
	// Opened reports that the handshake is done. An error closes the session.
	Opened(now time.Time, peer wire.GUID) error
	// Deliver offers all the whole messages of one read, and returns how many of them, from the first, it
	// took. Only those are ever acknowledged. If it returns an error, as it must when it leaves some, the
	// session acknowledges those taken, waits up to a second for Stored, and closes.
	Deliver(now time.Time, batch []Message) (taken int, err error)
	// Stored returns how many of the recoverable messages taken on this session, from the first, are synced.
	// Transactional messages are recoverable. It is polled on each output pass.
	Stored() uint64
	// Fill adds messages to send, for as long as out has room. It must not keep out.
	Fill(now time.Time, out *Outbox)
	// Released names sent messages that the peer has taken over: an express one when it is acknowledged,
	// a recoverable one when it is reported stored. Each batch is in send order, and valid during the call.
	Released(now time.Time, tags []Tag)
}

// Message is an incoming message. In [Endpoint.Deliver] it aliases the read buffer, and is valid during
// the call only.
type Message struct {
	// Raw is the packet without any trailing SessionHeader, and with the flag for one cleared.
	Raw []byte
	packet.UserMessage
}

// Tag is the Endpoint's own name for a message that it sends.
type Tag struct{ Queue, Message uint64 }
