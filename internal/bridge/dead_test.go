package bridge

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// idleRoute returns a route that never connects, on a queue manager with the queue "q".
func idleRoute(t *testing.T, quota int64, options queue.Options, route Route) *runner {
	manager, err := qm.Open(t.TempDir(), qm.Options{Offline: true, Quota: quota})
	require.NoError(t, err)
	t.Cleanup(func() { manager.Close() })
	require.NoError(t, manager.CreateQueue(t.Context(), "q", options))
	route.Name, route.URL = "r", "amqp://127.0.0.1"
	b, err := New(t.Context(), manager, []Route{route}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return b.routes[0]
}

func requireOnly(t *testing.T, r *runner, name, body string) {
	t.Helper()
	messages, err := r.manager.Peek(t.Context(), name, queue.Read{Max: 2, NoWait: true})
	require.NoError(t, err)
	require.Len(t, messages, 1)
	require.Contains(t, string(messages[0].Body), body)
}

func TestARefusalNeedsNoRoomForACopy(t *testing.T) {
	for _, source := range []string{"q", "q;later"} {
		r := idleRoute(t, 15_000, queue.Options{}, Route{FromQueue: source, ToAddress: "a"})
		_, err := r.manager.Send(t.Context(), "q", message.Message{Body: append(make([]byte, 10_000), "refused"...)})
		require.NoError(t, err)
		lease, err := r.manager.Receive(t.Context(), "q", queue.Read{})
		require.NoError(t, err)
		if source != "q" {
			require.NoError(t, lease.MoveTo(t.Context(), source))
			lease, err = r.manager.Receive(t.Context(), source, queue.Read{})
			require.NoError(t, err)
		}
		require.NoError(t, r.buryLeased(t.Context(), lease, errors.New("too large")))
		requireOnly(t, r, "q;refused", "refused")
	}
}

func TestAMessageOfTheWrongPrivacyDoesNotBlockTheRoute(t *testing.T) {
	for privacy, encrypted := range map[queue.Privacy]bool{queue.PrivacyRequired: false, queue.PrivacyNone: true} {
		var options queue.Options
		options.Privacy = privacy
		in := inbound{idleRoute(t, 0, options, Route{FromAddress: "a", ToQueue: "q"})}
		for _, m := range []*amqp.Message{
			{Value: "wrong", ApplicationProperties: map[string]any{keyEncrypted: encrypted}},
			{Value: "right", ApplicationProperties: map[string]any{keyEncrypted: !encrypted}},
		} {
			_, err := in.storeSome(t.Context(), []*amqp.Message{m})
			require.NoError(t, err)
		}
		requireOnly(t, in.runner, "r.dead", "wrong")
		requireOnly(t, in.runner, "q", "right")
	}
}
