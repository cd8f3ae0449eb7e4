package qm

import (
	"context"
	"errors"
	"net"
)

// awaitLease waits while another host may have taken the store over. Express messages are acknowledged
// without a sync, so the fence around each commit does not cover them.
func (m *Manager) awaitLease(ctx context.Context) error {
	if m.leased == nil {
		return nil
	}
	return m.leased.AwaitLease(ctx)
}

// followLease stops the Manager when its lease ends, even if it has nothing to write.
func (m *Manager) followLease() {
	select {
	case <-m.done:
	case <-m.leased.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		m.stop(m.leased.Err())
	}
}

// leasedConn holds back a session's output, with the acknowledgments that were due before a freeze.
type leasedConn struct {
	net.Conn
	manager *Manager
}

func (c leasedConn) Write(p []byte) (int, error) {
	if err := c.manager.awaitLease(c.manager.network); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c leasedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
