package qm_test

import (
	"context"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

func owingFinalAcks(n int) []message.Message {
	return slices.Repeat([]message.Message{{Delivery: message.Transactional, DeadLetter: true, Body: make([]byte, 100)}}, n)
}

// drain receives in batches until the queue is empty or a commit fails.
func (h *host) drain(name string, batch int) (count int, err error) {
	for {
		lease, err := h.Receive(h.w.Context(), name, queue.Read{Max: batch, NoWait: true})
		if err != nil {
			require.ErrorIs(h.w, err, queue.ErrNoMessage)
			return count, nil
		}
		if err := lease.Commit(h.w.Context()); err != nil {
			lease.Release()
			return count, err
		}
		count += len(lease.Stored)
		h.w.pass(0)
	}
}

// The sender's sessions all close at their first message, so the FinalAcks need one of their own.
func TestFinalAcksLeaveAFullHostWhoseSenderKeepsTrying(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.host(1)
		b := w.host(2, func(o *qm.Options) { o.Quota = 200_000 }).create("q", queue.Options{Transactional: true})
		a.send(b.name("q"), owingFinalAcks(1500)...)
		w.pass(time.Second)
		a.kill()
		_, err := b.drain("q", 100)
		require.NoError(w, err)
		b.kill()
		b.options.Quota = 20_000 // the FinalAcks alone are over it
		b.start()
		w.pass(time.Minute)

		a.start()
		w.pass(6 * time.Second)
		assert.LessOrEqual(w, b.stats().Bytes, b.options.Quota, "the FinalAcks have left")
		w.pass(6 * time.Second)
		assert.NotEmpty(w, b.peek("q"), "and made room")
	})
}

func TestAFullDiskDrainsWhileTheSenderIsAway(t *testing.T) {
	for _, journal := range []bool{false, true} {
		inWorld(t, func(w *world) {
			a, b := w.host(1), w.host(2).create("q", queue.Options{Transactional: true, Journal: journal})
			b.disk.SetCapacity(1 << 20)
			a.send(b.name("q"), owingFinalAcks(2000)...)
			w.pass(time.Minute)
			a.kill()
			for left := len(b.peek("q")); left > 0; {
				count, err := b.drain("q", 1)
				require.Positive(w, count, "%d are left: %v", left, err)
				if left -= count; left > 0 {
					require.True(w, journal, "only copies can take the room of FinalAcks: %v", err)
					require.ErrorIs(w, err, queue.ErrDiskFull)
					require.ErrorContains(w, err, "journal")
					_, err = b.drain("q;journal", 100)
					require.NoError(w, err)
					w.pass(5 * time.Second)
				}
			}
		})
	}
}

func TestRejectKeepsMessagesThatTheirDeadLetterQueueHasNoRoomFor(t *testing.T) {
	for grave, m := range map[string]message.Message{
		queue.Rejected: {}, queue.DeadLetter: {DeadLetter: true}, queue.DeadXact: {Delivery: message.Transactional},
	} {
		inWorld(t, func(w *world) {
			h := w.host(1).create("q", queue.Options{Transactional: m.Delivery == message.Transactional})
			m.Body = make([]byte, 1000)
			h.send("q", m, m)
			require.NoError(w, h.UpdateQueue(w.Context(), grave, queue.Options{Quota: 2000}))
			lease := h.lease("q", 2)
			err := lease.Reject(w.Context())
			require.ErrorIs(w, err, queue.ErrQuota)
			assert.ErrorContains(w, err, grave)

			require.NoError(w, lease.Split(1).Reject(w.Context()))
			lease.Release()
			assert.Equal(w, [2]int{1, 1}, [2]int{len(h.peek("q")), len(h.peek(grave))})
			assert.Zero(w, h.stats().Dropped)
		})
	}
}

func TestATransactionalMessageThatAPeerRefusesOutranksTheQuota(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2)
		require.NoError(w, a.UpdateQueue(w.Context(), queue.DeadXact, queue.Options{Quota: 1}))
		a.send(b.name("missing"), owingFinalAcks(1)...)
		a.send(`DIRECT=TCP:127.0.0.3\private$\q`, message.Message{Delivery: message.Transactional, TimeToReachQueue: time.Second})
		w.pass(5 * time.Second)
		assert.Equal(w, []packet.Class{packet.ClassNackBadDstQ}, classes(a.peek(queue.DeadXact)))
		assert.Equal(w, uint64(1), a.stats().Dropped, "the one whose sender set it a limit")
	})
}

// A NACK for a missing admin queue goes to system$;rejected too, and any NACK takes disk space.
func TestTheNacksOfARejectDoNotCrowdOutItsMessages(t *testing.T) {
	nacked := message.Message{Ack: packet.AckNackReceive, AdminQueue: "admin", Body: make([]byte, 10_000)}
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q", "admin")
		h.send("q", slices.Repeat([]message.Message{nacked}, 4)...)
		require.NoError(w, h.DeleteQueue(w.Context(), "admin"))
		require.NoError(w, h.UpdateQueue(w.Context(), queue.Rejected, queue.Options{Quota: h.stats().Bytes}))
		require.NoError(w, h.lease("q", 4).Reject(w.Context()))
		assert.Equal(w, 4, h.rejections())
	})
	for count := 5; count <= 40; count += 5 {
		inWorld(t, func(w *world) {
			h := w.host(1).queues("q", "admin", "ballast")
			h.disk.SetCapacity(2 << 20)
			h.send("q", slices.Repeat([]message.Message{nacked}, count)...)
			for err := error(nil); err == nil; {
				_, err = h.Send(w.Context(), "ballast", message.Message{Body: nacked.Body})
			}
			lease := h.lease("q", count)
			if err := lease.Reject(w.Context()); err != nil {
				require.ErrorIs(w, err, queue.ErrDiskFull)
				lease.Release()
			}
			assert.Equal(w, count, len(h.peek("q"))+h.rejections())
		})
	}
}

func (h *host) rejections() int {
	return len(slices.DeleteFunc(classes(h.peek(queue.Rejected)), func(c packet.Class) bool { return c != packet.ClassNackReceiveRejected }))
}

func TestASendsOwnAcknowledgmentsDoNotCrowdItOut(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).create("q", queue.Options{Quota: 1400})
		h.send("q", slices.Repeat([]message.Message{{Ack: packet.AckFullReachQueue, AdminQueue: "q", Body: []byte("x")}}, 5)...)
		assert.Equal(w, 5, len(slices.DeleteFunc(bodies(h.peek("q")), func(body string) bool { return body != "x" })))
	})
}

func TestDeletingAQueueThatIsItsOwnAdminQueueFreesAllItsQuota(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q")
		h.send("q", message.Message{Ack: packet.AckNackReceive, AdminQueue: "q"})
		lease := h.lease("q", 1)
		require.NoError(w, h.DeleteQueue(w.Context(), "q"))
		assert.ErrorIs(w, lease.Commit(w.Context()), queue.ErrNotFound)
		assert.Zero(w, h.stats().Bytes)
	})
}

// hangUp ends a session as soon as it is open.
type hangUp struct{ session.Endpoint }

func (hangUp) Opened(time.Time, wire.GUID) error { return io.EOF }
func (hangUp) Stored() uint64                    { return 0 }

func TestASendersShortSessionsDoNotMultiplyOurDials(t *testing.T) {
	inWorld(t, func(w *world) {
		var dials atomic.Int32
		a := w.host(1)
		b := w.host(2, func(o *qm.Options) {
			o.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { // a firewall drops them
				dials.Add(1)
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}).create("q", queue.Options{Transactional: true})
		a.send(b.name("q"), owingFinalAcks(1)...)
		a.kill()
		b.take("q", 1)
		for range 100 {
			conn, err := w.dial(a.options.Address, b.options.Address)
			require.NoError(w, err)
			require.Error(w, session.NewConn(conn, session.Initiator, session.Config{ID: a.ID()}, hangUp{}).Run(w.Context()))
			conn.Close()
			w.pass(10 * time.Millisecond)
		}
		assert.LessOrEqual(w, dials.Load(), int32(6), "in one second")
	})
}
