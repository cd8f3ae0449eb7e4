package show

import (
	"bytes"
	"fmt"
	"io"
	"math/bits"
	"strconv"
	"time"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/wire"
)

// Text formats records for people. It is not safe for concurrent use.
type Text struct {
	Color Color
	// Fields adds the tree of fields and the decoded body, and Bytes adds the packet's bytes.
	Fields, Bytes bool
	// Spill, if set, takes the start of a long record, and Append returns only the rest.
	Spill io.Writer

	clock   clock
	address address
	scratch []byte
	// The last destination and source, since most messages repeat them.
	queue      wire.UTF16
	queueText  []byte
	source     wire.GUID
	sourceText []byte
}

// Append appends the lines of a record.
func (t *Text) Append(dst []byte, r *sniff.Record) []byte {
	t.clock.layout, t.address.between = time.TimeOnly, " > "
	dst = append(strconv.AppendInt(dst, r.Frame, 10), ' ')
	dst = append(t.clock.append(dst, r.Time), ' ')
	dst = append(t.address.append(dst, r), ' ')
	dst = append(t.Color.Append(dst, ToneOf(r), string(r.Type)), ' ')
	dst = append(t.AppendSummary(dst, r), '\n')
	if t.Fields {
		dst = t.appendTree(dst, r)
	}
	if t.Bytes {
		dst = t.appendDump(dst, r.Raw)
	}
	return dst
}

// AppendSummary appends what matters most in a record, on one line.
func (t *Text) AppendSummary(dst []byte, r *sniff.Record) []byte {
	switch r.Type {
	case sniff.UserMessage:
		dst = t.appendMessage(dst, r.Message())
	case sniff.SessionAck:
		dst = appendAck(dst, &r.Packet.Ack)
	case sniff.OrderAck:
		dst = appendPlace(append(dst, "up to "...), r.TxAck.TxSequenceID, r.TxAck.TxSequenceNumber)
	case sniff.FinalAck:
		dst = fmt.Appendf(dst, "%s for %s, ", r.TxAck.Class, r.TxAck.MessageID)
		dst = appendPlace(dst, r.TxAck.TxSequenceID, r.TxAck.TxSequenceNumber)
	case sniff.Establish:
		e := &r.Packet.Establish
		if dst = fmt.Appendf(appendRefused(dst, e.Refused), "client %s", e.ClientGUID); !e.ServerGUID.IsZero() {
			dst = fmt.Appendf(dst, ", server %s", e.ServerGUID)
		}
	case sniff.Parameters:
		p := &r.Packet.Parameters
		dst = fmt.Appendf(appendRefused(dst, p.Refused), "window %d, ack timeout %s, recoverable ack timeout %s", p.WindowSize,
			time.Duration(p.AckTimeout)*time.Millisecond, time.Duration(p.RecoverableAckTimeout)*time.Millisecond)
	case sniff.Ping:
		role := "answer"
		if r.IsPingRequest() {
			role = "request"
		}
		dst = fmt.Appendf(appendRefused(dst, r.Ping.Refused), "%s from %s, cookie %d", role, r.Ping.QMGUID, r.Ping.Cookie)
	case sniff.HTTPAnswer:
		if dst = strconv.AppendInt(dst, int64(r.HTTP.Status), 10); r.HTTP.Class.Negative() {
			dst = fmt.Appendf(dst, ", %s", r.HTTP.Class)
		}
	case sniff.Gap:
		dst = append(append(dst, "- "...), r.Gap.String()...)
	case sniff.Malformed:
		dst = terminal.AppendEscaped(append(dst, "- "...), r.Err.Error())
	case sniff.TCP:
		dst = append(dst, eventName(r)...)
	}
	if m := r.Message(); m != nil && m.HasSession {
		dst = appendAck(append(dst, "; "...), &m.Session)
	}
	for _, note := range r.Notes {
		dst = terminal.AppendEscaped(dst, "; "+note.Name+": "+note.Value)
	}
	return dst
}

func eventName(r *sniff.Record) string {
	if r.Event == stream.SYN && r.From == stream.Server {
		return "SYN-ACK"
	}
	return [...]string{stream.SYN: "SYN", stream.FIN: "FIN", stream.RST: "RST", stream.Retransmit: "retransmission", stream.End: "end"}[r.Event]
}

func appendRefused(dst []byte, refused bool) []byte {
	if refused {
		return append(dst, "REFUSED, "...)
	}
	return dst
}

func (t *Text) appendMessage(dst []byte, m *packet.UserMessage) []byte {
	p := &m.Properties
	if t.sourceText == nil || t.source != m.User.SourceQueueManager {
		t.source = m.User.SourceQueueManager
		t.sourceText, _ = t.source.AppendText(t.sourceText[:0])
	}
	dst = strconv.AppendInt(append(append(dst, t.sourceText...), '\\'), int64(int32(m.User.MessageID)), 10)

	if queue := &m.User.DestinationQueue; len(queue.Direct) == 0 || !bytes.Equal(queue.Direct, t.queue) {
		t.queue = append(t.queue[:0], queue.Direct...)
		t.queueText = terminal.AppendEscaped(t.queueText[:0], m.User.DestinationText())
	}
	dst = append(append(dst, " to "...), t.queueText...)
	if len(p.Label) > 0 {
		t.scratch = p.Label.AppendUTF8(t.scratch[:0])
		dst = append(terminal.AppendEscaped(append(dst, ` "`...), string(t.scratch)), '"')
	}
	dst = append(append(dst, ", "...), sniff.Delivery(m).String()...)
	if m.HasTransaction {
		dst = appendPlace(append(dst, ' '), m.Transaction.TxSequenceID, m.Transaction.TxSequenceNumber)
	}
	dst = append(strconv.AppendInt(append(dst, ", "...), int64(len(p.MessageBody)), 10), " bytes"...)
	if p.MessageClass != packet.ClassNormal {
		dst = fmt.Appendf(dst, ", %s for %s", p.MessageClass, p.CorrelationID)
	}
	if m.Signed() {
		dst = append(dst, ", signed"...)
	}
	if m.Security.Encrypted {
		dst = append(dst, ", encrypted"...)
	}
	return dst
}

func appendPlace(dst []byte, sequence uint64, number uint32) []byte {
	dst = strconv.AppendUint(append(dst, '#'), uint64(number), 10)
	return strconv.AppendUint(append(dst, " of sequence 0x"...), sequence, 16)
}

func appendAck(dst []byte, h *packet.SessionHeader) []byte {
	dst = strconv.AppendUint(append(dst, "received "...), uint64(h.AckSequenceNumber), 10)
	if base, flags := h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags; base != 0 || flags != 0 {
		run := bits.TrailingZeros32(^(flags >> 1))
		dst = strconv.AppendUint(append(dst, ", stored "...), uint64(base+uint16(run)), 10)
		if flags>>1>>run != 0 {
			dst = fmt.Appendf(dst, " and later ones (base %d, flags %#x)", base, flags)
		}
	}
	dst = strconv.AppendUint(append(dst, ", sent "...), uint64(h.UserMsgSequenceNumber), 10)
	return strconv.AppendUint(append(dst, ", window "...), uint64(h.WindowSize), 10)
}
