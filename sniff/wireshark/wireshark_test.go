package wireshark

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

var (
	client = netip.MustParseAddr("192.0.2.10")
	server = netip.MustParseAddrPort("192.0.2.20:1801")
)

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "capture.pcap")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func mustSpecimens(t *testing.T) [][]byte {
	raws, err := specimens()
	require.NoError(t, err)
	return raws
}

func compare(t *testing.T, file string) (packets []string) {
	t.Helper()
	packets, summary := packetsFromSniff(t, file)
	// With this preference Wireshark waits for a missing segment for ever.
	reorder := fmt.Sprint("tcp.reassemble_out_of_order:", summary.Gaps == 0)
	requireSamePackets(t, packets, packetsFromTshark(t, file, "-o", reorder, "-d", "udp.port==8472,vxlan"))
	return packets
}

func TestCaptures(t *testing.T) {
	t.Parallel()
	testenv.NeedProgram(t, "tshark")
	// Starting tshark takes a quarter of a second, so the full set is left to CI, which sets this variable.
	all := os.Getenv("MSMQ_TEST_REQUIRE") != ""
	sample := []string{"transactional.pcap", "lost-segment.pcap", "links.pcapng", "recorded.pcap"}
	isCapture, found := regexp.MustCompile(`\.pcap(ng)?(\.gz)?$`), 0
	require.NoError(t, filepath.WalkDir("../../captures", func(file string, _ fs.DirEntry, err error) error {
		if isCapture.MatchString(file) && (all || slices.Contains(sample, filepath.Base(file))) {
			found++
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				compare(t, file)
			})
		}
		return err
	}))
	require.NotZero(t, found, "captures/ has no capture files")
}

func TestMicrosoftsFrames(t *testing.T) {
	t.Parallel()
	assert.Len(t, compare(t, save(t, testenv.Shared(t, "windows/conversation.pcap"))), 8)
}

func TestAnySegmentSizeAndPort(t *testing.T) {
	t.Parallel()
	raws, c := mustSpecimens(t), script.New()
	connections := map[int]uint16{7: 1801, 15: 1801, 16: 18010, 333: 1801, 9000: 18011}
	for _, size := range slices.Sorted(maps.Keys(connections)) {
		c.MSS = size
		end, _ := c.Dial(client, netip.AddrPortFrom(server.Addr(), connections[size]))
		end.Write(slices.Concat(raws...))
	}
	assert.Len(t, compare(t, save(t, c.Pcap())), len(connections)*len(raws))
}

func TestGoesOnAfterLostBytes(t *testing.T) {
	t.Parallel()
	raws, c := mustSpecimens(t), script.New()
	plain := message(t, packet.MessagePropertiesHeader{})
	// The body starts like a packet, but is none.
	decoy := message(t, packet.MessagePropertiesHeader{MessageBody: append(raws[len(raws)-1][:16:16], make([]byte, 2000)...)})
	end, _ := c.Dial(client, server)
	end.Write(raws[0])
	c.Lose(func() { end.Write(decoy[:40]) })
	c.MSS = 9000
	end.Write(slices.Concat(decoy[40:], plain, raws[1], raws[2]))

	// This one ends a segment, and claims more bytes than will ever come.
	decoy = message(t, packet.MessagePropertiesHeader{MessageBody: []byte("\x10\x00\x03\x00LIOR\x00\x00\x10\x00 is not a packet")})
	c.Lose(func() { end.Write(decoy[:40]) })
	end.Write(decoy[40:])
	end.Write(plain)
	end.Write(raws[3])
	assert.Len(t, compare(t, save(t, c.Pcap())), 6)
}

func TestAPacketInABodyIsAFalseStartAfterAGap(t *testing.T) {
	t.Parallel()
	raws, c := mustSpecimens(t), script.New()
	padded, plain, filler := raws[1], message(t, packet.MessagePropertiesHeader{}), bytes.Repeat([]byte{0xEE}, 40)
	sent := 0
	for _, decoy := range [][]byte{raws[0], padded, raws[2], raws[5], slices.Concat(plain, filler[:20])} { // all but the last have spare bytes
		outer := message(t, packet.MessagePropertiesHeader{MessageBody: slices.Concat(filler, decoy)})
		start := bytes.LastIndex(outer, decoy)
		// The first number is where the gap ends, and the others are where segments do.
		for _, cuts := range [][]int{{start - 9}, {start}, {start - 9, start}, {start - 9, start + 6}, {start - 9, start + 18}} {
			end, _ := c.Dial(client, server)
			end.Write(padded)
			c.Lose(func() { end.Write(outer[:cuts[0]]) })
			for i, to := range append(cuts[1:], len(outer)) {
				end.Write(outer[cuts[i]:to])
			}
			end.Write(plain)
			end.Write(padded) // counts again, once the place is found
			sent += 3
		}
	}
	file := save(t, c.Pcap())
	packets := compare(t, file)
	assert.Len(t, packets, sent)
	requireSamePackets(t, packets, packetsFromTshark(t, file, "-2")) // in two passes, as Wireshark reads
}

func TestAGapInsideAPacketDoesNotLoseThePlace(t *testing.T) {
	t.Parallel()
	c, long := script.New(), message(t, packet.MessagePropertiesHeader{MessageBody: make([]byte, 600)})
	end, _ := c.Dial(client, server)
	end.Write(long[:200])
	c.Lose(func() { end.Write(long[200:400]) })
	end.Write(slices.Concat(long[400:], mustSpecimens(t)[1]))
	assert.Len(t, compare(t, save(t, c.Pcap())), 1)
}

// damager makes a copy of a packet for each way in which one field can steer the parser elsewhere.
type damager struct {
	raw    []byte
	copies [][]byte
}

func (*damager) Enter(string, int) {}
func (*damager) Leave(int)         {}

func (d *damager) Field(f wire.Field) {
	flip := func(bit int) {
		changed := slices.Clone(d.raw)
		changed[f.Offset+bit/8] ^= 1 << (bit % 8)
		if size, _ := packet.Length(changed); size == len(changed) && !slices.ContainsFunc(d.copies, func(c []byte) bool { return bytes.Equal(c, changed) }) {
			d.copies = append(d.copies, changed)
		}
	}
	switch f.Kind {
	case wire.KindFlags:
		for bit := range 8 * f.Length {
			flip(bit)
		}
	case wire.KindSize, wire.KindHex:
		flip(0)
		flip(2)
		flip(8*f.Length - 1)
	case wire.KindUTF16:
		flip(8*f.Length - 1)
	}
}

func TestBothRefuseTheSameDamage(t *testing.T) {
	t.Parallel()
	raws, c := mustSpecimens(t), script.New()
	end, _ := c.Dial(client, server)
	for _, raw := range [][]byte{raws[1], raws[5]} {
		d := damager{raw: raw}
		require.NoError(t, new(packet.Packet).Decode(raw, &d))
		for _, changed := range d.copies {
			end.Write(changed)
		}
	}
	file := save(t, c.Pcap())
	want, _ := packetsFromSniff(t, file)
	got := packetsFromTshark(t, file)
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, want[i], got[i], "packet %d", i)
	}
	refused := len(want) - len(slices.DeleteFunc(got, func(p string) bool { return p == malformed }))
	assert.Greater(t, refused, 50)
	assert.Greater(t, len(want)-refused, 50)
}

func message(t *testing.T, properties packet.MessagePropertiesHeader) []byte {
	m := packet.UserMessage{Properties: properties, User: packet.UserHeader{
		MessageID: 7, DestinationQueue: packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16(`OS:host\orders`)},
	}}
	raw, err := m.AppendBinary(nil)
	require.NoError(t, err)
	return raw
}

func TestInfoColumnAndFilters(t *testing.T) {
	t.Parallel()
	c := script.New()
	end, _ := c.Dial(client, server)
	refusal, _ := packet.ConnectionParameters{Refused: true, WindowSize: 64, AckTimeout: 20000}.AppendBinary(nil)
	ack, _ := packet.SessionHeader{AckSequenceNumber: 3, RecoverableMsgAckSeqNumber: 1, RecoverableMsgAckFlags: 7, WindowSize: 1}.AppendBinary(nil)
	hello := message(t, packet.MessagePropertiesHeader{Label: wire.EncodeUTF16("é😀\x1b[2J\u009b\u202e\n%s"), MessageBody: []byte("hello")})
	end.Write(refusal)
	end.Write(ack[:20])
	end.Write(slices.Concat(ack[20:], hello))
	end.Write(message(t, packet.MessagePropertiesHeader{MessageClass: packet.ClassNackBadDstQ, BodyType: 31, MessageBody: wire.EncodeUTF16("hi")}))
	end.Write(ack) // matches no filter
	end.Write(message(t, packet.MessagePropertiesHeader{MessageBody: []byte("hello\xFF")}))

	const filter = `msmq.refused or (msmq.nack and msmq.text == "hi") or (msmq.text contains "hello" and msmq.destination matches "orders$")`
	assert.Equal(t, []string{
		"ConnectionParameters REFUSED window=64 ack_timeout=20000ms",
		`SessionAck received=3 stored=1/0x7 window=1; Message #7 to DIRECT=OS:host\orders "é😀\x1b[2J\xc2\x9b\xe2\x80\xae\x0a%s" 5 bytes`,
		`Message #7 to DIRECT=OS:host\orders nack_bad_dst_q for 00000000-0000-0000-0000-000000000000\0 4 bytes`,
	}, strings.Split(strings.TrimSpace(string(tshark(t, save(t, c.Pcap()), "-Y", filter, "-o", `gui.column.format:"Info","%i"`))), "\n"))
}
