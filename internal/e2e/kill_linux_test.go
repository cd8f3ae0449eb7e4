package e2e_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

var seed = flag.Uint64("seed", 0, "the seed for the order and places of the kills; 0 picks one")

func TestKilledServersDeliverOnceAndInOrder(t *testing.T) {
	const messages, perTransaction, size, kills = 100_000, 100, 100, 50
	binary, seed := e2e.Build(t), cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed %d", seed)
	sender, receiver := e2e.NewServer(t, binary).Start(), e2e.NewServer(t, binary, "--tx-queue", "ledger").Start()
	via := e2e.Address(t)
	relay := e2e.NewRelay(t, netip.AddrPortFrom(via, qm.Port).String(), sender.Address, receiver.Endpoint())
	destination := e2e.FormatName(via, "ledger")
	for i := range messages / perTransaction {
		properties := message.Message{Delivery: message.Transactional, Journal: i%10 == 0} // these need a FinalAck too
		require.NoError(t, sender.SendNumbered(destination, properties, i*perTransaction, perTransaction, size))
	}

	transfer := e2e.Transfer{
		Sender: sender, Receiver: func() *e2e.Server { return receiver }, Relay: relay, Destination: destination, Queue: "ledger",
		Messages: messages, MessageSize: sender.Outgoing(destination).Bytes / messages,
	}
	transfer.Strike(t, rand.New(rand.NewPCG(seed, 0)), transfer.Kills(kills))

	e2e.Await(t, "all is acknowledged", func() bool { return sender.Outgoing(destination).Messages == 0 })
	require.Equal(t, messages, receiver.ReceiveNumbered("ledger", 0, size))
	e2e.Await(t, "each FinalAck has come", func() bool { return sender.Outgoing(destination).Unread == 0 })
	assert.Equal(t, messages/10, sender.Depth(queue.Journal))
	assert.Zero(t, sender.Depth(queue.DeadXact))
	assert.Zero(t, receiver.Depth(queue.Rejected))

	for _, s := range []*e2e.Server{sender, receiver} {
		s.Kill()
		s.Run("store", "verify")
	}
	assert.Zero(t, receiver.Start().Depth("ledger"), "no received message comes back")
}
