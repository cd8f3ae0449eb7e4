package packet_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const windowsSender = "557358d1-9150-9595-4997-b6e611ea26c6"

func frame(t *testing.T, name string) []byte { return testenv.Shared(t, "windows/"+name+".bin") }

func TestWindowsFramesEncodeBack(t *testing.T) {
	for _, name := range []string{
		"3-establish-request", "4-establish-response", "5-parameters-request", "6-parameters-response", "7-user-message", "8-session-ack",
	} {
		raw := frame(t, name)
		length, err := packet.Length(raw[:packet.BaseHeaderSize])
		require.NoError(t, err)
		require.Len(t, raw, length)
		p := decode(t, raw)
		raw[1] = 0 // BaseHeader.Reserved
		require.Equal(t, raw, fuzz.Encode(p), name)
	}
	for _, name := range []string{"1-ping-request", "2-ping-response"} {
		raw := frame(t, name)
		var ping packet.Ping
		require.NoError(t, ping.Decode(raw, nil))
		require.True(t, ping.ClientOS && !ping.Refused && ping.Cookie == 4)
		raw[0], raw[1] = raw[0]&3, 0 // the unused flags
		require.Equal(t, raw, fuzz.Encode(ping), name)
	}
}

func TestWindowsFramesMeanWhatTheSpecificationSays(t *testing.T) {
	hello := decode(t, frame(t, "3-establish-request")).Establish
	require.Equal(t, windowsSender, hello.ClientGUID.String())
	require.True(t, hello.NoPing && hello.ServerOS && !hello.QoS && !hello.Refused)
	require.Equal(t, packet.ConnectionParameters{RecoverableAckTimeout: 1496, AckTimeout: 120000, WindowSize: 64},
		decode(t, frame(t, "5-parameters-request")).Parameters)
	require.Equal(t, packet.SessionHeader{AckSequenceNumber: 1, WindowSize: 64}, decode(t, frame(t, "8-session-ack")).Ack)

	m := decode(t, frame(t, "7-user-message")).Message
	require.Equal(t, windowsSender+`\2286`, m.ID().String())
	require.Equal(t, packet.BaseHeader{Priority: 3, TimeToReachQueue: 345600}, m.Base)
	require.Equal(t, `DIRECT=OS:a04bm02\q`, m.User.DestinationText())
	require.Equal(t, "S-1-5-21-3181267629-1039849782-3663111779-1000", m.Security.SID().String())
	require.Equal(t, "mqsender label", m.Properties.Label.String())
	require.Equal(t, strings.Repeat("a", 1000), wire.UTF16(m.Properties.MessageBody).String())
}

// The peer decodes strictly, and encodes again with junk in every reserved byte.
const peerScript = `
import sys
sys.path.insert(0, sys.argv[1])
import mqqb
for line in sys.stdin:
    m = mqqb.decode(bytes.fromhex(line))
    mqqb.read_tx_ack(m)
    print(mqqb.encode(m).hex())
`

func TestTheIndependentPeerReadsAndWritesTheSameMessages(t *testing.T) {
	testenv.Shared(t, "interop/mqqb.py")
	folder := filepath.Join(testenv.NeedVariable(t, "MSMQ_SHARED", "the reference folder"), "interop")
	var (
		sent  []packet.UserMessage
		input bytes.Buffer
	)
	for seed := range uint64(300) {
		g := fuzz.NewGenerator(seed)
		m := g.TxAck()
		if seed%10 != 0 {
			m = withinPeersReach(t, g.UserMessage())
		}
		sent = append(sent, m)
		fmt.Fprintf(&input, "%x\n", fuzz.Encode(&m))
	}
	peer := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "python3"), "-B", "-c", peerScript, folder)
	peer.Stdin, peer.Stderr = &input, t.Output()
	output, err := peer.Output()
	require.NoError(t, err)
	lines := strings.Fields(string(output))
	require.Len(t, lines, len(sent))
	for i, line := range lines {
		raw, err := hex.DecodeString(line)
		require.NoError(t, err)
		require.Equal(t, fuzz.Encode(&sent[i]), fuzz.Encode(decode(t, raw)), "seed %d", i)
	}
}

// withinPeersReach drops what the peer does not model.
func withinPeersReach(t *testing.T, m packet.UserMessage) packet.UserMessage {
	m.HasDebug, m.HasSoap, m.Base.Trace = false, false, false
	m.User.Hops, m.User.HasConnectorType, m.Transaction.HasConnectorQM = 0, false, false
	if m.User.ResponseQueue.Type == packet.QueueSameAsAdmin {
		m.User.ResponseQueue = m.User.AdminQueue
	}
	m.Security = packet.SecurityHeader{SenderIDType: packet.SenderIDSID, SecurityID: m.Security.SecurityID}
	m.Properties.Label = wire.EncodeUTF16(strings.ToValidUTF8(m.Properties.Label.String(), ""))
	if m.MultiQueue = (packet.MultiQueueFormatHeader{}); m.HasMultiQueue {
		require.NoError(t, m.SetDestinations([]packet.FormatName{name(t, `DIRECT=OS:h\a`), name(t, `DIRECT=OS:h\bc`)}))
	}
	return m
}
