package srmp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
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
	server := &http.Server{
		Handler: h, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: headerTimeout, ReadTimeout: ReadTimeout, IdleTimeout: idleTimeout,
	}
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(&gate{Listener: listener, handler: h}) }()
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

// gate bounds a listener's connections.
type gate struct {
	net.Listener
	handler            *Handler
	allowed, strangers atomic.Int64
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		v := &visit{Conn: conn, handler: g.handler, from: addressOf(conn.RemoteAddr().String()), count: &g.strangers}
		limit := maxStrangers
		if g.handler.Allows(v.from) {
			v.count, limit = &g.allowed, cmp.Or(g.handler.MaxConnections, 10_000)
		}
		if v.count.Add(1) <= int64(limit) {
			return v, nil
		}
		v.Close()
		g.handler.fail(v.from, 0, fmt.Errorf("more than %d connections are open", limit))
	}
}

// visit is a connection that reports the failures that never reach the Handler.
type visit struct {
	net.Conn
	handler *Handler
	from    netip.Addr
	count   *atomic.Int64

	greeted, closed sync.Once
	unanswered      atomic.Bool // bytes came since the last answer
	timedOut        atomic.Bool // in the last read
	renewed         time.Time   // the write deadline
	declined        bool        // the last read
}

// SetWriteDeadline leaves the deadline to Write.
func (v *visit) SetWriteDeadline(time.Time) error { return nil }

func (v *visit) Read(b []byte) (int, error) {
	// While a request waits for its sync, net/http reads one byte to learn of a hang-up. That would change
	// nothing here, and costs a system call and a wake-up. A reader that needs the byte asks again.
	if v.declined = len(b) == 1 && !v.declined; v.declined {
		return 0, nil
	}
	v.greeted.Do(v.shakeHands)
	n, err := v.Conn.Read(b)
	if v.timedOut.Store(err != nil && errors.Is(err, os.ErrDeadlineExceeded)); n > 0 {
		v.unanswered.Store(true)
	}
	return n, err
}

func (v *visit) shakeHands() {
	if secure, ok := v.Conn.(*tls.Conn); ok {
		if err := secure.HandshakeContext(context.Background()); err != nil && !errors.Is(err, io.EOF) {
			v.handler.fail(v.from, 0, fmt.Errorf("the TLS handshake: %w", err))
		}
	}
}

// Write holds back the 400 with which net/http answers a header that its timeout cut in mid-line. The
// sender would give up a good message.
func (v *visit) Write(b []byte) (int, error) {
	if v.timedOut.Load() && bytes.HasPrefix(b, []byte("HTTP/1.1 400")) {
		return 0, errors.Join(os.ErrDeadlineExceeded, v.Close())
	}
	v.unanswered.Store(false)
	if time.Since(v.renewed) > ReadTimeout/2 { // Server.WriteTimeout would set a timer for each request
		v.renewed = time.Now()
		_ = v.Conn.SetWriteDeadline(v.renewed.Add(ReadTimeout)) // on a closed connection the write fails too
	}
	return v.Conn.Write(b)
}

func (v *visit) Close() error {
	v.closed.Do(func() {
		if v.count.Add(-1); v.timedOut.Load() && v.unanswered.Load() {
			v.handler.fail(v.from, 0, fmt.Errorf("no whole request header came in %v", headerTimeout))
		}
	})
	return v.Conn.Close()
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
