package bridge_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
)

// bridgeServer returns a stopped server with the transactional queue "q", and one route over TLS.
func bridgeServer(t *testing.T, binary string, r *e2e.Rabbit, ends string) *e2e.Server {
	path := filepath.Join(t.TempDir(), "msmq.yaml")
	broker := url.URL{Scheme: "amqps", User: url.UserPassword(rabbit.User, rabbit.Password), Host: r.Secure.String()}
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "bridges:\n- {name: r, broker: '%s', ca: '%s', %s}\n", &broker, r.CA, ends), 0o600))
	return e2e.NewServer(t, binary, "--tx-queue", "q", "--config", path)
}

func routeOf(t *testing.T, s *e2e.Server) bridge.Status {
	routes, err := s.Client.Routes(t.Context())
	require.NoError(t, err)
	return routes[0]
}

// kills sends a stream from one server through the broker to another, and kills all three on its way.
func kills(t *testing.T, r *e2e.Rabbit, name string) {
	const burst, size = 3000, 200
	binary := e2e.Build(t)
	source := bridgeServer(t, binary, r, "from_queue: q, to_address: /queues/"+name).Start()
	sink := bridgeServer(t, binary, r, "from_address: /queues/"+name+", to_queue: q").Start()
	defer func() {
		if t.Failed() && source.Running() && sink.Running() {
			t.Logf("%d wait in %+v\n%d came by %+v", source.Depth("q"), routeOf(t, source), sink.Depth("q"), routeOf(t, sink))
			sink.ReceiveNumbered("q", 0, size) // names the first gap
		}
	}()
	sent, random := 0, rand.New(rand.NewPCG(1, 2))
	for _, victim := range []*e2e.Server{source, sink, source, nil, sink, source, sink, nil, source, sink} {
		// The kill comes once a part of the burst has arrived, while the victim has messages in flight. All that the last
		// kill put back has arrived by then, or a quorum queue would hand it out ahead of what this one puts back.
		watched := victim
		if victim == nil {
			watched = source
		}
		for caught := false; !caught; {
			require.Less(t, sent, 100*burst, "no kill falls within the stream")
			require.NoError(t, source.SendNumbered("q", message.Message{Delivery: message.Transactional}, sent, burst, size))
			from := sent + 1 + random.IntN(burst/4)
			sent += burst
			e2e.Await(t, "the burst is under way", func() bool {
				arrived := sink.Depth("q")
				caught = arrived >= from && routeOf(t, watched).InFlight > 0
				return caught || arrived >= sent
			})
		}
		t.Logf("kill at %d of %d", sink.Depth("q"), sent)
		if victim == nil {
			r.Kill()
			r.Start()
		} else {
			victim.Kill()
			victim.Start()
		}
	}
	e2e.Await(t, "all have left", func() bool { return source.Depth("q") == 0 })
	// The last one comes behind every duplicate.
	require.NoError(t, source.SendNumbered("q", message.Message{Delivery: message.Transactional}, sent, 1, size))
	sent++
	e2e.Await(t, "all have arrived", func() bool { return sink.Depth("q") >= sent })
	assert.Equal(t, sent, sink.ReceiveNumbered("q", 0, size), "each once, and in order")
	assert.Zero(t, source.Depth("r.dead")+sink.Depth("r.dead"))
	assert.NotContains(t, source.Log()+sink.Log()+source.Run("bridges", "--json"), "s3cr")
	t.Logf("%d messages, 4 kills of each server and 2 of the broker", sent)
}
