// Package sim runs two or three real queue managers on a simulated network, disk and clock. One goroutine
// takes every step, and a seed decides them all, so each run can be repeated exactly.
//
// Programs send and receive while faults strike. Then the faults stop, and a model checks that:
//
//   - no message reported stored is lost, and no committed receive comes back;
//   - transactional messages arrive once and in order, and no other message arrives twice;
//   - each acknowledgment, journal copy and dead letter that was asked for appears, once;
//   - no message id is used twice;
//   - all queues drain, and the disk space returns.
//
// To run more seeds than go test does, or to watch one:
//
//	go test ./fuzz/sim -run TestSeeds -v -timeout 0 -sim.seeds 100000
//	go test ./fuzz/sim -run TestSeeds -v -sim.first 42 -sim.seeds 1 -sim.trace
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/session"
)

// promise is what a run can find broken.
type promise string

const (
	nothingLost  promise = "nothing is lost"
	onlyOnce     promise = "nothing arrives twice"
	inOrder      promise = "transactional messages keep their order"
	allOrNone    promise = "only what was committed is seen"
	consequences promise = "acknowledgments, journals and dead letters are as asked"
	freshIDs     promise = "ids are not reused"
	drains       promise = "all queues drain"
	spaceReturns promise = "the disk space returns"
	keepsWorking promise = "the queue manager keeps working"
)

// violation is a broken promise.
type violation struct {
	promise promise
	detail  string
}

func (v *violation) Error() string { return fmt.Sprintf("broken: %s: %s", v.promise, v.detail) }

// fail ends the run.
func fail(broken promise, format string, args ...any) {
	panic(&violation{broken, fmt.Sprintf(format, args...)})
}

func must(err error) {
	if err != nil {
		fail(keepsWorking, "%v", err)
	}
}

// sabotage plants bugs from outside the product. Each field may be nil.
type sabotage struct {
	disk     func(vfs.Op) error                      // runs before each disk operation
	store    func(*store.Store)                      // runs between recovery and the engine's start
	endpoint func(session.Endpoint) session.Endpoint // stands between a session and the engine
}

// world is one run.
type world struct {
	seed     uint64
	rng      *rand.Rand
	sabotage sabotage
	trace    io.Writer      // or nil
	seen     map[string]int // how often each fault and outcome came up

	now       time.Time // never jumps, as the monotonic clock of session timers does not
	nodes     []*node
	ends      []*end
	addresses byte // handed out so far
	model     model

	faults     []fault // those that this seed allows
	faultEvery int     // steps, on average
	disturbed  bool    // a fault has struck, so progress may need a timer
	steps      []func()
}

var beginning = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func newWorld(seed uint64) *world {
	w := &world{seed: seed, rng: rand.New(rand.NewPCG(seed, 1801)), seen: map[string]int{}, now: beginning} //nolint:gosec // It must repeat.
	w.model.init()
	return w
}

// run sets the hosts up, plays a script, stops the faults and checks the promises.
func (w *world) run(script func(*world)) (broken *violation) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *violation:
			broken = cause
		default:
			broken = &violation{keepsWorking, fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())}
		}
	}()
	for i := range 2 + w.rng.IntN(2) {
		w.nodes = append(w.nodes, w.newNode(i))
	}
	for _, n := range w.nodes {
		n.install()
	}
	script(w)
	w.heal()
	w.drain()
	for _, n := range w.nodes {
		w.model.dropped += int(n.engine.Stats().Dropped)
	}
	w.model.audit(w.seen)
	w.checkSpace()
	return nil
}

// improvise is the script of random work and random faults.
func improvise(w *world) {
	if w.hasLongSession() {
		w.nearlyExhaustSession()
	}
	w.chooseFaults()
	workEvery := pick(w, 4, 8, 16)
	for range 300 + w.rng.IntN(900) {
		w.step(workEvery)
	}
}

func pick[T any](w *world, from ...T) T { return from[w.rng.IntN(len(from))] }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Sub(beginning).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) step(workEvery int) {
	w.now = w.now.Add(w.upTo(10 * time.Millisecond))
	n := pick(w, w.nodes...)
	switch {
	case len(w.faults) > 0 && w.oneIn(w.faultEvery):
		f := pick(w, w.faults...)
		w.logf("%s: FAULT %s", n.name, f.name)
		w.disturbed = true
		w.seen[f.name]++
		f.strike(w, n)
	case !n.up() && w.oneIn(8):
		n.start()
	case n.up() && w.oneIn(workEvery):
		n.work()
	case w.oneIn(100):
		w.now = w.now.Add(w.upTo(pick(w, time.Second, 3*time.Second, 10*time.Second)))
	default:
		if steps := w.possibleSteps(true); len(steps) > 0 {
			pick(w, steps...)()
		}
	}
}

// possibleSteps lists what the goroutines of real queue managers could do next.
func (w *world) possibleSteps(lagging bool) []func() {
	w.steps = w.steps[:0]
	for _, n := range w.nodes {
		if !n.up() {
			continue
		}
		if n.wantsFlush() && (!lagging || w.oneIn(n.diskLag)) {
			w.steps = append(w.steps, n.advanceFlush)
		}
		if n.wantsDial() {
			w.steps = append(w.steps, n.advanceDial)
		}
	}
	for _, e := range w.ends {
		if e.canRead() {
			w.steps = append(w.steps, e.read)
		}
		if e.woken || e.timerDue() {
			w.steps = append(w.steps, e.answer)
		}
	}
	return w.steps
}

// settle takes steps until none is possible without time passing, or all that are left are of lagging disks.
func (w *world) settle(lagging bool) {
	const endless = 1_000_000
	for range endless {
		steps := w.possibleSteps(lagging)
		if len(steps) == 0 {
			return
		}
		pick(w, steps...)()
	}
	fail(drains, "the queue managers are still busy after %d steps in which no time passed", endless)
}

// drain receives everything. After faults that may take the timeouts of several dead sessions in a row.
// Without any, it must not take even the resend timer.
func (w *world) drain() {
	patience := 20 * time.Second
	if w.disturbed {
		patience = 15 * time.Minute
	}
	for began := w.now; ; {
		w.settle(false)
		received, left := false, ""
		for _, n := range w.nodes {
			received = n.receiveAll() || received
			if n.engine.Stats().Bytes > 0 {
				left += n.name + " "
			}
		}
		if slices.ContainsFunc(w.ends, func(e *end) bool { return len(e.inbound) > 0 }) {
			left += "the network"
		}
		waited := w.now.Sub(began)
		switch {
		case received:
		case left == "":
			return
		case waited > patience:
			for _, n := range w.nodes {
				for _, out := range n.engine.Outgoing() {
					if out.Messages+out.Unread > 0 {
						left += fmt.Sprintf("\n%s: %+v", n.name, out)
					}
				}
			}
			fail(drains, "after %v messages are left on %s", waited, left)
		default:
			w.now = w.now.Add(min(tickInterval+waited/2, 20*time.Second))
		}
	}
}

func (w *world) checkSpace() {
	for range 6 {
		w.now = w.now.Add(time.Second)
		w.settle(false)
	}
	for _, n := range w.nodes {
		// An empty store keeps its reserve, the segment that it writes to, its values and its head.
		limit := int64(8*n.layout.SegmentSize + 40<<10)
		if stats := n.store.Stats(); stats.Entries > 0 || n.disk.Used() > limit {
			fail(spaceReturns, "%s takes %d bytes, and an empty store at most %d: %+v", n.name, n.disk.Used(), limit, stats)
		}
	}
}
