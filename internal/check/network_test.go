package check

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// simulated runs a test in a bubble. Its time passes only while everything waits, so a timeout costs
// nothing, and a machine that stalls causes none.
func simulated(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func runSimulated(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { simulated(t, test) })
}

// network is the ports of 127.0.0.1 in memory, since a wait on a real socket stops a bubble's clock.
type network struct {
	t     *testing.T
	mu    sync.Mutex
	ports map[uint16]*port
	last  uint16
}

type port struct {
	address net.Addr
	backlog chan net.Conn
	open    context.Context
	close   func()
}

func (n *network) newAddress() *net.TCPAddr {
	n.last++
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 40000+n.last))
}

func (n *network) listen() net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := &port{address: n.newAddress(), backlog: make(chan net.Conn, 64)}
	p.open, p.close = context.WithCancel(n.t.Context())
	n.ports[addressOf(p.address).Port()] = p
	return p
}

func (p *port) Addr() net.Addr { return p.address }

func (p *port) Close() error {
	p.close()
	return nil
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.backlog:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.ports[netip.MustParseAddrPort(address).Port()]
	if p == nil || p.open.Err() != nil {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	client, server := &duplex{local: n.newAddress(), remote: p.address}, &duplex{local: p.address}
	server.remote = client.local
	client.out, server.in = n.oneWay()
	server.out, client.in = n.oneWay()
	p.backlog <- server
	return client, nil
}

// oneWay returns the ends of a pipe that buffers, as a socket does.
func (n *network) oneWay() (writer, reader net.Conn) {
	writer, entry := net.Pipe()
	exit, reader := net.Pipe()
	hangUp := func() {
		entry.Close()
		exit.Close()
	}
	context.AfterFunc(n.t.Context(), hangUp)
	go func() {
		defer hangUp()
		_, _ = io.Copy(exit, entry)
	}()
	return writer, reader
}

// duplex is a connection whose directions close apart.
type duplex struct {
	in, out       net.Conn
	local, remote net.Addr
}

func (d *duplex) Read(p []byte) (int, error)         { return d.in.Read(p) }
func (d *duplex) Write(p []byte) (int, error)        { return d.out.Write(p) }
func (d *duplex) LocalAddr() net.Addr                { return d.local }
func (d *duplex) RemoteAddr() net.Addr               { return d.remote }
func (d *duplex) SetReadDeadline(t time.Time) error  { return d.in.SetReadDeadline(t) }
func (d *duplex) SetWriteDeadline(t time.Time) error { return d.out.SetWriteDeadline(t) }
func (d *duplex) CloseWrite() error                  { return d.out.Close() }

func (d *duplex) SetDeadline(t time.Time) error {
	_ = d.SetWriteDeadline(t) // it fails after CloseWrite
	return d.SetReadDeadline(t)
}

func (d *duplex) Close() error {
	d.out.Close()
	return d.in.Close()
}
