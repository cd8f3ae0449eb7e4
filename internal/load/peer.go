package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

const (
	// perSession stays below a session's 65,535, so that we end it, after the last OrderAck.
	perSession = 65_000
	// ordinalOffset is that of UserHeader.MessageID (MS-MQMQ 2.2.19.2).
	ordinalOffset = packet.BaseHeaderSize + 40
	// The offsets in a TransactionHeader (2.2.20.5).
	txNumberOffset, txPreviousOffset = 12, 16
	txIDShift                        = 4
)

var (
	le      = binary.LittleEndian
	errDone = errors.New("all messages are confirmed")
)

// Peer is a Sender that plays a remote queue manager. It encodes its message once, and patches the copies.
//
// An express message is confirmed by its acknowledgment, a recoverable one when it is reported stored, and
// a transactional one, which is a transaction of its own, by an OrderAck.
type Peer struct {
	// Window, if set, bounds the unacknowledged messages even where the server would allow more.
	Window int
	// Expect, if set, is the only queue manager to which anything is sent.
	Expect wire.GUID

	address  string
	id       wire.GUID
	packets  [][]byte // one for each queue, used in turn
	txOffset int      // zero unless the messages are transactional

	sent, confirmed int
}

// NewPeer returns a sender of m to private queues of the queue manager at "host:port".
func NewPeer(address string, m message.Message, queues ...string) (*Peer, error) {
	p := &Peer{address: address, id: wire.NewGUID()}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if len(queues) == 0 || len(queues) > 1 && m.Delivery == message.Transactional {
		return nil, errors.New("a sender needs a queue, and a transactional one takes no more than one")
	}
	prefix := "DIRECT=OS:"
	if net.ParseIP(host) != nil {
		prefix = "DIRECT=TCP:"
	}
	m.FirstInTransaction, m.LastInTransaction = true, true
	for _, queue := range queues {
		u, err := session.NewMessage(prefix+host+`\private$\`+queue, nil)
		if err == nil {
			err = m.ToPacket(u)
		}
		if err != nil {
			return nil, err
		}
		u.User.SourceQueueManager, u.User.SentTime = p.id, uint32(time.Now().Unix())
		u.Transaction.TxSequenceID = uint64(u.User.SentTime)<<32 | 1
		raw, err := u.AppendBinary(nil)
		if err != nil {
			return nil, err
		}
		if p.packets = append(p.packets, raw); u.HasTransaction {
			p.txOffset = transactionOffset(*u)
		}
	}
	return p, nil
}

// transactionOffset finds the TransactionHeader by where a change to its first byte shows.
func transactionOffset(u packet.UserMessage) (offset int) {
	before, _ := u.AppendBinary(nil) // it was encoded a moment ago
	u.Transaction.First = !u.Transaction.First
	after, _ := u.AppendBinary(nil)
	for before[offset] == after[offset] {
		offset++
	}
	return offset
}

// Stream implements Sender.
func (p *Peer) Stream(ctx context.Context, n int) error { return p.send(ctx, n, nil) }

// Step implements Sender.
func (p *Peer) Step(ctx context.Context, n int) (Latencies, error) {
	times := make(Latencies, 0, n)
	err := p.send(ctx, n, &times)
	return times, err
}

func (p *Peer) send(ctx context.Context, n int, times *Latencies) error {
	for goal := p.sent + n; p.sent < goal; {
		l := &link{Peer: p, first: p.sent, goal: min(goal, p.sent+perSession), times: times}
		if err := l.run(ctx); p.confirmed < l.goal {
			return fmt.Errorf("sending to %s, with %d of %d messages unconfirmed: %w", p.address, goal-p.confirmed, n, err)
		}
	}
	return nil
}

// link is the session.Endpoint of one of a Peer's sessions.
type link struct {
	*Peer
	first, goal int // values of Peer.sent
	acks        *ackCounter
	stop        context.CancelCauseFunc
	stored      uint64

	times  *Latencies // set when messages go one at a time
	sentAt time.Time
}

func (l *link) run(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", l.address)
	if err != nil {
		return err
	}
	if l.Window > 0 {
		l.acks = &ackCounter{TCPConn: conn.(*net.TCPConn)}
		conn = l.acks
	}
	ctx, l.stop = context.WithCancelCause(ctx)
	defer l.stop(nil)
	return session.NewConn(conn, session.Initiator, session.Config{ID: l.id}, l).Run(ctx)
}

func (l *link) Opened(_ time.Time, peer wire.GUID) error {
	if !l.Expect.IsZero() && peer != l.Expect {
		return fmt.Errorf("queue manager %s answered there, not %s", peer, l.Expect)
	}
	return nil
}

func (l *link) Fill(_ time.Time, out *session.Outbox) {
	limit := l.goal
	if l.acks != nil {
		limit = min(limit, l.first+int(l.acks.count.Load())+l.Window)
	}
	if l.times != nil {
		if limit = min(limit, l.confirmed+1); l.sent < limit {
			l.sentAt = time.Now()
		}
	}
	for l.sent < limit && out.Room() > 0 {
		raw := out.Add(l.packets[l.sent%len(l.packets)], session.Tag{})
		l.sent++
		number := uint32(l.sent)
		le.PutUint32(raw[ordinalOffset:], number)
		if l.txOffset > 0 {
			tx := raw[l.txOffset:]
			le.PutUint32(tx, le.Uint32(tx)|number&packet.MaxTransactionID<<txIDShift)
			le.PutUint32(tx[txNumberOffset:], number)
			le.PutUint32(tx[txPreviousOffset:], number-1)
		}
	}
}

func (l *link) Released(_ time.Time, tags []session.Tag) {
	if l.txOffset == 0 {
		l.confirm(l.confirmed + len(tags))
	}
}

func (l *link) Deliver(_ time.Time, batch []session.Message) (int, error) {
	for i := range batch {
		if batch[i].User.Recoverable {
			l.stored++
		}
		switch ack, ok := batch[i].TxAck(); {
		case ok && ack.Class == packet.ClassOrderAck:
			l.confirm(int(ack.TxSequenceNumber))
		case ok && ack.Class.Negative():
			return i + 1, fmt.Errorf("message %d was refused with %s", ack.TxSequenceNumber, ack.Class)
		}
	}
	return len(batch), nil
}

func (l *link) Stored() uint64 { return l.stored }

func (l *link) confirm(count int) {
	if count <= l.confirmed {
		return
	}
	if l.confirmed = count; l.times != nil {
		*l.times = append(*l.times, time.Since(l.sentAt))
	}
	if count == l.goal {
		l.stop(errDone)
	}
}
