package fuzz_test

import (
	"net/netip"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// statefulSource sends the messages for statefulKept, and no others.
var statefulSource = wire.GUID([]byte("a careful sender"))

// statefulPeer is the far side of one of FuzzStateful's sessions. It knows the right counts and ids, so that
// most of what it says gets past the session and into the queue manager.
type statefulPeer struct {
	*engine.Link
	host    *statefulHost
	machine *session.Machine
	id      wire.GUID

	taken      uint16
	stored     []packet.MessageID // the recoverable messages among those taken
	got        uint16
	gotDurable uint16
	awaiting   []packet.TxAck // an OrderAck for each transactional message that came
}

func newStatefulPeer(h *statefulHost, link *engine.Link, dialed bool) *statefulPeer {
	p := &statefulPeer{Link: link, host: h, id: h.anyManager()}
	open := session.NewAcceptor
	if dialed {
		open = session.NewInitiator
	}
	p.machine = open(h.now, session.Config{ID: h.engine.ID()}, p)
	return p
}

// anyManager returns one of a few GUIDs, so that they meet again.
func (h *statefulHost) anyManager() wire.GUID {
	return statefulPick(h, wire.GUID{1}, wire.GUID{1}, wire.GUID{1}, wire.GUID{1}, wire.GUID{2}, wire.GUID{2}, wire.GUID{3}, h.engine.ID(), wire.GUID{})
}

// Deliver counts what the queue manager took.
func (p *statefulPeer) Deliver(now time.Time, batch []session.Message) (int, error) {
	taken, err := p.Link.Deliver(now, batch)
	for _, m := range batch[:taken] {
		if p.taken++; m.User.Recoverable || m.HasTransaction {
			p.stored = append(p.stored, m.ID())
		}
	}
	return taken, err
}

func (p *statefulPeer) write(raw []byte) {
	for len(raw) > 0 && p.machine.Err() == nil {
		n := copy(p.machine.Buffer(), raw)
		p.machine.Received(p.host.now, n)
		raw = raw[n:]
	}
}

func (p *statefulPeer) shakeHands(dialed bool) {
	hello := packet.EstablishConnection{ClientGUID: p.id}
	if dialed {
		hello = packet.EstablishConnection{ClientGUID: p.host.engine.ID(), ServerGUID: p.id}
	}
	p.write(fuzz.Encode(hello))
	p.write(fuzz.Encode(packet.ConnectionParameters{WindowSize: statefulPick[uint16](p.host, 64, 64, 1, 0)}))
}

func (p *statefulPeer) speak() {
	switch h, op := p.host, p.host.below(32); {
	case op < 4:
		p.write(p.keptMessage())
	case op < 15:
		p.write(p.anyMessage())
	case op < 19:
		p.write(p.txAck())
	case op < 24:
		p.write(p.sessionAck())
	case op < 29:
		p.write(h.generator().Alter(statefulPick(h, p.anyMessage, p.anyMessage, p.txAck, p.sessionAck)()).Bytes)
	case op < 30:
		p.write(fuzz.Encode(h.generator().Packet()))
	case op < 31:
		p.write(h.take(h.below(40)))
	default:
		p.machine.ReceivedEOF(h.now)
	}
}

func (p *statefulPeer) address(m *packet.UserMessage, name string) {
	to, err := packet.ParseFormatName(`DIRECT=OS:here\private$\` + name)
	require.NoError(p.host.t, err)
	require.NoError(p.host.t, m.User.SetDestination(to))
}

func (p *statefulPeer) keptMessage() []byte {
	m := packet.UserMessage{
		Base: packet.BaseHeader{TimeToReachQueue: packet.Forever},
		User: packet.UserHeader{
			SourceQueueManager: statefulSource, MessageID: p.host.era<<16 | uint32(p.host.below(32))<<7,
			TimeToBeReceived: packet.Forever, Recoverable: true,
		},
	}
	p.address(&m, statefulKept)
	return fuzz.Encode(&m)
}

func (p *statefulPeer) anyMessage() []byte {
	h := p.host
	m := h.generator().UserMessage()
	m.User.SourceQueueManager, m.HasSession = h.anyManager(), false
	if h.below(8) != 0 {
		p.address(&m, statefulPick(h, statefulQueues...))
	}
	if h.below(2) == 0 {
		m.User.SentTime, m.User.TimeToBeReceived = uint32(h.now.Unix()), statefulPick[uint32](h, packet.Forever, 1, 30)
	}
	if h.below(4) == 0 { // a name that the queue manager must store, and find again after a restart
		name := statefulPick(h, `OS:there\q`, `TCP:192.0.2.1\`, `TCP:there\q`, `OS:there\ `, `OS:there\q `, `OS:here\private$\plain`, "")
		m.User.AdminQueue = packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16(name + string(h.take(h.below(2)*h.below(12))))}
		m.Properties.Acks, m.User.ResponseQueue = 15, packet.Queue{}
	}
	if tx := &m.Transaction; m.HasTransaction {
		tx.TxSequenceID, tx.TxSequenceNumber = uint64(h.below(4)), uint32(h.below(256))
		tx.PreviousTxSequenceNumber = statefulPick(h, 0, 0, tx.TxSequenceNumber-1)
	}
	return fuzz.Encode(&m)
}

func (p *statefulPeer) txAck() []byte {
	h := p.host
	m := h.generator().TxAck()
	if len(p.awaiting) > 0 {
		ack := statefulPick(h, p.awaiting...)
		ack.Class = statefulPick(h, ack.Class, ack.Class, packet.ClassAckReceive, packet.ClassNackBadDstQ, packet.ClassAckReachQueue, packet.ClassNackQPurged)
		m = ack.Message(packet.OrderQueue(netip.IPv6Loopback()))
	}
	return fuzz.Encode(&m)
}

func (p *statefulPeer) sessionAck() []byte {
	h := p.host
	return fuzz.Encode(packet.SessionHeader{
		AckSequenceNumber:          p.got - min(p.got, statefulPick[uint16](h, 0, 0, 1)),
		RecoverableMsgAckSeqNumber: p.gotDurable - min(p.gotDurable, statefulPick[uint16](h, 0, 0, 2)), RecoverableMsgAckFlags: 1,
		UserMsgSequenceNumber: p.taken, RecoverableMsgSeqNumber: uint16(len(p.stored)), WindowSize: statefulPick[uint16](h, 64, 1),
	})
}

// listen runs the session's timers, and checks all that it writes.
func (p *statefulPeer) listen() {
	h := p.host
	p.machine.Expire(h.now)
	for out := p.machine.Output(h.now, nil); len(out) > 0; {
		size, err := packet.Length(out)
		require.NoError(h.t, err)
		var got packet.Packet
		require.NoError(h.t, got.Decode(out[:size], nil))
		out = out[size:]
		switch got.Kind {
		case packet.KindSessionAck:
			p.believe(got.Ack)
		case packet.KindUserMessage:
			p.note(&got.Message)
		}
	}
	if p.machine.Done() {
		p.Close(h.now, p.machine.Err())
		h.peers = slices.DeleteFunc(h.peers, func(other *statefulPeer) bool { return other == p })
	}
}

func (p *statefulPeer) note(m *packet.UserMessage) {
	if p.got++; m.User.Recoverable {
		p.gotDurable++
	}
	if m.HasSession {
		p.believe(m.Session)
	}
	if tx := m.Transaction; m.HasTransaction {
		p.awaiting = append(p.awaiting, packet.TxAck{
			Class: packet.ClassOrderAck, TxSequenceID: tx.TxSequenceID, TxSequenceNumber: tx.TxSequenceNumber, MessageID: m.ID(),
		})
	}
}

// believe notes the messages that a header reports stored.
func (p *statefulPeer) believe(header packet.SessionHeader) {
	h := p.host
	require.LessOrEqual(h.t, header.AckSequenceNumber, p.taken)
	for bit := range 32 {
		if number := int(header.RecoverableMsgAckSeqNumber) + bit; header.RecoverableMsgAckFlags>>bit&1 != 0 {
			require.True(h.t, number >= 1 && number <= len(p.stored), "message %d of %d is reported stored", number, len(p.stored))
			if id := p.stored[number-1]; id.Source == statefulSource {
				h.reported[id.Ordinal] = true
			}
		}
	}
}
