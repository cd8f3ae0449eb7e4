package session

import (
	"errors"
	"fmt"
	"io"
)

// Why a session ends. Test with errors.Is, since most come with details. A session may also end with an
// error of its Endpoint, its connection or its context.
var (
	// ErrRefused is a handshake that either side turned down. The text names both GUIDs.
	ErrRefused = errors.New("session refused")
	// ErrIdle is the normal end of a session that carries no messages.
	ErrIdle = errors.New("session idle")
	// ErrExhausted is the normal end of a session that has sent all that 16 bits can count, and has had it
	// all released. Open another at once.
	ErrExhausted = errors.New("session has sent its 65,535 messages")
	// ErrPeerClosed is the normal end of a session that the peer closed between packets. It wraps io.EOF.
	ErrPeerClosed = fmt.Errorf("the peer closed the session (%w)", io.EOF)
	// ErrClosed is the end of a session that this side closed.
	ErrClosed = errors.New("session closed")
	// ErrHandshakeTimeout is a handshake that took longer than Config.HandshakeTimeout.
	ErrHandshakeTimeout = errors.New("handshake timed out")
	// ErrAckTimeout is a peer that did not acknowledge a message, or did not report it stored, in time.
	ErrAckTimeout = errors.New("acknowledgment timed out")
	// ErrStalled is a peer that stopped or trickled in the middle of a packet, or stopped reading.
	ErrStalled = errors.New("the peer stalled")
	// ErrCounts is a SessionHeader that disagrees with the messages that passed (MS-MQQB 3.1.5.5.5).
	ErrCounts = errors.New("message counts disagree")
	// ErrMalformed is a packet that cannot be parsed. It comes with the decoder's error, which has the field
	// and the offset.
	ErrMalformed = errors.New("malformed packet")
	// ErrUnexpected is a well-formed packet at the wrong point of a session.
	ErrUnexpected = errors.New("unexpected packet")
	// ErrBudget is a large packet for which the Budget has no room. Its sender keeps it and tries again.
	ErrBudget = errors.New("no room in the budget for incoming packets")
)

var errLeftMessages = errors.New("the endpoint left messages and gave no reason")
