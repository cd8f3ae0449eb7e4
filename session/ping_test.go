package session_test

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

func listenUDP(t *testing.T, host string) net.PacketConn {
	listen(t, host) // skips a family that the host lacks
	conn, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestPingOverBothFamilies(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			conn, served := listenUDP(t, host), make(chan error)
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				served <- session.ServePing(ctx, conn, peerID, func(from netip.Addr) bool { return from.String() == host })
			}()
			pong, err := session.Ping(ctx, conn.LocalAddr().String(), ourID)
			require.NoError(t, err)
			assert.Equal(t, peerID, pong.ID)
			assert.False(t, pong.Refused)
			cancel()
			require.ErrorIs(t, <-served, context.Canceled)
		})
	}
}

func TestPingAsksAgainAndIgnoresStrayAnswers(t *testing.T) {
	t.Parallel()
	conn := listenUDP(t, "127.0.0.1")
	go func() {
		buffer := make([]byte, 64)
		_, _, _ = conn.ReadFrom(buffer) // lost
		_, from, _ := conn.ReadFrom(buffer)
		var ping packet.Ping
		check(ping.Decode(buffer, nil))
		for _, answer := range [][]byte{
			[]byte("noise"),
			encode(packet.Ping{Cookie: ping.Cookie + 1, QMGUID: otherID}),
			encode(packet.Ping{Cookie: ping.Cookie, QMGUID: peerID, Refused: true}),
		} {
			_, _ = conn.WriteTo(answer, from)
		}
	}()
	began := time.Now()
	pong, err := session.Ping(t.Context(), conn.LocalAddr().String(), ourID)
	require.NoError(t, err)
	assert.Equal(t, peerID, pong.ID)
	assert.True(t, pong.Refused)
	assert.LessOrEqual(t, pong.RoundTrip, time.Since(began)-time.Second, "timed from the second request")
}

func TestAStrangerGetsNoPong(t *testing.T) {
	conn := listenUDP(t, "127.0.0.1")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	refuse := func(netip.Addr) bool { // the wait for an answer starts once the ping has come
		time.AfterFunc(100*time.Millisecond, func() { cancel(context.DeadlineExceeded) })
		return false
	}
	go func() { _ = session.ServePing(t.Context(), conn, peerID, refuse) }()
	_, err := session.Ping(ctx, conn.LocalAddr().String(), ourID)
	require.ErrorIs(t, err, session.ErrNoPong)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

// datagrams is a socket that has these requests waiting, all from one port, and then fails.
type datagrams struct {
	net.PacketConn
	port              int
	requests, answers [][]byte
}

func (d *datagrams) Close() error { return nil }

func (d *datagrams) ReadFrom(buffer []byte) (int, net.Addr, error) {
	if len(d.requests) == 0 {
		return 0, nil, net.ErrClosed
	}
	n := copy(buffer, d.requests[0])
	d.requests = d.requests[1:]
	return n, &net.UDPAddr{IP: net.IPv6loopback, Port: d.port}, nil
}

func (d *datagrams) WriteTo(answer []byte, _ net.Addr) (int, error) {
	d.answers = append(d.answers, append([]byte(nil), answer...))
	return len(answer), nil
}

func answers(t *testing.T, id wire.GUID, port int, requests ...[]byte) [][]byte {
	conn := &datagrams{port: port, requests: requests}
	require.ErrorIs(t, session.ServePing(t.Context(), conn, id, nil), net.ErrClosed)
	return conn.answers
}

func TestTwoRespondersDoNotAnswerEachOtherForEver(t *testing.T) {
	ping := encode(packet.Ping{Cookie: 1})
	assert.Len(t, answers(t, ourID, 4000, ping, ping[:10], ping), 2)
	assert.Len(t, answers(t, ourID, packet.PingPort, ping, ping), 1)
}

func TestTheWindowsPingGetsTheAnswerThatWindowsGave(t *testing.T) {
	var want packet.Ping
	require.NoError(t, want.Decode(testenv.Shared(t, "windows/2-ping-response.bin"), nil))
	assert.Equal(t, [][]byte{encode(want)}, answers(t, want.QMGUID, 4057, testenv.Shared(t, "windows/1-ping-request.bin")))
}
