package stream

import (
	"slices"
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

// piece is a segment's share of a stream. Positions count from the stream's start, so they never wrap.
type piece struct {
	start   int64
	data    []byte
	missing int
	fin     bool
	after   int64 // the position in the other direction that this piece acknowledges
	at      capture.Stamp
}

func (p *piece) end() int64 { return p.start + int64(len(p.data)+p.missing) }

// cost is the memory that holding the piece takes.
func (p *piece) cost() int { return len(p.data) + 128 }

// half is one direction of a connection.
type half struct {
	seen, started, synSeen, ackSeen, closed bool

	initial uint32 // the SYN's sequence number
	origin  uint32 // the sequence number of position 0
	next    int64  // the first position not yet delivered
	sentAt  time.Time
	held    []piece // by start

	// acked is the peer's highest acknowledgment, and ahead is an earlier one, of bytes that are still lacking.
	acked, ahead acknowledgment
}

type acknowledgment struct {
	position int64
	at       capture.Stamp
}

// acknowledge takes the peer's acknowledgment number, and returns its position.
func (h *half) acknowledge(s *capture.Segment) int64 {
	if !h.started && !h.ackSeen {
		h.origin = s.Ack
	}
	h.ackSeen = true
	position := h.position(s.Ack)
	if position > h.acked.position {
		h.acked = acknowledgment{position, s.Stamp}
	}
	if !h.lacks(h.ahead.position) {
		h.ahead = h.acked
	}
	return position
}

// join starts a direction whose SYN is missing. If the peer's first acknowledgment lies before this segment,
// the stream starts there, so that what was lost between them makes a gap.
func (h *half) join(seq uint32, size int) {
	h.started = true
	switch position := h.position(seq); {
	case !h.ackSeen || max(position, -position) > farAway:
		h.origin, h.acked, h.ahead = seq, acknowledgment{}, acknowledgment{}
	case position < 0 && size > 0:
		h.next = position
	}
}

func (h *half) position(seq uint32) int64 {
	return h.next + int64(int32(seq-h.origin-uint32(h.next)))
}

// lacksAcknowledged reports whether the peer has acknowledged bytes that are not delivered yet.
func (h *half) lacksAcknowledged() bool { return h.lacks(h.acked.position) }

// lacks allows for one position more than the bytes, which a FIN takes.
func (h *half) lacks(position int64) bool { return h.started && !h.closed && position > h.next+1 }

// hold keeps a copy of a piece that cannot be delivered yet, and returns the memory that it takes.
func (h *half) hold(p piece) int {
	i, found := slices.BinarySearchFunc(h.held, p.start, func(q piece, start int64) int {
		return int(max(-1, min(1, q.start-start)))
	})
	if found && len(h.held[i].data) >= len(p.data) && h.held[i].end() >= p.end() && (h.held[i].fin || !p.fin) {
		return 0
	}
	p.data = slices.Clone(p.data)
	h.held = slices.Insert(h.held, i, p)
	return p.cost()
}

func (h *half) pop() piece {
	p := h.held[0]
	h.held[0] = piece{}
	if h.held = h.held[1:]; len(h.held) == 0 {
		h.held = nil
	}
	return p
}
