package security

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"

	"github.com/msmq/msmq/packet"
)

var aesKeySizes = map[uint32]int{packet.EncryptionAES128: 16, packet.EncryptionAES192: 24, packet.EncryptionAES256: 32}

// SessionKey encrypts bodies for one receiver (MS-MQQB 3.1.7.1.5).
type SessionKey struct {
	algorithm uint32
	secret    []byte
	block     cipher.Block
	blob      []byte
}

// NewSessionKey makes a key for one of the three AES algorithms, at the cost of one RSA operation.
func NewSessionKey(receiver *rsa.PublicKey, algorithm uint32) (*SessionKey, error) {
	size, ok := aesKeySizes[algorithm]
	if !ok {
		return nil, fmt.Errorf("the encryption algorithm %#x is not AES", algorithm)
	}
	k := &SessionKey{algorithm: algorithm, secret: make([]byte, size)}
	rand.Read(k.secret)
	wrapped, err := rsa.EncryptPKCS1v15(rand.Reader, receiver, k.secret) //nolint:staticcheck // MS-MQQB 2.4.2 leaves no choice.
	if err != nil {
		return nil, err
	}
	k.blob = SimpleBlob{Algorithm: algorithm, EncryptedKey: wrapped}.Append(nil)
	k.block, err = aes.NewCipher(k.secret)
	return k, err
}

// Secret returns the AES key, with which the sender can [Unseal] its own copies.
func (k *SessionKey) Secret() []byte { return k.secret }

var aesProviderInfo = append(appendWords(nil, providerTypeAES), terminated(providerAES)...)

// Encrypt replaces the body by its ciphertext, and attaches the wrapped key.
func (k *SessionKey) Encrypt(m *packet.UserMessage) {
	p := &m.Properties
	padding := aes.BlockSize - len(p.MessageBody)%aes.BlockSize
	body := append(make([]byte, 0, len(p.MessageBody)+padding), p.MessageBody...)
	body = append(body, bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(k.block, make([]byte, aes.BlockSize)).CryptBlocks(body, body)
	p.MessageBody, p.SpareBodySize, p.PrivacyLevel, p.EncryptionAlgorithm = body, 0, packet.PrivacyAES, k.algorithm
	h := header(m)
	h.Encrypted, h.EncryptionKey, h.DefaultProvider, h.ProviderInfo = true, k.blob, false, aesProviderInfo
}

// Unseal decrypts a message with the secret of the SessionKey that encrypted it.
func Unseal(m *packet.UserMessage, secret []byte) error {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return err
	}
	body, ok := decryptBlocks(block, m.Properties.MessageBody)
	if !ok {
		return errors.New("the body was not encrypted with this key")
	}
	setClearBody(m, body)
	return nil
}

// setClearBody keeps PrivacyLevel, which says from now on that the body must not travel in the clear.
func setClearBody(m *packet.UserMessage, body []byte) {
	m.Properties.MessageBody, m.Properties.SpareBodySize = body, 0
	m.Security.Encrypted, m.Security.EncryptionKey = false, nil
}
