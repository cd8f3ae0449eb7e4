package qm_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// world is queue managers on an in-memory network and disks, in a bubble whose time is simulated.
type world struct {
	*testing.T
	mu    sync.Mutex
	ports map[netip.Addr]*port
	conns []net.Conn
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&world{T: t, ports: map[netip.Addr]*port{}}) })
}

// pass lets time go by, and everything that can happen happen.
func (w *world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// cut breaks every connection.
func (w *world) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
	w.conns = nil
}

type port struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

type pipe struct {
	net.Conn
	remote netip.Addr
}

func (p pipe) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(p.remote, qm.Port))
}

func (w *world) dial(from, to netip.Addr) (net.Conn, error) {
	w.mu.Lock()
	p := w.ports[to]
	near, far := net.Pipe()
	w.conns = append(w.conns, near)
	w.mu.Unlock()
	if p != nil {
		select {
		case p.conns <- pipe{far, from}:
			return pipe{near, to}, nil
		case <-p.closed:
		}
	}
	return nil, errors.New("connection refused")
}

// host is one queue manager of a world.
type host struct {
	*qm.Manager
	w       *world
	disk    *vfs.Mem
	options qm.Options
}

// host starts the queue manager at 127.0.0.n.
func (w *world) host(n byte, configure ...func(*qm.Options)) *host {
	h := &host{w: w, disk: vfs.NewMem()}
	h.options = qm.Options{
		Address: netip.AddrFrom4([4]byte{127, 0, 0, n}),
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			return w.dial(h.options.Address, netip.MustParseAddrPort(address).Addr())
		},
		LookupHost: func(_ context.Context, name string) ([]netip.Addr, error) {
			var n byte
			if _, err := fmt.Sscanf(name, "host%d", &n); err != nil {
				return nil, fmt.Errorf("lookup %s: no such host", name)
			}
			return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, n})}, nil
		},
	}
	for _, f := range configure {
		f(&h.options)
	}
	h.start()
	w.Cleanup(func() { h.Close() })
	return h
}

func openOn(fs vfs.FS, options qm.Options) (*qm.Manager, error) {
	medium, err := store.OpenDir(fs, "data")
	if err != nil {
		return nil, err
	}
	return qm.OpenMedium(medium, store.Options{SegmentSize: 64 << 10, BlockSize: 512}, options)
}

func (h *host) start() {
	m, err := openOn(h.disk, h.options)
	require.NoError(h.w, err)
	p := &port{conns: make(chan net.Conn), closed: make(chan struct{})}
	h.w.mu.Lock()
	h.Manager, h.w.ports[h.options.Address] = m, p
	h.w.mu.Unlock()
	go m.Serve(context.Background(), p) //nolint:errcheck // it ends with the Manager
	synctest.Wait()
}

// kill stops the host as kill -9 would.
func (h *host) kill() {
	left := h.disk.Kill()
	h.w.cut()
	h.Close()
	h.disk = left
}

func (h *host) crash() {
	h.kill()
	h.start()
}

func (h *host) name(queue string) string {
	return fmt.Sprintf(`DIRECT=TCP:%s\private$\%s`, h.options.Address, queue)
}

func (h *host) create(name string, options queue.Options) *host {
	h.w.Helper()
	require.NoError(h.w, h.CreateQueue(h.w.Context(), name, options))
	return h
}

func (h *host) queues(names ...string) *host {
	for _, name := range names {
		h.create(name, queue.Options{})
	}
	return h
}

// send queues messages and lets them travel.
func (h *host) send(destination string, messages ...message.Message) []packet.MessageID {
	h.w.Helper()
	ids, err := h.Send(h.w.Context(), destination, messages...)
	require.NoError(h.w, err)
	synctest.Wait()
	return ids
}

func (h *host) peek(name string) (messages []message.Message) {
	h.w.Helper()
	synctest.Wait()
	for m, err := range h.Browse(h.w.Context(), name) {
		require.NoError(h.w, err)
		messages = append(messages, m)
	}
	return messages
}

func (h *host) lease(name string, count int) *qm.Lease {
	h.w.Helper()
	lease, err := h.Receive(h.w.Context(), name, queue.Read{Max: count, NoWait: true})
	require.NoError(h.w, err)
	return lease
}

func (h *host) take(name string, count int) []message.Message {
	h.w.Helper()
	lease := h.lease(name, count)
	require.NoError(h.w, lease.Commit(h.w.Context()))
	synctest.Wait()
	return lease.Messages()
}

func (h *host) outgoing(destination string) queue.Outgoing {
	h.w.Helper()
	synctest.Wait()
	all, err := h.Outgoing()
	require.NoError(h.w, err)
	for _, o := range all {
		if o.Destination == destination {
			return o
		}
	}
	h.w.Fatalf("no outgoing queue for %s in %v", destination, all)
	return queue.Outgoing{}
}

func (h *host) stats() queue.Stats {
	stats, err := h.Stats()
	require.NoError(h.w, err)
	return stats
}

func texts(delivery message.Delivery, bodies ...string) (messages []message.Message) {
	for _, body := range bodies {
		messages = append(messages, message.Message{Body: []byte(body), Delivery: delivery})
	}
	return messages
}

func plain(bodies ...string) []message.Message { return texts(message.Recoverable, bodies...) }
func transactional(bodies ...string) []message.Message {
	return texts(message.Transactional, bodies...)
}

func bodies(messages []message.Message) (found []string) {
	for _, m := range messages {
		found = append(found, string(m.Body))
	}
	return found
}

func classes(messages []message.Message) (found []packet.Class) {
	for _, m := range messages {
		found = append(found, m.Class)
	}
	return found
}
