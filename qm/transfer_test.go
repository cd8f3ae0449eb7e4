package qm_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func numbers(count int) (texts []string) {
	for i := range count {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func (h *host) transfer(destination string, messages ...message.Message) ([]packet.MessageID, *queue.TransferError) {
	h.w.Helper()
	ctx, cancel := context.WithTimeout(h.w.Context(), 3*time.Second)
	defer cancel()
	ids, err := h.Transfer(ctx, destination, messages...)
	var failure *queue.TransferError
	if err != nil {
		require.ErrorAs(h.w, err, &failure)
	}
	return ids, failure
}

func TestMessagesWaitForAHostAndADeadOneHoldsUpNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("q")
		const late = `DIRECT=OS:host3\private$\q`
		a.send(late, plain("early")...)
		a.send(`DIRECT=OS:nowhere\private$\q`, plain("lost")...)
		a.send(b.name("q"), plain("now")...)
		assert.Equal(w, []string{"now"}, bodies(b.peek("q")))
		assert.Equal(w, queue.Connected, a.outgoing(b.name("q")).State)

		w.pass(time.Minute)
		waiting := a.outgoing(late)
		assert.Equal(w, [3]any{queue.Waiting, 1, "host3: connection refused"}, [3]any{waiting.State, waiting.Messages, waiting.LastError})
		assert.Contains(w, a.outgoing(`DIRECT=OS:nowhere\private$\q`).LastError, "no such host")

		a.crash()
		w.pass(time.Minute)
		c := w.host(3).queues("q")
		w.pass(5200 * time.Millisecond)
		assert.Equal(w, []string{"early"}, bodies(c.peek("q")))
		assert.Empty(w, a.outgoing(late).LastError)

		w.pass(11 * time.Minute)
		all, err := a.Outgoing()
		require.NoError(w, err)
		assert.Len(w, all, 1, "empty outgoing queues go")
		sessions, err := a.Sessions()
		require.NoError(w, err)
		assert.Empty(w, sessions, "idle sessions close")
	})
}

func TestAPausedQueueStaysPausedAndThenSendsByPriority(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("q")
		require.NoError(w, a.PauseOutgoing(w.Context(), b.name("q"), true))
		a.send(b.name("q"), message.Message{Body: []byte("low")}, message.Message{Body: []byte("high"), Priority: message.PriorityOf(7)})
		a.crash()
		_, failure := a.transfer(b.name("q"), plain("withdrawn")...)
		assert.Contains(w, failure.Cause, "paused")
		assert.Equal(w, queue.Paused, a.outgoing(b.name("q")).State)
		assert.Empty(w, b.peek("q"))
		require.NoError(w, a.PauseOutgoing(w.Context(), strings.ToUpper(b.name("q")), false))
		assert.Equal(w, []string{"high", "low"}, bodies(b.peek("q")))
		assert.ErrorIs(w, a.PauseOutgoing(w.Context(), b.name("other"), false), queue.ErrNotFound)
	})
}

func TestASenderThatForgotItsAcknowledgmentsRepeatsNothing(t *testing.T) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		inWorld(t, func(w *world) {
			a, b := w.host(1), w.host(2).create("q", queue.Options{Transactional: delivery == message.Transactional})
			require.NoError(w, a.PauseOutgoing(w.Context(), b.name("q"), true))
			sent := numbers(2500)
			a.send(b.name("q"), texts(delivery, sent...)...)
			before := a.disk.Kill()
			require.NoError(w, a.PauseOutgoing(w.Context(), b.name("q"), false))
			w.pass(time.Second)
			require.Equal(w, sent[:1000], bodies(b.take("q", 1000)))

			a.kill()
			b.kill()
			w.pass(100 * 24 * time.Hour)
			a.disk, a.options.Address = before, netip.MustParseAddr("127.0.0.9") // and it has moved
			a.start()
			b.start()
			w.pass(time.Second)
			require.NoError(w, a.PauseOutgoing(w.Context(), b.name("q"), false))
			assert.Equal(w, sent[1000:], bodies(b.peek("q")))
			assert.GreaterOrEqual(w, b.stats().Duplicates, uint64(64), "a window at least: then an OrderAck covers the rest")
			assert.Zero(w, a.outgoing(b.name("q")).Messages)
		})
	}
}

func TestASequenceBridgesTheGapOfAnExpiredMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).create("q", queue.Options{Transactional: true})
		b.kill()
		messages := transactional("1", "2", "3", "4")
		messages[0].TimeToReachQueue, messages[2].TimeToBeReceived = time.Second, time.Second
		a.send(b.name("q"), messages...)
		a.crash()
		a.send(b.name("q"), transactional("5")...) // in a sequence of its own
		w.pass(3 * time.Second)
		b.start()
		w.pass(6 * time.Second)
		got := b.peek("q")
		require.Equal(w, []string{"2", "4", "5"}, bodies(got))
		assert.Greater(w, got[2].SequenceID, got[1].SequenceID)
		assert.Equal(w, []string{"1", "3"}, bodies(a.peek(queue.DeadXact)))
	})
}

func TestAFinalAckFollowsASenderToItsNewAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).create("q", queue.Options{Transactional: true})
		m := message.Message{Delivery: message.Transactional, Journal: true}
		a.send(b.name("q"), m)
		assert.Equal(w, 1, a.outgoing(b.name("q")).Unread)
		a.kill()
		w.host(1) // another queue manager has the old address now, and must not be told
		b.take("q", 1)
		a.options.Address = netip.MustParseAddr("127.0.0.9")
		a.start()
		a.send(b.name("q"), m)
		assert.Len(w, a.peek(queue.Journal), 1)
		b.crash()
		b.take("q", 1)
		assert.Len(w, a.peek(queue.Journal), 2)
	})
}

func TestTransferSaysWhatBecameOfEachMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.host(1).queues("local")
		b, full := w.host(2).queues("q"), w.host(3, func(o *qm.Options) { o.Quota = 300 }).queues("q")
		const dead = `DIRECT=TCP:127.0.0.4\private$\q`

		_, failure := a.transfer(b.name("q"), plain("fine")...)
		assert.Nil(w, failure)

		ids, failure := a.transfer(dead, plain("1", "2")...)
		assert.Equal(w, ids, failure.Withdrawn)
		assert.EqualError(w, failure, "sending to "+dead+": 127.0.0.4: connection refused; 2 messages never left and were withdrawn")
		assert.Zero(w, a.outgoing(dead).Messages)

		for _, other := range []string{b.name("q"), a.name("local")} {
			ids, failure = a.transfer(other+","+dead, plain("half")...)
			assert.Equal(w, ids, failure.Queued, "one copy has left")
		}

		ids, failure = a.transfer(b.name("q"), transactional("wrong kind")...)
		assert.Equal(w, ids, failure.Failed)
		assert.ErrorContains(w, failure, "nack_not_transactional_q")

		ids, failure = a.transfer(full.name("q"), plain("fits", "does not")...)
		assert.Equal(w, ids[1:], failure.Queued)
		assert.ErrorContains(w, failure, "1 message may have arrived and stays queued")
		assert.Equal(w, []string{"fits"}, bodies(full.take("q", 9)))
		w.pass(6 * time.Second)
		assert.Equal(w, []string{"does not"}, bodies(full.peek("q")), "over the machine quota, the sender keeps the message")
	})
}

func TestARetryWithAKeyWaitsForWhatTheFirstTryLeftQueued(t *testing.T) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		inWorld(t, func(w *world) {
			a, b := w.host(1), w.host(2).create("q", queue.Options{Transactional: delivery == message.Transactional})
			try := func() ([]packet.MessageID, error) {
				ctx, cancel := context.WithTimeout(w.Context(), 10*time.Second)
				defer cancel()
				send := qm.Send{Destination: b.name("q"), Messages: texts(delivery, "3", "4"), Key: "once"}
				return a.Submit(ctx, qm.Submission{Sends: []qm.Send{send, send}, Wait: true})
			}
			b.kill()
			a.send(b.name("q"), texts(delivery, "1", "2")...)
			for _, later := range []string{"5", "6"} {
				ids, err := try()
				var failure *queue.TransferError
				require.ErrorAs(w, err, &failure)
				assert.Equal(w, ids[:2], failure.Queued)
				a.send(b.name("q"), texts(delivery, later)...)
			}
			b.start()
			for range 2 {
				_, err := try()
				require.NoError(w, err)
			}
			assert.Equal(w, []string{"1", "2", "3", "4", "5", "6"}, bodies(b.peek("q")))
		})
	}
}

func TestSeveralDestinationsShareAnIDAndAreQueuedAllOrNone(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1).queues("q"), w.host(2).queues("q")
		_, err := a.Send(w.Context(), b.name("q")+","+a.name("missing"), plain("none")...)
		require.ErrorIs(w, err, queue.ErrNotFound)
		id := a.send(a.name("q")+","+b.name("q")+","+b.name("Q"), plain("all")...)[0]
		for _, h := range []*host{a, b} {
			got := h.peek("q")
			require.Equal(w, []string{"all"}, bodies(got))
			assert.Equal(w, id, got[0].ID)
			assert.Equal(w, []string{a.name("q"), b.name("q")}, got[0].Destinations)
		}
	})
}

func TestOnlyAllowedAddressesGetASessionOrAnAcknowledgment(t *testing.T) {
	inWorld(t, func(w *world) {
		var log bytes.Buffer
		friend, stranger := w.host(1), w.host(2).queues("admin")
		h := w.host(3, func(o *qm.Options) {
			o.Allow, o.Logger = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, slog.New(slog.NewTextHandler(&log, nil))
		}).queues("q")
		stranger.send(h.name("q"), plain("stranger")...)
		friend.send(h.name("q"), message.Message{Body: []byte("friend"), Ack: packet.AckArrival, AdminQueue: `DIRECT=OS:host2\private$\admin`})
		assert.Equal(w, []string{"friend"}, bodies(h.peek("q")))
		assert.Contains(w, h.outgoing(`DIRECT=OS:host2\private$\admin`).LastError, "--allow")
		assert.Contains(w, log.String(), `msg="connection refused" from=127.0.0.2`)

		h.send(`DIRECT=OS:host2\private$\admin`, plain("from a local program")...)
		assert.Equal(w, []string{"from a local program"}, bodies(stranger.peek("admin")))
	})
}

func TestSessionsPastTheLimitAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.host(1), w.host(2)
		h := w.host(3, func(o *qm.Options) { o.MaxSessions = 1 }).queues("q")
		first.send(h.name("q"), plain("1")...)
		second.send(h.name("q"), plain("2")...)
		assert.Contains(w, second.outgoing(h.name("q")).LastError, "refused")
		sessions, err := h.Sessions()
		require.NoError(w, err)
		require.Len(w, sessions, 1)
		assert.Equal(w, [3]any{first.ID(), true, uint64(1)}, [3]any{sessions[0].Peer, sessions[0].Incoming, sessions[0].Received})
	})
}

func TestRefusalsAreLoggedAtABoundedRate(t *testing.T) {
	inWorld(t, func(w *world) {
		var log bytes.Buffer
		a, b := w.host(1), w.host(2, func(o *qm.Options) { o.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
		a.send(b.name("missing"), plain(numbers(100)...)...)
		w.pass(time.Second)
		a.send(b.name("missing"), plain("later")...)
		assert.Equal(w, 21, strings.Count(log.String(), `sender=127.0.0.1 queue="DIRECT=TCP:127.0.0.2\\private$\\missing" reason=nack_bad_dst_q`))
		assert.Contains(w, log.String(), "lines_withheld=80")
		assert.Len(w, b.peek(queue.Rejected), 101)
	})
}

func TestARouteSendsAHostsSessionsElsewhere(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.host(1, func(o *qm.Options) { o.Routes = map[string]string{"behind-nat": "host2:2801", "broken": "no-port"} })
		b := w.host(2).queues("q")
		a.send(`DIRECT=OS:BEHIND-NAT\private$\q`, plain("routed")...)
		assert.Equal(w, []string{"routed"}, bodies(b.peek("q")))
		a.send(`DIRECT=OS:broken\q`, plain("stuck")...)
		assert.Contains(w, a.outgoing(`DIRECT=OS:broken\q`).LastError, "not host:port")
	})
}
