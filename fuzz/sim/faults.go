package sim

import (
	"time"

	"github.com/msmq/msmq/message"
)

type fault struct {
	name   string
	strike func(*world, *node)
}

var allFaults = []fault{
	{"cut", onConnection(func(_ *world, e *end) {
		e.sever(true)
		e.other.sever(true)
	})},
	{"half-open connection", onConnection(func(w *world, e *end) {
		e.sever(false)
		if w.oneIn(2) {
			e.other.sever(w.oneIn(2))
		}
	})},
	{"delay", onConnection(func(w *world, e *end) {
		e.delayedUntil = w.now.Add(w.upTo(pick(w, time.Second, 5*time.Second, time.Minute)))
	})},
	{"long pause", func(w *world, _ *node) { w.now = w.now.Add(w.upTo(pick(w, time.Minute, 10*time.Minute))) }},
	{"crash", func(w *world, n *node) {
		if n.up() {
			n.crash()
		}
		if w.oneIn(3) { // and again while it recovers
			n.fuse = 1 + w.rng.IntN(12)
		}
	}},
	{"crash in a disk operation", func(w *world, n *node) { n.fuse = 1 + w.rng.IntN(30) }},
	{"failed sync", func(_ *world, n *node) { n.failSync = true }},
	{"full disk", func(w *world, n *node) {
		n.limitDisk(pick(w, 0, n.disk.Used(), n.disk.Used()+int64(n.layout.SegmentSize)))
	}},
	{"clock jump", func(w *world, n *node) {
		by := w.upTo(pick(w, 5*time.Second, 2*time.Minute, 3*time.Hour))
		if w.oneIn(2) {
			by, w.model.clockWentBack = -by, true
		}
		n.skew += by
	}},
	{"restart", func(_ *world, n *node) {
		if n.up() {
			n.stop()
		}
	}},
	{"machine quota", func(w *world, n *node) {
		n.config.Quota = pick[int64](w, 0, 4<<10, 16<<10)
		n.restart()
	}},
	{"new address", func(w *world, n *node) {
		other := pick(w, w.nodes...)
		old := n.address
		n.move()
		if other != n && w.oneIn(2) { // answers for the old address now reach the wrong queue manager
			other.move()
			other.address = old
		}
	}},
}

func onConnection(strike func(*world, *end)) func(*world, *node) {
	return func(w *world, _ *node) {
		if len(w.ends) > 0 {
			strike(w, pick(w, w.ends...))
		}
	}
}

func (n *node) limitDisk(bytes int64) {
	n.capacity, n.bare = bytes, bytes > 0 && (n.bare || !n.up() || n.remains != nil)
	n.disk.SetCapacity(bytes)
}

func (n *node) move() {
	n.address, n.moved = n.w.newAddress(), true
	for _, e := range n.ends() {
		e.sever(!n.w.oneIn(4))
		e.other.sever(false)
	}
}

func (n *node) restart() {
	if n.up() {
		n.stop()
	}
	n.start()
}

// chooseFaults gives each seed a few kinds only, since some bugs show only while other faults stay away.
func (w *world) chooseFaults() {
	w.faultEvery = pick(w, 25, 60, 150)
	share := pick(w, 1, 2, 3, 6)
	for _, f := range allFaults {
		if w.oneIn(share) {
			w.faults = append(w.faults, f)
		}
	}
}

// heal stops the faults. Dead connections stay, for the queue managers to find out.
func (w *world) heal() {
	w.logf("the faults stop")
	for _, n := range w.nodes {
		n.fuse, n.failSync = 0, false
		if n.remains != nil {
			n.crash()
		}
		if n.flush != nil { // its write may have failed already
			n.sync()
		}
		n.limitDisk(0)
		if !n.up() || n.config.Quota != 0 {
			n.config.Quota = 0
			n.restart()
		}
		n.finishWork()
	}
	// Nobody can find a host that has moved until it speaks.
	for _, n := range w.nodes {
		for _, to := range w.nodes {
			if n.moved && to != n {
				n.submit([]order{{to: []place{{to, transactionalQueue}}, messages: []message.Message{{Delivery: message.Transactional}}}}, nil, false)
			}
		}
	}
}
