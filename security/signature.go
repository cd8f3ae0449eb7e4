package security

import (
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"hash"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// ErrBadSignature means that a signature does not fit its message.
var ErrBadSignature = errors.New("the signature does not fit the message")

// digester hashes what signatures cover. All versions start alike up to the body, which it reads once.
type digester struct {
	m     *packet.UserMessage
	kind  hashKind
	start hash.Hash
}

func newDigester(m *packet.UserMessage, kind hashKind) digester {
	p, h := &m.Properties, kind.hash.New()
	h.Write(p.CorrelationID.Source[:])
	h.Write(appendWords(nil, p.CorrelationID.Ordinal, p.ApplicationTag))
	h.Write(p.MessageBody)
	return digester{m, kind, h}
}

func (d digester) sum(version Version, variant Variant) ([]byte, error) {
	h, err := d.start.(hash.Cloner).Clone() // as all standard hashes are
	if err != nil {
		return nil, err
	}
	h.Write(fieldsAfterBody(d.m, version, variant))
	return h.Sum(nil), nil
}

// fieldsAfterBody follows MS-MQMQ 2.5.1 to 2.5.3.
func fieldsAfterBody(m *packet.UserMessage, version Version, variant Variant) []byte {
	user, p, b := &m.User, &m.Properties, make([]byte, 0, 512)
	text := func(text wire.UTF16) {
		if b = append(b, text...); len(text) > 0 && variant&BareText == 0 {
			b = append(b, 0, 0)
		}
	}
	queue := func(q *packet.Queue) {
		if variant&WireQueues != 0 {
			b = q.AppendWire(b)
		} else {
			text(wire.EncodeUTF16(string(user.AppendQueueText(nil, q))))
		}
	}
	text(p.Label)
	queue(&user.ResponseQueue)
	queue(&user.AdminQueue)
	if version == V1 {
		return b
	}
	if version == V3 {
		if b = append(b, p.ExtensionData...); variant&WireQueues != 0 {
			b = m.MultiQueue.Destination.AppendWire(b)
		} else {
			for address := range m.MultiQueue.Destination.All() {
				name := string(address.AppendFormatName(nil))
				if address.DistributionList { // or a public queue could be passed off as a list, which stands for all
					name = packet.FormatName{Kind: packet.FormatDistributionList, GUID: address.GUID}.String()
				}
				text(wire.EncodeUTF16(name))
			}
		}
	}
	b = append(b, user.SourceQueueManager[:]...)
	b = append(b, flag(user.Recoverable || m.HasTransaction), m.Base.Priority, flag(user.Journal)<<1|flag(user.DeadLetter), byte(p.Acks)&0x0F)
	b = le.AppendUint32(le.AppendUint16(b, uint16(p.MessageClass)), p.BodyType)
	if user.HasConnectorType {
		b = append(b, user.ConnectorType[:]...)
	} else if variant&NoConnector == 0 {
		b = append(b, make([]byte, len(user.ConnectorType))...)
	}
	if version == V2 {
		queue(&user.DestinationQueue)
	}
	return b
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// ordered turns a signature from RFC 8017's byte order to the variant's, or back.
func (v Variant) ordered(signature []byte) []byte {
	if v&BigEndian != 0 {
		return signature
	}
	return reversed(signature)
}

// Sign signs the message as it stands, and attaches the certificate. Its source and queues must be set.
func Sign(m *packet.UserMessage, signer Identity, scheme Scheme) error {
	kind, err := hashOf(cmp.Or(scheme.Hash, packet.HashSHA512))
	if err != nil {
		return err
	}
	switch {
	case scheme.Version == 0 && m.HasMultiQueue:
		scheme.Version = V3
	case scheme.Version == 0:
		scheme.Version = V2
	case scheme.Version == V3 && !m.HasMultiQueue:
		name, err := m.User.Destination()
		if err == nil {
			err = m.SetDestinations([]packet.FormatName{name})
		}
		if err != nil {
			return err
		}
	}
	digest, err := newDigester(m, kind).sum(scheme.Version, scheme.Variant)
	if err != nil {
		return err
	}
	signature, err := rsa.SignPKCS1v15(nil, signer.Key, kind.hash, digest)
	if err != nil {
		return err
	}
	m.Properties.HashAlgorithm = kind.id
	h := header(m)
	h.SenderCert, h.Signature, m.MultiQueue.Signature = signer.Certificate.Raw, nil, nil
	if len(h.ProviderInfo) == 0 {
		h.DefaultProvider = true
	}
	if scheme.Version == V3 {
		m.MultiQueue.Signature = scheme.Variant.ordered(signature)
	} else {
		h.Signature = scheme.Variant.ordered(signature)
	}
	return nil
}

// header returns the message's SecurityHeader, ready to take data.
func header(m *packet.UserMessage) *packet.SecurityHeader {
	if !m.HasSecurity {
		m.HasSecurity, m.Security = true, packet.SecurityHeader{}
	}
	m.Security.HasSecurityData = true
	return &m.Security
}

// Verify checks the message's signature with a key, under each of the variants, and returns the first
// scheme that fits. It takes the body as it stands, and says nothing on whether the key is to be trusted
// or the hash is strong.
func Verify(m *packet.UserMessage, key *rsa.PublicKey, variants ...Variant) (Scheme, error) {
	kind, err := hashOf(m.Properties.HashAlgorithm)
	if err != nil {
		return Scheme{}, err
	}
	signature, versions := m.Security.Signature, []Version{V2, V1} // MS-MQQB 3.1.5.8.3
	if !m.HasSecurity || len(signature) == 0 {
		signature, versions = m.MultiQueue.Signature, []Version{V3}
		if !listsDestination(m) {
			return Scheme{}, fmt.Errorf("%w: its destination is not among the signed ones", ErrBadSignature)
		}
	}
	if len(signature) != key.Size() {
		return Scheme{}, fmt.Errorf("%w: it has %d bytes, and its key makes %d", ErrBadSignature, len(signature), key.Size())
	}
	d := newDigester(m, kind)
	for _, variant := range variants {
		for _, version := range versions {
			digest, err := d.sum(version, variant)
			if err != nil {
				return Scheme{}, err
			}
			if rsa.VerifyPKCS1v15(key, kind.hash, digest, variant.ordered(signature)) == nil {
				return Scheme{Version: version, Hash: kind.id, Variant: variant}, nil
			}
		}
	}
	return Scheme{}, ErrBadSignature
}

// listsDestination keeps a 3.0 signature, which leaves DestinationQueue out, from serving for any queue.
// Only a directory knows the members of a distribution list, so a list stands for all.
func listsDestination(m *packet.UserMessage) bool {
	destination, err := m.User.Destination()
	if err != nil || !m.HasMultiQueue {
		return false
	}
	key := destination.Key()
	for address := range m.MultiQueue.Destination.All() {
		name, err := packet.ParseFormatName(string(address.AppendFormatName(nil)))
		if address.DistributionList || err == nil && name.Key() == key {
			return true
		}
	}
	return false
}
