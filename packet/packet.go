package packet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/msmq/msmq/wire"
)

const (
	// MaxSize is the largest PacketSize. A trailing SessionHeader is not counted.
	MaxSize = 4 << 20
	// MaxLabel is the longest label, in UTF-16 units.
	MaxLabel = 249
	// Forever is the TimeToReachQueue or TimeToBeReceived that sets no limit.
	Forever = 0xFFFFFFFF
	// Port is the TCP port of sessions.
	Port = 1801
	// PingPort is the UDP port of pings.
	PingPort = 3527
)

// Errors of encoding, for errors.Is.
var (
	ErrTooLarge     = errors.New("message too large")
	ErrLabelTooLong = errors.New("label too long")
)

var le = binary.LittleEndian

// Kind says which packet a [Packet] holds. OrderAcks and FinalAcks are user messages: see [UserMessage.TxAck].
type Kind uint8

// The first three have the values of InternalHeader.Flags.PT.
const (
	KindSessionAck Kind = iota + 1
	KindEstablish
	KindParameters
	KindUserMessage
)

var kindNames = map[uint64]string{
	uint64(KindSessionAck):  "session_ack",
	uint64(KindEstablish):   "establish_connection",
	uint64(KindParameters):  "connection_parameters",
	uint64(KindUserMessage): "user_message",
}

func (k Kind) String() string { return nameOf(kindNames, uint64(k)) }

// Packet is any packet of a TCP session. Only the field that Kind names has a meaning.
type Packet struct {
	Kind       Kind
	Establish  EstablishConnection
	Parameters ConnectionParameters
	Ack        SessionHeader
	Message    UserMessage
}

// Length returns how many bytes the packet that starts with prefix takes on the wire, a trailing SessionHeader
// included. It needs the first [BaseHeaderSize] bytes. With fewer the error is wire.ErrTruncated, unless they
// already show that this is no packet.
func Length(prefix []byte) (int, error) {
	r := wire.NewReader(prefix, nil)
	var base BaseHeader
	flags, size := base.decode(r)
	if err := r.Err(); err != nil {
		return 0, err
	}
	// A SessionAck counts its SessionHeader in PacketSize, and a user message does not.
	if flags&(baseInternal|baseSession) == baseSession {
		size += SessionHeaderSize
	}
	return size, nil
}

// Decode overwrites p with the packet at the start of b, and ignores what follows it. The observer may be nil.
// The error is wire.ErrTruncated only if b is shorter than the packet.
func (p *Packet) Decode(b []byte, observer wire.Observer) error {
	*p = Packet{}
	r := wire.NewReader(b, observer)
	var base BaseHeader
	flags, size := base.decode(r)
	switch {
	case r.Err() != nil:
	case flags&baseInternal != 0:
		p.decodeInternal(r)
	default:
		p.Kind, p.Message.Base = KindUserMessage, base
		p.Message.decodeAfterBase(r, flags, size)
	}
	return r.Err()
}

// AppendBinary appends the packet that Kind names.
func (p *Packet) AppendBinary(dst []byte) ([]byte, error) {
	switch p.Kind {
	case KindSessionAck:
		return p.Ack.AppendBinary(dst)
	case KindEstablish:
		return p.Establish.AppendBinary(dst)
	case KindParameters:
		return p.Parameters.AppendBinary(dst)
	case KindUserMessage:
		return p.Message.AppendBinary(dst)
	}
	return dst, fmt.Errorf("cannot encode a packet of kind %d", p.Kind)
}

// bit returns mask if set, else 0.
func bit[T ~uint8 | ~uint16 | ~uint32](set bool, mask T) T {
	if set {
		return mask
	}
	return 0
}

func nameOf(names map[uint64]string, value uint64) string {
	if name, ok := names[value]; ok {
		return name
	}
	return fmt.Sprintf("0x%04x", value)
}

// expect16 reads a field that has one legal value.
func expect16(r *wire.Reader, name string, want uint16) {
	if got := r.Uint16As(name, wire.Hex); got != want {
		r.Reject(name, 2, uint32(got), fmt.Sprintf("must be %#x", want))
	}
}

func appendTerminated(dst []byte, text wire.UTF16) []byte { return append(append(dst, text...), 0, 0) }
