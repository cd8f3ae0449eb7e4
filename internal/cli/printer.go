package cli

import (
	"encoding/json"
	"io"
	"sort"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// printer writes a batch of messages in one system call.
type printer struct {
	json, decode      bool
	terminal, newline bool

	out     []byte
	ends    []int // of each message in out
	packet  packet.UserMessage
	message message.Message
}

// write returns how many messages were written whole.
func (p *printer) write(w io.Writer, stored []queue.Stored) (int, error) {
	p.out, p.ends = p.out[:0], p.ends[:0]
	for i := range stored {
		if err := p.append(&stored[i]); err != nil {
			return 0, err
		}
		p.ends = append(p.ends, len(p.out))
	}
	n, err := w.Write(p.out)
	if err != nil && n == 0 {
		return 0, err
	}
	return sort.SearchInts(p.ends, n+1), err
}

func (p *printer) append(s *queue.Stored) error {
	if p.json {
		if err := s.Decode(&p.message); err != nil {
			return err
		}
		if p.out = p.message.AppendJSON(p.out); p.decode {
			p.out = appendDecoded(p.out, &p.message)
		}
		p.out = append(p.out, '\n')
		return nil
	}
	if err := p.packet.Decode(s.Packet, nil); err != nil {
		return err
	}
	content := p.packet.Properties.MessageBody
	if (p.decode || p.terminal) && !p.packet.Sealed() {
		if decoded, err := body.Decode(p.packet.Properties.BodyType, content); err == nil && decoded.Format != body.Bytes {
			content = []byte(decoded.Text)
		}
	}
	if p.terminal {
		p.out = appendLines(p.out, string(content))
	} else {
		p.out = append(p.out, content...)
	}
	if p.newline {
		p.out = append(p.out, '\n')
	}
	return nil
}

// decodedFields are an api.Content under the names that --decode adds to a message's JSON.
type decodedFields struct {
	Decoded     body.Decoded `json:"decoded"`
	Headers     body.Headers `json:"decoded_headers,omitzero"`
	DecodeError string       `json:"decode_error,omitempty"`
}

// appendDecoded adds to the object that dst ends with.
func appendDecoded(dst []byte, m *message.Message) []byte {
	text, _ := json.Marshal(decodedFields(api.ContentOf(m))) // strings always encode
	return append(append(dst[:len(dst)-1], ','), text[1:]...)
}
