package qm_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// confirm gives up after a minute, and requires that the admin queue is gone afterward.
func (h *host) confirm(destination string, until qm.Milestone, messages ...message.Message) ([]packet.MessageID, *qm.ConfirmError) {
	h.w.Helper()
	ctx, cancel := context.WithTimeout(h.w.Context(), time.Minute)
	defer cancel()
	ids, err := h.Confirm(ctx, destination, until, messages...)
	require.Len(h.w, ids, len(messages))
	queues, _ := h.Queues()
	for _, q := range queues {
		require.False(h.w, q.Temporary, q.Name)
	}
	var failure *qm.ConfirmError
	if err != nil {
		require.ErrorAs(h.w, err, &failure)
	}
	return ids, failure
}

func TestConfirmNeedsAnAnswerFromEachDestination(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b, c := w.host(1).queues("here"), w.host(2).queues("one", "two"), w.host(3)
		began := time.Now()
		_, failure := a.confirm(b.name("one")+","+b.name("two")+","+b.name("TWO")+","+a.name("here"), qm.Queued, plain("x", "y")...)
		require.Nil(w, failure)
		require.Less(w, time.Since(began), time.Second)

		ids, failure := a.confirm(b.name("one")+","+c.name("missing"), qm.Queued, plain("z")...)
		require.Equal(w, ids, failure.Silent)
		require.ErrorContains(w, failure, "ANONYMOUS LOGON")
	})
}

func TestConfirmReportsARefusalAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).create("pay", queue.Options{Transactional: true})
		began := time.Now()
		ids, failure := a.confirm(b.name("pay"), qm.Received, plain("x")...)
		require.Equal(w, []qm.Refusal{{ID: ids[0], Destination: b.name("pay"), Class: packet.ClassNackNotTransactionalMsg}}, failure.Refused)
		require.Less(w, time.Since(began), time.Second)
		_, failure = a.confirm(b.name("pay"), qm.Queued, transactional("x")...)
		require.Nil(w, failure)
	})
}

func TestConfirmTellsUnreadFromReceived(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("orders")
		time.AfterFunc(time.Second, func() {
			if lease, err := b.Receive(w.Context(), "orders", queue.Read{}); err == nil {
				_ = lease.Commit(w.Context())
			}
		})
		ids, failure := a.confirm(b.name("orders"), qm.Received, plain("read", "left")...)
		require.Equal(w, ids[1:], failure.Unread)
		require.Empty(w, failure.Silent)

		_, err := a.Confirm(w.Context(), b.name("orders"), qm.Queued, message.Message{AdminQueue: "mine"})
		require.ErrorIs(w, err, queue.ErrInvalid)
	})
}

func TestWayBackAllowsTheDestinationAlone(t *testing.T) {
	base := qm.Options{LookupHost: func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}}
	for _, destination := range []string{`DIRECT=OS:peer\private$\q`, `peer\private$\q`} {
		options, err := qm.WayBack(t.Context(), destination, base)
		require.NoError(t, err)
		require.Equal(t, "127.0.0.2", options.Address.String(), "the peer has the port at 127.0.0.1")
		require.Equal(t, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, options.Allow)
	}
	for _, local := range []string{"orders", `DIRECT=OS:localhost\private$\q`} {
		options, err := qm.WayBack(t.Context(), local, base)
		require.NoError(t, err)
		require.False(t, options.Address.IsValid())
	}
}

func TestConfirmSaysWhatAShortWaitLeaves(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2)
		within := func(d time.Duration, destination string) ([]packet.MessageID, error) {
			ctx, cancel := context.WithTimeout(w.Context(), d)
			defer cancel()
			began := time.Now()
			ids, err := a.Confirm(ctx, destination, qm.Queued, plain("x")...)
			require.Equal(w, d, time.Since(began))
			return ids, err
		}
		ids, err := within(0, b.name("missing"))
		require.ErrorIs(w, err, context.DeadlineExceeded)
		require.ErrorContains(w, err, "nothing was sent")
		require.Empty(w, ids)

		const dead = `DIRECT=TCP:127.0.0.3\private$\q`
		ids, err = within(50*time.Millisecond, dead)
		var transfer *queue.TransferError
		require.ErrorAs(w, err, &transfer)
		require.Equal(w, ids, transfer.Withdrawn)
		require.Zero(w, a.outgoing(dead).Messages)

		ids, err = within(50*time.Millisecond, b.name("missing"))
		var silence *qm.ConfirmError
		require.ErrorAs(w, err, &silence)
		require.Equal(w, ids, silence.Silent)
		require.Len(w, b.peek(queue.Rejected), 1)
	})
}
