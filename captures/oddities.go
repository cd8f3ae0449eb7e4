package captures

import (
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
)

// handshakeSegments is how many segments TCP and MSMQ take to open a session.
const handshakeSegments = 7

// sixOrders is a healthy session whose messages straddle segments. Their bodies hold the packet signature.
func sixOrders(w *World) {
	shop, _ := w.Session()
	w.MSS = 300
	for range 2 {
		batch := []*packet.UserMessage{script.Recoverable(w.Order()), script.Recoverable(w.Order()), script.Recoverable(w.Order())}
		for _, m := range batch {
			m.Properties.MessageBody = []byte("\x10\x00\x03\x00LIOR\x00\x10\x00\x00 is not a packet, though it starts like one")
		}
		shop.Deliver(batch...)
	}
	shop.Close()
}

func edited(edit func([]capture.Segment) []capture.Segment) func(*script.Capture) []byte {
	return func(c *script.Capture) []byte { return script.Pcap(script.Ethernet.Frames(edit(c.Segments))) }
}

// oddities are healthy traffic, captured in awkward ways.
var oddities = []Scenario{
	{File: "ipv6-port-2801.pcap", Play: func(w *World) {
		w.Shop.Addr, w.Depot.Addr, w.Depot.Port = netip.MustParseAddr("2001:db8::10"), netip.MustParseAddr("2001:db8::20"), 2801
		sixOrders(w)
	}},
	{File: "links.pcapng", Play: sixOrders, Write: func(c *script.Capture) []byte {
		var frames []capture.Frame
		for i, s := range c.Segments {
			frames = append(frames, script.Links[(i+len(script.Links)-3)%len(script.Links)].Frame(s.Stamp, script.IP(s)))
		}
		return script.Pcapng(frames)
	}},
	{File: "sections.pcapng", Play: sixOrders, Write: func(c *script.Capture) []byte {
		const cut = handshakeSegments + 1
		return slices.Concat(script.Pcapng(script.Ethernet.Frames(c.Segments[:cut])), script.Pcapng(script.Raw.Frames(c.Segments[cut:])))
	}},
	{File: "two-interfaces.pcapng", Play: func(w *World) { w.ping(true); sixOrders(w) }, Write: func(c *script.Capture) []byte {
		var frames []capture.Frame
		for _, s := range c.Segments {
			frames = append(frames, script.Ethernet.Frame(s.Stamp, script.IP(s)), script.Raw.Frame(s.Stamp, script.IP(s)))
		}
		return script.Pcapng(frames)
	}},
	{File: "fragments.pcap", Play: sixOrders, Write: func(c *script.Capture) []byte {
		var frames []capture.Frame
		for i, s := range c.Segments {
			for _, fragment := range script.Fragments(s, 256, uint16(i)) {
				frames = append(frames, script.Ethernet.Frame(s.Stamp, fragment))
			}
		}
		return script.Pcap(frames)
	}},
	{File: "reordered.pcap", Play: sixOrders, Write: edited(func(s []capture.Segment) []capture.Segment {
		const at = handshakeSegments
		overlap := s[at+1]
		overlap.Seq, overlap.Payload = overlap.Seq-10, slices.Concat(s[at].Payload[290:], overlap.Payload[:50])
		s[at].Time, s[at+1].Time = s[at+1].Time, s[at].Time
		return slices.Concat(s[:at], []capture.Segment{s[at+1], s[at], overlap}, s[at+2:])
	})},
	{File: "reused-port.pcap", Play: func(w *World) {
		for range 2 {
			shop, _ := w.Session()
			shop.Deliver(w.Order())
			shop.Close()
			w.Wait(time.Minute)
		}
	}, Write: edited(func(segments []capture.Segment) []capture.Segment {
		client := segments[0].Src
		for i := range segments {
			if s := &segments[i]; s.Src.Addr() == client.Addr() {
				s.Src = client
			} else {
				s.Dst = client
			}
		}
		return segments
	})},
	{File: "one-direction.pcap", Play: sixOrders, Write: edited(func(s []capture.Segment) []capture.Segment {
		client := s[0].Src
		return slices.DeleteFunc(s, func(s capture.Segment) bool { return s.Src != client })
	})},
	{File: "late-start.pcap", Play: sixOrders, Write: edited(func(s []capture.Segment) []capture.Segment { return s[handshakeSegments+1:] })},
	{File: "lost-segment.pcap", Play: sixOrders, Write: edited(func(s []capture.Segment) []capture.Segment {
		return slices.Delete(s, handshakeSegments, handshakeSegments+1)
	})},
	{File: "snap-length.pcap", Play: sixOrders, Write: func(c *script.Capture) []byte {
		frames := script.Ethernet.Frames(c.Segments)
		for i, f := range frames {
			frames[i].Data = f.Data[:min(f.Length, 128)]
		}
		return script.Pcap(frames)
	}},
	{File: "cut-short.pcap", Play: sixOrders, Write: func(c *script.Capture) []byte {
		file := script.Pcap(script.Ethernet.Frames(c.Segments[:handshakeSegments+2]))
		return file[:len(file)-100]
	}},
}
