package bridge_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/message"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// toBroker returns a message sent at noon as a broker would decode it.
func toBroker(t *testing.T, m message.Message, now time.Time) *amqp.Message {
	t.Helper()
	m.SentTime = noon
	out, err := bridge.ToAMQP(&m, now)
	require.NoError(t, err)
	encoded, err := out.MarshalBinary()
	require.NoError(t, err)
	decoded := new(amqp.Message)
	require.NoError(t, decoded.UnmarshalBinary(encoded))
	return decoded
}

func fromBroker(t *testing.T, in *amqp.Message) message.Message {
	t.Helper()
	m, err := bridge.FromAMQP(in, noon)
	require.NoError(t, err)
	return m
}

func TestAnMSMQMessageComesBackTheSame(t *testing.T) {
	all := []message.Message{fullMessage(t, body.NServiceBus), fullMessage(t, body.Rebus), {}}
	for _, extension := range []string{"\x00\xff", `{}`, `{"a":1}`, `{"a":"1","a":"2"}`, `{"msmq-encrypted":"x"}`, "<ArrayOfHeaderInfo><cut"} {
		all = append(all, message.Message{Extension: []byte(extension)})
	}
	for level := range 8 {
		all = append(all, message.Message{Priority: message.PriorityOf(level)})
	}
	for _, m := range all {
		assertSame(t, m, fromBroker(t, toBroker(t, m, noon)), 0)
	}
}

func TestWhatABrokerSees(t *testing.T) {
	m := fullMessage(t, body.Rebus)
	m.Extension = []byte(`{"rbs2-content-type":"application/json"}`)
	out := toBroker(t, m, noon.Add(time.Minute))
	assert.Equal(t, &amqp.MessageHeader{Durable: true, Priority: 8, TTL: 59*time.Minute + time.Second}, out.Header)
	assert.Equal(t, `00000001-0000-0000-0000-000000000000\-2147483648`, out.Properties.CorrelationID)
	assert.Equal(t, []string{m.ResponseQueue, "application/json"}, []string{*out.Properties.ReplyTo, *out.Properties.ContentType})
	assert.Equal(t, map[string]any{
		"rbs2-content-type": "application/json", "msmq-headers": "rebus", "msmq-body-type": int64(768), "msmq-app-specific": int64(1 << 31),
	}, out.ApplicationProperties)

	assert.EqualValues(t, 4, toBroker(t, message.Message{Delivery: message.Transactional, Priority: message.PriorityOf(0)}, noon).Header.Priority)
	const year = 365 * 24 * time.Hour // more than the ttl field holds
	lasting := toBroker(t, message.Message{TimeToBeReceived: year}, noon)
	assert.Zero(t, lasting.Header.TTL)
	assert.Equal(t, year+time.Second, fromBroker(t, lasting).TimeToBeReceived)

	m.SentTime = noon
	_, err := bridge.ToAMQP(&m, noon.Add(2*time.Hour))
	assert.ErrorContains(t, err, "time ran out")
}

func TestWhatOnlyAMQPHasIsKeptInHeaders(t *testing.T) {
	id := amqp.UUID{0: 0xab, 15: 1}
	m := fromBroker(t, &amqp.Message{
		Header: &amqp.MessageHeader{Priority: 200, TTL: time.Minute},
		Properties: &amqp.MessageProperties{
			MessageID: uint64(7), CorrelationID: id, ReplyTo: new("/queues/answers"), ContentType: new("text/plain"), AbsoluteExpiryTime: new(time.Unix(0, 0)),
		},
		ApplicationProperties: map[string]any{"count": int32(3), "at": noon, "raw": []byte{255}},
		Data:                  [][]byte{[]byte("a"), []byte("b")},
	})
	assert.Equal(t, []any{"ab", 7, time.Minute, "", id.String() + `\0`}, []any{bodyOf(m), m.Priority.Level(), m.TimeToBeReceived, m.ResponseQueue, m.CorrelationID.String()})
	assert.JSONEq(t, `{"amqp-message-id":"7", "amqp-correlation-id":"`+id.String()+`", "amqp-reply-to":"/queues/answers",
		"amqp-content-type":"text/plain", "count":"3", "at":"2026-03-01T12:00:00Z", "raw":"/w=="}`, string(m.Extension))
	p := toBroker(t, m, noon).Properties
	assert.Equal(t, []any{id.String(), "/queues/answers", "text/plain"}, []any{p.CorrelationID, *p.ReplyTo, *p.ContentType})

	headers, err := body.DecodeHeaders(fromBroker(t, &amqp.Message{ApplicationProperties: map[string]any{"NServiceBus.MessageId": "1"}}).Extension)
	require.NoError(t, err)
	assert.Equal(t, body.NServiceBus, headers.Kind)
	never := &amqp.MessageProperties{AbsoluteExpiryTime: new(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))}
	assert.Zero(t, fromBroker(t, &amqp.Message{Properties: never}).TimeToBeReceived)
}

func TestTheContentEncodingCrossesBothWays(t *testing.T) {
	m := fromBroker(t, &amqp.Message{Properties: &amqp.MessageProperties{ContentEncoding: new("gzip")}})
	require.JSONEq(t, `{"amqp-content-encoding":"gzip"}`, string(m.Extension))
	out := toBroker(t, m, noon)
	assert.Equal(t, new("gzip"), out.Properties.ContentEncoding)
	assert.NotContains(t, out.ApplicationProperties, "amqp-content-encoding")

	out = toBroker(t, message.Message{Extension: []byte(`{"amqp-content-encoding":"é"}`)}, noon) // no AMQP symbol
	assert.Nil(t, out.Properties.ContentEncoding)
	assert.Equal(t, "é", out.ApplicationProperties["amqp-content-encoding"])
}

func TestWhatCannotBeMappedIsNamed(t *testing.T) {
	for cause, in := range map[string]*amqp.Message{
		"time ran out":   {Properties: &amqp.MessageProperties{AbsoluteExpiryTime: new(noon.Add(-time.Second))}},
		"text or bytes":  {Sequence: [][]any{{1}}},
		"several kinds":  {Data: [][]byte{{1}}, Value: "text"},
		"msmq-body-type": {ApplicationProperties: map[string]any{"msmq-body-type": int64(1) << 40}},
		"cannot write":   {ApplicationProperties: map[string]any{"msmq-headers": "other", "a": "b"}},
	} {
		_, err := bridge.FromAMQP(in, noon)
		assert.ErrorContains(t, err, cause)
	}
}
