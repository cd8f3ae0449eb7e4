package sim

import (
	"errors"
	"hash/crc32"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

var (
	errReset       = errors.New("connection reset")
	errUnreachable = errors.New("no route to host")
)

// end is one side of a connection, with the bytes on their way to it.
type end struct {
	node    *node
	other   *end
	link    *engine.Link
	machine *session.Machine
	woken   bool

	inbound      []byte
	delayedUntil time.Time
	deaf         bool // nothing more is added to inbound, not even the news that the other side has closed
	eof, reset   bool // what follows inbound
}

// endpoint gives the engine its own clock, and calls Fill only when the engine has asked for it.
type endpoint struct {
	*engine.Link
	node *node
}

func (p endpoint) Opened(_ time.Time, peer wire.GUID) error {
	return p.Link.Opened(p.node.wall(), peer)
}

func (p endpoint) Deliver(_ time.Time, batch []session.Message) (int, error) {
	if w := p.node.w; w.trace != nil {
		for i := range batch {
			m := &batch[i]
			w.logf("%s: gets %s %v %s sequence %#x/%d after %d", p.node.name, m.Properties.Label, m.Properties.MessageClass,
				m.User.DestinationText(), m.Transaction.TxSequenceID, m.Transaction.TxSequenceNumber, m.Transaction.PreviousTxSequenceNumber)
		}
	}
	return p.Link.Deliver(p.node.wall(), batch)
}

func (p endpoint) Fill(_ time.Time, out *session.Outbox) {
	if p.MayFill() {
		p.Link.Fill(p.node.wall(), out)
	}
}

func (p endpoint) Released(_ time.Time, tags []session.Tag) { p.Link.Released(p.node.wall(), tags) }

func (n *node) ends() (ends []*end) {
	for _, e := range n.w.ends {
		if e.node == n {
			ends = append(ends, e)
		}
	}
	return ends
}

func (n *node) wantsDial() bool {
	return len(n.dialing) > 0 || n.engine.WantsDial() || !n.w.now.Before(n.dialAt)
}

// advanceDial asks the engine whom to dial, or completes one dial.
func (n *node) advanceDial() {
	w := n.w
	if len(n.dialing) == 0 {
		n.dialing, n.dialAt = n.engine.Dials(n.wall()), w.now.Add(tickInterval)
		return
	}
	link := n.dialing[0]
	n.dialing = n.dialing[1:]
	i := slices.IndexFunc(w.nodes, func(to *node) bool {
		return to.up() && (link.Target.Host == to.name || link.Target.Host == to.address.String())
	})
	w.logf("%s: dials %s, which is host %d", n.name, link.Target.Host, i)
	if i < 0 {
		link.Close(n.wall(), errUnreachable)
		return
	}
	to := w.nodes[i]
	near, far := n.attach(link, to.address, session.NewInitiator), to.attach(to.engine.NewLink(), n.address, session.NewAcceptor)
	near.other, far.other = far, near
}

func (n *node) attach(link *engine.Link, remote netip.Addr, open func(time.Time, session.Config, session.Endpoint) *session.Machine) *end {
	e := &end{node: n, link: link, woken: true}
	link.Connected(netip.AddrPortFrom(remote, 1801), func() { e.woken = true })
	var p session.Endpoint = endpoint{link, n}
	if wrap := n.w.sabotage.endpoint; wrap != nil {
		p = wrap(p)
	}
	e.machine = open(n.w.now, session.Config{ID: n.engine.ID(), Window: n.window}, p)
	n.w.ends = append(n.w.ends, e)
	return e
}

func (e *end) canRead() bool {
	return (len(e.inbound) > 0 || e.eof || e.reset) && e.machine.Err() == nil && !e.node.w.now.Before(e.delayedUntil)
}

func (e *end) read() {
	w := e.node.w
	switch size := len(e.inbound); {
	case size > 0:
		if w.oneIn(4) {
			size = 1 + w.rng.IntN(size)
		}
		size = copy(e.machine.Buffer(), e.inbound[:size])
		e.inbound = e.inbound[size:]
		e.machine.Received(w.now, size)
	case e.reset:
		e.machine.Close(w.now, errReset)
	default:
		e.machine.ReceivedEOF(w.now)
	}
	if e.woken = true; !w.oneIn(4) {
		e.answer()
	}
}

func (e *end) timerDue() bool {
	when, ok := e.machine.Deadline()
	return ok && !e.node.w.now.Before(when)
}

// answer runs the session's timers, and writes all that it has to say.
func (e *end) answer() {
	n, w := e.node, e.node.w
	e.woken = false
	e.machine.Expire(w.now)
	for {
		had := len(e.other.inbound)
		sent := e.machine.Output(w.now, e.other.inbound)
		if len(sent) == had {
			break
		}
		if w.trace != nil {
			w.logf("%s: writes %d bytes to %s, checksum %08x", n.name, len(sent)-had, e.other.node.name, crc32.ChecksumIEEE(sent[had:]))
		}
		if !e.other.deaf {
			e.other.inbound = sent
		}
	}
	if e.machine.Done() {
		w.logf("%s: session with %s ends: %v", n.name, e.other.node.name, e.machine.Err())
		if errors.Is(e.machine.Err(), session.ErrExhausted) {
			w.seen["65,535 messages on a session"]++
		}
		e.other.eof = e.other.eof || !e.other.deaf
		e.link.Close(n.wall(), e.machine.Err())
		e.remove()
	}
}

func (e *end) remove() {
	w := e.node.w
	e.deaf, e.inbound = true, nil
	w.ends = slices.DeleteFunc(w.ends, func(other *end) bool { return other == e })
}

// sever ends what comes to this side at any byte, with or without telling it.
func (e *end) sever(reset bool) {
	e.inbound = e.inbound[:e.node.w.rng.IntN(len(e.inbound)+1)]
	e.deaf, e.eof, e.reset = true, false, reset
}

// vanish is the end of this side's process.
func (e *end) vanish(noticed bool) {
	e.machine.Close(e.node.w.now, nil)
	e.other.sever(noticed)
	e.remove()
}
