package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Session sends messages to one peer and receives messages from it. It is safe for concurrent use.
//
// It is the transport alone. It keeps nothing on disk, removes no duplicates, and does not keep the sequences
// of transactional messages: package qm does those.
type Session struct {
	config  Config
	freshID bool // we made config.ID, so no ordinal has been used under it
	stop    context.CancelCauseFunc
	stopped chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	link    *link // the current connection, or the last
	peer    wire.GUID
	err     error // why there is no connection
	dormant bool  // in spite of err, the next message opens another

	posts posts
	inbox inbox
}

// link is the Endpoint of one connection of a Session. The Session's lock guards it.
type link struct {
	*Session
	ctx    context.Context
	conn   *Conn
	opened bool

	received, stored uint64
	unconfirmed      []*confirmation // in order of arrival
}

// Dial opens a session with the queue manager at address. The port defaults to 1801, and a zero config.ID is
// replaced by a random one. ctx bounds only the opening.
//
// The Session connects again when it has sent all that one connection can count, and when there is a message
// to send after a connection closed with nothing outstanding. Any other failure ends it.
func Dial(ctx context.Context, address string, config Config) (*Session, error) {
	address = withPort(address, packet.Port)
	dial := func(ctx context.Context) (net.Conn, error) {
		dialer := net.Dialer{Timeout: config.withDefaults().HandshakeTimeout}
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	return start(ctx, conn, Initiator, config, dial)
}

// Accept answers the handshake on a connection from a listener, and owns conn from then on. A zero config.ID
// is replaced by a random one. ctx bounds only the handshake, which a slow peer can draw out, so call Accept
// in the connection's own goroutine.
func Accept(ctx context.Context, conn net.Conn, config Config) (*Session, error) {
	return start(ctx, conn, Acceptor, config, nil)
}

type dialFunc func(context.Context) (net.Conn, error)

func start(ctx context.Context, conn net.Conn, role Role, config Config, redial dialFunc) (*Session, error) {
	s := &Session{config: config, freshID: config.ID.IsZero(), stopped: make(chan struct{})}
	if s.freshID {
		s.config.ID = wire.NewGUID()
	}
	s.changed.L = &s.mu
	life, stop := context.WithCancelCause(context.Background())
	s.stop = stop
	first := s.newLink(life, conn, role)
	go s.run(life, first, redial)

	s.mu.Lock()
	err := s.wait(ctx, func() bool { return first.opened || s.err != nil })
	if err == nil && !first.opened {
		err = s.err
	}
	s.mu.Unlock()
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open a session with %v: %w", conn.RemoteAddr(), err)
	}
	return s, nil
}

func (s *Session) newLink(ctx context.Context, conn net.Conn, role Role) *link {
	l := &link{Session: s, ctx: ctx}
	l.conn = NewConn(conn, role, s.config, l)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link = l
	return l
}

func (s *Session) run(ctx context.Context, l *link, redial dialFunc) {
	defer close(s.stopped)
	err := l.conn.Run(ctx)
	for redial != nil && l.opened && s.awaitRedial(ctx, err) {
		var conn net.Conn
		if conn, err = redial(ctx); err != nil {
			break
		}
		l = s.newLink(ctx, conn, Initiator)
		err = l.conn.Run(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err, s.dormant = err, false
	s.changed.Broadcast()
}

// awaitRedial reports whether to connect again after a connection ended with err, and waits until it is time.
func (s *Session) awaitRedial(ctx context.Context, err error) bool {
	if errors.Is(err, ErrExhausted) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	normal := errors.Is(err, ErrIdle) || errors.Is(err, ErrPeerClosed)
	if !normal || s.posts.released < s.posts.sent {
		return false
	}
	s.err, s.dormant = err, true
	s.changed.Broadcast()
	if s.wait(ctx, func() bool { return s.posts.sent < s.posts.posted }) != nil {
		return false
	}
	s.err, s.dormant = nil, false
	return true
}

// wait returns when ready, or with the cause when ctx ends first. The caller holds the lock.
func (s *Session) wait(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed.Broadcast()
	})()
	for !ready() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.changed.Wait()
	}
	return nil
}

// ended reports that no connection will come again.
func (s *Session) ended() bool { return s.err != nil && !s.dormant }

// ID returns the GUID that this side goes by.
func (s *Session) ID() wire.GUID { return s.config.ID }

// Peer returns the GUID of the other queue manager.
func (s *Session) Peer() wire.GUID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peer
}

// Close acknowledges what was received and confirmed, and closes the connection. It does not wait for posted
// messages, as Flush does: if the peer has not released them all, the error says how many may be lost.
func (s *Session) Close() error {
	s.stop(ErrClosed)
	<-s.stopped
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreleased(s.posts.posted, s.err)
}

func (l *link) Opened(_ time.Time, peer wire.GUID) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.opened, l.peer = true, peer
	l.changed.Broadcast()
	return nil
}
