package security_test

import (
	"bytes"
	"context"
	"crypto/rsa"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/wire"
)

// pair is alice, who sends, and bob on host b, who trusts her.
type pair struct {
	testing.TB
	alice, bob       *security.Keyring
	sender, receiver security.Guard
}

func newPair(t testing.TB) *pair {
	p := &pair{TB: t, alice: keyring(t, securitytest.Folder(t, "alice")), bob: keyring(t, securitytest.Folder(t, "bob", "alice"))}
	p.alice.Recipients["b"] = &p.bob.Exchange.PublicKey
	return p
}

func (p *pair) send(want security.Protection) *packet.UserMessage {
	m := sample(p)
	_, err := p.sender.Protect(p.Context(), p.alice, m, want)
	require.NoError(p, err)
	return travel(p, m)
}

func (p *pair) inspect(m *packet.UserMessage) *security.Verdict {
	v := p.receiver.Inspect(p.Context(), p.bob, m)
	return &v
}

func TestEachVersionCoversItsFields(t *testing.T) {
	type M = packet.UserMessage
	p, other := newPair(t), name(t, `DIRECT=OS:b\spare`)
	for field, c := range map[string]struct {
		from   security.Version
		change func(*M)
	}{
		"correlation id": {security.V1, func(m *M) { m.Properties.CorrelationID.Ordinal++ }},
		"tag":            {security.V1, func(m *M) { m.Properties.ApplicationTag++ }},
		"body":           {security.V1, func(m *M) { m.Properties.MessageBody[0]++ }},
		"label":          {security.V1, func(m *M) { m.Properties.Label[0]++ }},
		"response":       {security.V1, func(m *M) { _ = m.User.SetResponse(other) }},
		"admin":          {security.V1, func(m *M) { _ = m.User.SetAdmin(other) }},
		"hash":           {security.V1, func(m *M) { m.Properties.HashAlgorithm = packet.HashSHA256 }},
		"certificate":    {security.V1, func(m *M) { m.Security.SenderCert = p.bob.Signing.Certificate.Raw }},
		"no certificate": {security.V1, func(m *M) { m.Security.SenderCert = nil }},
		"source":         {security.V2, func(m *M) { m.User.SourceQueueManager[3]++ }},
		"delivery":       {security.V2, func(m *M) { m.User.Recoverable = false }},
		"priority":       {security.V2, func(m *M) { m.Base.Priority++ }},
		"journal":        {security.V2, func(m *M) { m.User.Journal = false }},
		"dead letter":    {security.V2, func(m *M) { m.User.DeadLetter = true }},
		"acks":           {security.V2, func(m *M) { m.Properties.Acks = 0 }},
		"class":          {security.V2, func(m *M) { m.Properties.MessageClass = 0 }},
		"body type":      {security.V2, func(m *M) { m.Properties.BodyType++ }},
		"connector":      {security.V2, func(m *M) { m.User.HasConnectorType, m.User.ConnectorType = true, wire.GUID{1} }},
		"destination":    {security.V2, func(m *M) { _ = m.User.SetDestination(other) }},
		"extension":      {security.V3, func(m *M) { m.Properties.ExtensionData[0]++ }},
		"list":           {security.V3, func(m *M) { _ = m.SetDestinations([]packet.FormatName{name(t, `DIRECT=OS:b\d`), other}) }},
		"hops":           {security.V3 + 1, func(m *M) { m.User.Hops++ }},
	} {
		for version := security.V1; version <= security.V3; version++ {
			m := p.send(security.Protection{Sign: true, SignAs: version.String()})
			c.change(m)
			v, covered := p.inspect(travel(t, m)), version >= c.from
			assert.Equal(t, !covered, v.Authenticated(), "%s under %s", field, version)
			assert.Equal(t, covered, v.Refusal == packet.ClassNackBadSignature, "%s under %s", field, version)
		}
	}
}

func TestAPublicQueueCannotPassForADistributionList(t *testing.T) {
	p, m := newPair(t), sample(t)
	list := packet.FormatName{Kind: packet.FormatPublic, GUID: wire.GUID{1}}
	require.NoError(t, errors.Join(m.User.SetDestination(list), security.Sign(m, p.alice.Signing, security.Scheme{Version: security.V3})))
	require.True(t, p.inspect(travel(t, m)).Authenticated())
	list.Kind = packet.FormatDistributionList
	require.NoError(t, errors.Join(m.SetDestinations([]packet.FormatName{list}), m.User.SetDestination(name(t, `DIRECT=OS:b\spare`))))
	assert.Equal(t, packet.ClassNackBadSignature, p.inspect(travel(t, m)).Refusal)
}

func TestEachVariantIsTakenOnlyIfConfigured(t *testing.T) {
	p := newPair(t)
	for _, variant := range security.AllVariants() {
		want := security.Protection{Sign: true, SignAs: variant.String(), Encrypt: true}
		p.bob.Settings.Scheme.Variant = 0
		assert.Equal(t, variant == 0, p.inspect(p.send(want)).Authenticated(), variant)
		p.bob.Settings.Scheme.Variant = variant
		assert.True(t, p.inspect(p.send(want)).Authenticated(), variant)
	}
}

func TestWeakSignaturesNeedTheirSetting(t *testing.T) {
	p := newPair(t)
	assert.EqualValues(t, packet.HashSHA512, p.send(security.Protection{Sign: true}).Properties.HashAlgorithm)
	for _, hash := range []string{"sha1", "MD5"} {
		want := security.Protection{Sign: true, SignAs: hash}
		p.alice.Settings.WeakHashes, p.bob.Settings.WeakHashes = false, false
		_, err := p.sender.Protect(t.Context(), p.alice, sample(t), want)
		assert.ErrorContains(t, err, "is weak")
		p.alice.Settings.WeakHashes = true
		assert.Equal(t, packet.ClassNackBadSignature, p.inspect(p.send(want)).Refusal)
		p.bob.Settings.WeakHashes = true
		assert.True(t, p.inspect(p.send(want)).Authenticated())
	}
	p.bob.Settings.RefuseV1 = true
	assert.Equal(t, packet.ClassNackBadSignature, p.inspect(p.send(security.Protection{Sign: true, SignAs: "1.0"})).Refusal)
}

func TestDamagedCiphertextHasOneAnswer(t *testing.T) {
	p, found := newPair(t), map[packet.Class]int{}
	good := p.send(security.Protection{Sign: true, Encrypt: true})
	for _, field := range [][]byte{good.Properties.MessageBody, good.Security.EncryptionKey} {
		for i := range field {
			field[i] ^= 1
			m := travel(t, good)
			v := p.inspect(m)
			require.Equal(t, packet.ClassNackBadEncryption, v.Answer())
			require.False(t, v.Authenticated())
			require.Equal(t, travel(t, good), m, "a refused message stays as it came")
			found[v.Refusal]++
			field[i] ^= 1
		}
	}
	assert.Len(t, found, 2, "some damage keeps the padding whole, and fails the signature")
	good.Security.Encrypted = false
	assert.Equal(t, packet.ClassNackBadEncryption, p.inspect(good).Refusal)
}

func TestAWrongKeyNeverYieldsABody(t *testing.T) {
	p := newPair(t)
	m := p.send(security.Protection{Encrypt: true})
	p.bob.Exchange = securitytest.ExchangeKey(t, "carol")
	for i := range 4096 { // one body in 256 has good padding by chance
		m.Properties.MessageBody[40], m.Properties.MessageBody[41] = byte(i), byte(i>>8)
		require.Equal(t, security.ErrDecryption, p.inspect(m).Problem)
	}
}

func TestOneSessionKeyCostsOneRSAOperation(t *testing.T) {
	p := newPair(t)
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() {
			m := p.send(security.Protection{Encrypt: true})
			assert.NotContains(t, string(m.Properties.MessageBody), "sixteen")
			p.inspect(m)
			assert.Equal(t, secretBody, string(m.Properties.MessageBody))
			assert.True(t, m.Private() && !m.Sealed())
		})
	}
	senders.Wait()
	assert.EqualValues(t, 1, p.receiver.Decrypter.Unwraps())
}

type directory struct {
	users map[string][]byte
	key   *rsa.PublicKey
	err   error
}

func (d directory) EncryptionKey(context.Context, packet.FormatName) (*rsa.PublicKey, error) {
	return d.key, d.err
}

func (d directory) UserCertificates(_ context.Context, user wire.SID) ([][]byte, error) {
	return [][]byte{d.users[user.String()]}, d.err
}

func TestWhoIsTrusted(t *testing.T) {
	const her, admin = "S-1-5-21-1-2-3-1001", "S-1-5-21-1-2-3-500"
	registered := directory{users: map[string][]byte{her: securitytest.Identity(t, "alice").Certificate.Raw}}
	for what, c := range map[string]struct {
		claimed, listedAs  string // "-" is not listed
		directory          security.Directory
		trusted, undecided bool
		vouched, kept      string
	}{
		"unknown":                    {claimed: her, listedAs: "-", kept: her},
		"listed":                     {trusted: true},
		"listed, with a bare claim":  {claimed: admin, trusted: true},
		"listed for the SID":         {claimed: her, listedAs: her, trusted: true, vouched: her, kept: her},
		"listed for another SID":     {claimed: admin, listedAs: her, kept: admin},
		"registered":                 {claimed: her, listedAs: "-", directory: registered, trusted: true, vouched: her, kept: her},
		"registered for another SID": {claimed: admin, listedAs: "-", directory: registered, kept: admin},
		"directory down":             {claimed: her, listedAs: "-", directory: directory{err: errors.New("down")}, undecided: true, kept: her},
	} {
		p := newPair(t)
		p.alice.Settings.SID, p.receiver.Directory = c.claimed, c.directory
		for fingerprint, entry := range p.bob.Trusted {
			entry.SID, _ = wire.ParseSID(c.listedAs)
			if p.bob.Trusted[fingerprint] = entry; c.listedAs == "-" {
				clear(p.bob.Trusted)
			}
		}
		m := p.send(security.Protection{Sign: true})
		m.Security.Authenticated, m.Security.SignatureType = true, 3 // which grant nothing
		v := p.inspect(m)
		assert.Equal(t, packet.ClassNormal, v.Refusal, what)
		assert.Equal(t, []any{c.trusted, c.undecided, c.vouched, c.kept}, []any{v.Authenticated(), v.Undecided, v.SID.String(), m.Security.SID().String()}, what)
	}
}

func TestAnExpiredCertificateNeitherSignsNorAuthenticates(t *testing.T) {
	p, m := newPair(t), sample(t)
	old, err := security.NewIdentity("old", security.MinKeyBits, -time.Hour)
	require.NoError(t, err)
	p.alice.Signing, p.bob.Trusted[old.Certificate.Fingerprint()] = old, security.Trusted{Name: "old", Certificate: old.Certificate}
	_, err = p.sender.Protect(t.Context(), p.alice, m, security.Protection{Sign: true})
	assert.ErrorContains(t, err, "is valid only from")
	require.NoError(t, security.Sign(m, old, security.Scheme{}))
	assert.False(t, p.inspect(m).Authenticated())
}

func TestTheDirectorySuppliesAMissingKey(t *testing.T) {
	p, want := newPair(t), security.Protection{Encrypt: true}
	clear(p.alice.Recipients)
	for cause, d := range map[error]security.Directory{security.ErrNoKey: nil, security.ErrDirectory: directory{err: errors.New("down")}} {
		p.sender.Directory = d
		_, err := p.sender.Protect(t.Context(), p.alice, sample(t), want)
		assert.ErrorIs(t, err, cause)
	}
	published := security.AppendPublicKeys(nil, &p.bob.Exchange.PublicKey)
	key, err := security.ParsePublicKeys(published)
	require.NoError(t, err)
	p.sender.Directory = directory{key: key}
	assert.Equal(t, packet.ClassNormal, p.inspect(p.send(want)).Refusal)
	_, err = security.ParsePublicKeys(bytes.Replace(published, wire.EncodeUTF16("AES"), wire.EncodeUTF16("DES"), 1))
	assert.ErrorIs(t, err, security.ErrNoKey)
}
