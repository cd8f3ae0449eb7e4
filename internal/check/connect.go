package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/session"
)

func (r *run) resolve(ctx context.Context) Step {
	host := r.Destination.Host
	if address, err := netip.ParseAddr(host); err == nil {
		r.addresses = []netip.Addr{address.Unmap()}
		return passed("%s is an address", host)
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	found, err := r.LookupHost(ctx, host)
	if err != nil || len(found) == 0 {
		return nameUnknown.seen("%s: %v", host, cmp.Or(err, errors.New("it has no address")))
	}
	for _, address := range found {
		r.addresses = append(r.addresses, address.Unmap())
	}
	// IPv4 first, because an MSMQ host nearly always answers from it.
	slices.SortStableFunc(r.addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return passed("%s is %s", host, strings.Trim(fmt.Sprint(r.addresses), "[]"))
}

// connect tries each address. If all fail, the first one's failure is the one explained.
func (r *run) connect(ctx context.Context) Step {
	var problems []Problem
	var failures []string
	for _, address := range r.addresses {
		to, from, began := netip.AddrPortFrom(address, r.Port), r.facing(ctx, address), time.Now()
		conn, err := r.dial(ctx, from, to)
		if err == nil {
			r.conn, r.to, r.From = conn, to, conn.ends[ours].Addr()
			return passed("%s from %s, in %.1f ms", to, r.From, time.Since(began).Seconds()*1000)
		}
		problems, failures = append(problems, dialProblem(err)), append(failures, err.Error())
	}
	return problems[0].seen("%s", strings.Join(failures, "; "))
}

// facing returns the local address for a destination, or the zero address to let the system choose.
func (r *run) facing(ctx context.Context, to netip.Addr) netip.Addr {
	if r.From.IsValid() {
		return r.From
	}
	options, _ := qm.WayBack(ctx, directName(to.String(), r.Destination.Path).String(), qm.Options{}) // dialing names the cause
	return options.Address
}

func (r *run) dial(ctx context.Context, from netip.Addr, to netip.AddrPort) (*tapped, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	began := time.Now()
	conn, err := r.Dial(ctx, from, to)
	if err == nil {
		return r.recorder.tap(conn, ours, began), nil
	}
	if problem := dialProblem(err); problem != unreachable {
		r.recorder.attempt(from, to, began, problem == connectionRefused)
	}
	return nil, err
}

func dialProblem(err error) Problem {
	const refusedOnWindows = syscall.Errno(10061) // WSAECONNREFUSED
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows) {
		return connectionRefused
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return connectionFiltered
	}
	return unreachable
}

func (r *run) handshake(ctx context.Context) Step {
	r.openWayBack(ctx)
	conn := r.conn
	r.conn = nil
	switch err := r.shakeHands(ctx, conn); {
	case err == nil:
		r.report.Peer = r.link.peer
		return passed("queue manager %s", r.report.Peer)
	case errors.Is(err, session.ErrRefused):
		return sessionRefused.seen("%v", err)
	case errors.Is(err, session.ErrHandshakeTimeout):
		return handshakeSilent.seen("%v", err)
	case brokeProtocol(err):
		return notMSMQ.seen("%v", err)
	default:
		return handshakeClosed.seen("%v", err)
	}
}

func brokeProtocol(err error) bool {
	return errors.Is(err, session.ErrMalformed) || errors.Is(err, session.ErrUnexpected) || errors.Is(err, session.ErrCounts)
}
