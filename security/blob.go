package security

import (
	"bytes"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/msmq/msmq/wire"
)

// The sizes of RSA keys that are accepted. The upper one bounds the work that a stranger's key can cause.
const (
	MinKeyBits = 1024
	MaxKeyBits = 8192
)

const (
	publicKeyBlobType = 0x0206 // with the version, 2
	simpleBlobType    = 0x0201
	algorithmExchange = 0xA400 // CALG_RSA_KEYX
	algorithmSign     = 0x2400 // CALG_RSA_SIGN
	rsaMagic          = 0x31415352

	providerAES     = "Microsoft Enhanced RSA and AES Cryptographic Provider"
	providerTypeAES = 24 // PROV_RSA_AES
)

var le = binary.LittleEndian

// reversed turns a number from the byte order of RFC 8017 to that of Windows, or back.
func reversed(b []byte) []byte {
	b = bytes.Clone(b)
	slices.Reverse(b)
	return b
}

func checkKey(key *rsa.PublicKey) error {
	if bits := key.N.BitLen(); bits < MinKeyBits || bits > MaxKeyBits {
		return fmt.Errorf("the RSA key has %d bits, and must have from %d to %d", bits, MinKeyBits, MaxKeyBits)
	}
	if key.N.Bit(0) == 0 || key.E < 3 || key.E%2 == 0 || key.E > math.MaxInt32 {
		return errors.New("the RSA key's modulus or exponent is not valid")
	}
	return nil
}

func expect(r *wire.Reader, name string, legal ...uint32) {
	if got := r.Uint32(name); !slices.Contains(legal, got) {
		r.Reject(name, 4, got, fmt.Sprintf("must be %#x", legal[0]))
	}
}

// ParsePublicKeyBlob reads a PUBLICKEYBLOB (MS-MQQB 2.4.1).
func ParsePublicKeyBlob(b []byte) (*rsa.PublicKey, error) {
	r := wire.NewReader(b, nil)
	r.Enter("PUBLICKEYBLOB")
	expect(r, "Type", publicKeyBlobType)
	expect(r, "Algorithm", algorithmExchange, algorithmSign)
	expect(r, "Magic", rsaMagic)
	bits, exponent := r.Uint32("bitLen"), r.Uint32("pubExp")
	modulus := r.Bytes("modulus", bits/8)
	if err := r.Err(); err != nil {
		return nil, err
	}
	key := &rsa.PublicKey{N: new(big.Int).SetBytes(reversed(modulus)), E: int(exponent)}
	if err := checkKey(key); err != nil {
		return nil, err
	}
	return key, nil
}

// AppendPublicKeyBlob appends an exchange key as a PUBLICKEYBLOB.
func AppendPublicKeyBlob(dst []byte, key *rsa.PublicKey) []byte {
	return append(appendWords(dst, publicKeyBlobType, algorithmExchange, rsaMagic, uint32(8*key.Size()), uint32(key.E)),
		reversed(key.N.Bytes())...)
}

func appendWords(dst []byte, words ...uint32) []byte {
	for _, word := range words {
		dst = le.AppendUint32(dst, word)
	}
	return dst
}

func terminated(text string) []byte { return wire.EncodeUTF16(text + "\x00") }

// ParsePublicKeys returns the key for AES in an MQDSPUBLICKEYS (MS-MQMQ 2.2.2), the form in which a
// directory holds a queue manager's exchange keys. The error is [ErrNoKey] if it has only older ones.
func ParsePublicKeys(b []byte) (*rsa.PublicKey, error) {
	r := wire.NewReader(b, nil)
	r.Enter("MQDSPUBLICKEYS")
	r.Skip("ulLen", 4)
	for count := r.Uint32("cNumofKeys"); count > 0 && r.Err() == nil; count-- {
		keySize, nameSize := r.Uint32("ulKeyLen"), r.Uint32("ulProviderLen")
		r.Skip("ulProviderType", 4)
		name, blob := r.Bytes("sProviderName", nameSize), r.Bytes("aBuf", keySize)
		if r.Err() == nil && wire.UTF16(name).EqualFold(providerAES+"\x00") {
			return ParsePublicKeyBlob(blob)
		}
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: the queue manager publishes none for AES", ErrNoKey)
}

// AppendPublicKeys appends an MQDSPUBLICKEYS that offers the key for AES.
func AppendPublicKeys(dst []byte, key *rsa.PublicKey) []byte {
	const fixedSize = 20
	name, blob := terminated(providerAES), AppendPublicKeyBlob(nil, key)
	dst = appendWords(dst, uint32(fixedSize+len(name)+len(blob)), 1, uint32(len(blob)), uint32(len(name)), providerTypeAES)
	return append(append(dst, name...), blob...)
}

// SimpleBlob is a SIMPLEBLOB (MS-MQQB 2.4.2): a session key, encrypted for its receiver.
type SimpleBlob struct {
	Algorithm    uint32 // such as packet.EncryptionAES256
	EncryptedKey []byte // in the byte order of RFC 8017, and as long as the RSA modulus
}

// ParseSimpleBlob reads a SIMPLEBLOB.
func ParseSimpleBlob(b []byte) (SimpleBlob, error) {
	r := wire.NewReader(b, nil)
	r.Enter("SIMPLEBLOB")
	expect(r, "Type", simpleBlobType)
	algorithm := r.Uint32("sessionKeyAlgorithm")
	expect(r, "ExchangeAlgorithm", algorithmExchange)
	key := r.Bytes("encryptedKey", uint32(r.Remaining()))
	return SimpleBlob{Algorithm: algorithm, EncryptedKey: reversed(key)}, r.Err()
}

// Append appends the blob.
func (b SimpleBlob) Append(dst []byte) []byte {
	return append(appendWords(dst, simpleBlobType, b.Algorithm, algorithmExchange), reversed(b.EncryptedKey)...)
}
