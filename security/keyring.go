package security

import (
	"crypto/rsa"
	"net/netip"
	"strings"

	"github.com/msmq/msmq/wire"
)

// Settings say how a queue manager signs, and what it accepts. The zero value is the default.
type Settings struct {
	// Scheme is how we sign. Its Variant is also the one in which incoming signatures are read.
	Scheme Scheme `json:"scheme,omitzero"`
	// SID goes in signed messages that give no other: the user for whom a directory has our certificate.
	SID string `json:"sid,omitempty"`
	// WeakHashes allows SHA-1 and MD5.
	WeakHashes bool `json:"weak_hashes,omitempty"`
	// WeakCiphers allows decrypting RC4 and RC2. Nothing is ever encrypted with them.
	WeakCiphers bool `json:"weak_ciphers,omitempty"`
	// RefuseV1 refuses MSMQ 1.0 signatures, which do not cover the destination.
	RefuseV1 bool `json:"refuse_v1,omitempty"`
}

// Trusted is a sender's certificate that is listed locally.
type Trusted struct {
	Name        string
	SID         wire.SID // the user that it stands for; may be nil
	Certificate *Certificate
}

// Keyring is the content of a Folder at one time. It does not change.
type Keyring struct {
	Settings Settings
	// Signing is our identity. Its Key is nil if there is none.
	Signing Identity
	// Exchange is the key that others encrypt for, or nil. It is not the signing key, because whoever
	// learns whether a decryption failed might in the end have it sign.
	Exchange *rsa.PrivateKey
	// Retired are earlier exchange keys, which still decrypt.
	Retired []*rsa.PrivateKey
	// Trusted has the senders' certificates by fingerprint.
	Trusted map[string]Trusted
	// Recipients has other queue managers' exchange keys, by [RecipientName].
	Recipients map[string]*rsa.PublicKey
}

// DecryptionKeys returns Exchange and Retired.
func (k *Keyring) DecryptionKeys() []*rsa.PrivateKey {
	if k.Exchange == nil {
		return k.Retired
	}
	return append([]*rsa.PrivateKey{k.Exchange}, k.Retired...)
}

// RecipientName gives each spelling of a host name, an address or a queue manager's GUID one form.
func RecipientName(name string) string {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Unmap().String()
	}
	if id, err := wire.ParseGUID(name); err == nil {
		return id.String()
	}
	return strings.ToLower(name)
}
