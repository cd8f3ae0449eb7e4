package api

import (
	"bytes"
	"errors"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// One search goes this far, and then tells the client where to go on.
const (
	searchTime     = time.Second
	searchMessages = 200_000
	maxMatches     = 1000
	maxMatchBytes  = 8 << 20
	maxSearchText  = 1024
)

func (s *Server) search(c *call) error {
	p, found, err := s.find(c)
	if err != nil {
		return err
	}
	return c.writeMessages(p, found)
}

func (s *Server) find(c *call) (page, []queue.Stored, error) {
	p := page{Next: c.query.number("after", 0, 0, 1<<64-1)}
	want, text := c.query.count("max", 100, maxMatches), c.query.Get("text")
	if text == "" || len(text) > maxSearchText {
		c.query.fail("text", "1 to 1024 bytes long")
	}
	if c.query.err != nil {
		return p, nil, c.query.err
	}
	packets := new(packetBuffer)
	defer packets.free()

	var found []queue.Stored
	var m message.Message
	needle, began, size := bytes.ToLower([]byte(text)), time.Now(), 0
	for {
		read := queue.Read{Max: 1024, NoWait: true, Seek: queue.After, LookupID: p.Next, Buffer: packets.room}
		stored, err := s.Manager.PeekStored(c.request.Context(), c.queue, read)
		if errors.Is(err, queue.ErrNoMessage) {
			return page{Scanned: p.Scanned, Done: true}, found, nil
		}
		if err != nil {
			return p, nil, err
		}
		for _, one := range stored {
			if err := one.Decode(&m); err != nil {
				return p, nil, err
			}
			if matches(&m, needle) {
				one.Packet = bytes.Clone(one.Packet)
				found, size = append(found, one), size+len(one.Packet)
			}
			p.Next, p.Scanned = one.LookupID, p.Scanned+1
			if len(found) == want || size >= maxMatchBytes || p.Scanned == searchMessages || time.Since(began) > searchTime {
				return p, found, nil
			}
		}
	}
}

// matches looks for lower-case text in a message's ids, label, extension and body, both raw and decoded.
func matches(m *message.Message, needle []byte) bool {
	has := func(text []byte) bool { return bytes.Contains(bytes.ToLower(text), needle) }
	if has(m.Body) || has([]byte(m.Label)) || has(m.Extension) || has([]byte(m.ID.String())) ||
		!m.CorrelationID.IsZero() && has([]byte(m.CorrelationID.String())) {
		return true
	}
	decoded, err := body.Decode(m.BodyType, m.Body)
	return err == nil && decoded.Format != body.Text && has([]byte(decoded.Text))
}
