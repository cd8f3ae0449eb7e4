// Package message is an MSMQ message as applications see it, with plain strings and durations in place of
// headers, and its one JSON form.
//
// A Message made by [Message.FromPacket] shares its Body and Extension with the packet's bytes. Use
// [Message.Clone] to keep it longer than those.
package message

import (
	"bytes"
	"math"
	"net/netip"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// The values of BodyType whose bodies are UTF-16 text (MS-MQMQ 2.2.12).
const (
	BodyTypeBSTR   = 8
	BodyTypeLPWSTR = 31
)

// NoTime is a time limit of zero seconds, which a sender may set. The zero Duration cannot say so, because
// it means no limit. No other negative limit is valid.
const NoTime time.Duration = math.MinInt64

// Message is a message to send, or one that came. The zero value is an empty recoverable message with the
// default priority and no time limits.
type Message struct {
	ID            packet.MessageID // given by the sending queue manager
	CorrelationID packet.MessageID // in an acknowledgment, the id of the message that it is about
	Class         packet.Class     // in a dead-letter queue, the reason
	Delivery      Delivery
	Priority      Priority // a transactional message always has 0
	Label         string   // at most packet.MaxLabel UTF-16 units; unpaired surrogates are WTF-8
	Body          []byte   // with all headers, at most packet.MaxSize
	Extension     []byte
	BodyType      uint32 // a PROPVARIANT type, for the receiver's formatter
	AppSpecific   uint32

	// Format names, spelled as they came.
	Destination   string
	AdminQueue    string // where acknowledgments go
	ResponseQueue string
	Destinations  []string // all queues of a message that was sent to several

	Ack         packet.AckFlags
	Journal     bool // keep a copy at the source once it is delivered
	DeadLetter  bool // keep it in a dead-letter queue if it fails
	Trace       bool // ask for reports in ReportQueue
	ReportQueue wire.GUID

	// Both limits run from SentTime and are rounded up to seconds. 0 is no limit; see also NoTime.
	TimeToReachQueue time.Duration
	TimeToBeReceived time.Duration
	SentTime         time.Time

	ConnectorType wire.GUID
	SenderSID     string // as the sender claims it
	Signed        bool   // it came with a signature, which only Authenticated vouches for
	// SenderCertificate is the SHA-256 of the certificate that it came with, in hexadecimal.
	SenderCertificate string
	// Sign asks the queue manager to sign it. SignAs may say how, such as "3.0,sha256": see security.Scheme.
	Sign   bool
	SignAs string
	// Encrypted says that the body travels encrypted. It asks for that in a message to send, and stays set in
	// one that was decrypted, so that sending that again never exposes it.
	Encrypted bool
	// Sealed says that Body is still ciphertext. Such a message cannot be sent.
	Sealed bool

	// The place of a transactional message in its transaction and in its sender's sequence.
	TransactionID      uint32
	FirstInTransaction bool
	LastInTransaction  bool
	SequenceID         uint64
	SequenceNumber     uint32

	// What a queue adds.
	LookupID      uint64
	ArrivedTime   time.Time
	Retries       int        // how often it was received and given back
	Authenticated bool       // its signature holds, and its certificate is trusted
	Origin        netip.Addr // the peer that it came from; not valid for a local send
}

// Clone returns a copy that shares no memory that could change.
func (m *Message) Clone() Message {
	c := *m
	c.Body, c.Extension, c.Destinations = bytes.Clone(m.Body), bytes.Clone(m.Extension), slices.Clone(m.Destinations)
	return c
}

// Unprotected returns the message without its requests to sign and encrypt, for whoever carries those out.
func (m *Message) Unprotected() Message {
	c := *m
	c.Sign, c.SignAs, c.Encrypted = false, "", false
	return c
}

// Text returns the body as text, where it is text: UTF-16 for body types 8 and 31, else valid UTF-8.
func (m *Message) Text() (string, bool) {
	switch {
	case !m.hasText():
		return "", false
	case m.isUTF16():
		return wire.UTF16(m.Body).String(), true
	}
	return string(m.Body), true
}

// SetText sets the body in the encoding that BodyType calls for.
func (m *Message) SetText(text string) {
	if m.isUTF16() {
		m.Body = wire.EncodeUTF16(text)
	} else {
		m.Body = []byte(text)
	}
}

func (m *Message) isUTF16() bool { return m.BodyType == BodyTypeBSTR || m.BodyType == BodyTypeLPWSTR }

func (m *Message) hasText() bool {
	if m.Sealed {
		return false
	}
	if m.isUTF16() {
		return len(m.Body)%2 == 0
	}
	return utf8.Valid(m.Body)
}
