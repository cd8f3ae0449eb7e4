package pgstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	leaseLength = 3 * time.Second
	renewEvery  = 500 * time.Millisecond
	renewLimit  = 2 * time.Second
	retryPause  = 100 * time.Millisecond
	// connectLimit leaves time to try several hosts.
	connectLimit = 10 * time.Second
	// attemptLimit ends a read or write that hangs although the lease is being renewed.
	attemptLimit = time.Minute
	// stopGrace is how long a stopping server waits for a database that is away.
	stopGrace = 3 * time.Second
	// remindEvery paces the log during an outage.
	remindEvery = 30 * time.Second
)

// ErrLost means that this server may no longer use the queue manager. Nothing that failed with it is
// known to be stored.
var ErrLost = errors.New("the lease is lost")

var errTakenOver = fmt.Errorf("%w: another server has taken over", ErrLost)

// Done is closed once the Medium has stopped for good. Err then says why.
func (m *Medium) Done() <-chan struct{} { return m.life.Done() }

// Err returns nil while the Medium works or waits.
func (m *Medium) Err() error { return context.Cause(m.life) }

// Sound reports whether the lease is certain to last, and no read or write is failing or overdue.
func (m *Medium) Sound() bool {
	soundTo := min(m.keeper.soundTo.Load(), m.writer.soundTo.Load(), m.reader.soundTo.Load())
	return int64(uptime()) < soundTo && m.life.Err() == nil
}

// AwaitLease implements store.Leased.
func (m *Medium) AwaitLease(ctx context.Context) error {
	for !m.Sound() {
		m.mu.Lock()
		renewed := m.renewed
		m.mu.Unlock()
		select {
		case <-renewed:
		case <-m.life.Done():
			return m.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (m *Medium) startKeeping(stop context.Context) {
	m.life, m.end = context.WithCancelCause(context.Background())
	m.attempts, m.cutAttempts = context.WithCancel(m.life)
	m.renewed = make(chan struct{})
	m.tasks.Go(m.keep)
	m.tasks.Go(func() { m.watch(stop) })
}

// keep renews the lease until the Medium ends.
func (m *Medium) keep() {
	for m.life.Err() == nil {
		limit := renewLimit
		if m.keeper.conn == nil {
			limit = connectLimit
		}
		err := m.keeper.try(m.life, limit, m.renew)
		if err == nil {
			m.mu.Lock()
			close(m.renewed)
			m.renewed = make(chan struct{})
			m.mu.Unlock()
			err = m.keeper.try(m.life, renewEvery, idle)
		}
		if err != nil {
			m.failed(m.keeper, err)
			// The other connections may hang on a path that is gone.
			m.mu.Lock()
			m.cutAttempts()
			m.attempts, m.cutAttempts = context.WithCancel(m.life)
			m.mu.Unlock()
			pause(m.life, retryPause)
		}
	}
}

// renew does not wait for the disk, because a restart of the database renews every lease.
func (m *Medium) renew(ctx context.Context, conn *pgx.Conn) error {
	asked := uptime()
	tag, err := conn.Exec(ctx, `SET LOCAL synchronous_commit = off;
		UPDATE msmq_leases SET renewed = clock_timestamp() WHERE manager = $1 AND token = $2`, pgx.QueryExecModeSimpleProtocol, m.id, m.token)
	if err != nil {
		return err
	}
	if tag.RowsAffected() == 0 {
		return errTakenOver
	}
	m.keeper.trustUntil(asked + leaseLength)
	return nil
}

// idle reads from the connection until ctx ends, to learn at once when it breaks.
func idle(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.WaitForNotification(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// failed ends the Medium if it is fenced. Any other failure is an outage.
func (m *Medium) failed(l *lane, err error) {
	l.trustUntil(0)
	switch code := sqlState(err); {
	case code == codeFenced, errors.Is(err, ErrLost):
		m.end(errTakenOver)
	case code == codeRewound:
		m.log.Error("the database has lost commits that it had confirmed, as after a restore or a switch to a replica that lagged")
		m.end(fmt.Errorf("%w: the database has gone back in time", ErrLost))
	case !errors.Is(err, context.Canceled):
		m.mu.Lock()
		m.trouble = err
		m.mu.Unlock()
	}
}

// watch logs outages, and ends the Medium if one outlasts the wish to stop.
func (m *Medium) watch(stop context.Context) {
	var warned time.Time
	for patientTo := forever; ; {
		if pause(m.life, retryPause); m.life.Err() != nil {
			return
		}
		sound := m.Sound()
		m.mu.Lock()
		cause := m.trouble
		if sound {
			m.trouble = nil
		} else if cause == nil {
			cause = errors.New("it is slow to answer")
		}
		m.mu.Unlock()
		switch {
		case sound && !warned.IsZero():
			m.log.Info("the database is back")
			warned = time.Time{}
		case !sound && time.Since(warned) > remindEvery:
			m.log.Warn("the database is away; nothing is acknowledged until it is back", "cause", cause.Error())
			warned = time.Now()
		}
		if sound || stop.Err() == nil {
			patientTo = forever
		} else if patientTo = min(patientTo, uptime()+stopGrace); uptime() >= patientTo {
			m.end(fmt.Errorf("%w, and what was not yet acknowledged is not stored: %w", ErrAway, cause))
		}
	}
}

// do repeats an operation until it succeeds or the Medium ends. The caller holds the lane.
func (m *Medium) do(l *lane, op operation) error {
	l.trustUntil(uptime() + leaseLength)
	for m.life.Err() == nil {
		m.mu.Lock()
		ctx := m.attempts
		m.mu.Unlock()
		err := l.try(ctx, attemptLimit, op)
		if err == nil {
			l.trustUntil(forever)
			return nil
		}
		m.failed(l, err)
		pause(m.life, retryPause)
	}
	return m.Err()
}

// release lets a standby take over at once. It does not wait for the disk: if it is lost, the lease runs out.
func (m *Medium) release() {
	_ = m.keeper.try(context.Background(), renewLimit, func(ctx context.Context, conn *pgx.Conn) error { // else the lease runs out
		_, err := conn.Exec(ctx, `SET LOCAL synchronous_commit = off;
			UPDATE msmq_leases SET token = NULL, holder = NULL WHERE manager = $1 AND token = $2`,
			pgx.QueryExecModeSimpleProtocol, m.id, m.token)
		return err
	})
}
