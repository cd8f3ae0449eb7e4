// Package stream puts TCP segments back into ordered bytes.
//
// It differs from gopacket's reassembly in what a diagnosis needs. A hole that the peer has acknowledged was lost
// by the capture and is given up at once, while one that it has not may still be filled. An answer is never
// delivered before the bytes that it acknowledges. And every byte keeps the number of its frame.
package stream

import (
	"container/list"
	"net/netip"
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

// Side is one end of a connection, and the direction in which that end sends.
type Side uint8

// The two sides. If the capture lacks the TCP handshake, the server is taken to be the end with the lower port.
const (
	Client Side = iota
	Server
)

// Other returns the opposite side.
func (s Side) Other() Side { return s ^ 1 }

// Event is something that TCP did on a connection.
type Event uint8

// The events. Copies of one frame from several interfaces give one event.
const (
	SYN        Event = iota + 1 // from the server, this is the SYN-ACK
	FIN                         // comes after all of that side's data
	RST                         // comes after all data
	Retransmit                  // bytes that the peer had not acknowledged went again
	End                         // always the last: the connection closed or was replaced, or the capture ended
)

// Handler takes what happens on one connection, in order.
type Handler interface {
	// Data is valid during the call only.
	Data(from Side, data []byte, at capture.Stamp)
	// Gap reports bytes that the capture lacks.
	Gap(from Side, missing int, at capture.Stamp)
	Event(from Side, event Event, at capture.Stamp)
}

// Conn is one TCP connection.
type Conn struct {
	Ends  [2]netip.AddrPort // by Side
	First capture.Stamp

	handler Handler
	halves  [2]half
	last    capture.Stamp
	iface   int
	carried bool // some data
	ended   bool
	ignored bool
	reset   *reset // that has yet to take effect
	element *list.Element
}

// reset is an RST. What the other side sent before it heard of it still follows in the capture.
type reset struct {
	capture.Stamp
	by Side
}

// Seen reports whether the capture holds any frame that the side sent.
func (c *Conn) Seen(s Side) bool { return c.halves[s].seen }

// FromStart reports whether the side's bytes are known from the first on.
func (c *Conn) FromStart(s Side) bool { return c.halves[s].synSeen }

// Established reports whether the capture shows that the server accepted the connection.
func (c *Conn) Established() bool {
	return c.carried || c.halves[Server].synSeen || c.halves[Server].ackSeen
}

// Ignore stops the delivery of data and gaps, for a connection of no interest.
func (c *Conn) Ignore() { c.ignored = true }

// CopyWindow is the time within which a repeat is taken for the same frame on another interface.
const CopyWindow = 100 * time.Millisecond

// farAway is a distance in a stream that no retransmission or reordering covers.
const farAway = 64 << 20

// replacedBy reports whether a segment belongs to another connection on the same addresses and ports.
func (c *Conn) replacedBy(s *capture.Segment, from Side) bool {
	h := &c.halves[from]
	if !s.SYN { // The new connection's handshake may be missing from the capture.
		if len(s.Payload) == 0 || s.RST || !h.started {
			return c.ended && !s.RST && len(s.Payload) > 0
		}
		position := h.position(s.Seq)
		return position < h.next-farAway || h.synSeen && position < -1 ||
			h.closed && position > h.next || c.ended && position+int64(len(s.Payload)) > h.next
	}
	if s.ACK {
		return h.synSeen && h.initial != s.Seq && c.carried
	}
	if !h.synSeen {
		return c.carried || c.ended || from == Server
	}
	if h.initial != s.Seq {
		return true
	}
	if c.ended && !c.carried { // Windows repeats a SYN that was answered by RST.
		return s.Time.Sub(h.sentAt) >= CopyWindow
	}
	return c.carried && (s.Interface == c.iface || s.Time.Sub(c.First.Time).Abs() > time.Second)
}
