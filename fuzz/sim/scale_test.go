package sim

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// BenchmarkOwedOrderAcks is a sender that starts many sequences and takes no OrderAck. The time for each
// must not grow with their number.
func BenchmarkOwedOrderAcks(b *testing.B) {
	for _, sequences := range []int{5_000, 50_000} {
		b.Run(strconv.Itoa(sequences), func(b *testing.B) {
			for b.Loop() {
				startSequences(b, sequences)
			}
		})
	}
}

func startSequences(b *testing.B, count int) {
	n := newWorld(100).newNode(0) // a seed with large segments
	n.install()
	link := n.engine.NewLink()
	link.Connected(netip.MustParseAddrPort("192.0.2.200:1801"), func() {})
	require.NoError(b, link.Opened(n.wall(), wire.GUID{1}))
	var m session.Message
	m.User.SourceQueueManager, m.User.Recoverable = wire.GUID{1}, true
	m.HasTransaction, m.Transaction = true, packet.TransactionHeader{TxSequenceID: 1, TxSequenceNumber: 1}
	for i := range count {
		to, err := packet.ParseFormatName(place{n, strconv.Itoa(i)}.String())
		require.NoError(b, err)
		require.NoError(b, m.User.SetDestination(to))
		m.Raw, err = m.AppendBinary(m.Raw[:0])
		require.NoError(b, err)
		_, err = link.Deliver(n.wall(), []session.Message{m})
		require.NoError(b, err)
	}
	n.sync()
}
