package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Queue describes one local queue.
func (e *Engine) Queue(text string) (queue.Info, error) {
	root, subqueue, err := e.find(text)
	if err != nil {
		return queue.Info{}, err
	}
	if b := root.sub(subqueue); b != nil {
		return e.describe(b), nil
	}
	return queue.Info{Name: root.String() + ";" + subqueue}, nil
}

// Queues describes every local queue.
func (e *Engine) Queues() []queue.Info {
	var infos []queue.Info
	for _, b := range slices.SortedFunc(maps.Values(e.byPath), byFoldedName) {
		if b.Kind == kindSystem {
			continue
		}
		infos = append(infos, e.describe(b))
		for _, sub := range b.family() {
			if sub.Kind == kindSubqueue && !sub.empty() {
				infos = append(infos, e.describe(sub))
			}
		}
	}
	for _, b := range []*box{e.journal, e.deadLetter, e.deadXact, e.rejected} {
		infos = append(infos, e.describe(b))
	}
	return infos
}

func (e *Engine) describe(b *box) queue.Info {
	info := queue.Info{
		Name: b.String(), Options: b.Options, Instance: b.Instance, System: b.Kind == kindSystem,
		Created: b.Created, Modified: b.Modified, Oldest: e.oldest(b),
		Added: b.added, Removed: b.removed, Dropped: b.dropped,
	}
	info.Messages, info.Bytes = b.size()
	info.Quota, info.Access = b.quota(), b.Options.Clone()
	for _, lane := range b.lanes {
		info.Leased += lane.HeldCount()
	}
	switch b.Kind {
	case kindPrivate:
		info.FormatName = packet.FormatName{Kind: packet.FormatPrivate, GUID: e.id, Number: b.Number}.String()
	case kindPublic:
		info.FormatName = packet.FormatName{Kind: packet.FormatPublic, GUID: b.Instance}.String()
	}
	for _, sub := range b.family() {
		if sub.Kind == kindJournal {
			info.JournalMessages, info.JournalBytes = sub.size()
		} else if !sub.empty() {
			info.Subqueues = append(info.Subqueues, sub.Name)
		}
	}
	return info
}

// oldest returns when the message that has been in the box longest arrived.
func (e *Engine) oldest(b *box) time.Time {
	var oldest store.Entry
	for _, lane := range b.lanes[:laneUnread] {
		if entry, ok := first(lane); ok && (oldest.ID == 0 || entry.ID < oldest.ID) {
			oldest = entry
		}
	}
	if oldest.ID != b.oldestID {
		b.oldestID, b.oldestAt = oldest.ID, time.Time{}
		if oldest.ID != 0 {
			if noted, _, err := e.store.Read(oldest); err == nil { // whoever reads the message gets the error
				b.oldestAt = parseNote(noted).arrived.UTC()
			}
		}
	}
	return b.oldestAt
}

// Outgoing describes the outgoing queues.
func (e *Engine) Outgoing() []queue.Outgoing {
	var infos []queue.Outgoing
	for _, b := range slices.SortedStableFunc(slices.Values(e.outgoing), byFoldedName) {
		p, unread := b.out.peer, b.lanes[laneUnread]
		messages, bytes := b.size()
		info := queue.Outgoing{
			Destination: b.Name, Reply: b.Reply, State: b.state(), Oldest: e.oldest(b), LastError: b.lastError(),
			Messages: messages - unread.Len(), Bytes: bytes - unread.Bytes(),
			Unordered: b.lanes[laneUnordered].Len(), Unread: unread.Len(),
		}
		if p.connected() && !p.key.http {
			info.Address = p.link.address.String()
		}
		infos = append(infos, info)
	}
	return infos
}

func (b *box) state() queue.State {
	switch p := b.out.peer; {
	case b.Paused:
		return queue.Paused
	case p.connected():
		return queue.Connected
	case p.link != nil:
		return queue.Connecting
	case b.hasWork():
		return queue.Waiting
	}
	return queue.Idle
}

func (b *box) lastError() string {
	if b.out.lastError != "" {
		return b.out.lastError
	}
	return b.out.peer.lastError
}

// Sessions describes the open sessions.
func (e *Engine) Sessions() []queue.Session {
	var infos []queue.Session
	for _, serial := range slices.Sorted(maps.Keys(e.links)) {
		l := e.links[serial]
		infos = append(infos, queue.Session{
			Address: l.address, Peer: l.remote, Incoming: l.dialed == nil, Opened: l.opened.UTC(),
			Received: l.received, Sent: l.sent,
		})
	}
	return infos
}
