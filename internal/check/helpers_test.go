package check

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/wire"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// bench is a check of a host named "far", from one named "near". It runs in a bubble.
type bench struct {
	*testing.T
	Config
	*network
	far, near net.Listener
}

func lookUp(_ context.Context, host string) ([]netip.Addr, error) {
	if host != "far" {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{loopback}, nil
}

func newBench(t *testing.T, queue string) *bench {
	b := &bench{T: t, network: &network{t: t, ports: map[uint16]*port{}}}
	b.far, b.near = b.listen(), b.listen()
	destination, err := ParseDestination(`far\private$\` + queue)
	require.NoError(t, err)
	b.Config = Config{
		Destination: destination, Port: addressOf(b.far.Addr()).Port(), From: loopback, ReplyHost: "near", Timeout: DefaultTimeout,
		LookupHost: lookUp, Listen: func(netip.AddrPort) (net.Listener, error) { return b.near, nil },
		Dial: func(ctx context.Context, _ netip.Addr, to netip.AddrPort) (net.Conn, error) {
			return b.dial(ctx, "tcp", to.String())
		},
	}
	return b
}

func (b *bench) manager(listener net.Listener, options qm.Options) *qm.Manager {
	if options.LookupHost = lookUp; options.Dial == nil {
		options.Dial = b.dial
	}
	options.Routes = map[string]string{"near": b.near.Addr().String(), "127.0.0.1": b.near.Addr().String()}
	m, err := qm.Open(b.TempDir(), options)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, m.Close()) })
	go func() { _ = m.Serve(b.Context(), listener) }()
	return m
}

// serve runs our own queue manager as the destination.
func (b *bench) serve(options qm.Options) *qm.Manager {
	m := b.manager(b.far, options)
	for name, options := range map[string]queue.Options{"plain": {}, "tx": {Transactional: true}, "tiny": {Quota: 1}} {
		require.NoError(b, m.CreateQueue(b.Context(), name, options))
	}
	return m
}

// serveNear runs a queue manager that has the port which the check wants.
func (b *bench) serveNear(options qm.Options) *qm.Manager {
	b.Listen = portInUse
	m := b.manager(b.near, options)
	b.Server = managerServer{m}
	return m
}

func portInUse(netip.AddrPort) (net.Listener, error) {
	return nil, errors.New("address already in use")
}

func noDial(context.Context, string, string) (net.Conn, error) { return nil, errors.New("a firewall") }

type managerServer struct{ *qm.Manager }

func (s managerServer) Create(ctx context.Context, name string) error {
	return s.CreateQueue(ctx, name, queue.Options{Temporary: true})
}

func (s managerServer) Delete(ctx context.Context, name string) error {
	return s.DeleteQueue(ctx, name)
}

func (s managerServer) Take(ctx context.Context, name string) ([]message.Message, error) {
	lease, err := s.Receive(ctx, name, queue.Read{})
	if err != nil {
		return nil, err
	}
	return []message.Message{lease.Messages()[0].Clone()}, lease.Commit(ctx)
}

// onConnection plays the destination with a function, and closes the connection when that returns.
func (b *bench) onConnection(play func(net.Conn)) { acceptAll(b.far, play) }

func acceptAll(listener net.Listener, play func(net.Conn)) {
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				play(conn)
			}()
		}
	}()
}

// onMessage plays a destination that answers on the sender's own session.
func (b *bench) onMessage(answer func(m *packet.UserMessage) []*packet.UserMessage) {
	b.onConnection(func(conn net.Conn) {
		s, err := session.Accept(b.Context(), conn, session.Config{})
		if err != nil {
			return
		}
		defer s.Close()
		for d, err := s.Receive(b.Context()); err == nil; d, err = s.Receive(b.Context()) {
			d.Stored()
			for i := range d.Messages {
				_ = s.Post(b.Context(), answer(&d.Messages[i].UserMessage)...)
			}
		}
	})
}

// callBack has the destination send a message on a session of its own.
func (b *bench) callBack(m *packet.UserMessage) {
	conn, err := b.dial(b.Context(), "tcp", b.near.Addr().String())
	if err != nil {
		return
	}
	sender := &run{changed: make(chan struct{}), report: &Report{ID: wire.NewGUID()}, Config: b.Config, probes: []*probe{{}}}
	m.User.SourceQueueManager, m.User.MessageID = sender.report.ID, 1
	p := sender.probes[0]
	p.UserMessage = *m
	if p.raw, err = m.AppendBinary(nil); err == nil && sender.shakeHands(b.Context(), sender.recorder.tap(conn, ours, time.Now())) == nil {
		_ = sender.transmit(b.Context(), p)
	}
}

func adminAck(about *packet.UserMessage, class packet.Class) []*packet.UserMessage {
	ack, err := session.NewMessage(about.User.AdminText(), nil)
	if err != nil {
		return nil // it has no admin queue
	}
	ack.Properties.MessageClass, ack.Properties.CorrelationID = class, about.ID()
	return []*packet.UserMessage{ack}
}

func txAck(about *packet.UserMessage, class packet.Class) []*packet.UserMessage {
	if !about.HasTransaction {
		return nil
	}
	ack := packet.TxAck{Class: class, TxSequenceID: about.Transaction.TxSequenceID, TxSequenceNumber: 1}.Message(packet.OrderQueue(loopback))
	return []*packet.UserMessage{&ack}
}

// tamper passes each packet that the check reads or writes through a function, which may change it, or
// return false to cut the connection. It makes our own queue manager look like one that reads otherwise.
func (b *bench) tamper(change func(p *packet.Packet, outbound bool) bool) {
	inner := b.far
	b.far = b.listen()
	b.Port = addressOf(b.far.Addr()).Port()
	b.proxy(b.far, inner, change)
}

func (b *bench) proxy(outer, inner net.Listener, change func(p *packet.Packet, outbound bool) bool) {
	acceptAll(outer, func(conn net.Conn) {
		server, err := b.dial(b.Context(), "tcp", inner.Addr().String())
		if err != nil {
			return
		}
		var both sync.WaitGroup
		both.Go(func() { relay(server, conn, func(p *packet.Packet) bool { return change(p, true) }) })
		both.Go(func() { relay(conn, server, func(p *packet.Packet) bool { return change(p, false) }) })
		both.Wait()
	})
}

func relay(to, from net.Conn, change func(*packet.Packet) bool) {
	defer to.Close()
	var data, output []byte
	var p packet.Packet
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		for data, output = append(data, buffer[:n]...), output[:0]; p.Decode(data, nil) == nil; {
			size, _ := packet.Length(data)
			if data = data[size:]; !change(&p) {
				return
			}
			output, _ = p.AppendBinary(output)
		}
		_, _ = to.Write(output)
	}
}

// afterHandshake plays a destination that opens the session, and then sends these bytes and nothing more.
func afterHandshake(then []byte) func(net.Conn) {
	return func(conn net.Conn) {
		for _, size := range []int{establishSize, 32} { // an echo is a good answer to either packet
			_, _ = io.CopyN(struct{ io.Writer }{conn}, conn, int64(size))
		}
		_, _ = io.ReadFull(conn, make([]byte, packet.BaseHeaderSize))
		_, _ = conn.Write(then)
		_, _ = io.Copy(io.Discard, conn)
	}
}

func (b *bench) run() *Report { return Run(b.Context(), b.Config) }

func statuses(r *Report) (all []Status) {
	for _, s := range r.Steps {
		all = append(all, s.Status)
	}
	return all
}

func requireAllPassed(t *testing.T, r *Report) {
	t.Helper()
	require.Equal(t, slices.Repeat([]Status{Passed}, 8), statuses(r), r.String())
}

// sniffed reads a capture as mqsniff does.
func sniffed(t *testing.T, pcap []byte, each func(*sniff.Record)) sniff.Summary {
	files, err := capture.Open([]string{"-"}, bytes.NewReader(pcap), func(warning string) { t.Error(warning) })
	require.NoError(t, err)
	summary, err := sniff.Decode(t.Context(), files, sniff.Options{}, func(r *sniff.Record) error {
		each(r)
		return nil
	})
	require.NoError(t, err)
	return summary
}
