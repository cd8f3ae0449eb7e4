package session

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/msmq/msmq/packet"
)

// postedSize is how much Post lets wait for the window before it blocks.
const postedSize = 256 << 10

// posts are a Session's outgoing messages, numbered from 0 as they were posted.
type posts struct {
	queued  []byte // encoded, for Fill to take over when it has used up sending
	sending []byte
	next    int // offset in sending

	posted, sent uint64
	released     uint64              // all below this are
	early        map[uint64]struct{} // released ahead of an earlier one
	ordinal      uint32              // the last that we gave a message
}

// NewMessage returns a recoverable message of the default priority and with no time limits, for a format name
// such as `DIRECT=TCP:10.0.0.5\private$\orders`. The body is not copied.
func NewMessage(destination string, body []byte) (*packet.UserMessage, error) {
	name, err := packet.ParseFormatName(destination)
	if err != nil {
		return nil, err
	}
	m := &packet.UserMessage{
		Base: packet.BaseHeader{Priority: packet.DefaultPriority, TimeToReachQueue: packet.Forever},
		User: packet.UserHeader{TimeToBeReceived: packet.Forever, Recoverable: true},
	}
	m.Properties.MessageBody = body
	if err := m.User.SetDestination(name); err != nil {
		return nil, err
	}
	return m, nil
}

// Send is Post and then Flush. After an error from the wait, ctx's included, the messages may still arrive.
func (s *Session) Send(ctx context.Context, messages ...*packet.UserMessage) error {
	if err := s.Post(ctx, messages...); err != nil {
		return err
	}
	return s.Flush(ctx)
}

// Post queues copies of the messages and returns without waiting for the peer, unless 256 KiB are queued
// already. If it fails it has queued none of them.
//
// A copy with no SentTime gets the time. One with no SourceQueueManager gets the Session's GUID and a new
// ordinal. That needs a Config with a zero ID: peers drop an id that they have seen, and only the caller
// knows which ordinals its own GUID has used.
func (s *Session) Post(ctx context.Context, messages ...*packet.UserMessage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.wait(ctx, func() bool { return len(s.posts.queued) < postedSize || s.ended() }); err != nil {
		return err
	}
	if s.ended() {
		return s.err
	}
	queued, now := s.posts.queued, time.Now()
	for _, original := range messages {
		m := *original
		err := s.stamp(&m.User, now)
		if err == nil {
			queued, err = m.AppendBinary(queued)
		}
		if err != nil {
			return err
		}
	}
	// Fill goes on by itself while anything is queued, so only the first message needs to wake it.
	if len(s.posts.queued) == 0 {
		s.link.conn.Wake()
		s.changed.Broadcast()
	}
	s.posts.queued = queued
	s.posts.posted += uint64(len(messages))
	return nil
}

func (s *Session) stamp(h *packet.UserHeader, now time.Time) error {
	if h.SentTime == 0 {
		h.SentTime = uint32(now.Unix())
	}
	switch {
	case !h.SourceQueueManager.IsZero():
	case !s.freshID:
		return errors.New("the session has its own Config.ID, so each message needs a SourceQueueManager and an unused MessageID")
	case s.posts.ordinal == math.MaxUint32:
		return errors.New("the session has used every 32-bit ordinal: open another")
	default:
		s.posts.ordinal++
		h.SourceQueueManager, h.MessageID = s.config.ID, s.posts.ordinal
	}
	return nil
}

// Flush waits until the peer has released all that was posted before the call: acknowledged if express,
// reported stored if recoverable. That does not prove that a message entered its queue, since a queue manager
// also acknowledges what it refuses.
func (s *Session) Flush(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	posted := s.posts.posted
	err := s.wait(ctx, func() bool { return s.posts.released >= posted || s.ended() })
	if err == nil {
		err = s.err
	}
	return s.unreleased(posted, err)
}

// unreleased returns an error with cause unless the first count messages are released.
func (s *Session) unreleased(count uint64, cause error) error {
	if s.posts.released >= count {
		return nil
	}
	return fmt.Errorf("the last %d of %d messages may not have arrived: %w", count-s.posts.released, count, cause)
}

// Released returns how many of the messages posted, from the first, the peer has released.
func (s *Session) Released() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts.released
}

func (l *link) Fill(_ time.Time, out *Outbox) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &l.posts
	for ; p.sent < p.posted && out.Room() > 0; p.sent++ {
		if p.next == len(p.sending) {
			p.sending, p.queued, p.next = p.queued, p.sending[:0], 0
			l.changed.Broadcast()
		}
		size, _ := packet.Length(p.sending[p.next:])
		out.Add(p.sending[p.next:p.next+size], Tag{Message: p.sent})
		p.next += size
	}
}

func (l *link) Released(_ time.Time, tags []Tag) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &l.posts
	for _, tag := range tags {
		if tag.Message != p.released {
			if p.early == nil {
				p.early = map[uint64]struct{}{}
			}
			p.early[tag.Message] = struct{}{}
			continue
		}
		for next := true; next; _, next = p.early[p.released] {
			delete(p.early, p.released)
			p.released++
		}
	}
	l.changed.Broadcast()
}
