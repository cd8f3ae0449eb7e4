package packet

import (
	"bytes"
	"net/netip"

	"github.com/msmq/msmq/wire"
)

const (
	// OrderQueueName is the private queue to which OrderAcks and FinalAcks are addressed.
	OrderQueueName = "order_queue$"
	// OrderQueueNumber is that queue's number in a private format name.
	OrderQueueNumber = 4

	orderQueueSuffix = `\PRIVATE$\` + OrderQueueName
	txAckBodySize    = 36
)

var txAckLabel = wire.EncodeUTF16("QM Ordering Ack")

// TxAck is an OrderAck (MS-MQQB 2.2.4) if Class is ClassOrderAck, and otherwise a FinalAck (2.2.5).
type TxAck struct {
	Class                    Class
	TxSequenceID             uint64
	TxSequenceNumber         uint32
	PreviousTxSequenceNumber uint32
	MessageID                MessageID // of the message that a FinalAck is about; zero in an OrderAck
}

// OrderQueue returns the order queue of the queue manager at addr.
func OrderQueue(addr netip.Addr) FormatName {
	name := FormatName{
		Kind: FormatDirect, Protocol: ProtocolTCP, Host: addr.Unmap().WithZone("").String(),
		Path: QueuePath{Kind: PathPrivate, Name: OrderQueueName},
	}
	name.spelling = directPrefix + "TCP:" + name.Host + orderQueueSuffix
	return name
}

// TxAck returns the OrderAck or FinalAck that m is, if its destination, label and size make it one.
func (m *UserMessage) TxAck() (TxAck, bool) {
	p := &m.Properties
	if len(p.MessageBody) != txAckBodySize || !bytes.Equal(p.Label, txAckLabel) || !m.User.DestinationQueue.isOrderQueue() {
		return TxAck{}, false
	}
	a := TxAck{Class: p.MessageClass}
	a.decode(wire.NewReader(p.MessageBody, nil))
	return a, true
}

// ObserveTxAck reports the fields of the body of an OrderAck or FinalAck, with offsets from the body's start.
// It reports nothing for another message.
func (m *UserMessage) ObserveTxAck(observer wire.Observer) {
	if a, ok := m.TxAck(); ok {
		a.decode(wire.NewReader(m.Properties.MessageBody, observer))
	}
}

func (q *Queue) isOrderQueue() bool {
	if q.Type == QueueDirect {
		return q.Direct[max(0, len(q.Direct)-2*len(orderQueueSuffix)):].EqualFold(orderQueueSuffix)
	}
	return q.Type == QueuePrivateDestination && q.Number == OrderQueueNumber
}

func (a *TxAck) decode(r *wire.Reader) {
	name := "FinalAckBody"
	if a.Class == ClassOrderAck {
		name = "OrderAckBody"
	}
	outer := r.Enter(name)
	a.TxSequenceID = r.Uint64As("TxSequenceID", wire.Hex)
	a.TxSequenceNumber = r.Uint32("TxSequenceNumber")
	a.PreviousTxSequenceNumber = r.Uint32("TxPreviousSequenceNumber")
	if a.Class == ClassOrderAck {
		r.Skip("Reserved", MessageIDSize)
	} else {
		a.MessageID.Source = r.GUID("SourceGUID")
		a.MessageID.Ordinal = r.Uint32("MessageID")
	}
	r.Leave(outer)
}

// Message returns the packet that carries a to an order queue, which has a direct or a private format name.
// The caller sets SourceQueueManager, MessageID and SentTime. An OrderAck is express, a FinalAck recoverable.
func (a TxAck) Message(to FormatName) UserMessage {
	if a.Class == ClassOrderAck {
		a.MessageID = MessageID{}
	}
	body := le.AppendUint64(make([]byte, 0, txAckBodySize), a.TxSequenceID)
	body = le.AppendUint32(le.AppendUint32(body, a.TxSequenceNumber), a.PreviousTxSequenceNumber)
	m := UserMessage{
		Base: BaseHeader{TimeToReachQueue: Forever},
		User: UserHeader{TimeToBeReceived: Forever, Recoverable: a.Class != ClassOrderAck},
		Properties: MessagePropertiesHeader{
			MessageClass: a.Class, HashAlgorithm: HashSHA1, EncryptionAlgorithm: EncryptionRC4,
			Label: bytes.Clone(txAckLabel), MessageBody: a.MessageID.append(body),
		},
	}
	if to.IsZero() || m.User.SetDestination(to) != nil {
		// The queue's number always means the order queue of whoever gets the packet.
		m.User.DestinationQueue = Queue{Type: QueuePrivateDestination, Number: OrderQueueNumber}
	}
	return m
}
