// Package pemfile reads the PEM files that users name for TLS.
package pemfile

import (
	"crypto/tls"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text without the byte order mark that Windows tools write, in UTF-8 or UTF-16.
// After a mark, encoding/pem would silently skip the first block.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// KeyPair is tls.LoadX509KeyPair by way of Read.
func KeyPair(certificatePath, keyPath string) (tls.Certificate, error) {
	certificate, err := Read(certificatePath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := Read(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}
