package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

var seekParameters = map[queue.Seek]string{queue.At: "at", queue.After: "after", queue.Before: "before"}

// selection is a read and how long it may wait.
type selection struct {
	queue.Read
	wait time.Duration
}

func (c *call) selection() (selection, error) {
	q := &c.query
	s := selection{wait: q.duration("wait", 0, 0, MaxWait), Read: queue.Read{
		Max: q.count("max", 1, queue.MaxRead), MaxBytes: q.count("max_bytes", queue.DefaultReadBytes, queue.MaxReadBytes),
		ID: q.messageID("id"), CorrelationID: q.messageID("correlation_id"),
	}}
	s.NoWait = s.wait == 0
	if q.flag("last") {
		s.Seek = queue.Last
	}
	for seek, name := range seekParameters {
		if !q.Has(name) {
			continue
		}
		if s.Seek != queue.First {
			return s, errInvalid.because("give only one of last, at, after and before")
		}
		s.Seek, s.LookupID = seek, q.number(name, 0, 0, 1<<64-1)
	}
	if s.Max > 1 && c.accepts(mediaRaw) {
		return s, errInvalid.because("an answer of type %s holds one body, so max must be 1", mediaRaw)
	}
	return s, q.err
}

// query is the reverse of call.selection.
func (s selection) query() url.Values {
	q := url.Values{"max": {strconv.Itoa(max(s.Max, 1))}, "wait": {s.wait.String()}}
	if s.MaxBytes > 0 {
		q.Set("max_bytes", strconv.Itoa(s.MaxBytes))
	}
	if s.Seek == queue.Last {
		q.Set("last", "true")
	} else if name, ok := seekParameters[s.Seek]; ok {
		q.Set(name, strconv.FormatUint(s.LookupID, 10))
	}
	if !s.ID.IsZero() {
		q.Set("id", s.ID.String())
	}
	if !s.CorrelationID.IsZero() {
		q.Set("correlation_id", s.CorrelationID.String())
	}
	return q
}

// packetBuffer takes memory only once a read has found messages, so that waiting costs none.
type packetBuffer struct{ taken *bytes.Buffer }

func (b *packetBuffer) room(size int) []byte {
	if b.taken == nil {
		b.taken = newBuffer()
	}
	b.taken.Grow(size)
	return b.taken.AvailableBuffer()
}

func (b *packetBuffer) free() {
	if b.taken != nil {
		freeBuffer(b.taken)
	}
}

// poll runs a read of the path's queue. If no message comes in time, its result is zero with no error.
func poll[T any](s *Server, c *call, sel selection, packets *packetBuffer, read func(context.Context, string, queue.Read) (T, error)) (none T, err error) {
	sel.Buffer = packets.room
	timeout := sel.wait
	if sel.NoWait {
		timeout = MaxWait // for the disk alone
	}
	ctx, cancel := c.within(timeout)
	defer cancel()
	if !sel.NoWait {
		cancelOn(ctx, s.stopping, cancel)
	}
	result, err := read(ctx, c.queue, sel.Read)
	if errors.Is(err, context.DeadlineExceeded) && !sel.NoWait { // a very short wait may end before the first look
		sel.NoWait = true
		return poll(s, c, sel, packets, read)
	}
	switch {
	case errors.Is(err, queue.ErrNoMessage):
		return none, nil
	case errors.Is(err, context.Canceled):
		return none, stopping()
	}
	return result, err
}

// page is the JSON answer to a read, but for its messages.
type page struct {
	Lease   string    `json:"lease,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Next is the lookup id to go on from.
	Next    uint64 `json:"next,omitempty,string"`
	Scanned int    `json:"scanned,omitempty"`
	Done    bool   `json:"done,omitempty"`
}

func (s *Server) peek(c *call) error {
	sel, err := c.selection()
	if err != nil {
		return err
	}
	packets := new(packetBuffer)
	defer packets.free()
	stored, err := poll(s, c, sel, packets, s.Manager.PeekStored)
	if err != nil {
		return err
	}
	var p page
	if len(stored) > 0 {
		p.Next = stored[len(stored)-1].LookupID
	}
	return c.writeMessages(p, stored)
}

func (s *Server) receive(c *call) error {
	term := DefaultLease
	if c.attachment != nil {
		term = 0
	}
	term = c.query.duration("lease", term, time.Millisecond, MaxLease)
	sel, err := c.selection()
	if err == nil {
		err = s.leases.checkRoom()
	}
	if err != nil {
		return err
	}
	packets := new(packetBuffer)
	defer packets.free()
	lease, err := poll(s, c, sel, packets, s.Manager.Receive)
	if err != nil {
		return err
	}
	if lease == nil {
		return c.writeMessages(page{}, nil)
	}
	return s.handOut(c, lease, term)
}

func (s *Server) handOut(c *call, lease *qm.Lease, term time.Duration) error {
	stored := lease.Stored
	terms, err := s.leases.add(c, lease, term)
	if err != nil {
		return err
	}
	c.Header().Set(headerLease, terms.Lease)
	err = c.writeMessages(page{Lease: terms.Lease, Expires: terms.Expires}, stored)
	for i := range stored {
		stored[i].Packet = nil // the buffer goes on to another request
	}
	if err != nil || c.writeFailed {
		if h, err := s.leases.take(c, terms.Lease); err == nil {
			h.Release()
		}
	}
	return err
}

// writeMessages answers in the form that the client accepts.
func (c *call) writeMessages(p page, stored []queue.Stored) (err error) {
	if len(stored) == 0 && (c.accepts(mediaBatch) || c.accepts(mediaRaw)) {
		return c.done(nil)
	}
	if c.accepts(mediaBatch) {
		c.writeHeader(http.StatusOK, mediaBatch, storedSize(stored))
		c.writeFailed = writeStored(c, stored) != nil
		return nil
	}
	buffer := newBuffer()
	defer freeBuffer(buffer)
	out, media := buffer.AvailableBuffer(), mediaJSON
	switch {
	case c.accepts(mediaRaw):
		var m message.Message
		media, err = mediaRaw, stored[0].Decode(&m)
		out = append(out, m.Body...)
		describe(c.Header(), &m)
	default:
		out, err = appendPage(out, p, stored)
	}
	*buffer = *bytes.NewBuffer(out)
	if err == nil {
		c.write(http.StatusOK, media, out)
	}
	return err
}

func (c *call) writeHeader(status int, media string, size int) {
	c.Header().Set("Content-Type", media)
	c.Header().Set("Content-Length", strconv.Itoa(size))
	c.WriteHeader(status)
}

func (c *call) write(status int, media string, content []byte) {
	c.writeHeader(status, media, len(content))
	_, err := c.Write(content)
	c.writeFailed = err != nil
}

func appendPage(dst []byte, p page, stored []queue.Stored) ([]byte, error) {
	head, err := json.Marshal(p)
	if err != nil {
		return dst, err
	}
	if dst = append(dst, head[:len(head)-1]...); p != (page{}) {
		dst = append(dst, ',')
	}
	dst = append(dst, `"messages":[`...)
	var m message.Message
	for i := range stored {
		if err := stored[i].Decode(&m); err != nil {
			return dst, err
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = m.AppendJSON(dst)
	}
	return append(dst, "]}\n"...), nil
}

// describe puts the main properties of a raw body in headers. Text from the sender is percent-encoded.
func describe(h http.Header, m *message.Message) {
	h.Set("Msmq-Id", m.ID.String())
	h.Set("Msmq-Lookup-Id", strconv.FormatUint(m.LookupID, 10))
	h.Set("Msmq-Class", m.Class.String())
	h.Set("Msmq-Body-Type", strconv.FormatUint(uint64(m.BodyType), 10))
	h.Set("Msmq-Label", url.PathEscape(m.Label))
	if !m.CorrelationID.IsZero() {
		h.Set("Msmq-Correlation-Id", m.CorrelationID.String())
	}
}
