package packet

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

const dotNetPrefix = "FormatName:"

// IsFormatName reports whether s starts as a format name does, rather than as a path name.
func IsFormatName(s string) bool {
	s, prefixed := cutPrefixFold(strings.TrimSpace(s), dotNetPrefix)
	word, _, found := strings.Cut(s, "=")
	return prefixed || found && indexFold(formatWords, word) > 0
}

// ParseFormatName reads one format name in any letter case, with or without .NET's "FormatName:" prefix.
func ParseFormatName(s string) (FormatName, error) {
	s, _ = cutPrefixFold(strings.TrimSpace(s), dotNetPrefix)
	f, err := parseSpelled(strings.TrimSpace(s))
	// Names from the wire are spared this check, because any host in them is taken as ours.
	if f.Protocol == ProtocolTCP {
		if _, err := netip.ParseAddr(f.Host); err != nil {
			return FormatName{}, fmt.Errorf("format name %s: TCP: takes an IP address with no port; use OS: for a host name", quote(s))
		}
	}
	return f, err
}

// ParseFormatNames reads one or more format names joined by commas (MS-MQMQ 2.1.7).
func ParseFormatNames(s string) ([]FormatName, error) {
	var names []FormatName
	for element := range strings.SplitSeq(s, ",") {
		name, err := ParseFormatName(element)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// parseSpelled parses s and keeps its spelling.
func parseSpelled(s string) (FormatName, error) {
	f, err := parseFormatName(s)
	if err != nil {
		return FormatName{}, fmt.Errorf("format name %s: %w", quote(s), err)
	}
	if string(f.appendCanonical(make([]byte, 0, 128))) != s {
		f.spelling = s
	}
	return f, nil
}

func parseFormatName(s string) (f FormatName, err error) {
	word, rest, _ := strings.Cut(s, "=")
	switch f.Kind = FormatKind(indexFold(formatWords, word)); f.Kind {
	case 0:
		err = errors.New(`it must start with DIRECT=, PUBLIC=, PRIVATE=, DL=, MACHINE=, CONNECTOR= or MULTICAST=, as in DIRECT=OS:host\private$\orders`)
	case FormatDirect:
		err = f.parseDirect(rest)
	case FormatMulticast:
		err = f.parseMulticast(rest)
	case FormatDistributionList:
		err = f.parseDistributionList(rest)
	default:
		err = f.parseByGUID(rest)
	}
	return f, err
}

// indexFold returns the place of word in words, or 0.
func indexFold(words []string, word string) int {
	return max(0, slices.IndexFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) }))
}

func (f *FormatName) parseDirect(s string) (err error) {
	word, rest, _ := strings.Cut(s, ":")
	if strings.EqualFold(word, "SPX") { // as MS-MQQB 2.2.4 spells it
		word = "IPX"
	}
	if f.Protocol = Protocol(indexFold(protocolWords, word)); f.Protocol == 0 {
		return errors.New("DIRECT= must be followed by TCP:, OS:, HTTP:, HTTPS: or IPX: and a host")
	}
	if f.Protocol.IsHTTP() {
		return f.parseURL(rest)
	}
	host, path, found := strings.Cut(rest, `\`)
	if !found {
		return errors.New(`a backslash and a queue must follow the host, as in host\private$\orders (a shell drops backslashes outside single quotes)`)
	}
	if err := f.setHost(host); err != nil {
		return err
	}
	f.Path, err = parseQueuePath(path, `\`)
	return err
}

func (f *FormatName) setHost(host string) error {
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		host = host[1 : len(host)-1]
	}
	f.Host = host
	return checkHost(host)
}

func (f *FormatName) parseURL(s string) (err error) {
	const slashes = `/\`
	host, rest := cutAny(strings.TrimLeft(s, slashes), slashes)
	directory, path := cutAny(rest, slashes)
	if strings.IndexAny(s, slashes) != 0 || !strings.EqualFold(directory, "msmq") {
		return errors.New("an HTTP name has the form HTTP://host/msmq/private$/orders")
	}
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		if digits := host[colon+1:]; digits != "" {
			port, err := strconv.ParseUint(digits, 10, 16)
			if err != nil || port == 0 {
				return errors.New("the port must be a number from 1 to 65535")
			}
			f.Port = uint16(port)
		}
		if host = host[:colon]; strings.Contains(host, ":") && host[0] != '[' {
			return errors.New("an IPv6 address in an HTTP name needs brackets")
		}
	}
	if err := f.setHost(host); err != nil {
		return err
	}
	f.Path, err = parseQueuePath(path, slashes)
	return err
}

func cutAny(s, separators string) (before, after string) {
	if i := strings.IndexAny(s, separators); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

func (f *FormatName) parseMulticast(s string) error {
	group, err := netip.ParseAddrPort(s)
	if err != nil || !group.Addr().Is4() || !group.Addr().IsMulticast() {
		return errors.New("MULTICAST= takes an address from 224.0.0.0 to 239.255.255.255 and a port, as in 234.1.1.1:8001")
	}
	f.Host, _, _ = strings.Cut(s, ":")
	f.Port = group.Port()
	return nil
}

func (f *FormatName) parseDistributionList(s string) (err error) {
	guid, domain, hasDomain := strings.Cut(s, "@")
	if f.GUID, err = wire.ParseGUID(guid); err != nil || !hasDomain {
		return err
	}
	f.Domain = domain
	return checkName("domain name", domain, 255, ", ")
}

// parseByGUID reads what follows PUBLIC=, PRIVATE=, MACHINE= or CONNECTOR=.
func (f *FormatName) parseByGUID(s string) (err error) {
	guid, suffix, hasSuffix := strings.Cut(s, ";")
	if f.Kind == FormatPrivate {
		var digits string
		guid, digits, _ = strings.Cut(guid, `\`)
		number, err := strconv.ParseUint(digits, 16, 32)
		if err != nil || len(digits) > 8 {
			return errors.New("PRIVATE= takes a GUID, a backslash and 1 to 8 hexadecimal digits")
		}
		f.Number = uint32(number)
	}
	if f.GUID, err = wire.ParseGUID(guid); err != nil || !hasSuffix {
		return err
	}
	if f.Kind == FormatMachine {
		f.Path = QueuePath{Kind: PathSystem, Name: suffix}
		return f.Path.Validate()
	}
	f.Path.Subqueue = suffix
	return checkName("subqueue name", suffix, MaxSubqueueName, notInQueueName)
}
