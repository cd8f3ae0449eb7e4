package pfx

import (
	"encoding/asn1"
	"math/big"
)

// MaxIterations bounds the rounds of key derivation in one file. Windows and openssl ask for about 6,000 in
// all, and the most cautious tools for under two million.
const MaxIterations = 5_000_000

// maxDepth is well past where PKCS #12 puts a count.
const maxDepth = 32

// iterations adds up the counts in DER, which the library would take on trust. In MacData, PBEParameter and
// PBKDF2-params alike, a count is the INTEGER that follows a salt.
func iterations(der []byte, depth int) *big.Int {
	total := new(big.Int)
	for afterSalt := false; depth < maxDepth; {
		var value asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			break // the end, or ciphertext
		}
		if afterSalt && value.Tag == asn1.TagInteger {
			total.Add(total, new(big.Int).SetBytes(value.Bytes))
		}
		if afterSalt = value.Tag == asn1.TagOctetString; afterSalt || value.IsCompound {
			total.Add(total, iterations(value.Bytes, depth+1))
		}
	}
	return total
}
