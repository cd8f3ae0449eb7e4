package engine

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const maxSenders = 100_000

// sender is the way back to a queue manager whose messages asked for an answer.
type sender struct {
	Via     wire.GUID // who answers at the address: the sender, or the routing server in between
	Address [16]byte
	Day     uint32 // when it was last heard, in days since 1970
	Direct  bool   // it uses direct names, so its order queue goes by address (MS-MQQB 3.1.7.17)
}

const secondsPerDay = 24 * 60 * 60

func (s sender) address() netip.Addr { return netip.AddrFrom16(s.Address).Unmap() }

type senders map[wire.GUID]sender

func senderKey(id wire.GUID) string { return prefixSender + string(id[:]) }

func (e *Engine) loadSenders(time.Time) error {
	e.senders = senders{}
	for key, value := range e.store.Values(prefixSender) {
		var id wire.GUID
		var s sender
		if copy(id[:], key[1:]) != len(id) || decodeFixed(value, &s) != nil {
			return damagedValue(key)
		}
		e.senders[id] = s
	}
	return nil
}

// remember notes where a message came from.
func (e *Engine) remember(now time.Time, m *parcel, via wire.GUID) {
	id := m.User.SourceQueueManager
	s := sender{
		Via: via, Address: m.origin.As16(), Day: unix(now) / secondsPerDay,
		Direct: len(m.User.DestinationQueue.Direct) > 0 && via == id,
	}
	e.saveSender(id, s)
}

// follow notes that a known sender has opened a session from an address, whatever it goes on to send.
func (e *Engine) follow(id wire.GUID, address netip.Addr) {
	if s, known := e.senders[id]; known && s.Via == id {
		s.Address = address.As16()
		e.saveSender(id, s)
	}
}

func (e *Engine) saveSender(id wire.GUID, s sender) {
	if e.senders[id] != s {
		e.senders[id] = s
		e.store.Set(senderKey(id), encodeFixed(&s))
	}
}

// rememberOrigin falls back on a queued message's own origin, if its sender has been forgotten.
func (e *Engine) rememberOrigin(now time.Time, m *parcel) {
	if _, known := e.senders[m.User.SourceQueueManager]; !known {
		e.remember(now, m, m.User.SourceQueueManager)
	}
}

func (e *Engine) roomForSender(id wire.GUID) error {
	if _, known := e.senders[id]; !known && len(e.senders) >= maxSenders {
		return fmt.Errorf("%w: %d senders await acknowledgments", queue.ErrLimit, maxSenders)
	}
	return nil
}

func (e *Engine) forgetSenders(now uint32) {
	var old []wire.GUID
	for key := range e.store.Values(prefixSender) {
		id := wire.GUID([]byte(key[1:]))
		inUse := e.peers[peerKey{manager: id, reply: true}] != nil || e.peers[peerKey{manager: id}] != nil
		if !inUse && olderThan(now, e.senders[id].Day*secondsPerDay, sequenceAge) {
			old = append(old, id)
		}
	}
	for _, id := range old {
		delete(e.senders, id)
		e.store.Delete(senderKey(id))
	}
}
