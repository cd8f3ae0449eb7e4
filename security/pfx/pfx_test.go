package pfx_test

import (
	"bytes"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/msmq/msmq/security/pfx"
	"github.com/msmq/msmq/security/securitytest"
)

func TestEachIterationCountIsBounded(t *testing.T) {
	id := securitytest.Identity(t, "alice")
	certificate, err := x509.ParseCertificate(id.Certificate.Raw)
	require.NoError(t, err)
	usual, huge := []byte{2, 3, 0x00, 0x80, 0x01}, []byte{2, 3, 0x7F, 0xFF, 0xFF} // as INTEGERs
	for _, encoder := range []*pkcs12.Encoder{pkcs12.Modern2023, pkcs12.LegacyDES} {
		file, err := encoder.WithIterations(0x8001).Encode(id.Key, certificate, nil, "secret")
		require.NoError(t, err)
		_, err = pfx.Parse(file, "secret")
		require.NoError(t, err)

		parts := bytes.Split(file, usual)
		require.Len(t, parts, 4, "the counts for the certificate, the key and the MAC")
		for i := 1; i < len(parts); i++ {
			_, err := pfx.Parse(bytes.Join([][]byte{bytes.Join(parts[:i], usual), bytes.Join(parts[i:], usual)}, huge), "secret")
			assert.ErrorContains(t, err, "rounds of key derivation")
		}
	}
}

// repeating is a source of random bytes that gives the same ones to each read.
type repeating []byte

func (r repeating) Read(b []byte) (int, error) { return copy(b, bytes.Repeat(r, len(b))), nil }

func TestRandomBytesAreNotTakenForAnIterationCount(t *testing.T) {
	id := securitytest.Identity(t, "alice")
	certificate, err := x509.ParseCertificate(id.Certificate.Raw)
	require.NoError(t, err)
	salt := repeating{4, 0, 2, 4, 0x7F, 0xFF, 0xFF, 0xFF} // an OCTET STRING, and a huge INTEGER
	for _, encoder := range []*pkcs12.Encoder{pkcs12.Modern2023, pkcs12.LegacyDES} {
		file, err := encoder.WithRand(salt).Encode(id.Key, certificate, nil, "secret")
		require.NoError(t, err)
		require.True(t, bytes.Contains(file, salt))
		_, err = pfx.Parse(file, "secret")
		assert.NoError(t, err)
	}
}
