package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
)

const maxKey = 255

// Wait is how far a send follows its messages. Empty is as far as the queue or outgoing queue here.
type Wait string

// The things to wait for.
const (
	WaitTransferred Wait = "transferred" // the remote queue manager's SessionAck or OrderAck
	WaitQueued           = Wait(qm.Queued)
	WaitReceived         = Wait(qm.Received)
)

// Valid reports whether w is empty or one of the constants.
func (w Wait) Valid() bool { return w == "" || w == WaitTransferred || w.confirms() }

func (w Wait) confirms() bool { return w == WaitQueued || w == WaitReceived }

type sent struct {
	IDs []packet.MessageID `json:"ids"`
}

var messageLists = sync.Pool{New: func() any { return new([]message.Message) }}

func (s *Server) sendMessages(c *call) error {
	content, err := c.body(MaxBody)
	if err != nil {
		return err
	}
	defer freeBuffer(content)
	parse := parseOutbound
	if c.request.Header.Get("Content-Type") != mediaBatch {
		bodies := newBuffer()
		defer freeBuffer(bodies)
		bodies.Grow(content.Len() * 3 / 4)
		parse = (&JSONReader{Bodies: bodies.AvailableBuffer()}).readAll
	}
	list := messageLists.Get().(*[]message.Message)
	messages, err := parse((*list)[:0], content.Bytes())
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		return errInvalid.because("the request holds no message")
	}
	defer func() {
		clear(messages)
		*list = messages
		messageLists.Put(list)
	}()
	if c.query.flag("import") {
		for i := range messages {
			messages[i] = Resendable(messages[i])
		}
	}
	return s.send(c, messages)
}

var rawProperties = []string{
	"format", "delivery", "label", "priority", "body_type", "app_specific", "correlation_id", "response_queue",
	"admin_queue", "ack", "journal", "dead_letter", "time_to_reach_queue", "time_to_be_received", "sign", "sign_as", "encrypted",
}

func (s *Server) sendRaw(c *call) error {
	const longest = math.MaxInt32 * time.Second
	q := &c.query
	m := message.Message{
		Label: q.Get("label"), Priority: message.PriorityOf(int(q.number("priority", 3, 0, packet.MaxPriority))),
		AppSpecific: uint32(q.number("app_specific", 0, 0, math.MaxUint32)), CorrelationID: q.messageID("correlation_id"),
		ResponseQueue: q.Get("response_queue"), AdminQueue: q.Get("admin_queue"),
		Journal: q.flag("journal"), DeadLetter: q.flag("dead_letter"),
		Sign: q.flag("sign"), SignAs: q.Get("sign_as"), Encrypted: q.flag("encrypted"),
		TimeToReachQueue: q.duration("time_to_reach_queue", 0, 0, longest), TimeToBeReceived: q.duration("time_to_be_received", 0, 0, longest),
	}
	if q.Has("delivery") && m.Delivery.UnmarshalText([]byte(q.Get("delivery"))) != nil {
		q.fail("delivery", "recoverable, express or transactional")
	}
	if m.Ack.UnmarshalText([]byte(q.Get("ack"))) != nil {
		q.fail("ack", "levels such as full-reach-queue or full-receive")
	}
	content, err := c.body(packet.MaxSize)
	if err != nil {
		return err
	}
	defer freeBuffer(content)
	if m.BodyType, m.Body, err = body.Encode(cmp.Or(q.Get("format"), "raw"), content.Bytes()); err != nil {
		return errInvalid.because("%v", err)
	}
	m.BodyType = uint32(q.number("body_type", uint64(m.BodyType), 0, math.MaxUint32))
	return s.send(c, []message.Message{m})
}

func (s *Server) send(c *call, messages []message.Message) error {
	wait, timeout := Wait(c.query.Get("wait")), c.query.duration("timeout", DefaultTimeout, time.Millisecond, MaxTimeout)
	if !wait.Valid() {
		c.query.fail("wait", "transferred, queued or received")
	}
	key, err := c.key()
	work := qm.Submission{Sends: []qm.Send{{Destination: c.queue, Messages: messages, Key: key}}, Wait: wait != "" || s.Command && !s.Offline}
	if err := cmp.Or(c.query.err, err, c.grant.permitSends(work.Sends)); err != nil {
		return err
	}
	if wait.confirms() && key != "" {
		return errInvalid.because("an idempotency key cannot go with wait=%s: a retry would miss the first try's acknowledgments", wait)
	}

	defer s.beginSend()()
	ctx, cancel := c.within(timeout)
	defer cancel()
	var ids []packet.MessageID
	switch {
	case wait.confirms():
		ids, err = s.Manager.Confirm(ctx, c.queue, qm.Milestone(wait), messages...)
	case work.Wait:
		ids, err = s.Manager.Submit(ctx, work)
	default: // a sync is not given up on, since that would leave the outcome open
		ids, err = s.Manager.Submit(context.WithoutCancel(ctx), work)
	}
	return c.writeIDs(ids, err)
}

func (c *call) writeIDs(ids []packet.MessageID, err error) error {
	if err != nil {
		p := problemOf(err)
		if p.Transfer != nil || p.Confirmation != nil {
			p.IDs = ids
		}
		return p
	}
	if c.accepts(mediaBatch) {
		c.write(http.StatusCreated, mediaBatch, appendIDs(make([]byte, 0, len(ids)*packet.MessageIDSize), ids))
		return nil
	}
	return reply(c, http.StatusCreated, sent{orEmpty(ids)}, nil)
}

// key returns the request's idempotency key. Each token has keys of its own.
func (c *call) key() (string, error) {
	key := strings.Trim(c.request.Header.Get(headerKey), `"`)
	if len(key) > maxKey {
		return "", errInvalid.because("the idempotency key has %d bytes, and the limit is %d", len(key), maxKey)
	}
	if key == "" {
		return "", nil
	}
	return c.grant.Name + "/" + key, nil
}

// permitSends checks admin queues too, since an acknowledgment puts a message there.
func (g Grant) permitSends(sends []qm.Send) error {
	if len(g.Queues) == 0 {
		return nil
	}
	for _, send := range sends {
		if err := g.permit(use, send.Destination); err != nil {
			return err
		}
		checked := ""
		for i := range send.Messages {
			if admin := send.Messages[i].AdminQueue; admin != checked {
				if err := g.permit(use, admin); err != nil {
					return err
				}
				checked = admin
			}
		}
	}
	return nil
}
