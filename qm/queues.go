package qm

import (
	"context"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/qm/queue"
)

// CreateQueue makes a local queue. If the name is taken, the error is queue.ErrExists.
func (m *Manager) CreateQueue(ctx context.Context, name string, options queue.Options) error {
	return m.announced(ctx, name, func() error {
		return m.change(ctx, func(now time.Time) error { return m.engine.CreateQueue(now, name, options) })
	})
}

// UpdateQueue replaces a queue's options. A system queue has only a Quota.
func (m *Manager) UpdateQueue(ctx context.Context, name string, options queue.Options) error {
	return m.announced(ctx, name, func() error {
		return m.change(ctx, func(now time.Time) error { return m.engine.UpdateQueue(now, name, options) })
	})
}

// PurgeQueue removes the messages that are in a queue now, except leased ones, and counts them.
// Their senders get the negative acknowledgments and dead letters that they asked for.
func (m *Manager) PurgeQueue(ctx context.Context, name string) (int, error) {
	return m.purge(ctx, func() (*engine.Purge, error) { return m.engine.PurgeQueue(name) })
}

// DeleteQueue removes a queue with its messages, journal and subqueues.
func (m *Manager) DeleteQueue(ctx context.Context, name string) error {
	return m.announced(ctx, name, func() error {
		_, err := m.purge(ctx, func() (*engine.Purge, error) { return m.engine.DeleteQueue(name) })
		return err
	})
}

// PurgeOutgoing removes the messages that wait for a destination now, and counts them.
func (m *Manager) PurgeOutgoing(ctx context.Context, destination string) (int, error) {
	return m.purge(ctx, func() (*engine.Purge, error) { return m.engine.PurgeOutgoing(destination) })
}

// purge goes in steps, so that a deep queue holds up no other.
func (m *Manager) purge(ctx context.Context, begin func() (*engine.Purge, error)) (int, error) {
	p, err := view(m, func(time.Time) (*engine.Purge, error) { return begin() })
	if err != nil {
		return 0, err
	}
	for done := false; !done && err == nil; {
		err = m.change(ctx, func(now time.Time) (err error) {
			done, err = p.Step(now)
			return err
		})
	}
	return p.Count, err
}

// PauseOutgoing stops or resumes sending to a destination. The setting survives a restart.
func (m *Manager) PauseOutgoing(ctx context.Context, destination string, paused bool) error {
	return m.change(ctx, func(now time.Time) error { return m.engine.PauseOutgoing(now, destination, paused) })
}

// Queue describes a local queue, a subqueue or a system queue.
func (m *Manager) Queue(name string) (queue.Info, error) {
	return view(m, func(time.Time) (queue.Info, error) { return m.engine.Queue(name) })
}

// Queues describes the local queues by name, each followed by its subqueues, and then the system queues.
func (m *Manager) Queues() ([]queue.Info, error) {
	return view(m, func(time.Time) ([]queue.Info, error) { return m.engine.Queues(), nil })
}

// Outgoing describes the outgoing queues. One that has been empty and unused for five minutes is gone.
func (m *Manager) Outgoing() ([]queue.Outgoing, error) {
	return view(m, func(time.Time) ([]queue.Outgoing, error) { return m.engine.Outgoing(), nil })
}

// Sessions describes the open sessions, oldest first.
func (m *Manager) Sessions() ([]queue.Session, error) {
	return view(m, func(time.Time) ([]queue.Session, error) { return m.engine.Sessions(), nil })
}

// Stats returns the queue manager's totals.
func (m *Manager) Stats() (queue.Stats, error) {
	return view(m, func(time.Time) (queue.Stats, error) { return m.engine.Stats(), nil })
}

// view is Manager.locked for a function with a result.
func view[T any](m *Manager, f func(now time.Time) (T, error)) (result T, err error) {
	err = m.locked(func(now time.Time) (err error) {
		result, err = f(now)
		return err
	})
	return result, err
}
