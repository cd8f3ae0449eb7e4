package store_test

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

var backlog = flag.Int("backlog", 1_000_000, "entries in the backlog benchmark")

// cycle appends count entries, then takes, reads and removes as many.
func cycle(t testing.TB, s *store.Store, l *store.List, batch []store.Entry, body []byte, count int) []store.Entry {
	for range count {
		if !s.Room(len(body)) {
			t.Fatal("no room")
		}
		l.Append(store.Entry{}, nil, body)
	}
	return drain(t, s, l, batch, count)
}

func drain(t testing.TB, s *store.Store, l *store.List, batch []store.Entry, count int) []store.Entry {
	batch = l.Take(batch[:0], math.MaxUint64, count, math.MaxInt)
	for _, e := range batch {
		if _, _, err := s.Read(e); err != nil || !l.Remove(e.ID) {
			t.Fatal("lost an entry", err)
		}
	}
	return batch
}

func preload(b *testing.B, s *store.Store, entries, lists, size int) {
	body := make([]byte, size)
	for i := range entries {
		if s.List(store.ListID(i%lists)).Append(store.Entry{}, nil, body); s.Pending() > 4<<20 {
			commit(b, s)
		}
	}
	commit(b, s)
}

// One operation is an append, take, read and removal of 1 KiB, with its share of a sync.
func BenchmarkCycle(b *testing.B) {
	for _, count := range []int{1, 64, 1024} {
		b.Run(fmt.Sprint("batch=", count), func(b *testing.B) {
			s := openOnDisk(b, b.TempDir(), store.Options{})
			l, body := s.List(1), make([]byte, 1024)
			var batch []store.Entry
			b.ReportAllocs()
			b.ResetTimer()
			for done := 0; done < b.N; done += count {
				batch = cycle(b, s, l, batch, body, count)
				commit(b, s)
			}
			b.StopTimer()
			require.NoError(b, s.Close())
		})
	}
}

// One operation takes, reads and removes 1 KiB that an earlier run stored.
func BenchmarkDrainCold(b *testing.B) {
	for _, lists := range []int{1, 16, 1000} {
		b.Run(fmt.Sprint("lists=", lists), func(b *testing.B) {
			path := b.TempDir()
			s := openOnDisk(b, path, store.Options{})
			preload(b, s, b.N, lists, 1024)
			require.NoError(b, s.Close())
			s = openOnDisk(b, path, store.Options{})
			var batch []store.Entry
			b.ResetTimer()
			for i, done := 0, 0; done < b.N; i++ {
				batch = drain(b, s, s.List(store.ListID(i%lists)), batch, 16)
				if done += len(batch); i%64 == 0 {
					commit(b, s)
				}
			}
			b.StopTimer()
			require.NoError(b, s.Close())
		})
	}
}

// One operation opens a store with a deep backlog, commits one entry and closes it.
func BenchmarkOpenWithBacklog(b *testing.B) {
	path := b.TempDir()
	m, err := store.OpenDir(vfs.OS, path)
	require.NoError(b, err)
	s, err := store.Open(m, store.Options{})
	require.NoError(b, err)
	preload(b, s, *backlog, 1, 100)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	runtime.KeepAlive(s)

	require.NoError(b, m.Close()) // As kill -9 would leave it.
	start := time.Now()
	s = openOnDisk(b, path, store.Options{})
	recovery := time.Since(start)
	require.Equal(b, *backlog, s.List(0).Len())
	require.NoError(b, s.Close())

	for b.Loop() {
		s := openOnDisk(b, path, store.Options{})
		preload(b, s, 1, 1, 100)
		require.NoError(b, s.Close())
	}
	b.ReportMetric(float64(memory.HeapAlloc)/float64(*backlog), "heap-B/entry")
	b.ReportMetric(float64(recovery.Milliseconds()), "recovery-ms")
}
