package fuzz_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// FuzzStateful gives a queue manager and its sessions any order of packets, syncs, timers, calls and crashes.
// Whatever its peers say, it must not panic or fail its store, must write only valid packets, must keep each
// message that it reported stored and keep it once, and must start again and give up all that it holds.
func FuzzStateful(f *testing.F) {
	for seed := range byte(24) {
		script := make([]byte, 1500)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(script)
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		h := &statefulHost{
			t: t, script: script[:min(len(script), 4096)], now: time.Unix(1_700_500_000, 0), disk: vfs.NewMem(),
			reported: map[uint32]bool{},
		}
		h.start()
		for _, name := range append([]string{statefulKept}, statefulQueues...) {
			options := queue.Options{Transactional: name == "tx", Journal: name == "tx"}
			if name == "small" {
				options.Quota, options.RetryLimit = 1000, 1
			}
			require.NoError(t, h.engine.CreateQueue(h.now, name, options))
		}
		h.sync()
		for len(h.script) > 0 {
			h.step()
		}
		h.crash()
		h.checkKept()
		h.checkEmpties()
	})
}

// statefulKept takes only the messages whose fate is checked. The script does what it likes with the others.
const statefulKept = "kept"

var statefulQueues = []string{"plain", "tx", "small"}

// statefulHost is the queue manager under test, and the script that decides each choice.
type statefulHost struct {
	t      *testing.T
	script []byte
	now    time.Time

	disk    *vfs.Mem
	store   *store.Store
	engine  *engine.Engine
	flush   *store.Flush
	written bool
	peers   []*statefulPeer
	leases  []*engine.Lease

	era      uint32          // the upper part of the ordinals for statefulKept
	reported map[uint32]bool // the ordinals in statefulKept that a session reported stored
}

func (h *statefulHost) take(n int) []byte {
	taken := h.script[:min(n, len(h.script))]
	h.script = h.script[len(taken):]
	return taken
}

func (h *statefulHost) below(n int) int {
	for _, b := range h.take(1) {
		return int(b) % n
	}
	return 0
}

func statefulPick[T any](h *statefulHost, from ...T) T { return from[h.below(len(from))] }

func (h *statefulHost) generator() *fuzz.Generator {
	return fuzz.NewGenerator(uint64(h.below(256)<<8 | h.below(256)))
}

func (h *statefulHost) start() {
	var err error
	h.store, err = openFuzzedStore(h.t, h.disk)
	require.NoError(h.t, err)
	h.engine, err = engine.Open(h.now, h.store, engine.Config{
		NewGUID: func() wire.GUID { return wire.GUID{0xEE} }, Host: "here", InsecureNacks: true, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(h.t, err)
}

func (h *statefulHost) crash() {
	for _, p := range h.peers {
		p.machine.Close(h.now, nil)
	}
	h.disk = h.disk.Crash(rand.New(rand.NewPCG(uint64(len(h.script)), 0)))
	h.flush, h.peers, h.leases = nil, nil, nil
	h.start()
	h.sync()
}

func (h *statefulHost) advanceFlush() {
	switch {
	case h.flush == nil:
		h.engine.Tick(h.now)
		h.flush, h.written = h.engine.BeginFlush(), false
	case !h.written:
		require.NoError(h.t, h.flush.Write())
		h.written = true
	default:
		h.engine.EndFlush(h.flush, nil)
		h.flush = nil
	}
	require.NoError(h.t, h.store.Err())
}

func (h *statefulHost) sync() {
	for epoch := h.engine.Commit(); h.store.Synced() < epoch; {
		h.advanceFlush()
	}
}

func (h *statefulHost) step() {
	switch op := h.below(64); {
	case op < 36 && len(h.peers) > 0:
		statefulPick(h, h.peers...).speak()
	case op < 38:
		h.connect(h.engine.NewLink(), false)
	case op < 41:
		for _, link := range h.engine.Dials(h.now) {
			h.connect(link, true)
		}
	case op < 46:
		h.advanceFlush()
	case op < 51:
		h.sync()
	case op < 53:
		h.now = h.now.Add(statefulPick(h, time.Second, 2*time.Second, 31*time.Second, 6*time.Minute, -time.Minute))
		if h.below(16) == 0 { // past all that is remembered of senders, so nothing is repeated across it
			h.now, h.era = h.now.Add(100*24*time.Hour), h.era+1
		}
	case op < 57:
		h.send()
	case op < 62:
		h.receive()
	case op < 63:
		h.manage()
	case h.below(2) == 0:
		h.crash()
	}
	for _, p := range slices.Clone(h.peers) {
		p.listen()
	}
}

func (h *statefulHost) connect(link *engine.Link, dialed bool) {
	if len(h.peers) >= 4 {
		link.Close(h.now, errors.New("no route to host"))
		return
	}
	link.Connected(netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(h.below(3))}), 1801), func() {})
	p := newStatefulPeer(h, link, dialed)
	h.peers = append(h.peers, p)
	if h.below(16) != 15 {
		p.shakeHands(dialed)
	}
}

const statefulRemote = `DIRECT=OS:there\private$\q`

func (h *statefulHost) send() {
	m := message.Message{
		Delivery: message.Delivery(h.below(3)), DeadLetter: h.below(2) == 0, TimeToBeReceived: statefulPick(h, 0, 0, time.Second),
	}
	draft, err := h.engine.Draft(statefulRemote, []message.Message{m, m}, "")
	require.NoError(h.t, err)
	_, err = h.engine.Submit(h.now, engine.Submission{Drafts: []*engine.Draft{draft}})
	require.NoError(h.t, err)
}

func (h *statefulHost) receive() {
	name := statefulPick(h, statefulQueues...)
	result, err := h.engine.Read(h.now, name+statefulPick(h, "", "", "", ";side"), queue.Read{Max: 1 + h.below(3)}, true)
	if h.allow(err, queue.ErrNotFound); result.Lease != nil {
		h.leases = append(h.leases, result.Lease)
	}
	if len(h.leases) == 0 {
		return
	}
	switch l := h.leases[0]; h.below(6) {
	case 0:
		return
	case 1:
		l.Release(h.now)
	case 2:
		h.allow(l.Reject(h.now), queue.ErrNotFound)
	case 3:
		h.allow(l.MoveTo(h.now, name+";side"), queue.ErrNotFound, queue.ErrInvalid)
	default:
		h.allow(l.Commit(h.now), queue.ErrNotFound)
	}
	h.leases[0].Release(h.now)
	h.leases = h.leases[1:]
}

func (h *statefulHost) manage() {
	switch name := statefulPick(h, statefulQueues...); h.below(6) {
	case 0:
		h.purge(h.engine.DeleteQueue(name))
	case 1:
		h.allow(h.engine.CreateQueue(h.now, name, queue.Options{Transactional: h.below(2) == 0}), queue.ErrExists)
	case 2:
		h.purge(h.engine.PurgeQueue(name))
	case 3:
		h.purge(h.engine.PurgeOutgoing(statefulRemote))
	default:
		h.allow(h.engine.PauseOutgoing(h.now, statefulRemote, h.below(2) == 0), queue.ErrNotFound)
	}
}

func (h *statefulHost) allow(err error, causes ...error) {
	if !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		require.NoError(h.t, err)
	}
}

func (h *statefulHost) purge(p *engine.Purge, err error) {
	h.allow(err, queue.ErrNotFound)
	for done := err != nil; !done; {
		done, err = p.Step(h.now)
		require.NoError(h.t, err)
	}
}

func (h *statefulHost) checkKept() {
	result, err := h.engine.Read(h.now, statefulKept, queue.Read{Max: queue.MaxRead}, false)
	require.NoError(h.t, err)
	found := map[uint32]bool{}
	var m message.Message
	for _, stored := range result.Messages {
		if require.NoError(h.t, stored.Decode(&m)); m.ID.Source == statefulSource {
			require.False(h.t, found[m.ID.Ordinal], "message %d was queued twice", m.ID.Ordinal)
			found[m.ID.Ordinal] = true
		}
	}
	for ordinal := range h.reported {
		require.True(h.t, found[ordinal], "message %d was reported stored, and is lost", ordinal)
	}
}

// checkEmpties purges everything by the names that the queue manager itself lists.
func (h *statefulHost) checkEmpties() {
	for range 3 { // a purge causes acknowledgments and dead letters
		for _, out := range h.engine.Outgoing() {
			h.purge(h.engine.PurgeOutgoing(out.Destination))
		}
		for _, info := range h.engine.Queues() {
			h.purge(h.engine.PurgeQueue(info.Name))
			if info.JournalMessages > 0 {
				h.purge(h.engine.PurgeQueue(info.Name + ";journal"))
			}
		}
	}
	require.Zero(h.t, h.engine.Stats().Bytes, "%+v", h.engine.Outgoing())
	require.Zero(h.t, h.store.Stats().Entries)
}
