package engine

import (
	"cmp"
	"slices"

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

	// Messages of which a copy is in a local queue cannot be withdrawn.
	local            map[packet.MessageID]bool
	localTransaction bool
}

type watched struct {
	message packet.MessageID
	box     *box
	lane    int
	id      uint64
	outcome packet.Class // ClassNormal while it waits
}

func (e *Engine) newWatch() *Watch {
	return &Watch{engine: e, done: make(chan struct{}), local: map[packet.MessageID]bool{}}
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

func (w *Watch) addLocal(message packet.MessageID, transactional bool) {
	if w != nil {
		w.local[message], w.localTransaction = true, w.localTransaction || transactional
	}
}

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
	left, transactionLeft := w.local, w.localTransaction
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
