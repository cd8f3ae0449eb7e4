package store_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

// fill appends to four lists in turn until the store has no room.
func fill(t *testing.T, s *store.Store, size int) (ids []uint64) {
	for body := make([]byte, size); s.Room(size); {
		ids = append(ids, s.List(store.ListID((s.LastID()+1)%4)).Append(store.Entry{}, nil, body))
		if len(ids)%50 == 0 {
			commit(t, s)
		}
	}
	commit(t, s)
	return ids
}

func remove(t *testing.T, s *store.Store, id uint64) {
	require.True(t, s.List(store.ListID(id%4)).Remove(id))
}

func TestFullDiskDrainsAndRecovers(t *testing.T) {
	t.Parallel()
	for _, size := range []int{200, 3000, 50_000} {
		for _, order := range []string{"oldest first", "shuffled"} {
			t.Run(fmt.Sprint(size, " bytes ", order), func(t *testing.T) {
				mem := vfs.NewMem()
				mem.SetCapacity(1 << 20)
				s := open(t, mem, small())
				ids := fill(t, s, size)
				require.Greater(t, len(ids)*(size+200), 600<<10, "most of the disk is usable")
				if order == "shuffled" {
					seeded(size).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
				}
				for i, id := range ids { // A commit each, which costs far more than it frees.
					if order == "oldest first" {
						require.True(t, s.Reserve(200), "removal %d may leave an acknowledgment", i)
					}
					remove(t, s, id)
					s.Set("progress", fmt.Append(nil, i))
					if commit(t, s); i == len(ids)/3 {
						mem = mem.Crash(seeded(i))
						s = open(t, mem, small())
					}
				}
				settle(t, s)
				require.InDelta(t, len(ids), len(fill(t, s, size)), float64(len(ids)/10+1))
			})
		}
	}
}

// Senders take every byte that receivers free, so the disk stays full.
func TestDiskThatStaysFull(t *testing.T) {
	t.Parallel()
	for seed := range 3 * *seeds {
		mem, rng := vfs.NewMem(), seeded(seed)
		mem.SetCapacity(1 << 20)
		s := open(t, mem, small())
		size := []int{40, 700, 5000}[seed%3]
		ids := fill(t, s, size)
		initial := len(ids)
		for range 3000 {
			for range min(1+rng.IntN(3), len(ids)) {
				i := rng.IntN(len(ids))
				remove(t, s, ids[i])
				ids[i] = ids[len(ids)-1]
				ids = ids[:len(ids)-1]
			}
			for seed%2 == 0 && s.Reserve(size) {
				ids = append(ids, s.List(store.ListID((s.LastID()+1)%4)).Append(store.Entry{}, nil, make([]byte, size)))
			}
			ids = append(ids, fill(t, s, size)...)
		}
		require.Greater(t, len(ids), initial/3)
	}
}

func TestRoomReturnsWithTheSpace(t *testing.T) {
	mem := vfs.NewMem()
	mem.SetCapacity(300 << 10)
	s := open(t, mem, small())
	fill(t, s, 1000)
	mem.SetCapacity(0)
	require.True(t, s.Room(1<<20))
}

func TestSpaceReturnsAroundOldEntries(t *testing.T) {
	for _, keepEvery := range []uint64{math.MaxUint64, 500} {
		mem, changes := vfs.NewMem(), 0
		s := open(t, beforeChanges(mem, func(vfs.Op, string) error { changes++; return nil }), small())
		l := s.List(0)
		for range 5000 {
			require.True(t, s.Room(1000))
			if l.Append(store.Entry{}, []byte("note"), make([]byte, 1000))%100 == 0 {
				commit(t, s)
			}
		}
		require.Greater(t, mem.Used(), int64(5_000_000))
		require.True(t, l.Hold(1))
		for id := range uint64(5000) {
			if id%keepEvery != 0 {
				l.Remove(id + 1)
			}
		}
		before, err := dump(s)
		require.NoError(t, err)
		settle(t, s)
		require.LessOrEqual(t, mem.Used(), int64(8*32<<10))
		require.InDelta(t, mem.Used(), s.Stats().DiskBytes, 8192)
		require.Equal(t, 1, s.Stats().Pages)
		require.False(t, l.Hold(1), "the hold outlives the move")

		changes = 0
		settle(t, s)
		require.Zero(t, changes, "a quiet store writes nothing")
		requireState(t, before, open(t, mem.Crash(seeded(0)), small()))
	}
}

func TestSpaceReturnsWhileABacklogDrains(t *testing.T) {
	mem := vfs.NewMem()
	s := open(t, mem, store.Options{SegmentSize: 32 << 10, BlockSize: 512})
	for range 100 {
		s.List(0).Append(store.Entry{}, nil, make([]byte, 50_000))
		commit(t, s)
	}
	for id := range uint64(100) {
		s.List(0).Remove(id + 1)
		commit(t, s)
	}
	require.Less(t, mem.Used(), int64(1_200_000))
}

func TestDiskUseIsBoundedWithoutIdleTime(t *testing.T) {
	mem := vfs.NewMem()
	s := open(t, mem, small())
	for range 20_000 {
		require.True(t, s.Room(1000))
		id := s.List(0).Append(store.Entry{}, nil, make([]byte, 1000))
		if id%100 != 0 { // The survivors would pin a third of all segments.
			s.List(0).Remove(id)
		}
		if id%20 == 0 {
			commit(t, s)
		}
	}
	require.Less(t, mem.Used(), int64(1_500_000))
}

// With tiny entries the index outweighs the data, and shuffled removals rewrite all of it again and again.
func TestDrainingSurvivesAnExhaustedReserve(t *testing.T) {
	t.Parallel()
	for _, lists := range []uint64{1, 7, 200} {
		mem := vfs.NewMem()
		mem.SetCapacity(768 << 10)
		s := open(t, mem, small())
		for s.Reserve(10) {
			if s.List(store.ListID(s.LastID()%lists)).Append(store.Entry{}, nil, make([]byte, 10))%50 == 0 {
				commit(t, s)
			}
		}
		for _, i := range seeded(1).Perm(int(s.LastID())) {
			require.True(t, s.List(store.ListID(uint64(i)%lists)).Remove(uint64(i)+1))
			commit(t, s)
		}
		settle(t, s)
		require.True(t, s.Room(400<<10))
	}
}
