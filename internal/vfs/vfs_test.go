package vfs_test

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/vfs"
)

func write(t *testing.T, fsys vfs.FS, path string, p []byte) vfs.File {
	f, err := fsys.Create(path)
	require.NoError(t, err)
	_, err = f.WriteAt(p, 0)
	require.NoError(t, err)
	return f
}

func read(t *testing.T, fsys vfs.FS, path string) []byte {
	f, err := fsys.Open(path)
	require.NoError(t, err)
	defer f.Close()
	p := make([]byte, 1<<16)
	n, err := f.ReadAt(p, 0)
	require.ErrorIs(t, err, io.EOF)
	return p[:n]
}

func TestMemBehavesLikeOS(t *testing.T) {
	for name, fsys := range map[string]vfs.FS{"OS": vfs.OS, "Mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			require.NoError(t, fsys.MakePrivateDir(dir))
			old, renamed := filepath.Join(dir, "old"), filepath.Join(dir, "new")
			block := vfs.Aligned(vfs.Alignment)
			copy(block, "aligned")
			f := write(t, fsys, old, block)
			_, err := f.WriteAt([]byte("AL"), 0)
			require.NoError(t, err)
			require.NoError(t, f.Allocate(10_000))
			require.NoError(t, f.Allocate(1))
			require.NoError(t, f.Sync())
			require.NoError(t, f.Close())
			require.NoError(t, fsys.Rename(old, renamed))
			require.NoError(t, fsys.SyncDir(dir))
			require.Equal(t, append([]byte("ALigned"), make([]byte, 10_000-7)...), read(t, fsys, renamed))
			names, err := fsys.List(dir)
			require.NoError(t, err)
			require.Equal(t, []string{"new"}, names)
			require.NoError(t, fsys.Remove(renamed))
			_, err = fsys.Open(renamed)
			require.ErrorIs(t, err, fs.ErrNotExist)

			for range 2 {
				lock, err := fsys.Lock(old)
				require.NoError(t, err)
				_, err = fsys.Lock(old)
				require.ErrorIs(t, err, vfs.ErrLocked)
				require.NoError(t, lock.Close())
			}
		})
	}
}

func TestCrashKeepsWhatWasSyncedAndAnyShareOfTheRest(t *testing.T) {
	mem := vfs.NewMem()
	require.NoError(t, write(t, mem, "d/kept", bytes.Repeat([]byte("o"), 1024)).Sync())
	require.NoError(t, mem.SyncDir("d"))
	write(t, mem, "d/kept", bytes.Repeat([]byte("n"), 1024))
	write(t, mem, "d/x", nil)
	require.NoError(t, mem.Rename("d/x", "d/y"))

	contents, listings := map[string]bool{}, map[string]bool{}
	for seed := range uint64(200) {
		after := mem.Kill().Crash(rand.New(rand.NewPCG(seed, 0)))
		b := read(t, after, "d/kept")
		require.Equal(t, b, read(t, mem.Crash(rand.New(rand.NewPCG(seed, 0))), "d/kept"))
		require.Equal(t, append(bytes.Repeat(b[:1], 512), bytes.Repeat(b[512:513], 512)...), b)
		names, err := after.List("d")
		require.NoError(t, err)
		contents[string(b[511:513])], listings[strings.Join(names, " ")] = true, true
	}
	require.Equal(t, map[string]bool{"oo": true, "on": true, "no": true, "nn": true}, contents)
	require.Equal(t, map[string]bool{"kept": true, "kept x": true, "kept y": true}, listings)
}

func TestCapacity(t *testing.T) {
	mem := vfs.NewMem()
	mem.SetCapacity(100)
	require.NoError(t, write(t, mem, "a", nil).Allocate(80))
	b := write(t, mem, "b", make([]byte, 20))
	require.ErrorIs(t, b.Allocate(21), vfs.ErrNoSpace)
	require.NoError(t, mem.Remove("a"))
	require.NoError(t, b.Allocate(100))
	require.EqualValues(t, 100, mem.Used())
}

func TestFailNth(t *testing.T) {
	f := write(t, vfs.FailNth(vfs.NewMem(), 3), "a", nil)
	require.ErrorIs(t, f.Sync(), vfs.ErrInjected)
	require.NoError(t, f.Sync())
}
