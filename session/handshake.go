package session

import (
	"cmp"
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
)

// largestHandshakePacket is well above an EstablishConnection, and keeps a stranger to the smallest buffer.
const largestHandshakePacket = 1024

// requestSession is MS-MQQB 3.1.5.2.3.
func (m *Machine) requestSession(now time.Time) {
	m.handshake, _ = packet.EstablishConnection{
		ClientGUID: m.config.ID, ServerGUID: m.config.Server, TimeStamp: uint32(now.UnixMilli()), NoPing: true, ServerOS: true,
	}.AppendBinary(m.handshake)
	m.state = waitingECR
}

func (m *Machine) shakeHands(now time.Time, p *packet.Packet) error {
	switch {
	case m.state == waitingEC && p.Kind == packet.KindEstablish:
		return m.answerRequest(p.Establish)
	case m.state == waitingECR && p.Kind == packet.KindEstablish:
		return m.offerParameters(now, p.Establish)
	case (m.state == waitingCP || m.state == waitingCPR) && p.Kind == packet.KindParameters:
		return m.agree(now, p.Parameters)
	}
	return fmt.Errorf("%w: %v in place of %s", ErrUnexpected, p.Kind, m.state.awaited())
}

// answerRequest is 3.1.5.3.1.
func (m *Machine) answerRequest(request packet.EstablishConnection) (err error) {
	m.peer = request.ClientGUID
	if !request.ServerGUID.IsZero() && request.ServerGUID != m.config.ID {
		err = fmt.Errorf("%w: %v asked for queue manager %v, and this is %v", ErrRefused, m.peer, request.ServerGUID, m.config.ID)
	} else if m.config.Refuse {
		err = fmt.Errorf("%w: %v takes no more sessions, and %v asked for one", ErrRefused, m.config.ID, m.peer)
	}
	m.handshake, _ = packet.EstablishConnection{
		Refused: err != nil, ClientGUID: m.peer, ServerGUID: m.config.ID,
		TimeStamp: request.TimeStamp, NoPing: request.NoPing, ServerOS: true,
	}.AppendBinary(m.handshake)
	m.state = waitingCP
	return err
}

// offerParameters is 3.1.5.3.2.
func (m *Machine) offerParameters(now time.Time, answer packet.EstablishConnection) error {
	m.peer = answer.ServerGUID
	switch wanted := m.config.Server; {
	case !wanted.IsZero() && m.peer != wanted:
		return fmt.Errorf("%w: we asked for queue manager %v, and %v answered", ErrRefused, wanted, m.peer)
	case answer.Refused:
		return m.refusedByPeer()
	case answer.ClientGUID != m.config.ID:
		return fmt.Errorf("%w: %v answered %v, and this is %v", ErrRefused, m.peer, answer.ClientGUID, m.config.ID)
	}
	roundTrip := now.Sub(m.started)
	m.handshake, _ = packet.ConnectionParameters{
		RecoverableAckTimeout: uint32(min(max(8*roundTrip, minRecoverableAckTimeout), maxAckTimeout).Milliseconds()),
		AckTimeout:            uint32(min(max(m.config.patience()/ackWaitFactor, minAckTimeout), maxAckTimeout).Milliseconds()),
		WindowSize:            m.config.Window,
	}.AppendBinary(m.handshake)
	m.state = waitingCPR
	return nil
}

func (m *Machine) refusedByPeer() error {
	return fmt.Errorf("%w: queue manager %v turned %v down, perhaps at its session limit", ErrRefused, m.peer, m.config.ID)
}

// agree is 3.1.5.4.
func (m *Machine) agree(now time.Time, theirs packet.ConnectionParameters) error {
	if theirs.Refused {
		return m.refusedByPeer()
	}
	if err := m.endpoint.Opened(now, m.peer); err != nil {
		return err
	}
	if m.state == waitingCP {
		ours := theirs
		ours.WindowSize = m.config.Window
		m.handshake, _ = ours.AppendBinary(m.handshake)
	}
	// The peer may hold its acknowledgments back for as long as these timeouts allow.
	agreed := time.Duration(max(theirs.AckTimeout, theirs.RecoverableAckTimeout)) * time.Millisecond
	m.ackWait = cmp.Or(m.config.AckTimeout, ackWaitFactor*min(max(agreed, minAckTimeout), maxAckTimeout))
	m.out.setWindow(theirs.WindowSize)
	m.state, m.opened, m.lastMessage = open, true, now
	return nil
}
