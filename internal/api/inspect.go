package api

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const (
	maxPreview     = 200      // characters
	maxPreviewBody = 64 << 10 // a larger body is not decoded for a preview, since decoding can expand it
)

// summary is a message's line in a list. It is no message, so that nobody can send it for one.
type summary struct {
	LookupID    uint64           `json:"lookup_id,string"`
	ID          packet.MessageID `json:"id"`
	Class       packet.Class     `json:"class"`
	Reason      string           `json:"reason,omitempty"`
	Priority    int              `json:"priority"`
	Label       string           `json:"label,omitempty"`
	Destination string           `json:"destination,omitempty"`
	Arrived     time.Time        `json:"arrived_time"`
	Encrypted   bool             `json:"encrypted,omitempty"`
	Size        int              `json:"size"`
	Preview     string           `json:"preview,omitempty"`
}

type summaryPage struct {
	page
	Summaries []summary `json:"summaries"`
}

// inspection is a message with all that can be said about it.
type inspection struct {
	Message message.Message `json:"message"`
	Size    int             `json:"size"`
	Reason  string          `json:"reason,omitempty"`
	Home    string          `json:"home"`
	Content
}

// Content is a message's decoded body and headers.
type Content struct {
	Decoded     body.Decoded `json:"decoded"`
	Headers     body.Headers `json:"headers,omitzero"`
	DecodeError string       `json:"decode_error,omitempty"`
}

// ContentOf leaves a body that is still encrypted as bytes.
func ContentOf(m *message.Message) Content {
	content := Content{Decoded: body.Decoded{Format: body.Bytes}}
	var bodyErr, headersErr error
	if !m.Sealed {
		content.Decoded, bodyErr = body.Decode(m.BodyType, m.Body)
	}
	content.Headers, headersErr = body.DecodeHeaders(m.Extension)
	if err := errors.Join(bodyErr, headersErr); err != nil {
		content.DecodeError = err.Error()
	}
	return content
}

func (s *Server) summarize(c *call) error {
	read := s.peekPage
	if c.query.Has("text") {
		if c.query.Has("before") || c.query.Has("last") {
			return errInvalid.because("a search goes forward, and takes neither before nor last")
		}
		read = s.find
	}
	p, stored, err := read(c)
	if err != nil {
		return err
	}
	answer := summaryPage{p, make([]summary, len(stored))}
	var m message.Message
	for i := range stored {
		if err := stored[i].Decode(&m); err != nil {
			return err
		}
		answer.Summaries[i] = summary{
			LookupID: m.LookupID, ID: m.ID, Class: m.Class, Reason: reasonOf(&m), Priority: m.Priority.Level(), Label: m.Label,
			Destination: m.Destination, Arrived: m.ArrivedTime.UTC(), Encrypted: m.Encrypted, Size: len(m.Body), Preview: previewOf(&m),
		}
	}
	return reply(c, http.StatusOK, answer, nil)
}

// peekPage also looks at one message more, to tell whether the page is the last in its direction.
func (s *Server) peekPage(c *call) (page, []queue.Stored, error) {
	sel, err := c.selection()
	if err != nil {
		return page{}, nil, err
	}
	sel.Max, sel.MaxBytes = c.query.count("max", 100, maxMatches), maxMatchBytes
	if c.query.err != nil {
		return page{}, nil, c.query.err
	}
	stored, err := s.Manager.PeekStored(c.request.Context(), c.queue, sel.Read)
	var p page
	if err == nil {
		p.Next = stored[len(stored)-1].LookupID
		beyond := queue.Read{NoWait: true, Seek: queue.After, LookupID: p.Next}
		if slices.Contains([]queue.Seek{queue.Last, queue.Before}, sel.Seek) {
			beyond.Seek = queue.Before
		}
		_, err = s.Manager.PeekStored(c.request.Context(), c.queue, beyond)
	}
	if p.Done = errors.Is(err, queue.ErrNoMessage); p.Done || len(stored) > 0 { // a damaged message is the next page's error
		err = nil
	}
	return p, stored, err
}

func reasonOf(m *message.Message) string {
	if m.Class == packet.ClassNormal {
		return ""
	}
	return m.Class.Explain()
}

func previewOf(m *message.Message) string {
	text, _ := m.Text()
	if len(m.Body) <= maxPreviewBody && !m.Sealed {
		if decoded, err := body.Decode(m.BodyType, m.Body); err == nil {
			text = decoded.Text
		}
	}
	if prolog, rest, ok := strings.Cut(text, "?>"); ok && strings.HasPrefix(prolog, "<?xml") {
		text = rest
	}
	return fmt.Sprintf("%.*s", maxPreview, strings.Join(strings.Fields(fmt.Sprintf("%.*s", 8*maxPreview, text)), " "))
}

// named returns the read for the path's {lookup}.
func (c *call) named() (queue.Read, error) {
	id, err := strconv.ParseUint(c.request.PathValue("lookup"), 10, 64)
	if err != nil {
		return queue.Read{}, errInvalid.because("%.40q is not a lookup id", c.request.PathValue("lookup"))
	}
	return queue.Read{Seek: queue.At, LookupID: id}, nil
}

func (c *call) explainMissing(err error) error {
	if errors.Is(err, queue.ErrNoMessage) {
		return errNoMessage.because("the message has left %s, or a receiver holds it", c.queue)
	}
	return err
}

func (s *Server) peekNamed(c *call) (stored queue.Stored, m message.Message, err error) {
	read, err := c.named()
	if err != nil {
		return stored, m, err
	}
	found, err := s.Manager.PeekStored(c.request.Context(), c.queue, read)
	if err != nil {
		return stored, m, c.explainMissing(err)
	}
	err = found[0].Decode(&m)
	return found[0], m, err
}

func (s *Server) inspect(c *call) error {
	_, m, err := s.peekNamed(c)
	if err != nil {
		return err
	}
	source, err := s.Manager.Queue(c.queue)
	answer := inspection{Message: m, Size: len(m.Body), Reason: reasonOf(&m), Content: ContentOf(&m)}
	if answer.Home, _, _ = strings.Cut(source.Name, ";"); source.System {
		answer.Home = originalDestination(&m)
	}
	return reply(c, http.StatusOK, answer, err)
}
