package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

func init() {
	addWide(
		scenario{name: "lines", title: "send, from lines", n: 50_000, run: sendLines},
		scenario{name: "json", title: "receive as JSON", n: 50_000, run: receiveJSON},
		scenario{name: "priorities", title: "send at 8 priorities, then receive", n: 48_000, run: priorities},
		scenario{name: "acks", title: "two acknowledgments for every message", n: 30_000, run: acknowledgments},
		scenario{name: "journal", title: "journaling", n: 50_000, options: queue.Options{Journal: true}, run: journaling},
		scenario{name: "expiry", title: "expiry", n: 100_000, run: expiry},
		scenario{name: "lookup", title: "200 lookups by lookup id", n: 50_000, run: lookups},
		scenario{name: "search", title: "finding the last by correlation id", n: 50_000, run: search},
		scenario{name: "purge", title: "purge", n: 50_000, run: purge},
		scenario{name: "compaction", title: "compaction under load", n: 50_000, run: compaction},
		scenario{name: "4mb", title: "4 MB bodies", n: 20, run: largeBodies})
}

func sendLines(c *scene) (float64, error) {
	return plan{work: do(c.sends("q", c.n, c.plain)), check: do(c.holds("q", c.n))}.time()
}

func receiveJSON(c *scene) (float64, error) {
	return plan{
		prepare: do(c.sends("q", c.n, c.plain)),
		work:    do(func() error { return c.receive(c.ctx, "q", c.n, true) }),
		check:   do(c.holds("q", 0)),
	}.time()
}

func priorities(c *scene) (float64, error) {
	const levels = packet.MaxPriority + 1
	p, m, each := plan{check: do(c.holds("q", 0))}, c.plain, max(1, c.n/levels)
	for level := range levels {
		m.Priority = message.PriorityOf(level)
		p.work = append(p.work, c.sends("q", each, m))
	}
	p.work = append(p.work, c.receives("q", each*levels))
	return p.time()
}

func acknowledgments(c *scene) (float64, error) {
	m := c.plain
	m.Ack, m.AdminQueue = packet.AckFullReachQueue|packet.AckFullReceive, "admin"
	return plan{
		prepare: do(c.creates("admin")),
		work:    do(c.flows(c.n, m), c.receives("admin", 2*c.n)),
		check:   do(c.holds("q", 0), c.holds("admin", 0)),
	}.time()
}

func journaling(c *scene) (float64, error) {
	return plan{work: do(c.flows(c.n, c.plain)), check: do(c.holds("q", 0), c.holds("q;journal", c.n))}.time()
}

// expiry lets all messages run out while the queue manager is closed, so that the time is work and not waiting.
func expiry(c *scene) (float64, error) {
	const slowestSend, longestStall = 100_000, 5 // messages a second, and seconds
	var open func() error
	m := message.Message{Body: load.Body(100), TimeToBeReceived: time.Duration(longestStall+c.n/slowestSend) * time.Second}
	return plan{
		prepare: do(c.sends("q", c.n, m), c.holds("q", c.n), func() (err error) {
			open, err = c.closeUntil(time.Now().Add(m.TimeToBeReceived + time.Second))
			return err
		}),
		work: do(func() error { return open() }, func() error {
			return c.until(func() (bool, error) {
				left, err := c.depth("q")
				return left == 0, err
			})
		}),
	}.time()
}

func lookups(c *scene) (float64, error) {
	var first message.Message
	p := plan{prepare: do(c.sends("q", c.n, c.plain), func() (err error) {
		first, err = c.peek("q", queue.Read{})
		return err
	})}
	for range max(3, c.count(200)) {
		p.work = append(p.work, func() error {
			id := first.LookupID + rand.Uint64N(uint64(c.n))
			m, err := c.peek("q", queue.Read{Seek: queue.At, LookupID: id})
			if err == nil && m.LookupID != id {
				err = fmt.Errorf("asked for lookup id %d, and got %d", id, m.LookupID)
			}
			return err
		})
	}
	return p.time()
}

func search(c *scene) (float64, error) {
	last := c.plain
	last.CorrelationID = packet.MessageID{Source: wire.NewGUID(), Ordinal: 1}
	return plan{
		prepare: do(c.sends("q", c.n, c.plain), c.sends("q", 1, last)),
		work: do(func() error {
			m, err := c.peek("q", queue.Read{CorrelationID: last.CorrelationID})
			if err == nil && m.CorrelationID != last.CorrelationID {
				err = fmt.Errorf("found the wrong message, %s", m.ID)
			}
			return err
		}),
	}.time()
}

func purge(c *scene) (float64, error) {
	return plan{
		prepare: do(c.sends("q", c.n, c.plain)),
		work:    do(func() error { return c.purge("q") }),
		check:   do(c.holds("q", 0)),
	}.time()
}

// compaction leaves a few messages that stay in every segment of a flowing log, so that none empties by itself.
func compaction(c *scene) (float64, error) {
	const round, kept = 10_000, 200
	p := plan{prepare: do(c.creates("kept"))}
	for left := c.n; left > 0; left -= round {
		p.work = append(p.work, c.sends("kept", kept, c.plain), c.flows(min(left, round), c.plain))
	}
	p.check = do(c.holds("q", 0), c.holds("kept", kept*len(p.work)/2))
	return p.time()
}

func largeBodies(c *scene) (float64, error) {
	return plan{work: do(c.flows(c.n, message.Message{Body: load.Body(4_000_000)})), check: do(c.holds("q", 0))}.time()
}
