// Package track follows sessions and messages through a capture: which acknowledgment answers which message,
// across connections and in both directions.
//
// It remembers the sessions and messages that are open, and a bounded number of settled messages, because a
// refusal or a repeat can still follow those.
package track

import (
	"container/list"
	"hash/maphash"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

// Hooks are told what the tracker learns. Any may be nil.
type Hooks struct {
	// Record comes after the record has had its effect. The session is nil for a ping.
	Record func(*sniff.Record, *Session)
	// Sent comes for each user message in the capture, repeats too.
	Sent func(*sniff.Record, *Session, *Message)
	// Acknowledged comes when a SessionHeader first counts a transmission as received.
	Acknowledged func(*Session, Transmission, capture.Stamp)
	// Stalled comes when a window that the transmission filled opens again, or its session ends.
	Stalled func(*Session, Transmission, capture.Stamp)
	// Ended comes once for each session.
	Ended func(*Session)
	// Resumed comes with the first frame after a break in the capture.
	Resumed func(capture.Stamp)
	// Finishing comes with the capture's last frame, before the messages that remain are Done.
	Finishing func(capture.Stamp)
	// Done comes once for each message, when nothing more will be learned of it.
	Done func(*Message)
}

// Tracker follows the records of one capture. It is not safe for concurrent use.
type Tracker struct {
	filter *sniff.Filter
	hooks  []Hooks

	sessions map[*stream.Conn]*Session
	started  int

	messages      map[packet.MessageID]*Message // each the head of a chain of messages with that id
	sequences     map[uint64][]*Sequence
	early         map[uint64]earlyAck // by sequence id
	open, settled list.List           // of *Message
	seed          maphash.Seed
	names         map[string]string
	scratch       []byte
}

// New returns a Tracker. It follows everything, since counts would go wrong otherwise: the filter only sets
// the Selected fields.
func New(filter *sniff.Filter, hooks ...Hooks) *Tracker {
	return &Tracker{
		filter: filter, hooks: hooks, seed: maphash.MakeSeed(), names: map[string]string{}, early: map[uint64]earlyAck{},
		sessions: map[*stream.Conn]*Session{}, messages: map[packet.MessageID]*Message{}, sequences: map[uint64][]*Sequence{},
	}
}

// Add takes the next record.
func (t *Tracker) Add(r *sniff.Record) {
	var s *Session
	if r.Conn != nil {
		s = t.session(r)
		t.apply(r, s)
	}
	for _, h := range t.hooks {
		if h.Record != nil {
			h.Record(r, s)
		}
	}
	if r.Event == stream.End {
		t.end(s, r.Stamp)
	}
	t.forgetOld(r.Time)
}

// Resume takes the first frame after a break in the capture. It fits sniff.Options.Resumed.
func (t *Tracker) Resume(at capture.Stamp) {
	for _, h := range t.hooks {
		if h.Resumed != nil {
			h.Resumed(at)
		}
	}
}

func (t *Tracker) apply(r *sniff.Record, s *Session) {
	s.note(r)
	if m := r.Message(); m != nil {
		sent := Transmission{Stamp: r.Stamp, From: r.From}
		switch r.Type {
		case sniff.OrderAck:
			t.orderAck(r, s)
		case sniff.FinalAck:
			t.finalAck(r, s)
		default:
			sent.Message = t.sent(r, s)
			t.adminAck(r, s)
		}
		if r.HTTP != nil {
			t.posted(s, r, sent)
		} else {
			t.count(s, sent, m.User.Recoverable || m.HasTransaction)
		}
		for _, h := range t.hooks {
			if h.Sent != nil && sent.Message != nil {
				h.Sent(r, s, sent.Message)
			}
		}
	}
	if r.Type == sniff.HTTPAnswer {
		t.answered(s, r)
	}
	if header := r.SessionHeader(); header != nil {
		t.acknowledge(s, r, header)
	}
}
