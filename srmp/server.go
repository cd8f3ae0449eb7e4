package srmp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 5 * time.Minute // Windows's Session Cleanup Timer
	shutdownGrace = time.Second
	// maxStrangers bounds the connections from outside Allows that still get their 403.
	maxStrangers = 100
)

// Serve runs an HTTP/1.1 server with limits fit for SRMP until ctx ends, and then returns nil.
func (h *Handler) Serve(ctx context.Context, listener net.Listener) error {
	gate := &gate{Handler: h, open: map[net.Conn]*visit{}, counts: map[bool]int{}}
	server := &http.Server{
		Handler: gate, ConnContext: gate.admit, ConnState: gate.follow, ErrorLog: log.New(gate, "", 0),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: ReadTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // a sender that is cut off tries again
	return nil
}

// gate counts a server's connections, and reports those that fail before they reach the Handler.
type gate struct {
	*Handler
	mu     sync.Mutex
	open   map[net.Conn]*visit
	counts map[bool]int // by visit.allowed
}

type visit struct {
	from    netip.Addr
	allowed bool
	began   time.Time
	served  atomic.Bool
}

type visitKey struct{}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Context().Value(visitKey{}).(*visit).served.Store(true)
	g.Handler.ServeHTTP(w, r)
}

func (g *gate) admit(ctx context.Context, conn net.Conn) context.Context {
	v := &visit{from: addressOf(conn.RemoteAddr().String()), began: time.Now()}
	limit := maxStrangers
	if v.allowed = g.Allows(v.from); v.allowed {
		limit = cmp.Or(g.MaxConnections, 10_000)
	}
	g.mu.Lock()
	g.open[conn] = v
	g.counts[v.allowed]++
	excess := g.counts[v.allowed] > limit
	g.mu.Unlock()
	if excess {
		conn.Close()
		g.fail(v.from, 0, fmt.Errorf("%s: more than %d connections are open", v.from, limit))
	}
	return context.WithValue(ctx, visitKey{}, v)
}

func (g *gate) follow(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	g.mu.Lock()
	v := g.open[conn]
	delete(g.open, conn)
	g.counts[v.allowed]--
	g.mu.Unlock()
	if !v.served.Load() && time.Since(v.began) >= headerTimeout {
		g.fail(v.from, 0, fmt.Errorf("%s sent no whole request header in %v", v.from, headerTimeout))
	}
}

// Write takes a line of the server's log, such as that of a failed TLS handshake.
func (g *gate) Write(line []byte) (int, error) {
	g.fail(netip.Addr{}, 0, errors.New(strings.TrimSpace(string(line))))
	return len(line), nil
}

func (h *Handler) fail(from netip.Addr, status int, cause error) {
	if h.Failed != nil {
		h.Failed(from, status, cause)
	}
}

func addressOf(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote) // the zero address is allowed nowhere
	return address.Addr().Unmap()
}
