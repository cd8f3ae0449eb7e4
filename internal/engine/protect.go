package engine

import (
	"context"
	"errors"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
)

// protection is what one message of a draft asks for.
type protection struct {
	index int
	security.Protection
}

// noteProtection remembers what the messages ask for, and returns them as ToPacket takes them.
func (d *Draft) noteProtection(messages []message.Message) []message.Message {
	for i := range messages {
		m := &messages[i]
		if !m.Sign && !m.Encrypted {
			continue
		}
		if d.unprotected == nil {
			messages = append([]message.Message(nil), messages...)
		}
		d.unprotected = append(d.unprotected, protection{i, security.Protection{Sign: m.Sign, SignAs: m.SignAs, Encrypt: m.Encrypted}})
		messages[i] = m.Unprotected()
	}
	return messages
}

// NeedsProtection reports whether Protect must come before Submit.
func (d *Draft) NeedsProtection() bool { return d.unprotected != nil }

// IsLocal reports whether a destination is on this host.
func (e *Engine) IsLocal(name packet.FormatName) bool { return e.isLocal(name) }

// Protect signs and encrypts the messages that ask for it. It needs no lock, though whereIs does.
func (d *Draft) Protect(ctx context.Context, guard *security.Guard, keys *security.Keyring, whereIs func(packet.FormatName) (local bool, host string)) error {
	for i := range d.copies {
		c := &d.copies[i]
		local, host := whereIs(c.to)
		c.secrets = make([]string, len(c.packets))
		for _, want := range d.unprotected {
			if err := ctx.Err(); err != nil {
				return err
			}
			p := &c.packets[want.index]
			want.Local, want.Host = local, host
			secret, err := guard.Protect(ctx, keys, p, want.Protection)
			if errors.Is(err, security.ErrDirectory) {
				return err
			} else if err != nil {
				return invalid("%w", err)
			}
			if c.secrets[want.index] = string(secret); local {
				keys.DropForeignSID(p)
			}
		}
	}
	d.unprotected = nil
	return nil
}

// secret returns the session key of a packet that Protect encrypted.
func (c *copies) secret(n int) string {
	if c.secrets == nil {
		return ""
	}
	return c.secrets[n]
}

// checkProtection refuses a local program's message that its queue would, or that would leave in the clear.
func checkProtection(d *Draft, local *box, p *packet.UserMessage) error {
	if d.NeedsProtection() || local == nil && p.Private() && !p.Sealed() {
		return invalid("a message that is to be signed or encrypted was not, and is not sent")
	}
	if denied := deny(local, &parcel{UserMessage: p, authenticated: p.Signed()}); denied.denies() {
		return invalid("%s refuses the message: %s", local, denied.cause)
	}
	return nil
}

// unsealed returns a message that we encrypted with its clear body, for a copy that people here can read
// and send again. The parcel stays valid until unload, and is nil if the message must do as it is.
func (e *Engine) unsealed(m *parcel) *parcel {
	opened := *m.UserMessage
	if security.Unseal(&opened, []byte(m.secret)) != nil {
		return nil
	}
	readable, err := e.pack(m.arrived, &opened)
	if err != nil {
		e.unload(readable)
		return nil
	}
	return readable
}
