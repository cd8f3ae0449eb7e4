package security

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxKeyFile bounds a file of keys and certificates.
const MaxKeyFile = 1 << 20

// ErrUnknownFormat means that a file is none of those that ParseBundle reads.
var ErrUnknownFormat = errors.New("it holds no key or certificate in PEM, no certificate in DER and no PUBLICKEYBLOB")

// Bundle is what a file of keys holds.
type Bundle struct {
	Private      *rsa.PrivateKey
	Public       *rsa.PublicKey // a bare key
	Certificates []*Certificate
}

// ParseBundle reads PEM, a certificate in DER, or a PUBLICKEYBLOB. Package pfx reads PKCS #12 too.
func ParseBundle(data []byte) (b Bundle, err error) {
	if len(data) > MaxKeyFile {
		return b, fmt.Errorf("a file of keys is limited to %d bytes", MaxKeyFile)
	}
	if len(data) >= 4 && le.Uint32(data) == publicKeyBlobType {
		b.Public, err = ParsePublicKeyBlob(data)
		return b, err
	}
	if certificate, err := ParseCertificate(data); err == nil || errors.Is(err, errNotRSA) {
		return Bundle{Certificates: []*Certificate{certificate}}, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return b, ErrUnknownFormat
	}
	var otherKind error // a chain may hold certificates for other kinds of key
	blocks := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		if err := b.addBlock(block); errors.Is(err, errNotRSA) && block.Type == "CERTIFICATE" {
			otherKind = err
		} else if err != nil {
			return Bundle{}, err
		}
	}
	switch {
	case blocks < bytes.Count(text, []byte("-----BEGIN ")):
		return Bundle{}, errors.New("a PEM block is damaged, indented or cut short")
	case b.Private != nil || b.Public != nil || b.Certificates != nil:
		return b, nil
	case otherKind != nil:
		return b, otherKind
	}
	return b, ErrUnknownFormat
}

func (b *Bundle) addBlock(block *pem.Block) (err error) {
	if block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return errors.New("the PEM key is encrypted: give it as PFX, or decrypt it with openssl pkey")
	}
	switch block.Type {
	case "CERTIFICATE":
		return b.AddCertificate(block.Bytes)
	case "PUBLIC KEY":
		b.Public, err = parsePublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		if b.Public, err = x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
			err = checkKey(b.Public)
		}
	case "PRIVATE KEY":
		return b.AddPrivate(x509.ParsePKCS8PrivateKey(block.Bytes))
	case "RSA PRIVATE KEY":
		return b.AddPrivate(x509.ParsePKCS1PrivateKey(block.Bytes))
	case "EC PRIVATE KEY":
		return errNotRSA
	}
	return err
}

// AddCertificate adds a certificate in DER.
func (b *Bundle) AddCertificate(der []byte) error {
	certificate, err := ParseCertificate(der)
	if err == nil {
		b.Certificates = append(b.Certificates, certificate)
	}
	return err
}

// AddPrivate takes the results of a function that parses a private key.
func (b *Bundle) AddPrivate(parsed crypto.PrivateKey, err error) error {
	key, ok := parsed.(*rsa.PrivateKey)
	switch {
	case err != nil:
		return fmt.Errorf("the private key cannot be read: %w", err)
	case !ok:
		return errNotRSA
	case b.Private != nil:
		return errors.New("there is more than one private key")
	}
	b.Private = key
	return checkKey(&key.PublicKey)
}

// Identity returns the private key with the certificate that is for it.
func (b Bundle) Identity() (Identity, error) {
	if b.Private == nil {
		return Identity{}, errors.New("there is no private key")
	}
	for _, certificate := range b.Certificates {
		if b.Private.PublicKey.Equal(certificate.Key) {
			return Identity{Key: b.Private, Certificate: certificate}, nil
		}
	}
	return Identity{}, errors.New("there is no certificate for the private key")
}

// PublicKey returns the bare key, or else that of the private key or of the first certificate.
func (b Bundle) PublicKey() *rsa.PublicKey {
	switch {
	case b.Public != nil:
		return b.Public
	case b.Private != nil:
		return &b.Private.PublicKey
	case len(b.Certificates) > 0:
		return b.Certificates[0].Key
	}
	return nil
}

// PEM returns all that the bundle holds, the private key unencrypted.
func (b Bundle) PEM() []byte {
	var text []byte
	add := func(kind string, der []byte) {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
	}
	if b.Private != nil {
		add("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(b.Private))
	}
	if b.Public != nil {
		der, _ := x509.MarshalPKIXPublicKey(b.Public) // never fails for RSA
		add("PUBLIC KEY", der)
	}
	for _, certificate := range b.Certificates {
		add("CERTIFICATE", certificate.Raw)
	}
	return text
}
