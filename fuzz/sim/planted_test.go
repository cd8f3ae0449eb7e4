package sim

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/session"
)

// TestPlantedBugsAreCaught shows that each check can fail, and for the right reason.
func TestPlantedBugsAreCaught(t *testing.T) {
	skipIfShort(t)
	for _, bug := range []struct {
		name   string
		breaks promise
		sabotage
	}{
		{"syncs are dropped", nothingLost, sabotage{disk: drop(vfs.OpSync)}},
		{"spare segments are never removed", spaceReturns, sabotage{disk: drop(vfs.OpRemove)}},
		{"messages are reported stored before their sync", nothingLost, sabotage{endpoint: wrap(func(p session.Endpoint) eager { return eager{p} })}},
		{"a session never reports anything stored", drains, sabotage{endpoint: wrap(func(p session.Endpoint) mute { return mute{p} })}},
		{"a restart loses the incoming sequences", onlyOnce, sabotage{store: forget("s")}},
		{"a restart loses the duplicate history", onlyOnce, sabotage{store: forget("h")}},
		{"a restart loses the last ordinal", freshIDs, sabotage{store: resetOrdinal}},
		{"two transactional messages change places", inOrder, tamper(swapInSequence)},
		{"arrival is not acknowledged", consequences, tamper(each(func(m *session.Message) { m.Properties.Acks &^= 1 }))},
		{"a refused message gets no dead letter", consequences, tamper(each(func(m *session.Message) { m.User.DeadLetter = false }))},
	} {
		t.Run(bug.name, func(t *testing.T) {
			var others []promise
			for seed := uint64(101); seed < 101+defaultSeeds; seed++ {
				w := newWorld(seed)
				w.sabotage = bug.sabotage
				if broken := w.run(improvise); broken != nil && broken.promise == bug.breaks {
					t.Logf("seed %d: %v", seed, broken)
					return
				} else if broken != nil {
					others = append(others, broken.promise)
				}
			}
			require.Failf(t, "the bug was not caught", "wanted %q broken, and got %q", bug.breaks, others)
		})
	}
}

func drop(dropped vfs.Op) func(vfs.Op) error {
	return func(op vfs.Op) error {
		if op == dropped {
			return vfs.ErrDrop
		}
		return nil
	}
}

// forget deletes the engine's values of one kind.
func forget(prefix string) func(*store.Store) {
	return func(s *store.Store) {
		for key := range s.Values(prefix) {
			s.Delete(key)
		}
	}
}

func resetOrdinal(s *store.Store) {
	const key, from, to = "c", 24, 28 // the engine's counters, and the ordinal in them
	if counters, ok := s.Value(key); ok {
		counters = append([]byte(nil), counters...)
		clear(counters[from:to])
		s.Set(key, counters)
	}
}

func wrap[T session.Endpoint](around func(session.Endpoint) T) func(session.Endpoint) session.Endpoint {
	return func(p session.Endpoint) session.Endpoint { return around(p) }
}

type eager struct{ session.Endpoint }

func (eager) Stored() uint64 { return math.MaxUint64 }

type mute struct{ session.Endpoint }

func (mute) Stored() uint64 { return 0 }

// tamperer changes what the engine takes incoming messages to say.
type tamperer struct {
	session.Endpoint
	change func([]session.Message)
}

func (p tamperer) Deliver(now time.Time, batch []session.Message) (int, error) {
	p.change(batch)
	return p.Endpoint.Deliver(now, batch)
}

func tamper(change func([]session.Message)) sabotage {
	return sabotage{endpoint: wrap(func(p session.Endpoint) tamperer { return tamperer{p, change} })}
}

func each(change func(*session.Message)) func([]session.Message) {
	return func(batch []session.Message) {
		for i := range batch {
			change(&batch[i])
		}
	}
}

func swapInSequence(batch []session.Message) {
	if len(batch) < 2 {
		return
	}
	if a, b := &batch[0], &batch[1]; a.HasTransaction && b.HasTransaction && a.Transaction.TxSequenceID == b.Transaction.TxSequenceID {
		a.Raw, b.Raw = b.Raw, a.Raw
	}
}
