package pgstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// sessionSetup overrides the database's defaults that would break or slow our statements.
const sessionSetup = `SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = 0;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
SELECT pg_advisory_lock_shared(%d)`

type operation func(context.Context, *pgx.Conn) error

// lane is a connection that is made again after any failure.
type lane struct {
	place Place
	token int64

	mu      sync.Mutex
	conn    *pgx.Conn
	dropped uint32       // the backend of the last connection, which may live on and hold locks
	soundTo atomic.Int64 // the uptime from which the lane counts as in trouble
}

const forever = time.Duration(math.MaxInt64)

var started = time.Now()

// uptime goes on while the process is stopped, and ignores changes to the clock.
func uptime() time.Duration { return time.Since(started) }

func newLane(place Place, token int64) *lane {
	l := &lane{place: place, token: token}
	l.trustUntil(forever)
	return l
}

func (l *lane) trustUntil(t time.Duration) { l.soundTo.Store(int64(t)) }

func (l *lane) try(ctx context.Context, limit time.Duration, op operation) (err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if l.conn == nil {
		err = l.connect(ctx)
	}
	if err == nil {
		err = op(ctx, l.conn)
	}
	if err != nil {
		l.close()
	}
	return err
}

func (l *lane) connect(ctx context.Context) (err error) {
	config := l.place.config.Copy()
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = renewLimit // for each host, so that a dead one does not hide the next
	}
	if l.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return err
	}
	if _, err = l.conn.Exec(ctx, fmt.Sprintf(sessionSetup, l.token)); err != nil || l.dropped == 0 {
		return err
	}
	_, err = l.conn.Exec(ctx, `SELECT msmq_evict($1, $2)`, pgx.QueryExecModeSimpleProtocol, l.token, l.dropped)
	if err == nil || sqlState(err) == "42883" { // undefined_function: there is no schema yet
		l.dropped, err = 0, nil
	}
	return err
}

func (l *lane) close() {
	if l.conn == nil {
		return
	}
	if l.dropped == 0 {
		l.dropped = l.conn.PgConn().PID()
	}
	ctx, cancel := context.WithTimeout(context.Background(), retryPause)
	defer cancel()
	_ = l.conn.Close(ctx) // it is closed, whether or not the database heard
	l.conn = nil
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
