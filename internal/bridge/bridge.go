// Package bridge moves messages between a queue manager and AMQP 1.0 brokers. A message leaves its source
// only after the other side has stored it. docs/bridge.md has the promises and the mapping.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// What a route may have under way, and what it takes in one step.
const (
	windowMessages = 4096
	windowBytes    = 64 << 20
	batchMessages  = 512
	batchBytes     = 4 << 20
)

const (
	firstPause, longestPause = 100 * time.Millisecond, 15 * time.Second
	// stopGrace is how long a stopping route may settle what is under way, which spares duplicates.
	stopGrace = 2 * time.Second
)

// Status describes a route. The counts run from the server's start.
type Status struct {
	Name       string      `json:"name"`
	Direction  string      `json:"direction"` // "out" to the broker, or "in" from it
	Broker     string      `json:"broker"`    // without the login
	Queue      string      `json:"queue"`
	Address    string      `json:"address"`
	DeadLetter string      `json:"dead_letter"`
	State      queue.State `json:"state"` // connecting, connected or waiting
	InFlight   int         `json:"in_flight"`
	Moved      uint64      `json:"moved"`
	Refused    uint64      `json:"refused"`              // went to DeadLetter
	Failures   uint64      `json:"failures"`             // attempts that had to be repeated
	LastError  string      `json:"last_error,omitempty"` // until the next message moves
}

// Bridge runs routes.
type Bridge struct{ routes []*runner }

// New checks the routes against the queue manager, and creates their dead-letter queues.
func New(ctx context.Context, manager *qm.Manager, routes []Route, log *slog.Logger) (*Bridge, error) {
	if err := Validate(routes); err != nil {
		return nil, err
	}
	b, readers := new(Bridge), map[string]string{}
	for _, route := range routes {
		r := &runner{Route: route, manager: manager, log: log.With("route", route.Name), pauses: backoff.NewExponentialBackOff()}
		r.pauses.InitialInterval, r.pauses.MaxInterval = firstPause, longestPause
		if err := r.open(ctx, readers); err != nil {
			return nil, fmt.Errorf("route %q: %w", route.Name, err)
		}
		b.routes = append(b.routes, r)
	}
	return b, nil
}

// Run moves messages until ctx ends. Every failure is retried.
func (b *Bridge) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, r := range b.routes {
		group.Go(func() {
			if r.outbound() {
				o := &outbound{runner: r}
				defer o.release()
				r.repeat(ctx, o.connect)
			} else {
				r.repeat(ctx, (&inbound{runner: r}).connect)
			}
		})
	}
	group.Wait()
}

// Routes describes the routes, in their order. A nil Bridge has none.
func (b *Bridge) Routes() []Status {
	all := []Status{}
	if b != nil {
		for _, r := range b.routes {
			r.update(func(s *Status) { all = append(all, *s) })
		}
	}
	return all
}

// runner is what both directions of a route share.
type runner struct {
	Route
	manager *qm.Manager
	log     *slog.Logger

	mu     sync.Mutex
	status Status
	pauses *backoff.ExponentialBackOff
}

// open finds the mistakes that no retry would mend. Readers are the routes so far, by their source queues.
func (r *runner) open(ctx context.Context, readers map[string]string) error {
	e, err := r.prepare()
	if err != nil {
		return err
	}
	r.status = Status{
		Name: r.Name, Direction: "in", Broker: e.url, State: queue.Connecting,
		Queue: r.FromQueue + r.ToQueue, Address: r.FromAddress + r.ToAddress, DeadLetter: r.deadLetter(),
	}
	var source queue.Info
	if r.outbound() {
		if source, err = r.manager.Queue(r.FromQueue); err != nil {
			return fmt.Errorf("from_queue: %w", err)
		}
		if other := readers[source.Name]; other != "" {
			return fmt.Errorf("route %q reads %s too, and each would get only some of its messages", other, source.Name)
		}
		r.status.Direction, readers[source.Name] = "out", r.Name
	} else if _, err := r.destination(ctx); err != nil {
		return err
	}
	dead, err := r.deadLetterQueue(ctx)
	if err == nil && dead.Name == source.Name {
		return errors.New("dead_letter is the route's own from_queue, so a refused message would go round for ever")
	}
	return err
}

func (r *runner) update(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

// repeat keeps the route connected.
func (r *runner) repeat(ctx context.Context, connect func(context.Context) error) {
	for ctx.Err() == nil {
		began := time.Now()
		err := connect(ctx)
		if unreadable(err) {
			r.halt(ctx, err)
			return
		}
		if time.Since(began) > 2*longestPause {
			r.update(func(*Status) { r.pauses.Reset() })
		}
		r.pause(ctx, err)
		r.update(func(s *Status) { s.State = queue.Connecting })
	}
}

// halt ends the tries at a message that cannot be decoded. Each would count as a redelivery, of it and of the
// messages behind it, until the broker drops them all.
func (r *runner) halt(ctx context.Context, failure error) {
	cause := fmt.Sprintf("a message cannot be decoded, so the route rests until the server restarts; first take it out of the broker's queue (%.200s)", failure)
	r.update(func(s *Status) { s.State, s.LastError, s.Failures = queue.Waiting, cause, s.Failures+1 })
	r.log.Error("a route has stopped", "cause", cause)
	<-ctx.Done()
}

// pause records a failure, and waits longer for each one since a message last moved.
func (r *runner) pause(ctx context.Context, failure error) {
	if ctx.Err() != nil {
		return
	}
	cause, level := explain(failure).Error(), slog.LevelWarn
	var wait time.Duration
	r.update(func(s *Status) {
		if s.LastError == cause {
			level = slog.LevelDebug
		}
		s.State, s.LastError, s.Failures, wait = queue.Waiting, cause, s.Failures+1, r.pauses.NextBackOff()
	})
	r.log.Log(ctx, level, "a route is held up, and will try again", "cause", cause)
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// attach connects, and opens a link on the connection. The caller closes that.
func (r *runner) attach(ctx context.Context, link func(context.Context, *connection) error) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := r.dial(ctx)
	if err != nil {
		return nil, err
	}
	if err = conn.checkAddress(r.status.Address); err == nil {
		err = link(ctx, conn)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("opening %s: %w", r.status.Address, explain(err))
	}
	r.update(func(s *Status) { s.State = queue.Connected })
	r.log.Info("a route is connected", "broker", r.status.Broker, "address", r.status.Address)
	return conn, nil
}

func (r *runner) countMoved(n int) {
	r.update(func(s *Status) {
		s.Moved, s.InFlight, s.State, s.LastError = s.Moved+uint64(n), s.InFlight-n, queue.Connected, ""
		r.pauses.Reset()
	})
}

func (r *runner) countTaken(n int) { r.update(func(s *Status) { s.InFlight += n }) }

// lingering returns a context that ends stopGrace after its parent.
func lingering(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(stopGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
