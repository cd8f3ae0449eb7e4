package pgstore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/store/storetest"
)

const takeoverLimit, patience = 5 * time.Second, time.Minute

// once tries once, and takes over from no holder that is only slow.
var once = Options{Create: true, lapse: time.Hour}

func parse(t *testing.T, url string) Place {
	place, err := Parse(url)
	require.NoError(t, err)
	return place
}

func open(t *testing.T, ctx context.Context, url string) *Medium {
	m, err := Open(ctx, parse(t, url), Options{Create: true, Standby: func(error) {}})
	require.NoError(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

func connect(t *testing.T, db *pgtest.Server) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), db.Database())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func exec(t *testing.T, conn *pgx.Conn, sql string, args ...any) {
	_, err := conn.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func requireHolds(t *testing.T, m *Medium, offset int64, want string) {
	t.Helper()
	got := make([]byte, len(want))
	require.NoError(t, m.Read(1, offset, got))
	require.Equal(t, want, string(got))
}

// proxy stands between a Medium and the database.
type proxy struct {
	url string
	// frozen passes nothing, and keeps the connections open. afterNext freezes once the marker has gone
	// by, short of the five bytes that commit. dropReply breaks the connection in place of a reply to it.
	frozen, afterNext, dropReply atomic.Bool
}

const marker = "the marked write"

func newProxy(t *testing.T, db *pgtest.Server, name string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &proxy{url: strings.Replace(db.URL(name), db.Address, listener.Addr().String(), 1) + "&sslmode=disable"}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", db.Address)
			if err != nil {
				near.Close()
				continue
			}
			var doomed atomic.Bool
			go p.pass(t, far, near, func(data []byte) int {
				if bytes.Contains(data, []byte(marker)) {
					if doomed.Store(p.dropReply.Swap(false)); p.afterNext.Swap(false) {
						p.frozen.Store(true)
						return len(data) - 5
					}
				}
				return 0
			})
			go p.pass(t, near, far, func([]byte) int {
				if doomed.Load() {
					near.Close()
				}
				return 0
			})
		}
	}()
	return p
}

// pass lets see choose how many bytes of each read go ahead of a freeze.
func (p *proxy) pass(t *testing.T, to io.WriteCloser, from io.Reader, see func([]byte) int) {
	defer to.Close()
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		ahead := see(buffer[:n])
		_, _ = to.Write(buffer[:ahead]) // the next write fails too
		for p.frozen.Load() && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		if _, failed := to.Write(buffer[ahead:n]); err != nil || failed != nil {
			return
		}
	}
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// within counts time in short waits, so that a stall of the machine counts as only one of them.
func within(t *testing.T, limit time.Duration, f func() error) error {
	t.Helper()
	result := inBackground(f)
	for range limit / retryPause {
		select {
		case err := <-result:
			return err
		case <-time.After(retryPause):
		}
	}
	t.Fatal("not done in", limit)
	return nil
}

func TestTheStoreSuite(t *testing.T) {
	t.Parallel()
	db, places := pgtest.Need(t), 0
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		places++
		place := parse(t, db.URL(fmt.Sprint("q", places)))
		return func() (store.Medium, error) { return Open(t.Context(), place, once) }
	})
}

func TestAHolderFrozenInsideATransactionIsReplacedAndFenced(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t)
	via := newProxy(t, db, "q")
	old := open(t, t.Context(), via.url)
	require.NoError(t, old.Write(1, 0, []byte("kept")))
	via.afterNext.Store(true)
	write := inBackground(func() error { return old.Write(1, 4, []byte(marker)) })
	conn := connect(t, db)
	require.Eventually(t, func() bool {
		_, err := conn.Exec(t.Context(), `SELECT FROM msmq_managers FOR UPDATE NOWAIT`)
		return via.frozen.Load() && sqlState(err) == codeLockTimeout
	}, patience, time.Millisecond, "the frozen write must hold its lock")

	var next *Medium
	for next == nil { // a try that begins in the last second of the limit must succeed, however long it takes
		var due bool
		require.NoError(t, conn.QueryRow(t.Context(), `SELECT clock_timestamp() > renewed + $1 FROM msmq_leases`, takeoverLimit-time.Second).Scan(&due))
		var err error
		if next, err = Open(t.Context(), parse(t, db.URL("q")), Options{}); err != nil {
			require.ErrorIs(t, err, store.ErrLocked)
			require.False(t, due, "the lease has run out")
			time.Sleep(retryPause)
		}
	}
	defer next.Close()
	assert.False(t, old.Sound(), "the old holder must doubt its lease before another has it")
	require.NoError(t, next.Write(1, 4, []byte("next")))

	via.frozen.Store(false)
	require.ErrorIs(t, <-write, ErrLost)
	require.ErrorIs(t, old.AwaitLease(t.Context()), ErrLost)
	requireHolds(t, next, 0, "keptnext\x00\x00")
}

func TestEachOperationChecksTheTokenItself(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t)
	conn := connect(t, db)
	for name, operation := range map[string]func(*Medium) error{
		"write":  func(m *Medium) error { return m.Write(1, 0, []byte("late")) },
		"head":   func(m *Medium) error { return m.WriteHead(0, []byte("late")) },
		"retire": func(m *Medium) error { return m.Retire(1) },
		"read":   func(m *Medium) error { return m.Read(1, 0, make([]byte, 4)) },
	} {
		m := open(t, t.Context(), db.URL(name))
		require.NoError(t, m.Write(1, 0, []byte("kept")))
		exec(t, conn, `UPDATE msmq_managers SET token = 1 WHERE name = $1`, name) // the renewals see nothing of this
		require.ErrorIs(t, operation(m), ErrLost, name)
		require.NoError(t, m.Close())

		m = open(t, t.Context(), db.URL(name))
		requireHolds(t, m, 0, "kept")
		slots, err := m.ReadHead()
		require.NoError(t, err)
		require.Nil(t, slots[0])
	}
}

func TestACommitOfUnknownOutcomeIsAppliedOnce(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t)
	via, conn := newProxy(t, db, "q"), connect(t, db)
	m := open(t, t.Context(), via.url)
	require.NoError(t, m.Write(1, 0, []byte("kept")))
	via.dropReply.Store(true)
	require.NoError(t, m.Write(1, 4, []byte(marker)))
	require.False(t, via.dropReply.Load(), "a reply was dropped")
	var rows int
	require.NoError(t, conn.QueryRow(t.Context(), `SELECT count(*) FROM msmq_log`).Scan(&rows))
	assert.Equal(t, 2, rows)
	requireHolds(t, m, 0, "kept"+marker)

	_, err := conn.Exec(t.Context(), `SELECT msmq_fence($1, $2, $3)`, m.id, m.token, m.step-1)
	assert.Equal(t, codeFenced, sqlState(err), "an attempt that arrives after a later write is refused")

	exec(t, conn, `UPDATE msmq_managers SET step = step - 1`)
	require.ErrorContains(t, m.Write(1, 100, []byte("a hole")), "gone back in time")
}

func TestAnOutageIsWaitedOutAndLosesNothing(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t, "synchronous_commit=off", "wal_writer_delay=10s", "default_transaction_isolation=serializable")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m := open(t, ctx, db.URL("q"))
	require.NoError(t, m.Write(1, 0, []byte("kept")))
	require.NoError(t, db.Crash())
	require.NoError(t, within(t, time.Second, func() error {
		for m.Sound() {
			time.Sleep(time.Millisecond)
		}
		return nil
	}))

	got := make([]byte, 4)
	waiting := []<-chan error{
		inBackground(func() error { return m.Write(1, 4, []byte("more")) }),
		inBackground(func() error { return m.Read(1, 0, got) }),
		inBackground(func() error { return m.AwaitLease(t.Context()) }),
	}
	time.Sleep(leaseLength)
	for _, result := range waiting {
		require.Empty(t, result)
	}
	require.NoError(t, db.Start())
	_, err := Open(t.Context(), m.place, once)
	require.ErrorIs(t, err, store.ErrLocked, "a restart is no reason to take over")
	for _, result := range waiting {
		require.NoError(t, <-result)
	}
	assert.Equal(t, "kept", string(got))
	requireHolds(t, m, 0, "keptmore")

	require.NoError(t, db.Crash())
	stop()
	require.ErrorIs(t, within(t, stopGrace+2*time.Second, func() error { return m.Write(1, 8, []byte("late")) }), ErrAway)
}

func TestAStopDoesNotWaitForASilentDatabase(t *testing.T) {
	t.Parallel()
	via := newProxy(t, pgtest.Need(t), "q")
	ctx, stop := context.WithCancel(t.Context())
	m := open(t, ctx, via.url)
	via.frozen.Store(true)
	stop()
	require.ErrorIs(t, within(t, leaseLength+stopGrace+2*time.Second, func() error {
		defer m.Close()
		return m.Write(1, 0, []byte("late"))
	}), ErrAway)
}

func TestWhatWaitingCannotMendIsRefused(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t)
	refusal := func(url string) string {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := Open(ctx, parse(t, url), Options{Create: true, Standby: func(error) {}})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), db.Password)
		return err.Error()
	}
	assert.Contains(t, refusal(strings.Replace(db.URL("q"), "@", "x@", 1)), "password authentication failed")
	assert.Contains(t, refusal(strings.Replace(db.URL("q"), "/msmq?", "/other?", 1)), `"other" does not exist`)

	require.NoError(t, open(t, t.Context(), db.URL("q")).Close())
	conn := connect(t, db)
	exec(t, conn, `UPDATE msmq_schema SET version = 99`)
	assert.Contains(t, refusal(db.URL("q")), "version 99")
	exec(t, conn, `UPDATE msmq_schema SET version = $1`, len(upgrades))

	require.NoError(t, db.Admin(`ALTER SYSTEM SET fsync = off`))
	require.NoError(t, db.Crash())
	require.NoError(t, db.Start())
	assert.Contains(t, refusal(db.URL("q")), "fsync = off")
}
