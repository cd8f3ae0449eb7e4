package qm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// relay sends numbered messages to "in", and moves each to "out" in a transaction, until the disk fails.
func relay(t *testing.T, m *qm.Manager, rounds int) (sent, moved int, ids []packet.MessageID) {
	ctx, tx := t.Context(), queue.Options{Transactional: true}
	if errors.Join(m.CreateQueue(ctx, "in", tx), m.CreateQueue(ctx, "out", tx)) != nil {
		return 0, 0, nil
	}
	for i := range rounds {
		got, err := m.Send(ctx, "in", message.Message{Label: strconv.Itoa(i), Body: make([]byte, 9000), Delivery: message.Transactional})
		if err != nil {
			break
		}
		sent, ids = sent+1, append(ids, got...)
		work := m.Begin()
		messages, _ := work.Receive(ctx, "in", queue.Read{})
		work.Send("out", messages...)
		if _, err := work.Commit(ctx); err != nil {
			break
		}
		moved++
	}
	return sent, moved, ids
}

func TestPowerLossAtEveryFileOperationLosesNothing(t *testing.T) {
	const rounds = 24
	for operation, reached := int64(1), true; reached; operation++ {
		inWorld(t, func(w *world) {
			disk := vfs.NewMem()
			var count atomic.Int64
			dying := vfs.Faulty{FS: disk, Before: func(vfs.Op, string) error {
				if count.Add(1) >= operation {
					return vfs.ErrInjected
				}
				return nil
			}}
			var sent, moved int
			var ids []packet.MessageID
			if m, err := openOn(dying, qm.Options{}); err == nil {
				sent, moved, ids = relay(w.T, m, rounds)
				m.Close()
			}
			if reached = count.Load() >= operation; !reached {
				require.Equal(w, rounds, moved)
			}

			m, err := openOn(disk.Crash(rand.New(rand.NewPCG(1, uint64(operation)))), qm.Options{})
			require.NoError(w, err, "operation %d", operation)
			defer m.Close()
			if sent == 0 {
				return
			}
			h := &host{Manager: m, w: w}
			out := h.peek("out")
			all := append(out, h.peek("in")...)
			require.GreaterOrEqual(w, len(out), moved, "operation %d", operation)
			require.GreaterOrEqual(w, len(all), sent, "operation %d", operation)
			for i, m := range all {
				require.Equal(w, strconv.Itoa(i), m.Label, "operation %d", operation)
			}
			require.NotContains(w, ids, h.send("in", transactional("next")...)[0])
		})
	}
}

func TestExpressMessagesSurviveACleanStopAndTheirIDsACrash(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q")
		before := h.disk.Kill()
		ids, err := h.Send(w.Context(), "q", texts(message.Express, "kept")...)
		require.NoError(w, err)
		require.NoError(w, h.Close())
		_, err = h.Send(w.Context(), "q", plain("late")...)
		assert.ErrorIs(w, err, queue.ErrClosed)
		h.start()
		assert.Equal(w, []string{"kept"}, bodies(h.peek("q")))

		h.kill()
		h.disk = before
		h.start()
		assert.NotEqual(w, ids, h.send("q", plain("next")...))
	})
}

func TestAFullDiskAcknowledgesNothingAndCanBeDrained(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("q")
		b.disk.SetCapacity(1 << 20)
		messages := make([]message.Message, 300)
		for i := range messages {
			messages[i] = message.Message{Body: make([]byte, 8000), AppSpecific: uint32(i)}
		}
		a.send(b.name("q"), messages...)
		assert.GreaterOrEqual(w, len(b.peek("q"))+a.outgoing(b.name("q")).Messages, 300) // the close may cut off the last SessionAck
		_, err := b.Send(w.Context(), "q", messages[:9]...)
		require.ErrorIs(w, err, queue.ErrDiskFull)
		ctx, cancel := context.WithTimeout(w.Context(), 10*time.Minute)
		defer cancel()
		for next := uint32(0); next < 300; {
			lease, err := b.Receive(ctx, "q", queue.Read{Max: 300})
			require.NoError(w, err)
			require.NoError(w, lease.Commit(ctx))
			for _, m := range lease.Messages() {
				require.Equal(w, next, m.AppSpecific)
				next++
			}
		}
	})
}

func TestAFailedSyncStopsTheManager(t *testing.T) {
	inWorld(t, func(w *world) {
		var broken atomic.Bool
		m, err := openOn(vfs.Faulty{FS: vfs.NewMem(), Before: func(vfs.Op, string) error {
			if broken.Load() {
				return vfs.ErrInjected
			}
			return nil
		}}, qm.Options{})
		require.NoError(w, err)
		require.NoError(w, m.CreateQueue(w.Context(), "q", queue.Options{}))
		broken.Store(true)
		_, err = m.Send(w.Context(), "q", plain("unsure")...)
		require.ErrorIs(w, err, vfs.ErrInjected)
		broken.Store(false)
		<-m.Done()
		assert.ErrorIs(w, m.Err(), vfs.ErrInjected)
		_, err = m.Peek(w.Context(), "q", queue.Read{})
		assert.ErrorIs(w, err, vfs.ErrInjected)
		assert.ErrorIs(w, m.Close(), vfs.ErrInjected)
	})
}

func TestADirectoryIsLockedAndKeepsItsGUID(t *testing.T) {
	dir, id := t.TempDir(), wire.GUID{7}
	m, err := qm.Open(dir, qm.Options{ID: id})
	require.NoError(t, err)
	_, err = qm.Open(dir, qm.Options{})
	assert.ErrorIs(t, err, qm.ErrLocked)
	require.NoError(t, m.Close())

	_, err = qm.Open(dir, qm.Options{ID: wire.GUID{8}})
	assert.ErrorContains(t, err, id.String())
	m, err = qm.Open(dir, qm.Options{})
	require.NoError(t, err)
	assert.Equal(t, id, m.ID())
	require.NoError(t, m.Close())
}
