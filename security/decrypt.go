package security

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rc4"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/msmq/msmq/packet"
)

var (
	// ErrDecryption is the one error for all that depends on a secret: it never tells a wrong key from bad padding.
	ErrDecryption = errors.New("the body cannot be decrypted: it is for another key, or was changed on its way")
	// ErrWeakCipher means RC4 or RC2 where they are not allowed.
	ErrWeakCipher = errors.New("the body is encrypted with RC4 or RC2, which are refused unless allowed (msmq key set --weak-ciphers)")
)

// BlockCipher makes a cipher of a key, with that many effective bits.
type BlockCipher func(key []byte, bits int) (cipher.Block, error)

// Decrypter decrypts bodies (MS-MQQB 3.1.5.8.3). It remembers session keys, so that all messages under one
// cost one RSA operation for each private key. The zero value is ready.
type Decrypter struct {
	// RC2 supplies that cipher, which Go lacks: see package rc2. Without it RC2 bodies are refused.
	RC2 BlockCipher

	secrets cache[secretName, secret]
	unwraps atomic.Uint64
}

type secretName struct {
	digest [sha256.Size]byte // of the private key's modulus and the blob
	size   int
}

// secret is a session key, or a random stand-in for one that could not be unwrapped.
type secret struct {
	key   []byte
	valid int
}

// Unwraps returns how many RSA operations the Decrypter has done.
func (d *Decrypter) Unwraps() uint64 { return d.unwraps.Load() }

// Decrypt replaces an encrypted body by its plaintext, and clears Flags.EB and the key. After an error the
// message is as it was. Weak allows RC4 and RC2.
func (d *Decrypter) Decrypt(m *packet.UserMessage, keys []*rsa.PrivateKey, weak bool) error {
	body, err := d.plaintext(m, keys, weak)
	if err == nil {
		setClearBody(m, body)
	}
	return err
}

// plaintext does the same work for a bad key as for a good one, and returns that work's result with
// ErrDecryption, so that the caller can go on in the same way.
func (d *Decrypter) plaintext(m *packet.UserMessage, keys []*rsa.PrivateKey, weak bool) ([]byte, error) {
	p := &m.Properties
	size, isAES := aesKeySizes[p.EncryptionAlgorithm]
	old := p.EncryptionAlgorithm == packet.EncryptionRC4 || p.EncryptionAlgorithm == packet.EncryptionRC2
	switch {
	case isAES && p.PrivacyLevel == packet.PrivacyAES:
	case old && p.PrivacyLevel == packet.PrivacyEnhanced:
		size = 16
	case old && p.PrivacyLevel == packet.PrivacyBase:
		size = 5
	default:
		return nil, fmt.Errorf("the privacy level %d does not go with the encryption algorithm %#x", p.PrivacyLevel, p.EncryptionAlgorithm)
	}
	blob, err := ParseSimpleBlob(m.Security.EncryptionKey)
	switch {
	case old && !weak:
		return nil, ErrWeakCipher
	case err != nil:
		return nil, err
	case blob.Algorithm != p.EncryptionAlgorithm:
		return nil, fmt.Errorf("the session key is for the algorithm %#x, and the body for %#x", blob.Algorithm, p.EncryptionAlgorithm)
	case len(keys) == 0:
		return nil, fmt.Errorf("%w to decrypt with (msmq key make)", ErrNoKey)
	}
	s := secret{key: make([]byte, size)}
	for _, key := range keys {
		candidate := d.unwrap(key, blob.EncryptedKey, size)
		subtle.ConstantTimeCopy(1-s.valid, s.key, candidate.key)
		s.valid |= candidate.valid
	}
	body, ok, err := d.decipher(p, s.key)
	if err == nil && (s.valid == 0 || !ok) {
		err = ErrDecryption
	}
	return body, err
}

func (d *Decrypter) unwrap(key *rsa.PrivateKey, wrapped []byte, size int) secret {
	name := secretName{sha256.Sum256(slices.Concat(key.N.Bytes(), wrapped)), size}
	return d.secrets.get(name, func() secret {
		d.unwraps.Add(1)
		standIn := make([]byte, size)
		rand.Read(standIn)
		unwrapped := slices.Clone(standIn)
		// Whatever fails, it leaves the stand-in in place, and bad padding takes the same time as good.
		_ = rsa.DecryptPKCS1v15SessionKey(nil, key, wrapped, unwrapped) //nolint:staticcheck // MS-MQQB 2.4.2 leaves no choice.
		return secret{unwrapped, 1 - subtle.ConstantTimeCompare(unwrapped, standIn)}
	})
}

func (d *Decrypter) decipher(p *packet.MessagePropertiesHeader, key []byte) (body []byte, ok bool, err error) {
	var block cipher.Block
	switch p.EncryptionAlgorithm {
	case packet.EncryptionRC4:
		stream, err := rc4.NewCipher(key)
		if err != nil {
			return nil, false, err
		}
		body = make([]byte, len(p.MessageBody))
		stream.XORKeyStream(body, p.MessageBody)
		return body, true, nil
	case packet.EncryptionRC2:
		if d.RC2 == nil {
			return nil, false, errors.New("the body is encrypted with RC2, and this program was built without it")
		}
		// A key of 40 bits that poses as one of 128 (MS-MQQB 3.1.5.8.3).
		padded := len(key) == 16 && subtle.ConstantTimeCompare(key[5:], make([]byte, 11)) == 1
		if block, err = d.RC2(key, 8*len(key)); err != nil {
			return nil, false, err
		}
		body, ok = decryptBlocks(block, p.MessageBody)
		return body, ok && !padded, nil
	}
	if block, err = aes.NewCipher(key); err != nil {
		return nil, false, err
	}
	body, ok = decryptBlocks(block, p.MessageBody)
	return body, ok, nil
}

// decryptBlocks undoes CBC with a zero IV, and PKCS #5 padding in constant time.
func decryptBlocks(block cipher.Block, ciphertext []byte) (body []byte, ok bool) {
	size := block.BlockSize()
	if len(ciphertext) == 0 || len(ciphertext)%size != 0 {
		return nil, false
	}
	body = make([]byte, len(ciphertext))
	cipher.NewCBCDecrypter(block, make([]byte, size)).CryptBlocks(body, ciphertext)
	last := body[len(body)-1]
	padding := int(last)
	good := subtle.ConstantTimeLessOrEq(1, padding) & subtle.ConstantTimeLessOrEq(padding, size)
	for i := 1; i <= size; i++ {
		good &= subtle.ConstantTimeByteEq(body[len(body)-i], last) | subtle.ConstantTimeLessOrEq(padding+1, i)
	}
	return body[:len(body)-subtle.ConstantTimeSelect(good, padding, 0)], good == 1
}
