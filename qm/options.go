package qm

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

// Port is the TCP port of the MSMQ session protocol.
const Port = 1801

// Options configure a Manager. The zero value works.
type Options struct {
	// ID is the GUID of a new queue manager; zero picks one. Another GUID than an existing
	// directory's is an error.
	ID wire.GUID
	// Logger gets refusals, session failures and full queues, at a bounded rate. Nil discards them.
	Logger *slog.Logger

	// Address is the one that Serve will listen on. It counts as this host in format names, and
	// outgoing sessions come from it.
	Address netip.Addr
	// Host is the name or address at which peers reach us: it goes in the format name of a local admin
	// or response queue. The default is Address, or else the machine's name.
	Host string
	// Aliases are further names and addresses that mean this host when a local program sends to them.
	Aliases []string
	// Routes send the sessions for a host of a format name to another "host:port".
	Routes map[string]string
	// Allow lists who may open a session, and whom an incoming message may make us dial for its
	// acknowledgments. Nil means loopback. It does not limit what local programs send.
	Allow []netip.Prefix
	// Offline keeps outgoing messages queued and dials nobody.
	Offline bool
	// SRMP is for HTTP and HTTPS format names. Allow holds for those too, and Routes do not.
	SRMP SRMPOptions

	// Quota bounds the bytes in all queues together (PROPID_QM_MACHINE_QUOTA). Zero leaves it to the disk.
	Quota int64
	// InsecureNacks sends the negative acknowledgments that Windows hides by default, such as the one
	// for a missing queue (MS-MQQB 3.1.7.15).
	InsecureNacks bool

	// Keys holds our keys, the certificates that we trust and the security settings. For Open the default
	// is the folder "keys" in the data directory; else nil is no keys.
	Keys *security.Folder
	// Directory finds other hosts' queues and distribution lists, and is where ours are published. For Open
	// the default is the file directory.FileName in the data directory, while it exists; else nil is none.
	Directory *directory.Directory
	// Certificates supplies the keys and user certificates that Keys lacks. The default is Directory.
	Certificates security.Directory
	// RC2 lets old senders' bodies be decrypted, if the settings allow weak ciphers: see security/rc2.
	RC2 security.BlockCipher

	// MaxSessions bounds the sessions that peers have open. The default is 10,000.
	MaxSessions int
	// MaxBuffered bounds the bytes of incomplete packets over all sessions. The default is 256 MiB.
	MaxBuffered int64
	// Window is how many unacknowledged messages a peer may send on a session that it opened. The default
	// is 1,024. On our own sessions we offer Windows's 64, since a receiver may pace its acknowledgments by it.
	Window uint16

	// LookupHost resolves a host name. The default is the system's resolver.
	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)
	// Dial opens the connection for a session, to an "address:port". The default is TCP.
	Dial DialFunc
	// OnSync is told how long each write and sync took.
	OnSync func(time.Duration)

	answersOnly bool // set by WayBack: its Serve is no server's start
}

func (o *Options) fillDefaults() {
	o.Address = o.Address.Unmap()
	if o.Address.IsUnspecified() {
		o.Address = netip.Addr{}
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Window = cmp.Or(o.Window, 1024)
	o.MaxSessions = cmp.Or(o.MaxSessions, 10_000)
	o.MaxBuffered = cmp.Or(o.MaxBuffered, 256<<20)
	if o.Certificates == nil && o.Directory != nil {
		o.Certificates = o.Directory
	}
	if o.Allow == nil {
		o.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	}
	if o.LookupHost == nil {
		o.LookupHost = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
}

func (o *Options) engineConfig() engine.Config {
	machine, _ := os.Hostname() // without a name, "localhost" serves
	machine = cmp.Or(machine, "localhost")
	aliases, host := append(slices.Clone(o.Aliases), machine), o.Host
	if o.Address.IsValid() {
		aliases, host = append(aliases, o.Address.String()), cmp.Or(host, o.Address.String())
	}
	return engine.Config{
		ID: o.ID, NewGUID: wire.NewGUID, Host: cmp.Or(host, machine), Aliases: aliases,
		Quota: o.Quota, InsecureNacks: o.InsecureNacks, SRMP: o.SRMP.own(), Logger: o.Logger,
	}
}

// Allows reports whether Options.Allow covers the address.
func (m *Manager) Allows(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(m.options.Allow, func(p netip.Prefix) bool { return p.Contains(address) })
}
