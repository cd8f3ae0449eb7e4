package store_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

var headPath = filepath.Join(dir, "head")

// worked returns a closed store with a checkpoint and commits after it.
func worked(t *testing.T, seed int) (*vfs.Mem, state) {
	mem, w := vfs.NewMem(), newWorkload(seed)
	stats, err := w.run(mem, 40)
	require.NoError(t, err)
	require.Positive(t, stats.Checkpoints)
	return mem, w.acked
}

func segmentPaths(t *testing.T, fs vfs.FS) (paths []string) {
	names, err := fs.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".seg") {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func edit(t *testing.T, fs vfs.FS, path string, change func(content []byte)) {
	f, err := fs.Open(path)
	require.NoError(t, err)
	content := make([]byte, 32<<10)
	n, _ := f.ReadAt(content, 0)
	change(content[:n])
	_, err = f.WriteAt(content[:n], 0)
	require.NoError(t, err)
}

func verify(t *testing.T, mem *vfs.Mem) store.Report {
	report, err := store.Verify(medium(t, mem.Kill()))
	require.NoError(t, err)
	return report
}

func salvage(t *testing.T, mem *vfs.Mem) (state, store.Report) {
	target := vfs.NewMem()
	readOnly := vfs.Faulty{FS: mem.Kill(), Before: func(op vfs.Op, _ string) error {
		require.Contains(t, []vfs.Op{vfs.OpRead, vfs.OpOpen, vfs.OpSyncDir}, op)
		return nil
	}}
	report, err := store.Salvage(medium(t, readOnly), medium(t, target))
	require.NoError(t, err)
	s := open(t, target.Crash(seeded(0)), tiny())
	require.True(t, s.Restored())
	got, err := dump(s)
	require.NoError(t, err)
	return got, report
}

// missing counts the entries of want that got lacks.
func missing(want, got state) (n int) {
	for i, items := range want.Lists {
		for _, it := range items {
			if !slices.ContainsFunc(got.Lists[i], func(g item) bool { return g.ID == it.ID && g.Sum == it.Sum }) {
				n++
			}
		}
	}
	return n
}

// checkDamaged requires that damage is harmless or reported, that Verify
// agrees, and that Salvage admits to whatever it gets wrong.
func checkDamaged(t *testing.T, mem *vfs.Mem, want state) (reported *store.DamageError, lost int) {
	problems := verify(t, mem).Problems
	salvaged, report := salvage(t, mem)
	require.True(t, salvaged.equal(want) || len(report.Problems) > 0)

	var got state
	s, err := tryOpen(mem, tiny())
	if err == nil {
		got, err = dump(s)
	}
	if err == nil {
		require.True(t, got.equal(want))
		require.Empty(t, problems)
	} else {
		require.ErrorAs(t, err, &reported)
		require.NotEmpty(t, problems)
	}
	return reported, missing(want, salvaged)
}

func TestFlippedByteIsHarmlessOrReported(t *testing.T) {
	t.Parallel()
	mem, want := worked(t, 3)
	stride, reports := max(1, 67 / *seeds), 0
	for _, path := range segmentPaths(t, mem) {
		for offset := 0; offset < 4096; offset += stride {
			damaged := mem.Kill()
			edit(t, damaged, path, func(b []byte) { b[offset] ^= 1 << (offset % 8) })
			reported, lost := checkDamaged(t, damaged, want)
			require.LessOrEqual(t, lost, 1, "%s at %d", path, offset)
			if reported != nil {
				// A record that spans segments is reported where it starts.
				require.True(t, reported.File < path || reported.File == path && reported.Offset <= int64(offset), "%v", reported)
				reports++
			}
		}
	}
	require.Greater(t, reports, 100)
}

func TestOneHeadSlotIsEnough(t *testing.T) {
	mem, want := worked(t, 4)
	for offset := range 2 * store.HeadSize {
		damaged := mem.Kill()
		edit(t, damaged, headPath, func(b []byte) { b[offset/store.HeadSize*4096+offset%store.HeadSize]++ })
		requireState(t, want, open(t, damaged, tiny()))
	}
}

func TestLostFileIsDamage(t *testing.T) {
	mem, want := worked(t, 5)
	paths := segmentPaths(t, mem)
	for _, path := range append(paths, headPath) {
		for _, leaveEmptyFile := range []bool{false, true} {
			damaged := mem.Kill()
			require.NoError(t, damaged.Remove(path))
			if leaveEmptyFile {
				_, err := damaged.Create(path)
				require.NoError(t, err)
			}
			reported, lost := checkDamaged(t, damaged, want)
			if path == headPath || path == paths[len(paths)-1] || !leaveEmptyFile {
				require.NotNil(t, reported, path)
				require.Equal(t, path, reported.File)
			}
			if path == headPath {
				require.Zero(t, lost)
			}
		}
	}
}

// threeCommits returns a killed store whose frames are at 0, 4096 and 8192 of one segment.
func threeCommits(t *testing.T, thenIdle bool) (*vfs.Mem, string) {
	mem := vfs.NewMem()
	s := open(t, mem, small())
	for range 3 {
		s.List(0).Append(store.Entry{}, nil, []byte("body"))
		commit(t, s)
	}
	if thenIdle {
		settle(t, s)
	}
	return mem.Kill(), segmentPaths(t, mem)[0]
}

func TestOnlyTheLastFrameCanBeTorn(t *testing.T) {
	mem, path := threeCommits(t, false)
	edit(t, mem, path, func(b []byte) { b[8192+50]++ })
	s := open(t, mem, small())
	require.Equal(t, 2, s.List(0).Len())
	require.False(t, s.Clean())

	for offset, thenIdle := range map[int]bool{4096: false, 8192: true} {
		mem, path = threeCommits(t, thenIdle)
		edit(t, mem, path, func(b []byte) { b[offset+50]++ })
		_, err := tryOpen(mem, small())
		var damage *store.DamageError
		require.ErrorAs(t, err, &damage)
		require.Equal(t, path, damage.File)
		require.EqualValues(t, offset, damage.Offset)
	}
}

func TestLostNewestSegmentIsDamageAfterAKill(t *testing.T) {
	mem, path := threeCommits(t, false)
	require.NoError(t, mem.Remove(path))
	_, err := tryOpen(mem, small())
	require.ErrorContains(t, err, path+" is damaged")
}

func TestCompactionDoesNotHideDamage(t *testing.T) {
	mem := vfs.NewMem()
	s := open(t, mem, small())
	l := s.List(0)
	l.Append(store.Entry{}, nil, []byte("precious"))
	for range 20 {
		id := l.Append(store.Entry{}, nil, make([]byte, 20_000))
		commit(t, s)
		if id == 2 {
			edit(t, mem, segmentPaths(t, mem)[0], func(b []byte) { b[bytes.Index(b, []byte("precious"))]++ })
		}
	}
	for id := range uint64(20) {
		l.Remove(id + 2)
	}
	settle(t, s)
	e, _ := l.Get(1)
	_, _, err := s.Read(e)
	require.ErrorContains(t, err, "000000000001.seg is damaged at offset 32")
	require.NoError(t, s.Err())

	l.Remove(1)
	settle(t, s)
	require.Equal(t, 1, s.Stats().Segments)
}

func TestNewerFormatIsRefused(t *testing.T) {
	mem, _ := worked(t, 6)
	edit(t, mem, headPath, func(b []byte) {
		b[12] = store.FormatVersion + 1
		binary.LittleEndian.PutUint32(b[8:], crc32.Checksum(b[12:store.HeadSize], crc32.MakeTable(crc32.Castagnoli)))
	})
	_, err := tryOpen(mem, tiny())
	require.ErrorIs(t, err, store.ErrVersion)
	_, err = store.Salvage(medium(t, mem), medium(t, vfs.NewMem()))
	require.ErrorIs(t, err, store.ErrVersion)
}
