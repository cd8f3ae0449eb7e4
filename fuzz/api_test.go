package fuzz_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

// FuzzJSONReader holds the API's quick reader to Message.UnmarshalJSON, for all that the latter accepts.
func FuzzJSONReader(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"text":"a\"b\\"}`, `{ "priority" : 5 , "text" : "é\n" }`, `{"text":"\ud83d\udce8","body_type":8}`, `{"text":"\ud800","body_type":31}`,
		`{"body_base64":"\u002B/8="}`, `{"body_base64":"","text":"t"}`, `{"body_base64":null,"text":null}`, `{"te\u0078t":"a"}`,
		`{"destinations":["a,]","b"],"label":"}"}`, `{"text":"a","text":"b"}`, `{"body_base64":"\n","text":"a"}`, `{"time_to_be_received":-1}`,
	} {
		f.Add([]byte(seed))
	}
	asSent := func(m message.Message) string {
		m.ID, m.SentTime, m.ArrivedTime, m.LookupID, m.SequenceNumber = packet.MessageID{}, time.Time{}, time.Time{}, 0, 0
		return string(m.AppendJSON(nil))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want, got message.Message
		var reader api.JSONReader
		require.NoError(t, reader.Read(&got, []byte(`{"label":"the one before","text":"x"}`)))
		err := reader.Read(&got, text)
		if want.UnmarshalJSON(text) != nil || !bytes.Contains(text, []byte("{")) || err != nil && strings.Contains(err.Error(), "differ") {
			return
		}
		if want.TimeToReachQueue == message.NoTime || want.TimeToBeReceived == message.NoTime {
			require.ErrorContains(t, err, "expire at once")
			return
		}
		require.NoError(t, err)
		require.Equal(t, asSent(want), asSent(got))
	})
}
