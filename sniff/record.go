// Package sniff finds MSMQ traffic in captured frames and decodes it into records.
//
// The packages below it each do one job: capture reads frames, stream reassembles TCP, show prints records,
// track follows sessions and messages, and stats, diagnose and report draw conclusions from that.
//
// Time is always the capture's clock. Memory does not grow with the capture.
package sniff

import (
	"fmt"
	"net/netip"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

// Type says what a Record holds.
type Type string

// The types of record. All but TCP are names in mqsniff's output.
const (
	Ping        Type = "ping"
	Establish   Type = "establish_connection"
	Parameters  Type = "connection_parameters"
	SessionAck  Type = "session_ack"
	UserMessage Type = "user_message"
	OrderAck    Type = "order_ack"
	FinalAck    Type = "final_ack"
	HTTPAnswer  Type = "http_answer"
	Gap         Type = "gap"
	Malformed   Type = "malformed"
	// TCP is an event on a connection that carries MSMQ or is meant to.
	TCP Type = "tcp"
)

// Record is a packet, a gap or a TCP event. The record and all that it points to, apart from Conn, are valid only
// during the call that passes it.
type Record struct {
	Type Type
	// Stamp is that of the frame with the packet's last byte.
	capture.Stamp
	Src, Dst netip.AddrPort
	// Conn is nil for a ping.
	Conn *stream.Conn
	From stream.Side

	// Raw is the packet's bytes, or what there is of a malformed one.
	Raw    []byte
	Packet *packet.Packet // of any whole packet but a ping
	TxAck  packet.TxAck   // of an OrderAck or FinalAck
	Ping   packet.Ping
	Event  stream.Event
	Gap    GapInfo
	Err    error // why the packet is malformed
	// HTTP is set for SRMP. Raw is then the HTTP request, or the head of the answer.
	HTTP *Exchange

	// Notes are what annotators have added.
	Notes []Note
}

// Message returns the message of a UserMessage, OrderAck or FinalAck, and otherwise nil.
func (r *Record) Message() *packet.UserMessage {
	if r.Packet == nil || r.Packet.Kind != packet.KindUserMessage {
		return nil
	}
	return &r.Packet.Message
}

// SessionHeader returns the acknowledgment of a SessionAck or the one behind a message, and otherwise nil.
func (r *Record) SessionHeader() *packet.SessionHeader {
	if r.Type == SessionAck {
		return &r.Packet.Ack
	}
	if m := r.Message(); m != nil && m.HasSession {
		return &m.Session
	}
	return nil
}

// IsPingRequest tells a ping from its answer, which look alike.
func (r *Record) IsPingRequest() bool { return r.Type == Ping && r.Dst.Port() == packet.PingPort }

// Delivery returns a message's delivery mode.
func Delivery(m *packet.UserMessage) message.Delivery {
	switch {
	case m.HasTransaction:
		return message.Transactional
	case m.User.Recoverable:
		return message.Recoverable
	}
	return message.Express
}

// GapInfo describes a part of a stream that cannot be decoded.
type GapInfo struct {
	Cause GapCause
	// Bytes is how many were lost, or for the other causes, how many were captured in vain.
	Bytes int
}

func (g GapInfo) String() string {
	return fmt.Sprintf(map[GapCause]string{
		Lost:       "the capture lacks %d bytes",
		LateStart:  "the capture starts inside a packet; skipped %d bytes",
		Unfinished: "the stream ends %d bytes into a packet",
		NoRoom:     "gave up a packet after %d bytes: too many large packets were incomplete at once",
	}[g.Cause], g.Bytes)
}

// GapCause says why there is a gap.
type GapCause string

// The causes of a gap.
const (
	Lost       GapCause = "lost"         // the capture lacks bytes that were sent
	LateStart  GapCause = "late_start"   // the capture starts inside a packet
	Unfinished GapCause = "unfinished"   // the stream or the capture ends inside a packet
	NoRoom     GapCause = "memory_limit" // too many large packets were incomplete at once
)

// Note is a fact about a record that its bytes alone do not give. It is shown in every form of output.
type Note struct{ Name, Value string }

// Annotator adds to a record, before any filter or output sees it. It may append to Notes, and may replace
// slices of the Packet, such as a body with its plain text.
type Annotator func(*Record)
