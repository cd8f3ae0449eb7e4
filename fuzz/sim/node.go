package sim

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	tickInterval = 200 * time.Millisecond
	// markerKey is a value of the simulation's own in each commit: the number of the last change in it. After
	// a crash it tells the model exactly which changes survived.
	markerKey = "~simulation"
)

// node is a host with a queue manager, driven as package qm drives one.
type node struct {
	w       *world
	name    string
	address netip.Addr
	moved   bool
	skew    time.Duration // of its wall clock
	window  uint16
	diskLag int
	layout  store.Options
	config  engine.Config
	queues  map[string]queue.Options

	disk     *vfs.Mem
	capacity int64    // or zero
	bare     bool     // it filled while the host was down, so a reserve that was never synced may be gone
	fuse     int      // disk operations until the process dies, or zero
	remains  *vfs.Mem // the disk at the moment when the fuse ran out
	failSync bool     // the next sync fails

	changes   []*change // that are not known to be durable
	numbered  uint64
	confirmed uint64 // the last change that is

	process
}

// process is what a crash takes away.
type process struct {
	store  *store.Store
	engine *engine.Engine

	flush      *store.Flush
	flushMark  uint64
	compacting bool
	written    bool
	writeErr   error
	moreUpkeep bool
	tickAt     time.Time

	dialAt  time.Time
	dialing []*engine.Link

	leases  []*lease
	watches []*engine.Watch
	waiting map[string]<-chan struct{} // readers, by queue
}

// change is something that a program did, which takes effect in the model once it is durable.
type change struct {
	number      uint64
	epoch       uint64 // after whose sync the program is told; zero for at once
	promised    bool   // being told means that it is stored
	told        func()
	apply, undo func()
}

func (w *world) newAddress() netip.Addr {
	w.addresses++
	return netip.AddrFrom4([4]byte{192, 0, 2, w.addresses})
}

func (w *world) newGUID() (id wire.GUID) {
	binary.LittleEndian.PutUint64(id[:], w.rng.Uint64()|1)
	return id
}

func (w *world) newNode(index int) *node {
	n := &node{
		w: w, name: string(rune('a' + index)), address: w.newAddress(), disk: vfs.NewMem(),
		window: pick[uint16](w, 1, 2, 5, 64), diskLag: pick(w, 1, 1, 3, 10),
	}
	segment := pick(w, 4<<10, 8<<10, 16<<10)
	if w.hasLongSession() {
		segment, n.window = 256<<10, 64
	}
	if n.window == 1 {
		w.seen["window of 1"]++
	}
	n.layout = store.Options{
		SegmentSize: segment, BlockSize: 512, CheckpointInterval: segment * pick(w, 1, 4), ResidentPages: pick(w, 2, 64),
		Salt: rand.NewChaCha8([32]byte{byte(w.rng.Uint32())}),
	}
	n.config = engine.Config{NewGUID: w.newGUID, Host: n.name, InsecureNacks: w.oneIn(2), Logger: slog.New(slog.DiscardHandler)}
	if w.trace != nil {
		n.config.Logger = slog.New(slog.NewTextHandler(w.trace, &slog.HandlerOptions{ReplaceAttr: withoutTime})).With("host", n.name)
	}
	return n
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func (n *node) up() bool { return n.engine != nil }

// wall is the time as the engine sees it.
func (n *node) wall() time.Time {
	now := n.w.now.Add(n.skew)
	n.w.model.latest = max(n.w.model.latest, now.Unix())
	return now
}

func (n *node) beforeDisk(op vfs.Op, _ string) error {
	if n.fuse > 0 && op != vfs.OpRead {
		if n.fuse--; n.fuse == 0 {
			n.remains = n.wreck(n.w.oneIn(3))
		}
	}
	if n.failSync && (op == vfs.OpSync || op == vfs.OpSyncDir) {
		n.failSync = false
		return vfs.ErrInjected
	}
	if hook := n.w.sabotage.disk; hook != nil {
		return hook(op)
	}
	return nil
}

func (n *node) wreck(keepsPower bool) *vfs.Mem {
	if keepsPower {
		return n.disk.Kill()
	}
	return n.disk.Crash(n.w.rng)
}

// died ends the process if its fuse has run out, a sync has failed or it has no reserve on a full disk.
// Any other error is a bug.
func (n *node) died(err error, during string) bool {
	if n.bare && errors.Is(err, vfs.ErrNoSpace) {
		during = "a write with no reserve"
	} else if n.remains == nil && !errors.Is(err, vfs.ErrInjected) {
		must(err)
		return false
	}
	n.w.seen["crash during "+during]++
	n.crash()
	return true
}

func (n *node) crash() {
	n.w.logf("%s: crashes", n.name)
	if n.remains == nil {
		n.remains = n.wreck(n.w.oneIn(3))
	}
	n.disk, n.remains, n.fuse = n.remains, nil, 0
	n.disk.SetCapacity(n.capacity)
	n.w.model.crashes++
	for _, e := range n.ends() {
		e.vanish(n.w.oneIn(2))
	}
	n.exit()
}

func (n *node) exit() {
	if n.up() {
		n.w.model.dropped += int(n.engine.Stats().Dropped)
	}
	for _, l := range n.leases {
		l.giveBack()
	}
	n.process = process{}
}

// start recovers the store, and tells the model what survived.
func (n *node) start() {
	n.w.logf("%s: starts", n.name)
	medium, err := store.OpenDir(vfs.Faulty{FS: n.disk, Before: n.beforeDisk}, "data")
	if err == nil {
		n.store, err = store.Open(medium, n.layout)
	}
	if n.died(err, "recovery") {
		return
	}
	var survived uint64
	if value, ok := n.store.Value(markerKey); ok {
		survived = binary.LittleEndian.Uint64(value)
	}
	if survived < n.confirmed {
		fail(nothingLost, "%s had synced change %d, and recovered up to %d", n.name, n.confirmed, survived)
	}
	n.confirm(survived)
	for _, c := range n.changes {
		if c.promised && c.told == nil {
			fail(nothingLost, "%s reported change %d stored, and recovered up to %d", n.name, c.number, survived)
		}
		c.undo()
	}
	n.changes = nil
	if hook := n.w.sabotage.store; hook != nil {
		hook(n.store)
	}
	n.engine, err = engine.Open(n.wall(), n.store, n.config)
	n.waiting = map[string]<-chan struct{}{}
	if !n.died(err, "recovery") {
		n.sync()
	}
}

// stop is a clean shutdown.
func (n *node) stop() {
	n.w.logf("%s: stops", n.name)
	for _, e := range n.ends() {
		e.machine.Close(n.w.now, nil)
	}
	if !n.sync() {
		return
	}
	for _, e := range n.ends() {
		e.answer()
	}
	if n.sync() && !n.died(n.store.Close(), "shutdown") {
		n.exit()
	}
}

// sync makes all that has happened durable, and reports whether the process lived through it.
func (n *node) sync() bool {
	for epoch := n.engine.Commit(); n.up() && n.store.Synced() < epoch; {
		n.advanceFlush()
	}
	return n.up()
}

func (n *node) wantsFlush() bool {
	return n.flush != nil || n.moreUpkeep || n.engine.Dirty() || !n.w.now.Before(n.tickAt)
}

// advanceFlush takes one of the three steps of a commit. Anything may happen between them.
func (n *node) advanceFlush() {
	switch {
	case n.flush == nil:
		moved := n.store.Stats().MovedBytes
		n.moreUpkeep, n.tickAt = n.engine.Tick(n.wall()), n.w.now.Add(tickInterval)
		if n.compacting = n.store.Stats().MovedBytes > moved; n.compacting {
			n.w.seen["compaction"]++
		}
		if n.flushMark = n.numbered; len(n.changes) > 0 && n.engine.Dirty() {
			n.store.Set(markerKey, binary.LittleEndian.AppendUint64(nil, n.flushMark))
		}
		n.flush, n.written = n.engine.BeginFlush(), false
		n.died(n.store.Err(), "a commit")
	case !n.written:
		n.written, n.writeErr = true, n.flush.Write()
		if n.remains != nil && n.compacting {
			n.died(nil, "compaction")
		} else if n.remains != nil {
			n.died(nil, "a commit")
		}
	default:
		n.engine.EndFlush(n.flush, n.writeErr)
		if n.flush = nil; n.writeErr == nil {
			n.w.logf("%s: synced epoch %d", n.name, n.store.Synced())
			n.tell()
			n.confirm(n.flushMark)
			return
		}
		for _, e := range n.ends() { // the sessions get a last word, and must report nothing more as stored
			e.machine.Close(n.w.now, n.writeErr)
			e.answer()
		}
		n.died(n.store.Err(), "a failed sync")
	}
}

// record notes a change that the engine has just accepted.
func (n *node) record(c change) {
	n.numbered++
	c.number = n.numbered
	for _, f := range []*func(){&c.told, &c.apply, &c.undo} {
		if *f == nil {
			*f = func() {}
		}
	}
	n.changes = append(n.changes, &c)
	n.tell()
}

// tell lets the calls return whose epoch is synced.
func (n *node) tell() {
	for _, c := range n.changes {
		if c.told != nil && c.epoch <= n.store.Synced() {
			c.told()
			c.told = nil
		}
	}
}

func (n *node) confirm(through uint64) {
	n.changes = slices.DeleteFunc(n.changes, func(c *change) bool {
		if c.number > through {
			return false
		}
		c.apply()
		n.confirmed = c.number
		return true
	})
}
