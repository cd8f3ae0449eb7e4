package packet_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func decode(t require.TestingT, raw []byte) *packet.Packet {
	var p packet.Packet
	require.NoError(t, p.Decode(raw, nil))
	return &p
}

func generator(t *rapid.T) *fuzz.Generator { return fuzz.NewGenerator(rapid.Uint64().Draw(t, "seed")) }

// overwrite changes the start of the first field with this path, and returns the field's offset.
func overwrite(t *testing.T, raw []byte, path, value string) int {
	fields := fuzz.Fields(raw)
	i := slices.IndexFunc(fields, func(f fuzz.Field) bool { return f.Path == path })
	require.GreaterOrEqual(t, i, 0, path)
	copy(raw[fields[i].Offset:], value)
	return fields[i].Offset
}

func resize(raw []byte) []byte {
	binary.LittleEndian.PutUint32(raw[8:], uint32(len(raw)))
	return raw
}

func TestPacketsRoundTrip(t *testing.T) {
	var p packet.Packet // reused, so that anything left over from the last packet shows
	rapid.Check(t, func(t *rapid.T) {
		g := generator(t)
		for range 10 {
			want := g.Packet()
			prefixed, err := want.AppendBinary([]byte{0xEE})
			require.NoError(t, err)
			raw := prefixed[1:]
			length, err := packet.Length(raw[:packet.BaseHeaderSize])
			require.NoError(t, err)
			require.Len(t, raw, length)
			require.NoError(t, p.Decode(append(raw, "next"...), nil))
			require.Equal(t, want, &p)
		}
		want, ping := g.Ping(), packet.Ping{}
		require.NoError(t, ping.Decode(fuzz.Encode(want), nil))
		require.Equal(t, want, ping)
	})
}

func TestDecodingAndEncodingAllocateNothing(t *testing.T) {
	for seed := range uint64(100) {
		raw := fuzz.Encode(fuzz.NewGenerator(seed).Packet())
		buffer, listed := make([]byte, 0, len(raw)), 0
		require.Zero(t, testing.AllocsPerRun(5, func() {
			var p packet.Packet
			_, _ = packet.Length(raw)
			_ = p.Decode(raw, nil)
			p.Message.TxAck()
			for address := range p.Message.MultiQueue.Destination.All() {
				listed += len(address.Direct)
			}
			buffer, _ = p.AppendBinary(buffer[:0])
		}), "seed %d", seed)
		require.Equal(t, raw, buffer)
	}
}

func TestEachTruncationNamesTheFieldThatWasCut(t *testing.T) {
	for seed := range uint64(60) {
		raw := fuzz.Encode(fuzz.NewGenerator(seed).Packet())
		for _, field := range fuzz.Fields(raw) {
			for n := field.Offset; n < field.Offset+field.Length; n++ {
				fault, _ := new(packet.Packet).Decode(raw[:n:n], nil).(*wire.Error) //nolint:errorlint // it must be this very type
				if fault == nil || fault.Offset != field.Offset || !strings.HasSuffix(field.Path+": truncated", fault.Header+"."+fault.Field+": "+fault.Err.Error()) {
					t.Fatalf("seed %d cut at %d, within %s: %v", seed, n, field.Path, fault)
				}
			}
		}
	}
	_, err := packet.Length([]byte{0x10, 0})
	require.ErrorIs(t, err, wire.ErrTruncated)
	_, err = packet.Length([]byte("GET"))
	require.ErrorIs(t, err, wire.ErrBadValue)
}

func TestMalformedFieldsAreNamed(t *testing.T) {
	m := typical()
	m.HasDebug, m.HasSoap = true, true
	require.NoError(t, m.SetDestinations([]packet.FormatName{name(t, `DIRECT=OS:h\q`)}))
	for _, c := range []struct{ path, value, want string }{
		{"BaseHeader.VersionNumber", "\x11", "0x10"},
		{"BaseHeader.Flags", "\x08", "an internal packet"},
		{"BaseHeader.Signature", "XXXX", "LIOR"},
		{"BaseHeader.PacketSize", "\x04\x00\x40", "4194304"},
		{"UserHeader.Flags", "\x40", "DM"},
		{"UserHeader.Flags", "\x00\x04", "DQ"},
		{"UserHeader.Flags", "\x00\x3c", "AQ"},
		{"UserHeader.Flags", "\x00\x1c\x00", "MP"},
		{"UserHeader.Flags", "\x00\x1c\x30", "cannot be express"},
		{"UserHeader.DestinationQueue.Count", "\x05", "even size"},
		{"MessagePropertiesHeader.LabelLength", "\xfb", "249"},
		{"MessagePropertiesHeader.Label", strings.Repeat("x", 22), "terminating null"},
		{"DebugHeader.Flags", "\x02", "QT"},
		{"SoapHeader.BodySectionID", "\x00", "0x384"},
		{"MultiQueueFormatHeader.Destination.HeaderSize", "\x0c", "takes 28 bytes"},
		{"MultiQueueFormatHeader.Destination.MQFFormatNameElement.FormatType", "\x04", "1, 2, 3 or 6"},
	} {
		raw := fuzz.Encode(m)
		offset := overwrite(t, raw, c.path, c.value)
		var fault *wire.Error
		require.ErrorAs(t, new(packet.UserMessage).Decode(raw, nil), &fault, c.path)
		require.ErrorIs(t, fault, wire.ErrBadValue)
		require.ErrorContains(t, fault, c.want)
		require.Equal(t, offset, fault.Offset)
		require.True(t, strings.HasSuffix(c.path, fault.Header+"."+fault.Field), fault)
	}

	raw := fuzz.Encode(m)
	overwrite(t, raw, "MessagePropertiesHeader.MessageSize", "\xff\xff\xff\xff")
	require.ErrorIs(t, new(packet.Packet).Decode(raw, nil), wire.ErrOverrun)
	raw = fuzz.Encode(packet.SessionHeader{})
	overwrite(t, raw, "InternalHeader.Flags", "\x04")
	require.ErrorContains(t, new(packet.Packet).Decode(raw, nil), "InternalHeader.Flags at offset 18")
	require.ErrorContains(t, new(packet.Ping).Decode(raw, nil), "Ping.Signature at offset 2")
}

func TestWhatCanBeParsedIsAccepted(t *testing.T) {
	t.Run("an allocation that is too small or does not fit", func(t *testing.T) {
		for _, allocated := range []string{"\x00\x00", "\x00\x40"} {
			raw := fuzz.Encode(typical())
			overwrite(t, raw, "MessagePropertiesHeader.AllocationBodySize", allocated)
			require.Equal(t, *typical(), decode(t, raw).Message)
		}
	})
	t.Run("bytes after the last header", func(t *testing.T) {
		raw := resize(append(fuzz.Encode(typical()), "extra"...))
		require.Equal(t, "extra", string(decode(t, raw).Message.Unparsed))
		require.Equal(t, raw, fuzz.Encode(decode(t, raw)))
	})
	t.Run("no padding at the end", func(t *testing.T) {
		raw := fuzz.Encode(typical())
		require.Equal(t, *typical(), decode(t, resize(raw[:len(raw)-2])).Message)
	})
	t.Run("a label of a null alone", func(t *testing.T) {
		m := typical()
		m.Properties.Label, m.Properties.MessageBody = nil, []byte{0, 0, 7}
		raw := fuzz.Encode(m)
		overwrite(t, raw, "MessagePropertiesHeader.MessageSize", "\x01\x00\x00\x00\x01")
		overwrite(t, raw, "MessagePropertiesHeader.LabelLength", "\x01")
		require.Equal(t, []byte{7}, decode(t, raw).Message.Properties.MessageBody)
		require.Equal(t, raw, fuzz.Encode(decode(t, raw)))
	})
	t.Run("a SOAP body section that is not aligned", func(t *testing.T) {
		m := typical()
		m.HasSoap, m.Soap = true, packet.SoapHeader{Header: wire.EncodeUTF16("ab"), Body: wire.EncodeUTF16("cd")}
		raw := fuzz.Encode(m)
		padding := overwrite(t, raw, "SoapHeader.Padding", "")
		require.Equal(t, *m, decode(t, resize(slices.Delete(raw[:len(raw)-2], padding, padding+2))).Message)
	})
}

func TestEncodingRefusesWhatCannotBeSent(t *testing.T) {
	largest := typical()
	largest.Properties.Label, largest.Properties.MessageBody = make([]byte, 2*packet.MaxLabel), nil
	largest.Properties.MessageBody = make([]byte, packet.MaxSize-largest.Size())
	largest.HasSession = true
	require.Equal(t, packet.MaxSize+packet.SessionHeaderSize, decode(t, fuzz.Encode(largest)).Message.Size())

	type message = packet.UserMessage
	for want, spoil := range map[string]func(*message){
		"the limit is 4194304":       func(m *message) { *m = *largest; m.Properties.ExtensionData = []byte{1} },
		"message too large":          func(m *message) { m.Properties.SpareBodySize = 1<<32 - 1 },
		"the limit is 249":           func(m *message) { m.Properties.Label = make([]byte, 500) },
		"Label has an odd":           func(m *message) { m.Properties.Label = []byte{1} },
		"priority 8":                 func(m *message) { m.Base.Priority = 8 },
		"Hops is 32":                 func(m *message) { m.User.Hops = 32 },
		"DestinationQueue cannot":    func(m *message) { m.User.DestinationQueue.Type = packet.QueuePrivate },
		"AdminQueue cannot":          func(m *message) { m.User.AdminQueue.Type = 9 },
		"ResponseQueue has 65534":    func(m *message) { m.User.ResponseQueue.Direct = make([]byte, 65534) },
		"at most 65535 bytes":        func(m *message) { m.HasSecurity, m.Security.Signature = true, make([]byte, 65536) },
		"SignatureType are at most":  func(m *message) { m.HasSecurity, m.Security.SignatureType = true, 16 },
		"SoapHeader: UTF-16 text ha": func(m *message) { m.HasSoap, m.Soap.Body = true, []byte{1} },
	} {
		m := typical()
		spoil(m)
		dst, err := m.AppendBinary([]byte("kept"))
		require.ErrorContains(t, err, want)
		require.Equal(t, err, m.Validate())
		require.Equal(t, "kept", string(dst))
	}
	_, err := new(packet.Packet).AppendBinary(nil)
	require.ErrorContains(t, err, "kind 0")
}

func TestChangesInPlaceEqualEncodingAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := generator(t).UserMessage()
		raw := fuzz.Encode(&m)
		require.Equal(t, []bool{m.User.Recoverable, m.HasTransaction}, []bool{packet.Recoverable(raw), packet.Transactional(raw)})

		m.Transaction.PreviousTxSequenceNumber = 0xABCDEF01
		packet.SetPrevious(raw, 0xABCDEF01)
		require.Equal(t, fuzz.Encode(&m), raw)

		m.HasSession, m.Session = true, packet.SessionHeader{AckSequenceNumber: 9, WindowSize: 64}
		require.Equal(t, fuzz.Encode(&m), packet.AppendSession(append([]byte("abc"), raw...), 3, m.Session)[3:])
		m.HasSession = false
		require.Equal(t, fuzz.Encode(&m), packet.StripSession(raw))
	})
}

func TestTxAck(t *testing.T) {
	order := packet.TxAck{Class: packet.ClassOrderAck, TxSequenceID: 1<<32 | 2, TxSequenceNumber: 4, PreviousTxSequenceNumber: 3}
	final := order
	final.Class, final.MessageID = packet.ClassNackQPurged, packet.MessageID{Source: wire.GUID{9}, Ordinal: 8}
	queue := packet.OrderQueue(netip.MustParseAddr("::ffff:192.0.2.7"))
	require.Equal(t, `DIRECT=TCP:192.0.2.7\PRIVATE$\order_queue$`, queue.String())

	for _, to := range []packet.FormatName{queue, name(t, `direct=tcp:::1\private$\ORDER_QUEUE$`), name(t, "PRIVATE="+windowsSender+`\4`), {}} {
		for _, want := range []packet.TxAck{order, final} {
			built := want.Message(to)
			m := decode(t, fuzz.Encode(&built)).Message
			require.Equal(t, want == final, m.User.Recoverable)
			got, ok := m.TxAck()
			require.True(t, ok)
			require.Equal(t, want, got)
		}
	}

	m := order.Message(queue)
	copy(m.Properties.MessageBody[16:], bytes.Repeat([]byte{0xCD}, 20))
	got, _ := m.TxAck()
	require.Equal(t, order, got, "the reserved bytes are ignored")
	var seen fuzz.Recorder
	m.ObserveTxAck(&seen)
	require.Equal(t, "OrderAckBody.Reserved", seen.Fields[3].Path)

	lookalikes := []packet.UserMessage{order.Message(name(t, `DIRECT=OS:h\q`)), order.Message(name(t, "PRIVATE="+windowsSender+`\5`)), m, m}
	lookalikes[2].Properties.Label = nil
	lookalikes[3].Properties.MessageBody = make([]byte, 35)
	for i, other := range lookalikes {
		_, ok := other.TxAck()
		require.False(t, ok, i)
	}
}
