package bridge_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/qm/queue"
)

// losingFlows returns a way to the broker that loses the client's first n flow frames.
func losingFlows(t *testing.T, r *e2e.Rabbit, n int32) bridge.Broker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var flows atomic.Int32
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", r.Clients.String())
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for err == nil {
			var frame bytes.Buffer
			if _, err = io.CopyN(&frame, client, 8); err == nil && !bytes.HasPrefix(frame.Bytes(), []byte("AMQP")) {
				_, err = io.CopyN(&frame, client, int64(binary.BigEndian.Uint32(frame.Bytes()))-8)
			}
			if err == nil && (!bytes.HasPrefix(frame.Bytes()[8:], []byte{0, 0x53, 0x13}) || flows.Add(1) > n) {
				_, err = frame.WriteTo(server)
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	broker := plain(r)
	broker.URL = "amqp://" + listener.Addr().String()
	return broker
}

// passThree requires that three messages arrive in order, and returns the route's state then.
func passThree(s *site, r *e2e.Rabbit, name string) bridge.Status {
	s.publish(r, name, identified("a", "1"), identified("b", "2"), identified("c", "3"))
	s.awaitCounts(3, 0)
	assert.Equal(s, []string{"1", "2", "3"}, each(s.peek("q"), bodyOf))
	return s.bridge.Routes()[0]
}

func lostCredit(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	s.in(losingFlows(t, r, 1), name)
	assert.Zero(t, passThree(s, r, name).Failures, "a new link is enough")
}

func deafLink(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	s.in(losingFlows(t, r, 2), name) // the credit, and then the drain
	assert.EqualValues(t, 1, passThree(s, r, name).Failures, "it takes a new connection")
}

// mute is a connection whose end the broker does not hear of.
type mute struct {
	net.Conn
	muted atomic.Bool
}

func (m *mute) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.Conn.Write(p)
}

// deadConsumer holds the first message and the turn, as after a kill that the broker has missed.
func deadConsumer(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	raw, err := net.Dial("tcp", r.Clients.String())
	require.NoError(t, err)
	line := &mute{Conn: raw}
	conn, err := amqp.NewConn(s.ctx, line, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(rabbit.User, rabbit.Password)})
	require.NoError(t, err)
	defer conn.Close()
	session, err := conn.NewSession(s.ctx, nil)
	require.NoError(t, err)
	dead, err := session.NewReceiver(s.ctx, "/queues/"+name, nil)
	require.NoError(t, err)
	s.publish(r, name, identified("a", "1"), identified("b", "2"), identified("c", "3"))
	_, err = dead.Receive(s.ctx, nil)
	require.NoError(t, err)
	line.muted.Store(true)

	began := time.Now()
	s.in(secure(r), name)
	s.awaitCounts(3, 0)
	t.Log("the route resumed after", time.Since(began))
	assert.Equal(t, []string{"1", "2", "3"}, each(s.peek("q"), bodyOf))
}

// standby waits behind another consumer for longer than a link may be silent, which is no failure.
func standby(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	active, err := r.Session(t).NewReceiver(s.ctx, "/queues/"+name, nil)
	require.NoError(t, err)
	s.in(plain(r), name)
	time.Sleep(12 * time.Second) // the silence, and the time for an answer to the drain
	require.NoError(t, active.Close(s.ctx))
	assert.Zero(t, passThree(s, r, name).Failures)
}
