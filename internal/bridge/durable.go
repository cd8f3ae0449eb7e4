package bridge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
)

// checkDurable refuses a RabbitMQ queue that the broker's restart deletes. RabbitMQ accepts durable messages
// into one. A broker that will not tell is believed.
func (c *connection) checkDurable(ctx context.Context, address string) error {
	if !c.isRabbitMQ() || !strings.HasPrefix(address, "/queues/") {
		return nil
	}
	answer, err := c.describe(ctx, address)
	// The library cannot wait for its credit to be sent, and now and then the request overtakes that.
	for tries := 1; tries < 4 && hasCondition(err, amqp.ErrCondPreconditionFailed); tries++ {
		answer, err = c.describe(ctx, address)
	}
	if hasCondition(err, amqp.ErrCondUnauthorizedAccess) || unreadable(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("asking whether the queue is durable: %w", explain(err))
	}
	if queue, _ := answer.Value.(map[string]any); queue["durable"] == false {
		return errors.New("the queue is not durable, so RabbitMQ's restart would lose its messages; declare it as durable")
	}
	return nil
}

func hasCondition(err error, condition amqp.ErrCond) bool {
	remote, ok := errors.AsType[*amqp.Error](err)
	return ok && remote != nil && remote.Condition == condition
}

// describe asks RabbitMQ's management node, on a session of its own, since a refusal ends that.
func (c *connection) describe(ctx context.Context, address string) (*amqp.Message, error) {
	const node = "/management"
	session, err := c.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close(ctx)
	paired, settled := map[string]any{"paired": true}, amqp.SenderSettleModeSettled.Ptr()
	// The receiver comes first, to give its credit a start on the request.
	answers, err := session.NewReceiver(ctx, node, &amqp.ReceiverOptions{Name: node, Properties: paired, RequestedSenderSettleMode: settled})
	if err != nil {
		return nil, err
	}
	requests, err := session.NewSender(ctx, node, &amqp.SenderOptions{Name: node, Properties: paired, SettlementMode: settled})
	if err != nil {
		return nil, err
	}
	get := &amqp.MessageProperties{MessageID: "1", Subject: new("GET"), To: &address, ReplyTo: new("$me")}
	if err := requests.Send(ctx, &amqp.Message{Properties: get, Value: amqp.Null{}}, nil); err != nil {
		return nil, err
	}
	return answers.Receive(ctx, nil)
}
