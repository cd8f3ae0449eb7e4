package track

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/wire"
)

// Sequence is one sender's run of transactional messages to one queue.
type Sequence struct {
	// Accepted is the number in the latest OrderAck, which came at AcceptedAt. Both are zero if none came.
	Accepted   uint32
	AcceptedAt capture.Stamp

	source    wire.GUID
	sender    netip.Addr
	unordered []*Message // by number
	members   int
	// The unbroken run of messages that ends with the highest: each names the one before it.
	runStart, highest uint32
}

// Continues reports whether the capture has the message that comes before a number, with no break up to the highest.
func (q *Sequence) Continues(number uint32) bool { return number > q.runStart }

// maxNamesakes bounds the senders that are told apart under one sequence id.
const maxNamesakes = 1024

func (t *Tracker) join(m *Message) {
	namesakes := t.sequences[m.Tx.TxSequenceID]
	if i := slices.IndexFunc(namesakes, func(q *Sequence) bool { return q.source == m.ID.Source }); i >= 0 {
		m.Sequence = namesakes[i]
	} else if m.Sequence = (&Sequence{source: m.ID.Source}); len(namesakes) < maxNamesakes {
		t.sequences[m.Tx.TxSequenceID] = append(namesakes, m.Sequence)
	}
	q := m.Sequence
	q.sender = m.Src.Addr()
	q.members++
	if number := m.Tx.TxSequenceNumber; number > q.highest {
		if q.highest == 0 || m.Tx.PreviousTxSequenceNumber > q.highest {
			q.runStart = number
		}
		q.highest = number
	}
	i, _ := slices.BinarySearchFunc(q.unordered, m.Tx.TxSequenceNumber, func(other *Message, number uint32) int {
		return cmp.Or(cmp.Compare(other.Tx.TxSequenceNumber, number), -1)
	})
	q.unordered = slices.Insert(q.unordered, i, m)
}

func (t *Tracker) leave(m *Message) {
	q, id := m.Sequence, m.Tx.TxSequenceID
	for len(q.unordered) > 0 && q.unordered[0].done {
		q.pop()
	}
	if q.members--; q.members > 0 {
		return
	}
	if t.sequences[id] = slices.DeleteFunc(t.sequences[id], func(other *Sequence) bool { return other == q }); len(t.sequences[id]) == 0 {
		delete(t.sequences, id)
	}
}

func (q *Sequence) pop() *Message {
	m := q.unordered[0]
	q.unordered[0], q.unordered = nil, q.unordered[1:]
	return m
}

// orderAck covers the messages of a sequence up to a number. It does not name their sender, so that is taken
// to be whoever it was delivered to.
func (t *Tracker) orderAck(r *sniff.Record, s *Session) {
	namesakes, to := t.sequences[r.TxAck.TxSequenceID], s.IDs[r.From.Other()]
	i := slices.IndexFunc(namesakes, func(q *Sequence) bool { return q.source == to })
	if i < 0 {
		i = slices.IndexFunc(namesakes, func(q *Sequence) bool { return q.sender == r.Dst.Addr() })
	}
	if i < 0 && to.IsZero() && len(namesakes) == 1 {
		i = 0
	}
	step := Step{Kind: Ordered, Stamp: r.Stamp, Session: s.Number}
	if i < 0 || namesakes[i].highest < r.TxAck.TxSequenceNumber {
		if len(t.early) >= maxEarlyAcks {
			clear(t.early)
		}
		t.early[r.TxAck.TxSequenceID] = earlyAck{r.TxAck.TxSequenceNumber, step}
	}
	if i < 0 {
		return
	}
	q := namesakes[i]
	q.Accepted, q.AcceptedAt = r.TxAck.TxSequenceNumber, r.Stamp
	for len(q.unordered) > 0 && q.unordered[0].Tx.TxSequenceNumber <= q.Accepted {
		t.step(q.pop(), step)
	}
}

// earlyAck is an OrderAck for messages not seen yet. They may have been captured before it, on another
// connection, where they wait behind a hole.
type earlyAck struct {
	number uint32
	step   Step
}

const maxEarlyAcks = 4096

// takeEarlyAnswers gives a new message the answers that were captured after it and decoded before it.
func (t *Tracker) takeEarlyAnswers(m *Message) {
	sent := m.Steps[0].Frame
	if ack, ok := t.early[m.Tx.TxSequenceID]; ok && m.Sequence != nil && ack.number >= m.Tx.TxSequenceNumber && ack.step.Frame > sent {
		m.Sequence.unordered = slices.DeleteFunc(m.Sequence.unordered, func(other *Message) bool { return other == m })
		t.step(m, ack.step)
	}
	if told := t.find(m.ID, func(other *Message) bool { return !other.Has(Sent) && other.Steps[0].Frame > sent }); told != nil {
		for _, step := range told.Steps {
			t.step(m, step)
		}
		m.Selected = m.Selected || told.Selected
		t.remove(told)
	}
}
