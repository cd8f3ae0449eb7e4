package bridge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// Credit counts messages and not bytes, so it starts low and follows the sizes that come.
const firstCredit, mostCredit = 16, 2 * batchMessages

// requeueTime lets the broker put back what our last connection held, before it hands out later messages.
// AMQP has no way to ask whether it has.
const requeueTime = time.Second

// silenceTime is how long a link may bring nothing before it is replaced, and how long that may take.
// A link that has stalled looks just like an empty queue.
const silenceTime = 5 * time.Second

// headerRoom is more than the headers of a message take, with its label and queue names.
const headerRoom = 2 << 10

// inbound moves messages from the broker to an MSMQ destination.
type inbound struct{ *runner }

// destination is what a route knows of its ToQueue.
type destination struct {
	delivery message.Delivery
	local    queue.Info // zero for a remote one
}

func (r *runner) destination(ctx context.Context) (d destination, err error) {
	given, _ := message.ParseDelivery(r.Delivery) // Validate has seen it
	d.local, err = r.manager.Queue(r.ToQueue)
	d.delivery = deliveryFor(d.local)
	switch {
	case err != nil && r.Delivery == "":
		return d, fmt.Errorf("to_queue: %w; for a queue on another host, set delivery to recoverable or transactional, as that queue is", err)
	case err != nil:
		d.delivery = given
	case r.Delivery != "" && given != d.delivery:
		return d, fmt.Errorf("delivery is %s, and %s takes only %s messages", given, d.local.Name, d.delivery)
	}
	// A directory that is away is an outage, and no mistake.
	if err := r.manager.CheckSend(ctx, r.ToQueue, message.Message{Delivery: d.delivery}); errors.Is(err, queue.ErrInvalid) {
		return d, fmt.Errorf("to_queue: %w", err)
	}
	return d, nil
}

func (in *inbound) connect(ctx context.Context) error {
	var receiver *amqp.Receiver
	conn, err := in.attach(ctx, func(ctx context.Context, conn *connection) (err error) {
		receiver, err = in.link(ctx, conn)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer in.update(func(s *Status) { s.InFlight = 0 })
	settling, stop := lingering(ctx)
	defer stop()
	select {
	case <-time.After(requeueTime):
	case <-ctx.Done():
	}

	for allowed, open := firstCredit, 0; ctx.Err() == nil; {
		if open <= allowed/2 {
			if err := receiver.IssueCredit(uint32(allowed - open)); err != nil {
				return err
			}
			open = allowed
		}
		waiting, cancel := context.WithTimeout(ctx, silenceTime)
		first, err := receiver.Receive(waiting, nil)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			if receiver, first, err = in.renew(ctx, conn, receiver); err != nil {
				return fmt.Errorf("renewing a silent link: %w", explain(err))
			}
			if open = 0; first == nil {
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("receiving: %w", explain(err))
		}
		batch, largest := gather(first, receiver)
		in.countTaken(len(batch))
		if err := in.store(ctx, batch); err != nil {
			return err
		}
		for _, m := range batch {
			if err := receiver.AcceptMessage(settling, m); err != nil {
				return fmt.Errorf("settling: %w", explain(err))
			}
		}
		open = max(0, open-len(batch))
		allowed = max(1, min(allowed+len(batch), mostCredit, windowBytes/largest))
	}
	return ctx.Err()
}

func (in *inbound) link(ctx context.Context, conn *connection) (*amqp.Receiver, error) {
	return conn.session.NewReceiver(ctx, in.FromAddress, &amqp.ReceiverOptions{
		Credit: -1, RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr(),
	})
}

// renew replaces a silent link, and leaves no credit open. The drain makes sure that nothing is under way, to be
// put back out of order. If it brings a message after all, the link stays, and that message is returned.
func (in *inbound) renew(ctx context.Context, conn *connection, old *amqp.Receiver) (*amqp.Receiver, *amqp.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, silenceTime)
	defer cancel()
	if err := old.DrainCredit(ctx, nil); err != nil {
		return nil, nil, err
	}
	if m := old.Prefetched(); m != nil {
		return old, m, nil
	}
	if err := old.Close(ctx); err != nil {
		return nil, nil, err
	}
	if old.Prefetched() != nil { // the library also ends a drain when the link ends
		return nil, nil, errors.New("a message came as it closed")
	}
	receiver, err := in.link(ctx, conn)
	return receiver, nil, err
}

// gather adds to a message those that have come with it.
func gather(first *amqp.Message, receiver *amqp.Receiver) (batch []*amqp.Message, largest int) {
	for m, total := first, 0; m != nil; m = receiver.Prefetched() {
		body, _ := bodyOf(m) // one that has none is refused later
		batch, total, largest = append(batch, m), total+len(body), max(largest, len(body), 1)
		if len(batch) == batchMessages || total >= batchBytes {
			break
		}
	}
	return batch, largest
}

// store returns once each message is on disk, at its destination or as a dead letter. It holds on to them
// through a failure here, because brokers count each redelivery and drop a message past their limit.
func (in *inbound) store(ctx context.Context, batch []*amqp.Message) error {
	for most := len(batch); len(batch) > 0; {
		n, err := in.storeSome(ctx, batch[:min(most, len(batch))])
		switch batch = batch[n:]; {
		case err == nil:
		case ctx.Err() != nil:
			return ctx.Err()
		case most > 1: // a part may fit, or one message may be at fault
			most /= 2
		default:
			in.pause(ctx, err)
		}
	}
	return nil
}

// storeSome stores the front of a batch, and says how many messages that was.
func (in *inbound) storeSome(ctx context.Context, batch []*amqp.Message) (int, error) {
	d, err := in.destination(ctx)
	if err != nil {
		return 0, err
	}
	var sends []qm.Send
	var refused error
	for now := time.Now(); len(sends) < len(batch) && refused == nil; {
		var send qm.Send
		if send, refused = in.sendFor(batch[len(sends)], d, now); refused == nil {
			sends = append(sends, send)
		}
	}
	if len(sends) > 0 {
		if _, err = in.manager.Submit(ctx, qm.Submission{Sends: sends}); err == nil {
			in.countMoved(len(sends))
			return len(sends), nil
		}
		if len(sends) > 1 || !in.atFault(ctx, sends[0].Messages[0], d, err) {
			return 0, err
		}
		refused = err
	}
	if err := in.buryDelivered(ctx, batch[0], refused); err != nil {
		return 0, err
	}
	return 1, nil
}

// atFault reports whether a failure comes from the message, where others would pass.
func (in *inbound) atFault(ctx context.Context, m message.Message, d destination, failure error) bool {
	switch {
	case errors.Is(failure, queue.ErrQuota): // it does not fit even the empty queue
		return d.local.Quota > 0 && int64(len(m.Body)+len(m.Extension)+headerRoom) > d.local.Quota
	case errors.Is(failure, queue.ErrInvalid):
		return m.Encrypted && d.local.Privacy == queue.PrivacyNone || !m.Encrypted && d.local.Privacy == queue.PrivacyRequired ||
			errors.Is(in.manager.CheckSend(ctx, in.ToQueue, m), queue.ErrInvalid)
	}
	return false
}

func (in *inbound) sendFor(delivered *amqp.Message, d destination, now time.Time) (qm.Send, error) {
	m, err := FromAMQP(delivered, now)
	if err != nil {
		return qm.Send{}, err
	}
	m.Delivery, m.DeadLetter = d.delivery, true
	send := qm.Send{Destination: in.ToQueue, Messages: []message.Message{m}}
	// The key holds the content too, so a different message under a used id is delivered. It covers all
	// that the queue manager compares, which rules out queue.ErrKeyReused.
	if id := idOf(delivered); id != "" {
		sum := sha256.New()
		fmt.Fprintf(sum, "%q %q %q %q %q %v %d %d %d ", in.Name, in.ToQueue, id, m.Label, m.ResponseQueue, m.CorrelationID, m.AppSpecific, m.BodyType, len(m.Extension))
		sum.Write(m.Extension)
		sum.Write(m.Body)
		send.Key = string(sum.Sum([]byte("bridge ")))
	}
	return send, nil
}
