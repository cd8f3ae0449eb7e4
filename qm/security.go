package qm

import (
	"context"
	"fmt"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/session"
)

func (o *Options) guard() *security.Guard {
	return &security.Guard{Directory: o.Certificates, Decrypter: security.Decrypter{RC2: o.RC2}}
}

// Keyring returns the keys, trusted certificates and security settings that are in force.
func (m *Manager) Keyring() (*security.Keyring, error) {
	if m.options.Keys == nil {
		return new(security.Keyring), nil
	}
	return m.options.Keys.Keyring()
}

// protect signs and encrypts outside the lock, so that it holds up no other sender.
func (m *Manager) protect(ctx context.Context, draft *engine.Draft) error {
	if !draft.NeedsProtection() {
		return nil
	}
	keys, err := m.Keyring()
	if err != nil {
		return err
	}
	return draft.Protect(ctx, m.guard, keys, func(name packet.FormatName) (local bool, host string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		place, _ := m.engine.Recall(name)
		return m.engine.IsLocal(name), place.Host
	})
}

// inspect verifies and decrypts incoming messages in place, for any transport and outside the lock. It
// returns a verdict for each, or nil if all are plain. After an error their sender must keep them.
func (m *Manager) inspect(ctx context.Context, batch []session.Message) (verdicts []*security.Verdict, err error) {
	var keys *security.Keyring
	for i := range batch {
		arrival := &batch[i]
		if !security.Concerns(&arrival.UserMessage) {
			continue
		}
		if keys == nil {
			if keys, err = m.Keyring(); err != nil {
				return nil, fmt.Errorf("a signed or encrypted message is left with its sender: %w", err)
			}
			verdicts = make([]*security.Verdict, len(batch))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		verdict := m.guard.Inspect(ctx, keys, &arrival.UserMessage)
		if verdicts[i] = &verdict; verdict.Changed {
			stored := arrival.UserMessage
			stored.HasSession = false
			if arrival.Raw, err = stored.AppendBinary(nil); err != nil {
				return nil, err
			}
		}
	}
	return verdicts, nil
}

// Unseal decrypts a message that is still ciphertext, such as one that was refused for a missing key, with the keys
// that are now in force. It changes only the caller's copy, and leaves other messages as they are.
func (m *Manager) Unseal(ctx context.Context, stored *queue.Stored) error {
	var p packet.UserMessage
	if err := p.Decode(stored.Packet, nil); err != nil || !p.Sealed() {
		return err
	}
	batch := []session.Message{{UserMessage: p}}
	verdicts, err := m.inspect(ctx, batch)
	if err != nil {
		return err
	}
	if v := verdicts[0]; v.Refusal != packet.ClassNormal {
		return fmt.Errorf("%w: the message with lookup id %d is still encrypted: %w", queue.ErrInvalid, stored.LookupID, v.Problem)
	}
	stored.Packet = batch[0].Raw
	return nil
}
