package security

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// sessionKeyLife is how long one session key serves for a receiver, at most.
const sessionKeyLife = time.Hour

// Guard protects a queue manager's outgoing messages, and inspects its incoming ones, whatever their
// transport. Its methods take the Keyring, so that a batch reads its Folder once. The zero value is ready.
type Guard struct {
	// Directory may be nil.
	Directory Directory
	Decrypter Decrypter

	sessionKeys cache[string, *sessionSlot]
}

// Protection is what a message's sender asks for.
type Protection struct {
	Sign bool
	// SignAs changes the Settings' scheme: see [Scheme.With].
	SignAs  string
	Encrypt bool
	// Local says that the message stays on this host. Its body is then marked private, and not encrypted.
	Local bool
	// Host is where a directory puts a destination that is named by a GUID. Its key serves if the GUID has none.
	Host string
}

// Protect signs and encrypts a message whose other fields are final. It returns the secret for [Unseal] if
// it encrypted. After an error the message must not be sent.
func (g *Guard) Protect(ctx context.Context, keys *Keyring, m *packet.UserMessage, want Protection) (secret []byte, err error) {
	scheme, err := keys.Settings.Scheme.With(want.SignAs)
	if err != nil {
		return nil, err
	}
	signLast := scheme.Variant&SignCiphertext != 0
	if want.Sign && !signLast {
		if err := keys.sign(m, scheme); err != nil {
			return nil, err
		}
	}
	if want.Encrypt && want.Local {
		m.Properties.PrivacyLevel, m.Properties.EncryptionAlgorithm = packet.PrivacyAES, packet.EncryptionAES256
	} else if want.Encrypt {
		key, err := g.sessionKey(ctx, keys, &m.User, want.Host)
		if err != nil {
			return nil, err
		}
		key.Encrypt(m)
		secret = key.Secret()
	}
	if want.Sign && signLast {
		if err := keys.sign(m, scheme); err != nil {
			return nil, err
		}
	}
	return secret, m.Validate()
}

func (s Settings) checkHash(id uint32) error {
	if kind, _ := hashOf(id); kind.weak && !s.WeakHashes {
		return fmt.Errorf("the hash %s is weak, and refused unless allowed (msmq key set --weak-hashes)", kind.hash)
	}
	return nil
}

func (k *Keyring) sign(m *packet.UserMessage, scheme Scheme) error {
	if k.Signing.Key == nil {
		return fmt.Errorf("%w to sign with: run msmq key make, or msmq key import", ErrNoKey)
	}
	if err := errors.Join(k.Settings.checkHash(scheme.Hash), k.Signing.Certificate.CheckTime(time.Now())); err != nil {
		return err
	}
	if h := header(m); h.SenderIDType == packet.SenderIDNone && k.Settings.SID != "" {
		sid, err := wire.ParseSID(k.Settings.SID)
		if err != nil {
			return err
		}
		h.SenderIDType, h.SecurityID = packet.SenderIDSID, sid
	}
	return Sign(m, k.Signing, scheme)
}

// sessionSlot holds the current session key for one receiver.
type sessionSlot struct {
	mu   sync.Mutex
	key  *SessionKey
	made time.Time
}

func (g *Guard) sessionKey(ctx context.Context, keys *Keyring, to *packet.UserHeader, host string) (*SessionKey, error) {
	receiver, err := g.receiverKey(ctx, keys, to, host)
	if err != nil {
		return nil, err
	}
	slot := g.sessionKeys.get(KeyFingerprint(receiver), func() *sessionSlot { return new(sessionSlot) })
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.key == nil || time.Since(slot.made) > sessionKeyLife {
		slot.key, err = NewSessionKey(receiver, packet.EncryptionAES256)
		slot.made = time.Now()
	}
	return slot.key, err
}

func (g *Guard) receiverKey(ctx context.Context, keys *Keyring, to *packet.UserHeader, host string) (*rsa.PublicKey, error) {
	queue, err := to.Destination()
	if err != nil {
		return nil, err
	}
	name := to.QueueManagerAddress.String()
	if queue.Kind == packet.FormatDirect {
		name = RecipientName(queue.Host)
	} else if host != "" && keys.Recipients[name] == nil {
		name = RecipientName(host)
	}
	if key := keys.Recipients[name]; key != nil {
		return key, nil
	}
	if g.Directory != nil {
		key, err := g.Directory.EncryptionKey(ctx, queue)
		if err == nil {
			return key, checkKey(key)
		} else if !errors.Is(err, ErrNoKey) {
			return nil, fmt.Errorf("%w for the key to encrypt for %s: %w", ErrDirectory, queue, err)
		}
	}
	return nil, fmt.Errorf("%w to encrypt for %s: give its queue manager's with msmq key trust --recipient %s FILE", ErrNoKey, queue, name)
}
