package show

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
)

// JSON formats records as one object a line. It is not safe for concurrent use.
type JSON struct {
	// Content adds the decoded body and headers, and Bytes adds the packet's bytes.
	Content, Bytes bool
	// Spill, if set, takes the start of a long record, and Append returns only the rest.
	Spill io.Writer

	clock   clock
	address address
	message message.Message
}

// Append appends the line of a record.
func (j *JSON) Append(dst []byte, r *sniff.Record) []byte {
	j.clock.layout, j.address.between = "2006-01-02T15:04:05", `","dst":"`
	dst = append(append(dst, `{"type":"`...), r.Type...)
	dst = strconv.AppendInt(append(dst, `","frame":`...), r.Frame, 10)
	dst = j.clock.append(append(dst, `,"time":"`...), r.Time)
	dst = append(j.address.append(append(dst, `Z","src":"`...), r), '"')
	dst = j.appendParticulars(dst, r)
	if h := r.SessionHeader(); h != nil {
		dst = appendSessionHeader(dst, h)
	}
	for _, note := range r.Notes {
		dst = appendField(dst, note.Name, note.Value)
	}
	if j.Bytes && len(r.Raw) > 0 {
		dst = append(base64.StdEncoding.AppendEncode(append(spill(j.Spill, dst), `,"raw_base64":"`...), r.Raw), '"')
	}
	return append(dst, "}\n"...)
}

func (j *JSON) appendParticulars(dst []byte, r *sniff.Record) []byte {
	switch r.Type {
	case sniff.UserMessage:
		j.message.FromPacket(r.Message())
		dst = j.message.AppendJSON(append(dst, `,"message":`...))
		if j.Content {
			dst = j.appendContent(dst, sniff.ContentOf(r.Message()))
		}
	case sniff.OrderAck, sniff.FinalAck:
		a := &r.TxAck
		dst = fmt.Appendf(dst, `,"class":"%s","sequence_id":"%d","sequence_number":%d`, a.Class, a.TxSequenceID, a.TxSequenceNumber)
		if r.Type == sniff.FinalAck {
			dst = appendField(dst, "message_id", a.MessageID)
		}
	case sniff.Establish:
		e := &r.Packet.Establish
		dst = fmt.Appendf(dst, `,"client_id":"%s","server_id":"%s","refused":%t`, e.ClientGUID, e.ServerGUID, e.Refused)
	case sniff.Parameters:
		p := &r.Packet.Parameters
		dst = fmt.Appendf(dst, `,"window":%d,"ack_timeout_ms":%d,"recoverable_ack_timeout_ms":%d,"refused":%t`,
			p.WindowSize, p.AckTimeout, p.RecoverableAckTimeout, p.Refused)
	case sniff.Ping:
		dst = fmt.Appendf(dst, `,"request":%t,"qm_id":"%s","cookie":%d,"refused":%t`, r.IsPingRequest(), r.Ping.QMGUID, r.Ping.Cookie, r.Ping.Refused)
	case sniff.HTTPAnswer:
		if dst = appendField(dst, "status", r.HTTP.Status); r.HTTP.Class.Negative() {
			dst = appendField(dst, "class", r.HTTP.Class)
		}
	case sniff.Gap:
		dst = fmt.Appendf(dst, `,"cause":"%s","bytes":%d`, r.Gap.Cause, r.Gap.Bytes)
	case sniff.Malformed:
		dst = appendField(dst, "error", r.Err.Error())
	case sniff.TCP:
		dst = appendField(dst, "event", eventName(r))
	}
	return dst
}

func appendSessionHeader(dst []byte, h *packet.SessionHeader) []byte {
	return fmt.Appendf(dst, `,"ack":{"received":%d,"stored_base":%d,"stored_flags":%d,"sent":%d,"sent_recoverable":%d,"window":%d}`,
		h.AckSequenceNumber, h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags, h.UserMsgSequenceNumber, h.RecoverableMsgSeqNumber, h.WindowSize)
}

func (j *JSON) appendContent(dst []byte, c sniff.Content) []byte {
	if c.Body.Format != body.Bytes {
		dst = j.appendDecoded(dst, c.Body)
	}
	if c.Headers.Kind != "" {
		dst = appendField(dst, "headers", c.Headers)
	}
	if c.Err != nil {
		dst = appendField(dst, "unreadable", c.Err.Error())
	}
	return dst
}

// appendDecoded adds the text to the object in pieces.
func (j *JSON) appendDecoded(dst []byte, decoded body.Decoded) []byte {
	text := decoded.Text
	if len(text) <= spillSize {
		return appendField(dst, "decoded", decoded)
	}
	decoded.Text = ""
	dst = appendField(dst, "decoded", decoded)
	dst = append(dst[:len(dst)-1], `,"text":"`...)
	var quoted []byte
	for piece := range pieces(text) {
		quoted = AppendJSON(quoted[:0], piece)
		dst = append(spill(j.Spill, dst), quoted[1:len(quoted)-1]...)
	}
	return append(dst, `"}`...)
}

func appendField[T any](dst []byte, name string, value T) []byte {
	return AppendJSON(append(AppendJSON(append(dst, ','), name), ':'), value)
}

// AppendJSON appends a value as JSON that is safe to print on a terminal, which encoding/json's is not: it lets C1
// controls through. A value that cannot be encoded, such as a time past the year 9999, becomes null.
func AppendJSON[T any](dst []byte, value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		return append(dst, "null"...)
	}
	for _, r := range string(encoded) {
		if !terminal.Unsafe(r) {
			dst = append(dst, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}
