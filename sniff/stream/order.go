package stream

import (
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

// How long a hole is kept open.
const (
	// Bytes that the peer has acknowledged will not be sent again, but a capture can record them a little late.
	ackedPatience = 200 * time.Millisecond
	// Other bytes may come as a retransmission.
	unackedPatience = time.Minute
	maxHeldPieces   = 8192     // in each direction
	maxHeldBytes    = 16 << 20 // over all connections
)

// accept takes a segment's data and FIN.
func (a *Assembler) accept(c *Conn, from Side, s *capture.Segment) {
	h, other := &c.halves[from], &c.halves[from.Other()]
	p := piece{data: s.Payload, missing: s.Missing, fin: s.FIN, at: s.Stamp}
	if s.ACK {
		p.after = other.acknowledge(s)
	}
	size := len(p.data) + p.missing
	if !h.started && (size > 0 || p.fin || h.ackSeen) {
		h.join(s.Seq, size)
	}
	if size > 0 || p.fin {
		seq := s.Seq
		if s.SYN {
			seq++
		}
		p.start = h.position(seq)
		c.carried = c.carried || size > 0
		switch {
		case p.end() < h.next || p.end() == h.next && !p.fin || h.closed:
			// One byte is a keep-alive probe.
			if size > 1 && p.end() > h.acked.position && s.Time.Sub(h.sentAt) >= CopyWindow {
				h.sentAt = s.Time
				c.handler.Event(from, Retransmit, s.Stamp)
			}
		case c.ignored || p.start <= h.next && !other.lacks(p.after) && len(h.held) == 0:
			c.deliver(from, &p)
		default:
			a.held += h.hold(p)
		}
	}
	if c.waiting() {
		a.release(c, false)
	}
}

func (c *Conn) waiting() bool {
	client, server := &c.halves[Client], &c.halves[Server]
	return c.reset != nil || len(client.held)+len(server.held) > 0 ||
		!c.ignored && (client.lacksAcknowledged() || server.lacksAcknowledged())
}

// deliver hands over what is new in a piece.
func (c *Conn) deliver(from Side, p *piece) {
	h := &c.halves[from]
	if h.closed {
		return
	}
	if skip := h.next - p.start; !c.ignored && skip < int64(len(p.data)) {
		h.next = p.start + int64(len(p.data))
		c.handler.Data(from, p.data[skip:], p.at)
	}
	c.skipTo(from, p.end(), p.at)
	h.sentAt = p.at.Time
	if p.fin {
		h.closed = true
		c.handler.Event(from, FIN, p.at)
	}
}

func (c *Conn) skipTo(from Side, position int64, at capture.Stamp) {
	h := &c.halves[from]
	if missing := position - h.next; missing > 0 {
		h.next = position
		if !c.ignored {
			c.handler.Gap(from, int(min(missing, 1<<31-1)), at)
		}
	}
}

// release delivers the held pieces whose turn has come, and gives up the holes that are past hope: all, if forced.
func (a *Assembler) release(c *Conn, force bool) {
	for a.deliverHeld(c, Client, false) || a.deliverHeld(c, Server, false) || a.giveUp(c, force) {
	}
	if c.waiting() {
		a.waiting[c] = struct{}{}
	} else {
		delete(a.waiting, c)
	}
}

func (a *Assembler) deliverHeld(c *Conn, from Side, outOfTurn bool) bool {
	h := &c.halves[from]
	if len(h.held) == 0 {
		return false
	}
	early := h.held[0].start > h.next || !outOfTurn && c.halves[from.Other()].lacks(h.held[0].after)
	if early && !c.ignored && !h.closed {
		return false
	}
	p := h.pop()
	a.held -= p.cost()
	c.deliver(from, &p)
	return true
}

// giveUp skips the oldest hole if it is past hope.
func (a *Assembler) giveUp(c *Conn, force bool) bool {
	force = force || a.held > maxHeldBytes || max(len(c.halves[Client].held), len(c.halves[Server].held)) > maxHeldPieces
	var (
		side           Side
		end            int64
		since          capture.Stamp
		shown          capture.Stamp // the frame that shows the hole's end
		found, overdue bool
	)
	for from := range Side(2) {
		h := &c.halves[from]
		if !h.lacks(h.ahead.position) {
			h.ahead = h.acked
		}
		holeEnd, noticed, last := h.acked.position, h.ahead.at, h.acked.at
		if len(h.held) > 0 {
			holeEnd, noticed, last = h.held[0].start, h.held[0].at, h.held[0].at
		} else if !h.lacksAcknowledged() {
			continue
		}
		patience := unackedPatience
		if h.acked.position >= holeEnd {
			patience = ackedPatience
		}
		if holeEnd > h.next && (!found || noticed.Frame < since.Frame) {
			found, side, end, since, shown = true, from, holeEnd, noticed, last
			overdue = a.now.Sub(noticed.Time) > patience
		}
	}
	if !found {
		// With no hole, pieces can wait only for one another, which takes nonsense for acknowledgment numbers.
		return a.deliverHeld(c, Client, true) || a.deliverHeld(c, Server, true)
	}
	if force || overdue {
		c.skipTo(side, end, shown)
	}
	return force || overdue
}
