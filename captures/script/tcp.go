// Package script writes synthetic captures: TCP connections on a scripted clock, MSMQ sessions on top of them,
// and the file formats and link layers around them. The same script always gives the same bytes.
//
// A script is fixed input, so a mistake in one panics.
package script

import (
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

// Start is when every script begins.
var Start = time.Date(2025, time.March, 4, 9, 30, 0, 0, time.UTC)

// Capture collects the segments of a script.
type Capture struct {
	Now      time.Time
	Segments []capture.Segment
	// MSS is the largest TCP payload.
	MSS int
	// Spacing is the time from one segment to the next.
	Spacing time.Duration

	dialed uint32
}

// New returns an empty capture at Start.
func New() *Capture { return &Capture{Now: Start, MSS: 1460, Spacing: 400 * time.Microsecond} }

// Wait lets time pass.
func (c *Capture) Wait(d time.Duration) { c.Now = c.Now.Add(d) }

// Add records a segment at the present time.
func (c *Capture) Add(s capture.Segment) {
	s.Time = c.Now
	c.Segments = append(c.Segments, s)
	c.Wait(c.Spacing)
}

// Lose runs a part of the script that the capture misses.
func (c *Capture) Lose(part func()) {
	kept := len(c.Segments)
	part()
	c.Segments = c.Segments[:kept]
}

// Datagram records a UDP datagram.
func (c *Capture) Datagram(src, dst netip.AddrPort, payload []byte) {
	c.Add(capture.Segment{Src: src, Dst: dst, UDP: true, Payload: payload})
}

// End is one end of a TCP connection.
type End struct {
	capture *Capture
	address netip.AddrPort
	peer    *End
	next    uint32
}

// Attempt records a SYN from a new port of the client.
func (c *Capture) Attempt(from netip.Addr, to netip.AddrPort) (client, server *End) {
	c.dialed++
	client = &End{capture: c, address: netip.AddrPortFrom(from, uint16(49700+c.dialed%15000)), next: c.dialed * 0x3779b100}
	server = &End{capture: c, address: to, peer: client, next: c.dialed * 0x5bd1e900}
	client.peer = server
	c.Add(capture.Segment{Src: client.address, Dst: to, Seq: client.next, SYN: true})
	client.next++
	return client, server
}

// Dial records a TCP handshake.
func (c *Capture) Dial(from netip.Addr, to netip.AddrPort) (client, server *End) {
	client, server = c.Attempt(from, to)
	server.add(capture.Segment{SYN: true})
	server.next++
	client.Acknowledge()
	return client, server
}

func (e *End) add(s capture.Segment) {
	s.Src, s.Dst, s.Seq, s.Ack, s.ACK = e.address, e.peer.address, e.next, e.peer.next, true
	e.capture.Add(s)
}

// Write sends bytes.
func (e *End) Write(data []byte) {
	for part := range slices.Chunk(data, e.capture.MSS) {
		e.add(capture.Segment{Payload: part})
		e.next += uint32(len(part))
	}
}

// Acknowledge sends a bare TCP acknowledgment.
func (e *End) Acknowledge() { e.add(capture.Segment{}) }

// Close sends a FIN, which the peer answers with its own.
func (e *End) Close() {
	for _, end := range []*End{e, e.peer} {
		end.add(capture.Segment{FIN: true})
		end.next++
	}
	e.Acknowledge()
}

// Reset sends an RST.
func (e *End) Reset() { e.add(capture.Segment{RST: true}) }

// Retransmit repeats the last segment after each of the waits.
func (c *Capture) Retransmit(waits ...time.Duration) {
	last := c.Segments[len(c.Segments)-1]
	for _, wait := range waits {
		c.Wait(wait)
		c.Add(last)
	}
}
