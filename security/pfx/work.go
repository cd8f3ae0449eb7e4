package pfx

import (
	"bytes"
	"encoding/asn1"
	"math/big"
)

// MaxIterations bounds the rounds of key derivation in one file. Windows and openssl ask for about 6,000 in
// all, and the most cautious tools for under two million.
const MaxIterations = 5_000_000

// maxDepth is well past where PKCS #12 puts a count.
const maxDepth = 32

// dataType is id-data (RFC 5652 4) in DER.
var dataType = []byte("\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01")

// iterations adds up the counts in DER, which the library would take on trust. In MacData, PBEParameter and
// PBKDF2-params alike, a count is the INTEGER that follows a salt. The only strings that it opens are the
// content of id-data: the others hold ciphertext, salts and digests, which by chance may read as a count.
func iterations(der []byte, depth int) *big.Int {
	total := new(big.Int)
	for before := (asn1.RawValue{}); depth < maxDepth; {
		var value, content asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			break
		}
		switch {
		case before.Tag == asn1.TagOctetString && value.Tag == asn1.TagInteger:
			total.Add(total, new(big.Int).SetBytes(value.Bytes))
		case bytes.Equal(before.FullBytes, dataType) && value.Class == asn1.ClassContextSpecific:
			_, _ = asn1.Unmarshal(value.Bytes, &content) // the library names the damage
			total.Add(total, iterations(content.Bytes, depth+1))
		case value.IsCompound:
			total.Add(total, iterations(value.Bytes, depth+1))
		}
		before = value
	}
	return total
}
