package qm_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func (h *host) backup() string {
	dir := h.w.TempDir()
	require.NoError(h.w, h.Backup(h.w.Context(), dir))
	return dir
}

// restore replaces the host's disk with a copy of a directory.
func (h *host) restore(dir string) {
	h.kill()
	h.disk = vfs.NewMem()
	from, err := store.OpenExistingDir(dir)
	require.NoError(h.w, err)
	to, err := store.OpenDir(h.disk, "data")
	require.NoError(h.w, err)
	require.NoError(h.w, store.Copy(from, to))
	require.NoError(h.w, from.Close())
	require.NoError(h.w, to.Close())
	h.start()
}

func TestARestoredCopyReusesNoID(t *testing.T) {
	// The powers of two are where a skip that follows the clock could come round again.
	for _, pause := range []time.Duration{10 * time.Millisecond, time.Second, 1 << 19 * time.Millisecond, 1 << 20 * time.Millisecond, time.Hour} {
		t.Run(pause.String(), func(t *testing.T) {
			inWorld(t, func(w *world) {
				a, b := w.host(1), w.host(2).queues("plain").create("tx", queue.Options{Transactional: true})
				var sent []string
				ids := map[packet.MessageID]time.Time{}
				work := func() {
					for range 3 { // each begins a sequence
						body := strconv.Itoa(len(sent))
						sent = append(sent, body)
						for _, id := range append(a.send(b.name("plain"), plain(body)...), a.send(b.name("tx"), transactional(body)...)...) {
							require.Greater(w, time.Since(ids[id]), 30*time.Minute, "%v is used again while Windows remembers it", id)
							ids[id] = time.Now()
						}
					}
				}
				work()
				dir, id := a.backup(), a.ID()
				w.pass(5 * time.Second)
				work()
				for range 3 {
					w.pass(pause)
					a.restore(dir)
					require.Equal(w, id, a.ID())
					work()
				}
				a.crash()
				work()

				assert.Equal(w, sent, bodies(b.peek("plain")))
				arrived := b.peek("tx")
				require.Equal(w, sent, bodies(arrived))
				for i, m := range arrived[1:] {
					assert.Greater(w, m.SequenceID, arrived[i].SequenceID)
				}
			})
		})
	}
}

func TestARestoredCopyRepeatsNoMessageAndDropsNone(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("plain").create("tx", queue.Options{Transactional: true})
		require.NoError(w, a.UpdateQueue(w.Context(), queue.DeadXact, queue.Options{Quota: 1}))
		b.kill()
		a.send(b.name("plain"), plain("1", "2")...)
		a.send(b.name("tx"), transactional("1", "2")...)
		dir := a.backup()
		b.start()
		w.pass(time.Minute)

		a.restore(dir)
		a.send(b.name("tx"), transactional("3")...)
		a.crash()
		w.pass(time.Minute)
		assert.Equal(w, []string{"1", "2"}, bodies(b.peek("plain")))
		assert.Equal(w, []string{"1", "2", "3"}, bodies(b.peek("tx")))
		assert.Equal(w, []string{"1", "2"}, bodies(a.peek(queue.DeadXact)), "whatever its quota")
	})
}

// The copy knows only an earlier sequence than the sender has got to.
func TestARestoredReceiverCatchesUpWithItsSender(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).create("tx", queue.Options{Transactional: true})
		a.send(b.name("tx"), transactional("before the backup")...)
		dir := b.backup()
		a.send(b.name("tx"), transactional("gone with the original")...)
		w.pass(time.Minute)
		b.kill()
		a.send(b.name("tx"), transactional("meanwhile")...)
		b.restore(dir)
		a.send(b.name("tx"), transactional("after")...)
		w.pass(5 * time.Minute)
		assert.Equal(w, []string{"before the backup", "meanwhile", "after"}, bodies(b.peek("tx")))
		outgoing, err := a.Outgoing()
		require.NoError(w, err)
		assert.Empty(w, outgoing, "the sender has let go of all")
	})
}

func TestABackupTakenDuringTransactionsHoldsEachMessageOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1)
		var relaying sync.WaitGroup
		relaying.Go(func() { relay(w.T, h.Manager, 200) })
		var dirs []string
		for range 5 {
			for _, err := h.Peek(w.Context(), "out", queue.Read{}); err != nil; _, err = h.Peek(w.Context(), "out", queue.Read{}) {
				require.ErrorIs(w, err, queue.ErrNotFound)
			}
			dirs = append(dirs, h.backup())
		}
		relaying.Wait()
		for _, dir := range dirs {
			h.restore(dir)
			all := append(h.peek("out"), h.peek("in")...)
			require.NotEmpty(w, all)
			for i, m := range all {
				require.Equal(w, strconv.Itoa(i), m.Label)
			}
		}
	})
}

func TestABackupOverwritesNothingAndLeavesNoPart(t *testing.T) {
	inWorld(t, func(w *world) {
		h, dir := w.host(1), w.TempDir()
		require.NoError(w, os.WriteFile(filepath.Join(dir, "letter"), nil, 0o600))
		assert.ErrorIs(w, h.Backup(w.Context(), dir), queue.ErrInvalid)
		assert.NoFileExists(w, filepath.Join(dir, "lock"))

		dir = w.TempDir()
		assert.ErrorIs(w, h.Backup(&endsLater{w.Context(), 1}, dir), context.Canceled)
		require.NoError(w, h.Backup(w.Context(), dir), "the directory is empty again")
		m, err := qm.Open(dir, qm.Options{ID: h.ID(), Offline: true})
		require.NoError(w, err)
		require.NoError(w, m.Close())
		assert.ErrorIs(w, m.Backup(w.Context(), w.TempDir()), queue.ErrClosed)
	})
}

// endsLater is a context that is cancelled after it was asked so many times.
type endsLater struct {
	context.Context
	asks int
}

func (c *endsLater) Err() error {
	if c.asks--; c.asks < 0 {
		return context.Canceled
	}
	return nil
}
