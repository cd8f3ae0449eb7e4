package bridge_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security/securitytest"
)

// site is a queue manager in this process, with the queue "q" and at most one route.
type site struct {
	*testing.T
	ctx     context.Context
	manager *qm.Manager
	bridge  *bridge.Bridge
	stop    func()
}

func newSite(t *testing.T, options queue.Options) *site {
	manager, err := qm.Open(t.TempDir(), qm.Options{Offline: true, Keys: securitytest.Folder(t, "site")})
	require.NoError(t, err)
	t.Cleanup(func() { manager.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
	t.Cleanup(cancel)
	require.NoError(t, manager.CreateQueue(ctx, "q", options))
	return &site{T: t, ctx: ctx, manager: manager}
}

func plain(r *e2e.Rabbit) bridge.Broker {
	return bridge.Broker{URL: "amqp://" + r.Clients.String(), User: rabbit.User, PasswordFile: r.PasswordFile}
}

func secure(r *e2e.Rabbit) bridge.Broker {
	return bridge.Broker{URL: "amqps://" + r.Secure.String(), User: rabbit.User, PasswordFile: r.PasswordFile, CA: r.CA}
}

func (s *site) out(broker bridge.Broker, to string) {
	s.run(bridge.Route{Name: "r", Broker: broker, FromQueue: "q", ToAddress: "/queues/" + to})
}

func (s *site) in(broker bridge.Broker, from string) {
	s.run(bridge.Route{Name: "r", Broker: broker, FromAddress: "/queues/" + from, ToQueue: "q"})
}

func (s *site) run(route bridge.Route) {
	if s.stop != nil {
		s.stop()
	}
	b, err := bridge.New(s.ctx, s.manager, []bridge.Route{route}, slog.New(slog.NewTextHandler(s.Output(), nil)))
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() { b.Run(ctx) })
	s.bridge, s.stop = b, func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(s.stop)
}

func (s *site) await(what string, reached func(bridge.Status) bool) (status bridge.Status) {
	s.Helper()
	e2e.Await(s, what, func() bool {
		status = s.bridge.Routes()[0]
		return reached(status)
	})
	return status
}

func (s *site) awaitCounts(moved, refused uint64) {
	s.Helper()
	status := s.await("the messages have passed", func(r bridge.Status) bool { return r.Moved+r.Refused >= moved+refused })
	require.Equal(s, []uint64{moved, refused, 0}, []uint64{status.Moved, status.Refused, uint64(status.InFlight)})
}

func (s *site) awaitFailures(n uint64) string {
	s.Helper()
	return s.await("the route fails", func(r bridge.Status) bool { return r.Failures >= n }).LastError
}

func (s *site) send(messages ...message.Message) []string {
	ids, err := s.manager.Send(s.ctx, "q", messages...)
	require.NoError(s, err)
	return each(ids, func(id packet.MessageID) string { return id.String() })
}

func (s *site) peek(name string) (messages []message.Message) {
	for m, err := range s.manager.Browse(s.ctx, name) {
		require.NoError(s, err)
		messages = append(messages, m)
	}
	return messages
}

func (s *site) publish(r *e2e.Rabbit, to string, messages ...*amqp.Message) {
	sender, err := r.Session(s).NewSender(s.ctx, "/queues/"+to, nil)
	require.NoError(s, err)
	for _, m := range messages {
		require.NoError(s, sender.Send(s.ctx, m, nil))
	}
}

// consume takes n messages from the broker.
func (s *site) consume(r *e2e.Rabbit, from string, n int) (messages []*amqp.Message) {
	receiver, err := r.Session(s).NewReceiver(s.ctx, "/queues/"+from, &amqp.ReceiverOptions{Credit: -1})
	require.NoError(s, err)
	require.NoError(s, receiver.IssueCredit(uint32(n)))
	for range n {
		m, err := receiver.Receive(s.ctx, nil)
		require.NoError(s, err)
		require.NoError(s, receiver.AcceptMessage(s.ctx, m))
		messages = append(messages, m)
	}
	require.NoError(s, receiver.Close(s.ctx))
	return messages
}

func text(body string) message.Message { return message.Message{Body: []byte(body)} }

func identified(id, body string) *amqp.Message {
	return &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id}, Data: [][]byte{[]byte(body)}}
}

func bodyOf(m message.Message) string { return string(m.Body) }
func dataOf(m *amqp.Message) string   { return string(m.GetData()) }

func each[T any](values []T, f func(T) string) (texts []string) {
	for _, value := range values {
		texts = append(texts, f(value))
	}
	return texts
}
