package security

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Verdict is what an inspection found. The zero value is that of a plain message.
type Verdict struct {
	// Refusal is why no queue may take the message, or ClassNormal. Problem then has the cause, which is
	// for this host's log and never for the sender.
	Refusal packet.Class
	// Problem may also say why a valid signature is not trusted.
	Problem error
	// Sealed says that the body came encrypted.
	Sealed bool
	// Trusted says that the message names a trusted certificate, for the Name or SID or both. These do not
	// depend on whether the signature holds: see Authenticated.
	Trusted bool
	Name    string
	SID     wire.SID
	// Undecided says that only the directory could tell whether to trust it, and did not answer.
	Undecided bool
	// Changed says that the message must be encoded anew.
	Changed bool
}

// Authenticated reports whether the signature holds and its certificate is trusted.
func (v *Verdict) Authenticated() bool { return v.Trusted && v.Refusal == packet.ClassNormal }

// Answer returns the class that the sender may be told for Refusal. Damaged ciphertext fails its padding
// or else its signature, and whoever could tell which could decrypt it byte by byte.
func (v *Verdict) Answer() packet.Class {
	if v.Sealed && v.Refusal != packet.ClassNormal {
		return packet.ClassNackBadEncryption
	}
	return v.Refusal
}

// Concerns reports whether a message needs an inspection. It is cheap.
func Concerns(m *packet.UserMessage) bool { return m.Private() || m.Signed() }

// Inspect verifies and decrypts an incoming message (MS-MQQB 3.1.5.8.3). One that it refuses stays as it
// came. In another it puts the clear body, and if it is authenticated, removes a sender id that its
// certificate does not stand for: no signature covers that field.
func (g *Guard) Inspect(ctx context.Context, keys *Keyring, m *packet.UserMessage) Verdict {
	v := Verdict{Sealed: m.Sealed()}
	var certificate *Certificate
	var unsigned, undecrypted error
	if m.Signed() {
		if certificate, unsigned = ParseCertificate(m.Security.SenderCert); unsigned == nil {
			g.identify(ctx, keys, certificate, m.Security.SID(), &v)
		}
	}
	opened := *m
	if v.Sealed {
		var body []byte
		body, undecrypted = g.Decrypter.plaintext(m, keys.DecryptionKeys(), keys.Settings.WeakCiphers)
		setClearBody(&opened, body)
	} else if m.Private() {
		undecrypted = errors.New("the message has a privacy level, and its body is not marked as encrypted")
	}
	if certificate != nil { // even if decrypting failed, so that time does not tell
		signed := &opened
		if keys.Settings.Scheme.Variant&SignCiphertext != 0 {
			signed = m
		}
		unsigned = keys.Settings.verify(signed, certificate)
	}
	switch {
	case undecrypted != nil:
		v.Refusal, v.Problem = packet.ClassNackBadEncryption, undecrypted
	case unsigned != nil:
		v.Refusal, v.Problem = packet.ClassNackBadSignature, unsigned
	default:
		*m, v.Changed = opened, v.Sealed
		v.Changed = v.vouch(m) || v.Changed
	}
	return v
}

// DropForeignSID does for a message that we signed for a local queue what Inspect does for others.
func (k *Keyring) DropForeignSID(m *packet.UserMessage) {
	v := Verdict{Trusted: m.Signed()}
	v.SID, _ = wire.ParseSID(k.Settings.SID) // nil if there is none
	v.vouch(m)
}

// vouch removes a sender id that an application would wrongly take as authenticated.
func (v *Verdict) vouch(m *packet.UserMessage) (changed bool) {
	h := &m.Security
	if !v.Trusted || h.SenderIDType != packet.SenderIDSID || bytes.Equal(h.SecurityID, v.SID) {
		return false
	}
	h.SenderIDType, h.SecurityID = packet.SenderIDNone, nil
	return true
}

func (s Settings) verify(m *packet.UserMessage, certificate *Certificate) error {
	if err := s.checkHash(m.Properties.HashAlgorithm); err != nil {
		return err
	}
	scheme, err := Verify(m, certificate.Key, s.Scheme.Variant)
	switch {
	case err != nil || scheme.Version != V1:
		return err
	case s.RefuseV1:
		return errors.New("it has an MSMQ 1.0 signature, and the settings refuse those")
	case posesAsV1(m, scheme.Variant):
		return errors.New("its MSMQ 1.0 signature could be the 2.0 or 3.0 signature of another message: have its sender use 2.0")
	}
	return nil
}

// identify finds whom a certificate stands for.
func (g *Guard) identify(ctx context.Context, keys *Keyring, c *Certificate, claimed wire.SID, v *Verdict) {
	if v.Problem = c.CheckTime(time.Now()); v.Problem != nil {
		return
	}
	entry, listed := keys.Trusted[c.Fingerprint()]
	if listed && (entry.SID == nil || claimed == nil || bytes.Equal(entry.SID, claimed)) {
		v.Trusted, v.Name, v.SID = true, entry.Name, entry.SID
	}
	if v.SID == nil && claimed.Valid() && g.Directory != nil {
		registered, err := g.Directory.UserCertificates(ctx, claimed)
		if err != nil {
			v.Undecided, v.Problem = true, fmt.Errorf("%w for the certificates of %s: %w", ErrDirectory, claimed, err)
			return
		}
		if slices.ContainsFunc(registered, func(der []byte) bool { return bytes.Equal(der, c.Raw) }) {
			v.Trusted, v.SID = true, bytes.Clone(claimed)
		}
	}
	switch {
	case v.Trusted:
	case listed:
		v.Problem = fmt.Errorf("the certificate %q is trusted for %s, and the message claims %s", entry.Name, entry.SID, claimed)
	default:
		v.Problem = fmt.Errorf("the certificate of %.100q, SHA-256 %s, is not trusted (msmq key trust)", c.Subject, c.Fingerprint())
	}
}
