package store_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

var seeds = flag.Int("seeds", 1, "how many workloads each crash test runs")

// beforeChanges calls do ahead of every operation that could change the disk.
func beforeChanges(fs vfs.FS, do func(op vfs.Op, path string) error) vfs.FS {
	return vfs.Faulty{FS: fs, Before: func(op vfs.Op, path string) error {
		if op == vfs.OpRead || op == vfs.OpOpen {
			return nil
		}
		return do(op, path)
	}}
}

// crashEverywhere runs a workload and cuts the power, on a copy of the disk,
// before each file operation. Operations that drop selects are not done.
func crashEverywhere(seed int, drop func(vfs.Op, string) bool) (crashes int, stats store.Stats, failure error) {
	mem, w, rng := vfs.NewMem(), newWorkload(seed), seeded(-seed)
	fs := beforeChanges(mem, func(op vfs.Op, path string) error {
		if crashes++; failure == nil {
			if err := surviveCrash(w, mem.Crash(rng), rng); err != nil {
				failure = fmt.Errorf("seed %d, crash %d before %s %s: %w", seed, crashes, op, path, err)
			}
		}
		if drop != nil && drop(op, path) {
			return vfs.ErrDrop
		}
		return nil
	})
	_, first := w.run(fs, 20)
	stats, second := w.run(fs, 100)
	return crashes, stats, errors.Join(failure, first, second)
}

// surviveCrash recovers, goes on working, and recovers from a second crash among that work.
func surviveCrash(w *workload, mem *vfs.Mem, rng *rand.Rand) error {
	next := &workload{rng: rng}
	var again *vfs.Mem
	var promised workload
	countdown := -1
	fs := beforeChanges(mem, func(vfs.Op, string) error {
		if countdown--; countdown == 0 {
			again, promised = mem.Crash(rng), *next
		}
		return nil
	})
	s, got, err := w.recovered(fs)
	if err != nil {
		return err
	}
	next.s, next.now, next.acked, next.flying = s, got.clone(), got, got
	for countdown = 1 + rng.IntN(20); again == nil; {
		if err := next.step(); err != nil {
			return err
		}
	}
	_, _, err = promised.recovered(again)
	return err
}

func TestPowerLossAtEveryOperation(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		crashes, stats, err := crashEverywhere(seed, nil)
		require.NoError(t, err)
		require.Greater(t, stats.Checkpoints, uint64(5))
		require.Positive(t, stats.MovedBytes, "the workload must reach compaction")
		t.Logf("seed %d: %d crashes", seed, crashes)
	}
}

func TestCrashTestNoticesADroppedSync(t *testing.T) {
	t.Parallel()
	for name, drop := range map[string]func(vfs.Op, string) bool{
		"segment":   func(op vfs.Op, path string) bool { return op == vfs.OpSync && strings.HasSuffix(path, ".seg") },
		"head":      func(op vfs.Op, path string) bool { return op == vfs.OpSync && strings.HasSuffix(path, "head") },
		"spare":     func(op vfs.Op, path string) bool { return op == vfs.OpSync && strings.HasSuffix(path, ".spare") },
		"directory": func(op vfs.Op, _ string) bool { return op == vfs.OpSyncDir },
	} {
		_, _, err := crashEverywhere(0, drop)
		require.ErrorContains(t, err, "crash", name)
	}
}

// After kill -9 the next process sees bytes that are not yet on disk. It must
// survive a power loss at each step of recovery, and keep whatever it served.
func TestPowerLossDuringAndAfterRecovery(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		mem, w, rng := vfs.NewMem(), newWorkload(seed), seeded(-seed)
		_, err := w.run(beforeChanges(mem, func(vfs.Op, string) error {
			killed := mem.Kill()
			_, served, err := w.recovered(beforeChanges(killed, func(op vfs.Op, path string) error {
				_, _, err := w.recovered(killed.Crash(rng))
				require.NoError(t, err, "seed %d, before %s %s", seed, op, path)
				return nil
			}))
			require.NoError(t, err)
			requireState(t, served, open(t, killed.Crash(rng), tiny()))
			return nil
		}), 30)
		require.NoError(t, err)
	}
}

func TestFailureOfEveryOperation(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		for n, reached := 1, true; reached; n++ {
			mem, w := vfs.NewMem(), newWorkload(seed)
			failing, count := vfs.FailNth(mem, n), 0
			_, err := w.run(vfs.Faulty{FS: failing, Before: func(vfs.Op, string) error { count++; return nil }}, 30)
			if reached = count >= n; err != nil {
				require.ErrorIs(t, err, vfs.ErrInjected)
			}
			for _, after := range []*vfs.Mem{mem.Crash(seeded(n)), mem} {
				_, _, err = w.recovered(after)
				require.NoError(t, err, "seed %d, operation %d", seed, n)
			}
		}
	}
}

func TestNothingIsWrittenAfterAFailedSync(t *testing.T) {
	broken, changes := false, 0
	s := open(t, beforeChanges(vfs.NewMem(), func(op vfs.Op, _ string) error {
		if changes++; broken && op == vfs.OpSync {
			broken = false
			return vfs.ErrInjected
		}
		return nil
	}), small())
	s.List(1).Append(store.Entry{}, nil, []byte("kept"))
	commit(t, s)
	synced := s.Synced()

	broken = true
	s.List(1).Append(store.Entry{}, nil, []byte("in doubt"))
	require.ErrorIs(t, tryFlush(s), vfs.ErrInjected)
	changes = 0
	s.List(1).Append(store.Entry{}, nil, []byte("refused"))
	s.Set("key", nil)
	require.False(t, s.Room(1))
	require.False(t, s.Maintain(true))
	require.Nil(t, s.BeginFlush())
	require.Equal(t, synced, s.Synced())
	require.Equal(t, uint64(1), s.SyncedID())
	require.ErrorIs(t, s.Close(), vfs.ErrInjected)
	require.Zero(t, changes)
}

// A discarded commit's later frames stay in files that may be recycled under the same numbers.
func TestFramesOfADiscardedCommitNeverReturn(t *testing.T) {
	interrupted := func(mem *vfs.Mem, fill byte, frames int) *vfs.Mem {
		writes := 0
		s := open(t, beforeChanges(mem, func(op vfs.Op, path string) error {
			if op == vfs.OpWrite && strings.HasSuffix(path, ".seg") {
				if writes++; writes > frames {
					return vfs.ErrInjected
				}
			}
			return nil
		}), tiny())
		require.Zero(t, s.List(0).Len())
		s.List(0).Append(store.Entry{}, nil, []byte(strings.Repeat(string(fill), 20_000)))
		require.ErrorIs(t, tryFlush(s), vfs.ErrInjected)
		return mem.Kill()
	}
	for frames := range 4 {
		mem := interrupted(interrupted(vfs.NewMem(), 'a', 4), 'b', frames)
		require.Zero(t, open(t, mem, tiny()).List(0).Len())
	}
}
