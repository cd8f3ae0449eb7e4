package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	maxPlaces = 100_000
	// placeAge is how long a place that no outgoing queue uses is kept. A queued message may yet ask for
	// an acknowledgment to go there.
	placeAge = 90 * 24 * time.Hour
	// maxFormerInstances bounds the PUBLIC= names that a queue answers to besides its present one.
	maxFormerInstances = 16
)

// Place is what a directory said about the GUID in a PUBLIC= or PRIVATE= name. It is stored, so that an
// outgoing queue knows its host whatever becomes of the directory.
type Place struct {
	Host    string    `json:"host"`
	Manager wire.GUID `json:"manager,omitzero"`
}

// Resolved is what a directory made of a destination.
type Resolved struct {
	Queues   []packet.FormatName
	Listed   []packet.FormatName     // the names as they were given, for the MultiQueueFormatHeader
	Managers map[wire.GUID]wire.GUID // by a public queue's instance
}

// ReplyQueues returns the draft's admin and report queues.
func (d *Draft) ReplyQueues() []packet.FormatName {
	names := slices.Clone(d.admins)
	for i := range d.count {
		report := packet.FormatName{Kind: packet.FormatPublic, GUID: d.copies[0].packets[i].Debug.QueueIdentifier}
		if !report.GUID.IsZero() && (len(names) == 0 || names[len(names)-1] != report) {
			names = append(names, report)
		}
	}
	return names
}

// Host returns the name at which peers reach us. It needs no lock.
func (e *Engine) Host() string { return e.config.Host }

type datedPlace struct {
	Place
	Day uint32 `json:"day"` // when it was last confirmed, in days since 1970
}

func placeKey(id wire.GUID) string { return prefixPlace + string(id[:]) }

func (e *Engine) loadPlaces(time.Time) error {
	e.places = map[wire.GUID]datedPlace{}
	for key, value := range e.store.Values(prefixPlace) {
		var id wire.GUID
		var p datedPlace
		if copy(id[:], key[1:]) != len(id) || json.Unmarshal(value, &p) != nil {
			return damagedValue(key)
		}
		e.places[id] = p
	}
	return nil
}

// Learn notes where a PUBLIC= or PRIVATE= name leads. Messages that wait for it follow.
func (e *Engine) Learn(now time.Time, name packet.FormatName, place Place) error {
	old, known := e.places[name.GUID]
	p := datedPlace{place, unix(now) / secondsPerDay}
	if p == old {
		return nil
	}
	if !known && len(e.places) >= maxPlaces {
		e.forgetPlaces(func(datedPlace) bool { return true })
	}
	value, err := json.Marshal(p)
	if err != nil {
		return err
	}
	if !e.store.Reserve(len(value)) {
		return queue.ErrDiskFull
	}
	e.places[name.GUID] = p
	e.store.Set(placeKey(name.GUID), value)
	if place != old.Place {
		e.rehome(name.GUID)
	}
	return nil
}

// Unlearn notes that the directory no longer has a name, and reports whether it is still within reach: as
// a private queue of a queue manager that has sent to us.
func (e *Engine) Unlearn(name packet.FormatName) bool {
	if _, known := e.senders[name.GUID]; !known || name.Kind != packet.FormatPrivate {
		return false
	}
	if _, placed := e.places[name.GUID]; placed {
		delete(e.places, name.GUID)
		e.store.Delete(placeKey(name.GUID))
		e.rehome(name.GUID)
	}
	return true
}

// Recall reports whether a name can be sent to without asking the directory. Its Place may be zero.
func (e *Engine) Recall(name packet.FormatName) (Place, bool) {
	p, placed := e.places[name.GUID]
	_, known := e.senders[name.GUID]
	return p.Place, placed || known && name.Kind == packet.FormatPrivate
}

// Awaited returns the names without a host that messages wait for.
func (e *Engine) Awaited() (names []packet.FormatName) {
	for _, b := range e.outgoing {
		if !b.deleted && b.out.placeable() && b.hasWork() {
			names = append(names, b.out.name)
		}
	}
	return names
}

// placeable reports whether a directory has a say in the route. Replies to private queues, FinalAcks among
// them, take the way back.
func (r route) placeable() bool {
	return r.name.Kind == packet.FormatPublic || r.name.Kind == packet.FormatPrivate && !r.reply
}

// peerFor says whose session carries a route's messages.
func (e *Engine) peerFor(way route) peerKey {
	// A reply for the very sender's queue keeps to the way back, which is known to work.
	if p, placed := e.places[way.name.GUID]; placed && way.placeable() && (!way.reply || p.Manager != way.via) {
		return peerKey{host: hostKey(p.Host), server: p.Manager, reply: way.reply}
	}
	key := peerKey{manager: way.via, reply: way.reply}
	if key.http = way.name.Protocol.IsHTTP(); key.http {
		key.host = way.name.Key()
	} else if way.via.IsZero() {
		key.host = hostKey(way.name.Host)
	}
	return key
}

// rehome hands the outgoing queues for a GUID to the peer that now has it.
func (e *Engine) rehome(id wire.GUID) {
	for _, b := range e.outgoing {
		if b.deleted || b.out.name.GUID != id || e.peerFor(b.out.route) == b.out.peer.key {
			continue
		}
		o, old, moved := b.out, b.out.peer, func(other *box) bool { return other == b }
		old.boxes, old.ready = slices.DeleteFunc(old.boxes, moved), slices.DeleteFunc(old.ready, moved)
		e.dropIfUnused(old)
		o.peer, o.ready, o.sent = e.peer(e.peerFor(o.route)), false, [laneUnread]uint64{}
		o.peer.boxes = append(o.peer.boxes, b)
		o.rewindSequence()
		e.offer(b)
	}
}

func (e *Engine) forgetOldPlaces(now uint32) {
	e.forgetPlaces(func(p datedPlace) bool { return olderThan(now, p.Day*secondsPerDay, placeAge) })
}

func (e *Engine) forgetPlaces(unwanted func(datedPlace) bool) {
	inUse := map[wire.GUID]bool{}
	for _, b := range e.outgoing {
		inUse[b.out.name.GUID] = true
	}
	for id, p := range e.places {
		if !inUse[id] && unwanted(p) {
			delete(e.places, id)
			e.store.Delete(placeKey(id))
		}
	}
}

// setManager changes the QueueManagerAddress, to which the two other queues may refer.
func setManager(h *packet.UserHeader, manager wire.GUID) {
	response, err := h.Response()
	admin, adminErr := h.Admin()
	if h.QueueManagerAddress = manager; err == nil && adminErr == nil {
		_, _ = h.SetAdmin(admin), h.SetResponse(response) // they came from this header
	}
}

// LocalNumber returns the number of the local queue that takes messages for a name, or zero.
func (e *Engine) LocalNumber(name packet.FormatName) uint32 {
	if b := e.inbox(name); b != nil && e.isLocal(name) {
		return b.Number
	}
	return 0
}

// Adopt gives a public queue the instance that a directory chose. Its former PUBLIC= names go on working.
func (e *Engine) Adopt(text string, instance wire.GUID) error {
	b, _, err := e.find(text)
	if err != nil || b.Instance == instance {
		return err
	}
	if other := e.byInstance[instance]; b.Kind != kindPublic || other != nil && other != b {
		return fmt.Errorf("%w: %s cannot have the instance %s", queue.ErrExists, b, instance)
	}
	b.Former = slices.DeleteFunc(append(b.Former, b.Instance), func(id wire.GUID) bool { return id == instance })
	if len(b.Former) > maxFormerInstances {
		delete(e.byInstance, b.Former[0])
		b.Former = b.Former[1:]
	}
	b.Instance, e.byInstance[instance] = instance, b
	e.saveBox(b)
	return nil
}
