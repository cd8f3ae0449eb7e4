// Package qm is a durable MSMQ queue manager that runs inside a Go program.
//
// Open names a data directory. Send puts messages in a local queue, or in an outgoing queue that
// forwards them to another host. Receive leases messages until the caller commits or releases them.
// Serve accepts sessions from Windows and other queue managers.
//
// Whatever returns without an error is synced to disk, except a Send of express messages alone, which
// survives Close but perhaps not a crash. A message becomes visible to receivers and to the network
// only once it is synced. Calls that run at the same time share their syncs, and so do the messages
// of one call: batches are the way to speed.
//
// A context that ends while a call waits for its sync does not undo the call.
//
// A Manager is safe for concurrent use. Queue names are "orders" or `private$\orders` for a private
// queue, `.\orders` for a public one, "orders;journal" or "orders;poison" for a subqueue, the names
// in package queue for system queues, or a format name of this host. Letter case does not matter.
package qm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// ErrLocked means that another process has the directory open.
var ErrLocked = store.ErrLocked

// Manager is an open queue manager.
type Manager struct {
	options Options
	budget  *session.Budget
	guard   *security.Guard
	leased  store.Leased // nil unless another host can take the store over

	publishing chan struct{} // held during a change to the directory
	publishNow chan struct{} // starts a round of directoryLoop
	published  atomic.Bool   // the directory has all our queues

	mu       sync.Mutex // guards the engine, its store and the fields below
	engine   *engine.Engine
	store    *store.Store
	err      error         // why calls are refused
	flushed  chan struct{} // closed and replaced after each flush
	incoming int           // sessions that peers opened
	pacing   pacing

	flushNow, dialNow chan struct{}
	network           context.Context // ends when sessions must stop
	stopNetwork       context.CancelFunc
	sessions          sync.WaitGroup
	stopFlusher       chan struct{}
	flusherDone       chan struct{}
	done              chan struct{}
	close             func() error
}

// Open opens the queue manager in dir, making it if needed, and starts forwarding its outgoing queues.
// One process at a time can have a directory open; others get ErrLocked.
func Open(dir string, options Options) (*Manager, error) {
	medium, err := store.OpenOwnDir(dir)
	if err != nil {
		return nil, err
	}
	options.Keys = cmp.Or(options.Keys, security.NewFolder(filepath.Join(dir, security.FolderName)))
	options.Directory = cmp.Or(options.Directory, directory.Changing(directory.NewFile(filepath.Join(dir, directory.FileName)).IfPresent))
	return OpenMedium(medium, store.Options{}, options)
}

// OpenMedium is Open for the other kinds of storage in this module. It takes over the medium.
func OpenMedium(medium store.Medium, layout store.Options, options Options) (*Manager, error) {
	options.fillDefaults()
	if err := options.SRMP.Validate(); err != nil {
		return nil, errors.Join(err, medium.Close())
	}
	s, err := store.Open(medium, layout)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(time.Now(), s, options.engineConfig())
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	m := &Manager{
		options: options, budget: session.NewBudget(options.MaxBuffered), guard: options.guard(), engine: e, store: s,
		flushed: make(chan struct{}), flushNow: make(chan struct{}, 1), dialNow: make(chan struct{}, 1),
		stopFlusher: make(chan struct{}), flusherDone: make(chan struct{}), done: make(chan struct{}),
	}
	m.pacing.turn, m.publishing, m.publishNow = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	m.network, m.stopNetwork = context.WithCancel(context.Background())
	m.close = sync.OnceValue(m.shutDown)
	if m.leased, _ = medium.(store.Leased); m.leased != nil {
		go m.followLease()
	}
	go m.flushLoop()
	if !options.Offline {
		m.sessions.Go(m.dialLoop)
	}
	if !options.Offline && options.Directory != nil {
		m.sessions.Go(m.directoryLoop)
	}
	if err := m.change(context.Background(), func(time.Time) error { return nil }); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// ID returns the queue manager's GUID.
func (m *Manager) ID() wire.GUID { return m.engine.ID() }

// Done is closed once the Manager is closed or its store has failed. Err then says which.
func (m *Manager) Done() <-chan struct{} { return m.done }

// Err returns nil while the Manager works.
func (m *Manager) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// Close ends all sessions, syncs everything and unlocks the directory. Leased messages stay queued.
func (m *Manager) Close() error { return m.close() }

func (m *Manager) shutDown() error {
	m.mu.Lock()
	m.stopNetwork() // under the lock, so that no session starts during the wait
	m.mu.Unlock()
	m.sessions.Wait()
	if err := m.options.Directory.Rest(); err != nil {
		m.options.Logger.Warn("the directory's answers were not saved", "cause", err.Error())
	}

	m.mu.Lock()
	m.stop(queue.ErrClosed)
	m.mu.Unlock()
	close(m.stopFlusher)
	<-m.flusherDone

	m.mu.Lock()
	defer m.mu.Unlock()
	return m.store.Close()
}

// stop makes every later call fail with cause.
func (m *Manager) stop(cause error) {
	if m.err == nil {
		m.err = cause
		m.stopNetwork()
		close(m.done)
	}
}

// locked runs f on the engine, then starts the flush and the sessions that f made necessary.
func (m *Manager) locked(f func(now time.Time) error) error {
	m.mu.Lock()
	defer m.unlock()
	if m.err != nil {
		return m.err
	}
	return f(time.Now())
}

func (m *Manager) unlock() {
	if err := m.store.Err(); err != nil && m.err == nil {
		m.options.Logger.Error("the store failed; nothing more is accepted", "error", err)
		m.stop(fmt.Errorf("the store failed: %w", err))
	}
	m.noteChange()
	flush, dial := m.engine.Dirty(), m.engine.WantsDial()
	m.mu.Unlock()
	if flush {
		signal(m.flushNow)
	}
	if dial {
		signal(m.dialNow)
	}
}

// change runs f on the engine and waits until its changes are synced.
func (m *Manager) change(ctx context.Context, f func(now time.Time) error) error {
	if err := m.awaitRoom(ctx); err != nil {
		return err
	}
	var epoch uint64
	err := m.locked(func(now time.Time) error {
		err := f(now)
		epoch = m.engine.Commit()
		return err
	})
	if err != nil {
		return err
	}
	return m.awaitSync(ctx, epoch)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// DialFunc opens a connection. It has the shape of net.Dialer.DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)
