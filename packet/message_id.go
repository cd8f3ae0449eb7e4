package packet

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

// MessageIDSize is the size of a MessageID on the wire.
const MessageIDSize = 20

// MessageID identifies a message by its sender and an ordinal (MS-MQMQ 2.2.18.1.3).
type MessageID struct {
	Source  wire.GUID
	Ordinal uint32
}

// ParseMessageID reads GUID\ORDINAL, where the ordinal may be signed or unsigned.
func ParseMessageID(s string) (MessageID, error) {
	guid, number, _ := strings.Cut(strings.TrimSpace(s), `\`)
	source, guidErr := wire.ParseGUID(guid)
	ordinal, err := strconv.ParseInt(number, 10, 64)
	if guidErr != nil || err != nil || ordinal < math.MinInt32 || ordinal > math.MaxUint32 {
		return MessageID{}, fmt.Errorf(`%.80q is not a message id such as 557358d1-9150-9595-4997-b6e611ea26c6\2286`, s)
	}
	return MessageID{Source: source, Ordinal: uint32(ordinal)}, nil
}

// IsZero reports whether all 20 bytes are zero.
func (id MessageID) IsZero() bool { return id == MessageID{} }

// String returns the id as .NET prints it, with a signed ordinal.
func (id MessageID) String() string {
	text, _ := id.AppendText(make([]byte, 0, 48))
	return string(text)
}

// AppendText appends what String returns. It never fails.
func (id MessageID) AppendText(dst []byte) ([]byte, error) {
	dst, _ = id.Source.AppendText(dst)
	return strconv.AppendInt(append(dst, '\\'), int64(int32(id.Ordinal)), 10), nil
}

// MarshalText implements encoding.TextMarshaler.
func (id MessageID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *MessageID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseMessageID(string(text))
	return err
}

// Bytes returns the id as it is on the wire.
func (id MessageID) Bytes() [MessageIDSize]byte {
	return [MessageIDSize]byte(id.append(make([]byte, 0, MessageIDSize)))
}

// MessageIDFromBytes is the reverse of [MessageID.Bytes].
func MessageIDFromBytes(b [MessageIDSize]byte) MessageID {
	return MessageID{Source: wire.GUID(b[:]), Ordinal: le.Uint32(b[16:])}
}

func (id *MessageID) decode(r *wire.Reader, name string) {
	if b := r.BytesAs(name, MessageIDSize, wire.KindMessageID); len(b) == MessageIDSize {
		id.Source, id.Ordinal = wire.GUID(b), le.Uint32(b[16:])
	}
}

func (id *MessageID) append(dst []byte) []byte {
	return le.AppendUint32(append(dst, id.Source[:]...), id.Ordinal)
}
