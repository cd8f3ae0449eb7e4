package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/testenv"
)

// bootPatience is for a node's start, which takes over a minute on a crowded machine.
const bootPatience = 3 * time.Minute

// Rabbit is a real RabbitMQ node. It takes passwords, and over TLS also its own certificate as a login.
type Rabbit struct {
	*rabbit.Node
	CA, Cert, Key, PasswordFile string
	// Kill sends SIGKILL, and waits for the node to end.
	Kill func()

	t testing.TB
}

// NewRabbit starts a node. The test's end kills it.
func NewRabbit(t testing.TB, messageLimit int, queues ...rabbit.Queue) *Rabbit {
	t.Helper()
	home := t.TempDir()
	node, err := rabbit.New(testenv.NeedVariable(t, rabbit.Variable, "the rabbitmq-server script of RabbitMQ 4"), home)
	require.NoError(t, err)
	file := func(name string) string { return filepath.Join(home, name) }
	r := &Rabbit{Node: node, t: t, CA: file("ca.pem"), Cert: file("cert.pem"), Key: file("key.pem"), PasswordFile: file("password")}
	issue := func(args ...string) {
		args = append([]string{"req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"}, args...)
		output, err := exec.Command(testenv.NeedProgram(t, "openssl"), args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	issue("-subj", "/CN=authority", "-out", r.CA, "-keyout", r.CA+".key")
	issue("-subj", "/CN="+rabbit.User, "-out", r.Cert, "-keyout", r.Key, "-CA", r.CA, "-CAkey", r.CA+".key",
		"-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
	require.NoError(t, os.WriteFile(r.PasswordFile, []byte("\uFEFF"+rabbit.Password+"\r\n"), 0o600))
	require.NoError(t, os.WriteFile(file("ENABLED_PLUGINS_FILE"), []byte("[rabbitmq_auth_mechanism_ssl]."), 0o600))
	require.NoError(t, node.Configure(fmt.Sprintf(`max_message_size = %d
listeners.ssl.1 = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL`, messageLimit, node.Secure, r.CA, r.Cert, r.Key), queues...))
	t.Cleanup(func() {
		if log, _ := os.ReadFile(file("LOG_BASE/msmq@localhost.log")); t.Failed() {
			t.Logf("the log of RabbitMQ ends with:\n%s", log[max(len(log)-20_000, 0):])
		}
	})
	r.run(node.MapperCommand(), node.Mapper)
	r.Start()
	return r
}

// Start runs the node again after Kill.
func (r *Rabbit) Start() { r.Kill = r.run(r.Command(), r.Secure) }

func (r *Rabbit) run(cmd *exec.Cmd, address *net.TCPAddr) (kill func()) {
	log, err := os.CreateTemp(r.Home, "output")
	require.NoError(r.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	require.NoError(r.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed
		close(exited)
	}()
	kill = func() {
		_ = cmd.Process.Kill() // it may have ended
		<-exited
	}
	r.t.Cleanup(kill)
	awaitWithin(r.t, bootPatience, cmd.Path+" listens", func() bool {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			r.t.Fatalf("%s ended at its start:\n%s", cmd.Path, output)
		default:
		}
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return kill
}

// Session connects a plain client for the rest of a test.
func (r *Rabbit) Session(t testing.TB) *amqp.Session {
	t.Helper()
	conn, err := amqp.Dial(t.Context(), r.URL(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	session, err := conn.NewSession(t.Context(), nil)
	require.NoError(t, err)
	return session
}
