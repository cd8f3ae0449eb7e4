package bridge_test

import (
	"bytes"
	"net"
	"net/url"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/qm/queue"
)

// keeps requires that a route to the address is held up, and that its message stays here.
func keeps(t *testing.T, r *e2e.Rabbit, address, cause string) {
	s := newSite(t, queue.Options{})
	s.send(text("stays"))
	s.run(bridge.Route{Name: "r", Broker: plain(r), FromQueue: "q", ToAddress: address})
	status := s.await("the route tries", func(r bridge.Status) bool { return r.Failures > 0 || r.Moved > 0 })
	assert.Contains(t, status.LastError, cause)
	s.stop()
	assert.Len(t, s.peek("q"), 1)
}

func unbound(t *testing.T, r *e2e.Rabbit, _ string) {
	keeps(t, r, "/exchanges/amq.direct/none", "no queue is bound")
}

func notDurable(t *testing.T, r *e2e.Rabbit, name string) {
	keeps(t, r, "/queues/"+url.PathEscape(name), "not durable")
}

// decimalWriter turns a timestamp's type code into that of a decimal64, which the library cannot write.
type decimalWriter struct{ net.Conn }

func (w decimalWriter) Write(b []byte) (int, error) {
	return w.Conn.Write(bytes.ReplaceAll(b, []byte("price\x83"), []byte("price\x84")))
}

// undecodable has a message that ends each link. RabbitMQ would drop it, and those behind it, after 20 tries.
func undecodable(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	socket, err := net.Dial("tcp", r.Clients.String())
	require.NoError(t, err)
	conn, err := amqp.NewConn(s.ctx, decimalWriter{socket}, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(rabbit.User, rabbit.Password)})
	require.NoError(t, err)
	defer conn.Close()
	session, err := conn.NewSession(s.ctx, nil)
	require.NoError(t, err)
	sender, err := session.NewSender(s.ctx, "/queues/"+name, nil)
	require.NoError(t, err)
	priced := identified("1", "priced")
	priced.ApplicationProperties = map[string]any{"price": noon}
	require.NoError(t, sender.Send(s.ctx, priced, nil))

	s.in(plain(r), name)
	assert.Regexp(t, `until the server restarts.*decimal64`, s.awaitFailures(1))
}
