// Package rc2 supplies RC2 (RFC 2268) for a security.Decrypter. Go's libraries have that cipher only
// inside their PKCS #12 readers, so this links to the one that package pfx brings anyway.
package rc2

import (
	"crypto/cipher"
	_ "unsafe" // for linkname

	_ "software.sslmate.com/src/go-pkcs12" // has the cipher
)

//go:linkname newCipher software.sslmate.com/src/go-pkcs12/internal/rc2.New
func newCipher(key []byte, bits int) (cipher.Block, error)

// New is a security.BlockCipher.
func New(key []byte, bits int) (cipher.Block, error) { return newCipher(key, bits) }
