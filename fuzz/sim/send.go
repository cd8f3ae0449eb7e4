package sim

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

const (
	plainQueue         = "plain"
	transactionalQueue = "tx"
	smallQueue         = "small"
	smallTxQueue       = "smalltx"
	adminQueue         = "admin"
	missingQueue       = "missing"
)

var workQueues = []string{plainQueue, transactionalQueue, smallQueue, smallTxQueue}

// place is a queue on a host.
type place struct {
	node  *node
	queue string
}

func (p place) String() string { return `DIRECT=OS:` + p.node.name + `\private$\` + p.queue }

// order is messages for one destination.
type order struct {
	to       []place
	messages []message.Message
}

func (n *node) install() {
	w := n.w
	n.start()
	n.queues = map[string]queue.Options{}
	for _, name := range workQueues {
		options := queue.Options{Transactional: strings.HasSuffix(name, "tx"), Journal: w.oneIn(3), RetryLimit: pick(w, 0, 0, 1)}
		if strings.HasPrefix(name, "small") {
			options.Quota = 1500
		}
		if w.oneIn(20) {
			options.JournalQuota = 1000
		}
		n.queues[name] = options
		must(n.engine.CreateQueue(n.wall(), name, options))
	}
	must(n.engine.CreateQueue(n.wall(), adminQueue, queue.Options{}))
	n.record(change{epoch: n.engine.Commit(), promised: true})
	n.sync()
}

// work is one call by a program on this host.
func (n *node) work() {
	switch w, roll := n.w, n.w.rng.IntN(100); {
	case roll < 36:
		n.submit([]order{w.newOrder(pick(w, message.Express, message.Recoverable, message.Transactional, message.Transactional))}, nil, w.oneIn(10))
	case roll < 42:
		count := min(len(n.leases), w.rng.IntN(3))
		n.submit([]order{w.newOrder(message.Transactional), w.newOrder(message.Transactional)}, slices.Clone(n.leases[:count]), false)
	case roll < 66:
		n.receive()
	case roll < 92:
		n.endLease()
	case roll < 95:
		n.endWatch()
	case roll < 98:
		n.pause(w.newPlace(w.oneIn(2)).String(), w.oneIn(2))
	case roll < 99:
		n.purgeOutgoing(w.newPlace(w.oneIn(2)))
	default:
		n.purge(pick(w, workQueues...), pick(w, "", "", sideQueue))
	}
}

func (w *world) newPlace(transactional bool) place {
	at := place{pick(w, w.nodes...), pick(w, plainQueue, plainQueue, plainQueue, smallQueue)}
	if transactional != w.oneIn(25) {
		at.queue = pick(w, transactionalQueue, transactionalQueue, transactionalQueue, smallTxQueue)
	}
	if w.oneIn(25) {
		at.queue = missingQueue
	}
	return at
}

func (w *world) newOrder(delivery message.Delivery) (o order) {
	for range pick(w, 1, 1, 1, 1, 3) {
		if at := w.newPlace(delivery == message.Transactional); !slices.Contains(o.to, at) {
			o.to = append(o.to, at)
		}
	}
	for range pick(w, 1, 1, 1, 2, 4) {
		m := message.Message{Delivery: delivery, Journal: w.oneIn(4), DeadLetter: w.oneIn(3)}
		m.Body = make([]byte, w.rng.IntN(pick(w, 20, 20, 20, 20, 200, 200, 1000, 6000)))
		if delivery != message.Transactional {
			m.Priority = message.PriorityOf(pick(w, 0, 3, 3, 7))
		}
		if w.oneIn(3) {
			levels := []packet.AckFlags{0, 5, 4, 14, 12} // none, and the full and negative ones for reaching and receiving
			m.Ack = pick(w, levels...)
			m.Ack |= pick(w, levels...)
			m.AdminQueue = place{pick(w, w.nodes...), adminQueue}.String()
		}
		if w.oneIn(8) {
			m.TimeToReachQueue = pick(w, message.NoTime, time.Second, 3*time.Second, time.Minute)
		}
		if w.oneIn(8) {
			m.TimeToBeReceived = pick(w, time.Second, 3*time.Second, time.Minute)
		}
		o.messages = append(o.messages, m)
	}
	return o
}

// submit sends messages and commits leases, in one transaction.
func (n *node) submit(orders []order, leases []*lease, watch bool) {
	model, now := &n.w.model, n.wall()
	work := engine.Submission{Watch: watch}
	var letters []*letter
	promised := len(leases) > 0
	for _, o := range orders {
		names := make([]string, len(o.to))
		for i, at := range o.to {
			names[i] = at.String()
		}
		for i := range o.messages {
			letters = append(letters, model.write(n, now, &o.messages[i], o.to))
			promised = promised || o.messages[i].Delivery != message.Express
		}
		draft, err := n.engine.Draft(strings.Join(names, ","), o.messages, "")
		must(err)
		work.Drafts = append(work.Drafts, draft)
	}
	for _, l := range leases {
		work.Commit = append(work.Commit, l.held)
	}
	receipt, err := n.engine.Submit(now, work)
	n.w.logf("%s: sends %v and commits %v: %v", n.name, letters, leases, err)
	if err != nil {
		n.checkRefusal(orders, err)
		return
	}
	for i, l := range letters {
		l.id = receipt.IDs[i]
	}
	n.record(change{
		epoch: receipt.Epoch, promised: promised,
		told: func() {
			for _, l := range letters {
				model.claim(l.id, owner{letter: l})
			}
		},
		apply: func() {
			for _, l := range letters {
				l.stored = true
				model.claim(l.id, owner{letter: l})
			}
		},
	})
	for _, l := range leases {
		n.w.seen["receive and send in one transaction"]++
		n.settled(l, receipt.Epoch, byProgram)
	}
	if watch {
		n.watches = append(n.watches, receipt.Watch)
	}
}

// checkRefusal fails unless a submission had cause to be refused.
func (n *node) checkRefusal(orders []order, err error) {
	if errors.Is(err, queue.ErrDiskFull) && n.capacity > 0 {
		n.w.seen["send refused by a full disk"]++
		return
	}
	mayBeFull := n.config.Quota != 0
	for _, o := range orders {
		for _, at := range o.to {
			if at.node == n && at.refusal(o.messages[0].Delivery) != packet.ClassNormal {
				return
			}
			mayBeFull = mayBeFull || at.node == n && n.queues[at.queue].Quota != 0
		}
	}
	if !mayBeFull || !errors.Is(err, queue.ErrQuota) {
		must(err)
	}
}

// endWatch gives up waiting for a transfer, which withdraws the messages that never left.
func (n *node) endWatch() {
	if len(n.watches) == 0 {
		return
	}
	failure, _ := errors.AsType[*queue.TransferError](n.watches[0].End())
	n.watches = n.watches[1:]
	n.w.logf("%s: stops waiting: %v", n.name, failure)
	if failure != nil {
		n.record(change{epoch: n.engine.Commit(), promised: true, apply: func() {
			for _, id := range failure.Withdrawn {
				n.w.seen["withdrawn"]++
				n.w.model.ids[id].letter.withdrawn = true
			}
		}})
	}
}

func (n *node) pause(name string, paused bool) {
	err := n.engine.PauseOutgoing(n.wall(), name, paused)
	n.w.logf("%s: pauses %s (%t): %v", n.name, name, paused, err)
	if err == nil {
		n.w.seen["pause or resume"]++
	} else if !errors.Is(err, queue.ErrNotFound) && !errors.Is(err, queue.ErrDiskFull) {
		must(err)
	}
}

func (n *node) purgeOutgoing(to place) {
	if purge, err := n.engine.PurgeOutgoing(to.String()); err == nil {
		n.runPurge(purge, to, func(c *copyOf) { c.purgedAtSource = c.purgedAtSource || c.from == n })
	}
}

func (n *node) purge(name, subqueue string) {
	purge, err := n.engine.PurgeQueue(name + subqueue)
	must(err)
	n.runPurge(purge, place{n, name}, func(c *copyOf) { c.purgedAtDestination = true })
}

// runPurge marks the copies that a purge may have met.
func (n *node) runPurge(purge *engine.Purge, at place, mark func(*copyOf)) {
	for done := false; !done; {
		var err error
		if done, err = purge.Step(n.wall()); errors.Is(err, queue.ErrDiskFull) {
			break
		}
		must(err)
	}
	n.w.logf("%s: purges %d messages for %s", n.name, purge.Count, at)
	if purge.Count == 0 {
		return
	}
	letters := n.w.model.letters
	n.record(change{epoch: n.engine.Commit(), promised: true, apply: func() {
		for _, l := range letters {
			if c := l.copyFor(at); c != nil {
				mark(c)
			}
		}
	}})
}

// finishWork leaves nothing that a program holds back.
func (n *node) finishWork() {
	for len(n.watches) > 0 {
		n.endWatch()
	}
	for len(n.leases) > 0 {
		n.release(n.leases[0])
	}
	for _, out := range n.engine.Outgoing() {
		if out.State == queue.Paused {
			n.pause(out.Destination, false)
		}
	}
}

// hasLongSession picks the few seeds that start with nearlyExhaustSession, which takes as long as a hundred others.
func (w *world) hasLongSession() bool { return w.seed%1000 == 100 }

// nearlyExhaustSession brings a session to a few messages short of 65,535, and queues more than that few.
func (w *world) nearlyExhaustSession() {
	from, delivery := w.nodes[0], pick(w, message.Express, message.Recoverable, message.Transactional)
	to := place{w.nodes[1], plainQueue}
	if delivery == message.Transactional {
		to.queue = transactionalQueue
	}
	send := func(count int) {
		from.submit([]order{{[]place{to}, slices.Repeat([]message.Message{{Delivery: delivery}}, count)}}, nil, false)
	}
	const batch = 4096
	for left := math.MaxUint16 - w.rng.IntN(8); left > 0; left -= batch {
		send(min(left, batch))
		w.drain()
	}
	send(16)
}
