package stream_test

import (
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

var ends = [2]netip.AddrPort{netip.MustParseAddrPort("192.0.2.10:49759"), netip.MustParseAddrPort("192.0.2.20:1801")}

// tap feeds segments to an Assembler and notes what comes out.
type tap struct {
	*stream.Assembler
	now   capture.Stamp
	log   []string
	bytes []byte // the client's, with 0 for each missing one
}

func newTap() *tap {
	t := &tap{now: capture.Stamp{Time: time.Unix(1e9, 0)}}
	t.Assembler = stream.NewAssembler(func(*stream.Conn) stream.Handler { return t })
	return t
}

func (t *tap) Data(from stream.Side, data []byte, at capture.Stamp) {
	t.log = append(t.log, fmt.Sprintf("%c %s @%d", "><"[from], data, at.Frame))
	t.bytes = append(t.bytes, data...)
}

func (t *tap) Gap(from stream.Side, missing int, _ capture.Stamp) {
	t.log = append(t.log, fmt.Sprintf("%c gap %d", "><"[from], missing))
	t.bytes = append(t.bytes, make([]byte, missing)...)
}

func (t *tap) Event(from stream.Side, event stream.Event, _ capture.Stamp) {
	t.log = append(t.log, fmt.Sprintf("%c %s", "><"[from], []string{"", "SYN", "FIN", "RST", "again", "end"}[event]))
}

func (t *tap) add(from stream.Side, s capture.Segment) {
	t.now.Frame++
	s.Stamp, s.Src, s.Dst = t.now, ends[from], ends[from.Other()]
	t.Advance(s.Time)
	t.Add(&s)
}

func (t *tap) send(from stream.Side, seq, ack uint32, data string) {
	t.add(from, capture.Segment{Seq: seq, Ack: ack, ACK: true, Payload: []byte(data)})
}

func (t *tap) wait(d time.Duration) {
	t.now.Time = t.now.Time.Add(d)
	t.Advance(t.now.Time)
}

// connected returns a tap after a handshake in frames 1 and 2, with both streams at sequence number first.
func connected(first uint32) *tap {
	t := newTap()
	t.add(stream.Client, capture.Segment{Seq: first - 1, SYN: true})
	t.add(stream.Server, capture.Segment{Seq: first - 1, Ack: first, SYN: true, ACK: true})
	t.log = nil
	return t
}

func TestAnyCutsInAnyOrderGiveTheBytesThatWereCaptured(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.ByteMin(1), 1, 200).Draw(t, "data")
		first := rapid.SampledFrom([]uint32{1, 1<<31 - 50, 1<<32 - 50}).Draw(t, "first")
		tap, want := connected(first), make([]byte, len(data))
		for range rapid.IntRange(1, 40).Draw(t, "segments") {
			start := rapid.IntRange(0, len(data)-1).Draw(t, "start")
			end := rapid.IntRange(start+1, min(len(data), start+30)).Draw(t, "end")
			tap.send(stream.Client, first+uint32(start), first, string(data[start:end]))
			copy(want[start:], data[start:end])
		}
		tap.Flush(tap.now)
		for want[len(want)-1] == 0 {
			want = want[:len(want)-1]
		}
		require.Equal(t, want, tap.bytes)
	})
}

func TestAnAnswerWaitsForTheBytesItAcknowledges(t *testing.T) {
	tap := connected(100)
	tap.send(stream.Server, 100, 104, "pong")
	tap.send(stream.Client, 100, 100, "ping")
	require.Equal(t, []string{"> ping @4", "< pong @3"}, tap.log)
}

func TestAnAcknowledgedHoleIsGivenUpSoonAndAnotherAwaitsItsRetransmission(t *testing.T) {
	tap := connected(100)
	tap.send(stream.Client, 103, 100, "def")
	tap.wait(5 * time.Second)
	require.Empty(t, tap.log)
	tap.send(stream.Client, 100, 100, "abc")
	tap.send(stream.Server, 100, 110, "ok")
	tap.wait(time.Second)
	require.Equal(t, []string{"> abc @4", "> def @3", "> gap 4", "< ok @5"}, tap.log)
}

func TestCopiesKeepAlivesAndALostFINAreNoEvents(t *testing.T) {
	tap := connected(100)
	tap.send(stream.Client, 100, 100, "abc")
	tap.send(stream.Client, 100, 100, "abc")
	tap.wait(time.Second)
	tap.send(stream.Client, 102, 100, "x")
	tap.send(stream.Client, 100, 100, "abc")
	tap.add(stream.Server, capture.Segment{Seq: 100, Ack: 104, ACK: true, FIN: true})
	tap.Flush(tap.now)
	require.Equal(t, []string{"> abc @3", "> again", "< FIN", "> end"}, tap.log)
}

func TestAReusedAddressAndPortIsANewConnection(t *testing.T) {
	for name, next := range map[string]uint32{"another number": 7000, "the same number": 100} {
		tap := connected(100)
		tap.send(stream.Client, 100, 100, "one")
		tap.add(stream.Client, capture.Segment{Seq: next - 1, SYN: true})
		tap.send(stream.Client, next, 100, "two")
		require.Equal(t, []string{"> one @3", "> end", "> SYN", "> two @5"}, tap.log, name)
	}
	tap := connected(100)
	tap.send(stream.Client, 100, 100, "one")
	tap.send(stream.Client, 3e9, 100, "two")
	require.Equal(t, []string{"> one @3", "> end", "> two @4"}, tap.log, "with its handshake missing")
}

func TestHeldBytesAreBounded(t *testing.T) {
	tap := connected(100)
	segment := string(slices.Repeat([]byte{'x'}, 60000))
	for i := range uint32(300) {
		tap.send(stream.Client, 110+i*60000, 100, segment)
	}
	require.Equal(t, "> gap 10", tap.log[0])
	require.Len(t, tap.bytes, 10+300*60000)
}

func TestALateCopyIsAbsorbedHoweverManyConnectionsHaveEnded(t *testing.T) {
	tap := newTap()
	from := func(n int, s capture.Segment) {
		s.Stamp, s.Src, s.Dst = tap.now, netip.AddrPortFrom(ends[stream.Client].Addr(), uint16(2000+n)), ends[stream.Server]
		tap.Add(&s)
	}
	data := capture.Segment{Seq: 1, Payload: []byte("x")}
	const connections = 20_000
	for n := range connections {
		from(n, capture.Segment{SYN: true})
		if n > 0 {
			from(n-1, data)
		}
		from(n, data)
		from(n, capture.Segment{Seq: 2, RST: true})
		tap.wait(time.Second)
	}
	require.Equal(t, connections, len(tap.bytes))
}
