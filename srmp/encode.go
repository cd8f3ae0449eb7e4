package srmp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Request is a message as it is posted.
type Request struct {
	URL         string
	ContentType string
	Body        []byte
}

// Header returns the request's headers, spelled as in MC-MQSRM 4.
func (r *Request) Header() http.Header {
	return http.Header{"Content-Type": {r.ContentType}, "SOAPAction": {`"MSMQMessage"`}, "Proxy-Accept": {"NonInteractiveClient"}}
}

var (
	errPrivate = errors.New("SRMP cannot carry an encrypted message: send it by a TCP: or OS: name, or unencrypted over HTTPS")
	errSigned  = errors.New("a message cannot be signed over HTTP or HTTPS: send it by a TCP: or OS: name, or use a client certificate")
)

// Check says why an application's message cannot go over SRMP with its meaning intact.
func Check(m *packet.UserMessage) error {
	admin, err := m.User.Admin()
	switch limit := packet.MaxSize - 2*MaxURL; { // the receiver stores URLs with it
	case m.Private():
		return errPrivate
	case m.Signed():
		return errSigned
	case err != nil:
		return err
	case !admin.IsZero() && !admin.Protocol.IsHTTP():
		return fmt.Errorf("the admin queue of an HTTP message must be an HTTP format name, such as DIRECT=HTTP://host/msmq/private$/acks, and %s is not", admin)
	case m.Properties.MessageClass != packet.ClassNormal:
		return fmt.Errorf("a message of the class %s cannot be sent over HTTP", m.Properties.MessageClass)
	case m.Size() > limit:
		return fmt.Errorf("%w: %d bytes with its headers, and the limit over HTTP is %d", packet.ErrTooLarge, m.Size(), limit)
	}
	if err := checkCharacters(m.Properties.Label.String()); err != nil {
		return fmt.Errorf("the label cannot be sent over HTTP: %w", err)
	}
	return nil
}

// Encode returns the request for a message to an HTTP format name (MC-MQSRM 3.1.7.2.4). A transactional
// message with no predecessor starts a stream, and needs Receipts.Stream. A receipt goes without a body.
func Encode(m *packet.UserMessage) (Request, error) {
	if m.Private() {
		return Request{}, errPrivate
	} else if m.Signed() {
		return Request{}, errSigned
	}
	w := &writer{m: m, receipts: ReceiptsOf(m), to: ReceiptsOf(m).Stream}
	if w.ack, w.isTxAck = m.TxAck(); !w.isTxAck {
		w.to = w.uri(m.User.Destination())
	}
	if w.envelope(); w.err == nil && !isURL(w.to) {
		w.err = fmt.Errorf("%s is not an HTTP format name", m.User.DestinationText())
	}
	if w.err != nil {
		return Request{}, w.err
	}
	if w.isReceipt {
		return Request{w.to, "text/xml", w.Bytes()}, nil
	}
	return frame(w.to, w.Bytes(), m), nil
}

// frame lays the parts out as the examples do, with no line break before a boundary.
func frame(to string, envelope []byte, m *packet.UserMessage) Request {
	body, extension := m.Properties.MessageBody, m.Properties.ExtensionData
	var boundary []byte
	for number := m.User.MessageID % 100_000; ; number = rand.Uint32() { //nolint:gosec // no secret
		boundary = fmt.Append(nil, "MSMQ - SOAP boundary, ", number)
		if !bytes.Contains(envelope, boundary) && !bytes.Contains(body, boundary) && !bytes.Contains(extension, boundary) {
			break
		}
	}
	b := make([]byte, 0, len(envelope)+len(body)+len(extension)+512)
	b = fmt.Appendf(b, "--%s\r\nContent-Type: text/xml; charset=UTF-8\r\nContent-Length: %d\r\n\r\n%s", boundary, len(envelope), envelope)
	attach := func(name string, data []byte) {
		b = append(fmt.Appendf(b, "--%s\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\nContent-Id: %s@%s\r\n\r\n",
			boundary, len(data), name, m.User.SourceQueueManager), data...)
	}
	if attach("body", body); len(extension) > 0 {
		attach("extension", extension)
	}
	return Request{to, fmt.Sprintf(`multipart/related; boundary="%s"; type=text/xml`, boundary), fmt.Appendf(b, "--%s--", boundary)}
}

// writer writes one envelope, and remembers its first error.
type writer struct {
	bytes.Buffer
	m                  *packet.UserMessage
	receipts           Receipts
	to                 string
	ack                packet.TxAck
	isTxAck, isReceipt bool
	err                error
}

func (w *writer) uri(name packet.FormatName, err error) string {
	w.err = cmp.Or(w.err, err)
	return uriOf(name)
}

func (w *writer) text(name, text string) {
	w.WriteString("<" + name + ">")
	_ = xml.EscapeText(w, []byte(text)) // a Buffer never fails
	w.WriteString("</" + name + ">")
}

func (w *writer) number(name string, n uint32) { w.text(name, strconv.FormatUint(uint64(n), 10)) }

func (w *writer) flag(name string, set bool) {
	if set {
		w.WriteString("<" + name + "/>")
	}
}

// date writes the time that lies so many seconds after SentTime.
func (w *writer) date(name string, seconds uint32) {
	w.text(name, time.Unix(min(int64(w.m.User.SentTime)+int64(seconds), never), 0).UTC().Format(timeLayout))
}

func (w *writer) id(id packet.MessageID) {
	w.text("id", fmt.Sprintf("uuid:%d@%s", id.Ordinal, id.Source))
}

func (w *writer) streamID(sender wire.GUID, sequence uint64) {
	w.text("streamId", fmt.Sprintf(`uid:%s\%d`, sender, sequence))
}

func (w *writer) envelope() {
	m := w.m
	w.Grow(1024)
	w.WriteString(`<se:Envelope xmlns:se="` + soapSpace + `" xmlns="` + srmpSpace + `"><se:Header>`)
	w.WriteString(`<path xmlns="` + pathSpace + `" se:mustUnderstand="1">`)
	w.text("action", msmqPrefix+m.Properties.Label.String())
	w.text("to", w.to)
	w.id(m.ID())
	if m.User.ResponseQueue.Type != packet.QueueNone {
		w.WriteString("<rev>")
		w.text("via", w.uri(m.User.Response()))
		w.WriteString("</rev>")
	}
	w.WriteString(`</path><properties se:mustUnderstand="1">`)
	w.date("expiresAt", m.User.TimeToBeReceived)
	w.date("sentAt", 0)
	w.WriteString("</properties>")
	w.services()
	if m.HasTransaction {
		w.stream()
	}
	w.receipt()
	w.msmq()
	w.WriteString("</se:Header><se:Body></se:Body></se:Envelope>")
}

func (w *writer) services() {
	user, acks := &w.m.User, w.m.Properties.Acks
	durable, hasAdmin := user.Recoverable || w.m.HasTransaction, user.AdminQueue.Type != packet.QueueNone
	if !durable && !hasAdmin {
		return
	}
	w.WriteString(`<services se:mustUnderstand="1">`)
	w.flag("durable", durable)
	if hasAdmin && acks&packet.AckArrival != 0 {
		w.WriteString("<deliveryReceiptRequest>")
		w.text("sendTo", w.uri(user.Admin()))
		w.WriteString("</deliveryReceiptRequest>")
	}
	// A request for neither kind of commitment receipt still names the admin queue.
	if hasAdmin && (acks&packet.AckArrival == 0 || acks&(packet.AckReceive|packet.NackReceive) != 0) {
		w.WriteString("<commitmentReceiptRequest>")
		w.text("sendTo", cmp.Or(w.receipts.Commitment, w.uri(user.Admin())))
		w.flag("positiveOnly", acks&packet.AckReceive != 0)
		w.flag("negativeOnly", acks&packet.NackReceive != 0)
		w.WriteString("</commitmentReceiptRequest>")
	}
	w.WriteString("</services>")
}

// stream follows example 4.4, which Windows answered, where that differs from 2.2.5.3.
func (w *writer) stream() {
	tx := &w.m.Transaction
	w.WriteString(`<Stream se:mustUnderstand="1">`)
	w.streamID(w.m.User.SourceQueueManager, tx.TxSequenceID)
	w.number("current", tx.TxSequenceNumber)
	if tx.TxSequenceNumber > 1 {
		w.number("previous", tx.PreviousTxSequenceNumber)
	}
	if tx.PreviousTxSequenceNumber == 0 && w.receipts.Stream != "" {
		w.WriteString("<start>")
		w.text("sendReceiptsTo", w.receipts.Stream)
		w.date("expiresAt", packet.Forever)
		w.WriteString("</start><streamReceiptRequest/>")
	}
	w.WriteString("</Stream>")
}

func (w *writer) receipt() {
	class, about := w.m.Properties.MessageClass, w.m.Properties.CorrelationID
	if w.isTxAck {
		about = w.ack.MessageID
		w.WriteString("<streamReceipt>")
		w.streamID(w.m.User.QueueManagerAddress, w.ack.TxSequenceID)
		w.number("lastOrdinal", w.ack.TxSequenceNumber)
		w.WriteString("</streamReceipt>")
	}
	switch w.isReceipt = true; {
	case class == packet.ClassAckReachQueue:
		w.WriteString("<deliveryReceipt>")
		w.date("receivedAt", 0)
		w.id(about)
		w.WriteString("</deliveryReceipt>")
	case class == packet.ClassAckReceive || class.Negative():
		decision := "positive"
		if class.Negative() {
			decision = "negative"
		}
		w.WriteString("<commitmentReceipt>")
		w.date("decidedAt", 0)
		w.text("decision", decision)
		w.id(about)
		w.WriteString("</commitmentReceipt>")
	default:
		w.isReceipt = w.isTxAck
	}
}

func (w *writer) msmq() {
	m, p := w.m, &w.m.Properties
	w.WriteString(`<Msmq xmlns="` + msmqSpace + `">`)
	w.number("Class", uint32(p.MessageClass))
	w.number("Priority", uint32(m.Base.Priority))
	w.flag("Journal", m.User.Journal)
	w.flag("DeadLetter", m.User.DeadLetter)
	correlation := p.CorrelationID.Bytes()
	w.text("Correlation", base64.StdEncoding.EncodeToString(correlation[:]))
	w.flag("Trace", m.Base.Trace)
	if m.User.HasConnectorType {
		w.text("ConnectorType", m.User.ConnectorType.String())
	}
	w.number("App", p.ApplicationTag)
	w.number("BodyType", p.BodyType)
	w.number("HashAlgorithm", p.HashAlgorithm)
	if tx := &m.Transaction; m.HasTransaction && (tx.First || tx.Last || tx.HasConnectorQM) {
		w.WriteString("<Eod>")
		w.flag("First", tx.First)
		w.flag("Last", tx.Last)
		if tx.HasConnectorQM {
			w.text("ConnectorId", tx.ConnectorQM.String())
		}
		w.WriteString("</Eod>")
	}
	if info := m.Security.ProviderInfo; m.HasSecurity && len(info) >= 4 {
		w.WriteString("<Provider>")
		w.number("Type", binary.LittleEndian.Uint32(info))
		w.text("Name", strings.TrimRight(wire.UTF16(info[4:]).String(), "\x00"))
		w.WriteString("</Provider>")
	}
	w.text("SourceQmGuid", m.User.SourceQueueManager.String())
	if lists := &m.MultiQueue; m.HasMultiQueue {
		w.queues("DestinationMqf", lists.Destination)
		w.queues("AdminMqf", lists.Administration)
		w.queues("ResponseMqf", lists.Response)
	}
	w.date("TTrq", m.Base.TimeToReachQueue)
	w.WriteString("</Msmq>")
}

func (w *writer) queues(name string, list packet.AddressList) {
	var lines strings.Builder
	for address := range list.All() {
		lines.WriteString(w.uri(address.FormatName()) + "\n")
	}
	if list.Len() > 0 {
		w.text(name, lines.String())
	}
}
