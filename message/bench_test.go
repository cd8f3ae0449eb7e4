package message_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// typical returns a labelled message with a body of 1 KiB that repeats pattern, as it comes from a peer.
func typical(t testing.TB, pattern string) (*message.Message, *packet.UserMessage) {
	m := &message.Message{Label: "order 1234", Body: []byte(strings.Repeat(pattern, 1024)[:1024])}
	p := &packet.UserMessage{User: packet.UserHeader{SourceQueueManager: wire.GUID{1}, MessageID: 2286, SentTime: 1_700_000_000}}
	to, err := packet.ParseFormatName(`DIRECT=TCP:192.0.2.7\private$\orders`)
	require.NoError(t, err)
	require.NoError(t, p.User.SetDestination(to))
	require.NoError(t, m.ToPacket(p))
	m.FromPacket(p)
	return m, p
}

func BenchmarkAppendJSON(b *testing.B) {
	for name, pattern := range map[string]string{"text": "plain words ", "binary": "\xff\x00", "json": `{"sku":"A-1234","quantity":12},`} {
		b.Run(name, func(b *testing.B) {
			m, _ := typical(b, pattern)
			buffer := m.AppendJSON(nil)
			b.ReportAllocs()
			for b.Loop() {
				m.AppendJSON(buffer[:0])
			}
		})
	}
}

func BenchmarkFromPacket(b *testing.B) {
	m, p := typical(b, "x")
	b.ReportAllocs()
	for b.Loop() {
		m.FromPacket(p)
	}
}

func BenchmarkToPacket(b *testing.B) {
	m, p := typical(b, "x")
	b.ReportAllocs()
	for b.Loop() {
		if err := m.ToPacket(p); err != nil {
			b.Fatal(err)
		}
	}
}
