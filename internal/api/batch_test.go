package api

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// FuzzBatches is here because these parsers are not exported.
func FuzzBatches(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x80{}\x01\x00\x00\x00a"))
	f.Add([]byte(`[{"text":"a"},{"destinations":["]"]}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = new(JSONReader).readAll(nil, data)
		_, _ = parseOutbound(nil, data)
		_, _ = parseStored(nil, data)

		want := queue.Stored{
			LookupID: 1 << 60, Class: packet.ClassNackQPurged, Arrived: time.Unix(9, 9).UTC(), Origin: netip.MustParseAddr("192.0.2.7"),
			Retries: 2, Authenticated: true, Packet: append([]byte{}, data...),
		}
		var written bytes.Buffer
		require.NoError(t, writeStored(&written, []queue.Stored{want, want}))
		stored, err := parseStored(nil, written.Bytes())
		require.NoError(t, err)
		require.Equal(t, []queue.Stored{want, want}, stored)

		var batch Outbound
		labels := []string{"a", "a", "b", "a"}
		for _, label := range labels {
			batch.SetProperties(message.Message{Label: label})
			batch.Add(data)
		}
		messages, err := parseOutbound(nil, batch.records)
		require.NoError(t, err)
		for i, label := range labels {
			require.Equal(t, label+string(data), messages[i].Label+string(messages[i].Body))
		}
	})
}
