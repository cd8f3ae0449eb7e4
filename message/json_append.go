package message

import (
	"encoding/base64"
	"strconv"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// MarshalJSON returns what AppendJSON appends.
func (m Message) MarshalJSON() ([]byte, error) { return m.AppendJSON(nil), nil }

// AppendJSON appends m as one JSON object, with no line end. Fields that are empty, false or zero are left
// out, except class, delivery and priority. The result is safe to print on a terminal.
//
// Time limits are in seconds, with -1 for NoTime. lookup_id and sequence_id are strings, because many JSON
// readers cannot hold 64 bits.
func (m *Message) AppendJSON(dst []byte) []byte {
	o := object(append(dst, '{'))
	o = o.id(`"id":`, m.ID)
	o = o.id(`"correlation_id":`, m.CorrelationID)
	o = o.text(`"class":`, m.Class.String())
	o = o.text(`"delivery":`, m.Delivery.String())
	o = append(strconv.AppendInt(append(o, `"priority":`...), int64(m.Priority.Level()), 10), ',')
	o = o.text(`"label":`, m.Label)
	o = o.text(`"destination":`, m.Destination)
	o = o.list(`"destinations":`, m.Destinations)
	o = o.text(`"admin_queue":`, m.AdminQueue)
	o = o.text(`"response_queue":`, m.ResponseQueue)
	if m.Ack != 0 {
		o, _ = m.Ack.AppendText(append(o, `"ack":"`...))
		o = o.endString()
	}
	o = o.flag(`"journal":`, m.Journal)
	o = o.flag(`"dead_letter":`, m.DeadLetter)
	o = o.flag(`"trace":`, m.Trace)
	o = o.guid(`"report_queue":`, m.ReportQueue)
	o = o.limit(`"time_to_reach_queue":`, m.TimeToReachQueue)
	o = o.limit(`"time_to_be_received":`, m.TimeToBeReceived)
	o = o.time(`"sent_time":`, m.SentTime)
	o = o.time(`"arrived_time":`, m.ArrivedTime)
	o = o.wideNumber(`"lookup_id":`, m.LookupID)
	o = o.number(`"retries":`, int64(m.Retries))
	if m.Origin.IsValid() {
		o = o.text(`"origin":`, string(m.Origin.AppendTo(make([]byte, 0, 64))))
	}
	o = o.text(`"sender_sid":`, m.SenderSID)
	o = o.flag(`"signed":`, m.Signed)
	o = o.flag(`"authenticated":`, m.Authenticated)
	o = o.text(`"sender_certificate":`, m.SenderCertificate)
	o = o.flag(`"sign":`, m.Sign)
	o = o.text(`"sign_as":`, m.SignAs)
	o = o.flag(`"encrypted":`, m.Encrypted)
	o = o.flag(`"sealed":`, m.Sealed)
	o = o.guid(`"connector_type":`, m.ConnectorType)
	o = o.number(`"transaction_id":`, int64(m.TransactionID))
	o = o.flag(`"first_in_transaction":`, m.FirstInTransaction)
	o = o.flag(`"last_in_transaction":`, m.LastInTransaction)
	o = o.wideNumber(`"sequence_id":`, m.SequenceID)
	o = o.number(`"sequence_number":`, int64(m.SequenceNumber))
	o = o.number(`"app_specific":`, int64(m.AppSpecific))
	o = o.number(`"body_type":`, int64(m.BodyType))
	o = o.bytes(`"extension_base64":`, m.Extension)
	o = o.bytes(`"body_base64":`, m.Body)
	if len(m.Body) > 0 && m.hasText() {
		if o = append(o, `"text":"`...); m.isUTF16() {
			o = appendEscapedUTF16(o, m.Body)
		} else {
			o = appendEscaped(o, m.Body)
		}
		o = o.endString()
	}
	o[len(o)-1] = '}'
	return o
}

// object is a JSON object under construction. Each method appends a member and a comma, unless the value is zero.
type object []byte

func (o object) beginString(key string) object { return append(append(o, key...), '"') }

func (o object) endString() object { return append(o, '"', ',') }

func (o object) text(key, value string) object {
	if value == "" {
		return o
	}
	return object(appendEscaped(o.beginString(key), []byte(value))).endString()
}

func (o object) list(key string, values []string) object {
	if len(values) == 0 {
		return o
	}
	o = append(append(o, key...), '[')
	for _, value := range values {
		o = object(appendEscaped(append(o, '"'), []byte(value))).endString()
	}
	return append(o[:len(o)-1], ']', ',')
}

func (o object) flag(key string, value bool) object {
	if !value {
		return o
	}
	return append(append(o, key...), "true,"...)
}

func (o object) number(key string, value int64) object {
	if value == 0 {
		return o
	}
	return append(strconv.AppendInt(append(o, key...), value, 10), ',')
}

func (o object) wideNumber(key string, value uint64) object {
	if value == 0 {
		return o
	}
	return object(strconv.AppendUint(o.beginString(key), value, 10)).endString()
}

func (o object) limit(key string, value time.Duration) object {
	if value <= 0 {
		return o.number(key, int64(max(value, -1)))
	}
	return o.number(key, int64((value-1)/time.Second+1))
}

func (o object) time(key string, value time.Time) object {
	if value.IsZero() {
		return o
	}
	return object(value.UTC().AppendFormat(o.beginString(key), time.RFC3339Nano)).endString()
}

func (o object) guid(key string, value wire.GUID) object {
	if value.IsZero() {
		return o
	}
	o, _ = value.AppendText(o.beginString(key))
	return o.endString()
}

func (o object) id(key string, value packet.MessageID) object {
	if value.IsZero() {
		return o
	}
	text, _ := value.AppendText(make([]byte, 0, 48))
	return object(appendEscaped(o.beginString(key), text)).endString()
}

func (o object) bytes(key string, value []byte) object {
	if len(value) == 0 {
		return o
	}
	return object(base64.StdEncoding.AppendEncode(o.beginString(key), value)).endString()
}
