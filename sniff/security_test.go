package sniff_test

import (
	"crypto/rsa"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/sniff"
)

func TestTheInspectorDecryptsAndJudgesSignatures(t *testing.T) {
	keys, err := securitytest.Folder(t, "alice").Keyring()
	require.NoError(t, err)
	keys.Recipients["h"] = &keys.Exchange.PublicKey
	to, err := packet.ParseFormatName(`DIRECT=OS:h\q`)
	require.NoError(t, err)
	right, wrong := keys.DecryptionKeys(), []*rsa.PrivateKey{keys.Signing.Key}
	for _, c := range []struct {
		signAs                    string
		encrypt, tamper, readable bool
		keys                      []*rsa.PrivateKey
		notes                     string
	}{
		{"1.0,bare-text", false, false, true, nil, `signature valid \(1.0,sha512,bare-text\) for CN=alice`},
		{"", false, true, true, nil, `signature invalid`},
		{"", true, false, false, nil, `signature unchecked`},
		{"", true, false, false, wrong, `decryption failed.*signature unchecked`},
		{"", true, false, true, right, `decryption done.*signature valid \(2.0,sha512,standard\)`},
		{"", true, true, true, right, `decryption done.*signature invalid`},
		{"sign-ciphertext", true, false, true, right, `signature valid \(2.0,sha512,sign-ciphertext\)`},
	} {
		r := sniff.Record{Type: sniff.UserMessage, Packet: &packet.Packet{Kind: packet.KindUserMessage}}
		m := r.Message()
		m.Properties.MessageBody, m.Properties.Label = []byte("text"), []byte("L\x00")
		require.NoError(t, m.User.SetDestination(to))
		_, err := new(security.Guard).Protect(t.Context(), keys, m, security.Protection{Sign: true, SignAs: c.signAs, Encrypt: c.encrypt})
		require.NoError(t, err)
		if c.tamper {
			m.Base.Priority++
		}
		sniff.Inspector(c.keys, nil)(&r)
		assert.Regexp(t, c.notes, fmt.Sprint(r.Notes))
		assert.Equal(t, c.readable, string(m.Properties.MessageBody) == "text", c.notes)
	}
}
