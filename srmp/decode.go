package srmp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Anonymous is the id of a message without an <Msmq> element. Two such messages are never duplicates
// (MC-MQSRM 3.1.5.1.11).
var Anonymous = packet.MessageID{Ordinal: 1}

var documents = sync.Pool{New: func() any { return new(document) }}

// Decode overwrites m with the message in the body of a request (MC-MQSRM 3.1.5.1.1). Its body and extension
// may alias content. The time stands in for a missing <sentAt>. Every error means a malformed request.
//
// An XML signature is passed over, so that its message counts as unsigned.
func Decode(m *packet.UserMessage, contentType string, content []byte, now time.Time) error {
	p, err := split(contentType, content)
	if err != nil {
		return err
	}
	if len(p.envelope) > MaxEnvelope {
		return fmt.Errorf("the envelope has %d bytes, and the limit is %d", len(p.envelope), MaxEnvelope)
	}
	d := documents.Get().(*document)
	defer documents.Put(d)
	if d.elements, d.err = scan(string(p.envelope), d.elements); d.err == nil {
		*m = packet.UserMessage{}
		m.Properties.MessageBody, m.Properties.ExtensionData = p.body, p.extension
		d.header().decode(m, uint32(now.Unix()))
	}
	if d.err != nil {
		return fmt.Errorf("the envelope: %w", d.err)
	}
	return m.Validate()
}

// header is the children of <se:Header>.
type header struct {
	path, properties, services, stream, msmq          node
	deliveryReceipt, commitmentReceipt, streamReceipt node
}

func inSpace(e *element, space string) bool {
	return e.space == space || e.space == strings.TrimSuffix(space, "/") // 2.2.2 and 2.2.3 disagree
}

func (d *document) header() (h header) {
	none := node{d, missing}
	h = header{none, none, none, none, none, none, none, none}
	root := node{d, 0}
	if e := &d.elements[0]; e.name != "Envelope" || !inSpace(e, soapSpace) {
		d.fail("its root is <%.60s>, not a SOAP 1.1 <Envelope>", e.name)
	}
	parent := root.need("Header")
	if root.need("Body"); d.err != nil {
		return h
	}
	for i := parent.index + 1; i < d.elements[parent.index].end; i = d.elements[i].end {
		e := &d.elements[i]
		switch place, space := h.place(e.name); {
		case place != nil && !inSpace(e, space):
			d.fail("<%s> is not in the namespace %s", e.name, space)
		case place != nil && place.present():
			d.fail("<%s> occurs twice", e.name)
		case place != nil:
			place.index = i
		case e.mustUnderstand && e.name != "Signature":
			d.fail("<%.60s> is marked mustUnderstand, and is unknown", e.name)
		}
	}
	parent.need("path")
	parent.need("properties")
	return h
}

func (h *header) place(name string) (_ *node, space string) {
	switch name {
	case "path":
		return &h.path, pathSpace
	case "Msmq":
		return &h.msmq, msmqSpace
	case "Stream": // as the examples have it
		name = "stream"
	}
	names := []string{"properties", "services", "stream", "deliveryReceipt", "commitmentReceipt", "streamReceipt"}
	if i := slices.Index(names, name); i >= 0 {
		return []*node{&h.properties, &h.services, &h.stream, &h.deliveryReceipt, &h.commitmentReceipt, &h.streamReceipt}[i], srmpSpace
	}
	return nil, ""
}

func (h header) decode(m *packet.UserMessage, now uint32) {
	var receipts Receipts
	h.decodeMsmq(m)
	h.decodeTimes(m, now)
	receipts.Commitment = h.decodeServices(m)
	if h.stream.present() {
		receipts.Stream = h.decodeStream(m)
	}
	receipts.Attach(m)
	h.decodeReceipt(m)
	if h.streamReceipt.present() {
		h.decodeStreamReceipt(m)
	} else {
		h.decodeAddress(m)
	}
	if via := h.path.child("rev").child("via"); isURL(via.text()) {
		m.User.ResponseQueue = directQueue(via.url())
	} else if strings.HasPrefix(via.text(), msmqPrefix) {
		name, err := nameOf(via.text())
		via.expect(err == nil && m.User.SetResponse(name) == nil, "the name of a queue")
	}
}

func (h *header) decodeAddress(m *packet.UserMessage) {
	to := h.path.need("to")
	if hasPrefixFold(to.text(), msmqPrefix+"MULTICAST") {
		to.fail("multicast is not supported")
	}
	m.User.DestinationQueue = directQueue(to.url())
	if action := h.path.need("action"); action.present() {
		text := action.elements[action.index].text // a label may end in white space
		if !strings.HasPrefix(text, msmqPrefix) {
			text = action.text()
		}
		if label, found := strings.CutPrefix(text, msmqPrefix); found {
			m.Properties.Label = wire.EncodeUTF16(label)
		}
	}
}

// decodeTimes takes <expiresAt> beside <TTrq> as the time to be received, which example 4.2 shows it to be.
func (h *header) decodeTimes(m *packet.UserMessage, now uint32) {
	if sentAt := h.properties.child("sentAt"); sentAt.present() {
		now = sentAt.seconds()
	}
	expires := h.properties.need("expiresAt").limit(now)
	m.User.SentTime, m.Base.TimeToReachQueue, m.User.TimeToBeReceived = now, expires, packet.Forever
	if reach := h.msmq.child("TTrq"); reach.present() {
		m.Base.TimeToReachQueue, m.User.TimeToBeReceived = reach.limit(now), expires
	}
}

func (h *header) decodeMsmq(m *packet.UserMessage) {
	n, id, user, p := h.msmq, h.path.need("id"), &m.User, &m.Properties
	if !n.present() {
		user.MessageID, m.Base.Priority = Anonymous.Ordinal, packet.DefaultPriority
		return
	}
	user.MessageID, user.SourceQueueManager = id.messageID().Ordinal, n.need("SourceQmGuid").guid() // product note 7
	p.MessageClass = packet.Class(n.need("Class").number(math.MaxUint16))
	m.Base.Priority, m.Base.Trace = uint8(n.need("Priority").number(packet.MaxPriority)), n.has("Trace")
	user.Journal, user.DeadLetter = n.has("Journal"), n.has("DeadLetter")
	connector := n.child("ConnectorType")
	user.ConnectorType, user.HasConnectorType = connector.guid(), connector.present()
	p.CorrelationID, p.ApplicationTag = n.child("Correlation").correlation(), n.child("App").number(math.MaxUint32)
	p.BodyType, p.HashAlgorithm = n.child("BodyType").number(math.MaxUint32), n.child("HashAlgorithm").number(math.MaxUint32)
	if provider := n.child("Provider"); provider.present() {
		info := binary.LittleEndian.AppendUint32(nil, provider.need("Type").number(math.MaxUint32))
		m.HasSecurity, m.Security.ProviderInfo = true, wire.AppendUTF16(info, provider.need("Name").text()+"\x00")
	}
	to, admin, response := n.child("DestinationMqf"), n.child("AdminMqf"), n.child("ResponseMqf")
	if m.HasMultiQueue = to.present() || admin.present() || response.present(); m.HasMultiQueue {
		m.MultiQueue = packet.MultiQueueFormatHeader{Destination: to.queues(), Administration: admin.queues(), Response: response.queues()}
	}
}

// decodeServices returns where commitment receipts go, if delivery receipts go elsewhere.
func (h *header) decodeServices(m *packet.UserMessage) (elsewhere string) {
	m.User.Recoverable = h.services.has("durable")
	delivery, commitment := h.services.child("deliveryReceiptRequest"), h.services.child("commitmentReceiptRequest")
	if delivery.present() {
		m.Properties.Acks |= packet.AckArrival
	}
	if commitment.has("positiveOnly") {
		m.Properties.Acks |= packet.AckReceive
	}
	if commitment.has("negativeOnly") {
		m.Properties.Acks |= packet.NackReceive
	}
	elsewhere = commitment.need("sendTo").url()
	admin := cmp.Or(delivery.need("sendTo").url(), elsewhere)
	if admin != "" {
		m.User.AdminQueue = directQueue(admin)
	}
	if elsewhere == admin {
		return ""
	}
	return elsewhere
}

// decodeStream returns where the stream's receipts go, if this message says.
func (h *header) decodeStream(m *packet.UserMessage) (receiptsTo string) {
	n, eod, tx := h.stream, h.msmq.child("Eod"), &m.Transaction
	if !h.msmq.present() {
		n.fail("a stream message lacks <Msmq>")
	}
	m.HasTransaction, m.User.Recoverable, m.Base.Priority = true, true, 0
	m.User.SourceQueueManager, tx.TxSequenceID = n.need("streamId").streamID()
	current := n.need("current")
	tx.TxSequenceNumber = current.number(math.MaxUint32)
	current.expect(tx.TxSequenceNumber > 0, "1 or more")
	tx.PreviousTxSequenceNumber = tx.TxSequenceNumber - 1
	if previous := n.child("previous"); previous.present() {
		tx.PreviousTxSequenceNumber = previous.number(tx.PreviousTxSequenceNumber)
	}
	connector := eod.child("ConnectorId")
	tx.First, tx.Last, tx.FinalAck = eod.has("First"), eod.has("Last"), m.User.DeadLetter
	tx.ConnectorQM, tx.HasConnectorQM = connector.guid(), connector.present()
	to := n.child("start").need("sendReceiptsTo")
	if to.present() {
		_, err := OrderQueue(to.url())
		to.expect(err == nil, "a URL with a host")
	}
	return to.text()
}

// decodeReceipt gives a delivery or commitment receipt its class, and the id of its message.
func (h *header) decodeReceipt(m *packet.UserMessage) {
	p := &m.Properties
	switch decision := h.commitmentReceipt.need("decision"); {
	case h.deliveryReceipt.present():
		p.MessageClass, p.CorrelationID = packet.ClassAckReachQueue, h.deliveryReceipt.need("id").messageID()
		return
	case !h.commitmentReceipt.present():
		return
	case decision.text() == "positive":
		p.MessageClass = packet.ClassAckReceive
	default:
		decision.expect(decision.text() == "negative", "positive or negative")
		if !p.MessageClass.Negative() {
			p.MessageClass = packet.ClassNackReceiveRejected
		}
	}
	p.CorrelationID = h.commitmentReceipt.need("id").messageID()
}

func (h *header) decodeStreamReceipt(m *packet.UserMessage) {
	ack := packet.TxAck{Class: packet.ClassOrderAck}
	if h.commitmentReceipt.present() {
		ack.Class, ack.MessageID = m.Properties.MessageClass, m.Properties.CorrelationID
	}
	var sender wire.GUID
	sender, ack.TxSequenceID = h.streamReceipt.need("streamId").streamID()
	ack.TxSequenceNumber = h.streamReceipt.need("lastOrdinal").number(math.MaxUint32)
	ack.PreviousTxSequenceNumber = max(ack.TxSequenceNumber, 1) - 1
	to := h.path.need("to")
	receipt, err := StreamReceipt(ack, sender, to.url())
	to.expect(err == nil, "a URL with a host")
	user := &receipt.User
	user.SourceQueueManager, user.MessageID, user.SentTime = m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime
	*m = receipt
}
