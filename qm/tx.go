package qm

import (
	"bytes"
	"context"
	"slices"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Tx joins sends and receives over several queues in one commit. Until then its sends are in memory
// only, and its receives are leases. It is not safe for concurrent use.
type Tx struct {
	manager *Manager
	work    Submission
}

// Begin starts a transaction. Defer its Abort.
func (m *Manager) Begin() *Tx { return &Tx{manager: m} }

// Send adds copies of the messages to the transaction, as transactional ones. Commit checks them.
func (t *Tx) Send(destination string, messages ...message.Message) {
	messages = slices.Clone(messages)
	for i := range messages {
		m := &messages[i]
		m.Delivery, m.Body, m.Extension = message.Transactional, bytes.Clone(m.Body), bytes.Clone(m.Extension)
	}
	t.work.Sends = append(t.work.Sends, Send{Destination: destination, Messages: messages})
}

// Receive is Manager.Receive for messages that leave their queue when the transaction commits.
func (t *Tx) Receive(ctx context.Context, name string, read queue.Read) ([]message.Message, error) {
	lease, err := t.manager.Receive(ctx, name, read)
	if err != nil {
		return nil, err
	}
	t.work.Commit = append(t.work.Commit, lease)
	return lease.Messages(), nil
}

// Commit makes all of the transaction happen, and returns the ids of what it sent. If it cannot, none
// of it happens, as after Abort.
func (t *Tx) Commit(ctx context.Context) ([]packet.MessageID, error) {
	defer t.Abort()
	return t.manager.Submit(ctx, t.work)
}

// Abort drops the sends and gives the received messages back. After Commit it does nothing.
func (t *Tx) Abort() {
	for _, lease := range t.work.Commit {
		lease.Release()
	}
	t.work = Submission{}
}
