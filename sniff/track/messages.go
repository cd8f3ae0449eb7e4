package track

import (
	"cmp"
	"container/list"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/srmp"
)

const (
	// maxOpen bounds the messages that await an answer. Past it the oldest is reported as it stands.
	maxOpen = 1 << 20
	// A settled message is kept for as long as Windows remembers its id, if there is room.
	maxSettled   = 1 << 15
	settledTime  = 30 * time.Minute
	maxSiblings  = 256
	maxNameCache = 4096
)

// sent returns the message that the record carries, which is new unless it is a repeat.
func (t *Tracker) sent(r *sniff.Record, s *Session) *Message {
	p := r.Message()
	queue, digest := t.name(p, &p.User.DestinationQueue), t.digest(p)
	step := Step{Kind: Sent, Stamp: r.Stamp, Session: s.Number}
	m := t.find(p.ID(), func(m *Message) bool { return m.Has(Sent) && m.digest == digest && m.Queue == queue })
	if m != nil {
		m.Resends++
		step.Kind = Resent
	} else {
		m = &Message{
			ID: p.ID(), Queue: queue, Admin: t.name(p, &p.User.AdminQueue), Response: t.name(p, &p.User.ResponseQueue),
			Label: p.Properties.Label.String(), Delivery: sniff.Delivery(p), Class: p.Properties.MessageClass, Acks: p.Properties.Acks,
			BodySize: len(p.Properties.MessageBody), Src: r.Src, Dst: r.Dst, Steps: make([]Step, 0, 3), digest: digest,
			Posted: r.HTTP != nil,
		}
		if other := t.find(m.ID, func(other *Message) bool { return other.Has(Sent) && other.Queue == queue }); other != nil && m.ID != srmp.Anonymous {
			first := other.Steps[0].Stamp
			m.Reuses = &first
		}
		t.remember(m)
	}
	if p.HasTransaction {
		m.Tx = p.Transaction // A repeat may name another predecessor.
		if m.Sequence == nil {
			t.join(m)
		}
	}
	m.Selected = m.Selected || t.filter.Match(r)
	if t.step(m, step); step.Kind == Sent {
		t.takeEarlyAnswers(m)
	}
	return m
}

// name returns a format name, shared among the messages that use it.
func (t *Tracker) name(p *packet.UserMessage, queue *packet.Queue) string {
	t.scratch = p.User.AppendQueueText(t.scratch[:0], queue)
	name, ok := t.names[string(t.scratch)]
	if !ok {
		if name = string(t.scratch); len(t.names) >= maxNameCache {
			clear(t.names)
		}
		t.names[name] = name
	}
	return name
}

// digest tells messages apart by content. An encrypted body does not count, since its key may change between tries.
func (t *Tracker) digest(p *packet.UserMessage) uint64 {
	digest := maphash.Bytes(t.seed, p.Properties.Label)
	if !p.Security.Encrypted {
		digest += 3 * maphash.Bytes(t.seed, p.Properties.MessageBody)
	}
	return digest
}

// find returns the newest message with the id that matches.
func (t *Tracker) find(id packet.MessageID, match func(*Message) bool) *Message {
	for m := t.messages[id]; m != nil; m = m.sibling {
		if match(m) {
			return m
		}
	}
	return nil
}

func (t *Tracker) remember(m *Message) {
	m.sibling, t.messages[m.ID] = t.messages[m.ID], m
	m.element = t.open.PushBack(m)
	count := 0
	if oldest := t.find(m.ID, func(*Message) bool { count++; return count > maxSiblings }); oldest != nil {
		t.forget(oldest)
	}
}

// adminAck applies an acknowledgment to an admin queue. It names its message by CorrelationID, and that message's
// destination as its own response queue.
func (t *Tracker) adminAck(r *sniff.Record, s *Session) {
	p := r.Message()
	class := p.Properties.MessageClass
	if class != packet.ClassAckReachQueue && class != packet.ClassAckReceive && !class.Negative() {
		return
	}
	id, queue := p.Properties.CorrelationID, t.name(p, &p.User.ResponseQueue)
	m := cmp.Or(
		t.find(id, func(m *Message) bool { return strings.EqualFold(m.Queue, queue) }),
		t.find(id, func(m *Message) bool { return m.Dst.Addr() == r.Src.Addr() }),
		t.messages[id],
	)
	t.answer(r, s, m, Message{ID: id, Queue: queue}, class)
}

func (t *Tracker) finalAck(r *sniff.Record, s *Session) {
	ack := r.TxAck
	m := t.find(ack.MessageID, func(m *Message) bool {
		return m.Tx.TxSequenceID == ack.TxSequenceID && m.Tx.TxSequenceNumber == ack.TxSequenceNumber
	})
	tx := packet.TransactionHeader{TxSequenceID: ack.TxSequenceID, TxSequenceNumber: ack.TxSequenceNumber}
	t.answer(r, s, m, Message{ID: ack.MessageID, Delivery: message.Transactional, Tx: tx}, ack.Class)
}

// answer adds an acknowledgment's step to m, or if the capture lacks m, to what the acknowledgment tells of it.
func (t *Tracker) answer(r *sniff.Record, s *Session, m *Message, told Message, class packet.Class) {
	if m == nil {
		m = &told
		m.Src, m.Dst = r.Dst, r.Src
		t.remember(m)
	}
	step := Step{Kind: Received, Stamp: r.Stamp, Session: s.Number}
	if class.Negative() {
		step.Kind, step.Class = Refused, class
	} else if class == packet.ClassAckReachQueue {
		step.Kind = Queued
	}
	m.Selected = m.Selected || t.filter.Match(r)
	t.step(m, step)
}

func (t *Tracker) step(m *Message, step Step) {
	if m == nil || m.done {
		return
	}
	if len(m.Steps) < maxSteps || !m.Has(step.Kind) {
		m.Steps = append(m.Steps, step)
	}
	m.reached |= 1 << step.Kind
	m.Unobserved = false
	t.file(m)
}

func (t *Tracker) unobserved(m *Message) {
	if m != nil && !m.done && !m.settled {
		m.Unobserved = true
		t.file(m)
	}
}

// file moves a message between the open and the settled.
func (t *Tracker) file(m *Message) {
	if settled := m.Awaits() == ""; settled != m.settled {
		t.listOf(m).Remove(m.element)
		m.settled = settled
		m.element = t.listOf(m).PushBack(m)
	}
}

func (t *Tracker) listOf(m *Message) *list.List {
	if m.settled {
		return &t.settled
	}
	return &t.open
}

func (t *Tracker) forgetOld(now time.Time) {
	if t.open.Len() > maxOpen {
		t.forget(t.open.Front().Value.(*Message))
	}
	for t.settled.Len() > 0 {
		m := t.settled.Front().Value.(*Message)
		if t.settled.Len() <= maxSettled && now.Sub(m.Steps[len(m.Steps)-1].Time) < settledTime {
			return
		}
		t.forget(m)
	}
}

func (t *Tracker) forget(m *Message) {
	slices.SortStableFunc(m.Steps[1:], func(a, b Step) int { return cmp.Compare(a.Frame, b.Frame) })
	for _, h := range t.hooks {
		if h.Done != nil {
			h.Done(m)
		}
	}
	t.remove(m)
}

func (t *Tracker) remove(m *Message) {
	t.listOf(m).Remove(m.element)
	if newer := t.find(m.ID, func(other *Message) bool { return other.sibling == m }); newer != nil {
		newer.sibling = m.sibling
	} else if m.sibling != nil {
		t.messages[m.ID] = m.sibling
	} else {
		delete(t.messages, m.ID)
	}
	m.done, m.sibling, m.element = true, nil, nil
	if m.Sequence != nil {
		t.leave(m)
	}
}

// Finish reports the messages that remain, in the order of their first frames. Call it after the last record.
func (t *Tracker) Finish(last capture.Stamp) {
	for _, h := range t.hooks {
		if h.Finishing != nil {
			h.Finishing(last)
		}
	}
	var rest []*Message
	for _, messages := range []*list.List{&t.settled, &t.open} {
		for e := messages.Front(); e != nil; e = e.Next() {
			rest = append(rest, e.Value.(*Message))
		}
	}
	slices.SortFunc(rest, func(a, b *Message) int {
		return cmp.Or(cmp.Compare(a.Steps[0].Frame, b.Steps[0].Frame), cmp.Compare(a.ID.Ordinal, b.ID.Ordinal))
	})
	for _, m := range rest {
		t.forget(m)
	}
}
