package fuzz

import (
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// UserMessage returns a message with any mix of optional headers and queue types. Its label may hold control
// characters and unpaired surrogates, and its signature, certificate and key are random bytes.
func (g *Generator) UserMessage() packet.UserMessage {
	m := g.plainMessage(g.GUID(), g.FormatName())
	m.Base.TimeToReachQueue = pick(g, packet.Forever, 345600, g.random.Uint32())
	m.User.TimeToBeReceived = pick(g, packet.Forever, 0, g.random.Uint32())
	m.User.Hops, m.User.Journal, m.User.DeadLetter = uint8(g.random.IntN(30)), g.flip(), g.flip()
	if m.User.HasConnectorType = g.oneIn(4); m.User.HasConnectorType {
		m.User.ConnectorType = g.GUID()
	}
	g.addReplyQueues(&m)
	if g.oneIn(3) {
		g.addTransaction(&m)
	}
	if g.oneIn(3) {
		g.addSecurity(&m)
	}
	if m.HasDebug = g.oneIn(5); m.HasDebug && g.flip() {
		m.Base.Trace, m.Debug = true, packet.DebugHeader{HasQueue: true, QueueIdentifier: g.GUID()}
	}
	if m.HasSoap = g.oneIn(5); m.HasSoap {
		m.Soap.Header = wire.EncodeUTF16(g.text(0, 9, nameAlphabet))
		m.Soap.Body = wire.EncodeUTF16(g.text(0, 9, nameAlphabet))
	}
	if m.HasMultiQueue = g.oneIn(4); m.HasMultiQueue {
		m.MultiQueue = packet.MultiQueueFormatHeader{
			Destination: g.addressList(1), Administration: g.addressList(0), Response: g.addressList(0), Signature: g.bytes(5),
		}
	}
	if m.HasSession = g.oneIn(4); m.HasSession {
		m.Session = g.sessionHeader()
	}
	m.Properties.SpareBodySize = pick[uint32](g, 0, 0, 1, 6)
	return m
}

// TxAck returns an OrderAck or a FinalAck.
func (g *Generator) TxAck() packet.UserMessage {
	previous := g.random.Uint32N(1000)
	m := packet.TxAck{
		Class:        pick(g, packet.ClassOrderAck, packet.ClassOrderAck, packet.ClassAckReceive, packet.ClassNackBadDstQ),
		TxSequenceID: g.random.Uint64(), TxSequenceNumber: previous + 1, PreviousTxSequenceNumber: previous,
		MessageID: g.messageID(),
	}.Message(packet.OrderQueue(g.address()))
	m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime = g.GUID(), g.random.Uint32(), g.sentTime()
	return m
}

func (g *Generator) sentTime() uint32 { return 1_700_000_000 + g.random.Uint32N(1_000_000) }

func (g *Generator) messageID() packet.MessageID {
	return packet.MessageID{Source: g.GUID(), Ordinal: g.random.Uint32()}
}

// plainMessage has no optional header, never expires and asks for no answer.
func (g *Generator) plainMessage(source wire.GUID, to packet.FormatName) packet.UserMessage {
	m := packet.UserMessage{
		Base: packet.BaseHeader{Priority: uint8(g.random.IntN(packet.MaxPriority + 1)), TimeToReachQueue: packet.Forever},
		User: packet.UserHeader{
			SourceQueueManager: source, QueueManagerAddress: g.GUID(), TimeToBeReceived: packet.Forever,
			SentTime: g.sentTime(), MessageID: g.random.Uint32(), Recoverable: g.flip(),
		},
		Properties: packet.MessagePropertiesHeader{
			CorrelationID: pick(g, packet.MessageID{}, g.messageID()),
			BodyType:      pick[uint32](g, 0, 8, 31, 0x1011), ApplicationTag: g.random.Uint32(),
			HashAlgorithm: packet.HashSHA1, EncryptionAlgorithm: packet.EncryptionRC4,
			Label:         wire.EncodeUTF16(pick(g, g.text(0, 12, labelAlphabet), "", g.text(packet.MaxLabel, packet.MaxLabel, nameAlphabet), "label")),
			ExtensionData: g.bytes(pick(g, 0, 9)), MessageBody: g.bytes(pick(g, 0, 7, 200)),
		},
	}
	must(m.User.SetDestination(to))
	return m
}

func (g *Generator) addReplyQueues(m *packet.UserMessage) {
	privateOn := func(host wire.GUID) packet.FormatName {
		return packet.FormatName{Kind: packet.FormatPrivate, GUID: host, Number: g.random.Uint32()}
	}
	source, destination := m.User.SourceQueueManager, m.User.QueueManagerAddress
	admin := pick(g, packet.FormatName{}, g.FormatName(), privateOn(source), privateOn(destination), privateOn(g.GUID()))
	must(m.User.SetAdmin(admin))
	must(m.User.SetResponse(pick(g, packet.FormatName{}, g.FormatName(), admin, privateOn(source), privateOn(destination), privateOn(admin.GUID))))
	if !admin.IsZero() {
		m.Properties.Acks = packet.AckFlags(1 + g.random.IntN(15))
	}
}

func (g *Generator) addTransaction(m *packet.UserMessage) {
	previous := g.random.Uint32N(1000)
	m.HasTransaction, m.User.Recoverable, m.Base.Priority = true, true, 0
	m.Transaction = packet.TransactionHeader{
		FinalAck: g.flip(), First: g.flip(), Last: g.flip(), ID: g.random.Uint32N(packet.MaxTransactionID + 1),
		TxSequenceID: g.random.Uint64(), TxSequenceNumber: previous + 1, PreviousTxSequenceNumber: previous,
	}
	if g.oneIn(4) {
		m.Transaction.HasConnectorQM, m.Transaction.ConnectorQM = true, g.GUID()
	}
}

func (g *Generator) addSecurity(m *packet.UserMessage) {
	sid, err := wire.ParseSID("S-1-5-21-1-2-3-1000")
	must(err)
	m.HasSecurity, m.Security = true, packet.SecurityHeader{SenderIDType: packet.SenderIDSID, SecurityID: sid}
	if s := &m.Security; g.flip() {
		s.HasSecurityData, s.DefaultProvider, s.Encrypted = true, g.flip(), g.flip()
		s.EncryptionKey, s.Signature, s.SenderCert, s.ProviderInfo = g.bytes(9), g.bytes(9), g.bytes(9), g.bytes(9)
	}
}

func (g *Generator) addressList(least int) packet.AddressList {
	var names []packet.FormatName
	for range least + g.random.IntN(3) {
		name := g.FormatName()
		if g.oneIn(6) {
			name = packet.FormatName{Kind: packet.FormatDistributionList, GUID: g.GUID()}
		}
		names = append(names, name)
	}
	list, err := packet.NewAddressList(names)
	must(err)
	return list
}
