package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

func TestDrainedStoreAcceptsAgainThoughOthersTookAllFreeSpace(t *testing.T) {
	for before := range 20 { // which moves the log through a segment
		mem := vfs.NewMem()
		s := open(t, mem, small())
		require.True(t, s.Room(1000))
		for range before {
			require.True(t, s.Room(1000))
			s.List(0).Remove(s.List(0).Append(store.Entry{}, nil, make([]byte, 1000)))
			commit(t, s)
		}
		settle(t, s)
		mem.SetCapacity(mem.Used())
		for round := range 10 {
			ids := fill(t, s, 1000)
			require.NotEmpty(t, ids, "round %d, after %d entries", round, before)
			for _, id := range ids {
				remove(t, s, id)
			}
			settle(t, s)
		}
	}
}
