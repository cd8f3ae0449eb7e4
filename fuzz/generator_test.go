package fuzz_test

import (
	"fmt"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
)

func TestASeedRepeatsItsPackets(t *testing.T) {
	build := func(seed uint64) []byte {
		g := fuzz.NewGenerator(seed)
		return append(g.Alter(fuzz.Encode(g.Packet())).Bytes, g.Conversation(g.FormatName(), 9).Stream(true)...)
	}
	for seed := range uint64(50) {
		require.Equal(t, build(seed), build(seed))
		require.NotEqual(t, build(seed), build(seed+1))
	}
}

func TestAConversationAcknowledgesEveryMessageWithinTheWindow(t *testing.T) {
	for seed := range uint64(20) {
		g := fuzz.NewGenerator(seed)
		var sent, acknowledged, recoverable, stored, window int
		for _, step := range g.Conversation(g.FormatName(), 100) {
			var p packet.Packet
			require.NoError(t, p.Decode(step.Bytes, nil))
			switch p.Kind {
			case packet.KindParameters:
				window = int(p.Parameters.WindowSize)
			case packet.KindUserMessage:
				if sent++; p.Message.User.Recoverable {
					recoverable++
				}
				require.LessOrEqual(t, sent-acknowledged, window)
			case packet.KindSessionAck:
				if acknowledged = int(p.Ack.AckSequenceNumber); p.Ack.RecoverableMsgAckFlags != 0 {
					require.EqualValues(t, stored+1, p.Ack.RecoverableMsgAckSeqNumber)
				}
				stored += bits.OnesCount32(p.Ack.RecoverableMsgAckFlags)
			}
		}
		require.Equal(t, []int{100, 100, recoverable}, []int{sent, acknowledged, stored})
	}
}

func ExampleAlterations() {
	raw := fuzz.Encode(packet.SessionHeader{WindowSize: 64})
	for altered := range fuzz.Alterations(raw) {
		if altered.Field.Path == "BaseHeader.PacketSize" {
			fmt.Println(altered)
			fmt.Println(new(packet.Packet).Decode(altered.Bytes, nil))
			break
		}
	}
	// Output:
	// BaseHeader.PacketSize at offset 8 set to 00000000
	// BaseHeader.PacketSize at offset 8: bad value 0x0: a packet has 20 to 4194304 bytes
}
