package session

import (
	"fmt"
	"io"
	"time"

	"github.com/msmq/msmq/wire"
)

// state is the SessionState of MS-MQQB 3.1.1.3.1.
type state uint8

const (
	waitingEC  state = iota // an acceptor, for the EstablishConnection request
	waitingCP               // an acceptor, for the ConnectionParameters request
	waitingECR              // an initiator, for the EstablishConnection response
	waitingCPR              // an initiator, for the ConnectionParameters response
	open
	closing // takes and sends no more messages, and acknowledges those it took
	closed
)

// awaited names the packet that a handshake state waits for.
func (s state) awaited() string {
	if s == waitingEC || s == waitingECR {
		return "EstablishConnection"
	}
	return "ConnectionParameters"
}

// Machine is one side of a session, without I/O. It is not safe for concurrent use. Its driver repeats:
//
//   - write what Output returns, until it returns nothing;
//   - if Done, close the connection;
//   - else read into Buffer and call Received, or call Expire at the Deadline, or wait for the Endpoint
//     to have more stored or more to send.
//
// A driver that abandons a Machine calls Close, which gives its share of the Budget back.
type Machine struct {
	config   Config
	endpoint Endpoint
	pacer    pacer // the endpoint, if it is one

	state          state
	err            error
	started        time.Time
	stateDeadline  time.Time // the end of the handshake's time, or of closing's
	gaveUpOnStored bool
	opened         bool
	peer           wire.GUID
	handshake      []byte // not yet output
	ackWait        time.Duration

	in  input
	got receipts

	out          ledger
	outbox       Outbox
	lastMessage  time.Time
	trimLedgerAt time.Time
}

// NewInitiator returns the side that opened the connection. Its first Output is the request.
func NewInitiator(now time.Time, config Config, endpoint Endpoint) *Machine {
	m := NewAcceptor(now, config, endpoint)
	m.requestSession(now)
	return m
}

// NewAcceptor returns the side that accepted the connection.
func NewAcceptor(now time.Time, config Config, endpoint Endpoint) *Machine {
	config = config.withDefaults()
	m := &Machine{
		config:        config,
		endpoint:      endpoint,
		started:       now,
		stateDeadline: now.Add(config.HandshakeTimeout),
		in:            newInput(config.Budget),
	}
	m.pacer, _ = endpoint.(pacer)
	return m
}

// Err returns why the session is ending, or nil while it lives.
func (m *Machine) Err() error { return m.err }

// Done reports that the session has ended and that Output has returned its last byte.
func (m *Machine) Done() bool { return m.state == closed }

// Close starts to end the session, for a reason that Err will return (nil means [ErrClosed]). It takes no
// more input and sends no more messages. Output still acknowledges what was taken, and waits up to a second
// for it to be stored. Only the first reason counts.
func (m *Machine) Close(now time.Time, reason error) {
	if m.err != nil {
		return
	}
	if reason == nil {
		reason = ErrClosed
	}
	m.err, m.state, m.stateDeadline = reason, closing, now.Add(closeTimeout)
	m.in.release()
}

// ReceivedEOF closes the session because the peer has closed its side of the connection.
func (m *Machine) ReceivedEOF(now time.Time) {
	switch {
	case m.in.have > 0:
		m.Close(now, fmt.Errorf("the peer closed the session after %d bytes of a packet: %w", m.in.have, io.ErrUnexpectedEOF))
	case m.state < open:
		m.Close(now, fmt.Errorf("%w before its %s", ErrPeerClosed, m.state.awaited()))
	default:
		m.Close(now, ErrPeerClosed)
	}
}
