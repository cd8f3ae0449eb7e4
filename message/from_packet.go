package message

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/msmq/msmq/packet"
)

// textBufferSize holds the longest label, and any usual format name.
const textBufferSize = 3*packet.MaxLabel + 21

// FromPacket overwrites m with the message in p. Body and Extension alias p's. Strings that have not changed
// are kept, so filling one Message from a steady stream allocates nothing.
func (m *Message) FromPacket(p *packet.UserMessage) {
	user, properties := &p.User, &p.Properties
	buffer := make([]byte, 0, textBufferSize)
	label := reuse(m.Label, properties.Label.AppendUTF8(buffer))
	destination := reuse(m.Destination, user.AppendQueueText(buffer, &user.DestinationQueue))
	admin := reuse(m.AdminQueue, user.AppendQueueText(buffer, &user.AdminQueue))
	response := reuse(m.ResponseQueue, user.AppendQueueText(buffer, &user.ResponseQueue))
	oldSID, oldCertificate, oldDestinations := m.SenderSID, m.SenderCertificate, m.Destinations

	*m = Message{}
	m.ID, m.CorrelationID, m.Class = p.ID(), properties.CorrelationID, properties.MessageClass
	m.Priority, m.Label = PriorityOf(int(p.Base.Priority)), label
	m.Body, m.Extension = properties.MessageBody, properties.ExtensionData
	m.BodyType, m.AppSpecific = properties.BodyType, properties.ApplicationTag
	m.Destination, m.AdminQueue, m.ResponseQueue = destination, admin, response
	m.Ack, m.Journal, m.DeadLetter, m.Trace = properties.Acks, user.Journal, user.DeadLetter, p.Base.Trace
	m.TimeToReachQueue, m.TimeToBeReceived = limitOf(p.Base.TimeToReachQueue), limitOf(user.TimeToBeReceived)
	m.SentTime = time.Unix(int64(user.SentTime), 0).UTC()
	m.Signed, m.Encrypted, m.Sealed = p.Signed(), p.Private(), p.Sealed()

	if tx := &p.Transaction; p.HasTransaction {
		m.Delivery, m.TransactionID, m.FirstInTransaction, m.LastInTransaction = Transactional, tx.ID, tx.First, tx.Last
		m.SequenceID, m.SequenceNumber = tx.TxSequenceID, tx.TxSequenceNumber
	} else if !user.Recoverable {
		m.Delivery = Express
	}
	if user.HasConnectorType {
		m.ConnectorType = user.ConnectorType
	}
	if p.HasDebug && p.Debug.HasQueue {
		m.ReportQueue = p.Debug.QueueIdentifier
	}
	if p.HasSecurity {
		if certificate := p.Security.SenderCert; len(certificate) > 0 {
			sum := sha256.Sum256(certificate)
			m.SenderCertificate = reuse(oldCertificate, hex.AppendEncode(buffer, sum[:]))
		}
		if sid := p.Security.SID(); sid.Valid() {
			text, _ := sid.AppendText(buffer)
			m.SenderSID = reuse(oldSID, text)
		}
	}
	if p.HasMultiQueue {
		m.Destinations = reuseList(oldDestinations, p.MultiQueue.Destination, buffer)
	}
}

func reuse(old string, text []byte) string {
	if old == string(text) {
		return old
	}
	return string(text)
}

// reuseList never writes to old, which a copy of the Message may share.
func reuseList(old []string, list packet.AddressList, buffer []byte) []string {
	same := 0
	if len(old) == list.Len() {
		for address := range list.All() {
			if old[same] != string(address.AppendFormatName(buffer)) {
				break
			}
			same++
		}
	}
	if same > 0 && same == len(old) {
		return old
	}
	var names []string
	for address := range list.All() {
		names = append(names, string(address.AppendFormatName(buffer)))
	}
	return names
}

func limitOf(seconds uint32) time.Duration {
	switch seconds {
	case packet.Forever:
		return 0
	case 0:
		return NoTime
	}
	return time.Duration(seconds) * time.Second
}
