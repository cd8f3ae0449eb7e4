package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	// maxOutgoing bounds the outgoing queues of local programs, and apart from them those of replies.
	maxOutgoing = 10_000
	// unusedAge is how long an empty outgoing queue stays listed.
	unusedAge = 5 * time.Minute
	// Past manyReplyQueues, empty ones go at once: a sender may name a new admin queue for each message.
	manyReplyQueues = maxOutgoing / 10
)

// route names an outgoing queue.
type route struct {
	name  packet.FormatName
	reply bool      // an incoming message caused it, so it may dial allowed addresses only
	via   wire.GUID // the sender whose way back it takes, for a name without a host
}

type routeKey struct {
	name  string
	reply bool
	via   wire.GUID
}

func (r route) key() routeKey { return routeKey{r.name.Key(), r.reply, r.via} }

// outgoing is the state of an outgoing queue. None of it is stored.
type outgoing struct {
	route
	peer     *peer
	ready    bool // it is in its peer's list of queues with something to send
	lastUsed time.Time

	sent     [laneUnread]uint64 // per lane, the last ID sent on the present session
	everSent [laneUnread]uint64 // and on any
	released int                // removals that are not synced yet

	sequence    outgoingSequence
	lastRefusal uint64 // the ID of the last FinalAck in this queue that refuses a message
	lastError   string
	watches     []*Watch
}

// routeSend returns the way of a local program's message to another host.
func (e *Engine) routeSend(name packet.FormatName) (route, error) {
	way := route{name: name}
	switch _, known := e.Recall(name); {
	case name.Kind == packet.FormatDirect:
	case name.Kind == packet.FormatPrivate:
		if !known {
			return way, fmt.Errorf("%w: the address of queue manager %s is unknown; use a DIRECT= name", queue.ErrNotFound, name.GUID)
		}
		way.via = name.GUID
	case !known:
		return way, fmt.Errorf("%w: %s is not on this host, and no directory has placed it; use a DIRECT= name", queue.ErrNotFound, name)
	}
	return way, e.roomForRoute(way)
}

// routeReply returns the way of an acknowledgment or report. A queue that is named by GUID is taken to be
// on the host that the message came from, unless a directory has placed it: see peerFor.
func (e *Engine) routeReply(now time.Time, cause *parcel, name packet.FormatName) (route, error) {
	if err := checkSendable(name); err != nil {
		return route{}, err
	}
	if cause.local() {
		return e.routeSend(name)
	}
	way := route{name: name, reply: true}
	if name.Kind != packet.FormatDirect {
		e.rememberOrigin(now, cause)
		way.via = cause.User.SourceQueueManager
		if _, known := e.senders[name.GUID]; known {
			way.via = name.GUID
		}
	}
	return way, e.roomForRoute(way)
}

// checkSendable refuses the names that no message can be sent to.
func checkSendable(name packet.FormatName) error {
	switch {
	case name.Kind == packet.FormatMulticast:
		return invalid("%s: multicast is not supported", name)
	case name.Kind == packet.FormatConnector:
		return invalid("%s: connector queues are not supported", name)
	case name.Kind == packet.FormatDistributionList:
		return invalid("%s: a distribution list can only be a message's destination, and needs a directory", name)
	case name.Kind == packet.FormatDirect && name.Protocol == packet.ProtocolIPX:
		return invalid("%s: only the protocols TCP, OS, HTTP and HTTPS are supported", name)
	case name.Kind == packet.FormatMachine || name.Path.Kind == packet.PathSystem || name.Path.Subqueue != "":
		return invalid("%s: journals, subqueues and system queues cannot be sent to", name)
	case fold(name.Path.Name) == orderQueue || name.Kind == packet.FormatPrivate && name.Number == orderQueueNumber:
		return invalid("%s is for the queue manager's own acknowledgments", name)
	}
	return nil
}

// roomForRoute says why a route cannot have an outgoing queue.
func (e *Engine) roomForRoute(way route) error {
	if e.byRoute[way.key()] != nil {
		return nil
	}
	if e.outgoingCount[way.reply] >= maxOutgoing {
		return fmt.Errorf("%w: there are %d outgoing queues", queue.ErrLimit, maxOutgoing)
	}
	// The queue is stored by its name, and names from the wire have passed a laxer parser.
	stored, err := packet.ParseFormatName(way.name.String())
	if err != nil {
		return invalid("%w", err)
	}
	if stored.Key() != way.name.Key() {
		return invalid("%q ends in white space", way.name)
	}
	return nil
}

func (e *Engine) openOutgoing(now time.Time, way route) *box {
	if b := e.byRoute[way.key()]; b != nil {
		return b
	}
	return e.create(now, definition{Kind: kindOutgoing, Name: way.name.String(), Reply: way.reply, Via: way.via})
}

func (e *Engine) mountOutgoing(now time.Time, b *box) error {
	name, err := packet.ParseFormatName(b.Name)
	if err != nil {
		return err
	}
	way := route{name: name, reply: b.Reply, via: b.Via}
	b.out = &outgoing{route: way, peer: e.peer(e.peerFor(way)), lastUsed: now, lastRefusal: e.store.LastID()}
	b.out.peer.boxes = append(b.out.peer.boxes, b)
	if name.Key() == orderQueueOf(b.Via).Key() {
		b.out.peer.finalAcks = b
	}
	b.announce = func() { e.offer(b) }
	e.byRoute[way.key()] = b
	e.outgoing = append(e.outgoing, b)
	e.outgoingCount[b.Reply]++
	e.offer(b)
	return nil
}

func (e *Engine) unmountOutgoing(b *box) {
	p := b.out.peer
	p.boxes, p.ready = slices.DeleteFunc(p.boxes, isDeleted), slices.DeleteFunc(p.ready, isDeleted)
	if p.finalAcks == b {
		p.finalAcks = nil
	}
	delete(e.byRoute, b.out.key())
	e.outgoingCount[b.Reply]--
	e.dropIfUnused(p)
}

func (e *Engine) dropUnusedOutgoing(now time.Time) {
	for _, b := range e.outgoing {
		if !b.empty() || b.Paused {
			b.out.lastUsed = now
		} else if passed(now, b.out.lastUsed, unusedAge) || b.Reply && e.outgoingCount[true] > manyReplyQueues {
			e.drop(b)
		}
	}
	e.outgoing = slices.DeleteFunc(e.outgoing, isDeleted)
}

// forward is the one way into an outgoing queue. A transactional message has its place in the sequence.
func (e *Engine) forward(now time.Time, b *box, m *parcel) uint64 {
	entry := m.entry()
	entry.Deadline = m.transitDeadline()
	if m.HasTransaction {
		entry.Key = sequenceKey(m.Transaction.TxSequenceID, m.Transaction.TxSequenceNumber)
	}
	b.out.lastUsed = now
	return e.put(b, outgoingLane(m.UserMessage), entry, m)
}

func outgoingLane(m *packet.UserMessage) int {
	if m.HasTransaction {
		return laneUnordered
	}
	return priorityLane(m)
}

// hasWork reports whether an outgoing queue needs a session.
func (b *box) hasWork() bool {
	return !b.Paused && slices.ContainsFunc(b.lanes[:laneUnread], func(lane *store.List) bool { return lane.Len() > 0 })
}

func (e *Engine) findOutgoing(text string) ([]*box, error) {
	name, err := parseName(text)
	if err != nil {
		return nil, err
	}
	var found []*box
	for _, b := range e.outgoing {
		if b.out.name.Key() == name.Key() {
			found = append(found, b)
		}
	}
	return found, nil
}

// PauseOutgoing pauses or resumes a destination. It can be paused before anything is sent to it.
func (e *Engine) PauseOutgoing(now time.Time, text string, paused bool) error {
	boxes, err := e.findOutgoing(text)
	if err != nil {
		return err
	}
	if len(boxes) == 0 {
		name, _ := parseName(text) // findOutgoing has parsed it
		if !paused || e.isLocal(name) {
			return fmt.Errorf("%w: nothing waits for %q", queue.ErrNotFound, text)
		}
		if err := checkSendable(name); err != nil {
			return err
		}
		way, err := e.routeSend(name)
		if err != nil {
			return err
		}
		boxes = append(boxes, e.openOutgoing(now, way))
	}
	for _, b := range boxes {
		b.Paused, b.out.peer.failures = paused, 0
		e.saveBox(b)
		e.offer(b)
	}
	return nil
}
