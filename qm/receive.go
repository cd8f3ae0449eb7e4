package qm

import (
	"context"
	"iter"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// Receive leases messages from a local queue: highest priority first, then oldest first. They stay in
// the queue, hidden from other readers, until the lease is committed. If the wait outlasts ctx, the
// error is ctx's.
func (m *Manager) Receive(ctx context.Context, name string, read queue.Read) (*Lease, error) {
	result, err := m.read(ctx, name, read, true)
	if err != nil {
		return nil, err
	}
	return &Lease{Stored: result.Messages, manager: m, held: result.Lease}, nil
}

// Peek returns messages as Receive would, and leaves them in the queue.
func (m *Manager) Peek(ctx context.Context, name string, read queue.Read) ([]message.Message, error) {
	stored, err := m.PeekStored(ctx, name, read)
	return decode(stored), err
}

// PeekStored is Peek without decoding.
func (m *Manager) PeekStored(ctx context.Context, name string, read queue.Read) ([]queue.Stored, error) {
	result, err := m.read(ctx, name, read, false)
	return result.Messages, err
}

func (m *Manager) read(ctx context.Context, name string, read queue.Read, lease bool) (engine.Result, error) {
	if err := ctx.Err(); err != nil {
		return engine.Result{}, err
	}
	if !engine.Waits(read) { // what was queued before this call counts as there
		epoch, err := view(m, func(time.Time) (uint64, error) { return m.engine.LastChange(name) })
		if err == nil {
			err = m.awaitSync(ctx, epoch)
		}
		if err != nil {
			return engine.Result{}, err
		}
	}
	for {
		result, err := view(m, func(now time.Time) (engine.Result, error) {
			defer m.noteReceive(now)
			return m.engine.Read(now, name, read, lease)
		})
		if err != nil {
			return result, err
		}
		if len(result.Messages) > 0 {
			if result.Epoch != 0 { // the attempt is counted on disk first, in case it kills the receiver
				err = m.awaitSync(context.WithoutCancel(ctx), result.Epoch)
			}
			if lease && err == nil {
				// A server that has taken over hands out the same messages.
				if err = m.awaitLease(ctx); err != nil {
					(&Lease{manager: m, held: result.Lease}).ReleaseUntried()
					return engine.Result{}, err
				}
			}
			return result, err
		}
		select {
		case <-result.Changed:
		case <-m.done:
		case <-ctx.Done():
			return engine.Result{}, ctx.Err()
		}
	}
}

func decode(stored []queue.Stored) []message.Message {
	messages := make([]message.Message, len(stored))
	for i := range stored {
		if i > 0 {
			messages[i] = messages[i-1] // shares the strings that repeat
		}
		_ = stored[i].Decode(&messages[i]) // it was decoded on admission, and its checksum held since
	}
	return messages
}

// Browse peeks at the messages of a queue in order, up to its end. Each value is the caller's to keep.
func (m *Manager) Browse(ctx context.Context, name string) iter.Seq2[message.Message, error] {
	return func(yield func(message.Message, error) bool) {
		read := queue.Read{Max: 1024, NoWait: true, Seek: queue.After}
		for {
			messages, err := m.Peek(ctx, name, read)
			if err != nil {
				if err != queue.ErrNoMessage { //nolint:errorlint // never wrapped
					yield(message.Message{}, err)
				}
				return
			}
			for _, msg := range messages {
				if !yield(msg, nil) {
					return
				}
				read.LookupID = msg.LookupID
			}
		}
	}
}

// Cursor walks through a queue (MQCreateCursor). It holds no resources, and is not safe for concurrent use.
type Cursor struct {
	manager *Manager
	name    string
	at      uint64
}

// Cursor returns a cursor that stands before a queue's first message.
func (m *Manager) Cursor(name string) *Cursor { return &Cursor{manager: m, name: name} }

// Next moves to the next message, waiting for one if need be, and peeks at it.
func (c *Cursor) Next(ctx context.Context) (message.Message, error) {
	messages, err := c.manager.Peek(ctx, c.name, queue.Read{Seek: queue.After, LookupID: c.at})
	if err != nil {
		return message.Message{}, err
	}
	c.at = messages[0].LookupID
	return messages[0], nil
}

// Receive leases the message under the cursor. If another receiver took it, the error is queue.ErrNoMessage.
func (c *Cursor) Receive(ctx context.Context) (*Lease, error) {
	return c.manager.Receive(ctx, c.name, queue.Read{Seek: queue.At, LookupID: c.at})
}
