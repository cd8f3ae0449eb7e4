package e2e_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// The limits that docs/reliability.md states.
const (
	memoryLimit     = 384 << 20
	hogsMemoryLimit = 1 << 30
	slowestSend     = 2 * time.Second
)

// shakeHands opens a session on a connection, as either side, and leaves the rest to the caller.
func shakeHands(t *testing.T, conn net.Conn, initiator bool) net.Conn {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(e2e.Patience)))
	establish, _ := packet.EstablishConnection{ClientGUID: wire.NewGUID(), NoPing: true}.AppendBinary(nil)
	parameters, _ := packet.ConnectionParameters{RecoverableAckTimeout: 500, AckTimeout: 20_000, WindowSize: 64}.AppendBinary(nil)
	for _, step := range [][]byte{establish, parameters} {
		if initiator {
			write(t, conn, step)
		}
		_, err := io.ReadFull(conn, step)
		require.NoError(t, err)
		if !initiator {
			write(t, conn, step) // an echo is a valid answer
		}
	}
	return conn
}

func write(t *testing.T, conn net.Conn, p []byte) {
	_, err := conn.Write(p)
	require.NoError(t, err)
}

func openSession(t *testing.T, s *e2e.Server) net.Conn {
	conn, err := net.Dial("tcp", s.Endpoint())
	require.NoError(t, err)
	return shakeHands(t, conn, true)
}

func encode(t *testing.T, destination string, ordinal uint32, size int) []byte {
	m, err := session.NewMessage(destination, make([]byte, size))
	require.NoError(t, err)
	m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime = wire.GUID{1}, ordinal, uint32(time.Now().Unix())
	raw, err := m.AppendBinary(nil)
	require.NoError(t, err)
	return raw
}

// sendSteadily sends one message at a time for a while, and requires that each is stored promptly.
func sendSteadily(t *testing.T, s *e2e.Server, length time.Duration) {
	const size = 1000
	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	defer cancel()
	healthy, err := session.Dial(ctx, s.Endpoint(), session.Config{})
	require.NoError(t, err)
	defer healthy.Close()
	var waits []time.Duration
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Millisecond) {
		m, err := session.NewMessage(e2e.FormatName(s.Address, "healthy"), []byte(e2e.Numbered(len(waits), size)))
		require.NoError(t, err)
		began := time.Now()
		require.NoError(t, healthy.Send(ctx, m))
		waits = append(waits, time.Since(began))
	}
	slices.Sort(waits)
	t.Logf("the healthy sender stored %d messages: median %v, slowest %v", len(waits), waits[len(waits)/2], slices.Max(waits))
	assert.Less(t, slices.Max(waits), slowestSend)
	assert.Equal(t, len(waits), s.ReceiveNumbered("healthy", 0, size))
}

func requireMemoryUnder(t *testing.T, s *e2e.Server, limit int64) {
	peak := s.PeakMemory()
	t.Logf("peak resident memory %d MiB, of %d allowed", peak>>20, limit>>20)
	require.Less(t, peak, limit)
}

// background runs work that the test's end stops, by its context or by closing its connections.
func background(t *testing.T) *sync.WaitGroup {
	var work sync.WaitGroup
	t.Cleanup(work.Wait)
	return &work
}

func TestIdleSlowAndDeafPeersStarveNobody(t *testing.T) {
	const idle, slow, flood, backlog = 5000, 1000, 200_000, 64
	s, work := e2e.NewServer(t, e2e.Build(t), "--queue", "healthy", "--queue", "q").Start(), background(t)
	destination := e2e.FormatName(s.Address, "q")
	for range idle {
		openSession(t, s)
	}

	huge := encode(t, destination, 1, packet.MaxSize-1024)
	tricklers := make([]net.Conn, slow)
	for i := range tricklers {
		tricklers[i] = openSession(t, s)
		write(t, tricklers[i], huge[:packet.BaseHeaderSize])
	}
	work.Go(func() {
		for at := packet.BaseHeaderSize; ; at++ {
			for _, conn := range tricklers {
				_, _ = conn.Write(huge[at : at+1]) // the count of sessions shows a failure
			}
			select {
			case <-t.Context().Done():
				return
			case <-time.After(time.Second):
			}
		}
	})

	// One peer never reads its acknowledgments, and another never reads its messages.
	var stream []byte
	for i := range uint32(flood) {
		stream = append(stream, encode(t, destination, i+1, 100)...)
	}
	deafSender, deafAddress := openSession(t, s), e2e.Address(t)
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(deafAddress, qm.Port)))
	require.NoError(t, err)
	defer listener.Close()
	for i := range backlog {
		require.NoError(t, s.SendNumbered(e2e.FormatName(deafAddress, "q"), message.Message{}, i, 1, 2<<20))
	}
	require.NoError(t, listener.SetDeadline(time.Now().Add(e2e.Patience)))
	deafReceiver, err := listener.Accept()
	require.NoError(t, err)
	shakeHands(t, deafReceiver, false)
	work.Go(func() { _, _ = deafSender.Write(stream) }) // the server may stop reading

	sendSteadily(t, s, 6*time.Second)
	stats, err := s.Client.Stats(t.Context())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, stats.Sessions, idle+slow+1, "the load lasted")
	assert.Positive(t, s.Depth("q"), "the deaf sender was heard")
	assert.Equal(t, backlog, s.Outgoing(e2e.FormatName(deafAddress, "q")).Messages)
	requireMemoryUnder(t, s, memoryLimit)
}

func TestPeersThatStallInHugePacketsStarveNobody(t *testing.T) {
	const hogs = 1000
	s, work := e2e.NewServer(t, e2e.Build(t), "--queue", "healthy").Start(), background(t)
	huge := encode(t, e2e.FormatName(s.Address, "healthy"), 1, packet.MaxSize-1024)
	conns := make([]net.Conn, hogs)
	for i := range conns {
		conns[i] = openSession(t, s)
	}
	for part := range slices.Chunk(conns, hogs/4) {
		work.Go(func() {
			for _, conn := range part {
				_, _ = conn.Write(huge[:len(huge)-1]) // the server ends those that it has no room for
			}
		})
	}
	sendSteadily(t, s, 3*time.Second)
	work.Wait()
	requireMemoryUnder(t, s, hogsMemoryLimit)
}
