package session

import (
	"context"
	"slices"
	"time"
	"unsafe"
)

// inboxSize is how much may wait for Receive before reading stops. The window usually stops the peer first.
const inboxSize = 16 << 20

// inbox holds what has come and has not been received. None of it is acknowledged.
type inbox struct {
	deliveries []*Delivery
	size       int
	messages   int
}

// Delivery is some messages that arrived together. The caller owns them.
type Delivery struct {
	Messages []Message

	link         *link
	size         int
	confirmation *confirmation
}

// confirmation stands for the recoverable messages of one Delivery.
type confirmation struct {
	count  uint64
	stored bool
}

// Receive returns the next messages and acknowledges their receipt, so the sender forgets the express ones.
// It keeps the recoverable ones until [Delivery.Stored]. A program that does not receive holds the sender back:
// 16 MiB may wait for it, or up to Config.Window messages while it has posted some that are not yet released.
//
// Once the connection has ended and all that came is received, Receive returns the reason. That is
// [ErrPeerClosed] or [ErrIdle] in the normal course.
func (s *Session) Receive(ctx context.Context) (*Delivery, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := &s.inbox
	if err := s.wait(ctx, func() bool { return len(in.deliveries) > 0 || s.err != nil }); err != nil {
		return nil, err
	}
	if len(in.deliveries) == 0 {
		return nil, s.err
	}
	d := in.deliveries[0]
	in.deliveries[0], in.deliveries = nil, in.deliveries[1:]
	in.size, in.messages = in.size-d.size, in.messages-len(d.Messages)
	d.link.received += uint64(len(d.Messages))
	d.link.conn.Wake()
	s.changed.Broadcast()
	return d, nil
}

// Stored tells the sender that the recoverable messages of d are safe, and that it may forget them. Call it
// once they would survive a crash. Reports go out in order, so this one waits for the deliveries before it.
// If the connection ends first, the sender sends the messages again.
func (d *Delivery) Stored() {
	l := d.link
	l.mu.Lock()
	defer l.mu.Unlock()
	d.confirmation.stored = true
	for len(l.unconfirmed) > 0 && l.unconfirmed[0].stored {
		l.stored += l.unconfirmed[0].count
		l.unconfirmed = l.unconfirmed[1:]
		l.conn.Wake()
	}
}

func (l *link) Deliver(_ time.Time, batch []Message) (int, error) {
	d := l.copyBatch(batch)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.wait(l.ctx, func() bool { return l.hasRoomFor(len(batch)) }); err != nil {
		return 0, err
	}
	l.inbox.deliveries = append(l.inbox.deliveries, d)
	l.inbox.size, l.inbox.messages = l.inbox.size+d.size, l.inbox.messages+len(batch)
	if d.confirmation.count > 0 {
		l.unconfirmed = append(l.unconfirmed, d.confirmation)
	}
	l.changed.Broadcast()
	return len(batch), nil
}

// hasRoomFor lets the inbox grow to a whole window while posted messages are unreleased. Their acknowledgments
// are behind that window in the stream, and a program that waits for them is not receiving.
func (s *Session) hasRoomFor(messages int) bool {
	return s.inbox.size < inboxSize ||
		s.posts.released < s.posts.posted && s.inbox.messages+messages <= int(s.config.withDefaults().Window)
}

func (l *link) copyBatch(batch []Message) *Delivery {
	d := &Delivery{Messages: make([]Message, len(batch)), link: l, confirmation: new(confirmation)}
	for i := range batch {
		d.size += len(batch[i].Raw)
	}
	data := make([]byte, 0, d.size)
	d.size += len(batch) * int(unsafe.Sizeof(Message{}))
	for i := range batch {
		m, start := &d.Messages[i], len(data)
		data = append(data, batch[i].Raw...)
		m.Raw = slices.Clip(data[start:])
		_ = m.Decode(m.Raw, nil) // the same bytes decoded a moment ago
		if isRecoverable(m.Raw) {
			d.confirmation.count++
		}
	}
	return d
}

func (l *link) Stored() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored
}

func (l *link) consumed() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.received
}
