package fuzz_test

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/pfx"
	"github.com/msmq/msmq/security/rc2"
	"github.com/msmq/msmq/security/securitytest"
)

func FuzzKeyBlobs(f *testing.F) {
	key := securitytest.Identity(f, "alice").Certificate.Key
	f.Add(security.AppendPublicKeyBlob(nil, key))
	f.Add(security.AppendPublicKeys(nil, key))
	f.Add(security.SimpleBlob{Algorithm: packet.EncryptionAES256, EncryptedKey: []byte("wrapped")}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if blob, err := security.ParseSimpleBlob(data); err == nil {
			require.Equal(t, data, blob.Append(nil))
		}
		key, err := security.ParsePublicKeyBlob(data)
		if err != nil {
			key, err = security.ParsePublicKeys(data)
		}
		if err == nil {
			again, err := security.ParsePublicKeys(security.AppendPublicKeys(nil, key))
			require.NoError(t, err)
			require.True(t, key.Equal(again))
		}
	})
}

// FuzzSecurityHeader lays its input over a genuine packet by exclusive or, since each process has keys of its own.
func FuzzSecurityHeader(f *testing.F) {
	const body = "a body of more than one block"
	keys, err := securitytest.Folder(f, "alice", "alice").Keyring()
	require.NoError(f, err)
	keys.Settings.WeakCiphers, keys.Settings.WeakHashes, keys.Settings.RefuseV1 = true, true, true
	keys.Recipients["h"] = &keys.Exchange.PublicKey
	guard := security.Guard{Decrypter: security.Decrypter{RC2: rc2.New}}
	to, err := packet.ParseFormatName(`DIRECT=OS:h\q`)
	require.NoError(f, err)
	var genuine [][]byte
	for i, want := range []security.Protection{{Sign: true}, {Sign: true, SignAs: "3.0", Encrypt: true}, {Encrypt: true}} {
		m := packet.UserMessage{Properties: packet.MessagePropertiesHeader{MessageBody: []byte(body)}}
		require.NoError(f, m.User.SetDestination(to))
		_, err := guard.Protect(f.Context(), keys, &m, want)
		require.NoError(f, err)
		genuine = append(genuine, fuzz.Encode(&m))
		for offset := 0; offset < m.Size(); offset += 31 {
			f.Add(uint8(i), uint16(offset), []byte{1})
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, mask []byte) {
		raw := append([]byte(nil), genuine[int(which)%len(genuine)]...)
		for i, bits := range mask {
			raw[(int(offset)+i)%len(raw)] ^= bits
		}
		var m packet.UserMessage
		if m.Decode(raw, nil) != nil {
			return
		}
		before := fuzz.Encode(&m)
		switch v := guard.Inspect(t.Context(), keys, &m); {
		case v.Refusal != packet.ClassNormal:
			require.Error(t, v.Problem)
			require.Equal(t, before, fuzz.Encode(&m))
		case v.Authenticated():
			require.Equal(t, body, string(m.Properties.MessageBody))
		default:
			require.False(t, m.Sealed())
			require.NoError(t, m.Validate())
		}
	})
}

func FuzzKeyFiles(f *testing.F) {
	id := securitytest.Identity(f, "alice")
	certificate, err := x509.ParseCertificate(id.Certificate.Raw)
	require.NoError(f, err)
	for _, encoder := range []*pkcs12.Encoder{pkcs12.Passwordless, pkcs12.LegacyRC2.WithIterations(1)} {
		file, err := encoder.Encode(id.Key, certificate, nil, "")
		require.NoError(f, err)
		f.Add(file)
	}
	f.Add(id.Certificate.Raw)
	f.Add(security.Bundle{Private: id.Key, Public: id.Certificate.Key, Certificates: []*security.Certificate{id.Certificate}}.PEM())
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := pfx.Parse(data, "")
		if err != nil {
			return
		}
		again, err := security.ParseBundle(b.PEM())
		require.NoError(t, err)
		require.True(t, b.PublicKey().Equal(again.PublicKey()))
		require.Equal(t, b.PEM(), again.PEM())
	})
}
