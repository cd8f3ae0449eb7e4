package security_test

import (
	"crypto/rsa"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/pfx"
	"github.com/msmq/msmq/security/rc2"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/wire"
)

// signedBytes spells out MS-MQMQ 2.5 for the sample, without the code under test.
func signedBytes(s security.Scheme) []byte {
	text := func(text string) []byte {
		if s.Variant&security.BareText == 0 {
			text += "\x00"
		}
		return wire.EncodeUTF16(text)
	}
	response, admin, destination := text(`DIRECT=OS:a\rr`), text(`DIRECT=OS:a\k`), text(`DIRECT=OS:b\d`)
	list := destination
	if s.Variant&security.WireQueues != 0 {
		response = unhex("1000 4f00 5300 3a00 6100 5c00 7200 7200 0000 0000")
		admin = unhex("0e00 4f00 5300 3a00 6100 5c00 6b00 0000")
		destination = unhex("0e00 4f00 5300 3a00 6200 5c00 6400 0000")
		list = unhex("0300 4f00 5300 3a00 6200 5c00 6400 0000")
	}
	v1 := slices.Concat(unhex("c00000000000000000000000000000cf 07000000 0d0c0b0a"), []byte(secretBody), text("L"), response, admin)
	flags := unhex("5100000000000000000000000000005f 01 05 02 05 0040 11100000")
	if s.Variant&security.NoConnector == 0 {
		flags = append(flags, make([]byte, 16)...)
	}
	return map[security.Version][]byte{
		security.V1: v1, security.V2: slices.Concat(v1, flags, destination), security.V3: slices.Concat(v1, []byte("ext"), list, flags),
	}[s.Version]
}

func TestSignaturesAgreeWithOpenSSL(t *testing.T) {
	o := newOpenSSL(t)
	id := o.identity("-5") // which crypto/x509 would refuse
	for _, words := range []string{
		"1.0,sha512", "2.0,sha512", "3.0,sha512", "2.0,sha256", "2.0,sha1", "2.0,md5", "2.0,sha512,big-endian",
		"2.0,sha512,wire-queues", "3.0,sha512,wire-queues", "2.0,sha512,bare-text", "2.0,sha512,no-connector",
	} {
		scheme, err := new(security.Scheme).With(words)
		require.NoError(t, err)
		digest, order := "dgst -"+strings.Split(words, ",")[1], backward
		if scheme.Variant&security.BigEndian != 0 {
			order = slices.Clone[[]byte]
		}
		m := sample(t)
		require.NoError(t, security.Sign(m, id, scheme))
		m = travel(t, m)
		field := &m.Security.Signature
		if scheme.Version == security.V3 {
			field = &m.MultiQueue.Signature
		}
		o.write("signature", order(*field))
		assert.Contains(t, string(o.run(digest+" -verify public.pem -signature signature", signedBytes(scheme))), "Verified OK", words)

		*field = order(o.run(digest+" -sign key.pem", signedBytes(scheme)))
		found, err := security.Verify(m, id.Certificate.Key, security.AllVariants()...)
		require.NoError(t, err, words)
		assert.Equal(t, scheme, found)
	}
}

func TestOpenSSLReadsOurCertificateAndKeyBlob(t *testing.T) {
	o, id := newOpenSSL(t), securitytest.Identity(t, "alice")
	o.write("cert.pem", security.Bundle{Certificates: []*security.Certificate{id.Certificate}}.PEM())
	o.run("verify -check_ss_sig -CAfile cert.pem cert.pem", nil)
	printed := string(o.run("x509 -in cert.pem -noout -fingerprint -sha256", nil))
	assert.Contains(t, strings.ToLower(strings.ReplaceAll(printed, ":", "")), id.Certificate.Fingerprint())

	public, blob := security.Bundle{Public: id.Certificate.Key}.PEM(), security.AppendPublicKeyBlob(nil, id.Certificate.Key)
	assert.Equal(t, public, o.run("rsa -pubin -inform MSBLOB -pubout", blob))
	theirs := o.run("rsa -pubin -outform MSBLOB", public)
	assert.Equal(t, blob, theirs)
	key, err := security.ParsePublicKeyBlob(theirs)
	require.NoError(t, err)
	assert.True(t, key.Equal(id.Certificate.Key))
}

func TestOpenSSLDecryptsOurBodies(t *testing.T) {
	o := newOpenSSL(t)
	id := o.identity("1")
	for algorithm, bits := range map[uint32]int{packet.EncryptionAES128: 128, packet.EncryptionAES192: 192, packet.EncryptionAES256: 256} {
		key, err := security.NewSessionKey(id.Certificate.Key, algorithm)
		require.NoError(t, err)
		for _, body := range []string{"", secretBody, secretBody + "!"} {
			m := sample(t)
			m.Properties.MessageBody = []byte(body)
			key.Encrypt(m)
			m = travel(t, m)
			blob := m.Security.EncryptionKey
			require.Equal(t, simpleBlobHeader(algorithm), blob[:12])
			secret := o.run("pkeyutl -decrypt -inkey key.pem", backward(blob[12:]))
			assert.Equal(t, body, string(o.run(fmt.Sprintf("enc -d -aes-%d-cbc -K %x -iv %032d", bits, secret, 0), m.Properties.MessageBody)))
		}
	}
}

func simpleBlobHeader(algorithm uint32) []byte {
	return append(binary.LittleEndian.AppendUint32(unhex("01020000"), algorithm), unhex("00a40000")...)
}

func TestWeDecryptOpenSSLsBodies(t *testing.T) {
	o := newOpenSSL(t)
	keys := []*rsa.PrivateKey{securitytest.ExchangeKey(t, "bob"), o.identity("1").Key}
	const legacy, iv8 = " -provider legacy -provider default", " -iv 0000000000000000"
	for _, c := range []struct {
		cipher           string
		algorithm, level uint32
		secret           string
		refused          bool
	}{
		{"-aes-128-cbc -iv " + strings.Repeat("0", 32), packet.EncryptionAES128, packet.PrivacyAES, "0123456789abcdef", false},
		{"-aes-192-cbc -iv " + strings.Repeat("0", 32), packet.EncryptionAES192, packet.PrivacyAES, "0123456789abcdef01234567", false},
		{"-aes-256-cbc -iv " + strings.Repeat("0", 32), packet.EncryptionAES256, packet.PrivacyAES, "0123456789abcdef0123456789ABCDEF", false},
		{"-rc4" + legacy, packet.EncryptionRC4, packet.PrivacyEnhanced, "0123456789abcdef", false},
		{"-rc4-40" + legacy, packet.EncryptionRC4, packet.PrivacyBase, "01234", false},
		{"-rc2-cbc" + iv8 + legacy, packet.EncryptionRC2, packet.PrivacyEnhanced, "0123456789abcdef", false},
		{"-rc2-40-cbc" + iv8 + legacy, packet.EncryptionRC2, packet.PrivacyBase, "01234", false},
		{"-rc2-cbc" + iv8 + legacy, packet.EncryptionRC2, packet.PrivacyEnhanced, "01234" + strings.Repeat("\x00", 11), true},
	} {
		m := sample(t)
		m.Properties.PrivacyLevel, m.Properties.EncryptionAlgorithm = c.level, c.algorithm
		m.Properties.MessageBody = o.run(fmt.Sprintf("enc %s -K %x", c.cipher, c.secret), []byte(secretBody))
		wrapped := o.run("pkeyutl -encrypt -pubin -inkey public.pem", []byte(c.secret))
		m.HasSecurity, m.Security = true, packet.SecurityHeader{Encrypted: true, EncryptionKey: append(simpleBlobHeader(c.algorithm), backward(wrapped)...)}
		d, weak := security.Decrypter{RC2: rc2.New}, c.level != packet.PrivacyAES
		if weak {
			require.ErrorIs(t, d.Decrypt(m, keys, false), security.ErrWeakCipher)
		}
		if err := d.Decrypt(m, keys, weak); c.refused {
			assert.ErrorIs(t, err, security.ErrDecryption)
		} else if assert.NoError(t, err, c.cipher) {
			assert.Equal(t, secretBody, string(m.Properties.MessageBody), c.cipher)
		}
	}
}

func TestFilesFromOpenSSLImport(t *testing.T) {
	o := newOpenSSL(t)
	id := o.identity("1")
	const export = "pkcs12 -export -inkey key.pem -in cert.pem -passout pass:sésame"
	for _, file := range [][]byte{o.run(export, nil), o.run(export+" -legacy", nil), append(o.run("rsa -in key.pem -traditional", nil), o.read("cert.pem")...)} {
		b, err := pfx.Parse(file, "sésame")
		require.NoError(t, err)
		imported, err := b.Identity()
		require.NoError(t, err)
		assert.True(t, id.Key.Equal(imported.Key))
		assert.Equal(t, id.Certificate.Raw, imported.Certificate.Raw)
	}
	_, err := pfx.Parse(o.run(export, nil), "other")
	assert.ErrorIs(t, err, pfx.ErrPassword)

	for _, command := range []string{"x509 -in cert.pem -outform DER", "x509 -in cert.pem -text", "pkey -in key.pem -pubout", "rsa -in key.pem -RSAPublicKey_out"} {
		b, err := pfx.Parse(o.run(command, nil), "")
		require.NoError(t, err, command)
		assert.True(t, id.Certificate.Key.Equal(b.PublicKey()), command)
	}
	for command, cause := range map[string]string{
		"pkey -in key.pem -aes256 -passout pass:secret":                       "is encrypted",
		"genpkey -algorithm ed25519":                                          "not an RSA key",
		"req -x509 -newkey ed25519 -nodes -subj /CN=e -keyout e -outform DER": "not an RSA key",
		"genrsa 512": "512",
	} {
		_, err := pfx.Parse(o.run(command, nil), "")
		assert.ErrorContains(t, err, cause, command)
	}
}
