package script

import (
	"encoding"
	"net/netip"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Must returns a value that a script cannot fail to get.
func Must[T any](value T, err error) T {
	check(err)
	return value
}

// Encode returns a packet's bytes.
func Encode(p encoding.BinaryAppender) []byte { return Must(p.AppendBinary(nil)) }

// Host is a queue manager.
type Host struct {
	Addr netip.Addr
	Port uint16
	ID   wire.GUID
	// Ordinal is that of its latest message.
	Ordinal uint32

	capture *Capture
}

// Host adds a queue manager on the usual port.
func (c *Capture) Host(address, id string) *Host {
	return &Host{Addr: netip.MustParseAddr(address), Port: packet.Port, ID: Must(wire.ParseGUID(id)), capture: c}
}

// Listener is where the host accepts sessions.
func (h *Host) Listener() netip.AddrPort { return netip.AddrPortFrom(h.Addr, h.Port) }

// Queue returns the format name of one of the host's private queues.
func (h *Host) Queue(name string) string {
	return "DIRECT=TCP:" + h.Addr.String() + `\private$\` + name
}

// Name parses a format name.
func Name(text string) packet.FormatName { return Must(packet.ParseFormatName(text)) }

// Message returns the host's next message, an express one.
func (h *Host) Message(destination, label string, body []byte) *packet.UserMessage {
	m := h.own(packet.UserMessage{
		Base:       packet.BaseHeader{Priority: packet.DefaultPriority, TimeToReachQueue: 4 * 24 * 3600},
		User:       packet.UserHeader{TimeToBeReceived: packet.Forever},
		Properties: packet.MessagePropertiesHeader{Label: wire.EncodeUTF16(label), MessageBody: body, HashAlgorithm: packet.HashSHA1},
	})
	check(m.User.SetDestination(Name(destination)))
	return m
}

func (h *Host) own(m packet.UserMessage) *packet.UserMessage {
	h.Ordinal++
	m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime = h.ID, h.Ordinal, uint32(h.capture.Now.Unix())
	return &m
}

// Recoverable makes a message recoverable.
func Recoverable(m *packet.UserMessage) *packet.UserMessage {
	m.User.Recoverable = true
	return m
}

// Transactional makes a message a transaction of its own, at a place in a sequence.
func Transactional(m *packet.UserMessage, sequence uint64, number uint32) *packet.UserMessage {
	m.Base.Priority, m.HasTransaction = 0, true
	m.Transaction = packet.TransactionHeader{
		First: true, Last: true, ID: number, TxSequenceID: sequence, TxSequenceNumber: number, PreviousTxSequenceNumber: number - 1,
	}
	return Recoverable(m)
}

// Asking makes a message ask for acknowledgments.
func Asking(m *packet.UserMessage, acks packet.AckFlags, adminQueue string) *packet.UserMessage {
	m.Properties.Acks = acks
	check(m.User.SetAdmin(Name(adminQueue)))
	return m
}

// Peer is one end of a session.
type Peer struct {
	*End
	// Window is what it advertises.
	Window uint16

	host                  *Host
	other                 *Peer
	sent, sentRecoverable uint16
	reported              uint16 // of the other's recoverable messages
}

// Session records a connection and its handshake.
func (h *Host) Session(to *Host) (client, server *Peer) { return h.SessionWithWindow(to, 64) }

// SessionWithWindow is Session with a window other than the usual.
func (h *Host) SessionWithWindow(to *Host, window uint16) (client, server *Peer) {
	clientEnd, serverEnd := h.capture.Dial(h.Addr, to.Listener())
	client = &Peer{End: clientEnd, Window: window, host: h}
	server = &Peer{End: serverEnd, Window: window, host: to, other: client}
	client.other = server
	client.Write(Encode(packet.EstablishConnection{ClientGUID: h.ID, NoPing: true, ServerOS: true}))
	server.Write(Encode(packet.EstablishConnection{ClientGUID: h.ID, ServerGUID: to.ID, NoPing: true, ServerOS: true}))
	parameters := Encode(packet.ConnectionParameters{RecoverableAckTimeout: 500, AckTimeout: 20000, WindowSize: window})
	client.Write(parameters)
	server.Write(parameters)
	return client, server
}

// Send sends messages in one write. Those with HasSession carry an acknowledgment.
func (p *Peer) Send(messages ...*packet.UserMessage) {
	var data []byte
	for _, m := range messages {
		if p.sent++; m.User.Recoverable {
			p.sentRecoverable++
		}
		if m.HasSession {
			m.Session = p.Header(true)
		}
		data = Must(m.AppendBinary(data))
	}
	p.Write(data)
}

// Header returns the peer's counts, and if stored is set, reports up to 32 more messages as stored.
func (p *Peer) Header(stored bool) packet.SessionHeader {
	h := packet.SessionHeader{
		AckSequenceNumber: p.other.sent, UserMsgSequenceNumber: p.sent, RecoverableMsgSeqNumber: p.sentRecoverable, WindowSize: p.Window,
	}
	if count := min(p.other.sentRecoverable-p.reported, 32); stored && count > 0 {
		h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags = p.reported+1, uint32(1<<uint64(count)-1)
		p.reported += count
	}
	return h
}

// Ack reports all that came as received and stored.
func (p *Peer) Ack() {
	for more := true; more; more = p.reported != p.other.sentRecoverable {
		p.Write(Encode(p.Header(true)))
	}
}

// Deliver sends messages, which the other end acknowledges.
func (p *Peer) Deliver(messages ...*packet.UserMessage) {
	p.Send(messages...)
	p.other.Ack()
}

// TxAck returns the OrderAck for a transactional message, or with another class its FinalAck.
func (p *Peer) TxAck(m *packet.UserMessage, class packet.Class) *packet.UserMessage {
	tx := m.Transaction
	ack := packet.TxAck{
		Class: class, MessageID: m.ID(),
		TxSequenceID: tx.TxSequenceID, TxSequenceNumber: tx.TxSequenceNumber, PreviousTxSequenceNumber: tx.TxSequenceNumber - 1,
	}
	return p.host.own(ack.Message(packet.OrderQueue(p.other.host.Addr)))
}

// Order delivers the OrderAck for a message and those before it.
func (p *Peer) Order(m *packet.UserMessage) { p.Deliver(p.TxAck(m, packet.ClassOrderAck)) }

// AdminAck returns an acknowledgment for a message's admin queue.
func (p *Peer) AdminAck(m *packet.UserMessage, class packet.Class) *packet.UserMessage {
	ack := p.host.Message(m.User.AdminText(), m.Properties.Label.String(), nil)
	ack.Properties.MessageClass, ack.Properties.CorrelationID = class, m.ID()
	check(ack.User.SetResponse(Must(m.User.Destination())))
	return ack
}
