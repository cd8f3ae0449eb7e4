package fuzz

import (
	"encoding"

	"github.com/msmq/msmq/packet"
)

// Step is one packet of a conversation.
type Step struct {
	FromInitiator bool
	Bytes         []byte
}

// Conversation is the packets of one TCP session, in the order in which they were sent.
type Conversation []Step

// Stream returns all that one side sent.
func (c Conversation) Stream(fromInitiator bool) []byte {
	var stream []byte
	for _, step := range c {
		if step.FromInitiator == fromInitiator {
			stream = append(stream, step.Bytes...)
		}
	}
	return stream
}

// Conversation returns a healthy session: both steps of the handshake, then so many express and recoverable
// messages to a queue, all acknowledged within the window. The messages never expire and ask for no answer.
// There may be at most 65,535, where a session's counts would wrap.
func (g *Generator) Conversation(to packet.FormatName, messages int) Conversation {
	var c Conversation
	say := func(fromInitiator bool, p encoding.BinaryAppender) { c = append(c, Step{fromInitiator, Encode(p)}) }

	hello := packet.EstablishConnection{ClientGUID: g.GUID(), TimeStamp: g.random.Uint32(), NoPing: true, ServerOS: true}
	say(true, hello)
	hello.ServerGUID = g.GUID()
	say(false, hello)
	parameters := g.parameters()
	say(true, parameters)
	say(false, parameters)

	ack := packet.SessionHeader{WindowSize: parameters.WindowSize}
	var recoverable, unacknowledged uint16
	for i := 1; i <= messages; i++ {
		m := g.plainMessage(hello.ClientGUID, to)
		m.User.MessageID = uint32(i)
		ack.AckSequenceNumber++
		if m.User.Recoverable {
			if recoverable++; ack.RecoverableMsgAckFlags == 0 {
				ack.RecoverableMsgAckSeqNumber = recoverable
			}
			ack.RecoverableMsgAckFlags = ack.RecoverableMsgAckFlags<<1 | 1
		}
		m.HasSession = g.oneIn(8)
		m.Session = packet.SessionHeader{UserMsgSequenceNumber: uint16(i), RecoverableMsgSeqNumber: recoverable, WindowSize: ack.WindowSize}
		say(true, &m)

		const flagsPerHeader = 32
		if unacknowledged++; i == messages || unacknowledged == min(ack.WindowSize, flagsPerHeader) || g.oneIn(5) {
			say(false, ack)
			unacknowledged, ack.RecoverableMsgAckSeqNumber, ack.RecoverableMsgAckFlags = 0, 0, 0
		}
	}
	return c
}
