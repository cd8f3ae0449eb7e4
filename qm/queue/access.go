package queue

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// MaxAllowed bounds each of a queue's lists of senders.
const MaxAllowed = 1_000

// Access says which messages a queue takes. The zero value takes all.
//
// AllowFrom and AllowSenders limit other hosts, and a message must pass both. Local programs are bound by
// Authenticate and Privacy alone. An acknowledgment made here is judged as the message that it is about,
// and passes if that one was local.
type Access struct {
	// Authenticate takes only messages signed with a trusted certificate (PROPID_Q_AUTHENTICATE).
	Authenticate bool `json:"authenticate,omitempty"`
	// Privacy says whether messages must be encrypted (PROPID_Q_PRIV_LEVEL).
	Privacy Privacy `json:"privacy,omitempty"`
	// AllowFrom, unless empty, lists the addresses that may send.
	AllowFrom []Network `json:"allow_from,omitempty"`
	// AllowSenders, unless empty, lists the authenticated identities that may send: names of trusted
	// certificates, and SIDs.
	AllowSenders []string `json:"allow_senders,omitempty"`
}

// Clone returns a copy that shares no memory.
func (a Access) Clone() Access {
	a.AllowFrom, a.AllowSenders = slices.Clone(a.AllowFrom), slices.Clone(a.AllowSenders)
	return a
}

// Privacy is a queue's demand on encryption.
type Privacy uint8

// The levels of privacy.
const (
	PrivacyOptional Privacy = iota
	PrivacyRequired         // only encrypted messages
	PrivacyNone             // only clear ones
)

var privacyNames = []string{"optional", "required", "none"}

func (p Privacy) String() string {
	if int(p) < len(privacyNames) {
		return privacyNames[p]
	}
	return fmt.Sprint(uint8(p))
}

// MarshalText implements encoding.TextMarshaler.
func (p Privacy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Privacy) UnmarshalText(text []byte) error {
	i := slices.Index(privacyNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("the privacy %.40q is none of optional, required and none", text)
	}
	*p = Privacy(i)
	return nil
}

// Network is a range of addresses. As text it is 192.0.2.0/24, or one address.
type Network struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	prefix, err := netip.ParsePrefix(typed)
	if address, notOne := netip.ParseAddr(typed); notOne == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%.60q is not an IP address, or a network such as 192.0.2.0/24", text)
	}
	if mapped := 128 - 32; prefix.Addr().Is4In6() && prefix.Bits() >= mapped {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mapped)
	}
	n.Prefix = prefix.Masked()
	return nil
}
