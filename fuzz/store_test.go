package fuzz_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

// storeContent maps the IDs in list 0 to the sizes of their bodies.
type storeContent map[uint64]int

func storeBody(id uint64, size int) []byte { return bytes.Repeat([]byte{byte(id)}, size) }

func storeMedium(t *testing.T, fs vfs.FS) store.Medium {
	m, err := store.OpenDir(fs, "data")
	require.NoError(t, err)
	return m
}

func openFuzzedStore(t *testing.T, fs vfs.FS) (*store.Store, error) {
	return store.Open(storeMedium(t, fs), store.Options{
		SegmentSize: 4096, BlockSize: 512, ResidentPages: 1, Salt: rand.NewChaCha8([32]byte{}),
	})
}

// readStore requires that every body that can be read is right.
func readStore(t *testing.T, fs vfs.FS) (storeContent, error) {
	s, err := openFuzzedStore(t, fs)
	if err != nil {
		return nil, err
	}
	content := storeContent{}
	for e := range s.List(0).From(0) {
		_, body, err := s.Read(e)
		if err != nil {
			return nil, err
		}
		require.Equal(t, storeBody(e.ID, len(body)), body)
		content[e.ID] = len(body)
	}
	return content, s.Close()
}

// crashStore runs a script, a byte for each step, and cuts the power before
// file operation crashAt. It returns the disk and the two contents it may have.
func crashStore(t *testing.T, script []byte, crashAt int) (disk *vfs.Mem, allowed [2]storeContent) {
	mem, now, acked := vfs.NewMem(), storeContent{}, storeContent{}
	crash := func() {
		disk = mem.Crash(rand.New(rand.NewPCG(uint64(len(script)), uint64(crashAt))))
		allowed = [2]storeContent{acked, maps.Clone(now)}
	}
	operations := 0
	s, err := openFuzzedStore(t, vfs.Faulty{FS: mem, Before: func(vfs.Op, string) error {
		if operations++; operations == crashAt {
			crash()
		}
		return nil
	}})
	require.NoError(t, err)
	for _, step := range script {
		switch n := int(step >> 2); step & 3 {
		case 0, 1:
			now[s.List(0).Append(store.Entry{}, nil, storeBody(s.LastID()+1, n*n*2))] = n * n * 2
		case 2:
			id := s.LastID() - uint64(n)
			s.List(0).Remove(id)
			delete(now, id)
		case 3:
			s.Maintain(n&1 == 1)
			if f := s.BeginFlush(); f != nil {
				s.EndFlush(f, f.Write())
			}
			require.NoError(t, s.Err())
			acked = maps.Clone(now)
		}
	}
	if disk == nil {
		crash()
	}
	return disk, allowed
}

// FuzzStoreRecovery crashes a store, which must keep its promise, and then
// damages it, which must be harmless or reported, and salvageable.
func FuzzStoreRecovery(f *testing.F) {
	busy := bytes.Repeat([]byte{0x20, 0x41, 0x03, 0xfc, 0x02, 0x06, 0x07}, 12)
	f.Add(busy, uint16(150), []byte{0, 40, 0, 1})
	f.Add(busy, uint16(0), []byte{1, 0, 0, 0xff, 200, 0, 16, 1})
	f.Add([]byte{0x10, 0x03}, uint16(3), []byte{})
	f.Fuzz(func(t *testing.T, script []byte, crashAt uint16, damage []byte) {
		disk, allowed := crashStore(t, script[:min(len(script), 400)], int(crashAt))
		want, err := readStore(t, disk)
		require.NoError(t, err)
		require.Contains(t, allowed, want)

		names, err := disk.List("data")
		require.NoError(t, err)
		for damage = damage[:min(len(damage), 64)]; len(damage) >= 4; damage = damage[4:] {
			file, err := disk.Open(filepath.Join("data", names[int(damage[0])%len(names)]))
			require.NoError(t, err)
			_, err = file.WriteAt(damage[3:4], int64(binary.LittleEndian.Uint16(damage[1:])%8192))
			require.NoError(t, err)
		}
		verified, err := store.Verify(storeMedium(t, disk.Kill()))
		require.NoError(t, err)
		got, err := readStore(t, disk.Kill())
		if err == nil {
			require.Equal(t, want, got)
		} else {
			require.ErrorAs(t, err, new(*store.DamageError))
			require.NotEmpty(t, verified.Problems)
		}

		target := vfs.NewMem()
		salvaged, err := store.Salvage(storeMedium(t, disk), storeMedium(t, target))
		if err != nil {
			require.ErrorAs(t, err, new(*store.DamageError), "only the loss of the head and of all first frames is beyond salvage")
			return
		}
		got, err = readStore(t, target.Kill())
		require.NoError(t, err)
		if len(salvaged.Problems) == 0 {
			require.Equal(t, want, got)
		}
	})
}
