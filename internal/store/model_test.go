package store_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

const dir = "data"

// tiny makes a short workload cross many segments, pages and checkpoints.
func tiny() store.Options {
	return store.Options{SegmentSize: 4 << 10, BlockSize: 512, ResidentPages: 2, Salt: rand.NewChaCha8([32]byte{})}
}

func small() store.Options {
	return store.Options{SegmentSize: 32 << 10, Salt: rand.NewChaCha8([32]byte{})}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func tryOpen(fs vfs.FS, o store.Options) (*store.Store, error) {
	m, err := store.OpenDir(fs, dir)
	if err != nil {
		return nil, err
	}
	return store.Open(m, o)
}

func open(t testing.TB, fs vfs.FS, o store.Options) *store.Store {
	t.Helper()
	s, err := tryOpen(fs, o)
	require.NoError(t, err)
	return s
}

func medium(t testing.TB, fs vfs.FS) store.Medium {
	t.Helper()
	m, err := store.OpenDir(fs, dir)
	require.NoError(t, err)
	return m
}

func tryFlush(s *store.Store) error {
	if f := s.BeginFlush(); f != nil {
		s.EndFlush(f, f.Write())
	}
	return s.Err()
}

func commit(t testing.TB, s *store.Store) {
	t.Helper()
	s.Maintain(false)
	require.NoError(t, tryFlush(s))
}

// settle runs idle steps until they write nothing.
func settle(t testing.TB, s *store.Store) {
	t.Helper()
	for range 2000 {
		if !s.Maintain(true) && !s.Dirty() {
			return
		}
		require.NoError(t, tryFlush(s))
	}
	t.Fatal("idle work does not end")
}

// item is what the model knows of an entry.
type item struct {
	ID, Key        uint64
	Size, Deadline uint32
	Class          uint16
	Flags, Retries uint8
	Sum            uint32
}

func itemOf(e store.Entry, note, body []byte) item {
	sum := crc32.Update(crc32.ChecksumIEEE(note)+uint32(len(note)), crc32.IEEETable, body)
	return item{e.ID, e.Key, e.Size, e.Deadline, e.Class, e.Flags, e.Retries, sum}
}

const modelLists = 3

// state is a plain model of what is stored.
type state struct {
	Lists  [modelLists][]item
	Values map[string]string
	LastID uint64
}

func (m state) clone() state {
	for i := range m.Lists {
		m.Lists[i] = slices.Clone(m.Lists[i])
	}
	m.Values = maps.Clone(m.Values)
	return m
}

func (m state) equal(o state) bool {
	return m.LastID == o.LastID && maps.Equal(m.Values, o.Values) &&
		slices.EqualFunc(m.Lists[:], o.Lists[:], slices.Equal[[]item])
}

func dump(s *store.Store) (state, error) {
	m := state{Values: map[string]string{}, LastID: s.LastID()}
	for i := range m.Lists {
		l := s.List(store.ListID(i))
		var size int64
		for e := range l.From(0) {
			note, body, err := s.Read(e)
			if err != nil {
				return m, err
			}
			m.Lists[i], size = append(m.Lists[i], itemOf(e, note, body)), size+int64(len(body))
		}
		if s.Err() == nil && (l.Len() != len(m.Lists[i]) || l.Bytes() != size) {
			return m, fmt.Errorf("list %d counts %d entries of %d bytes, but has %d of %d", i, l.Len(), l.Bytes(), len(m.Lists[i]), size)
		}
	}
	for key, value := range s.Values("") {
		m.Values[key] = string(value)
	}
	return m, s.Err()
}

func requireState(t testing.TB, want state, s *store.Store) {
	t.Helper()
	got, err := dump(s)
	require.NoError(t, err)
	if !want.equal(got) {
		require.Equal(t, want, got)
	}
}

// workload makes the same random changes to a store and to the model.
type workload struct {
	rng *rand.Rand
	s   *store.Store
	// A crash must leave acked, or flying if a commit is being written.
	now, acked, flying state
}

func newWorkload(seed int) *workload {
	empty := state{Values: map[string]string{}}
	return &workload{rng: seeded(seed), now: empty.clone(), acked: empty, flying: empty}
}

func (w *workload) bytes(n int) []byte {
	return bytes.Repeat([]byte{byte(w.rng.Uint32()), byte(w.rng.Uint32()), 7}, n/3+1)[:n]
}

func (w *workload) change() {
	n := w.rng.IntN(modelLists)
	l, items := w.s.List(store.ListID(n)), &w.now.Lists[n]
	key := fmt.Sprint("key/", w.rng.IntN(40))
	switch roll := w.rng.IntN(100); {
	case roll < 45:
		size := w.rng.IntN(300)
		if w.rng.IntN(60) == 0 {
			size = w.rng.IntN(10_000)
		}
		e := store.Entry{Key: 2 * w.now.LastID, Size: uint32(size), Deadline: w.rng.Uint32N(50), Class: uint16(w.rng.Uint32()), Flags: uint8(roll)}
		note, body := w.bytes(w.rng.IntN(20)), w.bytes(size)
		e.ID = l.Append(e, note, body)
		*items, w.now.LastID = append(*items, itemOf(e, note, body)), w.now.LastID+1
	case roll < 85 && len(*items) > 0:
		i := min(n, len(*items)-1) // Lists 1 and 2 keep their oldest entries.
		if w.rng.IntN(3) == 0 {
			i += w.rng.IntN(len(*items) - i)
		}
		l.Remove((*items)[i].ID)
		*items = slices.Delete(*items, i, i+1)
	case roll < 90 && len(*items) > 0:
		it := &(*items)[w.rng.IntN(len(*items))]
		it.Retries++
		l.SetRetries(it.ID, it.Retries)
	case roll < 97:
		value := w.bytes(w.rng.IntN(400))
		w.s.Set(key, value)
		w.now.Values[key] = string(value)
	default:
		w.s.Delete(key)
		delete(w.now.Values, key)
	}
}

// step makes one commit, with further changes arriving while it is written.
func (w *workload) step() error {
	for range w.rng.IntN(20) {
		w.change()
	}
	w.s.Maintain(w.rng.IntN(4) == 0)
	f := w.s.BeginFlush()
	if f == nil {
		return w.s.Err()
	}
	w.flying = w.now.clone()
	for range w.rng.IntN(4) {
		w.change()
	}
	err := f.Write()
	if w.s.EndFlush(f, err); err == nil {
		w.acked = w.flying
	}
	return w.s.Err()
}

func (w *workload) close() error {
	if w.s.Err() == nil {
		w.flying = w.now.clone()
	}
	err := w.s.Close()
	if err == nil {
		w.acked = w.flying
	}
	return err
}

// run opens the store, makes some commits and closes it.
func (w *workload) run(fs vfs.FS, steps int) (stats store.Stats, err error) {
	if w.s, err = tryOpen(fs, tiny()); err != nil {
		return stats, err
	}
	for i := 0; i < steps && w.step() == nil; i++ {
	}
	return w.s.Stats(), w.close()
}

// recovered opens what a crash left and checks it against the promise.
func (w *workload) recovered(fs vfs.FS) (*store.Store, state, error) {
	s, err := tryOpen(fs, tiny())
	if err != nil {
		return nil, state{}, err
	}
	got, err := dump(s)
	if err == nil && !got.equal(w.acked) && !got.equal(w.flying) {
		err = fmt.Errorf("the state with last ID %d is neither that acknowledged (%d) nor that in flight (%d)", got.LastID, w.acked.LastID, w.flying.LastID)
	}
	return s, got, err
}

func TestLookupsAndHoldsMatchTheModel(t *testing.T) {
	for seed := range 6 {
		fs, w := vfs.NewMem(), newWorkload(seed)
		w.s = open(t, fs, tiny())
		held := map[uint64]bool{}
		for step := range 400 {
			require.NoError(t, w.step())
			if step%150 == 149 {
				require.NoError(t, w.close())
				w.s, held = open(t, fs, tiny()), map[uint64]bool{}
			}
			checkHolds(t, w, held)
			checkLookups(t, w, held)
			checkDue(t, w, held)
		}
		requireState(t, w.now, w.s)
	}
}

func checkHolds(t *testing.T, w *workload, held map[uint64]bool) {
	n := w.rng.IntN(modelLists)
	l := w.s.List(store.ListID(n))
	maxID, maxCount, maxBytes := w.rng.Uint64N(2*w.now.LastID+1), 1+w.rng.IntN(30), w.rng.IntN(4000)
	var want, got []uint64
	size := 0
	for _, it := range w.now.Lists[n] {
		if held[it.ID] {
			continue
		}
		if size += int(it.Size); it.ID > maxID || len(want) > 0 && (len(want) == maxCount || size > maxBytes) {
			break
		}
		want, held[it.ID] = append(want, it.ID), true
	}
	for _, e := range l.Take(nil, maxID, maxCount, maxBytes) {
		got = append(got, e.ID)
	}
	require.Equal(t, want, got)

	count := 0
	for _, it := range w.now.Lists[n] {
		switch w.rng.IntN(30) {
		case 0:
			require.Equal(t, !held[it.ID], l.Hold(it.ID))
			held[it.ID] = true
		case 1, 2, 3, 4, 5, 6:
			l.Release(it.ID)
			held[it.ID] = false
		}
		if held[it.ID] {
			count++
		}
	}
	require.Equal(t, count, l.HeldCount())
}

func checkLookups(t *testing.T, w *workload, held map[uint64]bool) {
	n := w.rng.IntN(modelLists)
	l, items := w.s.List(store.ListID(n)), w.now.Lists[n]
	expect := func(i int) func(store.Entry, bool) {
		return func(e store.Entry, ok bool) {
			t.Helper()
			require.Equal(t, i >= 0 && i < len(items), ok)
			if ok {
				require.Equal(t, items[i].ID, e.ID)
				require.Equal(t, held[e.ID], e.Held)
			}
		}
	}
	for _, id := range []uint64{0, w.rng.Uint64N(w.now.LastID + 1), w.now.LastID, math.MaxUint64} {
		expect(slices.IndexFunc(items, func(it item) bool { return it.ID == id }))(l.Get(id))
		expect(slices.IndexFunc(items, func(it item) bool { return it.Key >= id }))(l.SearchKey(id))
		at := slices.IndexFunc(append(slices.Clone(items), item{ID: math.MaxUint64}), func(it item) bool { return it.ID >= id })
		expect(at - 1)(l.Before(id))
		require.Len(t, slices.Collect(l.From(id)), len(items)-at)
	}
}

func checkDue(t *testing.T, w *workload, held map[uint64]bool) {
	now, limit := w.rng.Uint32N(20), 1+w.rng.IntN(40)
	var want, got []uint64
	for _, it := range slices.Concat(w.now.Lists[:]...) {
		if !held[it.ID] && it.Deadline > 0 && it.Deadline < now && len(want) < limit {
			want = append(want, it.ID)
		}
	}
	for _, due := range w.s.Due(nil, now, limit) {
		got = append(got, due.ID)
	}
	require.Equal(t, want, got)
}
