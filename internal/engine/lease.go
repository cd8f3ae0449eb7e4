package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Lease is messages that a receiver holds.
type Lease struct {
	engine  *Engine
	box     *box
	picks   []pick
	counted bool // against the retry limit
	ended   bool
}

// lease holds the picked messages. Under a retry limit a message that has failed before is leased alone,
// so that it drags no other along, and one that is past the limit moves aside and gives no lease.
func (e *Engine) lease(now time.Time, b *box, picks []pick) (*Lease, error) {
	l := &Lease{engine: e, box: b, picks: slices.Clone(picks)}
	for _, p := range picks {
		if !p.Held {
			b.lanes[p.lane].Hold(p.ID)
		}
	}
	limit := b.Options.RetryLimit
	if limit == 0 {
		return l, nil
	}
	if i := slices.IndexFunc(picks, func(p pick) bool { return p.Retries > 0 }); i >= 0 {
		l.truncate(max(i, 1))
	}
	if int(picks[0].Retries) <= limit || !e.store.Reserve(int(picks[0].Size)) {
		return l, nil
	}
	defer l.truncate(0)
	return nil, e.quarantine(now, b, picks[0])
}

func (e *Engine) quarantine(now time.Time, b *box, p pick) error {
	entry, ok := b.lanes[p.lane].Get(p.ID)
	if !ok {
		return e.store.Err()
	}
	poison := e.openSub(now, b, queue.Poison)
	e.Warn(now, "a message is past its retry limit", "moved_to", poison.String())
	return e.move(b, p.lane, entry, poison, p.lane, entry)
}

// truncate gives back all but the first n messages, which nobody has seen.
func (l *Lease) truncate(n int) {
	for _, p := range l.picks[n:] {
		l.box.lanes[p.lane].Release(p.ID)
	}
	l.picks = l.picks[:n]
}

// countAttempt returns the epoch in which the count is stored, or zero if there is no limit to count for.
func (l *Lease) countAttempt() uint64 {
	if l.box.Options.RetryLimit == 0 || len(l.picks) == 0 {
		return 0
	}
	for i := range l.picks {
		p := &l.picks[i]
		p.Retries = min(p.Retries, maxRetryLimit) + 1
		l.box.lanes[p.lane].SetRetries(p.ID, p.Retries)
	}
	l.counted = true
	return l.engine.Commit()
}

// Split moves the first n messages to a lease of their own.
func (l *Lease) Split(n int) *Lease {
	head := *l
	head.picks, l.picks = l.picks[:n:n], l.picks[n:]
	return &head
}

func (l *Lease) check() error {
	switch {
	case l.ended:
		return queue.ErrSettled
	case l.box.root.deleted:
		return fmt.Errorf("%w: %s was deleted", queue.ErrNotFound, l.box)
	}
	return nil
}

// Commit removes the messages as received.
func (l *Lease) Commit(now time.Time) error { return l.settle(now, packet.ClassAckReceive) }

// Reject removes the messages as refused by the application.
func (l *Lease) Reject(now time.Time) error {
	if l.box.holdsCopies() {
		return invalid("a message in %s cannot be rejected; receive it instead", l.box)
	}
	if !l.engine.store.Reserve(l.bytesToReject()) {
		return queue.ErrDiskFull
	}
	if err := l.roomInGraves(); err != nil {
		return err
	}
	return l.settle(now, packet.ClassNackReceiveRejected)
}

// roomInGraves says why rejecting would drop a message, which can as well stay where it is.
func (l *Lease) roomInGraves() error {
	if err := l.check(); err != nil {
		return err
	}
	e, need := l.engine, map[*box]int64{}
	for _, p := range l.picks {
		entry, ok := l.box.lanes[p.lane].Get(p.ID) // compaction may have moved it
		if !ok {
			return e.store.Err()
		}
		m, err := e.load(entry)
		if err != nil {
			continue // removing it reports that
		}
		grave := e.graveOf(m, true)
		e.unload(m)
		if need[grave] += int64(entry.Size); grave != nil && !grave.fits(need[grave]) {
			return fmt.Errorf("%w: %s has no room for the rejected messages", queue.ErrQuota, grave)
		}
	}
	return nil
}

// bytesToReject is ample room for the dead letters, for NACKs that repeat their bodies, and for FinalAcks.
func (l *Lease) bytesToReject() (total int) {
	const overhead = 128 // of a stored message
	for _, p := range l.picks {
		total += int(p.Size) + overhead
		if p.Flags&flagConsequences != 0 {
			total += int(p.Size) + finalAckSize
		}
	}
	return total
}

func (l *Lease) bytes() (total int) {
	for _, p := range l.picks {
		total += int(p.Size)
	}
	return total
}

func (l *Lease) settle(now time.Time, why packet.Class) error {
	if err := l.check(); err != nil {
		return err
	}
	if err := l.engine.roomForFinalAcks(l.picks); err != nil {
		return err
	}
	return l.end(now, why)
}

func (l *Lease) end(now time.Time, why packet.Class) error {
	for ; len(l.picks) > 0; l.picks = l.picks[1:] {
		if err := l.engine.remove(now, l.box, l.picks[0].lane, l.picks[0].Entry, why); err != nil {
			return err
		}
	}
	l.ended = true
	return nil
}

// MoveTo moves the messages within their queue's family (MS-MQDMPR 3.1.7.1.16).
func (l *Lease) MoveTo(now time.Time, name string) error {
	e := l.engine
	if err := l.check(); err != nil {
		return err
	}
	root, subqueue, err := e.find(name)
	switch {
	case err != nil:
		return err
	case root != l.box.root || l.box.holdsCopies() || fold(subqueue) == journalName:
		return invalid("messages move only between a queue and its subqueues, not from %s to %q", l.box, name)
	case root.sub(subqueue) == nil && len(root.subs) >= maxSubqueues:
		return fmt.Errorf("%w: %s has %d subqueues", queue.ErrLimit, root, maxSubqueues)
	case !e.store.Reserve(l.bytes()):
		return queue.ErrDiskFull
	}
	to := e.openSub(now, root, subqueue)
	for ; len(l.picks) > 0; l.picks = l.picks[1:] {
		lane := l.picks[0].lane
		entry, ok := l.box.lanes[lane].Get(l.picks[0].ID)
		if !ok {
			return e.store.Err()
		}
		fresh := entry
		fresh.Retries = 0
		if err := e.move(l.box, lane, entry, to, lane, fresh); err != nil {
			return err
		}
	}
	l.ended = true
	return nil
}

// ReleaseUntried is Release that takes back the count of this attempt.
func (l *Lease) ReleaseUntried(now time.Time) {
	if l.check() == nil && l.counted {
		for i := range l.picks {
			p := &l.picks[i]
			p.Retries--
			l.box.lanes[p.lane].SetRetries(p.ID, p.Retries)
		}
	}
	l.Release(now)
}

// Release gives the messages back.
func (l *Lease) Release(now time.Time) {
	if l.check() != nil {
		return
	}
	e, limit := l.engine, l.box.Options.RetryLimit
	for _, p := range l.picks {
		if limit > 0 && int(p.Retries) > limit && e.store.Reserve(int(p.Size)) {
			_ = e.quarantine(now, l.box, p) // the next receiver tries again, and is told
		}
	}
	l.truncate(0)
	l.ended = true
	l.box.wake()
}
