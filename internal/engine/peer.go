package engine

import (
	"slices"
	"time"

	"github.com/msmq/msmq/wire"
)

// The first retry comes at once, and later ones back off between these.
const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// network is what the engine knows about other queue managers.
type network struct {
	byRoute       map[routeKey]*box
	outgoing      []*box
	outgoingCount map[bool]int // by route.reply
	lastMatch     *box

	peers    map[peerKey]*peer
	unlinked []*peer // that have something to send and no session
	dialNews bool

	links      map[uint64]*Link // the open ones, by serial
	byRemote   map[wire.GUID][]*Link
	linkSerial uint64
}

func (n *network) init() {
	n.byRoute, n.outgoingCount, n.peers = map[routeKey]*box{}, map[bool]int{}, map[peerKey]*peer{}
	n.links, n.byRemote = map[uint64]*Link{}, map[wire.GUID][]*Link{}
}

// peerKey names a host, or a queue manager whose address we learned from its messages.
type peerKey struct {
	host    string
	server  wire.GUID // who a directory says is at the host
	manager wire.GUID
	reply   bool
	http    bool // host is then a whole format name, so that a queue that fails holds up no other
}

// peer is all that goes out on one session.
type peer struct {
	key       peerKey
	boxes     []*box
	ready     []*box // that may have something to send, served in turn
	finalAcks *box
	orderAcks []*incomingSequence // those that are owed one

	link      *Link
	listed    bool      // in network.unlinked
	failures  int       // since the last progress
	triedAt   time.Time // when our last dial began, or its link ended
	lastError string
}

// orderAck is an OrderAck that we owe. It is not stored: a sender that misses it sends again.
type orderAck struct {
	position
	ordinal uint32
	// afterRefusal is the FinalAck that must go first. The OrderAck would release the refused message,
	// and its source would have nothing left to put in its dead-letter queue.
	afterRefusal uint64
}

func (e *Engine) peer(key peerKey) *peer {
	p := e.peers[key]
	if p == nil {
		p = &peer{key: key}
		e.peers[key] = p
	}
	return p
}

func (e *Engine) wayBack(source wire.GUID) *peer {
	return e.peer(peerKey{manager: source, reply: true})
}

func (e *Engine) finalAcksFor(source wire.GUID) *box {
	if p := e.peers[peerKey{manager: source, reply: true}]; p != nil {
		return p.finalAcks
	}
	return nil
}

func (e *Engine) dropIfUnused(p *peer) {
	if p.link == nil && len(p.boxes) == 0 && len(p.orderAcks) == 0 && e.peers[p.key] == p {
		delete(e.peers, p.key)
	}
}

func (p *peer) connected() bool { return p.link != nil && p.link.open }

func (p *peer) progress() { p.failures, p.lastError = 0, "" }

func (p *peer) hasWork() bool {
	return len(p.orderAcks) > 0 || slices.ContainsFunc(p.boxes, (*box).hasWork)
}

func (p *peer) backoff() time.Duration {
	if p.failures < 2 {
		return 0
	}
	return min(firstBackoff<<min(p.failures-2, 10), maxBackoff)
}

// offer tells an outgoing queue's peer that the queue may have something to send.
func (e *Engine) offer(b *box) {
	if b.deleted || !b.hasWork() {
		return
	}
	p := b.out.peer
	if !b.out.ready {
		b.out.ready, p.ready = true, append(p.ready, b)
	}
	e.prod(p)
}

func (e *Engine) owe(s *incomingSequence, ack *orderAck) {
	p := e.wayBack(s.key.Source)
	if s.owed == nil {
		p.orderAcks = append(p.orderAcks, s)
	}
	s.owed = ack
	e.prod(p)
}

// prod wakes a peer's session, or asks for one.
func (e *Engine) prod(p *peer) {
	if p.link == nil && !p.key.manager.IsZero() {
		if open := e.byRemote[e.senders[p.key.manager].Via]; len(open) > 0 {
			e.bind(p, open[len(open)-1])
		}
	}
	switch {
	case p.connected():
		p.link.prod()
	case p.link == nil && !p.listed:
		p.listed, e.unlinked, e.dialNews = true, append(e.unlinked, p), true
	}
}

// bind makes a link the one that carries a peer's messages. What is unacknowledged goes again.
func (e *Engine) bind(p *peer, l *Link) {
	if old := p.link; old != nil {
		if old.dialed == p { // its Close will not count this try
			p.failures++
		}
		old.peers = slices.DeleteFunc(old.peers, func(other *peer) bool { return other == p })
	}
	p.link, l.peers = l, append(l.peers, p)
	for _, b := range p.boxes {
		b.out.sent = [laneUnread]uint64{}
		b.out.rewindSequence()
		e.offer(b)
	}
	e.prod(p)
}

// WantsDial reports whether Dials has news. Call Dials several times a second besides, for the retries.
func (e *Engine) WantsDial() bool { return e.dialNews }

// Dials returns a link for each session that should be opened now. The caller must Close each in the end.
func (e *Engine) Dials(now time.Time) (links []*Link) {
	e.dialNews = false
	waiting := e.unlinked
	e.unlinked = nil
	for _, p := range waiting {
		switch {
		case p.link != nil || !p.hasWork():
			p.listed = false
		case !passed(now, p.triedAt, p.backoff()):
			e.unlinked = append(e.unlinked, p)
		default:
			l := e.NewLink()
			l.dialed, l.Target = p, Target{Host: p.key.host, Reply: p.key.reply, HTTP: p.key.http}
			l.Target.Server, l.expect = p.key.server, p.key.server
			if s, known := e.senders[p.key.manager]; known && p.key.host == "" {
				l.Target.Host, l.expect = s.address().String(), s.Via
			}
			p.listed, p.triedAt = false, now
			e.bind(p, l)
			links = append(links, l)
		}
	}
	return links
}
