package qm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// Milestone is a point on a message's way that its destination can confirm.
type Milestone string

// The milestones.
const (
	Queued   Milestone = "queued"   // it entered its queue (MQMSG_CLASS_ACK_REACH_QUEUE)
	Received Milestone = "received" // a program received it (MQMSG_CLASS_ACK_RECEIVE)
)

const confirmPrefix = "confirm-"

// IsConfirmQueue reports whether a message's admin queue is one that Confirm made, and so did not outlast it.
func IsConfirmQueue(adminQueue string) bool {
	id, ok := strings.CutPrefix(adminQueue[strings.LastIndexAny(adminQueue, `\/`)+1:], confirmPrefix)
	if !ok {
		return false
	}
	_, err := wire.ParseGUID(id)
	return err == nil
}

// Confirm is Transfer, and then waits until each destination has acknowledged that each message reached
// the milestone. That is the only proof that a remote queue took a message.
//
// It makes a temporary admin queue, so the messages must name none. Acknowledgments from other hosts need
// Serve to be running where those hosts can reach it: see WayBack. If ctx ends first or a message is
// refused, the error is a *ConfirmError, or a *queue.TransferError as for Transfer, and the ids come with it.
func (m *Manager) Confirm(ctx context.Context, destination string, until Milestone, messages ...message.Message) ([]packet.MessageID, error) {
	level, known := map[Milestone]packet.AckFlags{
		Queued:   packet.AckFullReachQueue,
		Received: packet.AckFullReachQueue | packet.AckFullReceive, // so that silence can say how far it came
	}[until]
	if !known {
		return nil, fmt.Errorf("%w: a message cannot be confirmed as %q, only as queued or received", queue.ErrInvalid, until)
	}
	admin := confirmPrefix + wire.NewGUID().String()
	adminName, err := m.adminQueueFor(destination, admin)
	if err != nil {
		return nil, err
	}
	messages = slices.Clone(messages)
	for i := range messages {
		if messages[i].AdminQueue != "" {
			return nil, fmt.Errorf("%w: message %d names an admin queue, but waiting until it is %s takes one of its own", queue.ErrInvalid, i+1, until)
		}
		messages[i].AdminQueue, messages[i].Ack = adminName, level
	}
	// Were this to fail, the next Open would delete the queue.
	defer func() { _ = m.DeleteQueue(context.WithoutCancel(ctx), admin) }()
	if err := m.CreateQueue(ctx, admin, queue.Options{Temporary: true, Label: "acknowledgments for a send that waits"}); err != nil {
		return nil, unsent(ctx, err)
	}
	copies, err := m.countQueues(ctx, destination)
	if err != nil {
		return nil, unsent(ctx, err)
	}
	ids, err := m.Transfer(ctx, destination, messages...)
	if err != nil && ids == nil {
		return nil, unsent(ctx, err)
	} else if err != nil {
		return ids, err
	}

	t := newTally(destination, copies, until, ids)
	// After ctx has ended, the acknowledgments that are there still count.
	for read, readCtx := (queue.Read{Max: 1024}), ctx; t.open > 0; {
		lease, err := m.Receive(readCtx, admin, read)
		if errors.Is(err, queue.ErrNoMessage) {
			break
		}
		if err != nil && ctx.Err() != nil && !read.NoWait {
			read.NoWait, readCtx = true, context.WithoutCancel(ctx)
			continue
		}
		if err == nil {
			t.add(lease.Messages())
			err = lease.Commit(context.WithoutCancel(ctx))
		}
		if err != nil {
			return ids, err
		}
	}
	return ids, t.outcome()
}

// unsent explains a wait that ended before the messages were queued, since a bare timeout leaves their fate open.
func unsent(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return fmt.Errorf("nothing was sent: %w", err)
	}
	return err
}

// tally counts the answers to a Confirm. A destination is known by its acknowledgment's response queue.
type tally struct {
	ConfirmError
	copies   int
	open     int // answers that are missing
	answered map[packet.MessageID][]string
	arrived  map[packet.MessageID]bool
	ids      []packet.MessageID
}

func newTally(destination string, copies int, until Milestone, ids []packet.MessageID) *tally {
	t := &tally{
		ConfirmError: ConfirmError{Destination: destination, Until: until}, copies: copies, ids: ids,
		answered: make(map[packet.MessageID][]string, len(ids)), arrived: map[packet.MessageID]bool{},
	}
	for _, id := range ids {
		t.answered[id] = nil
	}
	t.open = len(ids) * t.copies
	return t
}

func (t *tally) add(acks []message.Message) {
	for _, ack := range acks {
		id, from := ack.CorrelationID, strings.ToLower(ack.ResponseQueue)
		answered, ours := t.answered[id]
		switch {
		case !ours || len(answered) == t.copies || slices.Contains(answered, from):
			continue
		case ack.Class.Negative():
			t.Refused = append(t.Refused, Refusal{id, ack.ResponseQueue, ack.Class})
		case ack.Class == packet.ClassAckReachQueue && t.Until == Received:
			t.arrived[id] = true
			continue
		case ack.Class != packet.ClassAckReachQueue && ack.Class != packet.ClassAckReceive:
			continue
		}
		t.answered[id] = append(answered, from)
		t.open--
	}
}

func (t *tally) outcome() error {
	for _, id := range t.ids {
		switch {
		case len(t.answered[id]) == t.copies:
		case t.arrived[id] && t.copies == 1:
			t.Unread = append(t.Unread, id)
		default:
			t.Silent = append(t.Silent, id)
		}
	}
	if t.open == 0 && len(t.Refused) == 0 {
		return nil
	}
	return &t.ConfirmError
}

// ConfirmError says that messages were sent, but not confirmed. Those that it does not list were confirmed.
type ConfirmError struct {
	Destination string    `json:"destination"`
	Until       Milestone `json:"until"`
	Refused     []Refusal `json:"refused,omitempty"`
	// Unread messages entered their queue, and were not received in time.
	Unread []packet.MessageID `json:"unread,omitempty"`
	// Silent messages lack an answer from a destination. They may or may not be in its queue.
	Silent []packet.MessageID `json:"silent,omitempty"`
}

// Refusal is a negative acknowledgment.
type Refusal struct {
	ID          packet.MessageID `json:"id"`
	Destination string           `json:"destination"`
	Class       packet.Class     `json:"class"`
}

const causesOfSilence = `. Sending again could make a second copy. The likely causes, none of which Windows reports:
  - the queue does not let ANONYMOUS LOGON send messages
  - there is no such queue; often private$\ is missing from the name
  - DIRECT=OS: names an alias of the host; use its real name, or DIRECT=TCP:
  - the acknowledgment cannot come back: the other host must be able to resolve this one's name and connect
    to its port 1801, and be allowed to here (--listen, --allow and --host of msmq serve)`

func (e *ConfirmError) Error() string {
	var parts []string
	if n := len(e.Refused); n > 0 {
		first := e.Refused[0]
		parts = append(parts, fmt.Sprintf("%s failed with %s: %s", someOf(first.ID, n), first.Class, first.Class.Explain()))
	}
	if n := len(e.Unread); n > 0 {
		parts = append(parts, someOf(e.Unread[0], n)+" entered the queue and can still be received there, but no program did so in time")
	}
	if n := len(e.Silent); n > 0 {
		parts = append(parts, fmt.Sprintf("the queue manager took %s, but never confirmed it as %s%s", someOf(e.Silent[0], n), e.Until, causesOfSilence))
	}
	return fmt.Sprintf("sending to %s: %s", e.Destination, strings.Join(parts, "; "))
}

func someOf(first packet.MessageID, n int) string {
	if n == 1 {
		return "message " + first.String()
	}
	return fmt.Sprintf("message %s (and %d more)", first, n-1)
}

// WayBack fits options to a program that listens only for the answers from one destination: Address becomes
// the local address that faces its hosts, and Allow lists those hosts alone. Listen on that Address and Port.
// For a destination on this host, it leaves those two alone. It sends no packet but for resolving names.
// With these options, Serve does not publish in the directory at its start.
func WayBack(ctx context.Context, destination string, options Options) (Options, error) {
	options.answersOnly = true
	names := directNames(ctx, options.Directory, destination)
	scout := &Manager{options: options}
	scout.options.fillDefaults()
	own := append(scout.options.engineConfig().Aliases, ".", "localhost", options.Host)
	var facing netip.Addr
	var allow []netip.Prefix
	for _, name := range names {
		if name.Kind != packet.FormatDirect || name.Protocol.IsHTTP() || slices.ContainsFunc(own, func(alias string) bool { return strings.EqualFold(alias, name.Host) }) {
			continue
		}
		from, hosts, err := scout.face(ctx, name.Host)
		if from.IsLoopback() && from.Is4() && slices.Contains(hosts, from) {
			from = from.Next() // another queue manager on this machine has the port at the first
		}
		switch {
		case err != nil:
			return options, fmt.Errorf("finding the way back from %s: %w", name.Host, err)
		case slices.Contains(hosts, from):
			return options, fmt.Errorf("%s is on this machine, and has port %d at the one address that faces it", name.Host, Port)
		case facing.IsValid() && facing != from:
			return options, fmt.Errorf("the destinations see this host at different addresses, %s and %s", facing, from)
		}
		facing = from
		for _, host := range hosts {
			allow = append(allow, netip.PrefixFrom(host, host.BitLen()))
		}
	}
	if facing.IsValid() {
		options.Address, options.Allow = facing, allow
	}
	return options, nil
}

// face returns a host's addresses, and the local one that the first with a route is reached from.
func (m *Manager) face(ctx context.Context, host string) (from netip.Addr, hosts []netip.Addr, err error) {
	host, port, err := m.route(host)
	if err == nil {
		hosts, err = m.resolve(ctx, host)
	}
	for i := range hosts {
		hosts[i] = hosts[i].Unmap()
	}
	// IPv4 first, because an MSMQ host nearly always answers from it.
	slices.SortStableFunc(hosts, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	for _, address := range hosts {
		var conn *net.UDPConn // connecting one only picks a route
		if conn, err = net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, port))); err == nil {
			defer conn.Close()
			return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), hosts, nil
		}
	}
	return from, nil, err
}
