package session_test

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

// piped returns a Session whose peer is a Conn on endpoint. It needs a synctest bubble.
func piped(t *testing.T, config session.Config, endpoint *counter) (*session.Session, *session.Conn) {
	ours, theirs := net.Pipe()
	peer := session.NewConn(theirs, session.Initiator, session.Config{ID: peerID}, endpoint)
	ended := run(context.Background(), peer)
	s, err := session.Accept(t.Context(), ours, config)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close(); assert.Error(t, <-ended) })
	return s, peer
}

func receive(t *testing.T, s *session.Session) *session.Delivery {
	d, err := s.Receive(t.Context())
	require.NoError(t, err)
	return d
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestASessionAcknowledgesOnlyWhatItsProgramReceived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender := &counter{raw: message(4, false), total: 100}
		s, _ := piped(t, session.Config{Window: 5}, sender)
		assert.Equal(t, peerID, s.Peer())
		synctest.Wait()
		assert.EqualValues(t, 5, sender.sent.Load())
		assert.Zero(t, sender.released.Load())

		d := receive(t, s)
		synctest.Wait()
		assert.EqualValues(t, len(d.Messages), sender.released.Load())
		assert.Equal(t, sender.raw, d.Messages[0].Raw, "after later reads")
	})
}

func TestStoredIsReportedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender := &counter{raw: message(4, true), total: 2}
		s, _ := piped(t, session.Config{Window: 1}, sender)
		first, second := receive(t, s), receive(t, s)
		second.Stored()
		synctest.Wait()
		assert.Zero(t, sender.released.Load())
		first.Stored()
		synctest.Wait()
		assert.EqualValues(t, 2, sender.released.Load())

		_, err := s.Receive(briefly(t))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, s.Close())
		_, err = s.Receive(t.Context())
		require.ErrorIs(t, err, session.ErrClosed)
	})
}

func TestAPeerThatIgnoresTheWindowIsNotReadWithoutBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		go greet(t, peer)
		s, err := session.Accept(t.Context(), ours, session.Config{})
		require.NoError(t, err)
		synctest.Wait()
		require.NoError(t, peer.SetWriteDeadline(time.Now().Add(time.Second)))
		n, _ := peer.Write(slices.Repeat(message(1<<20, false), 30))
		assert.InDelta(t, 17<<20, n, 3<<20)
		require.NoError(t, s.Close())
	})
}

func TestWaitingForAnAcknowledgmentReadsNoMoreThanAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		go func() { greet(t, peer); _, _ = io.Copy(io.Discard, peer) }()
		s, err := session.Accept(t.Context(), ours, session.Config{Window: 22})
		require.NoError(t, err)
		defer s.Close()
		require.NoError(t, s.Post(t.Context(), newMessage(4, true)))
		synctest.Wait()
		require.NoError(t, peer.SetWriteDeadline(time.Now().Add(time.Second)))
		n, _ := peer.Write(slices.Repeat(message(1<<20, false), 30))
		assert.InDelta(t, 24<<20, n, 2<<20)
	})
}

// The acknowledgment of each reply is behind a window of requests, which is more than the inbox holds.
func TestAProgramThatRepliesToLargeRequestsDoesNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 24
		asker := &counter{raw: message(1<<20, false), total: total}
		s, _ := piped(t, session.Config{}, asker)
		for answered := 0; answered < total; {
			d := receive(t, s)
			synctest.Wait()
			require.NoError(t, s.Send(briefly(t), newMessage(4, true)))
			answered += len(d.Messages)
		}
	})
}

func TestSendWaitsForStorage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receiver := new(counter)
		receiver.holdStored.Store(true)
		s, peer := piped(t, session.Config{}, receiver)
		err := s.Send(briefly(t), newMessage(4, false), newMessage(4, true), newMessage(4, false))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "the last 2 of 3 messages may not have arrived")
		assert.EqualValues(t, 1, s.Released())

		receiver.holdStored.Store(false)
		peer.Wake()
		require.NoError(t, s.Flush(t.Context()))
		assert.EqualValues(t, 3, s.Released())

		receiver.holdStored.Store(true)
		require.ErrorIs(t, s.Send(t.Context(), newMessage(4, true)), session.ErrAckTimeout)
		require.ErrorIs(t, s.Send(t.Context(), newMessage(4, true)), session.ErrAckTimeout)
		assert.ErrorContains(t, s.Close(), "the last 1 of 4")
	})
}

func TestPostQueuesAllOrNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receiver := new(counter)
		s, _ := piped(t, session.Config{ID: ourID}, receiver)
		good, tooLarge := newMessage(4, true), newMessage(packet.MaxSize, true)
		require.ErrorContains(t, s.Post(t.Context(), good), "unused MessageID")
		good.User.SourceQueueManager, tooLarge.User.SourceQueueManager = ourID, ourID
		require.ErrorIs(t, s.Post(t.Context(), good, tooLarge), packet.ErrTooLarge)
		require.NoError(t, s.Send(t.Context(), good))
		assert.EqualValues(t, 1, receiver.taken.Load())
	})
	_, err := session.NewMessage("DIRECT=nonsense", nil)
	require.Error(t, err)
}

func TestPostBlocksWhileThePeerDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, peer := net.Pipe()
		go func() { greet(t, peer); _, _ = io.Copy(io.Discard, peer) }()
		s, err := session.Accept(t.Context(), ours, session.Config{})
		require.NoError(t, err)
		defer s.Close()
		posted, ctx := 0, briefly(t)
		for ; posted < 10_000 && s.Post(ctx, newMessage(1024, true)) == nil; posted++ {
		}
		assert.Less(t, posted, 600)
	})
}

func TestADialedSessionComesBackAfterAQuietClose(t *testing.T) {
	listener := listen(t, "127.0.0.1")
	ids := make(chan packet.MessageID, 2)
	go func() {
		for range 2 {
			conn, err := listener.Accept()
			check(err)
			s, err := session.Accept(t.Context(), conn, session.Config{})
			check(err)
			d := receive(t, s)
			ids <- d.Messages[0].ID()
			d.Stored()
			s.Close()
		}
		listener.Close()
		close(ids)
	}()
	s, err := session.Dial(t.Context(), listener.Addr().String(), session.Config{})
	require.NoError(t, err)
	defer s.Close()
	for ordinal := range uint32(2) {
		require.NoError(t, s.Send(t.Context(), newMessage(4, true)))
		assert.Equal(t, packet.MessageID{Source: s.ID(), Ordinal: ordinal + 1}, <-ids)
		_, err = s.Receive(t.Context())
		require.ErrorIs(t, err, session.ErrPeerClosed)
	}
	<-ids
	var failed *net.OpError
	require.ErrorAs(t, s.Send(t.Context(), newMessage(4, true)), &failed, "now that nobody listens")
	_, err = session.Dial(t.Context(), listener.Addr().String(), session.Config{})
	require.ErrorAs(t, err, &failed)
}

func TestDialReportsARefusalWithBothGUIDs(t *testing.T) {
	peer := receiver(nil)
	defer peer.Close()
	_, err := session.Dial(t.Context(), peer.Addr().String(), session.Config{Server: otherID})
	require.ErrorIs(t, err, session.ErrRefused)
	assert.Regexp(t, otherID.String()+", and [-0-9a-f]{36} answered", err.Error())
}
