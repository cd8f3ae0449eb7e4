package qm_test

import (
	"context"
	"encoding/binary"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// The segments are tiny, so the receiver trails all the time. Then it stops, with the senders making way for it.
func TestSendersThatMakeWayOutlastAReceiverThatStops(t *testing.T) {
	const senders, each, taken = 4, 1500, 2000
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	start := func(options qm.Options) *qm.Manager {
		m, err := openOn(vfs.NewMem(), options)
		require.NoError(t, err)
		t.Cleanup(func() { m.Close() })
		return m
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	to := start(qm.Options{})
	require.NoError(t, to.CreateQueue(ctx, "q", queue.Options{}))
	go to.Serve(ctx, listener) //nolint:errcheck // it ends with the test

	var sending sync.WaitGroup
	for sender := range uint32(senders) {
		from := start(qm.Options{Routes: map[string]string{"far": listener.Addr().String()}})
		messages := make([]message.Message, each)
		for i := range messages {
			messages[i] = message.Message{AppSpecific: sender, Body: binary.LittleEndian.AppendUint32(make([]byte, 1000), uint32(i))}
		}
		sending.Go(func() {
			_, err := from.Transfer(ctx, `DIRECT=OS:far\private$\q`, messages...)
			assert.NoError(t, err)
		})
	}
	var next [senders]uint32
	receive := func(count int) {
		for count > 0 {
			lease, err := to.Receive(ctx, "q", queue.Read{Max: min(count, 16)})
			require.NoError(t, err)
			require.NoError(t, lease.Commit(ctx))
			for _, m := range lease.Messages() {
				require.Equal(t, next[m.AppSpecific], binary.LittleEndian.Uint32(m.Body[1000:]))
				next[m.AppSpecific]++
				count--
			}
		}
	}
	receive(taken)
	sending.Wait()
	receive(senders*each - taken)
}

// A lost wake-up would show as a wait for the next tick of the timers.
func TestNoStepOfAMessageWaitsForATimer(t *testing.T) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		inWorld(t, func(w *world) {
			options := queue.Options{Transactional: delivery == message.Transactional}
			to, began := w.host(1).create("q", options), time.Now()
			var users sync.WaitGroup
			for n := range byte(3) {
				from := w.host(2 + n)
				users.Go(func() {
					for size := 1; size < 1<<18; size *= 4 {
						_, err := from.Confirm(w.Context(), to.name("q"), qm.Received, message.Message{Body: make([]byte, size), Delivery: delivery})
						assert.NoError(w, err)
					}
				})
				users.Go(func() {
					for size := 1; size < 1<<18; size *= 4 {
						lease, err := to.Receive(w.Context(), "q", queue.Read{})
						if assert.NoError(w, err) {
							assert.NoError(w, lease.Commit(w.Context()))
						}
					}
				})
			}
			users.Wait()
			assert.Zero(w, time.Since(began))
		})
	}
}

func TestOnlyARemovalWaitsForAPromptSender(t *testing.T) {
	inWorld(t, func(w *world) {
		const gap = 50 * time.Microsecond
		a, b := w.host(1), w.host(2).queues("q", "replies")
		afterPromptSends := func(work func()) time.Duration {
			for range 2 {
				a.send(b.name("q"), plain("request")...)
				w.pass(gap)
			}
			began := time.Now()
			work()
			return time.Since(began)
		}
		remove := func() { assert.NoError(w, b.lease("q", 1).Commit(w.Context())) }
		reply := func() { b.send("replies", plain("reply")...) }
		removeDuring := func(other func()) func() {
			return func() {
				var removing sync.WaitGroup
				removing.Go(remove)
				w.pass(gap)
				other()
				removing.Wait()
			}
		}

		assert.Equal(w, 200*time.Microsecond, afterPromptSends(remove))
		assert.Equal(w, gap, afterPromptSends(removeDuring(func() { a.send(b.name("q"), plain("next")...) })))
		assert.Zero(w, afterPromptSends(reply))
		assert.Equal(w, gap, afterPromptSends(removeDuring(reply)))
	})
}
