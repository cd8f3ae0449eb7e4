package sim

import (
	"fmt"
	"slices"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

// fate is one account of what became of a copy. The two hosts may disagree: a source that gives up on a
// message cannot know whether it has arrived.
type fate struct {
	source      packet.Class // handedOver, forgotten, or why the source gave up
	destination packet.Class // neverArrived, ClassAckReceive, or why it failed there
}

const (
	handedOver   = packet.ClassAckReachQueue
	forgotten    = packet.ClassNormal // purged while it waited for its FinalAck
	neverArrived = packet.ClassNormal
)

// audit checks that each copy left exactly the traces of some fate that it could have met.
func (m *model) audit(seen map[string]int) {
	excused := m.dropped
	for _, l := range m.letters {
		for i := range l.copies {
			if c := &l.copies[i]; l.stored && !l.withdrawn {
				if excused -= m.auditCopy(c, excused); len(m.letters) < 10_000 {
					for _, t := range c.traces {
						seen[t.String()]++
					}
				}
			} else if c.seen || len(c.traces) > 0 {
				fail(allOrNone, "%v was withdrawn, and left %v", l, c.traces)
			}
		}
	}
}

// auditCopy returns how many traces are missing. No more may be than the queue managers have owned up to.
func (m *model) auditCopy(c *copyOf, excused int) int {
	// A crash may take an express message, or its acknowledgments, which are express too.
	perishable := c.delivery == message.Express && m.crashes > c.crashesBefore
	fewest, nearest := -1, []trace(nil)
	for _, f := range m.fates(c, perishable) {
		missing, ok := without(c.tracesOf(f), c.traces)
		if perishable {
			missing = slices.DeleteFunc(missing, func(t trace) bool { return t.where == inAdmin })
		}
		unreceived := slices.ContainsFunc(missing, func(t trace) bool { return t.where == byProgram || t.where == rejectedByProgram })
		if ok && !unreceived && (fewest < 0 || len(missing) < fewest) {
			fewest, nearest = len(missing), missing
		}
	}
	if fewest >= 0 && fewest <= excused {
		return fewest
	}
	detail := fmt.Sprintf("%v left %v for %v", c.letter, c.traces, c.to)
	if fewest > 0 {
		detail += fmt.Sprintf(", and lacks at least %v", nearest)
	}
	if !slices.ContainsFunc(c.traces, func(t trace) bool { return t.where == byProgram || t.where == rejectedByProgram || t.class.Negative() }) {
		fail(nothingLost, "%s", detail)
	}
	fail(consequences, "%s", detail)
	return 0
}

// without takes found from wanted, and reports whether it was all there.
func without(wanted, found []trace) ([]trace, bool) {
	for _, t := range found {
		i := slices.Index(wanted, t)
		if i < 0 {
			return nil, false
		}
		wanted = slices.Delete(wanted, i, i+1)
	}
	return wanted, true
}

// refusal returns why a queue takes no message of this kind, or ClassNormal.
func (p place) refusal(delivery message.Delivery) packet.Class {
	options, exists := p.node.queues[p.queue]
	switch transactional := delivery == message.Transactional; {
	case !exists:
		return packet.ClassNackBadDstQ
	case transactional && !options.Transactional:
		return packet.ClassNackNotTransactionalQ
	case !transactional && options.Transactional:
		return packet.ClassNackNotTransactionalMsg
	}
	return packet.ClassNormal
}

func (c *copyOf) remote() bool { return c.from != c.to.node }

func (c *copyOf) awaitsFinalAck() bool {
	return c.remote() && c.delivery == message.Transactional && (c.journal || c.deadLetter)
}

// classes is a list that grows by condition.
type classes []packet.Class

func (list *classes) allow(cause bool, class packet.Class) {
	if cause {
		*list = append(*list, class)
	}
}

// fates lists what may have become of a copy. Every failure needs a cause.
func (m *model) fates(c *copyOf, perishable bool) (fates []fate) {
	lateToReach, lateToReceive := c.reachBy < m.latest, c.receiveBy < m.latest
	destinations := classes{c.to.refusal(c.delivery)}
	if destinations[0] == packet.ClassNormal {
		destinations = classes{packet.ClassAckReceive, packet.ClassNackReceiveRejected}
		destinations.allow(c.remote() && c.to.node.queues[c.to.queue].Quota != 0, packet.ClassNackQExceedQuota)
		destinations.allow(c.remote() && lateToReach, packet.ClassNackReachQueueTimeout)
		destinations.allow(lateToReceive, packet.ClassNackReceiveTimeout)
		destinations.allow(c.purgedAtDestination, packet.ClassNackQPurged)
	}
	sources := classes{handedOver}
	sources.allow(c.remote() && lateToReach, packet.ClassNackReachQueueTimeout)
	sources.allow(c.purgedAtSource, packet.ClassNackDeleted)
	sources.allow(c.awaitsFinalAck() && lateToReceive, packet.ClassNackReceiveTimeout)
	sources.allow(c.awaitsFinalAck() && c.purgedAtSource, forgotten)
	for _, source := range sources {
		for _, destination := range destinations {
			fates = append(fates, fate{source, destination})
		}
		gaveUpEarly := source == packet.ClassNackReachQueueTimeout || source == packet.ClassNackDeleted
		if !c.seen && (gaveUpEarly || perishable && c.remote()) {
			fates = append(fates, fate{source, neverArrived})
		}
	}
	return fates
}

// tracesOf returns all that a fate must leave behind.
func (c *copyOf) tracesOf(f fate) (traces []trace) {
	add := func(due bool, where site, class packet.Class) {
		if due {
			traces = append(traces, trace{where, class})
		}
	}
	transactional, end := c.delivery == message.Transactional, f.destination
	received, rejected := end == packet.ClassAckReceive, end == packet.ClassNackReceiveRejected
	failedInQueue := rejected || end == packet.ClassNackReceiveTimeout || end == packet.ClassNackQPurged
	refused := end.Negative() && !failedInQueue
	hidden := end == packet.ClassNackBadDstQ && !c.to.node.config.InsecureNacks

	add(received, byProgram, packet.ClassNormal)
	add(rejected, rejectedByProgram, packet.ClassNormal)
	add(received && c.to.node.queues[c.to.queue].Journal, inQueueJournal, packet.ClassNormal)
	add((received || failedInQueue) && c.acks&packet.AckArrival != 0, inAdmin, packet.ClassAckReachQueue)
	add(received && c.acks&packet.AckReceive != 0, inAdmin, end)
	add(failedInQueue && c.acks&packet.NackReceive != 0, inAdmin, end)
	add(refused && !hidden && c.acks&packet.NackArrival != 0, inAdmin, end)
	add(end.Negative() && !transactional && c.deadLetter, inDestinationDead, end)
	add((refused || rejected) && !c.deadLetter && (c.remote() || !transactional), inRejected, end)

	switch f.source {
	case handedOver:
		add(c.journal && (received || !transactional), inJournal, packet.ClassNormal)
		add(transactional && end.Negative() && (refused || !c.remote() || c.awaitsFinalAck()), inDeadXact, end)
	case packet.ClassNackReceiveTimeout: // no FinalAck came in time
		add(true, inDeadXact, f.source)
	case forgotten:
	default:
		add(c.acks&packet.NackArrival != 0, inAdmin, f.source)
		add(transactional, inDeadXact, f.source)
		add(!transactional && c.deadLetter, inSourceDead, f.source)
	}
	return traces
}
