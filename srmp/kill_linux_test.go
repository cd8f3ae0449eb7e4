package srmp_test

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
	"github.com/msmq/msmq/qm/queue"
)

var seed = flag.Uint64("seed", 0, "the seed for the order and places of the kills; 0 picks one")

func TestAStreamOverHTTPSOutlivesKills(t *testing.T) {
	const messages, perTransaction, size, kills = 4000, 50, 100, 20
	binary, seed := e2e.Build(t), cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed %d", seed)
	from, to, via := e2e.NewServer(t, binary, "--queue", "acks"), e2e.NewServer(t, binary, "--tx-queue", "ledger", "--queue", "q"), e2e.Address(t)
	pem := certificate(t, from.Address, to.Address, via)
	web := func(address netip.Addr) string { return netip.AddrPortFrom(address, 8443).String() }
	for _, s := range []*e2e.Server{from, to} {
		s.Flags = append(s.Flags, "--srmp", web(s.Address), "--srmp-cert", pem, "--srmp-key", pem, "--srmp-ca", pem, "--srmp-client-ca", pem)
		s.Start()
	}
	for _, flags := range [][]string{{"--express"}, {}} {
		from.Run(append([]string{"send", nameAt("https://"+web(to.Address), "q"), "hello", "--wait=queued"}, flags...)...)
		assert.Equal(t, "hello", to.Run("recv", "q"))
	}

	relay, destination := e2e.NewRelay(t, web(via), from.Address, web(to.Address)), nameAt("https://"+web(via), "ledger")
	for i := range messages / perTransaction {
		properties := message.Message{Delivery: message.Transactional, Journal: true, DeadLetter: i%10 == 0} // these need a final receipt too
		require.NoError(t, from.SendNumbered(destination, properties, i*perTransaction, perTransaction, size))
	}
	transfer := e2e.Transfer{
		Sender: from, Receiver: func() *e2e.Server { return to }, Relay: relay, Destination: destination, Queue: "ledger",
		Messages: messages, MessageSize: 1500,
	}
	transfer.Strike(t, rand.New(rand.NewPCG(seed, 0)), transfer.Kills(kills))

	e2e.Await(t, "all is acknowledged", func() bool { return from.Outgoing(destination).Messages == 0 })
	require.Equal(t, messages, to.ReceiveNumbered("ledger", 0, size))
	e2e.Await(t, "each final receipt has come", func() bool { return from.Outgoing(destination).Unread == 0 })
	assert.Equal(t, messages, from.Depth(queue.Journal))
	assert.Zero(t, from.Depth(queue.DeadXact)+to.Depth(queue.Rejected))
}
