package qm

import (
	"context"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// Lease holds one or more messages for a receiver, until Commit, Reject, MoveTo or Release ends it.
// Defer its Release. If the process dies first, the messages are back in their places.
type Lease struct {
	// Stored are the messages as wire bytes. They stay valid after the lease.
	Stored []queue.Stored

	manager *Manager
	held    *engine.Lease
}

// Messages decodes the leased messages.
func (l *Lease) Messages() []message.Message { return decode(l.Stored) }

// Commit removes the messages for good, and sends the acknowledgments that they ask for.
func (l *Lease) Commit(ctx context.Context) error { return l.manager.change(ctx, l.held.Commit) }

// Reject removes the messages as refused by the application (MQMarkMessageRejected). Each goes to a
// dead-letter queue if it asked for that, and else to queue.Rejected. If one would not fit there, the error
// is queue.ErrQuota and the lease stays open.
func (l *Lease) Reject(ctx context.Context) error { return l.manager.change(ctx, l.held.Reject) }

// MoveTo moves the messages between a queue and its subqueues (MQMoveMessage). A subqueue such as
// "orders;retry" exists while it holds a message. No acknowledgment is sent, and timers keep running.
func (l *Lease) MoveTo(ctx context.Context, name string) error {
	return l.manager.change(ctx, func(now time.Time) error { return l.held.MoveTo(now, name) })
}

// Release gives the messages back, in their old places. On a lease that has ended it does nothing.
func (l *Lease) Release() { l.giveBack(l.held.Release) }

// ReleaseUntried is Release for messages that the receiver never came to, or that failed through no
// fault of theirs. It does not count against the queue's RetryLimit.
func (l *Lease) ReleaseUntried() { l.giveBack(l.held.ReleaseUntried) }

func (l *Lease) giveBack(release func(time.Time)) {
	_ = l.manager.locked(func(now time.Time) error { // a closed Manager holds no leases
		release(now)
		return nil
	})
}

// Split takes the first n messages out of the lease, into one of their own.
func (l *Lease) Split(n int) *Lease {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	first := &Lease{Stored: l.Stored[:n:n], manager: l.manager, held: l.held.Split(n)}
	l.Stored = l.Stored[n:]
	return first
}
