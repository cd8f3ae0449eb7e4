package engine

import (
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

const (
	// turnLength is how many messages a queue sends before the next queue of its peer has a turn.
	turnLength = 256
	// maxUnsyncedReleases keeps what a crash would make us send again within a receiver's duplicate history.
	maxUnsyncedReleases = 1 << 16
)

// Fill implements session.Endpoint.
func (l *Link) Fill(now time.Time, out *session.Outbox) { l.fill(now, out) }

func (l *Link) fill(now time.Time, out outbox) {
	l.mayFill.Store(false)
	for i := 0; i < len(l.peers); i++ { // a report message may add a peer
		p := l.peers[i]
		l.sendOrderAcks(now, p, out)
		for len(p.ready) > 0 && out.Room() > 0 {
			b := p.ready[0]
			p.ready = append(p.ready[:0], p.ready[1:]...)
			if b.out.ready = l.takeTurn(now, b, out); b.out.ready {
				p.ready = append(p.ready, b)
			}
			l.sendOrderAcks(now, p, out)
		}
	}
	if out.Room() == 0 {
		l.mayFill.Store(true)
	}
}

// takeTurn sends some of a queue's messages, highest priority first, and reports whether it may have more.
func (l *Link) takeTurn(now time.Time, b *box, out outbox) bool {
	if b.Paused || b.out.released >= maxUnsyncedReleases {
		return false
	}
	e, o, left := l.engine, b.out, turnLength
	for lane, list := range b.lanes[:laneUnread] {
		if list.Len() == 0 {
			continue
		}
		// Sending may put report messages in the store, so the entries are picked first.
		entries, most := e.scratch.entries[:0], min(left, out.Room())
		oldest, _ := first(list)
		for entry := range list.From(o.sent[lane] + 1) {
			if len(entries) == most || entry.ID > e.store.SyncedID() ||
				lane == laneUnordered && !sameSequence(entry.Key, oldest.Key) {
				break
			}
			entries = append(entries, entry)
		}
		e.scratch.entries = entries
		for _, entry := range entries {
			if out.Room() == 0 {
				return true
			}
			if !expired(entry.Deadline, now) {
				if lane == laneUnordered && !e.maySend(b, entry) {
					return false
				}
				if err := l.send(now, b, lane, entry, out); err != nil {
					o.lastError = err.Error()
					e.Warn(now, "an outgoing message cannot be read", "queue", b.Name, "cause", o.lastError)
					return false
				}
			} else if lane == laneUnordered && !e.timeOut(now, b, lane, entry) {
				return false // were it passed over, the next one's OrderAck would release it as delivered
			}
			o.sent[lane] = entry.ID
			left--
		}
		if len(entries) == most || out.Room() == 0 { // expired ones were picked, but took no room
			return true
		}
	}
	return false
}

func (l *Link) send(now time.Time, b *box, lane int, entry store.Entry, out outbox) error {
	e, o := l.engine, b.out
	firstTime := entry.ID > o.everSent[lane] && !l.Target.HTTP // a post has not left until Leaving
	var raw []byte
	if traced := firstTime && entry.Flags&flagTraced != 0; traced || o.name.Kind != packet.FormatDirect {
		m, err := e.load(entry)
		if err != nil {
			return err
		}
		defer e.unload(m)
		if traced {
			e.report(now, m, l.address.Addr().String())
		}
		addressed, err := l.readdress(now, b, m.UserMessage)
		defer e.unload(addressed)
		if err != nil {
			return err
		}
		raw = addressed.raw
	} else {
		var err error
		if _, raw, err = e.store.Read(entry); err != nil {
			return err
		}
	}
	raw = out.Add(raw, session.Tag{Queue: uint64(b.lanes[lane].ID()), Message: entry.ID})
	if lane == laneUnordered {
		packet.SetPrevious(raw, o.sequence.bridge(now, entry.Key))
	}
	if firstTime {
		o.everSent[lane] = entry.ID
	}
	l.sent++
	return nil
}

// readdress fills in what only the session knows: a sender's present address in the name of its order
// queue, and the GUID of a public queue's host.
func (l *Link) readdress(now time.Time, b *box, m *packet.UserMessage) (*parcel, error) {
	switch p := b.out.peer; {
	case b == p.finalAcks:
		_ = m.User.SetDestination(l.orderQueue(p)) // an order queue's name always fits
	case b.out.name.Kind == packet.FormatPublic && m.User.QueueManagerAddress != l.remote:
		setManager(&m.User, l.remote)
	}
	return l.engine.pack(now, m)
}

func (l *Link) orderQueue(p *peer) packet.FormatName {
	if l.engine.senders[p.key.manager].Direct {
		return packet.OrderQueue(l.address.Addr().WithZone(""))
	}
	return orderQueueOf(p.key.manager)
}

func (l *Link) sendOrderAcks(now time.Time, p *peer, out outbox) {
	p.orderAcks = slices.DeleteFunc(p.orderAcks, func(s *incomingSequence) bool {
		owed := s.owed
		if out.Room() == 0 || p.finalAcks != nil && p.finalAcks.unsentUpTo(owed.afterRefusal) {
			return false
		}
		ack := packet.TxAck{
			Class: packet.ClassOrderAck, TxSequenceID: owed.Sequence,
			TxSequenceNumber: owed.Number, PreviousTxSequenceNumber: owed.Number - 1,
		}.Message(l.orderQueue(p))
		l.engine.stamp(now, &ack, owed.ordinal)
		m, err := l.engine.pack(now, &ack)
		if err != nil {
			panic(err)
		}
		out.Add(m.raw, session.Tag{})
		l.engine.unload(m)
		l.sent++
		s.owed = nil
		return true
	})
}

// unsentUpTo reports whether a FinalAck with this ID or a lower one has yet to go on the present session.
func (b *box) unsentUpTo(id uint64) bool {
	const lane = priorityLanes - 1
	entry, ok := next(b.lanes[lane], b.out.sent[lane])
	return ok && entry.ID <= id
}

// Released implements session.Endpoint (MS-MQQB 3.1.5.5.2 to 3.1.5.5.4).
func (l *Link) Released(now time.Time, tags []session.Tag) {
	e := l.engine
	var b *box
	for _, tag := range tags {
		number, lane := uint32(tag.Queue>>laneBits), int(tag.Queue%(1<<laneBits))
		if b == nil || b.Number != number {
			b = e.byNumber[number]
		}
		if b == nil || lane == laneUnordered { // only an OrderAck releases a transactional message
			continue
		}
		entry, ok := b.lanes[lane].Get(tag.Message)
		if !ok {
			continue
		}
		if err := e.remove(now, b, lane, entry, packet.ClassAckReachQueue); err != nil {
			e.Warn(now, "an acknowledged message cannot be removed", "queue", b.Name, "cause", err.Error())
		}
		b.out.peer.progress()
		if b.out.released++; b.out.released == 1 {
			e.afterSync(e.resumer(b))
		}
	}
}

func (e *Engine) resumer(b *box) func() {
	return func() {
		stalled := b.out.released >= maxUnsyncedReleases
		if b.out.released = 0; stalled {
			e.offer(b)
		}
	}
}
