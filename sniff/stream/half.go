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
	acked   int64  // the highest position that the peer acknowledged
	ackedAt capture.Stamp
	sentAt  time.Time
	held    []piece // by start
}

func (h *half) position(seq uint32) int64 {
	return h.next + int64(int32(seq-h.origin-uint32(h.next)))
}

// lacksAcknowledged reports whether the peer has acknowledged bytes that are not delivered yet.
func (h *half) lacksAcknowledged() bool { return h.lacks(h.acked) }

// lacks allows for one position more than the bytes, which a FIN takes.
func (h *half) lacks(position int64) bool { return !h.closed && position > h.next+1 }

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
