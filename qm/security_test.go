package qm_test

import (
	"bytes"
	"context"
	"crypto/rsa"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/wire"
)

const secretText = "the combination is 31-41-59, and then some more"

// wiretap sees, and may alter, each message that a host writes.
type wiretap struct {
	mu      sync.Mutex
	written []byte
	alter   func(*packet.UserMessage)
}

type tappedConn struct {
	net.Conn
	*wiretap
}

func (c tappedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	var out []byte
	for rest := bytes.Clone(data); len(rest) > 0; {
		var p packet.Packet
		size, err := packet.Length(rest)
		if err == nil {
			err = p.Decode(rest, nil)
		}
		if err == nil && p.Kind == packet.KindUserMessage && c.alter != nil {
			c.alter(&p.Message)
		}
		if err == nil {
			out, err = p.AppendBinary(out)
		}
		if err != nil {
			panic(err)
		}
		rest = rest[size:]
	}
	c.written = append(c.written, out...)
	c.mu.Unlock()
	_, err := c.Conn.Write(out)
	return len(data), err
}

func (tap *wiretap) set(alter func(*packet.UserMessage)) {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	tap.alter = alter
}

func (tap *wiretap) saw(text string) bool {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return bytes.Contains(tap.written, []byte(text))
}

// sender starts a host that can encrypt for bob.
func (w *world) sender(n byte, name string) (*host, *wiretap) {
	tap := new(wiretap)
	return w.host(n, func(o *qm.Options) {
		o.Keys = securitytest.Folder(w, name)
		require.NoError(w, o.Keys.SetRecipient("127.0.0.2", &securitytest.ExchangeKey(w, "bob").PublicKey))
		dial := o.Dial
		o.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return tappedConn{conn, tap}, err
		}
	}).queues("admin"), tap
}

func (w *world) bob(configure ...func(*qm.Options)) *host {
	return w.host(2, append(configure, func(o *qm.Options) {
		o.Keys, o.InsecureNacks = securitytest.Folder(w, "bob", "alice", "carol"), true
	})...)
}

func protected(sign, encrypt bool) message.Message {
	return message.Message{Label: "safe", Body: []byte(secretText), Sign: sign, Encrypted: encrypt}
}

func withAcks(m message.Message) message.Message {
	m.Ack, m.AdminQueue = packet.AckFullReachQueue, "admin"
	return m
}

var strict = queue.Access{Authenticate: true, Privacy: queue.PrivacyRequired, AllowSenders: []string{"Alice"}}

func TestAProtectedMessageArrivesAuthenticated(t *testing.T) {
	inWorld(t, func(w *world) {
		a, tap := w.sender(1, "alice")
		b := w.bob().create("q", queue.Options{Access: strict, Journal: true}).create("r", queue.Options{Access: strict})
		m := protected(true, true)
		m.Journal, m.SenderSID = true, "S-1-5-21-1-2-3-500"
		a.send(b.name("q")+","+b.name("r"), m)
		b.crash()
		for _, got := range []message.Message{b.take("q", 1)[0], b.peek("q;journal")[0], b.peek("r")[0]} {
			assert.Equal(w, secretText, string(got.Body))
			assert.True(w, got.Authenticated && got.Signed && got.Encrypted && !got.Sealed)
			assert.Empty(w, got.SenderSID, "nobody vouches for it")
			assert.Equal(w, securitytest.Identity(w, "alice").Certificate.Fingerprint(), got.SenderCertificate)
		}
		assert.Equal(w, []string{secretText, secretText}, bodies(a.peek(queue.Journal)))
		assert.True(w, tap.saw("s\x00a\x00f\x00e\x00"))
		assert.False(w, tap.saw("combination"))

		b.send(`q`, protected(true, true))
		assert.True(w, b.peek("q")[0].Authenticated)
		for cause, m := range map[string]message.Message{"requires authentication": protected(false, true), "requires privacy": protected(true, false)} {
			_, err := b.Send(w.Context(), "q", m)
			assert.ErrorContains(w, err, cause)
		}
	})
}

func TestEachTamperingIsRefusedInOrder(t *testing.T) {
	type M = packet.UserMessage
	const signature, encryption = packet.ClassNackBadSignature, packet.ClassNackBadEncryption
	for what, c := range map[string]struct {
		encrypt    bool
		kept, told packet.Class
		alter      func(*M)
	}{
		"clear body":      {false, signature, signature, func(m *M) { m.Properties.MessageBody[0]++ }},
		"signature":       {false, signature, signature, func(m *M) { m.Security.Signature[9]++ }},
		"no signature":    {true, signature, signature, func(m *M) { m.Security.Signature, m.Security.Authenticated = nil, true }},
		"certificate":     {true, signature, signature, func(m *M) { m.Security.SenderCert[20]++ }},
		"label":           {true, signature, encryption, func(m *M) { m.Properties.Label[0]++ }},
		"first block":     {true, signature, encryption, func(m *M) { m.Properties.MessageBody[0]++ }},
		"padding":         {true, encryption, encryption, func(m *M) { m.Properties.MessageBody[31] ^= 0x80 }},
		"session key":     {true, encryption, encryption, func(m *M) { m.Security.EncryptionKey[20]++ }},
		"algorithm":       {true, encryption, encryption, func(m *M) { m.Properties.EncryptionAlgorithm = packet.EncryptionRC4 }},
		"encrypted flag":  {true, encryption, encryption, func(m *M) { m.Security.Encrypted = false }},
		"privacy level":   {true, encryption, encryption, func(m *M) { m.Properties.PrivacyLevel = 0 }},
		"claimed privacy": {false, encryption, encryption, func(m *M) { m.Properties.PrivacyLevel = packet.PrivacyAES }},
	} {
		t.Run(what, func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, tap := w.sender(1, "alice")
				b := w.bob().create("q", queue.Options{Transactional: true, Access: queue.Access{Authenticate: true}})
				tap.set(func(m *M) {
					if m.Properties.ApplicationTag == 1 {
						c.alter(m)
					}
				})
				m := withAcks(protected(true, c.encrypt))
				m.Delivery, m.Journal = message.Transactional, true
				victim := m
				victim.AppSpecific = 1
				ids := a.send(b.name("q"), m, victim, m)
				w.pass(time.Second)

				arrived, acks, dead := b.peek("q"), a.peek("admin"), a.peek(queue.DeadXact)
				require.Len(w, arrived, 2)
				assert.Equal(w, []packet.MessageID{ids[0], ids[2]}, []packet.MessageID{arrived[0].ID, arrived[1].ID})
				require.Equal(w, []packet.Class{c.kept}, classes(b.peek(queue.Rejected)))
				assert.False(w, b.peek(queue.Rejected)[0].Authenticated)
				require.Equal(w, []packet.Class{packet.ClassAckReachQueue, c.told, packet.ClassAckReachQueue}, classes(acks))
				require.Equal(w, []packet.Class{c.told}, classes(dead))
				assert.Equal(w, secretText, string(dead[0].Body))
				assert.Equal(w, c.encrypt, dead[0].Encrypted)
				assert.True(w, !c.encrypt || len(acks[1].Body) == 0)
			})
		})
	}
}

func TestAQueueLimitsItsSenders(t *testing.T) {
	const ok, denied = packet.ClassAckReachQueue, packet.ClassNackAccessDenied
	const signature, encryption = packet.ClassNackBadSignature, packet.ClassNackBadEncryption
	inWorld(t, func(w *world) {
		b := w.bob()
		alice, _ := w.sender(1, "alice")
		carol, _ := w.sender(3, "carol")
		eve, _ := w.sender(4, "eve")
		for name, c := range map[string]struct {
			access queue.Access
			want   [5]packet.Class // alice plain, signed and encrypted; then carol and eve, signed
		}{
			"open":     {queue.Access{}, [...]packet.Class{ok, ok, ok, ok, ok}},
			"signed":   {queue.Access{Authenticate: true}, [...]packet.Class{signature, ok, signature, ok, signature}},
			"private":  {queue.Access{Privacy: queue.PrivacyRequired}, [...]packet.Class{encryption, encryption, ok, encryption, encryption}},
			"clear":    {queue.Access{Privacy: queue.PrivacyNone}, [...]packet.Class{ok, ok, encryption, ok, ok}},
			"address":  {queue.Access{AllowFrom: []queue.Network{{Prefix: netip.MustParsePrefix("127.0.0.2/31")}}}, [...]packet.Class{denied, denied, denied, ok, denied}},
			"identity": {queue.Access{AllowSenders: []string{"alice", "eve", "s-1-5-18"}}, [...]packet.Class{denied, ok, denied, denied, denied}},
		} {
			b.create(name, queue.Options{Access: c.access})
			var got [5]packet.Class
			for i, from := range []*host{alice, alice, alice, carol, eve} {
				m := withAcks(protected(i != 0 && i != 2, i == 2))
				m.SenderSID = "S-1-5-18"
				from.send(b.name(name), m)
				ack := from.take("admin", 1)[0]
				got[i] = ack.Class
				assert.True(w, i != 2 || len(ack.Body) == 0, "a NACK must not bring a decrypted body back")
			}
			assert.Equal(w, c.want, got, name)
		}
		assert.Len(w, b.peek(queue.Rejected), 16)
		var authenticated []bool
		for _, m := range b.peek("open") {
			authenticated = append(authenticated, m.Authenticated)
		}
		assert.Equal(w, []bool{false, true, false, true, false}, authenticated)
		b.send("identity", plain("local programs are not listed")...)
	})
}

func TestAnAcknowledgmentOpensNoWayIntoAGuardedQueue(t *testing.T) {
	inWorld(t, func(w *world) {
		eve, _ := w.sender(4, "eve")
		b := w.bob().queues("open").create("guarded", queue.Options{Access: strict})
		m := withAcks(protected(false, false))
		m.AdminQueue = b.name("guarded")
		eve.send(b.name("missing"), m)
		assert.Empty(w, b.peek("guarded"))
		assert.Equal(w, []packet.Class{packet.ClassNackBadSignature, packet.ClassNackBadDstQ}, classes(b.peek(queue.Rejected)))
		b.send("open", m)
		assert.Equal(w, []packet.Class{packet.ClassAckReachQueue}, classes(b.peek("guarded")))
	})
}

func TestAForgeryDoesNotUseUpAnID(t *testing.T) {
	inWorld(t, func(w *world) {
		a, _ := w.sender(1, "alice")
		eve, tap := w.sender(4, "eve")
		b := w.bob().create("q", queue.Options{Access: strict})
		last := a.send(b.name("q"), protected(true, true))[0]
		tap.set(func(m *packet.UserMessage) { m.User.SourceQueueManager, m.User.MessageID = last.Source, last.Ordinal+1 })
		eve.send(b.name("q"), plain("forged")...)
		id := a.send(b.name("q"), protected(true, true))[0]
		assert.Equal(w, id, b.peek(queue.Rejected)[0].ID)
		assert.Len(w, b.peek("q"), 2)
	})
}

func TestACopyNeverLeavesInTheClear(t *testing.T) {
	inWorld(t, func(w *world) {
		a, tap := w.sender(1, "alice")
		m := protected(false, true)
		m.DeadLetter, m.TimeToReachQueue = true, time.Second
		a.send(`DIRECT=TCP:127.0.0.2\private$\q`, m)
		a.crash()
		w.pass(5 * time.Second)
		var again message.Message
		require.NoError(w, again.UnmarshalJSON(a.peek(queue.DeadLetter)[0].AppendJSON(nil)))
		again.Class, again.TimeToReachQueue = packet.ClassNormal, 0

		b, keyless := w.bob().queues("q"), w.host(5).queues("q")
		_, err := a.Send(w.Context(), keyless.name("q")+","+b.name("q"), again)
		assert.ErrorContains(w, err, "no key to encrypt for")
		a.send(b.name("q"), again)
		w.pass(10 * time.Second)
		assert.Equal(w, []string{secretText}, bodies(b.peek("q")))
		assert.Empty(w, keyless.peek("q"))
		assert.False(w, tap.saw("combination"))

		a.send(b.name("q"), again)
		tap.set(func(m *packet.UserMessage) { m.Security.EncryptionKey[20]++ })
		again.DeadLetter = false
		a.send(b.name("q"), again)
		_, err = b.Send(w.Context(), "q", message.Message{Body: b.peek(queue.Rejected)[0].Body, Sealed: b.peek(queue.Rejected)[0].Sealed})
		assert.ErrorContains(w, err, "ciphertext")
	})
}

// slowDirectory registers dave's certificate for everyone.
type slowDirectory struct {
	certificate   []byte
	down          atomic.Bool
	asked, answer chan struct{}
}

func (*slowDirectory) EncryptionKey(context.Context, packet.FormatName) (*rsa.PublicKey, error) {
	return nil, security.ErrNoKey
}

func (d *slowDirectory) UserCertificates(context.Context, wire.SID) ([][]byte, error) {
	select {
	case d.asked <- struct{}{}:
	default:
	}
	if <-d.answer; d.down.Load() {
		return nil, errors.New("no answer")
	}
	return [][]byte{d.certificate}, nil
}

func TestASlowOrSilentDirectoryHoldsUpOneSenderAndLosesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		const sid = "S-1-5-21-1-2-3-1004"
		directory := &slowDirectory{certificate: securitytest.Identity(w, "dave").Certificate.Raw, asked: make(chan struct{}, 1), answer: make(chan struct{})}
		directory.down.Store(true)
		b := w.bob(func(o *qm.Options) { o.Certificates = directory }).create("q", queue.Options{Access: queue.Access{AllowSenders: []string{"alice", sid}}})
		alice, _ := w.sender(1, "alice")
		dave, _ := w.sender(3, "dave")
		m := protected(true, true)
		m.SenderSID = sid
		_, err := dave.Send(w.Context(), b.name("q"), m)
		require.NoError(w, err)
		<-directory.asked
		w.pass(time.Second)
		_, err = alice.Transfer(w.Context(), b.name("q"), protected(true, true))
		close(directory.answer)
		require.NoError(w, err)
		assert.Len(w, b.take("q", 2), 1)
		w.pass(time.Minute)
		assert.Empty(w, b.peek(queue.Rejected))
		assert.Equal(w, 1, dave.outgoing(b.name("q")).Messages)
		directory.down.Store(false)
		w.pass(time.Minute)
		got := b.take("q", 1)[0]
		assert.True(w, got.Authenticated)
		assert.Equal(w, sid, got.SenderSID)
	})
}
