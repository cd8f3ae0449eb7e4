package e2e

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay passes TCP connections on, and meters the bytes toward their target. Left alone, a transfer would
// be over before a second kill; through a Relay, each kill falls at a chosen byte of it.
type Relay struct {
	mu        sync.Mutex
	changed   *sync.Cond
	allowance int64
	alarm     int64 // rings when the allowance is down to this
	rung      chan struct{}
}

// NewRelay listens on an endpoint and passes nothing until Allow. Its own connections come from source.
func NewRelay(t testing.TB, endpoint string, source netip.Addr, target string) *Relay {
	t.Helper()
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))}
	return NewRelayTo(t, endpoint, func() (net.Conn, error) { return dialer.Dial("tcp", target) })
}

// NewRelayTo is NewRelay for a target that moves.
func NewRelayTo(t testing.TB, endpoint string, dial func() (net.Conn, error)) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", endpoint)
	require.NoError(t, err)
	r := new(Relay)
	r.changed = sync.NewCond(&r.mu)
	t.Cleanup(func() {
		listener.Close()
		r.Open()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.pass(conn, dial)
		}
	}()
	return r
}

// Allow lets at most limit more bytes pass. The channel is closed once signal of them have.
func (r *Relay) Allow(signal, limit int64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.allowance, r.alarm, r.rung = limit, limit-signal, make(chan struct{})
	r.changed.Broadcast()
	return r.rung
}

// Hold lets nothing more pass.
func (r *Relay) Hold() { r.Allow(0, 0) }

// Open lets everything pass.
func (r *Relay) Open() { r.Allow(0, 1<<62) }

// take waits for an allowance, and uses up to n bytes of it.
func (r *Relay) take(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.allowance == 0 {
		r.changed.Wait()
	}
	taken := min(int64(n), r.allowance)
	if r.allowance -= taken; r.allowance <= r.alarm && r.rung != nil {
		close(r.rung)
		r.rung = nil
	}
	return int(taken)
}

func (r *Relay) pass(near net.Conn, dial func() (net.Conn, error)) {
	defer near.Close()
	r.take(0) // the target may be restarting, and a refusal would make the sender back off
	far, err := dial()
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		_, _ = io.Copy(near, far) // either end may be killed
		near.Close()
	}()
	_, _ = io.Copy(metered{r, far}, near)
}

type metered struct {
	relay *Relay
	to    io.Writer
}

func (m metered) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = m.to.Write(p[written:][:m.relay.take(len(p)-written)])
	}
	return written, err
}
