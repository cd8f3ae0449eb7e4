package security

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/msmq/msmq/wire"
)

var trustName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9._@-]{0,63}$`)

// CheckName returns an error unless name can be that of a trusted certificate. None looks like a SID or an address.
func CheckName(name string) error {
	if !trustName.MatchString(name) || strings.HasPrefix(strings.ToUpper(name), "S-1-") {
		return fmt.Errorf("%.80q cannot name a certificate: use a letter, then up to 63 letters, digits and . _ @ -, and no SID", name)
	}
	return nil
}

// SetSettings replaces the settings.
func (f *Folder) SetSettings(s Settings) error {
	if err := s.checkHash(s.Scheme.Hash); err != nil {
		return err
	}
	if s.SID != "" {
		if _, err := wire.ParseSID(s.SID); err != nil {
			return err
		}
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return f.write(settingsFile, append(data, '\n'))
}

// SetSigning replaces the signing identity.
func (f *Folder) SetSigning(id Identity) error {
	return f.write(signingFile, Bundle{Private: id.Key, Certificates: []*Certificate{id.Certificate}}.PEM())
}

// SetExchange replaces the exchange key. The one before is retired, for the messages that are on their way.
func (f *Folder) SetExchange(key *rsa.PrivateKey) error {
	ring, err := f.Keyring()
	if err != nil {
		return err
	}
	if old := ring.Exchange; old != nil && !old.Equal(key) {
		if err := f.write(entryFile(retiredPrefix, RetiredName(old)), Bundle{Private: old}.PEM()); err != nil {
			return err
		}
	}
	return f.write(exchangeFile, Bundle{Private: key}.PEM())
}

// RetiredName returns the name under which [Folder.Forget] finds a retired key.
func RetiredName(key *rsa.PrivateKey) string { return KeyFingerprint(&key.PublicKey)[:16] }

// Trust lists a sender's certificate. A name may have several, so that one can follow another; they share the SID.
func (f *Folder) Trust(entry Trusted) error {
	if err := CheckName(entry.Name); err != nil {
		return err
	}
	ring, err := f.Keyring()
	if err != nil {
		return err
	}
	all := Bundle{Certificates: []*Certificate{entry.Certificate}}
	for fingerprint, old := range ring.Trusted {
		sameName, same := strings.EqualFold(old.Name, entry.Name), fingerprint == entry.Certificate.Fingerprint()
		if same && !sameName {
			return fmt.Errorf("the certificate is trusted as %q already", old.Name)
		}
		if sameName && !same {
			all.Certificates = append(all.Certificates, old.Certificate)
		}
		if sameName && entry.SID == nil {
			entry.SID = old.SID
		}
	}
	var text []byte
	if entry.SID != nil {
		text = fmt.Appendf(nil, "SID: %s\n", entry.SID)
	}
	return f.write(entryFile(trustedPrefix, entry.Name), append(text, all.PEM()...))
}

// SetRecipient gives the exchange key of a host, an address or a queue manager's GUID.
func (f *Folder) SetRecipient(name string, key *rsa.PublicKey) error {
	if name == "" || strings.ContainsAny(name, `\/=`) {
		return fmt.Errorf("%.80q is not a host name, an address or a queue manager's GUID", name)
	}
	return f.write(entryFile(recipientPrefix, RecipientName(name)), Bundle{Public: key}.PEM())
}

// Forget removes the trusted certificates, recipient's key and retired key that have this name.
func (f *Folder) Forget(name string) error {
	stored, err := f.set.List(f.name)
	if err != nil {
		return err
	}
	found := false
	for _, entry := range stored {
		for _, prefix := range []string{trustedPrefix, recipientPrefix, retiredPrefix} {
			file := strings.ToLower(path.Base(entry))
			if strings.HasPrefix(file, prefix) && RecipientName(entryName(file, prefix)) == RecipientName(name) {
				if err := f.set.Remove(entry); err != nil {
					return err
				}
				found = true
			}
		}
	}
	if !found {
		return fmt.Errorf("%w is named %.80q", ErrNoKey, name)
	}
	return nil
}

func (f *Folder) write(file string, data []byte) error {
	return f.set.Write(path.Join(f.name, file), data)
}
