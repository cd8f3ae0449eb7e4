package qm_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

func TestBadSendsNameTheCauseAndQueueNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q").create("tx", queue.Options{Transactional: true}).create("small", queue.Options{Quota: 300})
		const guid = "557358d1-9150-9595-4997-b6e611ea26c6"
		for _, c := range []struct {
			to   string
			m    message.Message
			want string
		}{
			{"missing", message.Message{}, `no such queue: private$\missing`},
			{"tx", message.Message{}, "is transactional, and the message is not"},
			{"q", message.Message{Delivery: message.Transactional}, "is not transactional"},
			{"small", message.Message{}, "of its 300 bytes"},
			{"q", message.Message{Body: make([]byte, packet.MaxSize)}, "4"},
			{"q", message.Message{Body: make([]byte, packet.MaxSize-130)}, "4194304"},
			{"q", message.Message{Label: strings.Repeat("x", 250)}, "249"},
			{"q", message.Message{Priority: message.PriorityOf(8)}, "priority"},
			{"q", message.Message{Ack: packet.AckArrival}, "need an admin queue"},
			{"q", message.Message{Ack: packet.AckArrival, AdminQueue: "missing"}, "the admin queue"},
			{"q", message.Message{Ack: packet.AckArrival, AdminQueue: "tx"}, "is transactional, and acknowledgments are not"},
			{"q", message.Message{AdminQueue: "q;journal"}, "admin queue"},
			{"q", message.Message{ResponseQueue: "DIRECT=nonsense"}, "response queue"},
			{"q", message.Message{Trace: true}, "report queue"},
			{"q;poison", message.Message{}, "cannot be sent to"},
			{queue.DeadLetter, message.Message{}, "cannot be sent to"},
			{`DIRECT=OS:host2\private$\order_queue$`, message.Message{}, "own acknowledgments"},
			{"MULTICAST=234.1.1.1:8001", message.Message{}, "multicast is not supported"},
			{"PUBLIC=" + guid, message.Message{}, "directory"},
			{"DL=" + guid, message.Message{}, "directory"},
			{"PRIVATE=" + guid + `\1f`, message.Message{}, "is unknown"},
			{strings.Repeat("n", 125), message.Message{}, "124"},
		} {
			_, err := h.Send(w.Context(), c.to, message.Message{}, c.m)
			assert.ErrorContains(w, err, c.want, c.to)
		}
		assert.Zero(w, h.stats().Bytes)
	})
}

func TestEverySpellingOfALocalQueue(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1, func(o *qm.Options) { o.Aliases = []string{"Alias"} }).queues("Örders", "../../escape", "ΟΔΟΣ")
		h.send("οδος", plain("a final sigma")...)
		info, err := h.Queue("örders")
		require.NoError(w, err)
		names := []string{
			"ÖRDERS", `private$\örders`, `.\PRIVATE$\örders`, `alias\private$\örders`, info.FormatName,
			`FormatName:Direct=OS:.\private$\örders`, `DIRECT=OS:localhost\private$\örders`, h.name("örders"),
		}
		for _, name := range names {
			h.send(name, plain(name)...)
			assert.Equal(w, []string{name}, bodies(h.take(name, 9)))
		}
		_, err = h.Peek(w.Context(), `DIRECT=OS:host2\private$\örders`, queue.Read{})
		assert.ErrorContains(w, err, "only sends")
		_, err = h.Queue(`.\örders`)
		assert.ErrorIs(w, err, queue.ErrNotFound, "a public queue is another queue")
	})
}

func TestManagingQueues(t *testing.T) {
	inWorld(t, func(w *world) {
		h, ctx := w.host(1).queues("b", "a").create("scratch", queue.Options{Temporary: true}), w.Context()
		assert.ErrorIs(w, h.CreateQueue(ctx, "A", queue.Options{}), queue.ErrExists)
		for _, name := range []string{"a;sub", "system$;mine", "order_queue$", ""} {
			assert.ErrorIs(w, h.CreateQueue(ctx, name, queue.Options{}), queue.ErrInvalid, name)
		}
		for _, o := range []queue.Options{{Transactional: true}, {Quota: -1}, {RetryLimit: 251}, {Label: strings.Repeat("x", 125)}} {
			assert.ErrorIs(w, h.UpdateQueue(ctx, "a", o), queue.ErrInvalid, o)
		}
		assert.ErrorIs(w, h.UpdateQueue(ctx, queue.Rejected, queue.Options{Journal: true}), queue.ErrInvalid)
		assert.ErrorIs(w, h.DeleteQueue(ctx, queue.Rejected), queue.ErrInvalid)
		require.NoError(w, h.UpdateQueue(ctx, queue.Rejected, queue.Options{Quota: 99}))
		require.NoError(w, h.UpdateQueue(ctx, "a", queue.Options{Label: "first"}))
		sent := time.Now()
		h.send("a", plain("1", "2")...)
		h.send("scratch", plain("gone")...)
		require.NoError(w, h.lease("a", 1).MoveTo(ctx, "a;later"))
		w.pass(time.Minute)
		h.crash()

		all, err := h.Queues()
		require.NoError(w, err)
		var names []string
		for _, info := range all {
			names = append(names, info.Name)
		}
		require.Equal(w, []string{`private$\a`, `private$\a;later`, `private$\b`, queue.Journal, queue.DeadLetter, queue.DeadXact, queue.Rejected}, names)
		assert.Equal(w, [4]any{"first", 1, []string{"later"}, int64(99)}, [4]any{all[0].Label, all[0].Messages, all[0].Subqueues, all[6].Quota})
		assert.True(w, sent.Equal(all[0].Oldest))

		lease := h.lease("a", 1)
		purged, err := h.PurgeQueue(ctx, "a")
		require.NoError(w, err)
		assert.Zero(w, purged, "a leased message is its receiver's")
		waiting := make(chan error)
		go func() { _, err := h.Receive(ctx, "a", queue.Read{}); waiting <- err }()
		require.NoError(w, h.DeleteQueue(ctx, "a"))
		assert.ErrorIs(w, <-waiting, queue.ErrNotFound)
		assert.ErrorIs(w, lease.Commit(ctx), queue.ErrNotFound)
		assert.Zero(w, h.stats().Bytes)
	})
}

func TestReadingByPlaceAndByID(t *testing.T) {
	inWorld(t, func(w *world) {
		h, correlation := w.host(1).queues("q"), packet.MessageID{Source: wire.GUID{9}, Ordinal: 9}
		messages := plain("b", "d", "a", "c")
		messages[1].Priority, messages[2].Priority = message.PriorityOf(0), message.PriorityOf(7)
		messages[1].CorrelationID, messages[3].CorrelationID = correlation, correlation
		ids := h.send("q", messages...)
		all := h.peek("q")
		require.Equal(w, []string{"a", "b", "c", "d"}, bodies(all))
		for want, read := range map[string]queue.Read{
			"dcba": {Seek: queue.Last},
			"c":    {Seek: queue.At, LookupID: all[2].LookupID},
			"bcd":  {Seek: queue.After, LookupID: all[0].LookupID},
			"cba":  {Seek: queue.Before, LookupID: all[3].LookupID},
			"b":    {ID: ids[0]},
			"cd":   {CorrelationID: correlation},
			"d":    {CorrelationID: correlation, ID: ids[1]},
			"a":    {MaxBytes: 1},
		} {
			read.Max = 9
			peeked, err := h.Peek(w.Context(), "q", read)
			require.NoError(w, err)
			assert.Equal(w, want, strings.Join(bodies(peeked), ""))
			lease, err := h.Receive(w.Context(), "q", read)
			require.NoError(w, err)
			assert.Equal(w, peeked, lease.Messages())
			assert.Len(w, h.peek("q"), 4-len(want))
			lease.Release()
		}
		_, err := h.Peek(w.Context(), "q", queue.Read{Seek: queue.Before, LookupID: all[0].LookupID})
		assert.ErrorIs(w, err, queue.ErrNoMessage)
		_, err = h.Peek(w.Context(), "q", queue.Read{Max: queue.MaxRead + 1})
		assert.ErrorIs(w, err, queue.ErrInvalid)

		cursor := h.Cursor("q")
		for _, want := range []string{"a", "b"} {
			m, err := cursor.Next(w.Context())
			require.NoError(w, err)
			assert.Equal(w, want, string(m.Body))
		}
		lease, err := cursor.Receive(w.Context())
		require.NoError(w, err)
		require.NoError(w, lease.Commit(w.Context()))
		assert.ErrorIs(w, lease.Commit(w.Context()), queue.ErrSettled)
		m, err := cursor.Next(w.Context())
		require.NoError(w, err)
		assert.Equal(w, "c", string(m.Body))
	})
}

func TestLeasedMessagesComeBackInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q")
		h.send("q", plain(numbers(6)...)...)
		first, second := h.lease("q", 2), h.lease("q", 3)
		require.NoError(w, second.Split(1).Commit(w.Context()))
		second.Release()
		first.Release()
		assert.Equal(w, []string{"0", "1", "3"}, bodies(h.lease("q", 3).Messages()))
		h.crash()
		assert.Equal(w, []string{"0", "1", "3", "4", "5"}, bodies(h.peek("q")))
	})
}

func TestManyReceiversGetEachMessageOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q")
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		var receivers sync.WaitGroup
		got := make(chan string, 1000)
		for i := range 8 {
			receivers.Go(func() {
				for random := rand.New(rand.NewPCG(1, uint64(i))); ; {
					lease, err := h.Receive(ctx, "q", queue.Read{Max: 1 + i})
					if err != nil {
						assert.ErrorIs(w, err, context.DeadlineExceeded)
						return
					}
					if random.IntN(3) > 0 && assert.NoError(w, lease.Commit(ctx)) {
						for _, body := range bodies(lease.Messages()) {
							got <- body
						}
					}
					lease.Release()
				}
			})
		}
		h.send("q", plain(numbers(500)...)...)
		receivers.Wait()
		close(got)
		var all []string
		for body := range got {
			all = append(all, body)
		}
		assert.ElementsMatch(w, numbers(500), all)
	})
}

func TestAPoisonMessageMovesAsideAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).create("q", queue.Options{RetryLimit: 1})
		h.send("q", plain("kills", "fails", "fine")...)
		h.lease("q", 9).Release()
		assert.Equal(w, 1, h.lease("q", 9).Messages()[0].Retries)
		h.crash()
		lease := h.lease("q", 9)
		assert.Equal(w, []string{"fails"}, bodies(lease.Messages()))
		lease.Release()
		assert.Equal(w, []string{"kills", "fails"}, bodies(h.peek("q;poison")))
		assert.Equal(w, []string{"fine"}, bodies(h.take("q", 9)))

		lease = h.lease("q;poison", 9)
		assert.ErrorIs(w, lease.MoveTo(w.Context(), "q;journal"), queue.ErrInvalid)
		require.NoError(w, lease.MoveTo(w.Context(), "q"))
		assert.Equal(w, []string{"kills", "fails"}, bodies(h.take("q", 9)))
	})
}

func TestATransactionHappensWholeOrNotAtAll(t *testing.T) {
	inWorld(t, func(w *world) {
		tx := queue.Options{Transactional: true}
		a, b := w.host(1).create("in", tx).create("out", tx), w.host(2).create("q", tx)
		a.send("in", transactional("order")...)
		for _, last := range []string{"missing", "out"} {
			work := a.Begin()
			got, err := work.Receive(w.Context(), "in", queue.Read{NoWait: true})
			require.NoError(w, err)
			work.Send(b.name("q"), plain("1", "2")...)
			work.Send(last, got...)
			work.Send(b.name("q"), plain("3")...)
			_, err = work.Commit(w.Context())
			assert.Equal(w, last == "missing", err != nil, err)
		}
		assert.Empty(w, a.peek("in"))
		got := append(b.peek("q"), a.peek("out")...)
		require.Equal(w, []string{"1", "2", "3", "order"}, bodies(got))
		for i, want := range [][2]bool{{true, false}, {false, false}, {false, true}, {true, true}} {
			assert.Equal(w, want, [2]bool{got[i].FirstInTransaction, got[i].LastInTransaction})
			assert.Equal(w, got[0].TransactionID, got[i].TransactionID)
		}
	})
}

func TestAKeyMakesARetrySafe(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q", "admin")
		m := message.Message{Ack: packet.AckArrival, AdminQueue: "admin"}
		send := qm.Send{Destination: "q", Messages: []message.Message{m, m}, Key: "once"}
		ids, err := h.Submit(w.Context(), qm.Submission{Sends: []qm.Send{send, send}})
		require.NoError(w, err)
		assert.Equal(w, ids[:2], ids[2:])
		h.crash()
		again, err := h.Submit(w.Context(), qm.Submission{Sends: []qm.Send{send}})
		require.NoError(w, err)
		assert.Equal(w, ids[:2], again)
		assert.Len(w, h.peek("q"), 2)
		send.Messages = plain("other")
		_, err = h.Submit(w.Context(), qm.Submission{Sends: []qm.Send{send}})
		assert.ErrorIs(w, err, queue.ErrKeyReused)
	})
}

func TestExpiryNeedsNoReceiverAndSurvivesARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).queues("q")
		messages := plain(numbers(20_000)...)
		for i := range messages[1:] {
			messages[i+1].TimeToBeReceived = 10 * time.Second
		}
		h.send("q", messages...)
		h.crash()
		w.pass(9 * time.Second)
		assert.Empty(w, h.stats().Failed)
		w.pass(2500 * time.Millisecond)
		assert.Equal(w, map[string]uint64{"nack_receive_timeout": 19_999}, h.stats().Failed)
		assert.Equal(w, []string{"0"}, bodies(h.peek("q")))
	})
}
