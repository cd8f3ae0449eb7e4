package packet

import "github.com/msmq/msmq/wire"

// SessionHeaderSize is the size of a SessionHeader.
const SessionHeaderSize = 16

// SessionHeader acknowledges messages (MS-MQMQ 2.2.20.4), in a SessionAck or behind a user message.
type SessionHeader struct {
	AckSequenceNumber          uint16 // messages received
	RecoverableMsgAckSeqNumber uint16 // the recoverable message that bit 0 of the flags stands for
	RecoverableMsgAckFlags     uint32 // a bit for each recoverable message stored
	UserMsgSequenceNumber      uint16 // messages sent
	RecoverableMsgSeqNumber    uint16 // recoverable messages sent
	WindowSize                 uint16
}

func (h *SessionHeader) decode(r *wire.Reader) {
	outer := r.Enter("SessionHeader")
	h.AckSequenceNumber = r.Uint16("AckSequenceNumber")
	h.RecoverableMsgAckSeqNumber = r.Uint16("RecoverableMsgAckSeqNumber")
	h.RecoverableMsgAckFlags = r.Uint32As("RecoverableMsgAckFlags", wire.Hex)
	h.UserMsgSequenceNumber = r.Uint16("UserMsgSequenceNumber")
	h.RecoverableMsgSeqNumber = r.Uint16("RecoverableMsgSeqNumber")
	h.WindowSize = r.Uint16("WindowSize")
	r.Skip("Reserved", 2)
	r.Leave(outer)
}

func (h SessionHeader) append(dst []byte) []byte {
	dst = le.AppendUint16(dst, h.AckSequenceNumber)
	dst = le.AppendUint16(dst, h.RecoverableMsgAckSeqNumber)
	dst = le.AppendUint32(dst, h.RecoverableMsgAckFlags)
	dst = le.AppendUint16(dst, h.UserMsgSequenceNumber)
	dst = le.AppendUint16(dst, h.RecoverableMsgSeqNumber)
	return append(le.AppendUint16(dst, h.WindowSize), 0, 0)
}

// AppendBinary appends a whole SessionAck packet (MS-MQQB 2.2.6). It never fails.
func (h SessionHeader) AppendBinary(dst []byte) ([]byte, error) {
	return h.append(appendInternal(dst, KindSessionAck, false, SessionHeaderSize)), nil
}
