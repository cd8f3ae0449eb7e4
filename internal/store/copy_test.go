package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

func TestSnapshotIsConsistentWhileWorkGoesOn(t *testing.T) {
	mem, w := vfs.NewMem(), newWorkload(7)
	var snap *store.Snapshot
	var want state
	countdown := 0
	w.s = open(t, beforeChanges(mem, func(op vfs.Op, _ string) error {
		if op == vfs.OpSync { // The snapshot is taken in the middle of a flush.
			if countdown--; countdown == 0 {
				snap, want = w.s.Snapshot(), w.acked
			}
		}
		return nil
	}), tiny())
	for range 15 {
		for snap, countdown = nil, 1+w.rng.IntN(30); snap == nil; {
			require.NoError(t, w.step())
		}
		for range 20 {
			require.NoError(t, w.step())
		}
		backup := vfs.NewMem()
		require.NoError(t, snap.WriteTo(medium(t, backup)))
		snap.Release()
		restored := open(t, backup.Crash(w.rng), tiny())
		requireState(t, want, restored)
		require.True(t, restored.Restored())
	}
	require.False(t, w.s.Restored())
	settle(t, w.s)
	require.Less(t, int64(w.s.Stats().Segments)*4096, 3*w.s.Stats().LiveBytes, "released segments are recycled")
}

func TestRestoredLastsUntilItsClearingIsCommitted(t *testing.T) {
	original, _ := worked(t, 8)
	s := open(t, original, tiny())
	for range 2 { // The second backup is of a store whose log has a clearing.
		backup := vfs.NewMem()
		require.NoError(t, s.Snapshot().WriteTo(medium(t, backup)))
		backup = backup.Kill()
		s = open(t, backup, tiny())
		s.ClearRestored()
		require.True(t, open(t, backup.Kill(), tiny()).Restored())
		commit(t, s)
		require.False(t, open(t, backup.Kill(), tiny()).Restored())
	}
}

func TestCopyMovesAStoreAsItIs(t *testing.T) {
	original, want := worked(t, 9)
	target := vfs.NewMem()
	from, to := medium(t, original), medium(t, target)
	require.NoError(t, store.Copy(from, to))
	require.ErrorIs(t, store.Copy(from, to), store.ErrNotEmpty)
	require.ErrorIs(t, store.Copy(medium(t, vfs.NewMem()), medium(t, vfs.NewMem())), store.ErrNoStore)
	s := open(t, target.Kill(), tiny())
	requireState(t, want, s)
	require.False(t, s.Restored())
	require.True(t, s.Clean())
}

func TestInterruptedCopyIsNeverAPartialStore(t *testing.T) {
	original, want := worked(t, 10)
	for _, tool := range []func(from, to store.Medium) error{
		store.Copy,
		func(from, to store.Medium) error { _, err := store.Salvage(from, to); return err },
	} {
		target, rng, whole := vfs.NewMem(), seeded(0), 0
		require.NoError(t, tool(medium(t, original.Kill()), medium(t, beforeChanges(target, func(vfs.Op, string) error {
			if s, err := tryOpen(target.Crash(rng), tiny()); err == nil && s.LastID() > 0 {
				requireState(t, want, s)
				whole++
			}
			return nil
		}))))
		require.Positive(t, whole)
	}
}

func TestSalvageOfACrashedStoreIsExact(t *testing.T) {
	t.Parallel()
	mem, w, rng := vfs.NewMem(), newWorkload(11), seeded(0)
	var err error
	started := false
	w.s = open(t, beforeChanges(mem, func(op vfs.Op, _ string) error {
		if started && op == vfs.OpSync {
			got, report := salvage(t, mem.Crash(rng))
			require.Empty(t, report.Problems)
			require.True(t, got.equal(w.acked) || got.equal(w.flying))
		}
		return nil
	}), tiny())
	started = true
	for i := 0; i < 60 && err == nil; i++ {
		err = w.step()
	}
	require.NoError(t, err)
}
