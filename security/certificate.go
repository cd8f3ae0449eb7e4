package security

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
)

// maxCertificate is the limit of SenderCertSize (MS-MQMQ 2.2.20.6).
const maxCertificate = 0xFFFF

// Certificate is an X.509 certificate for an RSA key. Trust is by its exact bytes, as in MSMQ, so its
// issuer and extensions play no part, and oddities there do not keep it from being read.
type Certificate struct {
	Raw                 []byte
	Key                 *rsa.PublicKey
	Subject             string
	NotBefore, NotAfter time.Time
}

// ParseCertificate reads a certificate in DER, which it aliases.
func ParseCertificate(der []byte) (*Certificate, error) {
	if len(der) > maxCertificate {
		return nil, fmt.Errorf("the certificate has %d bytes, and MSMQ's limit is %d", len(der), maxCertificate)
	}
	var outer struct { // RFC 5280 4.1, up to the key
		Signed struct {
			Version                   int `asn1:"optional,explicit,tag:0"`
			Serial, Algorithm, Issuer asn1.RawValue
			Validity                  struct{ NotBefore, NotAfter time.Time }
			Subject                   pkix.RDNSequence
			Key                       asn1.RawValue
		}
	}
	if rest, err := asn1.Unmarshal(der, &outer); err != nil || len(rest) > 0 {
		return nil, errors.New("the certificate is not X.509 in DER")
	}
	c := &outer.Signed
	key, err := parsePublicKey(c.Key.FullBytes)
	if err != nil {
		return nil, fmt.Errorf("certificate: %w", err)
	}
	return &Certificate{Raw: der, Key: key, Subject: c.Subject.String(), NotBefore: c.Validity.NotBefore, NotAfter: c.Validity.NotAfter}, nil
}

var errNotRSA = errors.New("the key is not an RSA key, and MSMQ has no other kind")

func parsePublicKey(der []byte) (*rsa.PublicKey, error) {
	parsed, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, err
	}
	key, ok := parsed.(*rsa.PublicKey)
	if !ok {
		return nil, errNotRSA
	}
	return key, checkKey(key)
}

// Fingerprint returns the certificate's SHA-256, in hexadecimal.
func (c *Certificate) Fingerprint() string { return fingerprint(c.Raw) }

// KeyFingerprint returns the SHA-256 of a key's PKCS #1 form, in hexadecimal.
func KeyFingerprint(key *rsa.PublicKey) string { return fingerprint(x509.MarshalPKCS1PublicKey(key)) }

func fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// CheckTime returns an error unless the certificate is valid at that time.
func (c *Certificate) CheckTime(now time.Time) error {
	if now.Before(c.NotBefore) || now.After(c.NotAfter) {
		return fmt.Errorf("the certificate of %.100q is valid only from %s to %s", c.Subject, c.NotBefore.Format(time.DateOnly), c.NotAfter.Format(time.DateOnly))
	}
	return nil
}

// Identity is a private key and its certificate.
type Identity struct {
	Key         *rsa.PrivateKey
	Certificate *Certificate
}

// NewIdentity makes a key and a self-signed certificate. It is valid from a day ago, for slow clocks.
func NewIdentity(name string, bits int, lifetime time.Duration) (Identity, error) {
	key, err := NewKey(bits)
	if err != nil {
		return Identity{}, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-24 * time.Hour), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return Identity{}, err
	}
	certificate, err := ParseCertificate(der)
	return Identity{Key: key, Certificate: certificate}, err
}

// NewKey makes an RSA key.
func NewKey(bits int) (*rsa.PrivateKey, error) {
	if bits < MinKeyBits || bits > MaxKeyBits || bits%8 != 0 {
		return nil, fmt.Errorf("a key cannot have %d bits, only a multiple of 8 from %d to %d", bits, MinKeyBits, MaxKeyBits)
	}
	return rsa.GenerateKey(rand.Reader, bits)
}
