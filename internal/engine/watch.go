package engine

import (
	"cmp"
	"slices"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Watch follows the outgoing copies of one submission until their peers have acknowledged them.
// Its methods do nothing on nil.
type Watch struct {
	engine  *Engine
	copies  []watched // by ID in the store
	boxes   []*box
	waiting int
	done    chan struct{}

	// Messages that cannot be withdrawn: a copy is in a local queue, or their key says that they were sent.
	pinned            map[packet.MessageID]bool
	pinnedTransaction bool
}

type watched struct {
	message packet.MessageID
	box     *box
	lane    int
	id      uint64
	outcome packet.Class // ClassNormal while it waits
}

func (e *Engine) newWatch() *Watch {
	return &Watch{engine: e, done: make(chan struct{}), pinned: map[packet.MessageID]bool{}}
}

// Done is closed when every copy has been acknowledged or has failed. It needs no lock.
func (w *Watch) Done() <-chan struct{} { return w.done }

func (w *Watch) add(message packet.MessageID, b *box, lane int, id uint64) {
	if w == nil {
		return
	}
	if watches := b.out.watches; len(watches) == 0 || watches[len(watches)-1] != w {
		b.out.watches, w.boxes = append(watches, w), append(w.boxes, b)
	}
	w.copies = append(w.copies, watched{message: message, box: b, lane: lane, id: id})
	w.waiting++
}

func (w *Watch) pin(message packet.MessageID, transactional bool) {
	if w != nil {
		w.pinned[message], w.pinnedTransaction = true, w.pinnedTransaction || transactional
	}
}

// resume follows the copies that an earlier send with a draft's key left in the outgoing queues.
func (w *Watch) resume(d *Draft, ids []packet.MessageID) {
	if w == nil || len(ids) == 0 {
		return
	}
	e := w.engine
	for _, id := range ids {
		w.pinned[id] = true
	}
	for _, c := range d.copies {
		way, _ := e.routeSend(c.to) // a name without a route has no outgoing queue
		b := e.byRoute[way.key()]
		if b == nil {
			continue
		}
		for lane, list := range b.lanes[:laneUnread] {
			for entry, ok := next(list, e.lastBefore(list, ids[0])); ok; entry, ok = next(list, entry.ID) {
				id := e.idOf(entry)
				if issuedBefore(ids[len(ids)-1], id) {
					break
				}
				if w.pinned[id] {
					w.add(id, b, lane, entry.ID)
				}
			}
		}
	}
	slices.SortFunc(w.copies, func(a, b watched) int { return cmp.Compare(a.id, b.id) })
	w.copies = slices.Compact(w.copies)
	w.waiting = len(w.copies)
}

// lastBefore returns the store's ID after which an outgoing lane holds only this message and later ones.
func (e *Engine) lastBefore(list *store.List, id packet.MessageID) uint64 {
	low, high := uint64(0), e.store.LastID()
	for low < high {
		middle := low + (high-low)/2
		if entry, ok := next(list, middle); ok && issuedBefore(e.idOf(entry), id) {
			low = entry.ID
		} else {
			high = middle
		}
	}
	return low
}

// idOf returns zero for a message that cannot be read, which sending it reports.
func (e *Engine) idOf(entry store.Entry) packet.MessageID {
	m, err := e.load(entry)
	if err != nil {
		return packet.MessageID{}
	}
	defer e.unload(m)
	return m.ID()
}

func issuedBefore(a, b packet.MessageID) bool { return int32(a.Ordinal-b.Ordinal) < 0 }

func (w *Watch) settleIfDone() {
	if w.waiting == 0 {
		close(w.done)
	}
}

func (o *outgoing) tellWatches(id uint64, outcome packet.Class) {
	for _, w := range o.watches {
		if id < w.copies[0].id || id > w.copies[len(w.copies)-1].id {
			continue
		}
		if i, ok := slices.BinarySearchFunc(w.copies, id, func(c watched, id uint64) int { return cmp.Compare(c.id, id) }); ok {
			w.copies[i].outcome = outcome
			w.waiting--
			w.settleIfDone()
		}
	}
}

// End stops watching, and returns a *queue.TransferError unless every copy was acknowledged. A message is
// withdrawn only whole: with all its copies, and with all the messages of its transaction.
func (w *Watch) End() error {
	for _, b := range w.boxes {
		b.out.watches = slices.DeleteFunc(b.out.watches, func(other *Watch) bool { return other == w })
	}
	left, transactionLeft := w.pinned, w.pinnedTransaction
	for _, c := range w.copies {
		if c.outcome != packet.ClassNormal || c.id <= c.box.out.everSent[c.lane] {
			left[c.message], transactionLeft = true, transactionLeft || c.lane == laneUnordered
		}
	}
	var failure *queue.TransferError
	for _, c := range w.copies {
		if c.outcome != packet.ClassNormal && !c.outcome.Negative() {
			continue
		}
		if failure == nil {
			failure = &queue.TransferError{Destination: c.box.Name, Cause: c.cause()}
		}
		list := &failure.Withdrawn
		switch {
		case c.outcome.Negative():
			list = &failure.Failed
		case left[c.message] || transactionLeft && c.lane == laneUnordered:
			list = &failure.Queued
		default:
			if entry, ok := c.box.lanes[c.lane].Get(c.id); ok {
				w.engine.erase(c.box, c.lane, entry)
			}
		}
		if n := len(*list); n == 0 || (*list)[n-1] != c.message {
			*list = append(*list, c.message)
		}
	}
	if failure == nil {
		return nil
	}
	return failure
}

func (c watched) cause() string {
	switch p := c.box.out.peer; {
	case c.outcome == packet.ClassNackBadDstQ && p.key.http: // it stands for each cause that an answer of 400 hides
		return c.outcome.String() + ": there is no such queue, or it takes no such message from this sender; the receiver's log says which"
	case c.outcome.Negative():
		return c.outcome.String() + ": " + c.outcome.Explain()
	case c.box.Paused:
		return "its outgoing queue is paused"
	case p.key.http:
		return c.box.postCause(c.lane)
	case p.connected() && c.lane == laneUnordered:
		return "the session is open, but no OrderAck came: the peer may be unable to reach this host's port 1801"
	case p.connected():
		return "the session is open, but no acknowledgment came"
	case c.box.lastError() != "":
		return c.box.lastError()
	}
	return "no answer came from port 1801: a firewall may be dropping the connection"
}
