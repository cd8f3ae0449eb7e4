package e2e

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Transfer is a backlog of transactional messages on its way between two running servers, through a Relay.
type Transfer struct {
	Sender      *Server
	Receiver    func() *Server // the one that is active now
	Relay       *Relay
	Destination string
	Queue       string // at the receiver, where nobody reads it meanwhile
	Messages    int
	MessageSize int64 // on the wire, at least
}

// Kills returns so many blows that kill and restart each server.
func (x Transfer) Kills(each int) []func() {
	restart := func(victim *Server) func() {
		return func() {
			victim.Kill()
			x.Relay.Hold()
			victim.Start()
		}
	}
	return slices.Repeat([]func(){restart(x.Sender), restart(x.Receiver())}, each)
}

// Strike deals the blows in random order, at random bytes spread over the first nine tenths of the transfer.
// After each, the receiver must have all that it had synced, and all that the sender has let go of.
// It leaves the Relay open.
func (x Transfer) Strike(t testing.TB, random *rand.Rand, blows []func()) {
	t.Helper()
	random.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	step, depth := x.Messages*9/10/len(blows), 0
	var depths []int
	// advance returns while messages are on their way toward a depth. Its share makes up for what blows have undone.
	advance := func(goal int) {
		share := int64(max(goal-depth, step/2)) * x.MessageSize
		select {
		case <-x.Relay.Allow(share/2+random.Int64N(share/3), share):
		case <-time.After(Patience):
			t.Fatalf("the transfer stalled at %d messages; the blows so far left %v", depth, depths)
		}
	}
	for i, blow := range blows {
		for depth < step*(i-2) { // resends can use up a whole share
			advance(step * i)
			depth = x.Receiver().Depth(x.Queue)
		}
		advance(step * (i + 1))
		blow()
		synced, released := depth, x.Messages-x.Sender.Outgoing(x.Destination).Messages
		depth = x.Receiver().Depth(x.Queue)
		require.GreaterOrEqual(t, depth, synced, "blow %d lost synced messages", i)
		require.GreaterOrEqual(t, depth, released, "blow %d lost acknowledged messages", i)
		require.Less(t, depth, x.Messages, "blow %d must fall within the transfer", i)
		depths = append(depths, depth)
	}
	x.Relay.Open()
	t.Logf("depths after each blow: %v", depths)
}
