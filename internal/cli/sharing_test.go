package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManyCommandsShareADirectoryWithoutAServer(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	var senders, receivers []*job
	var want, got []string
	for i := range 12 {
		receivers = append(receivers, m.start(nil, nil, "recv", "q"))
		senders, want = append(senders, m.start(nil, nil, "send", "q", fmt.Sprint(i), "--express")), append(want, fmt.Sprint(i))
	}
	for i := range senders {
		senders[i].exits(0)
		got = append(got, receivers[i].exits(0).stdout.String())
	}
	assert.ElementsMatch(t, want, got)
	m.holds("q", "")
}

func TestCommandsCarryOnWhileServersComeAndGo(t *testing.T) {
	t.Parallel()
	m, lines := newMachine(t, "q"), numberedLines(6000, 4)
	r, w := io.Pipe()
	defer w.Close()
	receiver, sender := m.start(nil, nil, "recv", "q", "--follow"), m.start(r, nil, "send", "q", "--lines")
	var server *job
	for step := range 6 {
		go func() {
			for line := range strings.Lines(lines[step*5000:][:5000]) {
				_, _ = io.WriteString(w, line)
			}
		}()
		if step%2 == 0 {
			server = m.serve()
		} else {
			server.stop()
		}
		receiver.shows(&receiver.stdout, fmt.Sprintf("%d999\n", step))
	}
	w.Close()
	sender.exits(0)
	receiver.stop()
	assert.True(t, lines == receiver.stdout.String(), "each once, and in order")
	m.holds("q", "")
}

func TestAReceiverCanFeedTheSenderThatTakesItsDirectory(t *testing.T) {
	t.Parallel()
	here, there, lines := newMachine(t, "q"), newMachine(t), numberedLines(3000, 4000)
	there.serve("--queue", "q")
	here.ok(lines, "send", "q", "--lines")
	r, w := io.Pipe()
	defer r.Close()
	receiver, sender := here.start(nil, w, "recv", "q", "--all"), here.start(r, nil, "send", there.name("q"), "--lines")
	receiver.exits(0)
	w.Close()
	sender.exits(0)
	assert.True(t, lines == there.ok("", "recv", "q", "--all"), "each once, and in order")
	here.holds("q", "")
}

func TestServeRefusesWhatWouldGoWrong(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	assert.Contains(t, m.fails(1, "", "serve", "--listen", m.address, "--tx-queue", "q"), "plain queue")
	m.fails(1, "", "serve", "--listen", m.address, "--id", "557358d1-9150-9595-4997-b6e611ea26c6")
	m.serve("--quota", "1KiB")
	assert.Contains(t, m.fails(1, "", "serve", "--listen", m.address+":0"), "another msmq serve")
	assert.Contains(t, newMachine(t).fails(1, "", "serve", "--listen", m.address), "--listen")
	assert.Contains(t, m.fails(1, strings.Repeat("x", 2000), "send", "q"), "quota")
	assert.Contains(t, m.fails(1, "", "ping", newMachine(t).address), "service running")
}

func TestARemoteServerOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, which is 127.0.0.1's
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	save := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	certificate := save(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	m := newMachine(t, "q", "other")
	server := m.serve("--http", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", save(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	url := server.shows(&server.stderr, `HTTP API" url=(https\S+)`) // a slow start first answers probes on another port

	afar := &machine{T: t}
	with := func(token string, args ...string) []string {
		return append(args, "--server", url, "--token-file", token, "--ca-file", certificate)
	}
	first := filepath.Join(m.dir, "token")
	limited := save([]byte(afar.ok("", with(first, "token", "create", "shop", "--queue", "q")...)))
	afar.ok("a\nb\n", with(limited, "send", "q", "--lines")...)
	assert.Equal(t, "a", afar.ok("", with(limited, "recv", "q")...))
	m.holds("q", "b\n")
	assert.Contains(t, afar.fails(1, "", with(limited, "recv", "other")...), "limited to q")
	m.ok("", "token", "revoke", "shop")
	assert.Contains(t, afar.fails(1, "", with(limited, "recv", "q")...), "revoked")
	assert.Contains(t, afar.fails(1, "", "status", "--server", url, "--token-file", first), "certificate")
	assert.Contains(t, afar.fails(2, "", "status", "--server", strings.Replace(url, "https://127.0.0.1", "http://0.0.0.0", 1)), "unencrypted")
}
