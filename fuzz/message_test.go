package fuzz_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

// checkJSONIsStable returns what m's JSON reads back as.
func checkJSONIsStable(t *testing.T, m *message.Message) (again message.Message) {
	text := string(m.AppendJSON(nil))
	require.Equal(t, terminal.Escape(text), text, "the JSON is not safe to print")
	require.NoError(t, json.Unmarshal([]byte(text), &again), text)
	require.Equal(t, text, string(again.AppendJSON(nil)))
	return again
}

func FuzzMessageJSON(f *testing.F) {
	for seed := range uint64(20) {
		var m message.Message
		p := fuzz.NewGenerator(seed).UserMessage()
		m.FromPacket(&p)
		f.Add(m.AppendJSON(nil))
	}
	f.Add([]byte(`{"text":"\ud83d\ude00\ud83d\/\b","body_type":8,"time_to_reach_queue":"1.5s","lookup_id":7,"origin":"::1","retries":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			m   message.Message
			err error
		)
		requireProportionalAllocation(t, len(data), 200, func() { err = m.UnmarshalJSON(data) })
		if err != nil {
			require.Zero(t, m)
			return
		}
		checkJSONIsStable(t, &m)
		var p packet.UserMessage
		if m.ToPacket(&p) == nil {
			require.True(t, checkPacketProperties(t, fuzz.Encode(&p)))
		}
	})
}
