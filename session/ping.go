package session

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const (
	pingInterval = time.Second // the Ping Response Timer (MS-MQQB 3.1.2.9)
	pingAttempts = 3
	// pingBuffer is roomy because Windows fails the read of a datagram that does not fit.
	pingBuffer = 64 << 10
)

// ErrNoPong is a ping that nobody answered. Current Windows does not answer unless EnablePingService is set.
var ErrNoPong = errors.New("no answer to the ping")

// Pong is the answer to a ping.
type Pong struct {
	ID        wire.GUID // of the queue manager that answered
	Refused   bool      // it would refuse a session
	RoundTrip time.Duration
}

// Ping asks the queue manager at address, over UDP, whether it would accept a session from id (MS-MQQB 3.1.7.6).
// The port defaults to 3527. It asks three times, a second apart, and then returns [ErrNoPong].
func Ping(ctx context.Context, address string, id wire.GUID) (Pong, error) {
	address = withPort(address, packet.PingPort)
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return Pong{}, fmt.Errorf("ping %s: %w", address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	pong, err := exchangePings(conn, id)
	if err == nil {
		return pong, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return Pong{}, fmt.Errorf("%w at %s: %w", ErrNoPong, address, err)
}

// exchangePings gives each attempt its own cookie, so that a late answer is timed from its own request.
func exchangePings(conn net.Conn, id wire.GUID) (Pong, error) {
	sentAt := map[uint32]time.Time{}
	buffer := make([]byte, pingBuffer)
	for range pingAttempts {
		cookie, now := rand.Uint32(), time.Now()
		sentAt[cookie] = now
		request, _ := packet.Ping{Cookie: cookie, QMGUID: id}.AppendBinary(nil)
		_ = conn.SetReadDeadline(now.Add(pingInterval))
		_, err := conn.Write(request)
		for err == nil {
			var n int
			var answer packet.Ping
			if n, err = conn.Read(buffer); err != nil || answer.Decode(buffer[:n], nil) != nil {
				continue
			}
			if asked, ok := sentAt[answer.Cookie]; ok {
				return Pong{ID: answer.QMGUID, Refused: answer.Refused, RoundTrip: time.Since(asked)}, nil
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return Pong{}, err
		}
	}
	return Pong{}, os.ErrDeadlineExceeded
}

// ServePing answers pings on conn as the queue manager id (3.1.7.7), until ctx ends or a read fails. It closes
// conn and returns the cause. An address that allow rejects gets no answer, and a nil allow admits all.
func ServePing(ctx context.Context, conn net.PacketConn, id wire.GUID, allow func(netip.Addr) bool) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buffer := make([]byte, pingBuffer)
	var answeredResponder time.Time
	for {
		n, from, err := conn.ReadFrom(buffer)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		var ping packet.Ping
		source, _ := from.(*net.UDPAddr)
		if ping.Decode(buffer[:n], nil) != nil || allow != nil && !allow(source.AddrPort().Addr().Unmap()) {
			continue
		}
		// An answer looks like a request, so one forged packet could set two responders answering each
		// other for ever. Answering their port once a second ends that.
		if source.AddrPort().Port() == packet.PingPort {
			if time.Since(answeredResponder) < pingInterval {
				continue
			}
			answeredResponder = time.Now()
		}
		ping.QMGUID, ping.Refused = id, false
		answer, _ := ping.AppendBinary(buffer[:0])
		_, _ = conn.WriteTo(answer, from) // one unreachable asker is no reason to stop
	}
}

// withPort adds port to a host name or an IP address that has none.
func withPort(address string, port int) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(port))
}
