package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/srmp"
)

// outbox takes the messages that a link sends. A *session.Outbox is one.
type outbox interface {
	Room() int
	Add(raw []byte, tag session.Tag) []byte
}

// isOwnURL reports whether an HTTP name leads to our own listener. Other ports of this host have other servers.
func (e *Engine) isOwnURL(name packet.FormatName) bool {
	own := e.config.SRMP
	own.Path = name.Path
	return !own.IsZero() && own.Key() == name.Key()
}

// markForHTTP checks a draft's packets for HTTP names, and marks them.
func (e *Engine) markForHTTP(d *Draft) error {
	for _, c := range d.copies {
		if !c.to.Protocol.IsHTTP() {
			continue
		}
		if d.NeedsProtection() {
			return invalid("%s: a message cannot be signed or encrypted over HTTP, and is not sent without; use a TCP: or OS: name, or rely on HTTPS instead", c.to)
		}
		for i := range c.packets {
			p := &c.packets[i]
			if err := srmp.Check(p); err != nil {
				return invalid("%w", err)
			}
			if p.HasTransaction && e.config.SRMP.IsZero() {
				return invalid("%s: %w", c.to, ErrNoReceipts)
			}
			p.User.ViaHTTP = true
		}
	}
	return nil
}

// ErrNoReceipts means that there is no URL to give for a stream's receipts.
var ErrNoReceipts = errors.New("a transactional message over HTTP needs a way back for its receipts: run msmq serve with --srmp on this directory")

// Post is the one message that a link to an HTTP name has on its way.
type Post struct {
	Raw []byte
	tag session.Tag
}

// Room implements outbox.
func (p *Post) Room() int {
	if len(p.Raw) > 0 {
		return 0
	}
	return 1
}

// Add implements outbox.
func (p *Post) Add(raw []byte, tag session.Tag) []byte {
	p.Raw, p.tag = append(p.Raw, raw...), tag
	return p.Raw
}

// NextPost reports whether there is a message to post. If not, the link is woken when there may be.
func (l *Link) NextPost(now time.Time, p *Post) bool {
	p.Raw = p.Raw[:0]
	l.fill(now, p)
	l.open = l.open || len(p.Raw) == 0
	return len(p.Raw) > 0
}

// Idle reports whether a link has nothing to send or to wait for.
func (l *Link) Idle() bool { return !l.dialed.hasWork() }

// find returns a nil box for a message that has left its queue meanwhile.
func (p *Post) find(e *Engine) (*box, pick) {
	if b, lane := e.byNumber[uint32(p.tag.Queue>>laneBits)], int(p.tag.Queue%(1<<laneBits)); b != nil {
		if entry, ok := b.lanes[lane].Get(p.tag.Message); ok {
			return b, pick{lane, entry}
		}
	}
	return nil, pick{}
}

// ErrWithdrawn means that a message left its queue while its connection was being made.
var ErrWithdrawn = errors.New("the message is no longer queued")

// Leaving notes that a message is about to go out, and so can no longer be withdrawn.
func (l *Link) Leaving(p *Post) error {
	b, at := p.find(l.engine)
	if b == nil {
		return ErrWithdrawn
	}
	b.out.everSent[at.lane] = max(b.out.everSent[at.lane], at.ID)
	return nil
}

// Accepted takes an answer of 200. A stream message still waits for its receipt.
func (l *Link) Accepted(now time.Time, p *Post) {
	l.open = true
	l.dialed.progress()
	l.Released(now, []session.Tag{p.tag})
}

// Refused takes an answer of 400 (MC-MQSRM 3.1.7.2.5). The message becomes a dead letter whether or not it
// asked to. If there is no room for that it stays queued, and the error says so.
func (l *Link) Refused(now time.Time, p *Post, refusal *srmp.Refusal) error {
	e, why := l.engine, refusal.Class
	if !why.Negative() {
		why = packet.ClassNackBadDstQ // the usual one among the reasons of 3.1.5.1.3
	}
	b, at := p.find(e)
	if l.open = true; b == nil {
		return nil
	}
	m, err := e.load(at.Entry)
	if err != nil {
		return err
	}
	defer e.unload(m)
	e.Warn(now, "a posted message was refused", "id", m.ID().String(), "queue", b.Name, "cause", refusal.Text)
	grave := e.deadLetter
	if m.HasTransaction {
		grave = e.deadXact
	}
	if !grave.fits(int64(at.Size)) || !e.store.Reserve(2*int(at.Size)) {
		return fmt.Errorf("%w; %w: %s has no room for the message", refusal, queue.ErrQuota, grave)
	}
	if err := e.remove(now, b, at.lane, at.Entry, why); err != nil {
		return err
	}
	if m.HasTransaction {
		b.out.rewindSequence() // the next message must not name this one as its predecessor
		e.offer(b)
	} else if !m.User.DeadLetter && m.Properties.MessageClass != packet.ClassOrderAck {
		e.file(grave, m, why)
	}
	l.dialed.progress()
	return nil
}

const noStreamReceipt = "no stream receipt came: the peer may be unable to reach this host's --srmp-url, or may not allow it"

// postCause says why a message to an HTTP name still waits.
func (b *box) postCause(lane int) string {
	switch {
	case b.lastError() != "":
		return b.lastError()
	case lane == laneUnordered && b.out.peer.connected():
		return noStreamReceipt
	}
	return "no answer came from the web server: a firewall may be dropping the connection"
}
