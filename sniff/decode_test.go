package sniff_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stream"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func ExampleDecode() {
	files, err := capture.Open([]string{"../captures/express.pcap"}, os.Stdin, func(warning string) { fmt.Println(warning) })
	if err != nil {
		panic(err)
	}
	defer files.Close()
	_, err = sniff.Decode(context.Background(), files, sniff.Options{}, func(r *sniff.Record) error {
		if r.Type == sniff.UserMessage {
			fmt.Println(r.Src, r.Message().Properties.Label)
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// 192.0.2.10:49701 order 1
	// 192.0.2.10:49701 order 2
}

// outline lists the messages, gaps and malformed packets of a capture.
func outline(w *captures.World) (lines []string) {
	script.Must(script.Decode(w.Pcap(), func(r *sniff.Record) {
		switch r.Type {
		case sniff.UserMessage:
			lines = append(lines, r.Message().Properties.Label.String())
		case sniff.Gap:
			lines = append(lines, string(r.Gap.Cause))
		case sniff.Malformed:
			lines = append(lines, "malformed")
		}
	}))
	return lines
}

func TestExactlyTheWholeMessagesSurviveAnyLossEachWithItsFrame(t *testing.T) {
	falseStarts := []string{"", "\x10\x00\x03\x00LIOR", "\x10\x00\x03\x00LIOR\x00\x00\x30\x00\xff\xff\xff\xff", "\x10\x00\x0b\x00LIOR\x24\x00\x00\x00"}
	rapid.Check(t, func(t *rapid.T) {
		w := captures.NewWorld()
		w.Depot.Port = rapid.SampledFrom([]uint16{1801, 2801}).Draw(t, "port")
		shop, _ := w.Session()
		opening := len(w.Segments)
		w.MSS = rapid.SampledFrom([]int{7, 100, 333, 1460}).Draw(t, "mss")
		var stream []byte
		var ends []int
		for range rapid.IntRange(1, 10).Draw(t, "messages") {
			m := w.Order()
			m.HasSession = rapid.Bool().Draw(t, "piggyback")
			m.Properties.MessageBody = append([]byte(rapid.SampledFrom(falseStarts).Draw(t, "start")), bytes.Repeat([]byte{0xee}, rapid.IntRange(0, 600).Draw(t, "size"))...)
			stream = append(stream, script.Encode(m)...)
			ends = append(ends, len(stream))
		}
		shop.Write(stream)

		segments := w.Segments[opening:]
		if w.Segments = slices.Clone(w.Segments[:opening]); rapid.Bool().Draw(t, "late start") {
			w.Segments = w.Segments[:0]
		}
		lost := rapid.SliceOfN(rapid.IntRange(0, len(segments)-1), 0, min(4, len(segments)-1)).Draw(t, "lost")
		frames := make([]int64, len(segments))
		for i, s := range segments {
			if !slices.Contains(lost, i) {
				w.Segments = append(w.Segments, s)
				frames[i] = int64(len(w.Segments))
			}
		}
		want, got, start := []string{}, []string{}, 0
		for i, end := range ends {
			if span := frames[start/w.MSS : (end-1)/w.MSS+1]; !slices.Contains(span, 0) {
				want = append(want, fmt.Sprint(i+1, " in ", span[len(span)-1]))
			}
			start = end
		}
		summary := script.Must(script.Decode(w.Pcap(), func(r *sniff.Record) {
			if r.Type == sniff.UserMessage {
				got = append(got, fmt.Sprint(r.Message().User.MessageID, " in ", r.Frame))
			}
		}))
		require.Equal(t, want, got)
		require.Zero(t, summary.Malformed, "a gap is no fault of the sender")
	})
}

func TestAnInternalPacketWithSpareBytesIsAFalseStartAfterAGap(t *testing.T) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	padded := append(script.Encode(packet.ConnectionParameters{WindowSize: 64}), 0, 0, 0, 0)
	padded[8] = byte(len(padded)) // PacketSize
	w.Lose(func() { shop.Write(make([]byte, 100)) })
	shop.Write(padded)
	shop.Write(bytes.Repeat([]byte{0xee}, 100))
	shop.Send(w.Order())
	require.Equal(t, []string{"lost", "order 1"}, outline(w))
}

func TestAPacketInsideTheBodyOfADamagedMessageIsNotReported(t *testing.T) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	inner, outer := script.Encode(w.Order()), w.Order()
	outer.Properties.MessageBody = slices.Concat(make([]byte, 3000), inner, inner)
	shop.Send(outer, w.Order())
	w.Segments = slices.Delete(w.Segments, len(w.Segments)-2, len(w.Segments)-1)
	require.Equal(t, []string{"lost", "order 3"}, outline(w))
}

func TestDecodingGoesOnAfterRubbish(t *testing.T) {
	for _, mss := range []int{5, 1460} {
		w := captures.NewWorld()
		shop, _ := w.Session()
		w.MSS = mss
		shop.Write(slices.Concat(script.Encode(w.Order()), []byte("LIOR, and other rubbish"), script.Encode(w.Order()), script.Encode(w.Order())[:40]))
		require.Equal(t, []string{"order 1", "malformed", "order 2", "unfinished"}, outline(w))
	}
}

func TestOtherProtocolsGiveNothing(t *testing.T) {
	w := captures.NewWorld()
	client, server := w.Dial(w.Shop.Addr, netip.AddrPortFrom(w.Depot.Addr, 80))
	client.Write([]byte("GET /a-saved-packet HTTP/1.1\r\n\r\n"))
	w.Lose(func() { server.Write([]byte("HTTP/1.1 200 OK\r\n\r\n")) })
	server.Write(script.Encode(w.Order()))
	w.Lose(func() { client, _ = w.Dial(w.Shop.Addr, netip.AddrPortFrom(w.Depot.Addr, 22)) })
	client.Write(bytes.Repeat([]byte("LIOR"), 1000))
	client.Reset()
	script.Must(script.Decode(w.Pcap(), func(r *sniff.Record) { t.Errorf("a record of type %s", r.Type) }))
}

func TestPastTheMemoryLimitAPacketWaitsOnDiskOrBecomesAGap(t *testing.T) {
	w := captures.NewWorld()
	w.MSS = 60000
	m := w.Order()
	m.Properties.MessageBody = bytes.Repeat([]byte("0123456"), (4<<20-1000)/7)
	raw := script.Encode(m)
	var shops []*script.Peer
	for range 9 {
		shop, _ := w.Session()
		shop.Write(raw[:len(raw)-100_000])
		shops = append(shops, shop)
	}
	for _, shop := range shops {
		shop.Write(raw[len(raw)-100_000:])
	}
	shops[0].Send(w.Order())
	temporary, whole := t.TempDir(), 0
	useTemporary := func(folder string) {
		t.Setenv("TMPDIR", folder)
		t.Setenv("TMP", folder)
	}
	useTemporary(temporary)
	summary := script.Must(script.Decode(w.Pcap(), func(r *sniff.Record) {
		if bytes.Equal(r.Raw, raw) {
			whole++
		}
	}))
	require.Equal(t, 9, whole)
	require.Zero(t, summary.Gaps)
	require.Empty(t, script.Must(os.ReadDir(temporary)))

	useTemporary(temporary + "/missing")
	require.Equal(t, slices.Concat([]string{"memory_limit"}, slices.Repeat([]string{"order 1"}, 8), []string{"order 2"}), outline(w))
}

func TestNotesReachEveryOutput(t *testing.T) {
	files := script.Must(capture.Open([]string{"../captures/express.pcap"}, nil, nil))
	defer files.Close()
	note := func(r *sniff.Record) { r.Notes = append(r.Notes, sniff.Note{Name: "seen", Value: "yes\x1b"}) }
	summary := script.Must(sniff.Decode(t.Context(), files, sniff.Options{Annotators: []sniff.Annotator{note}}, func(r *sniff.Record) error {
		require.Regexp(t, `^[^;]*; seen: yes\\x1b\n$`, string(new(show.Text).Append(nil, r)))
		require.Contains(t, string(new(show.JSON).Append(nil, r)), `,"seen":"yes\u001b"}`)
		return nil
	}))
	require.EqualValues(t, 9, summary.Packets)
}

func BenchmarkDecode(b *testing.B) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	for range 5000 {
		m := w.Order()
		m.Properties.MessageBody = bytes.Repeat([]byte("x"), 1024)
		shop.Send(m)
	}
	file := w.Pcap()
	for name, format := range map[string]func([]byte, *sniff.Record) []byte{"text": new(show.Text).Append, "json": new(show.JSON).Append} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			var line []byte
			for b.Loop() {
				script.Must(script.Decode(file, func(r *sniff.Record) { line = format(line[:0], r) }))
			}
		})
	}
}

func TestMessagesAfterAResetAreRead(t *testing.T) {
	for _, pause := range []time.Duration{0, 150 * time.Millisecond, time.Second} {
		w := captures.NewWorld()
		shop, depot := w.Session()
		first := script.Encode(w.Order())
		shop.Write(first[:50])
		depot.Reset()
		shop.Write(first[50:])
		w.Wait(pause)
		shop.Deliver(w.Order())
		shop.Deliver(w.Order())
		require.Equal(t, []string{"order 1", "order 2", "order 3"}, outline(w), pause)
	}
}

func TestAConnectionThatGivesARecordGivesItsEnd(t *testing.T) {
	w := captures.NewWorld()
	w.Depot.Port = 2801
	shop, depot := w.Dial(w.Shop.Addr, w.Depot.Listener())
	w.Lose(func() { shop.Write([]byte("lost before anything says what the connection carries")) })
	depot.Write(script.Encode(w.Order()))
	var types []sniff.Type
	var last stream.Event
	script.Must(script.Decode(w.Pcap(), func(r *sniff.Record) { types, last = append(types, r.Type), r.Event }))
	require.Contains(t, types, sniff.UserMessage)
	require.Equal(t, stream.End, last)
}
