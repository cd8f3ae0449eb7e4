package load

import (
	"context"
	"fmt"
	"time"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

const (
	batchBytes    = 1 << 20
	batchMessages = 8192
	// patience is how long Drain waits for the next message.
	patience = time.Minute
)

// BatchOf returns how many bodies of a size make one batch, of about the size that the commands use.
func BatchOf(size int) int { return min(batchBytes/(size+1)+1, batchMessages) }

// ClientSender sends through the HTTP API, as the commands do. A batch of transactional messages is one transaction.
type ClientSender struct {
	Client  *api.Client
	Queue   string
	Message message.Message

	batch api.Outbound
}

// Stream implements Sender.
func (s *ClientSender) Stream(ctx context.Context, n int) (err error) {
	for most := BatchOf(len(s.Message.Body)); n > 0 && err == nil; n -= most {
		err = s.send(ctx, min(n, most))
	}
	return err
}

// Step implements Sender.
func (s *ClientSender) Step(ctx context.Context, n int) (Latencies, error) {
	return Repeat(n, func() error { return s.send(ctx, 1) })
}

func (s *ClientSender) send(ctx context.Context, n int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.batch.Count() != n {
		s.batch.Reset()
		s.batch.SetProperties(s.Message)
		for range n {
			s.batch.Add(s.Message.Body)
		}
	}
	_, err := s.Client.Send(ctx, s.Queue, &s.batch, api.SendOptions{})
	return err
}

// Drain receives n messages from a queue, and returns when their removal is synced.
func Drain(ctx context.Context, c *api.Client, name string, n int) error {
	for got := 0; got < n; {
		batch, err := c.Receive(ctx, name, queue.Read{Max: min(n-got, batchMessages), MaxBytes: batchBytes}, patience)
		if err == nil {
			got += len(batch.Stored)
			err = batch.Settle(ctx, len(batch.Stored), false)
			batch.Free()
		}
		if err != nil {
			return fmt.Errorf("after receiving %d of %d messages: %w", got, n, err)
		}
	}
	return nil
}
