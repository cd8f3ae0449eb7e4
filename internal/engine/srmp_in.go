package engine

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/srmp"
)

// Arrival is what became of a posted message.
type Arrival struct {
	Epoch   uint64 // to wait for before answering, or zero
	Refused bool
	Class   packet.Class // why, if the sender may know
}

// ArrivePosted takes a message that came over SRMP. After an error its sender keeps it.
func (e *Engine) ArrivePosted(now time.Time, from netip.Addr, p *packet.UserMessage, raw []byte) (a Arrival, err error) {
	m := parcel{UserMessage: p, raw: raw, note: note{arrived: now, origin: from}, posted: true}
	switch _, isReceipt := p.TxAck(); {
	case isReceipt && p.User.QueueManagerAddress != e.id: // about another host's stream
		return a, nil
	case p.HasTransaction:
		err = e.arriveInStream(now, &m)
	default:
		err = e.arrive(now, &m)
	}
	if a.Refused = m.refusal.Negative(); a.Refused && (!hidden(m.refusal) || e.config.InsecureNacks) {
		a.Class = m.refusal
	}
	if p.User.Recoverable { // a duplicate too: its original may not be synced yet
		a.Epoch = e.Commit()
	}
	return a, cmp.Or(err, e.store.Err())
}

// repeats reports whether a message that is not transactional has come before.
func (e *Engine) repeats(now time.Time, m *parcel, to *destination) bool {
	// A posted message that is refused leaves no history, or a second try would be answered with 200.
	if m.posted && (m.ID() == srmp.Anonymous || unfit(now, to.box, m) != packet.ClassNormal && !e.history.has(m.UserMessage, to.hash)) {
		return false
	}
	return e.history.seen(e.store, unix(now), m.UserMessage, to.hash)
}

func (h *history) has(m *packet.UserMessage, destination destinationHash) bool {
	b := h.blocks[blockKey{streamKey{m.User.SourceQueueManager, destination}, m.User.MessageID / blockOrdinals}]
	if b == nil {
		return false
	}
	word, bit := b.slot(m.User.MessageID)
	return *word&bit != 0
}

// arriveInStream is arrive, and then queues the stream receipt in the message's own commit.
func (e *Engine) arriveInStream(now time.Time, m *parcel) error {
	key := streamKey{m.User.SourceQueueManager, e.destinationOf(m.UserMessage).hash}
	receipts := srmp.ReceiptsOf(m.UserMessage)
	if receipts.Stream == "" {
		s := e.sequences.byStream[key]
		if s == nil || s.receiptsTo == "" { // the stream's start has yet to come
			e.outOfOrder(now, m, &incomingSequence{})
			return nil
		}
		// Its final receipt may be due long after a newer stream has named another URL.
		receipts.Stream = s.receiptsTo
		receipts.Attach(m.UserMessage)
		var err error
		if m.raw, err = m.AppendBinary(nil); err != nil {
			return err
		}
	}
	if err := e.roomForReceipts(receipts.Stream); err != nil {
		return err
	}
	if err := e.arrive(now, m); err != nil {
		return err
	}
	if s := e.sequences.byStream[key]; s != nil {
		if s.Sequence == m.Transaction.TxSequenceID {
			s.receiptsTo = receipts.Stream
		}
		if s.receiptsTo != "" {
			e.queueOrderReceipt(now, m, s)
		}
	}
	return nil
}

func (e *Engine) roomForReceipts(url string) error {
	name, err := srmp.OrderQueue(url)
	if err != nil {
		return err
	}
	way := route{name: name, reply: true}
	if b := e.byRoute[way.key()]; b != nil && !b.fits(0) {
		return fmt.Errorf("%w: the sender has not taken its stream receipts", queue.ErrQuota)
	}
	return e.roomForRoute(way)
}

// queueOrderReceipt keeps at most two of a stream's receipts waiting. The older stays, so that a busy stream
// is answered too. The newer is replaced by one behind any refusal, which the sender must hear of first.
func (e *Engine) queueOrderReceipt(now time.Time, about *parcel, s *incomingSequence) {
	older, newer := &s.receipts[0], &s.receipts[1]
	if _, waiting := older.entry(); !waiting {
		*older = *newer
	} else if entry, waiting := newer.entry(); waiting {
		e.erase(newer.box, receiptLane, entry)
	}
	*newer = e.queueStreamReceipt(now, about, s.receiptsTo, packet.TxAck{
		Class: packet.ClassOrderAck, TxSequenceID: s.Sequence, TxSequenceNumber: s.Number,
	})
}

// receiptLane is that of priority 0.
const receiptLane = priorityLanes - 1

// queued is a stream receipt's place in an outgoing queue.
type queued struct {
	box *box
	id  uint64
}

func (q queued) entry() (store.Entry, bool) {
	if q.box == nil || q.box.deleted {
		return store.Entry{}, false
	}
	return q.box.lanes[receiptLane].Get(q.id)
}

// queueStreamReceipt is the OrderAck or FinalAck of SRMP. No quota stands in its way.
func (e *Engine) queueStreamReceipt(now time.Time, about *parcel, url string, ack packet.TxAck) queued {
	made, err := srmp.StreamReceipt(ack, about.User.SourceQueueManager, url)
	e.stamp(now, &made, e.nextOrdinal())
	made.User.ResponseQueue = about.User.DestinationQueue
	name, _ := made.User.Destination() // StreamReceipt has parsed it
	way := route{name: name, reply: true}
	m, packErr := e.pack(now, &made)
	defer e.unload(m)
	if err = cmp.Or(err, packErr, e.roomForRoute(way)); err != nil {
		e.dropped(now, about.UserMessage, url, err.Error())
		return queued{}
	}
	e.store.Reserve(len(m.raw)) // failing that, it uses the store's own reserve
	b := e.openOutgoing(now, way)
	return queued{b, e.forward(now, b, m)}
}
