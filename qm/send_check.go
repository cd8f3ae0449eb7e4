package qm

import (
	"context"

	"github.com/msmq/msmq/message"
)

// CheckSend reports what Send would find wrong with the destination's name or with the messages themselves,
// and queues nothing. Whether a queue exists, has room and admits them is known only to Send.
func (m *Manager) CheckSend(ctx context.Context, destination string, messages ...message.Message) error {
	draft, err := m.draft(ctx, Send{Destination: destination, Messages: messages})
	if err != nil {
		return err
	}
	return m.protect(ctx, draft)
}
