package store_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/store/storetest"
	"github.com/msmq/msmq/internal/vfs"
)

func TestDirectoryIsAMedium(t *testing.T) {
	t.Parallel()
	for name, fs := range map[string]vfs.FS{"OS": vfs.OS, "Mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Opener {
				path := t.TempDir()
				return func() (store.Medium, error) { return store.OpenDir(fs, path) }
			})
		})
	}
}

func openOnDisk(t testing.TB, path string, o store.Options) *store.Store {
	m, err := store.OpenDir(vfs.OS, path)
	require.NoError(t, err)
	s, err := store.Open(m, o)
	require.NoError(t, err)
	return s
}

func TestDirectoryIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	path := t.TempDir()
	require.NoError(t, os.Chmod(path, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(path, "token"), nil, 0o600))
	s := openOnDisk(t, path, small())
	s.Set("key", nil)
	require.NoError(t, s.Close())
	require.FileExists(t, filepath.Join(path, "token"))
	files, err := filepath.Glob(filepath.Join(path, "*"))
	require.NoError(t, err)
	for _, file := range append(files, path) {
		info, err := os.Stat(file)
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, file)
	}
}

var writeSample = flag.Bool("write-sample", false, "write the sample store of the current format version")

// sample is the content of testdata/v*. It must never change.
func sample(s *store.Store, from, to uint64) {
	for id := from; id <= to; id++ {
		s.List(store.ListID(id%2)).Append(store.Entry{Key: 10 * id, Deadline: uint32(id), Class: 3, Flags: 4},
			fmt.Append(nil, "note ", id), fmt.Appendf(nil, "%0*d", int(id*5), id))
		s.List(store.ListID(id%2)).SetRetries(id, uint8(id))
		s.Set(fmt.Sprint("key/", id), fmt.Append(nil, id))
		if id%3 != 0 {
			s.List(store.ListID(id % 2)).Remove(id)
			s.Delete(fmt.Sprint("key/", id))
		}
	}
}

func TestSampleOfEachFormatVersionOpens(t *testing.T) {
	if *writeSample {
		path := fmt.Sprint("testdata/v", store.FormatVersion)
		s := openOnDisk(t, path, tiny())
		sample(s, 1, 50)
		settle(t, s)
		sample(s, 51, 60)
		require.NoError(t, s.Close())
		spares, _ := filepath.Glob(path + "/*.spare")
		for _, file := range append(spares, path+"/lock") {
			require.NoError(t, os.Remove(file))
		}
	}
	fresh := open(t, vfs.NewMem(), tiny())
	sample(fresh, 1, 60)
	want, err := dump(fresh)
	require.NoError(t, err)
	require.Len(t, want.Values, 20)
	for version := 1; version <= store.FormatVersion; version++ {
		path := t.TempDir()
		require.NoError(t, os.CopyFS(path, os.DirFS(fmt.Sprint("testdata/v", version))))
		s := openOnDisk(t, path, store.Options{})
		requireState(t, want, s)
		require.NoError(t, s.Close())
	}
}

func TestBadSizesAreRefused(t *testing.T) {
	for _, o := range []store.Options{{SegmentSize: 50_000}, {SegmentSize: 4096}, {SegmentSize: -1}, {BlockSize: 100}} {
		_, err := tryOpen(vfs.NewMem(), o)
		require.ErrorContains(t, err, "powers of two")
	}
}

func TestEpochs(t *testing.T) {
	s := open(t, vfs.NewMem(), small())
	require.True(t, s.Clean())
	require.Nil(t, s.BeginFlush())
	id, epoch := s.List(0).Append(store.Entry{}, nil, make([]byte, 100)), s.Epoch()
	require.Greater(t, s.Pending(), 100)
	f := s.BeginFlush()
	s.List(0).Remove(id)
	require.Nil(t, s.BeginFlush(), "one flush at a time")
	require.Less(t, s.Synced(), epoch)
	require.Zero(t, s.SyncedID())
	s.EndFlush(f, f.Write())
	require.Equal(t, epoch, s.Synced())
	require.Equal(t, id, s.SyncedID())
	require.True(t, s.Dirty())
	commit(t, s)
	require.Zero(t, s.Pending())
	require.False(t, s.Dirty())
}

func TestValuesByPrefix(t *testing.T) {
	mem := vfs.NewMem()
	s := open(t, mem, small())
	var want []string
	for _, i := range seeded(0).Perm(6000) {
		key := fmt.Sprintf("%c/%d", 'a'+i%3, i)
		if s.Set(key, []byte(key)); i%3 == 1 {
			want = append(want, key)
		}
	}
	require.NoError(t, s.Close())
	s = open(t, mem, small())
	var got []string
	for key, value := range s.Values("b/") {
		require.Equal(t, key, string(value))
		got = append(got, key)
		s.Delete(key)
	}
	require.Equal(t, slices.Sorted(slices.Values(want)), got)
	require.Len(t, maps.Collect(s.Values("")), 4000)
	_, found := s.Value("b/1")
	require.False(t, found)
	value, _ := s.Value("c/2")
	require.Equal(t, "c/2", string(value))
}

func TestWhatReadReturnsCanBeAppended(t *testing.T) {
	s, w := open(t, vfs.NewMem(), tiny()), newWorkload(0)
	for range 200 {
		want := w.bytes(w.rng.IntN(6000))
		s.List(0).Append(store.Entry{}, want[:len(want)/30], want)
		commit(t, s)
		for e := range s.List(0).From(0) {
			note, body, err := s.Read(e)
			require.NoError(t, err)
			s.List(0).Remove(e.ID)
			copied, _ := s.List(1).Get(s.List(1).Append(e, note, body))
			note, body, err = s.Read(copied)
			require.NoError(t, err)
			require.Equal(t, want[:len(want)/30], note)
			require.Equal(t, want, body)
		}
	}
}

func TestSameSeedSameOperations(t *testing.T) {
	trace := func() (ops []string) {
		_, err := newWorkload(1).run(vfs.Faulty{FS: vfs.NewMem(), Before: func(op vfs.Op, path string) error {
			ops = append(ops, string(op)+path)
			return nil
		}}, 100)
		require.NoError(t, err)
		return ops
	}
	require.Equal(t, trace(), trace())
}

// Under the race detector this checks what Flush.Write and WriteTo share with the lock's holder.
func TestFlushAndBackupRunWithoutTheLock(t *testing.T) {
	w := newWorkload(2)
	w.s = open(t, vfs.NewMem(), tiny())
	for range 100 {
		w.s.Maintain(false)
		f, snap, target := w.s.BeginFlush(), w.s.Snapshot(), medium(t, vfs.NewMem())
		var outside sync.WaitGroup
		var flushErr, backupErr error
		outside.Go(func() { backupErr = snap.WriteTo(target) })
		if f != nil {
			outside.Go(func() { flushErr = f.Write() })
		}
		for range 10 {
			w.s.Room(10_000)
			w.change()
		}
		requireState(t, w.now, w.s)
		outside.Wait()
		if snap.Release(); f != nil {
			w.s.EndFlush(f, flushErr)
		}
		require.NoError(t, backupErr)
	}
}

func TestBacklogStaysOnDisk(t *testing.T) {
	const entries = 100_000
	mem, reads := vfs.NewMem(), 0
	o := store.Options{SegmentSize: 1 << 20, ResidentPages: 8}
	s := open(t, mem, o)
	for i := range entries {
		if s.List(store.ListID(i%4)).Append(store.Entry{Deadline: 100}, nil, make([]byte, 50))%1000 == 0 {
			commit(t, s)
			require.Less(t, s.Stats().ResidentPages, 40)
		}
	}
	require.NoError(t, s.Close())

	s = open(t, vfs.Faulty{FS: mem, Before: func(op vfs.Op, _ string) error {
		if op == vfs.OpRead {
			reads++
		}
		return nil
	}}, o)
	require.Empty(t, s.Due(nil, 100, 10))
	require.Less(t, reads, 20, "opening reads the checkpoint and a short tail")
	drained := 0
	for i := 0; drained < entries; i++ {
		l := s.List(store.ListID(i % 4))
		for _, e := range l.Take(nil, math.MaxUint64, 100, math.MaxInt) {
			_, _, err := s.Read(e)
			require.NoError(t, err)
			l.Remove(e.ID)
			drained++
		}
	}
	require.Less(t, reads, entries/100, "interleaved lists share large reads")
	require.Less(t, s.Pending(), 2*entries, "a removal takes about a byte")
}

func TestNoAllocationPerEntry(t *testing.T) {
	s := open(t, vfs.NewMem(), store.Options{})
	l, body := s.List(1), make([]byte, 100)
	var batch []store.Entry
	for _, count := range []int{1, 1000} {
		require.Zero(t, testing.AllocsPerRun(20, func() { batch = cycle(t, s, l, batch, body, count) }))
	}
}
