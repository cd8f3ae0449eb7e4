package cli_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWrongBridgeNamesTheCauseAndNoPassword(t *testing.T) {
	const out, local = "name: r, from_queue: q, to_address: a, ", "broker: 'amqp://u:s3cret@127.0.0.1:1'"
	m := newMachine(t, "q")
	for entry, cause := range map[string]string{
		out + "broker: 'amqp://u:s3cret/x@127.0.0.1'":               "percent-encoded",
		out + "broker: 'amqp://u:1#s3cret@127.0.0.1'":               "percent-encoded",
		out + "broker: 'amqp://u:s3cret@127.0.0.1:99999'":           "from 1 to 65535",
		out + "broker: 'amqps://[::1]:0'":                           "from 1 to 65535",
		out + "broker: 'u:s3cret@127.0.0.1'":                        "amqps://HOST",
		out + "broker: 'amqp://u:s3cret@broker.invalid'":            "unencrypted",
		out + "broker: 'amqp://[::1]', user: u":                     "go together",
		out + "broker: 'amqp://[::1]', password: s3cret":            "password-file",
		out + "broker: 'amqp://u@[::1]', password_file: s3cret":     "cannot be read",
		out + local + ", ca: ca.pem":                                "amqps://",
		out + local + ", to_queue: q":                               "either",
		out + local + "}\n- {" + out + local:                        "two routes",
		"name: r, from_address: a, to_queue: q, delivery: express":  "recoverable or transactional",
		"name: 'a b', from_address: a, to_queue: q, delivery: fast": "needs a name",
	} {
		stderr := m.fails(2, "", "serve", "--check", "--config", m.configFile("bridges:\n- {"+entry+"}"))
		assert.Regexp(t, `msmq.yaml:2: .*`+cause, stderr)
		assert.NotContains(t, stderr, "s3cret")
	}
	for entry, cause := range map[string]string{
		"from_queue: absent, to_address: a":                                                 "no such queue",
		"from_queue: q, to_address: a, dead_letter: Q":                                      "own from_queue",
		"from_address: a, to_queue: q, delivery: transactional":                             "only recoverable",
		`from_address: a, to_queue: 'DIRECT=TCP:127.0.0.2\private$\q'`:                      "set delivery",
		"from_address: a, to_queue: 'DIRECT=TCP', delivery: recoverable":                    "to_queue",
		"from_queue: q, to_address: a}\n- {name: s, from_queue: Q, to_address: b, " + local: "reads private",
	} {
		path := m.configFile("bridges:\n- {name: r, " + local + ", " + entry + "}")
		assert.Contains(t, m.fails(1, "", "serve", "--listen", m.address, "--config", path), cause)
	}
}

func TestARouteWaitsForItsBroker(t *testing.T) {
	m := newMachine(t, "q")
	m.ok("", "send", "q", "kept")
	broker, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer broker.Close()
	go func() {
		for conn, err := broker.Accept(); err == nil; conn, err = broker.Accept() {
			conn.Close()
		}
	}()
	server := m.serve("--config", m.configFile("bridges:\n- {name: r, from_queue: q, to_address: a, broker: 'amqp://u:s3cret@"+broker.Addr().String()+"'}"))
	server.shows(&server.stderr, "held up")
	listed := m.ok("", "bridges")
	assert.Regexp(t, `r +q +amqp://127\S+ a +\w+ +0 +0 +0 +connecting to`, listed)
	server.stop()
	assert.NotContains(t, listed+server.stderr.String(), "s3cret")
	m.holds("q", "kept\n")
}
