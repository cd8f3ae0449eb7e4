package qm

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

const (
	// maxRefusing bounds the connections past MaxSessions that still get a proper refusal.
	maxRefusing = 100
	acceptPause = 50 * time.Millisecond
)

var (
	errNotAllowed      = errors.New("the address is not in the allow list (--allow)")
	errTooManySessions = errors.New("too many sessions are open")
)

// beginServing makes Close wait for a call of m.sessions.Done, and has the directory brought up to date.
func (m *Manager) beginServing() error {
	return m.locked(func(time.Time) error {
		if m.network.Err() != nil {
			return queue.ErrClosed
		}
		m.sessions.Add(1)
		if !m.options.answersOnly {
			signal(m.publishNow)
		}
		return nil
	})
}

// Serve accepts sessions on the listener until ctx ends or the Manager closes. It then closes the
// listener, ends those sessions cleanly and returns nil.
func (m *Manager) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	if err := m.beginServing(); err != nil {
		return err
	}
	defer m.sessions.Done()

	var accepted sync.WaitGroup
	defer accepted.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.network, cancel)()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			accepted.Go(func() { m.accept(ctx, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of file descriptors, most likely
			m.turnAway(netip.AddrPort{}, err)
			time.Sleep(acceptPause)
		}
	}
}

func (m *Manager) accept(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	address := remoteAddress(conn)
	if !m.Allows(address.Addr()) {
		m.turnAway(address, errNotAllowed)
		return
	}
	m.mu.Lock()
	m.incoming++
	excess := m.incoming - m.options.MaxSessions
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.incoming--
	}()
	if excess > 0 {
		m.turnAway(address, errTooManySessions)
	}
	if excess <= maxRefusing {
		m.runSession(ctx, conn, m.engine.NewLink(), session.Acceptor, session.Config{Window: m.options.Window, Refuse: excess > 0})
	}
}

func (m *Manager) turnAway(address netip.AddrPort, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.engine.Warn(time.Now(), "connection refused", "from", address.String(), "cause", cause.Error())
}

func remoteAddress(conn net.Conn) netip.AddrPort {
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // the zero address is allowed nowhere
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

func (m *Manager) runSession(ctx context.Context, conn net.Conn, link *engine.Link, role session.Role, config session.Config) {
	config.ID, config.Budget = m.ID(), m.budget
	if m.leased != nil {
		conn = leasedConn{conn, m}
	}
	c := session.NewConn(conn, role, config, &endpoint{m, link})
	m.mu.Lock()
	link.Connected(remoteAddress(conn), c.Wake)
	m.mu.Unlock()
	m.closeLink(link, c.Run(ctx))
}

func (m *Manager) closeLink(link *engine.Link, cause error) {
	_ = m.locked(func(now time.Time) error { // a stopped Manager has no use for its links
		link.Close(now, cause)
		return nil
	})
}

// endpoint is an engine.Link behind the Manager's lock.
type endpoint struct {
	*Manager
	link *engine.Link
}

func (e *endpoint) Opened(_ time.Time, peer wire.GUID) error {
	return e.locked(func(now time.Time) error { return e.link.Opened(now, peer) })
}

func (e *endpoint) Deliver(_ time.Time, batch []session.Message) (int, error) {
	e.findReplyQueuesOf(e.network, batch)
	verdicts, err := e.inspect(e.network, batch)
	if err != nil {
		return 0, err
	}
	return e.deliverInTurn(batch, func(now time.Time) (int, error) { return e.link.DeliverInspected(now, batch, verdicts) })
}

func (e *endpoint) Stored() uint64 { return e.link.Stored() }

func (e *endpoint) Fill(_ time.Time, out *session.Outbox) {
	if !e.link.MayFill() {
		return
	}
	_ = e.locked(func(now time.Time) error { // a stopped Manager sends nothing
		e.link.Fill(now, out)
		return nil
	})
}

func (e *endpoint) Released(_ time.Time, tags []session.Tag) {
	_ = e.locked(func(now time.Time) error { // what stays queued is sent again, and dropped as a duplicate
		e.link.Released(now, tags)
		return nil
	})
}
