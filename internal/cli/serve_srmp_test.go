package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
)

func TestPEMFilesMayHaveAByteOrderMark(t *testing.T) {
	noLDAP := httptest.NewServer(http.NotFoundHandler())
	defer noLDAP.Close()
	id := securitytest.Identity(t, "depot")
	text := security.Bundle{Certificates: []*security.Certificate{id.Certificate}}.PEM()
	for _, form := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		save := func(text []byte) string {
			data, err := form.NewEncoder().Bytes(text)
			require.NoError(t, err)
			path := filepath.Join(t.TempDir(), "file.pem")
			require.NoError(t, os.WriteFile(path, data, 0o600))
			return path
		}
		m, certificate, key := newMachine(t), save(text), save(security.Bundle{Private: id.Key}.PEM())
		m.ok("", "serve", "--check", "--srmp", m.address+":8443", "--srmp-cert", certificate, "--srmp-key", key,
			"--srmp-ca", certificate, "--srmp-client-ca", certificate)

		refusal := m.fails(1, "secret", "directory", "set", noLDAP.Listener.Addr().String(),
			"--user", "u", "--password-file", "-", "--ldap-ca", certificate)
		require.Contains(t, refusal, "the directory is offline", "it got as far as dialling")
	}
}
