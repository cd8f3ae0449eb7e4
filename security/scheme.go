package security

import (
	"crypto"
	_ "crypto/md5"  // for Settings.WeakHashes
	_ "crypto/sha1" // likewise
	_ "crypto/sha256"
	_ "crypto/sha512"
	"fmt"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
)

// Version says which fields a signature covers (MS-MQMQ 2.5).
type Version uint8

// The versions. The zero Version signs with 3.0 if the message has several destinations, else with 2.0.
const (
	V1 Version = iota + 1 // body, label, correlation id, application tag, response and admin queues
	V2                    // also the source, destination, delivery, priority, flags, class and types
	V3                    // also the extension, and the list of destinations in place of the one
)

func (v Version) String() string { return fmt.Sprintf("%d.0", uint8(v)) }

// Variant is a set of departures from our reading of the specification, where that is unclear. The zero
// Variant is the reading that we think Windows has.
type Variant uint8

// The unclear choices.
const (
	BigEndian      Variant = 1 << iota // the signature is in RFC 8017's byte order, not reversed
	WireQueues                         // queues are signed as the headers hold them, not as format names
	BareText                           // the label and format names are signed without their null
	NoConnector                        // an absent ConnectorType adds nothing, not 16 zero bytes
	SignCiphertext                     // an encrypted body is signed after encryption, not before
)

// variantCount bounds the sets of choices.
const variantCount = SignCiphertext << 1

var variantNames = []string{"big-endian", "wire-queues", "bare-text", "no-connector", "sign-ciphertext"}

// String returns the choices joined by commas, or "standard".
func (v Variant) String() string {
	var names []string
	for i, name := range variantNames {
		if v&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "standard"
	}
	return strings.Join(names, ",")
}

// AllVariants returns each set of choices, the standard one first.
func AllVariants() []Variant {
	all := make([]Variant, variantCount)
	for i := range all {
		all[i] = Variant(i)
	}
	return all
}

// ClearVariants returns the variants without SignCiphertext, which makes no difference to a clear body.
func ClearVariants() []Variant { return AllVariants()[:SignCiphertext] }

type hashKind struct {
	name string
	id   uint32
	hash crypto.Hash
	weak bool
}

var hashKinds = []hashKind{
	{"sha512", packet.HashSHA512, crypto.SHA512, false}, {"sha256", packet.HashSHA256, crypto.SHA256, false},
	{"sha1", packet.HashSHA1, crypto.SHA1, true}, {"md5", packet.HashMD5, crypto.MD5, true},
}

func hashOf(id uint32) (hashKind, error) {
	if i := slices.IndexFunc(hashKinds, func(h hashKind) bool { return h.id == id }); i >= 0 {
		return hashKinds[i], nil
	}
	return hashKind{}, fmt.Errorf("the hash algorithm %#x is none of SHA-512, SHA-256, SHA-1 and MD5", id)
}

// Scheme is a way to sign. The zero value is the default.
type Scheme struct {
	Version Version
	Hash    uint32 // such as packet.HashSHA256; zero is SHA-512
	Variant Variant
}

// SchemeWords lists what [Scheme.With] reads.
const SchemeWords = "1.0, 2.0, 3.0, sha512, sha256, sha1, md5, standard, big-endian, wire-queues, bare-text, no-connector, sign-ciphertext"

// With returns s changed by words joined by commas, such as "3.0,sha256". The word "standard" clears the
// Variant, and the name of a choice adds to it.
func (s Scheme) With(words string) (Scheme, error) {
	for word := range strings.SplitSeq(strings.ToLower(words), ",") {
		word = strings.TrimSpace(word)
		hashName := strings.Replace(word, "sha-", "sha", 1)
		if i := slices.Index([]string{"1.0", "2.0", "3.0"}, word); i >= 0 {
			s.Version = Version(i + 1)
		} else if i := slices.IndexFunc(hashKinds, func(h hashKind) bool { return h.name == hashName }); i >= 0 {
			s.Hash = hashKinds[i].id
		} else if i := slices.Index(variantNames, word); i >= 0 {
			s.Variant |= 1 << i
		} else if word == "standard" {
			s.Variant = 0
		} else if word != "" {
			return s, fmt.Errorf("%.40q is not a way to sign: use %s", word, SchemeWords)
		}
	}
	return s, nil
}

// String returns the scheme as With reads it.
func (s Scheme) String() string {
	var words []string
	if s.Version != 0 {
		words = append(words, s.Version.String())
	}
	if kind, err := hashOf(s.Hash); err == nil {
		words = append(words, kind.name)
	}
	return strings.Join(append(words, s.Variant.String()), ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s Scheme) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Scheme) UnmarshalText(text []byte) (err error) {
	*s, err = Scheme{}.With(string(text))
	return err
}
