package session_test

import (
	"encoding"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

var (
	ourID, peerID, otherID = wire.GUID{0: 0xA}, wire.GUID{0: 0xB}, wire.GUID{0: 0xC}
	epoch                  = time.Unix(1_800_000_000, 0)
)

func encode(p encoding.BinaryAppender) []byte {
	raw, err := p.AppendBinary(nil)
	check(err)
	return raw
}

func newMessage(size int, recoverable bool) *packet.UserMessage {
	m, err := session.NewMessage(`DIRECT=TCP:127.0.0.1\private$\q`, make([]byte, size))
	check(err)
	m.User.Recoverable = recoverable
	return m
}

func message(size int, recoverable bool) []byte { return encode(newMessage(size, recoverable)) }

// greeting is an initiator's whole side of the handshake.
func greeting(window uint16) []byte {
	return append(encode(packet.EstablishConnection{ClientGUID: peerID, NoPing: true}),
		encode(packet.ConnectionParameters{RecoverableAckTimeout: 500, AckTimeout: 20_000, WindowSize: window})...)
}

func decodeAll(t testing.TB, data []byte) (packets []packet.Packet) {
	t.Helper()
	for len(data) > 0 {
		var p packet.Packet
		require.NoError(t, p.Decode(data, nil))
		size, _ := packet.Length(data)
		packets, data = append(packets, p), data[size:]
	}
	return packets
}

// feed gives data to m in reads as large as it takes.
func feed(m *session.Machine, now time.Time, data []byte) {
	for len(data) > 0 && m.Err() == nil {
		n := copy(m.Buffer(), data)
		m.Received(now, n)
		data = data[n:]
	}
}

// counter is an Endpoint that takes everything, and sends one message over and over.
type counter struct {
	raw        []byte
	total      int64
	holdStored atomic.Bool
	onProgress func() // after each Deliver and Released

	sent, released, taken, recoverable atomic.Int64
}

func (c *counter) Opened(time.Time, wire.GUID) error { return nil }

func (c *counter) Deliver(_ time.Time, batch []session.Message) (int, error) {
	var recoverable int64
	for i := range batch {
		if batch[i].User.Recoverable {
			recoverable++
		}
	}
	c.recoverable.Add(recoverable)
	c.taken.Add(int64(len(batch)))
	c.progress()
	return len(batch), nil
}

func (c *counter) Stored() uint64 {
	if c.holdStored.Load() {
		return 0
	}
	return uint64(c.recoverable.Load())
}

func (c *counter) Fill(_ time.Time, out *session.Outbox) {
	sent := c.sent.Load()
	for ; sent < c.total && out.Room() > 0; sent++ {
		out.Add(c.raw, session.Tag{Message: uint64(sent)})
	}
	c.sent.Store(sent)
}

func (c *counter) Released(_ time.Time, tags []session.Tag) {
	c.released.Add(int64(len(tags)))
	c.progress()
}

func (c *counter) progress() {
	if c.onProgress != nil {
		c.onProgress()
	}
}

// opened returns an acceptor whose handshake is done and written.
func opened(t testing.TB, config session.Config, endpoint session.Endpoint) *session.Machine {
	m := session.NewAcceptor(epoch, config, endpoint)
	feed(m, epoch, greeting(64))
	m.Output(epoch, nil)
	require.NoError(t, m.Err())
	return m
}

func listen(t testing.TB, host string) net.Listener {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil && host == "::1" {
		t.Skip("this host has no IPv6 loopback")
	}
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func connect(t testing.TB, listener net.Listener) (client, server net.Conn) {
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	return client, server
}
