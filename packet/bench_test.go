package packet_test

import (
	"testing"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// typical is a recoverable message of 1 KiB with a label, to a direct name.
func typical() *packet.UserMessage {
	return &packet.UserMessage{
		Base: packet.BaseHeader{Priority: 3, TimeToReachQueue: packet.Forever},
		User: packet.UserHeader{
			SourceQueueManager: wire.GUID{1}, MessageID: 7, TimeToBeReceived: packet.Forever, Recoverable: true,
			DestinationQueue: packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16(`TCP:192.0.2.7\private$\orders`)},
		},
		Properties: packet.MessagePropertiesHeader{Label: wire.EncodeUTF16("order 1234"), MessageBody: make([]byte, 1024)},
	}
}

func BenchmarkDecode(b *testing.B) {
	raw := fuzz.Encode(typical())
	var p packet.Packet
	b.ReportAllocs()
	for b.Loop() {
		if err := p.Decode(raw, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	m := typical()
	buffer := fuzz.Encode(m)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := m.AppendBinary(buffer[:0]); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLength(b *testing.B) {
	raw := fuzz.Encode(typical())
	for b.Loop() {
		if _, err := packet.Length(raw); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDestination(b *testing.B) {
	m := typical()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := m.User.Destination(); err != nil {
			b.Fatal(err)
		}
	}
}
