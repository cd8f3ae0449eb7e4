package load_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serve(t *testing.T, m message.Message) (*qm.Manager, *load.Peer) {
	manager, err := qm.Open(t.TempDir(), qm.Options{Offline: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, manager.Close()) })
	require.NoError(t, manager.CreateQueue(t.Context(), "q", queue.Options{Transactional: m.Delivery == message.Transactional}))
	listener := listen(t)
	go manager.Serve(t.Context(), listener) //nolint:errcheck // it ends with the test
	peer, err := load.NewPeer(listener.Addr().String(), m, "q")
	require.NoError(t, err)
	return manager, peer
}

func TestEveryMessageEntersTheQueueAcrossSessions(t *testing.T) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		t.Run(delivery.String(), func(t *testing.T) {
			body := load.Body(10)
			manager, peer := serve(t, message.Message{Body: body, Delivery: delivery})
			peer.Window = 64
			require.NoError(t, peer.Stream(t.Context(), 66_000))
			times, err := peer.Step(t.Context(), 5)
			require.NoError(t, err)
			require.Len(t, times, 5)

			last, err := manager.Peek(t.Context(), "q", queue.Read{Seek: queue.Last})
			require.NoError(t, err)
			require.Equal(t, body, last[0].Body)
			require.Equal(t, delivery, last[0].Delivery)
			require.EqualValues(t, 66_005, last[0].ID.Ordinal)
			info, err := manager.Queue("q")
			require.NoError(t, err)
			require.Equal(t, 66_005, info.Messages)
		})
	}
}

func TestAnotherQueueManagerGetsNothing(t *testing.T) {
	manager, peer := serve(t, message.Message{})
	peer.Expect = wire.NewGUID()
	require.ErrorContains(t, peer.Stream(t.Context(), 1), "answered there")
	info, err := manager.Queue("q")
	require.NoError(t, err)
	require.Zero(t, info.Messages)
}

func TestWindowHoldsAgainstAWiderOne(t *testing.T) {
	listener := listen(t)
	peer, err := load.NewPeer(listener.Addr().String(), message.Message{}, "q")
	require.NoError(t, err)
	peer.Window = 64
	widest := 0
	_, err = load.Together(t.Context(), func(ctx context.Context) error { return peer.Stream(ctx, 1000) }, func(ctx context.Context) error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		s, err := session.Accept(ctx, conn, session.Config{Window: 1000})
		if err != nil {
			return err
		}
		for d, err := s.Receive(ctx); err == nil; d, err = s.Receive(ctx) {
			widest = max(widest, len(d.Messages))
			d.Stored()
		}
		return s.Close()
	})
	require.NoError(t, err)
	require.InDelta(t, 48, widest, 16, "the most messages in one read")
}

func TestPercentilesAreNearestRanks(t *testing.T) {
	times := load.Latencies{4, 1, 3, 2}
	for p, want := range map[float64]time.Duration{0: 1, 50: 2, 51: 3, 100: 4} {
		require.Equal(t, want, times.Percentile(p))
	}
}
