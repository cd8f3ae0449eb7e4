package e2e_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
)

const takeoverLimit = 5 * time.Second

// pair is two servers of one queue manager.
type pair struct {
	t               *testing.T
	active, standby *e2e.Server
	front           atomic.Pointer[e2e.Server] // where the shared address leads
}

func newPair(t *testing.T, binary string, flags ...string) *pair {
	p := &pair{t: t, active: e2e.NewServer(t, binary, flags...).Start(), standby: e2e.NewServer(t, binary, flags...)}
	p.front.Store(p.active)
	p.awaitStandby(func() { p.standby.Launch() })
	return p
}

// awaitStandby waits until do has put the second server on standby.
func (p *pair) awaitStandby(do func()) {
	const note = "the active server is"
	before := strings.Count(p.standby.Log(), note)
	do()
	e2e.Await(p.t, "the standby waits", func() bool { return strings.Count(p.standby.Log(), note) > before })
	require.False(p.t, p.standby.Listening())
}

// failOver returns how long after a blow to the active server the other one listens.
func (p *pair) failOver(blow func(*e2e.Server)) time.Duration {
	began := time.Now()
	blow(p.active)
	e2e.Await(p.t, "the standby takes over", p.standby.Listening)
	took := time.Since(began)
	assert.Less(p.t, took, takeoverLimit)
	p.active, p.standby = p.standby, p.active
	p.front.Store(p.active)
	return took
}

func freeze(s *e2e.Server) { s.Signal(syscall.SIGSTOP) }

func (p *pair) wake() { p.awaitStandby(func() { p.standby.Signal(syscall.SIGCONT) }) }

func TestFailoverDeliversOnceAndInOrder(t *testing.T) {
	const messages, perTransaction, size = 100_000, 100, 100
	binary, seed := e2e.Build(t), cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed %d", seed)
	db := pgtest.Need(t, "synchronous_commit=off")
	sender, p := e2e.NewServer(t, binary).Start(), newPair(t, binary, "--store", db.URL("bank"), "--tx-queue", "ledger", "--http", "127.0.0.1:0")
	guid := func() string { return strings.Fields(p.active.Run("status"))[1] }
	first, via := guid(), e2e.Address(t)
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(sender.Address, 0))}
	relay := e2e.NewRelayTo(t, netip.AddrPortFrom(via, qm.Port).String(), func() (net.Conn, error) {
		return dialer.Dial("tcp", p.front.Load().Endpoint())
	})
	destination := e2e.FormatName(via, "ledger")
	for i := range messages / perTransaction {
		properties := message.Message{Delivery: message.Transactional, Journal: i%10 == 0}
		require.NoError(t, sender.SendNumbered(destination, properties, i*perTransaction, perTransaction, size))
	}

	var afterKill, afterFreeze []time.Duration
	blows := slices.Concat(slices.Repeat([]func(){func() {
		afterKill = append(afterKill, p.failOver(func(s *e2e.Server) {
			s.Kill()
			relay.Hold()
		}))
		p.awaitStandby(func() { p.standby.Launch() })
	}}, 20), slices.Repeat([]func(){func() {
		afterFreeze = append(afterFreeze, p.failOver(freeze)) // it wakes to a socket full of messages
		p.wake()
	}, func() {
		require.NoError(t, db.Crash())
		require.NoError(t, db.Start())
		require.NoError(t, p.active.SendNumbered("ledger-probe", message.Message{}, 0, 1, size), "it resumes by itself")
	}}, 3))
	p.active.Run("queue", "create", "ledger-probe")
	e2e.Transfer{
		Sender: sender, Receiver: p.front.Load, Relay: relay, Destination: destination, Queue: "ledger",
		Messages: messages, MessageSize: sender.Outgoing(destination).Bytes / messages,
	}.Strike(t, rand.New(rand.NewPCG(seed, 0)), blows)
	slices.Sort(afterKill)
	t.Logf("takeover after a kill: median %v, slowest %v; after a freeze: slowest %v", afterKill[len(afterKill)/2], slices.Max(afterKill), slices.Max(afterFreeze))
	assert.Less(t, afterKill[len(afterKill)/2], 2*time.Second, "a death needs no wait for the lease")

	e2e.Await(t, "all is acknowledged", func() bool { return sender.Outgoing(destination).Messages == 0 })
	require.Equal(t, messages, p.active.ReceiveNumbered("ledger", 0, size))
	e2e.Await(t, "each FinalAck has come", func() bool { return sender.Outgoing(destination).Unread == 0 })
	assert.Equal(t, messages/10, sender.Depth(queue.Journal))
	assert.Zero(t, sender.Depth(queue.DeadXact))

	p.failOver((*e2e.Server).Kill)
	assert.Zero(t, p.active.Depth("ledger"), "no received message comes back")
	assert.Equal(t, first, guid())
	assert.NotContains(t, p.active.Log()+p.standby.Log(), db.Password)
	p.active.Kill()
	e2e.Await(t, "the store is free and sound", func() bool {
		_, err := p.active.Try("store", "verify", "--store", db.URL("bank"))
		return err == nil
	})
}

func TestFailoverAcknowledgesNoExpressMessageWithoutTheLease(t *testing.T) {
	binary, db := e2e.Build(t), pgtest.Need(t)
	p := newPair(t, binary, "--store", db.URL("shop"), "--queue", "q")
	// sender opens a session, and returns what sends on it and waits for the acknowledgment.
	sender := func() func() <-chan error {
		ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
		t.Cleanup(cancel)
		s, err := session.Dial(ctx, p.active.Endpoint(), session.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		destination := e2e.FormatName(p.active.Address, "q")
		return func() <-chan error {
			m, err := session.NewMessage(destination, []byte("express"))
			require.NoError(t, err)
			m.User.Recoverable = false
			result := make(chan error, 1)
			go func() { result <- s.Send(ctx, m) }()
			return result
		}
	}
	send := sender()
	require.NoError(t, <-send())

	require.NoError(t, db.Crash())
	e2e.Await(t, "the outage is noticed", func() bool { return strings.Contains(p.active.Log(), "the database is away") })
	result := send()
	time.Sleep(2 * time.Second)
	require.Empty(t, result, "nothing is acknowledged in an outage")
	require.NoError(t, db.Start())
	require.NoError(t, <-result)

	p.failOver(freeze)
	result = send()
	p.wake()
	require.Error(t, <-result, "the woken server must not acknowledge")
}

func TestFailoverKeepsKeysAndTokensThroughATakeoverAndAnOutage(t *testing.T) {
	binary, db := e2e.Build(t), pgtest.Need(t)
	web := netip.AddrPortFrom(e2e.Address(t), 8080).String()
	p := &pair{t: t, active: e2e.NewServer(t, binary, "--store", db.URL("bank")).Start(), standby: e2e.NewServer(t, binary, "--store", db.URL("bank"), "--http", web)}
	p.awaitStandby(func() { p.standby.Launch() })
	sender := e2e.NewServer(t, binary).Start()
	exported := func(from *e2e.Server, use string) string {
		from.Run("key", "make", use)
		path := filepath.Join(t.TempDir(), "key.pem")
		require.NoError(t, os.WriteFile(path, []byte(from.Run("key", "export", use)), 0o600))
		return path
	}
	p.active.Run("key", "trust", "--sender", "shop", exported(sender, "signing"))
	sender.Run("key", "trust", "--recipient", p.standby.Address.String(), exported(p.active, "exchange"))
	p.active.Run("queue", "create", "q", "--authenticate", "--privacy", "required", "--allow-sender", "shop")
	client := api.Remote("http://"+web, strings.TrimSpace(p.active.Run("token", "create", "app")), nil)
	defer client.Close(t.Context())

	// The successor first needs its keys and tokens while the database is away.
	p.failOver((*e2e.Server).Kill)
	destination := e2e.FormatName(p.active.Address, "q")
	sender.Run("send", destination, "plain", "--wait") // it opens the session, and is refused
	require.NoError(t, db.Crash())
	e2e.Await(t, "the outage is noticed", func() bool { return strings.Contains(p.active.Log(), "the database is away") })
	_, err := client.Served(t.Context())
	require.NoError(t, err)
	assert.Contains(t, p.active.Run("key", "list"), "shop")
	sender.Run("send", destination, "pay 17", "--sign", "--encrypt")
	e2e.Await(t, "the message has left", func() bool {
		sessions, err := sender.Client.Sessions(t.Context())
		return err == nil && slices.ContainsFunc(sessions, func(s queue.Session) bool { return s.Sent > 1 })
	})
	require.NoError(t, db.Start())

	e2e.Await(t, "it is acknowledged", func() bool { return sender.Outgoing(destination).Messages == 0 })
	assert.Equal(t, 1, p.active.Depth("system$;rejected"))
	assert.Equal(t, "pay 17", strings.TrimSpace(p.active.Run("recv", "q")))
	assert.NoDirExists(t, filepath.Join(p.active.Dir, "keys"))
}
