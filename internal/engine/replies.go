package engine

import (
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/srmp"
	"github.com/msmq/msmq/wire"
)

// ackFlag returns the flag with which a message asks for an acknowledgment of this class.
func ackFlag(class packet.Class) packet.AckFlags {
	switch {
	case class == packet.ClassAckReachQueue:
		return packet.AckArrival
	case class == packet.ClassAckReceive:
		return packet.AckReceive
	case class >= packet.ClassNackQDeleted:
		return packet.NackReceive
	}
	return packet.NackArrival
}

// hidden reports whether a class would tell a stranger about our queues (MS-MQQB 3.1.7.15).
func hidden(class packet.Class) bool {
	switch class {
	case packet.ClassNackBadDstQ, packet.ClassNackAccessDenied, packet.ClassNackBadSignature,
		packet.ClassNackBadEncryption, packet.ClassNackUnsupportedCryptoProvider:
		return true
	}
	return false
}

// stamp makes a message ours.
func (e *Engine) stamp(now time.Time, m *packet.UserMessage, ordinal uint32) {
	m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime = e.id, ordinal, unix(now)
}

// newReply starts a message that answers another, and never expires.
func (e *Engine) newReply(now time.Time, to *parcel, class packet.Class) packet.UserMessage {
	var reply packet.UserMessage
	e.stamp(now, &reply, e.nextOrdinal())
	reply.Base.Priority, reply.Base.TimeToReachQueue = to.Base.Priority, packet.Forever
	reply.User.TimeToBeReceived = packet.Forever
	reply.Properties.MessageClass = class
	reply.Properties.HashAlgorithm, reply.Properties.EncryptionAlgorithm = to.Properties.HashAlgorithm, to.Properties.EncryptionAlgorithm
	return reply
}

// acknowledge sends an administration acknowledgment, if the message asks for it (MS-MQQB 3.1.7.15).
func (e *Engine) acknowledge(now time.Time, m *parcel, class packet.Class) {
	if m.Properties.Acks&ackFlag(class) == 0 || hidden(class) && !e.config.InsecureNacks && !m.local() {
		return
	}
	header := m.User
	header.AdminQueue = srmp.AdminQueue(m.UserMessage, class)
	if header.QueueManagerAddress.IsZero() {
		header.QueueManagerAddress = e.id
	}
	admin, err := header.Admin()
	if err != nil {
		e.dropped(now, m.UserMessage, header.AdminText(), err.Error())
		return
	}
	if admin.IsZero() {
		return
	}
	ack := e.newReply(now, m, class)
	ack.User.Recoverable = m.User.Recoverable
	p, original := &ack.Properties, &m.Properties
	p.CorrelationID, p.Label, p.ApplicationTag = m.ID(), original.Label, original.ApplicationTag
	if class.Negative() && !m.Private() {
		p.BodyType, p.MessageBody, p.ExtensionData = original.BodyType, original.MessageBody, original.ExtensionData
	}
	err = ack.User.SetDestination(admin)
	if destination, unreadable := header.Destination(); err == nil && unreadable == nil {
		_ = ack.User.SetResponse(destination) // the acknowledgment is worth more than this field
	}
	if ack.Size() > packet.MaxSize {
		p.BodyType, p.MessageBody, p.ExtensionData = 0, nil, nil
	}
	e.reply(now, m, admin, &ack, err)
}

// report sends the report message for a traced message that entered its queue (MS-MQQB 3.1.5.8.9), or that
// left for nextHop (3.1.7.1.7).
func (e *Engine) report(now time.Time, m *parcel, nextHop string) {
	if !m.HasDebug || m.Debug.QueueIdentifier.IsZero() {
		return
	}
	source, ordinal, hops := m.User.SourceQueueManager, m.User.MessageID, m.User.Hops
	label := fmt.Sprintf("%.4s:%08X:%02X received by %s at %s",
		source, ordinal, hops, source, now.UTC().Format("03:04:05 PM Mon,Jan 02 06"))
	body := fmt.Sprintf("<MESSAGE ID>%08X</MESSAGE ID>\r\n<TARGET QUEUE>%s</TARGET QUEUE>\r\n", ordinal, m.User.DestinationText())
	if nextHop != "" {
		body += fmt.Sprintf("<NEXT HOP>%s</NEXT HOP>\r\n<HOP COUNT>%02X </HOP COUNT>\r\n", nextHop, hops)
	}
	const wideString = 31 // VT_LPWSTR
	report := e.newReply(now, m, packet.ClassReport)
	report.Properties.Label, report.Properties.MessageBody = wire.EncodeUTF16(label), wire.EncodeUTF16(body)
	report.Properties.BodyType = wideString
	to := packet.FormatName{Kind: packet.FormatPublic, GUID: m.Debug.QueueIdentifier}
	e.reply(now, m, to, &report, report.User.SetDestination(to))
}

// reply queues a message that another one caused, unless making it failed with err.
func (e *Engine) reply(now time.Time, cause *parcel, to packet.FormatName, made *packet.UserMessage, err error) {
	if err == nil {
		err = e.queueReply(now, cause, to, made)
	}
	if err != nil {
		e.dropped(now, cause.UserMessage, to.String(), err.Error())
	}
}

func (e *Engine) queueReply(now time.Time, cause *parcel, to packet.FormatName, made *packet.UserMessage) error {
	m, err := e.pack(now, made)
	defer e.unload(m)
	if err != nil {
		return err
	}
	if e.isLocal(to) {
		m.sponsor = cause
		if b := e.inbox(to); b == nil || !b.fits(int64(len(m.raw))) || e.roomIn(now, b, m) {
			e.admit(now, b, m)
		}
		return nil
	}
	way, err := e.routeReply(now, cause, to)
	if err != nil {
		return err
	}
	if b := e.openOutgoing(now, way); e.roomIn(now, b, m) {
		e.forward(now, b, m)
	}
	return nil
}

func orderQueueOf(manager wire.GUID) packet.FormatName {
	return packet.FormatName{Kind: packet.FormatPrivate, GUID: manager, Number: orderQueueNumber}
}

// finalAckSize is ample room for a stored FinalAck.
const finalAckSize = 512

// roomForFinalAcks says whether messages may leave their queue. Unlike a copy, a FinalAck is never dropped.
func (e *Engine) roomForFinalAcks(picks ...[]pick) error {
	owed := 0
	for _, some := range picks {
		for _, p := range some {
			if p.Flags&flagFinalAck != 0 {
				owed++
			}
		}
	}
	if owed > 0 && !e.store.Reserve(owed*finalAckSize) {
		return fmt.Errorf("%w: there is no room for the FinalAcks that these messages' senders wait for; "+
			"if trying again does not help, free some space, empty a journal, or let the senders take those in the outgoing queues", queue.ErrDiskFull)
	}
	return nil
}

// finalAck tells a transactional message's source what became of it (MS-MQQB 3.1.7.17). The source keeps
// its copy until this comes, so no quota stands in its way, and callers have made sure of disk space.
func (e *Engine) finalAck(now time.Time, about *parcel, class packet.Class) {
	source := about.User.SourceQueueManager
	to := orderQueueOf(source)
	ack := packet.TxAck{
		Class: class, MessageID: about.ID(), TxSequenceID: about.Transaction.TxSequenceID,
		TxSequenceNumber: about.Transaction.TxSequenceNumber, PreviousTxSequenceNumber: about.Transaction.PreviousTxSequenceNumber,
	}
	if url := srmp.ReceiptsOf(about.UserMessage).Stream; url != "" {
		e.queueStreamReceipt(now, about, url, ack)
		return
	}
	made := ack.Message(to)
	e.stamp(now, &made, e.nextOrdinal())
	m, err := e.pack(now, &made)
	defer e.unload(m)
	e.store.Reserve(len(m.raw)) // if copies have taken its room since, it uses the store's own reserve
	if err != nil {
		e.dropped(now, about.UserMessage, to.String(), err.Error())
		return
	}
	e.rememberOrigin(now, about)
	b := e.openOutgoing(now, route{name: to, reply: true, via: source})
	if id := e.forward(now, b, m); ackFlag(class) == packet.NackArrival {
		b.out.lastRefusal = id
	}
}
