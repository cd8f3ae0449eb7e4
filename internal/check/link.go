package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

const drainTimeout = 2 * time.Second

var (
	errForeign = errors.New("a message came that is not for the check")
	errTimeout = errors.New("nothing came in time")
)

// link is one session, in either direction. It is a session.Endpoint.
type link struct {
	run      *run
	conn     *tapped
	dialedUs bool
	wake     func()
	hangUp   func()

	open                bool
	peer                wire.GUID
	ended               error
	waiting             []*probe
	recoverable, stored uint64
}

func (r *run) sessionConfig() session.Config {
	return session.Config{ID: r.report.ID, HandshakeTimeout: r.Timeout}
}

func (r *run) startSession(ctx context.Context, conn *tapped, role session.Role) *link {
	l := &link{run: r, conn: conn, dialedUs: role == session.Acceptor}
	c := session.NewConn(conn, role, r.sessionConfig(), l)
	ctx, l.hangUp = context.WithCancel(ctx)
	l.wake = c.Wake
	r.update(func() { r.links = append(r.links, l) })
	r.workers.Go(func() {
		defer l.hangUp()
		err := c.Run(ctx)
		r.update(func() {
			l.ended = err
			r.links = slices.DeleteFunc(r.links, func(other *link) bool { return other == l })
		})
	})
	return l
}

// shakeHands makes conn the session that probes go out on.
func (r *run) shakeHands(ctx context.Context, conn *tapped) error {
	l := r.startSession(ctx, conn, session.Initiator)
	r.link = l
	r.await(ctx, func() bool { return l.open || l.ended != nil })
	return view(r, func() error {
		if l.open {
			return nil
		}
		return cmp.Or(l.ended, session.ErrHandshakeTimeout)
	})
}

// closeSessions ends every session that is open now, in both directions.
func (r *run) closeSessions(ctx context.Context) {
	links := view(r, func() []*link { return slices.Clone(r.links) })
	for _, l := range links {
		l.hangUp()
	}
	r.await(ctx, func() bool { return !slices.ContainsFunc(links, func(l *link) bool { return l.ended == nil }) })
}

// drain gives the answers that are still owed a moment to come. The destination would otherwise keep
// trying to deliver them to a queue manager that is gone.
func (r *run) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	r.await(ctx, func() bool {
		return every(r.probes[r.drained:], func(p *probe) bool {
			owedFinalAck := p.HasTransaction && !p.arrived() && len(p.answers) == len(p.acknowledgments())
			owedAck := r.calledBack && p.Properties.Acks != 0 && !p.acknowledged()
			return !p.released || !owedFinalAck && !owedAck
		})
	})
	r.drained = len(r.probes)
}

// reconnect starts afresh, with counts of zero.
func (r *run) reconnect(ctx context.Context) error {
	r.drain(ctx)
	r.closeSessions(ctx)
	conn, err := r.dial(ctx, r.From, r.to)
	if err != nil {
		return err
	}
	return r.shakeHands(ctx, conn)
}

// transmit sends probes, and waits until the destination has taken them over.
func (r *run) transmit(ctx context.Context, probes ...*probe) error {
	l := r.link
	r.update(func() { l.waiting = append(l.waiting, probes...) })
	l.wake()
	released := func() bool { return every(probes, func(p *probe) bool { return p.released }) }
	r.await(ctx, func() bool { return released() || l.ended != nil })
	return view(r, func() error {
		if released() {
			return nil
		}
		return cmp.Or(l.ended, fmt.Errorf("%w (%v)", errTimeout, r.Timeout))
	})
}

// send makes one probe and transmits it.
func (r *run) send(ctx context.Context, purpose string, delivery message.Delivery, alterations ...alteration) (*probe, error) {
	p, err := r.newProbe(purpose, delivery, alterations...)
	if err != nil {
		return nil, err
	}
	return p, r.transmit(ctx, p)
}

func every(probes []*probe, holds func(*probe) bool) bool {
	return !slices.ContainsFunc(probes, func(p *probe) bool { return !holds(p) })
}

func (l *link) Opened(_ time.Time, peer wire.GUID) error {
	l.run.update(func() { l.open, l.peer = true, peer })
	return nil
}

// Deliver stops at a message for a real queue manager on this host. Unacknowledged, it stays with its sender.
func (l *link) Deliver(_ time.Time, batch []session.Message) (taken int, err error) {
	l.run.update(func() {
		for ; taken < len(batch); taken++ {
			m := &batch[taken].UserMessage
			if !answersAProbe(m) {
				l.run.foreign, err = true, errForeign
				return
			}
			l.run.take(m, l.dialedUs)
			if m.User.Recoverable || m.HasTransaction {
				l.recoverable++
			}
		}
	})
	return taken, err
}

func (l *link) Stored() uint64 {
	return view(l.run, func() uint64 {
		if !l.run.holdStored {
			l.stored = l.recoverable
		}
		return l.stored
	})
}

func (l *link) Fill(_ time.Time, out *session.Outbox) {
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	for ; len(l.waiting) > 0 && out.Room() > 0; l.waiting = l.waiting[1:] {
		out.Add(l.waiting[0].raw, session.Tag{Message: uint64(l.waiting[0].User.MessageID)})
	}
}

func (l *link) Released(_ time.Time, tags []session.Tag) {
	l.run.update(func() {
		for _, tag := range tags {
			l.run.probes[tag.Message-1].released = true
		}
	})
}
