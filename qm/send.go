package qm

import (
	"context"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

// Send queues messages for a destination, all or none, and returns their ids.
//
// The destination is a local queue's name, a format name such as `DIRECT=OS:host\private$\orders`, or
// several format names joined by commas, which get one copy each with one id. For a remote queue, Send
// returns once the messages are safe in the outgoing queue. Transactional messages of one call are one
// transaction. The messages' ID, Destination and SentTime are ignored.
func (m *Manager) Send(ctx context.Context, destination string, messages ...message.Message) ([]packet.MessageID, error) {
	return m.Submit(ctx, Submission{Sends: []Send{{Destination: destination, Messages: messages}}})
}

// Transfer is Send, and then waits until the remote queue manager has acknowledged each message, in
// order if it is transactional. That does not prove that a message entered its queue: Windows also
// acknowledges what it drops. If ctx ends first or a message fails, the error is a *queue.TransferError,
// and the messages that never left are withdrawn.
func (m *Manager) Transfer(ctx context.Context, destination string, messages ...message.Message) ([]packet.MessageID, error) {
	return m.Submit(ctx, Submission{Sends: []Send{{Destination: destination, Messages: messages}}, Wait: true})
}

// Send is one destination's part of a Submission.
type Send struct {
	Destination string
	Messages    []message.Message
	// Key, if set, makes a retry safe: a Send with the key of an earlier one queues nothing, and gets
	// the same ids. The last 100,000 keys are kept, for a day. A wait never withdraws these messages,
	// and that of a retry is for those that are still in the outgoing queue.
	Key string
}

// Submission is the general form of sending: all its parts take effect in one commit, or none does.
type Submission struct {
	Sends []Send
	// Commit lists leases whose messages are received in the same commit.
	Commit []*Lease
	// Wait waits for the remote queue managers, as Transfer does.
	Wait bool
}

// Submit carries out a Submission, and returns the ids of its messages in order. After an error that
// came before the commit, its leases are still open and no ids are returned.
func (m *Manager) Submit(ctx context.Context, s Submission) ([]packet.MessageID, error) {
	work := engine.Submission{Watch: s.Wait}
	for _, send := range s.Sends {
		draft, err := m.draft(ctx, send)
		if err == nil {
			err = m.protect(ctx, draft)
		}
		if err != nil {
			return nil, err
		}
		work.Drafts = append(work.Drafts, draft)
	}
	for _, lease := range s.Commit {
		work.Commit = append(work.Commit, lease.held)
	}
	return m.submit(ctx, work)
}

func (m *Manager) submit(ctx context.Context, work engine.Submission) ([]packet.MessageID, error) {
	if err := m.awaitRoom(ctx); err != nil {
		return nil, err
	}
	receipt, err := view(m, func(now time.Time) (engine.Receipt, error) { return m.engine.Submit(now, work) })
	if err != nil {
		return nil, err
	}
	if receipt.Watch != nil {
		return receipt.IDs, m.awaitTransfer(ctx, receipt.Watch)
	}
	return receipt.IDs, m.awaitSync(ctx, receipt.Epoch)
}

func (m *Manager) awaitTransfer(ctx context.Context, watch *engine.Watch) error {
	select {
	case <-watch.Done():
	case <-ctx.Done():
	case <-m.done:
	}
	var outcome error
	err := m.change(context.WithoutCancel(ctx), func(time.Time) error {
		outcome = watch.End()
		return nil
	})
	if err != nil {
		return err
	}
	return outcome
}
