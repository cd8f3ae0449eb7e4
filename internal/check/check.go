// Package check tries a remote queue step by step with probe messages, and explains the first step that fails.
//
// Each run speaks as a new queue manager, with a random GUID and no store. So it shares no message id and no
// sequence with a real one, and it acknowledges nothing but the answers to probes.
package check

import (
	"cmp"
	"context"
	"crypto/rsa"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Script is the PowerShell script that prepares queues on Windows, and sends messages back.
//
//go:embed msmq-check.ps1
var Script string

// DefaultTimeout leaves room for Windows, which may hold an acknowledgment back for 10 s.
const DefaultTimeout = 30 * time.Second

// Config says what to check. All but Destination may be left zero.
type Config struct {
	Destination packet.FormatName // from ParseDestination
	Port        uint16            // of the destination; the default is 1801
	From        netip.Addr        // the local address; the default is the one that faces the destination
	ReplyHost   string            // where the destination reaches this host; the default is From
	Timeout     time.Duration     // for each wait
	Full        bool              // run the trials too
	ExchangeKey *rsa.PublicKey    // the destination's, for the trial that encrypts

	// Server is the queue manager that runs on this host, if one does. It collects the acknowledgments when
	// the port cannot be had.
	Server Server
	// Progress is given each line of the report as soon as it is known.
	Progress func(line string)

	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial       func(ctx context.Context, from netip.Addr, to netip.AddrPort) (net.Conn, error)
	Listen     func(at netip.AddrPort) (net.Listener, error)

	trials []trial
}

// Server is what a check needs of a running queue manager.
type Server interface {
	// Create makes a temporary private queue, and Delete removes it.
	Create(ctx context.Context, queue string) error
	Delete(ctx context.Context, queue string) error
	// Take waits for messages in the queue, and removes them.
	Take(ctx context.Context, queue string) ([]message.Message, error)
}

func (c *Config) fillDefaults() {
	c.Port, c.Timeout = cmp.Or(c.Port, packet.Port), cmp.Or(c.Timeout, DefaultTimeout)
	if c.trials == nil {
		if c.trials = trials; c.ExchangeKey != nil {
			c.trials = append(slices.Clip(trials), ciphertextTrial)
		}
	}
	if c.Progress == nil {
		c.Progress = func(string) {}
	}
	if c.LookupHost == nil {
		c.LookupHost = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, from netip.Addr, to netip.AddrPort) (net.Conn, error) {
			dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))}
			return dialer.DialContext(ctx, "tcp", to.String())
		}
	}
	if c.Listen == nil {
		c.Listen = func(at netip.AddrPort) (net.Listener, error) { return net.Listen("tcp", at.String()) }
	}
}

// Validate refuses settings that a user gave and that cannot work. Here a zero Port or Timeout is one.
func (c *Config) Validate() error {
	_, notAddress := netip.ParseAddr(c.ReplyHost)
	switch {
	case c.Timeout <= 0 || c.Port == 0:
		return errors.New("--timeout and --port must be above 0")
	case c.From.IsUnspecified():
		return fmt.Errorf("--from takes one address of this host, not %s", c.From)
	case notAddress != nil && strings.ContainsAny(c.ReplyHost, `\/:;, `):
		return fmt.Errorf("--reply-host takes a host's name or address with no port, not %q", c.ReplyHost)
	}
	return nil
}

// ParseDestination reads a direct format name, or a path name with a host.
func ParseDestination(text string) (packet.FormatName, error) {
	name, err := packet.ParseFormatName(text)
	if !packet.IsFormatName(text) {
		var path packet.PathName
		path, err = packet.ParsePathName(text)
		name = directName(path.Host, path.Path)
	}
	switch {
	case err != nil:
		return name, err
	case name.Kind != packet.FormatDirect || name.Host == "." || name.Protocol != packet.ProtocolTCP && name.Protocol != packet.ProtocolOS:
		return name, fmt.Errorf(`%s does not name a host and a queue, as 'DIRECT=TCP:192.0.2.7\private$\msmq-check' does (mind the single quotes)`, text)
	case name.Path.Kind == packet.PathSystem || name.Path.Subqueue != "":
		return name, fmt.Errorf("%s: journals, subqueues and system queues cannot be sent to", text)
	}
	return name, nil
}

func directName(host string, path packet.QueuePath) packet.FormatName {
	protocol := packet.ProtocolOS
	if _, err := netip.ParseAddr(host); err == nil {
		protocol = packet.ProtocolTCP
	}
	return packet.FormatName{Kind: packet.FormatDirect, Protocol: protocol, Host: host, Path: path}
}

// run is the state of one check.
type run struct {
	Config
	report   *Report
	recorder recorder
	workers  sync.WaitGroup

	addresses []netip.Addr
	to        netip.AddrPort
	conn      *tapped // between the connection step and the handshake
	link      *link   // the session that probes go out on

	admin     packet.FormatName
	listening bool  // we hold the port
	viaServer bool  // Server has the admin queue
	deaf      error // why neither is so

	first   [3]*probe        // by message.Delivery
	fits    message.Delivery // what the queue takes: recoverable or transactional
	drained int              // how many probes drain has waited for

	signatures *signatures // once they have been tried

	mu         sync.Mutex // guards what follows, and the links and probes
	changed    chan struct{}
	links      []*link
	probes     []*probe // by ordinal, from 1
	holdStored bool
	skew       time.Duration // how far the destination's clock is ahead
	calledBack bool          // an answer came to port 1801
	foreign    bool          // a message came that answers no probe
	stranger   netip.Addr    // it connected, and is not the destination
	serverErr  error
}

// Run checks the destination. If ctx ends first, the report says how far it came.
func Run(ctx context.Context, config Config) *Report {
	config.fillDefaults()
	r := &run{
		Config: config, changed: make(chan struct{}),
		report: &Report{Destination: config.Destination.String(), Time: time.Now(), ID: wire.NewGUID()},
	}
	ctx, cancel := context.WithCancel(ctx)
	r.Progress(r.report.heading())
	for _, step := range steps {
		result := Step{Status: Skipped}
		if r.report.Failure() == nil && ctx.Err() == nil {
			if result = step.run(r, ctx); ctx.Err() != nil {
				result = Step{Status: Skipped, Detail: interrupted}
			}
		}
		result.Name = step.name
		r.report.Steps = append(r.report.Steps, result)
		r.Progress(result.line())
	}
	if r.Full {
		r.runTrials(ctx)
	}
	r.report.Interrupted = ctx.Err() != nil
	r.report.OK = !r.report.Interrupted && r.report.Failure() == nil && r.report.count(Contradicted) == 0
	r.drain(ctx)
	cancel()
	if r.conn != nil {
		_ = r.conn.Close()
	}
	r.workers.Wait()
	r.report.Capture = r.recorder.pcap()
	return r.report
}

// update makes a change that await may be waiting for.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// view reads what the sessions change.
func view[T any](r *run, read func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return read()
}

// await reports whether the condition, which runs under the lock, comes true within the timeout.
func (r *run) await(ctx context.Context, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for {
		r.mu.Lock()
		holds, changed := condition(), r.changed
		r.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
