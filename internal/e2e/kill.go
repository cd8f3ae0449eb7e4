package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
)

// Numbered returns the body of a test's message i: its number, padded to size bytes.
func Numbered(i, size int) string { return fmt.Sprintf("%0*d", size, i) }

// SendNumbered queues count numbered messages in one call, starting with number first.
func (s *Server) SendNumbered(destination string, properties message.Message, first, count, size int) error {
	var batch api.Outbound
	batch.SetProperties(properties)
	for i := range count {
		batch.Add([]byte(Numbered(first+i, size)))
	}
	_, err := s.Client.Send(s.t.Context(), destination, &batch, api.SendOptions{})
	return err
}

// ReceiveNumbered empties a queue with msmq recv, requires that its messages are numbered on from first,
// and returns the next number.
func (s *Server) ReceiveNumbered(name string, first, size int) int {
	s.t.Helper()
	for body := range strings.FieldsSeq(s.Run("recv", name, "--all")) {
		if body != Numbered(first, size) {
			s.t.Fatalf("message %d is missing, and %q stands in its place", first, strings.TrimLeft(body, "0"))
		}
		first++
	}
	return first
}

// Transfer is a backlog on its way between two running servers, through a Relay.
type Transfer struct {
	Sender, Receiver *Server
	Relay            *Relay
	Queue            string // at the receiver, where nobody reads it meanwhile
	Messages         int
	MessageSize      int64 // on the wire, at least
}

// Kill kills and restarts each server so many times, in random order, at random bytes spread over the
// transfer. It requires that each kill came before the end, and that the receiver kept what it had.
// It returns how many messages had arrived after each kill, and leaves the Relay open.
func (x Transfer) Kill(t testing.TB, random *rand.Rand, each int) (arrived []int) {
	t.Helper()
	victims := slices.Repeat([]*Server{x.Sender, x.Receiver}, each)
	random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	depth := 0
	for i, victim := range victims {
		share := int64(x.Messages-depth) * x.MessageSize / int64(len(victims)-i+1)
		select {
		case <-x.Relay.Allow(share/4+random.Int64N(share), share*3/2):
		case <-time.After(Patience):
			t.Fatalf("the transfer stalled after %d kills, at %d messages", i, depth)
		}
		victim.Kill()
		x.Relay.Hold()
		victim.Start()
		before := depth
		depth = x.Receiver.Depth(x.Queue)
		require.GreaterOrEqual(t, depth, before, "kill %d", i)
		require.Less(t, depth, x.Messages, "kill %d must fall within the transfer", i)
		arrived = append(arrived, depth)
	}
	x.Relay.Open()
	return arrived
}
