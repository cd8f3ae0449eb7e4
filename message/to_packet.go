package message

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// ToPacket fills p from m, sharing Body and Extension. It leaves alone what a queue manager sets: the source,
// the ordinal, the sent time, the queues with their multi-queue list, and the sequence id and numbers. Filling
// one packet from a steady stream allocates nothing.
//
// A message past a limit is refused with an error that names it, such as packet.ErrTooLarge or
// packet.ErrLabelTooLong. Queue names set later count toward the size too, which encoding checks again.
func (m *Message) ToPacket(p *packet.UserMessage) error {
	if err := m.check(); err != nil {
		return err
	}
	if err := m.fillSecurity(p); err != nil {
		return err
	}
	p.Base = packet.BaseHeader{Priority: uint8(m.Priority.Level()), Trace: m.Trace, TimeToReachQueue: secondsOf(m.TimeToReachQueue)}

	user := &p.User
	user.TimeToBeReceived, user.Hops, user.ViaHTTP = secondsOf(m.TimeToBeReceived), 0, false
	user.Recoverable, user.Journal, user.DeadLetter = m.Delivery != Express, m.Journal, m.DeadLetter
	user.ConnectorType, user.HasConnectorType = m.ConnectorType, !m.ConnectorType.IsZero()

	if p.HasTransaction = m.Delivery == Transactional; p.HasTransaction {
		p.Base.Priority = 0
		tx := &p.Transaction
		tx.ID, tx.First, tx.Last = m.TransactionID, m.FirstInTransaction, m.LastInTransaction
		tx.FinalAck, tx.HasConnectorQM = m.Journal || m.DeadLetter, false // MS-MQQB 2.2.5
	}

	// The old label may alias a decoded packet, so it is kept or replaced, never written to.
	label := p.Properties.Label
	if wide := wire.AppendUTF16(make([]byte, 0, 2*packet.MaxLabel), m.Label); string(wide) != string(label) {
		label = append(wire.UTF16(nil), wide...)
	}
	p.Properties = packet.MessagePropertiesHeader{
		Acks: m.Ack, MessageClass: m.Class, CorrelationID: m.CorrelationID,
		BodyType: m.BodyType, ApplicationTag: m.AppSpecific,
		// Windows names these two even in a message that is neither signed nor encrypted.
		HashAlgorithm: packet.HashSHA1, EncryptionAlgorithm: packet.EncryptionRC4,
		Label: label, ExtensionData: m.Extension, MessageBody: m.Body,
	}
	p.Debug = packet.DebugHeader{HasQueue: !m.ReportQueue.IsZero(), QueueIdentifier: m.ReportQueue}
	p.HasDebug = m.Trace || p.Debug.HasQueue
	p.HasSoap, p.HasSession, p.Unparsed = false, false, nil
	return p.Validate()
}

func (m *Message) check() error {
	switch units, valid := wire.CountUTF16(m.Label); {
	case units > packet.MaxLabel:
		return fmt.Errorf("%w: %d UTF-16 units, and the limit is %d", packet.ErrLabelTooLong, units, packet.MaxLabel)
	case !valid:
		return errors.New("the label is not valid UTF-8")
	case strings.IndexByte(m.Label, 0) >= 0:
		return errors.New("the label holds a null character, where Windows would end it")
	case m.Delivery > Transactional:
		return fmt.Errorf("delivery %d is not express, recoverable or transactional", m.Delivery)
	case m.Sealed:
		return errors.New("the body is ciphertext that was never decrypted, so the message cannot be sent again")
	case m.Sign:
		return errors.New("the message is marked Sign, but would be sent without a signature")
	case m.SignAs != "":
		return errors.New("the message says how to sign it, but does not ask to be signed")
	case m.Encrypted:
		return errors.New("the message is marked Encrypted, but would be sent without encryption or a key")
	}
	if err := checkLimit("time to reach the queue", m.TimeToReachQueue); err != nil {
		return err
	}
	if err := checkLimit("time to be received", m.TimeToBeReceived); err != nil {
		return err
	}
	return m.Priority.Validate()
}

func (m *Message) fillSecurity(p *packet.UserMessage) (err error) {
	sid := p.Security.SID()
	p.Security, p.HasSecurity = packet.SecurityHeader{}, m.SenderSID != ""
	if !p.HasSecurity {
		return nil
	}
	if old, _ := sid.AppendText(make([]byte, 0, 96)); !sid.Valid() || string(old) != m.SenderSID {
		if sid, err = wire.ParseSID(m.SenderSID); err != nil {
			return fmt.Errorf("sender SID: %w", err)
		}
	}
	p.Security = packet.SecurityHeader{SenderIDType: packet.SenderIDSID, SecurityID: sid}
	return nil
}

const maxLimit = (packet.Forever - 1) * time.Second

func checkLimit(name string, limit time.Duration) error {
	if limit < 0 && limit != NoTime || limit > maxLimit {
		return fmt.Errorf("the %s is %v: it must be 0 for no limit, or up to %d seconds", name, limit, int64(maxLimit/time.Second))
	}
	return nil
}

func secondsOf(limit time.Duration) uint32 {
	switch limit {
	case 0:
		return packet.Forever
	case NoTime:
		return 0
	}
	return uint32((limit + time.Second - 1) / time.Second)
}
