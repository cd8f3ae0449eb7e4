package cli

import (
	"cmp"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/wire"
)

// serveSettings are all the settings of serve, as they were typed.
type serveSettings struct {
	Config string
	Check  bool

	Store         string
	Listen        string
	Allow         []string
	ID            wire.GUID
	Host          string
	Aliases       []string
	Routes        map[string]string
	Ping          bool
	Queues        []string
	TxQueues      []string
	Quota         byteSize
	MaxSessions   int
	MaxBuffered   byteSize
	InsecureNacks bool

	HTTP         string
	TLSCert      string
	TLSKey       string
	TLSElsewhere bool

	SRMP srmpSettings

	LogLevel  slog.Level
	LogFormat string
}

func (s *serveSettings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Config, "config", "", "read settings and queues from this YAML `file`")
	flags.BoolVar(&s.Check, "check", false, "check the settings and exit, changing nothing")
	flags.StringVar(&s.Store, "store", "", "keep the queue manager in the PostgreSQL database at this `URL`, where a standby can take it over (default: in the data directory)")
	flags.StringVar(&s.Listen, "listen", "127.0.0.1:1801", "accept MSMQ sessions at this `ADDR:PORT`")
	flags.StringSliceVar(&s.Allow, "allow", nil, "the `addresses` or CIDR ranges that may open a session and be sent acknowledgments, or any (default: loopback)")
	textVar(flags, &s.ID, "id", "the `GUID` of a new directory's queue manager, to take over a Windows host's identity")
	flags.StringVar(&s.Host, "host", "", "the `name` or address at which peers reach this host (default: that of --listen, else the machine's name)")
	flags.StringSliceVar(&s.Aliases, "alias", nil, "further `names` that mean this host when a local program sends to them")
	flags.StringToStringVar(&s.Routes, "route", nil, "dial another address for a host of a format name: `HOST=ADDR:PORT`")
	flags.BoolVar(&s.Ping, "ping", false, "answer pings on UDP port 3527, which old senders wait for")
	flags.StringArrayVar(&s.Queues, "queue", nil, "create the plain queue `NAME` if it is missing; repeat for more")
	flags.StringArrayVar(&s.TxQueues, "tx-queue", nil, "create the transactional queue `NAME` if it is missing; repeat for more")
	textVar(flags, &s.Quota, "quota", "take no more messages once all queues together hold this `size`, such as 10GiB (default: the disk's)")
	flags.IntVar(&s.MaxSessions, "max-sessions", 0, "let peers have at most `N` sessions open (default 10000)")
	textVar(flags, &s.MaxBuffered, "max-buffered", "the `size` of the incomplete packets that all sessions together may hold (default 256MiB)")
	flags.BoolVar(&s.InsecureNacks, "insecure-nacks", false, "send the negative acknowledgments that Windows hides, such as for a missing queue")
	flags.StringVar(&s.HTTP, "http", "", "offer the HTTP API at this `ADDR:PORT`")
	flags.StringVar(&s.TLSCert, "tls-cert", "", "the PEM certificate `file` for --http")
	flags.StringVar(&s.TLSKey, "tls-key", "", "the PEM key `file` for --http")
	flags.BoolVar(&s.TLSElsewhere, "tls-elsewhere", false, "let --http listen beyond loopback without TLS, because a proxy in front has it")
	s.SRMP.addFlags(cmd)
	textVar(flags, &s.LogLevel, "log-level", "the least `level` to log: debug, info, warn or error (default info)")
	flags.StringVar(&s.LogFormat, "log-format", "text", "text or json")
}

func (s *serveSettings) logger(w io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	switch strings.ToLower(s.LogFormat) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, misuse("--log-format is %q, not text or json", s.LogFormat)
}

func (s *serveSettings) managerOptions() (listen netip.AddrPort, o qm.Options, err error) {
	o = qm.Options{ID: s.ID, Host: s.Host, Aliases: s.Aliases, Routes: s.Routes, Quota: int64(s.Quota), InsecureNacks: s.InsecureNacks}
	switch o.MaxSessions, o.MaxBuffered = s.MaxSessions, int64(s.MaxBuffered); {
	case o.MaxSessions < 0:
		return listen, o, misuse("--max-sessions cannot be negative")
	case o.MaxBuffered != 0 && o.MaxBuffered < packet.MaxSize:
		return listen, o, misuse("--max-buffered must hold the largest packet, of %s", byteSize(packet.MaxSize))
	}
	if listen, err = parseListen("--listen", withPort(s.Listen, qm.Port)); err != nil {
		return listen, o, err
	}
	if o.Address = listen.Addr(); !o.Address.IsLoopback() && len(s.Allow) == 0 {
		return listen, o, misuse("MSMQ has no login, so --listen %s needs a list of who may connect: add --allow 192.0.2.7,10.0.0.0/8 or --allow any", s.Listen)
	}
	if err := s.checkNames(); err != nil {
		return listen, o, err
	}
	o.Allow, err = parseAllow(s.Allow)
	return listen, o, err
}

// checkNames finds what would otherwise show only as replies that never come, or a route that is never taken.
func (s *serveSettings) checkNames() error {
	routed := slices.Sorted(maps.Keys(s.Routes))
	for i, host := range routed {
		_, port, _ := net.SplitHostPort(s.Routes[host])
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return misuse("--route for %s is %q, not ADDR:PORT", host, s.Routes[host])
		}
		if j := slices.IndexFunc(routed, func(other string) bool { return strings.EqualFold(other, host) }); j < i {
			return misuse("--route has %s twice, in different letter case; remove %q or the other", host, s.Routes[routed[j]])
		}
	}
	return cmp.Or(checkHosts("--host", s.Host), checkHosts("--alias", s.Aliases...), checkHosts("--route", routed...))
}

func checkHosts(flag string, hosts ...string) error {
	for _, host := range hosts {
		if _, err := netip.ParseAddr(host); err == nil || host == "" {
			continue
		}
		if path, err := packet.ParsePathName(host + `\q`); err != nil || path.Host != host || strings.Contains(host, ":") {
			return misuse("%s takes a host name or an IP address, with no port, not %q", flag, host)
		}
	}
	return nil
}

// withPort completes an address that has no port.
func withPort(address string, port int) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(port))
}

// parseListen takes an empty host as every address.
func parseListen(flag, text string) (netip.AddrPort, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return netip.AddrPort{}, misuse("%s takes ADDR:PORT, such as 127.0.0.1:8080: %w", flag, err)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero // which net.Listen takes to mean IPv6 too
	}
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port()), nil
}

func parseAllow(list []string) (allow []netip.Prefix, _ error) {
	for _, text := range list {
		text = strings.TrimSpace(text)
		if strings.EqualFold(text, "any") {
			allow = append(allow, netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0"))
		} else if address, err := netip.ParseAddr(text); err == nil {
			allow = append(allow, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if prefix, err := netip.ParsePrefix(text); err == nil {
			allow = append(allow, prefix)
		} else {
			return nil, misuse("--allow takes IP addresses, CIDR ranges or any, not %q", text)
		}
	}
	return allow, nil
}
