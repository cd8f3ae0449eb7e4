package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
)

func TestTLSFilesOfTheAPIAndBridgesMayHaveAByteOrderMark(t *testing.T) {
	m, id := newMachine(t), securitytest.Identity(t, "depot")
	for name, bundle := range map[string]security.Bundle{"c.pem": {Certificates: []*security.Certificate{id.Certificate}}, "k.pem": {Private: id.Key}} {
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(m.dir), name), append([]byte("\ufeff"), bundle.PEM()...), 0o600))
	}
	for _, text := range []string{
		"http: 127.0.0.1:0\ntls-cert: c.pem\ntls-key: k.pem",
		"bridges:\n- {name: r, from_queue: q, to_address: a, broker: 'amqps://127.0.0.1', ca: c.pem, cert: c.pem, key: k.pem}",
	} {
		m.ok("", "serve", "--check", "--config", m.configFile(text))
	}
}
