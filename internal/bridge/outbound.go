package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sync/semaphore"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// singlyFor is how long a route sends one message at a time after the broker has put one off. A broker that
// takes a message behind one that it has put off breaks their order.
const singlyFor = 30 * time.Second

// answerTimeout ends a connection whose broker is alive, and yet says nothing about what it was sent.
const answerTimeout = time.Minute

var errNoAnswer = errors.New("the broker has neither accepted nor rejected a message for a minute")

// outbound moves messages from a local queue to the broker.
type outbound struct {
	*runner
	// held are the messages that an earlier connection left unsettled, in order.
	held        []*qm.Lease
	singlyUntil time.Time
}

// flight is a lease whose messages have been sent, as far as there are attempts.
type flight struct {
	lease    *qm.Lease
	attempts []attempt
	weight   int64 // its share of the window
	alone    bool  // nothing else is under way
}

type attempt struct {
	receipt amqp.SendReceipt
	err     error
}

func (o *outbound) release() {
	for _, lease := range o.held {
		lease.ReleaseUntried()
	}
}

// connect sends and settles side by side, until either fails.
func (o *outbound) connect(ctx context.Context) error {
	var sender *amqp.Sender
	conn, err := o.attach(ctx, func(ctx context.Context, conn *connection) (err error) {
		sender, err = conn.session.NewSender(ctx, o.ToAddress, &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
		if err != nil {
			return err
		}
		return conn.checkDurable(ctx, o.ToAddress)
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	settling, stopSettling := lingering(ctx)
	defer stopSettling()
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	go func() {
		<-conn.Done()
		stopSending()
	}()

	flights, window := make(chan flight, windowMessages), semaphore.NewWeighted(windowBytes)
	var sendErr error
	go func() {
		defer close(flights)
		sendErr = o.send(sending, sender, conn.secure, flights, window)
	}()
	left, putOff, err := o.settle(settling, flights, window)
	stopSending()
	for f := range flights {
		left = append(left, f.lease)
	}
	if o.held = append(left, o.held...); putOff {
		o.singlyUntil = time.Now().Add(singlyFor)
	}
	select {
	case <-conn.Done():
		if !errors.Is(err, queue.ErrNotFound) {
			return fmt.Errorf("the connection ended: %w", explain(cmp.Or(conn.Err(), err, sendErr)))
		}
	default:
	}
	if errors.Is(err, queue.ErrNotFound) { // the queue was deleted, and its messages with it
		o.release()
		o.held = nil
		o.update(func(s *Status) { s.InFlight = 0 })
	}
	return cmp.Or(err, sendErr)
}

func (o *outbound) send(ctx context.Context, sender *amqp.Sender, secure bool, flights chan<- flight, window *semaphore.Weighted) error {
	for {
		f, err := o.next(ctx, window)
		if err != nil {
			return err
		}
		now := time.Now()
		for _, m := range f.lease.Messages() {
			var a attempt
			if m.Encrypted && !secure {
				a.err = refusal{errors.New("it came encrypted, and the route has no TLS")}
			} else if out, err := ToAMQP(&m, now); err != nil {
				a.err = refusal{err}
			} else if a.receipt, a.err = sender.SendWithReceipt(ctx, out, nil); a.err != nil {
				a.err = judgeSend(a.err)
			}
			if f.attempts = append(f.attempts, a); a.err != nil && !errors.As(a.err, new(refusal)) {
				flights <- f
				return a.err
			}
		}
		flights <- f
	}
}

// next returns the messages to send next, once the window has room for them.
func (o *outbound) next(ctx context.Context, window *semaphore.Weighted) (flight, error) {
	if len(o.held) == 0 {
		lease, err := o.manager.Receive(ctx, o.FromQueue, queue.Read{Max: batchMessages, MaxBytes: batchBytes})
		if err != nil {
			return flight{}, err
		}
		o.held = append(o.held, lease)
		o.countTaken(len(lease.Stored))
	}
	f := flight{lease: o.held[0], alone: time.Now().Before(o.singlyUntil)}
	for _, stored := range f.lease.Stored {
		f.weight += int64(max(len(stored.Packet), windowBytes/windowMessages))
	}
	if f.alone {
		f.weight = windowBytes
	}
	if err := window.Acquire(ctx, f.weight); err != nil {
		return f, err
	}
	if f.alone && len(f.lease.Stored) > 1 {
		f.lease = f.lease.Split(1)
	} else {
		o.held = o.held[1:]
	}
	return f, nil
}

// settle removes what the broker has accepted, in order. At the first message that must be sent again, it
// returns the rest of that flight.
func (o *outbound) settle(ctx context.Context, flights <-chan flight, window *semaphore.Weighted) (left []*qm.Lease, putOff bool, err error) {
	var accepted []*qm.Lease
	count := 0
	accept := func(lease *qm.Lease, n int) {
		if n > 0 {
			accepted, count = append(accepted, lease.Split(n)), count+n
		}
	}
	commit := func() error {
		if count == 0 {
			return nil
		}
		if _, err := o.manager.Submit(context.WithoutCancel(ctx), qm.Submission{Commit: accepted}); err != nil {
			return err
		}
		o.countMoved(count)
		accepted, count = nil, 0
		return nil
	}
	for f := range flights {
		waiting, cancel := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
		n := 0
		for i := 0; i < len(f.attempts) && err == nil; i++ {
			if err = f.attempts[i].outcome(waiting, f.alone); err == nil {
				n++
			} else if errors.As(err, new(refusal)) {
				accept(f.lease, n)
				refused := f.lease.Split(1)
				if n, err = 0, o.buryLeased(context.WithoutCancel(ctx), refused, err); err != nil {
					left = append(left, refused)
				}
			}
		}
		cancel()
		if accept(f.lease, n); len(f.lease.Stored) > 0 {
			left = append(left, f.lease)
		}
		if err != nil || len(flights) == 0 || count >= batchMessages {
			err = cmp.Or(commit(), err)
		}
		if err != nil {
			return slices.Concat(accepted, left), errors.As(err, new(delay)), err
		}
		window.Release(f.weight)
	}
	return nil, false, nil
}
