package fuzz_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/message"
)

// FuzzBridgeMapping checks that any label and Extension can go to a broker, and that its body comes back.
func FuzzBridgeMapping(f *testing.F) {
	f.Add("a [not bridged: b]", []byte(`{"rbs2-content-type":"a","amqp-reply-to":"b","amqp-correlation-id":null}`), []byte("x"))
	f.Add("", []byte("<ArrayOfHeaderInfo><HeaderInfo><Key>a</Key></HeaderInfo></ArrayOfHeaderInfo>"), []byte{})
	f.Fuzz(func(t *testing.T, label string, extension, body []byte) {
		now := time.Unix(1e9, 0)
		out, err := bridge.ToAMQP(&message.Message{Label: label, Extension: extension, Body: body, SentTime: now}, now)
		require.NoError(t, err)
		encoded, err := out.MarshalBinary()
		require.NoError(t, err)
		var in amqp.Message
		require.NoError(t, in.UnmarshalBinary(encoded))
		back, err := bridge.FromAMQP(&in, now)
		require.NoError(t, err)
		require.Equal(t, string(body), string(back.Body))
	})
}
