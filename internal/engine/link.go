package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// Target says whom to dial.
type Target struct {
	Host  string // a name or an address
	Reply bool   // an incoming message asked for it, so the address must be an allowed one
	HTTP  bool   // the link posts for one outgoing queue, whose name Host is: see NextPost

	Server wire.GUID // for the handshake, if a directory named the queue manager
}

// Link is the engine's end of one session. It is a session.Endpoint.
type Link struct {
	Target Target // of a link from Dials

	engine *Engine
	serial uint64
	dialed *peer
	expect wire.GUID // who must answer, if that is known
	peers  []*peer   // whose messages it carries

	address netip.AddrPort
	wake    func()
	open    bool
	opened  time.Time
	remote  wire.GUID

	received, sent uint64
	recoverable    uint64 // taken so far
	stored         atomic.Uint64
	mayFill        atomic.Bool
}

// NewLink returns a link for a session that a peer opens. It needs no lock.
func (e *Engine) NewLink() *Link { return &Link{engine: e} }

// Connected gives a link its connection's address, and a function that tells the session to look at
// Stored and Fill again. The function is called under the lock, and must not block.
func (l *Link) Connected(address netip.AddrPort, wake func()) { l.address, l.wake = address, wake }

// Opened implements session.Endpoint.
func (l *Link) Opened(now time.Time, remote wire.GUID) error {
	if !l.expect.IsZero() && remote != l.expect {
		return fmt.Errorf("queue manager %s answered there, not %s", remote, l.expect)
	}
	e := l.engine
	e.linkSerial++
	l.serial, l.open, l.opened, l.remote = e.linkSerial, true, now, remote
	e.links[l.serial], e.byRemote[remote] = l, append(e.byRemote[remote], l)
	e.config.Logger.Debug("session opened", "address", l.address.String(), "peer", remote.String())
	if l.dialed == nil {
		e.follow(remote, l.address.Addr())
	}
	for _, reply := range []bool{true, false} {
		if p := e.peers[peerKey{manager: remote, reply: reply}]; p != nil && !p.connected() {
			e.bind(p, l)
		}
	}
	l.prod()
	return nil
}

func (l *Link) prod() {
	l.mayFill.Store(true)
	l.wake()
}

// Stored implements session.Endpoint. It needs no lock.
func (l *Link) Stored() uint64 { return l.stored.Load() }

// MayFill reports whether Fill is worth the lock. It needs none.
func (l *Link) MayFill() bool { return l.mayFill.Load() }

// Deliver implements session.Endpoint.
func (l *Link) Deliver(now time.Time, batch []session.Message) (taken int, err error) {
	return l.DeliverInspected(now, batch, nil)
}

// DeliverInspected is Deliver with a verdict for each message, or nil for a plain one or for all.
func (l *Link) DeliverInspected(now time.Time, batch []session.Message, verdicts []*security.Verdict) (taken int, err error) {
	e, before := l.engine, l.recoverable
	m := parcel{note: note{arrived: now, origin: l.address.Addr()}}
	var answered *wire.GUID // the last source whose way back was set up
	for i := range batch {
		m.UserMessage, m.raw = &batch[i].UserMessage, batch[i].Raw
		if verdicts != nil {
			m.verdict = verdicts[i]
		}
		if source := &m.User.SourceQueueManager; wantsAnswers(&m) && (answered == nil || *answered != *source) {
			if err = l.answer(now, &m); err != nil {
				break
			}
			answered = source
		}
		if err = e.arrive(now, &m); err != nil {
			break
		}
		taken++
		if m.User.Recoverable || m.HasTransaction {
			l.recoverable++
		}
	}
	l.received += uint64(taken)
	// A duplicate waits for a sync too: its original may not have had one yet.
	if count := l.recoverable; count != before {
		e.afterSync(func() {
			l.stored.Store(count)
			l.wake()
		})
	}
	return taken, err
}

func wantsAnswers(m *parcel) bool {
	return m.HasTransaction || m.Properties.Acks != 0 || m.Base.Trace ||
		len(m.User.ResponseQueue.Direct) == 0 && m.User.ResponseQueue.Type != 0
}

// answer makes this link the way back to a message's source, unless a newer one is.
func (l *Link) answer(now time.Time, m *parcel) error {
	e, source := l.engine, m.User.SourceQueueManager
	if source.IsZero() {
		return errors.New("a message asks for answers, and its SourceQueueManager is null")
	}
	if err := e.roomForSender(source); err != nil {
		return err
	}
	p := e.wayBack(source)
	if p.finalAcks != nil && !p.finalAcks.fits(0) {
		return fmt.Errorf("%w: the sender has not taken its FinalAcks", queue.ErrQuota)
	}
	if !p.connected() || p.link.serial <= l.serial {
		e.remember(now, m, l.remote)
		if p.link != l {
			e.bind(p, l)
		}
	}
	return nil
}

// arrive is MS-MQQB 3.1.5.8. After an error the message is not taken, and its sender keeps it.
func (e *Engine) arrive(now time.Time, m *parcel) error {
	if ack, ok := m.TxAck(); ok {
		return e.onTxAck(now, ack)
	}
	if err := e.roomFor(int64(len(m.raw))); err != nil {
		return err
	}
	m.authenticated = m.verdict != nil && m.verdict.Authenticated()
	m.looped = m.User.SourceQueueManager == e.id && m.Properties.MessageClass != packet.ClassNormal
	to := e.destinationOf(m.UserMessage)
	denied := deny(to.box, m)
	if err := checkUndecided(m, denied); err != nil {
		return err
	}
	if m.HasTransaction {
		if next, err := e.inOrder(now, m, to.hash); !next {
			return err
		}
	} else if !denied.denies() && e.repeats(now, m, to) { // a forgery must not use up an id
		e.tally.duplicates++
		return nil
	}
	e.dirty = true
	e.admit(now, to.box, m)
	return nil
}

// Close ends a link, whether or not its session ever opened.
func (l *Link) Close(now time.Time, cause error) {
	e := l.engine
	if cause == nil {
		cause = io.EOF
	}
	routine := errors.Is(cause, session.ErrIdle) || errors.Is(cause, session.ErrExhausted) || errors.Is(cause, context.Canceled)
	text := l.explain(cause)
	news := l.dialed == nil && !errors.Is(cause, io.EOF)
	if l.open {
		l.open = false
		delete(e.links, l.serial)
		if e.byRemote[l.remote] = slices.DeleteFunc(e.byRemote[l.remote], func(other *Link) bool { return other == l }); len(e.byRemote[l.remote]) == 0 {
			delete(e.byRemote, l.remote)
		}
	}
	peers := l.peers
	l.peers = nil
	for _, p := range peers {
		p.link = nil
		if !p.hasWork() {
			e.dropIfUnused(p)
			continue
		}
		// Only our own tries put off the next. A sender that we turn away, being full, comes back as often as we
		// would dial, and the FinalAcks that fill us would never get a session.
		if l.dialed == p {
			p.failures, p.triedAt = p.failures+1, now
		}
		if !routine {
			news = news || p.lastError != text
			p.lastError = text
		}
		e.prod(p)
	}
	if news && !routine {
		e.Warn(now, "session failed", "cause", text)
	}
}

func (l *Link) explain(cause error) string {
	host := l.Target.Host
	if l.dialed == nil {
		host = l.address.Addr().String()
	}
	if l.Target.HTTP {
		return "posting to " + strings.TrimPrefix(host, "direct=") + ": " + cause.Error()
	}
	if errors.Is(cause, io.EOF) {
		return host + " closed the session; it does that when it stops, or when its quota or disk is full"
	}
	return host + ": " + cause.Error()
}
