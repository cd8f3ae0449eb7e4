package security_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/wire"
)

func TestAReaderSeesEachChangeAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	writer, reader := security.NewFolder(path), security.NewFolder(path)
	assert.Empty(t, keyring(t, reader).DecryptionKeys())
	first, second, alice := securitytest.ExchangeKey(t, "bob"), securitytest.ExchangeKey(t, "carol"), securitytest.Identity(t, "alice").Certificate
	sid, err := wire.ParseSID("S-1-5-21-7")
	require.NoError(t, err)

	require.NoError(t, writer.SetExchange(first))
	require.NoError(t, writer.SetExchange(second))
	keys := keyring(t, reader).DecryptionKeys()
	require.Len(t, keys, 2)
	assert.True(t, keys[0].Equal(second) && keys[1].Equal(first))
	require.NoError(t, writer.Forget(security.RetiredName(first)))
	assert.Empty(t, keyring(t, reader).Retired)

	require.NoError(t, writer.Trust(security.Trusted{Name: "Alice@shop", SID: sid, Certificate: alice}))
	require.NoError(t, writer.Trust(security.Trusted{Name: "alice@shop", Certificate: securitytest.Identity(t, "bob").Certificate}))
	assert.Equal(t, security.Trusted{Name: "alice@shop", SID: sid, Certificate: alice}, keyring(t, reader).Trusted[alice.Fingerprint()])
	assert.ErrorContains(t, writer.Trust(security.Trusted{Name: "eve", Certificate: alice}), "already")
	require.NoError(t, writer.Forget("ALICE@shop"))
	assert.Empty(t, keyring(t, reader).Trusted)
	assert.ErrorIs(t, writer.Forget("alice@shop"), security.ErrNoKey)

	require.NoError(t, writer.SetRecipient("2001:DB8:0::1", alice.Key))
	assert.Contains(t, keyring(t, reader).Recipients, "2001:db8::1")
	for _, name := range []string{"", "../x", "S-1-5-18"} {
		assert.Error(t, writer.Trust(security.Trusted{Name: name, Certificate: alice}), name)
	}
	if info, err := os.Stat(filepath.Join(path, "exchange.pem")); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}
	require.NoError(t, os.WriteFile(filepath.Join(path, "trusted-torn.pem"), []byte("-----BEGIN CERTIFICATE-----\nAAAA"), 0o600))
	_, err = reader.Keyring()
	assert.ErrorContains(t, err, "trusted-torn.pem: a PEM block is damaged")
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	id := securitytest.Identity(t, "alice")
	clean := string(security.Bundle{Private: id.Key, Certificates: []*security.Certificate{id.Certificate}}.PEM())
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for what, text := range map[string][]byte{
		"CRLF": []byte(windows), "BOM": []byte("\uFEFF" + clean), "UTF-16": wire.EncodeUTF16("\uFEFF" + windows),
		"empty lines": []byte("\n" + strings.ReplaceAll(clean, "\n", "\n\n")), "no line end": bytes.TrimSpace([]byte(clean)),
	} {
		b, err := security.ParseBundle(text)
		require.NoError(t, err, what)
		assert.Equal(t, clean, string(b.PEM()), what)
	}
}
