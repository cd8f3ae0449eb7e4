// Package pfx reads keys from PKCS #12 files, as Windows exports them. It stands apart from package
// security so that a program which needs no such files does without the library.
package pfx

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/msmq/msmq/security"
)

// ErrPassword means that a file needs another password.
var ErrPassword = errors.New("the PFX password is wrong or missing")

// Parse reads PKCS #12, or else what security.ParseBundle reads.
func Parse(data []byte, password string) (security.Bundle, error) {
	b, err := security.ParseBundle(data)
	const sequence = 0x30 // how all DER starts
	if !errors.Is(err, security.ErrUnknownFormat) || len(data) == 0 || data[0] != sequence {
		return b, err
	}
	if iterations(data, 0).Cmp(big.NewInt(MaxIterations)) > 0 {
		return b, fmt.Errorf("the PFX file asks for more than %d rounds of key derivation: export it with fewer", MaxIterations)
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return b, ErrPassword
	} else if err != nil {
		return b, fmt.Errorf("it is neither a certificate nor a PFX file with a key: %w", err)
	}
	if err := b.AddPrivate(key, nil); err != nil {
		return b, err
	}
	for _, certificate := range append(chain, leaf) { // in any order
		if b.Private.PublicKey.Equal(certificate.PublicKey) {
			return b, b.AddCertificate(certificate.Raw)
		}
	}
	return b, nil
}

// PasswordVariable names the environment variable with the password for ReadFile. Unlike a flag, it
// does not show in the list of processes.
const PasswordVariable = "MSMQ_KEY_PASSWORD"

// ReadFile is Parse for a file.
func ReadFile(path string) (security.Bundle, error) {
	f, err := os.Open(path)
	if err != nil {
		return security.Bundle{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, security.MaxKeyFile+1))
	if err != nil {
		return security.Bundle{}, err
	}
	b, err := Parse(data, os.Getenv(PasswordVariable))
	if errors.Is(err, ErrPassword) {
		return b, fmt.Errorf("%s: %w; set $%s", path, err, PasswordVariable)
	} else if err != nil {
		return security.Bundle{}, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}
