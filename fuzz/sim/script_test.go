package sim

import (
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// These scripts are what seeds once came to by chance. Unlike a seed, they outlast changes to the simulation.

func play(t *testing.T, script func(w *world, from, to *node)) {
	t.Helper()
	for seed := range uint64(8) {
		if broken := newWorld(seed).run(func(w *world) { script(w, w.nodes[0], w.nodes[1]) }); broken != nil {
			t.Fatal(broken)
		}
	}
}

// sendInOrder stores transactional messages, and lets nothing else happen.
func (n *node) sendInOrder(to *node, messages ...message.Message) {
	for i := range messages {
		messages[i].Delivery = message.Transactional
	}
	n.submit([]order{{[]place{{to, transactionalQueue}}, messages}}, nil, false)
	n.sync()
}

// withoutFlushing lets all else happen while the host neither syncs nor runs its timers.
func (n *node) withoutFlushing() {
	for _, other := range n.w.nodes {
		other.diskLag = 1
	}
	n.diskLag = math.MaxInt32
	n.w.settle(true)
}

func TestACrashBetweenTwoSequencesWedgesNeither(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		from.sendInOrder(to, message.Message{})
		from.restart()
		from.sendInOrder(to, message.Message{})
		from.withoutFlushing()
		from.crash()
		w.disturbed = true
	})
}

func TestAnOrderAckDoesNotReleaseAnExpiredMessageThatNeverLeft(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		from.sendInOrder(to, message.Message{TimeToReachQueue: time.Second}, message.Message{})
		w.now = w.now.Add(3 * time.Second)
		from.withoutFlushing()
	})
}

func TestASequenceGoesOnceTheOneBeforeItHasExpired(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		from.sendInOrder(to, message.Message{TimeToReachQueue: time.Second})
		from.restart()
		from.sendInOrder(to, message.Message{})
		w.now = w.now.Add(3 * time.Second)
		from.withoutFlushing()
	})
}

func TestAFullDiskDropsNoFinalAck(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		from.sendInOrder(to, slices.Repeat([]message.Message{{DeadLetter: true}}, 150)...)
		w.settle(false)
		to.limitDisk(to.disk.Used())
		w.disturbed = true
		for l := to.lease(transactionalQueue, 1); l != nil && to.commit(l); l = to.lease(transactionalQueue, 1) {
			to.sync()
		}
		to.purge(transactionalQueue, "")
	})
}

func TestAnySessionTellsASendersNewAddress(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		from.sendInOrder(to, message.Message{DeadLetter: true})
		w.settle(false)
		from.restart()
		from.address = w.newAddress()
		from.submit([]order{{[]place{{to, plainQueue}}, []message.Message{{}}}}, nil, false)
		w.settle(false)
		to.restart()
	})
}

func TestTwoSpellingsOfAnAddressShareASequence(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		to.address = netip.MustParseAddr("2001:db8::1")
		for _, host := range []string{"2001:db8::1", "2001:db8:0::01"} {
			draft, err := from.engine.Draft(`DIRECT=TCP:`+host+`\private$\tx`, []message.Message{{Delivery: message.Transactional}}, "")
			require.NoError(t, err)
			_, err = from.engine.Submit(from.wall(), engine.Submission{Drafts: []*engine.Draft{draft}})
			require.NoError(t, err)
		}
		w.settle(false)
		arrived, err := to.engine.Read(to.wall(), transactionalQueue, queue.Read{Max: 2}, true)
		require.NoError(t, err)
		require.Len(t, arrived.Messages, 2)
		require.NoError(t, arrived.Lease.Commit(to.wall()))
		to.purge(transactionalQueue, ";journal")
	})
}

func TestAWindowOfExpiredMessagesHoldsUpNoOther(t *testing.T) {
	play(t, func(w *world, from, to *node) {
		to.window = 1
		from.submit([]order{{[]place{{to, plainQueue}}, []message.Message{{TimeToReachQueue: time.Second}, {}}}}, nil, false)
		from.sync()
		w.now = w.now.Add(3 * time.Second)
		from.withoutFlushing()
	})
}
