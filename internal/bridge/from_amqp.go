package bridge

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// forever is a time to live that stands for none, as the year 9999 does.
const forever = 50 * 365 * 24 * time.Hour

// FromAMQP returns a broker's message as MSMQ gets it. The limits on its size and label are checked when it is sent.
func FromAMQP(in *amqp.Message, now time.Time) (m message.Message, err error) {
	h, p := cmp.Or(in.Header, &amqp.MessageHeader{Priority: defaultPriority}), cmp.Or(in.Properties, new(amqp.MessageProperties))
	if m.Body, err = bodyOf(in); err != nil {
		return m, err
	}
	m.Priority = message.PriorityOf(min(max(int(h.Priority)-1, 0), packet.MaxPriority))
	left := h.TTL
	if end := p.AbsoluteExpiryTime; end != nil && end.Unix() > 0 {
		if left = end.Sub(now); left <= 0 {
			return m, errExpired
		}
	}
	if left < forever {
		m.TimeToBeReceived = left
	}
	if p.Subject != nil {
		m.Label = *p.Subject
	}

	headers := map[string]any{}
	for key, value := range in.ApplicationProperties {
		switch key {
		case keyBodyType:
			m.BodyType, err = numberOf(key, value)
		case keyAppSpecific:
			m.AppSpecific, err = numberOf(key, value)
		case keyEncrypted:
			m.Encrypted = value == true
		case keyHeaders:
		default:
			headers[key] = value
		}
		if err != nil {
			return m, err
		}
	}
	own, isOwn := headers[keyExtension].([]byte)
	if mapProperties(p, &m, headers); isOwn {
		m.Extension = own
	} else if len(headers) > 0 {
		m.Extension, err = extensionOf(headers, textOf(in.ApplicationProperties[keyHeaders]))
	}
	return m, err
}

// mapProperties adds to the headers what the message has no place for.
func mapProperties(p *amqp.MessageProperties, m *message.Message, headers map[string]any) {
	if id := textOf(p.MessageID); id != "" {
		if _, err := packet.ParseMessageID(id); err != nil {
			headers[headerMessageID] = id
		}
	}
	if raw, ok := p.CorrelationID.([]byte); ok && len(raw) == packet.MessageIDSize {
		m.CorrelationID = packet.MessageIDFromBytes([packet.MessageIDSize]byte(raw))
	} else if id := textOf(p.CorrelationID); id != "" {
		if m.CorrelationID = correlationOf(id); m.CorrelationID.String() != id {
			headers[headerCorrelationID] = id
		}
	}
	if p.ReplyTo != nil && *p.ReplyTo != "" {
		if _, err := packet.ParseFormatName(*p.ReplyTo); err == nil {
			m.ResponseQueue = *p.ReplyTo
		} else {
			headers[headerReplyTo] = *p.ReplyTo
		}
	}
	if p.ContentType != nil && !slices.ContainsFunc(contentTypeHeaders, func(key string) bool { return headers[key] == *p.ContentType }) {
		headers[headerContentType] = *p.ContentType
	}
	if p.ContentEncoding != nil && *p.ContentEncoding != "" {
		headers[headerContentEncoding] = *p.ContentEncoding
	}
}

// correlationOf reads an MSMQ id or a GUID. Other text gives zero.
func correlationOf(text string) packet.MessageID {
	if guid, err := wire.ParseGUID(text); err == nil {
		return packet.MessageID{Source: guid}
	}
	id, _ := packet.ParseMessageID(text)
	return id
}

func extensionOf(properties map[string]any, kind string) ([]byte, error) {
	headers := body.Headers{Kind: body.Rebus}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		headers.Pairs = append(headers.Pairs, body.Header{Key: key, Value: textOf(properties[key]), Null: properties[key] == nil})
		if strings.HasPrefix(key, "NServiceBus.") {
			headers.Kind = body.NServiceBus
		}
	}
	headers.Kind = cmp.Or(body.HeaderKind(kind), headers.Kind)
	return body.EncodeHeaders(headers)
}

func bodyOf(m *amqp.Message) ([]byte, error) {
	if m.Value != nil && (m.Data != nil || m.Sequence != nil) { // AMQP forbids it, and RabbitMQ passes it on
		return nil, errors.New("its body has sections of several kinds")
	}
	switch value := m.Value.(type) {
	case string:
		return []byte(value), nil
	case []byte:
		return value, nil
	case nil, amqp.Null:
		if m.Sequence != nil {
			break
		}
		if len(m.Data) == 1 {
			return m.Data[0], nil
		}
		return slices.Concat(m.Data...), nil
	}
	return nil, errors.New("its body is an AMQP value other than text or bytes")
}

func idOf(m *amqp.Message) string {
	if m.Properties == nil {
		return ""
	}
	return textOf(m.Properties.MessageID)
}

func textOf(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []byte:
		if utf8.Valid(value) {
			return string(value)
		}
		return base64.StdEncoding.EncodeToString(value)
	case time.Time:
		return value.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// numberOf takes any integer type, and digits. As in .NET, a negative number stands for its 32 bits.
func numberOf(key string, value any) (uint32, error) {
	n, err := strconv.ParseInt(textOf(value), 10, 64)
	if err != nil || n < math.MinInt32 || n > math.MaxUint32 {
		return 0, fmt.Errorf("its property %s is not a 32-bit number", key)
	}
	return uint32(n), nil
}
