package fuzz_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// requireProportionalAllocation fails if work allocates more than perByte for each byte of input, beyond a fixed
// allowance that also covers the fuzzing engine's own goroutines.
func requireProportionalAllocation(t *testing.T, input, perByte int, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	require.LessOrEqual(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<10+perByte*input), "bytes allocated for %d of input", input)
}

func addGeneratedPackets(f *testing.F) {
	for seed := range uint64(40) {
		g := fuzz.NewGenerator(seed)
		raw := fuzz.Encode(g.Packet())
		f.Add(raw)
		f.Add(g.Alter(raw).Bytes)
	}
}

// checkPacketProperties holds for any bytes, and reports whether they are a packet.
func checkPacketProperties(t *testing.T, data []byte) bool {
	var (
		p, observed, again packet.Packet
		recorder           fuzz.Recorder
	)
	err := p.Decode(data, nil)
	require.Equal(t, err, observed.Decode(data, &recorder), "an observer changed the error")
	require.Equal(t, &p, &observed, "an observer changed the result")
	require.Empty(t, recorder.Open)
	end := 0
	for _, field := range recorder.Fields {
		if field.Offset != end || field.Length == 0 {
			t.Fatalf("%s covers %d bytes at %d, after a field that ends at %d", field.Path, field.Length, field.Offset, end)
		}
		end += field.Length
	}

	length, lengthErr := packet.Length(data)
	if err != nil {
		fault, ok := errors.AsType[*wire.Error](err)
		require.True(t, ok && fault.Field != "" && fault.Offset >= 0 && fault.Offset <= len(data), "%v", err)
		require.False(t, errors.Is(err, wire.ErrTruncated) && lengthErr == nil && length <= len(data), "a whole packet is truncated: %v", err)
		return false
	}
	require.NoError(t, lengthErr)
	require.Equal(t, length, end, "the fields must cover the packet")

	encoded := fuzz.Encode(&p)
	require.NoError(t, again.Decode(encoded, nil))
	require.Equal(t, &p, &again)
	require.True(t, bytes.Equal(encoded, fuzz.Encode(&again)))
	if p.Kind == packet.KindUserMessage {
		require.Len(t, encoded, p.Message.Size())
		checkMessageOfPacket(t, &p.Message)
	}
	return true
}

func checkMessageOfPacket(t *testing.T, p *packet.UserMessage) {
	p.TxAck()
	for _, queue := range []func() (packet.FormatName, error){p.User.Destination, p.User.Admin, p.User.Response} {
		if name, err := queue(); err == nil {
			require.Equal(t, name.IsZero(), name.Key() == "")
		}
	}
	var m message.Message
	m.FromPacket(p)
	require.Len(t, m.Destinations, p.MultiQueue.Destination.Len())
	require.Equal(t, string(p.Properties.Label), string(wire.EncodeUTF16(m.Label)))
	require.Equal(t, m, checkJSONIsStable(t, &m))
}

func FuzzPacket(f *testing.F) {
	addGeneratedPackets(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		requireProportionalAllocation(t, len(data), 0, func() { _ = new(packet.Packet).Decode(data, nil) })
		checkPacketProperties(t, data)
	})
}

// FuzzAlteredPacket lets the engine choose a valid packet, one of its fields, and what goes there.
func FuzzAlteredPacket(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed, uint16(3*seed), []byte{byte(seed), 0})
	}
	f.Fuzz(func(t *testing.T, seed uint64, index uint16, value []byte) {
		raw := fuzz.Encode(fuzz.NewGenerator(seed).Packet())
		fields := fuzz.Fields(raw)
		field := fields[int(index)%len(fields)]
		copy(field.Bytes, value)
		valid := checkPacketProperties(t, raw)
		require.True(t, valid || field.Kind != wire.KindReserved, "%s must be ignored", field.Path)
	})
}

func FuzzPingPacket(f *testing.F) {
	f.Add(fuzz.Encode(fuzz.NewGenerator(1).Ping()))
	f.Add([]byte{0, 0, 0x48, 0x55})
	f.Fuzz(func(t *testing.T, data []byte) {
		var ping, other packet.Ping
		err := ping.Decode(data, nil)
		require.Equal(t, err, other.Decode(data, new(fuzz.Recorder)))
		require.Equal(t, ping, other)
		if err == nil {
			require.NoError(t, other.Decode(fuzz.Encode(ping), nil))
			require.Equal(t, ping, other)
		}
	})
}

// FuzzPacketFraming requires that where reads split a stream makes no difference to its packets or its fault.
func FuzzPacketFraming(f *testing.F) {
	for seed := range uint64(5) {
		g := fuzz.NewGenerator(seed)
		stream := g.Conversation(g.FormatName(), 4).Stream(true)
		f.Add(stream, []byte{byte(seed), 15, 200})
		f.Add(append(stream, "GET / HTTP/1.1"...), []byte{0})
	}
	f.Fuzz(func(t *testing.T, stream, reads []byte) {
		frame := func(read func() int) (ends []int, fault error) {
			for start, have := 0, 0; have < len(stream); {
				for have = min(len(stream), have+read()); ; {
					length, err := packet.Length(stream[start:have])
					if errors.Is(err, wire.ErrTruncated) || start+length > have {
						break
					}
					if err != nil {
						return ends, err
					}
					start += length
					ends = append(ends, start)
				}
			}
			return ends, nil
		}
		wantEnds, wantFault := frame(func() int { return len(stream) })
		reads, turn := append(reads[:len(reads):len(reads)], 0), 0
		ends, fault := frame(func() int { turn++; return 1 + int(reads[turn%len(reads)]) })
		require.Equal(t, wantEnds, ends)
		require.Equal(t, wantFault, fault)
	})
}

func TestEachAlterationChangesOneFieldAndKeepsTheProperties(t *testing.T) {
	valid, malformed := 0, 0
	for seed := range uint64(12) {
		raw := fuzz.Encode(fuzz.NewGenerator(seed).Packet())
		for a := range fuzz.Alterations(raw) {
			start, end := a.Field.Offset, a.Field.Offset+a.Field.Length
			require.True(t, bytes.Equal(raw[:start], a.Bytes[:start]) && bytes.Equal(raw[end:], a.Bytes[end:]) && !bytes.Equal(raw, a.Bytes), a)
			if checkPacketProperties(t, a.Bytes) {
				valid++
			} else {
				require.NotEqual(t, wire.KindReserved, a.Field.Kind, a)
				malformed++
			}
		}
	}
	require.Greater(t, min(valid, malformed), 500)
}
