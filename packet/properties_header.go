package packet

import (
	"errors"
	"fmt"

	"github.com/msmq/msmq/wire"
)

// The values of HashAlgorithm and EncryptionAlgorithm.
const (
	HashMD2    = 0x8001
	HashMD4    = 0x8002
	HashMD5    = 0x8003
	HashSHA1   = 0x8004
	HashSHA256 = 0x800C
	HashSHA512 = 0x800E

	EncryptionRC2    = 0x6602
	EncryptionAES128 = 0x660E
	EncryptionAES192 = 0x660F
	EncryptionAES256 = 0x6610
	EncryptionRC4    = 0x6801
)

const propertiesFixedSize = 56

var (
	privacyFormat = &wire.Format{Kind: wire.KindHex, Names: map[uint64]string{0: "none", 1: "40-bit", 3: "128-bit", 5: "AES"}}
	hashFormat    = &wire.Format{Kind: wire.KindHex, Names: map[uint64]string{
		HashMD2: "MD2", HashMD4: "MD4", HashMD5: "MD5", HashSHA1: "SHA-1", HashSHA256: "SHA-256", HashSHA512: "SHA-512",
	}}
	encryptionFormat = &wire.Format{Kind: wire.KindHex, Names: map[uint64]string{
		EncryptionRC2: "RC2", EncryptionRC4: "RC4",
		EncryptionAES128: "AES-128", EncryptionAES192: "AES-192", EncryptionAES256: "AES-256",
	}}
)

// MessagePropertiesHeader holds the body and what the application says about it (MS-MQMQ 2.2.19.3).
type MessagePropertiesHeader struct {
	Acks                AckFlags
	emptyLabel          bool // the label came as a null alone, and encodes back so
	MessageClass        Class
	CorrelationID       MessageID
	BodyType            uint32 // a PROPVARIANT type (MS-MQMQ 2.2.12)
	ApplicationTag      uint32
	PrivacyLevel        uint32
	HashAlgorithm       uint32
	EncryptionAlgorithm uint32
	SpareBodySize       uint32 // unused bytes after the body: AllocationBodySize less MessageSize
	Label               wire.UTF16
	ExtensionData       []byte
	MessageBody         []byte
}

func (h *MessagePropertiesHeader) decode(r *wire.Reader) {
	outer := r.Enter("MessagePropertiesHeader")
	h.Acks = AckFlags(r.Uint8As("Flags", ackFormat)) & allAcks
	labelLength := r.Uint8As("LabelLength", wire.Size)
	if labelLength > MaxLabel+1 {
		r.Reject("LabelLength", 1, uint32(labelLength), "a label has at most 249 units and a null")
	}
	h.MessageClass = Class(r.Uint16As("MessageClass", classFormat))
	h.CorrelationID.decode(r, "CorrelationID")
	h.BodyType = r.Uint32("BodyType")
	h.ApplicationTag = r.Uint32("ApplicationTag")
	bodySize := r.Uint32As("MessageSize", wire.Size)
	allocated := r.Uint32As("AllocationBodySize", wire.Size)
	h.PrivacyLevel = r.Uint32As("PrivacyLevel", privacyFormat)
	h.HashAlgorithm = r.Uint32As("HashAlgorithm", hashFormat)
	h.EncryptionAlgorithm = r.Uint32As("EncryptionAlgorithm", encryptionFormat)
	extensionSize := r.Uint32As("ExtensionSize", wire.Size)
	if h.emptyLabel = labelLength == 1; h.emptyLabel {
		r.UTF16("Label", 1)
	} else {
		h.Label = r.UTF16("Label", uint32(labelLength))
	}
	h.ExtensionData = r.Bytes("ExtensionData", extensionSize)
	h.MessageBody = r.Bytes("MessageBody", bodySize)
	if allocated > bodySize && allocated-bodySize <= uint32(r.Remaining()) {
		h.SpareBodySize = allocated - bodySize
		r.Skip("SpareBody", h.SpareBodySize)
	}
	r.Align()
	r.Leave(outer)
}

func (h *MessagePropertiesHeader) check() error {
	if h.Label.Len() > MaxLabel {
		return fmt.Errorf("%w: %d UTF-16 units, and the limit is %d", ErrLabelTooLong, h.Label.Len(), MaxLabel)
	}
	if len(h.Label)%2 != 0 {
		return errors.New("MessagePropertiesHeader.Label has an odd number of bytes")
	}
	return nil
}

func (h *MessagePropertiesHeader) append(dst []byte) []byte {
	start, labelSize := len(dst), h.labelSize()
	dst = append(dst, byte(h.Acks&allAcks), byte(labelSize/2))
	dst = le.AppendUint16(dst, uint16(h.MessageClass))
	dst = h.CorrelationID.append(dst)
	dst = le.AppendUint32(dst, h.BodyType)
	dst = le.AppendUint32(dst, h.ApplicationTag)
	dst = le.AppendUint32(dst, uint32(len(h.MessageBody)))
	dst = le.AppendUint32(dst, uint32(len(h.MessageBody))+h.SpareBodySize)
	dst = le.AppendUint32(dst, h.PrivacyLevel)
	dst = le.AppendUint32(dst, h.HashAlgorithm)
	dst = le.AppendUint32(dst, h.EncryptionAlgorithm)
	dst = le.AppendUint32(dst, uint32(len(h.ExtensionData)))
	if labelSize > 0 {
		dst = appendTerminated(dst, h.Label)
	}
	dst = append(dst, h.ExtensionData...)
	dst = append(dst, h.MessageBody...)
	if h.SpareBodySize > 0 {
		dst = append(dst, make([]byte, h.SpareBodySize)...)
	}
	return wire.AppendPadding(dst, start)
}

func (h *MessagePropertiesHeader) labelSize() int {
	if len(h.Label) == 0 && !h.emptyLabel {
		return 0
	}
	return len(h.Label) + 2
}

func (h *MessagePropertiesHeader) size() int {
	spare := int(min(h.SpareBodySize, MaxSize)) // enough to be refused, without overflowing 32 bits
	return wire.Align4(propertiesFixedSize + h.labelSize() + len(h.ExtensionData) + len(h.MessageBody) + spare)
}
