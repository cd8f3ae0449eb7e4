package engine

import (
	"fmt"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Submission is what a local program does in one commit.
type Submission struct {
	Drafts []*Draft
	Commit []*Lease
	Watch  bool
}

// Receipt is the result of a Submission.
type Receipt struct {
	IDs   []packet.MessageID
	Epoch uint64 // to wait for before anyone is told; zero for express messages
	Watch *Watch
}

// stop is one queue's share of a submission.
type stop struct {
	local    *box
	way      route // if local is nil
	outgoing *box
	bytes    int64
	// The transactional messages for this queue, for marking the first and the last.
	transactional, marked int
}

// plan is a submission that has passed every check.
type plan struct {
	stops   [][]*stop // by draft and copy; nil for a draft whose key has been seen
	durable bool
}

// Submit queues the drafts and commits the leases, all or none.
func (e *Engine) Submit(now time.Time, s Submission) (Receipt, error) {
	var leaving [][]pick
	for _, lease := range s.Commit {
		if err := lease.check(); err != nil {
			return Receipt{}, err
		}
		leaving = append(leaving, lease.picks)
	}
	if err := e.roomForFinalAcks(leaving...); err != nil {
		return Receipt{}, err
	}
	p, err := e.plan(s.Drafts)
	if err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	if s.Watch {
		receipt.Watch = e.newWatch()
	}
	var transaction uint32
	for i, d := range s.Drafts {
		from := len(receipt.IDs)
		if p.stops[i] == nil {
			receipt.IDs = e.sendKeys.replay(receipt.IDs, e.id, d)
			receipt.Watch.resume(d, receipt.IDs[from:])
			continue
		}
		for n := range d.count {
			id := packet.MessageID{Source: e.id, Ordinal: e.nextOrdinal()}
			if d.copies[0].packets[n].HasTransaction && transaction == 0 {
				transaction = e.nextTransaction()
			}
			for c, at := range p.stops[i] {
				e.send(now, at, &d.copies[c].packets[n], d.copies[c].secret(n), id, transaction, receipt.Watch)
			}
			if d.key != "" { // a retry would queue nothing
				receipt.Watch.pin(id, d.copies[0].packets[n].HasTransaction)
			}
			receipt.IDs = append(receipt.IDs, id)
		}
		e.sendKeys.add(unix(now), d, receipt.IDs[from:])
	}
	for _, lease := range s.Commit {
		if err := lease.end(now, packet.ClassAckReceive); err != nil {
			e.store.Fail(err) // half a transaction must never be written
			return Receipt{}, err
		}
	}
	e.sendKeys.trim(unix(now))
	if p.durable || len(s.Commit) > 0 || e.counters.Ordinal-e.syncedOrdinal >= ordinalLead {
		receipt.Epoch = e.Commit()
	}
	if s.Watch {
		receipt.Watch.settleIfDone()
	}
	return receipt, e.store.Err()
}

func (e *Engine) plan(drafts []*Draft) (plan, error) {
	p := plan{stops: make([][]*stop, len(drafts))}
	locals, remotes, keys := map[*box]*stop{}, map[routeKey]*stop{}, map[string]*Draft{}
	var total int64
	for i, d := range drafts {
		if d.key != "" {
			p.durable = true
			if seen, err := e.sendKeys.seen(d, keys); err != nil {
				return p, err
			} else if seen {
				continue
			}
		}
		if err := e.checkAdminQueues(d.admins); err != nil {
			return p, err
		}
		for _, c := range d.copies {
			at, err := e.stopFor(c.to, locals, remotes)
			if err != nil {
				return p, err
			}
			for n := range c.packets {
				m := &c.packets[n]
				if err := checkProtection(d, at.local, m); err != nil {
					return p, err
				}
				size := int64(m.Size())
				at.bytes, total, p.durable = at.bytes+size, total+size, p.durable || m.User.Recoverable
				if m.HasTransaction {
					at.transactional++
				}
				if at.local != nil {
					if why := judge(at.local, m.HasTransaction, at.bytes); why != packet.ClassNormal {
						return p, refusal(at.local, why, at.bytes)
					}
				}
			}
			p.stops[i] = append(p.stops[i], at)
		}
	}
	if total == 0 {
		return p, nil
	}
	return p, e.roomFor(total)
}

func (e *Engine) stopFor(name packet.FormatName, locals map[*box]*stop, remotes map[routeKey]*stop) (*stop, error) {
	if e.isLocal(name) {
		b := e.inbox(name)
		if b == nil {
			return nil, fmt.Errorf("%w: %s on this host", queue.ErrNotFound, localName(name))
		}
		if locals[b] == nil {
			locals[b] = &stop{local: b}
		}
		return locals[b], nil
	}
	way, err := e.routeSend(name)
	key := way.key()
	if remotes[key] == nil {
		remotes[key] = &stop{way: way}
	}
	return remotes[key], err
}

func localName(name packet.FormatName) string {
	if name.Kind == packet.FormatDirect {
		return name.Path.String()
	}
	return name.String()
}

// refusal turns a queue's verdict into an error: a local sender is there to be told.
func refusal(b *box, why packet.Class, size int64) error {
	switch why {
	case packet.ClassNackNotTransactionalQ:
		return invalid("%s is not transactional, and the message is", b)
	case packet.ClassNackNotTransactionalMsg:
		return invalid("%s is transactional, and the message is not", b)
	}
	return fmt.Errorf("%w: %s holds %d of its %d bytes, and %d more do not fit", queue.ErrQuota, b, b.charged, b.quota(), size)
}

func (e *Engine) checkAdminQueues(names []packet.FormatName) error {
	for _, name := range names {
		if !e.isLocal(name) {
			continue
		}
		if b := e.inbox(name); b == nil {
			return fmt.Errorf("%w: the admin queue %s on this host", queue.ErrNotFound, localName(name))
		} else if b.Options.Transactional {
			return invalid("the admin queue %s is transactional, and acknowledgments are not", b)
		}
	}
	return nil
}

// send numbers one packet of a checked submission, and queues it.
func (e *Engine) send(now time.Time, at *stop, p *packet.UserMessage, secret string, id packet.MessageID, transaction uint32, watch *Watch) {
	e.stamp(now, p, id.Ordinal)
	if at.local == nil && at.outgoing == nil {
		at.outgoing = e.openOutgoing(now, at.way)
	}
	if tx := &p.Transaction; p.HasTransaction {
		at.marked++
		*tx = packet.TransactionHeader{
			ID: transaction, First: at.marked == 1, Last: at.marked == at.transactional,
			FinalAck: p.User.Journal || p.User.DeadLetter, TxSequenceNumber: 1,
		}
		if at.outgoing != nil {
			e.enroll(now, at.outgoing, tx)
		}
	}
	m, err := e.pack(now, p)
	defer e.unload(m)
	if err != nil {
		e.store.Fail(fmt.Errorf("a checked message cannot be encoded: %w", err))
		return
	}
	m.secret, m.authenticated = secret, at.local != nil && p.Signed()
	if at.local != nil {
		e.enter(now, at.local, m) // as planned, even if acknowledgments have taken its room since
		watch.pin(id, p.HasTransaction)
	} else {
		watch.add(id, at.outgoing, outgoingLane(p), e.forward(now, at.outgoing, m))
	}
}
