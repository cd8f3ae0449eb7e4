// Package storetest checks that an implementation of [store.Medium] keeps its contract.
package storetest

import (
	"bytes"
	"io/fs"
	"math"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
)

const (
	segmentSize = 32 << 10
	blockSize   = 4096
)

// Opener opens the same place each time that it is called.
type Opener func() (store.Medium, error)

// Run runs the suite. Each call of newPlace sets up an empty place for a store.
func Run(t *testing.T, newPlace func(t *testing.T) Opener) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, Opener)
	}{
		{"Exclusive", exclusive}, {"Head", head}, {"Segments", segments}, {"Rewrite", rewrite},
		{"Reserve", reserve}, {"ReadWhileWriting", readWhileWriting}, {"UnderAStore", underAStore},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newPlace(t)) })
	}
}

// with opens the medium for the length of do.
func with(t *testing.T, open Opener, do func(m store.Medium)) {
	m, err := open()
	require.NoError(t, err)
	defer func() { require.NoError(t, m.Close()) }()
	m.SetSegmentSize(segmentSize)
	do(m)
}

func blocks(fills string) (b []byte) {
	for _, fill := range []byte(fills) {
		b = append(b, bytes.Repeat([]byte{fill}, blockSize)...)
	}
	return b
}

func requireBytes(t *testing.T, m store.Medium, segment uint64, offset int64, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	require.NoError(t, m.Read(segment, offset, got))
	require.True(t, bytes.Equal(want, got), "segment %d at %d", segment, offset)
}

func requireSegments(t *testing.T, m store.Medium, want ...uint64) {
	t.Helper()
	got, err := m.Segments()
	require.NoError(t, err)
	require.Equal(t, want, append([]uint64(nil), got...))
}

func exclusive(t *testing.T, open Opener) {
	with(t, open, func(m store.Medium) {
		_, err := open()
		require.ErrorIs(t, err, store.ErrLocked)
		require.NotEqual(t, m.Name(0), m.Name(1))
	})
	with(t, open, func(m store.Medium) { requireSegments(t, m) })
}

func head(t *testing.T, open Opener) {
	slot := func(fill string) []byte { return blocks(fill)[:store.HeadSize] }
	with(t, open, func(m store.Medium) {
		slots, err := m.ReadHead()
		require.NoError(t, err)
		require.Equal(t, [2][]byte{}, slots)
		require.NoError(t, m.WriteHead(1, slot("a")))
		require.NoError(t, m.WriteHead(0, slot("b")))
		require.NoError(t, m.WriteHead(1, slot("c")))
	})
	with(t, open, func(m store.Medium) {
		slots, err := m.ReadHead()
		require.NoError(t, err)
		require.Equal(t, [2][]byte{slot("b"), slot("c")}, slots)
	})
}

func segments(t *testing.T, open Opener) {
	with(t, open, func(m store.Medium) {
		first := blocks("ab")
		require.NoError(t, m.Write(9, 0, first))
		clear(first)
		require.NoError(t, m.Write(9, 2*blockSize, blocks("c")))
		require.NoError(t, m.Write(10, 0, blocks("12345678")))
		require.NoError(t, m.Write(12, 0, blocks("z")))
		requireBytes(t, m, 10, 0, blocks("12345678"))
		require.NoError(t, m.Retire(10))
		require.ErrorIs(t, m.Read(10, 0, make([]byte, 1)), fs.ErrNotExist)
	})
	with(t, open, func(m store.Medium) {
		requireSegments(t, m, 9, 12)
		requireBytes(t, m, 9, blockSize-3, blocks("abc")[blockSize-3:2*blockSize+5])
		whole := make([]byte, segmentSize)
		require.NoError(t, m.Read(12, 0, whole), "what was never written can be read")
		require.Equal(t, blocks("z"), whole[:blockSize])
	})
}

// Recovery writes over a torn tail, and may use a retired number again.
func rewrite(t *testing.T, open Opener) {
	with(t, open, func(m store.Medium) {
		require.NoError(t, m.Write(1, 0, blocks("a")))
		require.NoError(t, m.Write(1, blockSize, blocks("bcd")))
		require.NoError(t, m.Write(2, 0, blocks("e")))
	})
	with(t, open, func(m store.Medium) {
		requireBytes(t, m, 2, 0, blocks("e"))
		require.NoError(t, m.Retire(2))
		require.NoError(t, m.Write(1, blockSize, blocks("x")))
		require.NoError(t, m.Write(1, 2*blockSize, blocks("y")))
		require.NoError(t, m.Write(2, 0, blocks("z")))
		requireBytes(t, m, 1, 0, blocks("axy"))
		requireBytes(t, m, 2, 0, blocks("z"))
	})
}

func reserve(t *testing.T, open Opener) {
	with(t, open, func(m store.Medium) {
		require.NoError(t, m.Write(1, 0, blocks("a")))
		require.Equal(t, uint64(6), m.Reserve(6))
		requireSegments(t, m, 1)
		require.Equal(t, uint64(3), m.Reserve(3))
		require.NoError(t, m.Trim(1))
		require.LessOrEqual(t, m.Spares(), 3)
		require.NoError(t, m.Trim(0))
		require.LessOrEqual(t, m.Spares(), 2)
		requireBytes(t, m, 1, 0, blocks("a"))
	})
}

func readWhileWriting(t *testing.T, open Opener) {
	with(t, open, func(m store.Medium) {
		require.NoError(t, m.Write(1, 0, blocks("a")))
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for segment := uint64(2); segment < 10; segment++ {
				assert.NoError(t, m.Write(segment, 0, blocks("b")))
				assert.NoError(t, m.Retire(segment))
				assert.NoError(t, m.Trim(0))
			}
		})
		for i := range uint64(50) {
			requireBytes(t, m, 1, 0, blocks("a"))
			require.Equal(t, 2+i%10, m.Reserve(2+i%10))
		}
	})
}

// Each run adds entries, one larger than a segment, and drains those of the run before.
func underAStore(t *testing.T, open Opener) {
	body := func(key uint64) []byte { return bytes.Repeat([]byte(strconv.Itoa(int(key))), 100+int(key/19*30_000)) }
	for run := range 4 {
		m, err := open()
		require.NoError(t, err)
		s, err := store.Open(m, store.Options{SegmentSize: segmentSize})
		require.NoError(t, err)
		require.True(t, s.Clean())
		l := s.List(1)
		old := l.Take(nil, math.MaxUint64, 100, math.MaxInt)
		require.Len(t, old, min(run, 1)*20)
		for _, e := range old {
			_, got, err := s.Read(e)
			require.NoError(t, err)
			require.Equal(t, body(e.Key), got)
			l.Remove(e.ID)
		}
		for key := range uint64(20) {
			require.True(t, s.Room(len(body(key))))
			l.Append(store.Entry{Key: key}, nil, body(key))
			s.Maintain(key%2 == 0)
			f := s.BeginFlush()
			s.EndFlush(f, f.Write())
		}
		require.NoError(t, s.Close())
	}
	with(t, open, func(m store.Medium) {
		report, err := store.Verify(m)
		require.NoError(t, err)
		require.Empty(t, report.Problems)
		require.EqualValues(t, 20, report.Entries)
	})
}
