package packet

import (
	"errors"
	"math"

	"github.com/msmq/msmq/wire"
)

// SenderIDType says what SecurityHeader.SecurityID holds.
type SenderIDType uint8

// The values of SecurityHeader.Flags.ST.
const (
	SenderIDNone SenderIDType = iota
	SenderIDSID
	SenderIDQueueManager
)

const (
	securityFixedSize = 16

	securitySenderType     = 0xF
	securityAuthenticated  = 1 << 4
	securityEncrypted      = 1 << 5
	securityDefault        = 1 << 6
	securityData           = 1 << 7
	securitySignatureShift = 8
)

var securityFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "ST", Meaning: "sender id type", Mask: securitySenderType, Names: map[uint64]string{0: "none", 1: "SID", 2: "queue manager"}},
	{Name: "AU", Meaning: "authenticated", Mask: securityAuthenticated},
	{Name: "EB", Meaning: "encrypted body", Mask: securityEncrypted},
	{Name: "DE", Meaning: "default provider", Mask: securityDefault},
	{Name: "AI", Meaning: "security data", Mask: securityData},
	{Name: "AS", Meaning: "signature type", Mask: 0xF << securitySignatureShift},
}}

// SecurityHeader carries the sender's identity, signature and key (MS-MQMQ 2.2.20.6). All of it is the
// sender's claim: decoding verifies nothing.
type SecurityHeader struct {
	SenderIDType    SenderIDType // Flags.ST
	Authenticated   bool         // Flags.AU, which a sender must leave clear
	Encrypted       bool         // Flags.EB
	DefaultProvider bool         // Flags.DE
	HasSecurityData bool         // Flags.AI; Windows sends a SID without it, so the sizes decide what is read
	SignatureType   uint8        // Flags.AS, which a sender must leave 0
	SecurityID      []byte
	EncryptionKey   []byte
	Signature       []byte
	SenderCert      []byte
	ProviderInfo    []byte // a 32-bit provider type, then its name in UTF-16 with a null
}

// SID returns the SID that the sender claims, or nil.
func (h *SecurityHeader) SID() wire.SID {
	if h.SenderIDType != SenderIDSID {
		return nil
	}
	return h.SecurityID
}

func (h *SecurityHeader) decode(r *wire.Reader) {
	outer := r.Enter("SecurityHeader")
	flags := r.Uint16As("Flags", securityFlags)
	h.SenderIDType = SenderIDType(flags & securitySenderType)
	h.Authenticated, h.Encrypted = flags&securityAuthenticated != 0, flags&securityEncrypted != 0
	h.DefaultProvider, h.HasSecurityData = flags&securityDefault != 0, flags&securityData != 0
	h.SignatureType = uint8(flags >> securitySignatureShift & 0xF)
	idSize := r.Uint16As("SenderIdSize", wire.Size)
	keySize := r.Uint16As("EncryptionKeySize", wire.Size)
	signatureSize := r.Uint16As("SignatureSize", wire.Size)
	certSize := r.Uint32As("SenderCertSize", wire.Size)
	providerSize := r.Uint32As("ProviderInfoSize", wire.Size)
	idKind := wire.KindBytes
	if h.SenderIDType == SenderIDSID {
		idKind = wire.KindSID
	}
	h.SecurityID = r.BytesAs("SecurityID", uint32(idSize), idKind)
	r.Align()
	h.EncryptionKey = r.Bytes("EncryptionKey", uint32(keySize))
	r.Align()
	h.Signature = r.Bytes("Signature", uint32(signatureSize))
	r.Align()
	h.SenderCert = r.Bytes("SenderCert", certSize)
	r.Align()
	h.ProviderInfo = r.Bytes("ProviderInfo", providerSize)
	r.Align()
	r.Leave(outer)
}

func (h *SecurityHeader) check() error {
	if max(len(h.SecurityID), len(h.EncryptionKey), len(h.Signature)) > math.MaxUint16 {
		return errors.New("SecurityHeader: the sender id, the key and the signature hold at most 65535 bytes each")
	}
	if h.SenderIDType > 0xF || h.SignatureType > 0xF {
		return errors.New("SecurityHeader: SenderIDType and SignatureType are at most 15")
	}
	return nil
}

func (h *SecurityHeader) append(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint16(dst, uint16(h.SenderIDType)|uint16(h.SignatureType)<<securitySignatureShift|
		bit[uint16](h.Authenticated, securityAuthenticated)|bit[uint16](h.Encrypted, securityEncrypted)|
		bit[uint16](h.DefaultProvider, securityDefault)|bit[uint16](h.HasSecurityData, securityData))
	dst = le.AppendUint16(dst, uint16(len(h.SecurityID)))
	dst = le.AppendUint16(dst, uint16(len(h.EncryptionKey)))
	dst = le.AppendUint16(dst, uint16(len(h.Signature)))
	dst = le.AppendUint32(dst, uint32(len(h.SenderCert)))
	dst = le.AppendUint32(dst, uint32(len(h.ProviderInfo)))
	for _, item := range h.items() {
		dst = wire.AppendPadding(append(dst, item...), start)
	}
	return dst
}

func (h *SecurityHeader) size() int {
	size := securityFixedSize
	for _, item := range h.items() {
		size += wire.Align4(len(item))
	}
	return size
}

func (h *SecurityHeader) items() [5][]byte {
	return [...][]byte{h.SecurityID, h.EncryptionKey, h.Signature, h.SenderCert, h.ProviderInfo}
}
