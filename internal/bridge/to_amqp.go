package bridge

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
)

// Application properties for what only MSMQ has.
const (
	keyPrefix      = "msmq-"
	keyHeaders     = "msmq-headers" // their kind
	keyExtension   = "msmq-extension"
	keyBodyType    = "msmq-body-type"
	keyAppSpecific = "msmq-app-specific"
	keyEncrypted   = "msmq-encrypted"
)

// Headers in the Extension for what only AMQP has.
const (
	headerMessageID       = "amqp-message-id"
	headerCorrelationID   = "amqp-correlation-id"
	headerReplyTo         = "amqp-reply-to"
	headerContentType     = "amqp-content-type"
	headerContentEncoding = "amqp-content-encoding"
)

var contentTypeHeaders = []string{"NServiceBus.ContentType", "rbs2-content-type"}

const (
	defaultPriority = 4 // of AMQP; that of MSMQ is one less
	maxTTL          = math.MaxUint32 * time.Millisecond
)

var errExpired = errors.New("its time ran out")

// ToAMQP returns the message as a broker gets it. It shares the body.
func ToAMQP(m *message.Message, now time.Time) (*amqp.Message, error) {
	if m.Sealed {
		return nil, errors.New("its body is ciphertext that was never decrypted")
	}
	h, p := &amqp.MessageHeader{Durable: true, Priority: defaultPriority}, &amqp.MessageProperties{MessageID: m.ID.String(), CreationTime: &m.SentTime}
	out := &amqp.Message{Header: h, Properties: p, Data: [][]byte{m.Body}}
	if m.Delivery != message.Transactional { // which has no priority
		h.Priority = uint8(m.Priority.Level() + 1)
	}
	if m.TimeToBeReceived != 0 {
		// SentTime is rounded down, and a queue keeps a message through its last second.
		end := m.SentTime.Add(max(m.TimeToBeReceived, 0) + time.Second)
		left := end.Sub(now)
		if left <= 0 {
			return nil, errExpired
		}
		if p.AbsoluteExpiryTime = &end; left <= maxTTL {
			h.TTL = max(left, time.Millisecond)
		}
	}
	if label := withoutReason(m.Label); label != "" {
		p.Subject = new(strings.ToValidUTF8(label, "\uFFFD"))
	}
	if !m.CorrelationID.IsZero() {
		p.CorrelationID = m.CorrelationID.String()
	}
	if m.ResponseQueue != "" {
		p.ReplyTo = new(strings.ToValidUTF8(m.ResponseQueue, "\uFFFD"))
	}
	if properties := applicationProperties(m, p); len(properties) > 0 {
		out.ApplicationProperties = properties
	}
	return out, nil
}

// applicationProperties also fills in those of p that headers stand for.
func applicationProperties(m *message.Message, p *amqp.MessageProperties) map[string]any {
	properties := headerProperties(m.Extension)
	text := func(key string) (string, bool) {
		value, ok := properties[key].(string)
		return value, ok
	}
	for _, key := range contentTypeHeaders {
		if value, ok := text(key); ok && isSymbol(value) {
			p.ContentType = &value
		}
	}
	if value, ok := text(headerContentType); ok && isSymbol(value) {
		p.ContentType = &value
		delete(properties, headerContentType)
	}
	if value, ok := text(headerContentEncoding); ok && isSymbol(value) {
		p.ContentEncoding = &value
		delete(properties, headerContentEncoding)
	}
	if value, ok := text(headerCorrelationID); ok && (m.CorrelationID.IsZero() || m.CorrelationID == correlationOf(value)) {
		p.CorrelationID = value
		delete(properties, headerCorrelationID)
	}
	if value, ok := text(headerReplyTo); ok && p.ReplyTo == nil {
		p.ReplyTo = &value
		delete(properties, headerReplyTo)
	}
	if m.BodyType != 0 {
		properties[keyBodyType] = int64(m.BodyType)
	}
	if m.AppSpecific != 0 {
		properties[keyAppSpecific] = int64(m.AppSpecific)
	}
	if m.Encrypted {
		properties[keyEncrypted] = true
	}
	return properties
}

// headerProperties gives each header a property. An Extension that would not survive that travels as bytes.
func headerProperties(extension []byte) map[string]any {
	if len(extension) == 0 {
		return map[string]any{}
	}
	asBytes := map[string]any{keyExtension: extension}
	headers, err := body.DecodeHeaders(extension)
	if err != nil || len(headers.Pairs) == 0 {
		return asBytes
	}
	properties := map[string]any{keyHeaders: string(headers.Kind)}
	for _, pair := range headers.Pairs {
		if _, twice := properties[pair.Key]; twice || strings.HasPrefix(pair.Key, keyPrefix) {
			return asBytes
		}
		if properties[pair.Key] = pair.Value; pair.Null {
			properties[pair.Key] = nil
		}
	}
	return properties
}

func isSymbol(text string) bool {
	return len(text) < 256 && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
