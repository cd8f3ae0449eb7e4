package packet

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

// FormatKind is the word before the equals sign of a format name.
type FormatKind uint8

// Each kind uses the fields of [FormatName] that its comment names.
const (
	FormatDirect           FormatKind = iota + 1 // Protocol, Host, Path, and Port with HTTP or HTTPS
	FormatPublic                                 // GUID, Path.Subqueue
	FormatPrivate                                // GUID, Number, Path.Subqueue
	FormatDistributionList                       // GUID, Domain
	FormatMachine                                // GUID, and Path for one of its system queues
	FormatConnector                              // GUID, Path.Subqueue
	FormatMulticast                              // Host, Port
)

const directPrefix = "DIRECT="

var formatWords = []string{"", "DIRECT", "PUBLIC", "PRIVATE", "DL", "MACHINE", "CONNECTOR", "MULTICAST"}

func (k FormatKind) String() string { return wordAt(formatWords, int(k)) }

// Protocol says how a direct format name gives its host.
type Protocol uint8

// The protocols of MS-MQMQ 2.1.2.
const (
	ProtocolTCP Protocol = iota + 1 // an IP address
	ProtocolOS                      // a host name
	ProtocolHTTP
	ProtocolHTTPS
	ProtocolIPX
)

var protocolWords = []string{"", "TCP", "OS", "HTTP", "HTTPS", "IPX"}

func (p Protocol) String() string { return wordAt(protocolWords, int(p)) }

// IsHTTP reports whether p is HTTP or HTTPS, which carry SRMP instead of the binary protocol.
func (p Protocol) IsHTTP() bool { return p == ProtocolHTTP || p == ProtocolHTTPS }

func wordAt(words []string, i int) string {
	if i < len(words) {
		return words[i]
	}
	return strconv.Itoa(i)
}

// FormatName is one format name (MS-MQMQ 2.1.2 to 2.1.6). The zero value names no queue.
// A parsed name remembers its spelling, so compare names by [FormatName.Key].
type FormatName struct {
	Kind     FormatKind
	Protocol Protocol
	Host     string // an IPv6 address has no brackets
	Port     uint16 // 0 for the protocol's default
	Path     QueuePath
	GUID     wire.GUID
	Number   uint32
	Domain   string

	spelling string // the text that was parsed, unless it is the canonical one
}

// IsZero reports whether f names no queue.
func (f FormatName) IsZero() bool { return f.Kind == 0 }

// String returns the name as it was spelled, without any "FormatName:". A name that was built or changed in
// code gets the canonical spelling.
func (f FormatName) String() string {
	if spelling := f.spelling; spelling != "" {
		f.spelling = ""
		if parsed, _ := parseFormatName(spelling); parsed == f {
			return spelling
		}
	}
	return string(f.appendCanonical(make([]byte, 0, 128)))
}

// Key returns a string that is equal for two spellings of one name: letter case, the form of an IP address,
// the kind of slash and a default port make no difference.
func (f FormatName) Key() string {
	if strings.Contains(f.Host, ":") {
		if addr, err := netip.ParseAddr(f.Host); err == nil {
			f.Host = addr.Unmap().String()
		}
	}
	if f.Protocol == ProtocolHTTP && f.Port == 80 || f.Protocol == ProtocolHTTPS && f.Port == 443 {
		f.Port = 0
	}
	return Fold(string(f.appendCanonical(make([]byte, 0, 128))))
}

// MarshalText implements encoding.TextMarshaler.
func (f FormatName) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. No text gives the zero FormatName.
func (f *FormatName) UnmarshalText(text []byte) (err error) {
	if *f = (FormatName{}); len(text) > 0 {
		*f, err = ParseFormatName(string(text))
	}
	return err
}

// wireText returns a direct name as a packet has it: with no prefix, and no brackets around a TCP address.
func (f FormatName) wireText() string {
	if !f.Protocol.IsHTTP() && strings.Contains(f.spelling, ":[") {
		f.spelling = ""
	}
	return f.String()[len(directPrefix):]
}

func (f FormatName) appendCanonical(dst []byte) []byte {
	if f.IsZero() {
		return dst
	}
	dst = append(append(dst, f.Kind.String()...), '=')
	switch f.Kind {
	case FormatDirect:
		dst = append(append(dst, f.Protocol.String()...), ':')
		if f.Protocol.IsHTTP() {
			return f.Path.append(append(f.appendHostPort(append(dst, "//"...)), "/msmq/"...), '/')
		}
		return f.Path.append(append(append(dst, f.Host...), '\\'), '\\')
	case FormatMulticast:
		return f.appendHostPort(dst)
	}
	dst, _ = f.GUID.AppendText(dst)
	switch f.Kind {
	case FormatDistributionList:
		return appendSuffix(dst, '@', f.Domain)
	case FormatMachine:
		return appendSuffix(dst, ';', f.Path.Name)
	case FormatPrivate:
		dst = append(dst, '\\')
		for shift := 28; shift >= 0; shift -= 4 {
			dst = strconv.AppendUint(dst, uint64(f.Number>>shift&0xF), 16)
		}
	}
	return appendSuffix(dst, ';', f.Path.Subqueue)
}

func (f FormatName) appendHostPort(dst []byte) []byte {
	if strings.Contains(f.Host, ":") {
		dst = append(append(append(dst, '['), f.Host...), ']')
	} else {
		dst = append(dst, f.Host...)
	}
	if f.Port == 0 && f.Kind != FormatMulticast {
		return dst
	}
	return strconv.AppendUint(append(dst, ':'), uint64(f.Port), 10)
}
