package session_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/session"
)

// pair is two machines that pass bytes to each other in memory.
type pair struct {
	sender, receiver *session.Machine
	buffer           []byte
}

func newPair(sender, receiver session.Endpoint) *pair {
	return &pair{
		sender:   session.NewInitiator(epoch, session.Config{ID: ourID}, sender),
		receiver: session.NewAcceptor(epoch, session.Config{ID: peerID}, receiver),
	}
}

func (p *pair) roundTrip() {
	p.buffer = p.sender.Output(epoch, p.buffer[:0])
	feed(p.receiver, epoch, p.buffer)
	p.buffer = p.receiver.Output(epoch, p.buffer[:0])
	feed(p.sender, epoch, p.buffer)
}

// BenchmarkMachine is the cost of sending, receiving, acknowledging and releasing 1 KiB, without sockets.
func BenchmarkMachine(b *testing.B) {
	b.SetBytes(1024)
	b.ReportAllocs()
	sender := &counter{raw: message(1024, true), total: int64(b.N)}
	for sender.released.Load() < sender.total {
		for p := newPair(sender, new(counter)); p.sender.Err() == nil && sender.released.Load() < sender.total; {
			p.roundTrip()
		}
	}
}

// BenchmarkConn sends 1 KiB bodies over loopback, with a new connection after each 65,535.
func BenchmarkConn(b *testing.B) {
	for _, recoverable := range []bool{false, true} {
		for _, window := range []uint16{64, 1024} {
			b.Run(fmt.Sprintf("recoverable=%t/window=%d", recoverable, window), func(b *testing.B) {
				listener := listen(b, "127.0.0.1")
				ctx, cancel := context.WithCancel(b.Context())
				defer cancel()
				sender := &counter{raw: message(1024, recoverable), total: int64(b.N)}
				sender.onProgress = func() {
					if sender.released.Load() == sender.total {
						cancel()
					}
				}
				b.ReportAllocs()
				for ctx.Err() == nil {
					client, server := connect(b, listener)
					served := run(b.Context(), session.NewConn(server, session.Acceptor, session.Config{Window: window}, new(counter)))
					err := session.NewConn(client, session.Initiator, session.Config{}, sender).Run(ctx)
					require.Error(b, <-served)
					if ctx.Err() == nil {
						require.ErrorIs(b, err, session.ErrExhausted)
					}
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
			})
		}
	}
}

// BenchmarkSession is Post to Receive over loopback.
func BenchmarkSession(b *testing.B) {
	peer := receiver(func([]byte) {})
	defer peer.Close()
	s, err := session.Dial(b.Context(), peer.Addr().String(), session.Config{})
	require.NoError(b, err)
	defer s.Close()
	m := newMessage(1024, true)
	b.ReportAllocs()
	for range b.N {
		check(s.Post(b.Context(), m))
	}
	require.NoError(b, s.Flush(b.Context()))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}

func run(ctx context.Context, conn *session.Conn) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- conn.Run(ctx) }()
	return ended
}
