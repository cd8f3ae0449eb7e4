package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

const sideQueue = ";side"

// lease is messages that a program holds.
type lease struct {
	held      *engine.Lease
	queue     string
	sightings []sighting
}

func (l *lease) String() string { return fmt.Sprint(l.queue, l.sightings) }

func (l *lease) giveBack() {
	for _, s := range l.sightings {
		if s.where == byProgram {
			s.copy.held = false
		}
	}
}

// filled returns the queues that have messages which nobody holds.
func (n *node) filled() (names []string) {
	for _, info := range n.engine.Queues() {
		name := strings.TrimPrefix(info.Name, `private$\`)
		if info.Messages > info.Leased {
			names = append(names, name)
		}
		if info.JournalMessages > 0 {
			names = append(names, name+";journal")
		}
	}
	return names
}

func (n *node) receive() {
	name := pick(n.w, workQueues...)
	if n.w.oneIn(2) {
		name = pick(n.w, append(n.filled(), name)...)
	}
	n.lease(name, pick(n.w, 1, 1, 3, 10))
}

// lease reads from a queue, and returns nil if it has nothing.
func (n *node) lease(name string, most int) *lease {
	model, now := &n.w.model, n.wall()
	result, err := n.engine.Read(now, name, queue.Read{Max: most}, true)
	must(err)
	if len(result.Messages) == 0 {
		n.waiting[name] = result.Changed
		return nil
	}
	if changed := n.waiting[name]; changed != nil && !model.clockWentBack {
		select {
		case <-changed:
		default:
			fail(drains, "%s has a message in %s, and did not wake the reader that waits there", n.name, name)
		}
	}
	delete(n.waiting, name)
	l := &lease{held: result.Lease, queue: name}
	var m message.Message
	for i := range result.Messages {
		must(result.Messages[i].Decode(&m))
		l.sightings = append(l.sightings, model.sight(n, now, name, &m))
	}
	if strings.HasSuffix(name, queue.Poison) {
		n.w.seen["poison"]++
	}
	n.w.logf("%s: leases %v", n.name, l)
	n.leases = append(n.leases, l)
	return l
}

func (n *node) endLease() {
	if len(n.leases) == 0 {
		return
	}
	l := pick(n.w, n.leases...)
	roll, archived := n.w.rng.IntN(10), l.sightings[0].where != byProgram
	switch root, _, _ := strings.Cut(l.queue, ";"); {
	case roll < 2:
		n.release(l)
	case roll < 6 || archived:
		n.commit(l)
	case roll < 8:
		if n.hadRoom(l.held.Reject(n.wall())) {
			n.settled(l, n.engine.Commit(), rejectedByProgram)
		}
	default:
		if to := root + pick(n.w, "", sideQueue, sideQueue); n.hadRoom(l.held.MoveTo(n.wall(), to)) {
			n.w.logf("%s: moves %v to %s", n.name, l, to)
			n.w.seen["move"]++
			l.giveBack()
			n.forget(l)
		}
	}
}

func (n *node) hadRoom(err error) bool {
	if errors.Is(err, queue.ErrDiskFull) && n.capacity > 0 {
		return false
	}
	must(err)
	return true
}

// commit reports whether the disk had room for the FinalAcks.
func (n *node) commit(l *lease) bool {
	if !n.hadRoom(l.held.Commit(n.wall())) {
		return false
	}
	n.settled(l, n.engine.Commit(), byProgram)
	return true
}

func (n *node) release(l *lease) {
	n.w.logf("%s: releases %v", n.name, l)
	l.held.Release(n.wall())
	l.giveBack()
	n.forget(l)
}

func (n *node) forget(l *lease) {
	n.leases = slices.DeleteFunc(n.leases, func(other *lease) bool { return other == l })
}

// settled records that a lease's messages have left their queue, received or rejected.
func (n *node) settled(l *lease, epoch uint64, how site) {
	n.w.logf("%s: %v: %v", n.name, how, l)
	n.forget(l)
	n.record(change{epoch: epoch, promised: true, undo: l.giveBack, apply: func() {
		for _, s := range l.sightings {
			if s.where == byProgram {
				s.where = how
			}
			s.copy.traces = append(s.copy.traces, s.trace)
		}
	}})
}

// receiveAll reports whether there was anything to receive.
func (n *node) receiveAll() (received bool) {
	if n.engine.Stats().Bytes == 0 {
		return false
	}
	for _, name := range n.filled() {
		for l := n.lease(name, 1024); l != nil; l = n.lease(name, 1024) {
			n.commit(l)
			received = true
		}
	}
	return received || n.engine.Dirty()
}
