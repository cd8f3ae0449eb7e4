package track

import (
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/wire"
)

// Session is a TCP connection that carries MSMQ, or an attempt at one. Its arrays are by stream.Side.
type Session struct {
	// Number counts from 1.
	Number int
	*stream.Conn
	// Last is the latest record, and End is the close or else the end of the capture.
	Last, End capture.Stamp
	// IDs are the queue managers, where known.
	IDs     [2]wire.GUID
	Packets int64
	Refused bool
	// AckTimeout is 0 if the capture lacks the handshake.
	AckTimeout time.Duration
	// Close is the first FIN or RST, if any.
	Close *Close
	// LastGap is the latest frame before which something of the session was not captured or not understood.
	LastGap int64
	// Miscount is the first SessionHeader that disagrees with a complete capture, if any.
	Miscount *Miscount
	// Selected is set at the session's end, if its hosts and time pass the filter.
	Selected bool

	flows [2]flow
	posts []post
}

// Close is how a session ended.
type Close struct {
	capture.Stamp
	By    stream.Side
	Reset bool
}

// Miscount is a count in a SessionHeader that cannot be right.
type Miscount struct {
	capture.Stamp
	By               stream.Side
	Field            string
	Claimed, Counted uint16
}

// flow is the messages that one side sends.
type flow struct {
	received, stored ledger
	window           int64 // the receiver's; 0 if unknown
	stall            *Transmission
	secured          int64
}

// Client returns the end that opened the session.
func (s *Session) Client() netip.AddrPort { return s.Ends[stream.Client] }

// Server returns the end that listened.
func (s *Session) Server() netip.AddrPort { return s.Ends[stream.Server] }

// Secured returns how many of a side's messages it could let go: express ones acknowledged and others stored.
func (s *Session) Secured(from stream.Side) int64 { return s.flows[from].secured }

// Waiting returns the oldest of a side's transmissions that lacks its acknowledgment, or failing that, the oldest
// that is not reported stored.
func (s *Session) Waiting(from stream.Side) (oldest Transmission, acknowledged, ok bool) {
	f := &s.flows[from]
	if len(f.received.waiting) > 0 {
		return f.received.waiting[0].Transmission, false, true
	}
	if len(f.stored.waiting) > 0 && f.stored.exact {
		return f.stored.waiting[0].Transmission, true, true
	}
	return Transmission{}, false, false
}

// WindowFull reports whether the side may send no more for now.
func (s *Session) WindowFull(from stream.Side) bool { return s.flows[from].stall != nil }

// Ending says in a few words how the session ended.
func (s *Session) Ending() string {
	switch {
	case !s.Established() && s.Close == nil:
		return "unanswered"
	case !s.Established():
		return "connection refused"
	case s.Refused:
		return "session refused"
	case s.Close == nil:
		return "no close seen"
	}
	by := [...]string{stream.Client: " by client", stream.Server: " by server"}[s.Close.By]
	if s.Close.Reset {
		return "reset" + by
	}
	return "closed" + by
}

func (t *Tracker) session(r *sniff.Record) *Session {
	s := t.sessions[r.Conn]
	if s == nil {
		t.started++
		s = &Session{Number: t.started, Conn: r.Conn, Last: r.Conn.First}
		t.sessions[r.Conn] = s
	}
	return s
}

// note takes what a record says about the session itself.
func (s *Session) note(r *sniff.Record) {
	if r.Event != stream.End && r.Frame >= s.Last.Frame {
		s.Last = r.Stamp
	}
	if r.Packet != nil {
		s.Packets++
	}
	f := &s.flows[r.From]
	switch r.Type {
	case sniff.TCP:
		if s.Close == nil && (r.Event == stream.FIN || r.Event == stream.RST) {
			s.Close = &Close{r.Stamp, r.From, r.Event == stream.RST}
		}
	case sniff.Gap, sniff.Malformed:
		if r.Gap.Cause != sniff.Unfinished {
			s.LastGap = s.Last.Frame // With reordering, a gap can hide the answer to a later frame than its own.
		}
		f.received.lose()
		f.stored.lose()
	case sniff.Establish:
		e := &r.Packet.Establish
		s.IDs[stream.Client], s.Refused = e.ClientGUID, s.Refused || e.Refused
		if r.From == stream.Server {
			s.IDs[stream.Server] = e.ServerGUID
		}
	case sniff.Parameters: // The last packet before a side's first message.
		p := &r.Packet.Parameters
		s.Refused = s.Refused || p.Refused
		s.AckTimeout = max(s.AckTimeout, time.Duration(p.AckTimeout)*time.Millisecond)
		s.flows[r.From.Other()].window = max(1, int64(p.WindowSize))
		f.received.state(0)
		f.stored.state(0)
	}
}

// unheardLimit is how many messages wait for a peer of which the capture has no frame at all.
const unheardLimit = 1024

// count enters a transmission in the session's ledgers.
func (t *Tracker) count(s *Session, sent Transmission, recoverable bool) {
	f := &s.flows[sent.From]
	f.received.add(sent)
	if recoverable {
		f.stored.add(sent)
	}
	limit := math.MaxUint16
	if !s.Seen(sent.From.Other()) {
		limit = unheardLimit
	}
	for _, l := range []*ledger{&f.received, &f.stored} {
		if len(l.waiting) > limit {
			t.unobserved(l.pop().Message)
		}
	}
	if f.stall == nil && f.full() {
		filled := sent
		f.stall = &filled
	}
}

func (f *flow) full() bool { return f.window > 0 && int64(len(f.received.waiting)) >= f.window }

// acknowledge applies a SessionHeader: its own side's counts, then what it says of the other side's messages.
func (t *Tracker) acknowledge(s *Session, r *sniff.Record, h *packet.SessionHeader) {
	miscount := func(field string, claimed uint16, l *ledger) {
		if s.Miscount == nil && s.LastGap == 0 && s.FromStart(r.From) {
			s.Miscount = &Miscount{r.Stamp, r.From, field, claimed, uint16(l.sent)}
		}
	}
	own, f := &s.flows[r.From], &s.flows[r.From.Other()]
	if !own.received.state(h.UserMsgSequenceNumber) {
		miscount("UserMsgSequenceNumber", h.UserMsgSequenceNumber, &own.received)
	}
	if !own.stored.state(h.RecoverableMsgSeqNumber) {
		miscount("RecoverableMsgSeqNumber", h.RecoverableMsgSeqNumber, &own.stored)
	}

	number, ok := f.received.resolve(h.AckSequenceNumber)
	if !ok {
		miscount("AckSequenceNumber", h.AckSequenceNumber, &f.received)
	}
	f.received.release(number, func(e entry) {
		if e.Message == nil || e.Message.Delivery == message.Express {
			f.secured++
		}
		t.step(e.Message, Step{Kind: Acknowledged, Stamp: r.Stamp, Session: s.Number, Inferred: e.inferred})
		for _, hooks := range t.hooks {
			if hooks.Acknowledged != nil {
				hooks.Acknowledged(s, e.Transmission, r.Stamp)
			}
		}
	})
	f.stored.releaseFlagged(h, func(e entry) {
		f.secured++
		t.step(e.Message, Step{Kind: Stored, Stamp: r.Stamp, Session: s.Number, Inferred: e.inferred})
	})
	if f.window = max(1, int64(h.WindowSize)); !f.full() {
		t.unstall(s, f, r.Stamp)
	}
}

// releaseFlagged takes out the base, all before it, and the set bits (MS-MQQB 3.1.5.5.3).
func (l *ledger) releaseFlagged(h *packet.SessionHeader, each func(entry)) {
	base, flags := h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags
	if base == 0 && flags == 0 {
		return
	}
	span := max(bits.Len32(flags)-1, 0)
	highest, ok := l.resolve(base + uint16(span))
	if !ok {
		return
	}
	first := highest - int64(span)
	l.release(first+int64(bits.TrailingZeros32(^(flags>>1))), each)
	for i := 0; i < len(l.waiting) && l.waiting[i].number <= highest; i++ {
		if e := l.waiting[i]; flags>>(e.number-first)&1 != 0 {
			l.waiting = slices.Delete(l.waiting, i, i+1)
			i--
			each(e)
		}
	}
}

func (t *Tracker) unstall(s *Session, f *flow, at capture.Stamp) {
	if f.stall == nil {
		return
	}
	for _, h := range t.hooks {
		if h.Stalled != nil && s.Seen(f.stall.From.Other()) {
			h.Stalled(s, *f.stall, at)
		}
	}
	f.stall = nil
}

func (t *Tracker) end(s *Session, at capture.Stamp) {
	if s.End = at; s.Close != nil {
		s.End = s.Close.Stamp
	}
	s.Selected = t.filter.MatchPlace(s.Client(), s.Server(), s.First.Time, s.Last.Time)
	for side := range stream.Side(2) {
		f := &s.flows[side]
		if stall := f.stall; stall != nil {
			t.unstall(s, f, s.End)
			f.stall = stall
		}
	}
	for _, h := range t.hooks {
		if h.Ended != nil {
			h.Ended(s)
		}
	}
	for side := range stream.Side(2) {
		for _, e := range s.flows[side].received.waiting {
			if !s.Seen(side.Other()) || s.LastGap >= e.Frame {
				t.unobserved(e.Message)
			}
		}
	}
	t.endPosts(s)
	s.flows = [2]flow{}
	delete(t.sessions, s.Conn)
}
