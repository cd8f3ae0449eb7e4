package engine

import (
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const (
	maxSequences = 100_000
	// sequenceAge is how long a silent sender's sequences and address are kept.
	sequenceAge = 90 * 24 * time.Hour
)

// position is the last message accepted in an incoming sequence.
type position struct {
	Sequence uint64
	Number   uint32
	Touched  uint32
}

// accepts is the test of MS-MQQB 3.1.5.8.6.
func (p position) accepts(tx *packet.TransactionHeader) bool {
	if tx.TxSequenceID == p.Sequence {
		return tx.TxSequenceNumber > p.Number && tx.PreviousTxSequenceNumber <= p.Number
	}
	return tx.TxSequenceID > p.Sequence && tx.PreviousTxSequenceNumber == 0
}

// incomingSequence is the transactional stream from one sender to one destination.
type incomingSequence struct {
	key streamKey
	position
	due  bool      // a message came in the open commit, so an OrderAck follows its sync
	owed *orderAck // until it is sent

	// An SRMP stream's OrderAcks wait in an outgoing queue instead. The URL is stored after the position.
	receiptsTo string
	receipts   [2]queued
}

type incomingSequences struct {
	byStream map[streamKey]*incomingSequence
	latest   *incomingSequence
	due      []*incomingSequence
}

func (k streamKey) sequenceKey() string { return string(k.append([]byte(prefixSequence))) }

func (e *Engine) loadSequences(time.Time) error {
	e.sequences.byStream = map[streamKey]*incomingSequence{}
	for key, value := range e.store.Values(prefixSequence) {
		stream, _, ok := parseStreamKey(key)
		s := &incomingSequence{key: stream}
		if !ok || decodeFixed(value, &s.position) != nil {
			return damagedValue(key)
		}
		const positionSize = 16
		e.sequences.byStream[stream], s.receiptsTo = s, string(value[positionSize:])
	}
	return nil
}

// inOrder reports whether a transactional message is the next of its sequence, and if so counts it as
// accepted. Whether it is or not, its sender will get an OrderAck.
func (e *Engine) inOrder(now time.Time, m *parcel, destination destinationHash) (bool, error) {
	all, key := &e.sequences, streamKey{m.User.SourceQueueManager, destination}
	s := all.latest
	if s == nil || s.key != key {
		s = all.byStream[key]
	}
	if s == nil {
		if s = (&incomingSequence{key: key}); !s.accepts(&m.Transaction) {
			e.outOfOrder(now, m, s)
			return false, nil
		}
		if len(all.byStream) >= maxSequences {
			return false, fmt.Errorf("%w: %d incoming transactional sequences", queue.ErrLimit, maxSequences)
		}
		all.byStream[key] = s
	}
	all.latest, s.Touched, e.dirty = s, unix(now), true
	if !s.due {
		s.due, all.due = true, append(all.due, s)
	}
	if !s.accepts(&m.Transaction) {
		e.outOfOrder(now, m, s)
		return false, nil
	}
	s.Sequence, s.Number = m.Transaction.TxSequenceID, m.Transaction.TxSequenceNumber
	return true, nil
}

func (e *Engine) outOfOrder(now time.Time, m *parcel, s *incomingSequence) {
	tx := &m.Transaction
	if tx.TxSequenceID == s.Sequence && tx.TxSequenceNumber <= s.Number {
		e.tally.duplicates++
	} else if e.tally.mayLog(now) {
		e.Warn(now, "transactional message out of order; its sender keeps it", "id", m.ID().String(),
			"sender", m.origin.String(), "queue", m.User.DestinationText(),
			"got", fmt.Sprintf("%#x/%d after %d", tx.TxSequenceID, tx.TxSequenceNumber, tx.PreviousTxSequenceNumber),
			"last_accepted", fmt.Sprintf("%#x/%d", s.Sequence, s.Number))
	}
}

// saveSequences puts the sequences in the commit of their messages, and owes the OrderAcks after its sync.
func (e *Engine) saveSequences() {
	for _, s := range e.sequences.due {
		s.due = false
		e.store.Set(s.key.sequenceKey(), append(encodeFixed(&s.position), s.receiptsTo...))
		if s.receiptsTo != "" {
			continue
		}
		ack := &orderAck{position: s.position, ordinal: e.nextOrdinal()}
		if b := e.finalAcksFor(s.key.Source); b != nil {
			ack.afterRefusal = b.out.lastRefusal
		}
		e.afterSync(func() { e.owe(s, ack) })
	}
	e.sequences.due = e.sequences.due[:0]
}

// forgetSequences drops old sequences, but only to make room: a sender may come back, or the clock have jumped.
func (e *Engine) forgetSequences(now uint32) {
	if len(e.sequences.byStream) < maxSequences/2 {
		return
	}
	var old []string
	for key := range e.store.Values(prefixSequence) {
		stream, _, _ := parseStreamKey(key)
		if s := e.sequences.byStream[stream]; !s.due && olderThan(now, s.Touched, sequenceAge) { // a due one is about to be saved
			delete(e.sequences.byStream, stream)
			old = append(old, key)
		}
	}
	e.sequences.latest = nil
	for _, key := range old {
		e.store.Delete(key)
	}
}
