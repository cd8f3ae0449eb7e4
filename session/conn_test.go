package session_test

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

// greet plays an initiator's handshake on peer.
func greet(t *testing.T, peer net.Conn) {
	_, err := peer.Write(greeting(64))
	require.NoError(t, err)
	_, err = io.ReadFull(peer, make([]byte, len(greeting(64))))
	require.NoError(t, err)
}

func TestTimersEndAConn(t *testing.T) {
	raw := message(100, true)
	discard := func(peer net.Conn) { _, _ = io.Copy(io.Discard, peer) }
	for name, c := range map[string]struct {
		sends int64
		peer  func(net.Conn) // after the handshake
		want  error
		after time.Duration
	}{
		"no handshake":      {0, nil, session.ErrHandshakeTimeout, time.Minute},
		"no messages":       {0, discard, session.ErrIdle, 5 * time.Minute},
		"no acknowledgment": {1, discard, session.ErrAckTimeout, 40 * time.Second},
		"a peer that sends and never reads": {0, func(peer net.Conn) {
			for _, err := peer.Write(raw); err == nil; _, err = peer.Write(raw) {
				time.Sleep(time.Second)
			}
		}, session.ErrStalled, 40 * time.Second},
		"a peer that trickles": {0, func(peer net.Conn) {
			for i := range raw {
				if _, err := peer.Write(raw[i : i+1]); err != nil {
					return
				}
				time.Sleep(time.Second)
			}
		}, session.ErrStalled, 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ours, peer := net.Pipe()
				start := time.Now()
				ended := run(t.Context(), session.NewConn(ours, session.Acceptor, session.Config{}, &counter{raw: raw, total: c.sends}))
				if c.peer != nil {
					greet(t, peer)
					c.peer(peer)
				}
				require.ErrorIs(t, <-ended, c.want)
				assert.InDelta(t, c.after.Seconds(), time.Since(start).Seconds(), 1)
			})
		})
	}
}

func TestAWakeStartsTheAckTimerOfABlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		endpoint := &counter{raw: message(4, false), total: 1}
		endpoint.sent.Store(1)
		conn := session.NewConn(ours, session.Acceptor, session.Config{AckTimeout: 3 * time.Second}, endpoint)
		ended, start := run(t.Context(), conn), time.Now()
		greet(t, peer)
		time.Sleep(100 * time.Second)
		endpoint.sent.Store(0)
		conn.Wake()
		_, _ = io.Copy(io.Discard, peer)
		require.ErrorIs(t, <-ended, session.ErrAckTimeout)
		assert.Equal(t, 103*time.Second, time.Since(start))
	})
}

func TestASlowEndpointIsNotBlamedOnThePeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		endpoint, raw := new(counter), message(4, false)
		conn := session.NewConn(ours, session.Acceptor, session.Config{}, endpoint)
		ended := run(t.Context(), conn)
		endpoint.onProgress = func() {
			if endpoint.taken.Load() == 1 {
				conn.Wake() // the writer now waits for the reader, which must not stop the bubble's clock
				time.Sleep(time.Minute)
			}
		}
		greet(t, peer)
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		for _, part := range [][]byte{slices.Concat(raw, raw[:20]), raw[20:]} {
			_, err := peer.Write(part)
			require.NoError(t, err)
		}
		require.ErrorIs(t, <-ended, session.ErrIdle)
		assert.EqualValues(t, 2, endpoint.taken.Load())
	})
}

func TestCancellingWaitsASecondForStored(t *testing.T) {
	for _, syncTime := range []time.Duration{300 * time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			ours, peer := net.Pipe()
			ctx, cancel := context.WithCancel(t.Context())
			endpoint := &counter{onProgress: cancel}
			endpoint.holdStored.Store(true)
			conn := session.NewConn(ours, session.Acceptor, session.Config{}, endpoint)
			ended, start := run(ctx, conn), time.Now()
			defer time.AfterFunc(syncTime, func() { endpoint.holdStored.Store(false); conn.Wake() }).Stop()

			greet(t, peer)
			_, err := peer.Write(message(4, true))
			require.NoError(t, err)
			answers, _ := io.ReadAll(peer)
			require.ErrorIs(t, <-ended, context.Canceled)
			assert.Equal(t, min(syncTime, time.Second), time.Since(start))
			last := decodeAll(t, answers[len(answers)-36:])[0].Ack
			assert.EqualValues(t, 1, last.AckSequenceNumber)
			assert.Equal(t, syncTime < time.Second, last.RecoverableMsgAckFlags == 1)
		})
	}
}

func TestTheLastAcknowledgmentsSurviveUnreadInput(t *testing.T) {
	peer, ours := connect(t, listen(t, "127.0.0.1"))
	defer peer.Close()
	endpoint := new(counter)
	// A bubble's clock stands still during real I/O, so a slow peer cannot outlast the wait for its close.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		endpoint.onProgress = cancel
		ended := run(ctx, session.NewConn(ours, session.Acceptor, session.Config{}, endpoint))
		greet(t, peer)
		_, err := peer.Write(slices.Repeat(message(1024, true), 8000))
		require.NoError(t, err)
		require.NoError(t, peer.(*net.TCPConn).CloseWrite())
		require.Error(t, <-ended)
	})

	answers, err := io.ReadAll(peer)
	require.NoError(t, err, "a close, not a reset")
	var last packet.SessionHeader
	for _, p := range decodeAll(t, answers) {
		last = p.Ack
	}
	assert.EqualValues(t, endpoint.taken.Load(), last.AckSequenceNumber)
}

func TestTwoPeersThatBothSendDoNotDeadlock(t *testing.T) {
	for name, dial := range map[string]func(*testing.T) (a, b net.Conn){
		"IPv4":       func(t *testing.T) (a, b net.Conn) { return connect(t, listen(t, "127.0.0.1")) },
		"IPv6":       func(t *testing.T) (a, b net.Conn) { return connect(t, listen(t, "::1")) },
		"unbuffered": func(*testing.T) (a, b net.Conn) { return net.Pipe() },
	} {
		t.Run(name, func(t *testing.T) {
			const total = 40
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			raw := message(1<<20, true)
			a, b := &counter{raw: raw, total: total}, &counter{raw: raw, total: total}
			a.onProgress = func() {
				if a.released.Load() == total && b.released.Load() == total {
					cancel()
				}
			}
			b.onProgress = a.onProgress
			client, server := dial(t)
			served := run(ctx, session.NewConn(server, session.Acceptor, session.Config{}, b))
			require.Error(t, session.NewConn(client, session.Initiator, session.Config{}, a).Run(ctx))
			require.Error(t, <-served)
			assert.Equal(t, []int64{total, total, total, total}, []int64{a.taken.Load(), b.taken.Load(), a.released.Load(), b.released.Load()})
		})
	}
}

func TestAConnectionThatFailsEndsTheSession(t *testing.T) {
	for _, role := range []session.Role{session.Initiator, session.Acceptor} {
		client, server := connect(t, listen(t, "127.0.0.1"))
		defer server.Close()
		client.Close()
		require.ErrorIs(t, session.NewConn(client, role, session.Config{}, new(counter)).Run(t.Context()), net.ErrClosed)
	}
}
