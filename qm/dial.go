package qm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/session"
)

const dialTimeout = 10 * time.Second

// dialLoop gives each peer that the engine wants a goroutine of its own, so that a dead one holds up no other.
func (m *Manager) dialLoop() {
	poster := m.newPoster()
	defer poster.Close()
	for {
		select {
		case <-m.network.Done():
			return
		case <-m.dialNow:
		}
		links, _ := view(m, func(now time.Time) ([]*engine.Link, error) { return m.engine.Dials(now), nil })
		for _, link := range links {
			m.sessions.Go(func() {
				if link.Target.HTTP {
					m.closeLink(link, m.runPosts(m.network, poster, link))
					return
				}
				conn, err := m.dial(m.network, link.Target)
				if err != nil {
					m.closeLink(link, err)
					return
				}
				m.runSession(m.network, conn, link, session.Initiator, session.Config{Server: link.Target.Server})
			})
		}
	}
}

// dial resolves the target anew, and tries each of its addresses.
func (m *Manager) dial(ctx context.Context, target engine.Target) (net.Conn, error) {
	host, port, err := m.route(target.Host)
	if err != nil {
		return nil, err
	}
	return m.dialHost(ctx, host, port, target.Reply)
}

func (m *Manager) dialHost(ctx context.Context, host string, port uint16, reply bool) (net.Conn, error) {
	addresses, err := m.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	failures := make([]string, len(addresses))
	for i, address := range addresses {
		if reply && !m.Allows(address) {
			failures[i] = fmt.Sprintf("%s: %v", address, errNotAllowed)
			continue
		}
		conn, err := m.connect(ctx, netip.AddrPortFrom(address.Unmap(), port))
		if err == nil {
			return conn, nil
		}
		failures[i] = err.Error()
	}
	return nil, errors.New(strings.Join(failures, "; "))
}

func (m *Manager) route(host string) (string, uint16, error) {
	for from, to := range m.options.Routes {
		if strings.EqualFold(from, host) {
			host, portText, err := net.SplitHostPort(to)
			port, portErr := strconv.ParseUint(portText, 10, 16)
			if err != nil || portErr != nil {
				return "", 0, fmt.Errorf("the route for %q is %q, not host:port", from, to)
			}
			return host, uint16(port), nil
		}
	}
	return host, Port, nil
}

func (m *Manager) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := m.options.LookupHost(ctx, host)
	if err == nil && len(addresses) == 0 {
		err = fmt.Errorf("%s has no address", host)
	}
	return addresses, err
}

func (m *Manager) connect(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if m.options.Dial != nil {
		return m.options.Dial(ctx, "tcp", to.String())
	}
	var dialer net.Dialer
	// A loopback address cannot reach other hosts, nor one family the other.
	if from := m.options.Address; from.IsValid() && from.Is4() == to.Addr().Is4() && (!from.IsLoopback() || to.Addr().IsLoopback()) {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))
	}
	return dialer.DialContext(ctx, "tcp", to.String())
}
