package engine

import (
	"encoding/binary"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/srmp"
)

// parcel is a message in hand: its wire bytes, their decoding, and its note.
type parcel struct {
	*packet.UserMessage
	raw []byte
	note
	authenticated bool
	// Only on the way into a queue:
	verdict *security.Verdict // of a signed or encrypted message from another host
	sponsor *parcel           // of an acknowledgment made here: the message that it is about
	posted  bool              // it came over SRMP, whose answer tells its sender of a refusal
	looped  bool              // it is an acknowledgment of ours that came back by a name not known as this host's
	refusal packet.Class      // what its sender is told, once it is refused
}

func (m *parcel) local() bool { return !m.origin.IsValid() }

// wantsFinalAck is the condition of MS-MQQB 3.1.7.2.2, or of MC-MQSRM 3.1.7.3.3.
func (m *parcel) wantsFinalAck() bool {
	return m.HasTransaction && (m.User.DeadLetter || (m.Transaction.FinalAck || m.User.Journal) && !srmp.Carries(m.UserMessage))
}

// entry returns the message's index entry for a local queue.
func (m *parcel) entry() store.Entry {
	entry := store.Entry{
		Key:      idKey(m.ID(), m.Properties.CorrelationID),
		Deadline: m.deadline(m.User.TimeToBeReceived),
		Class:    uint16(m.Properties.MessageClass),
	}
	if m.Properties.Acks != 0 || m.User.Journal || m.User.DeadLetter || m.wantsFinalAck() {
		entry.Flags |= flagConsequences
	}
	if m.HasTransaction {
		entry.Flags |= flagTransactional
	}
	if !m.local() && m.wantsFinalAck() {
		entry.Flags |= flagFinalAck
	}
	if m.Base.Trace {
		entry.Flags |= flagTraced
	}
	return entry
}

// deadline returns the last second of a timer that runs from SentTime, or zero if it never ends.
func (m *parcel) deadline(seconds uint32) uint32 {
	end := uint64(m.User.SentTime) + uint64(seconds)
	if end >= packet.Forever {
		return 0
	}
	return max(uint32(end), 1)
}

// transitDeadline ends with either timer (MS-MQMQ 2.2.18.1.6, NACK_REACH_QUEUE_TIMEOUT).
func (m *parcel) transitDeadline() uint32 {
	return m.deadline(min(m.Base.TimeToReachQueue, m.User.TimeToBeReceived))
}

func expired(deadline uint32, now time.Time) bool { return deadline != 0 && deadline < unix(now) }

// idKey is a message's Key in the index. It lets a search by id pass over others without reading them.
func idKey(id, correlation packet.MessageID) uint64 {
	return uint64(idHash(id))<<32 | uint64(idHash(correlation))
}

func idHash(id packet.MessageID) uint32 {
	const mix = 0x9E3779B97F4A7C15
	source := binary.LittleEndian.Uint64(id.Source[:])*mix + binary.LittleEndian.Uint64(id.Source[8:])
	return uint32(source*mix>>32) + id.Ordinal
}

// scratch is memory that is used again, so that the path of a message allocates nothing.
type scratch struct {
	note    []byte
	parcels []*parcel
	picks   []pick
	entries []store.Entry
	due     []store.Due
}

func (e *Engine) newParcel() *parcel {
	spare := &e.scratch.parcels
	if len(*spare) == 0 {
		return &parcel{UserMessage: new(packet.UserMessage)}
	}
	m := (*spare)[len(*spare)-1]
	*spare = (*spare)[:len(*spare)-1]
	return m
}

// load reads a stored message into a parcel, which stays valid until unload.
func (e *Engine) load(entry store.Entry) (*parcel, error) {
	noted, raw, err := e.store.Read(entry)
	if err != nil {
		return nil, err
	}
	m := e.newParcel()
	m.raw, m.note, m.authenticated = append(m.raw[:0], raw...), parseNote(noted), entry.Flags&flagAuthenticated != 0
	return m, m.Decode(m.raw, nil)
}

// pack encodes a message of our own into a parcel, which stays valid until unload.
func (e *Engine) pack(now time.Time, made *packet.UserMessage) (*parcel, error) {
	m := e.newParcel()
	*m.UserMessage, m.note, m.authenticated = *made, note{arrived: now}, false
	var err error
	m.raw, err = m.AppendBinary(m.raw[:0])
	return m, err
}

func (e *Engine) unload(m *parcel) {
	m.sponsor = nil
	e.scratch.parcels = append(e.scratch.parcels, m)
}
