package session_test

import (
	"bytes"
	"flag"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func TestWindowsFramesGetTheAnswersThatWindowsGave(t *testing.T) {
	frame := func(name string) []byte { return testenv.Shared(t, "windows/"+name+".bin") }
	server, err := wire.ParseGUID("43cd8907-394c-8f11-4445-9078909ea0fc")
	require.NoError(t, err)
	m := session.NewAcceptor(epoch, session.Config{ID: server}, new(counter))
	// The published answer to frame 3 is from another session. A right one equals its request.
	for _, exchange := range [][2]string{
		{"3-establish-request", "3-establish-request"},
		{"5-parameters-request", "6-parameters-response"},
		{"7-user-message", "8-session-ack"},
	} {
		feed(m, epoch, frame(exchange[0]))
		want := frame(exchange[1])
		want[1] = 0 // BaseHeader.Reserved
		assert.Equal(t, want, m.Output(epoch, nil), exchange[0])
	}
	require.NoError(t, m.Err())
}

func TestAMalformedPacketNamesItsFieldAndOffset(t *testing.T) {
	m := opened(t, session.Config{}, new(counter))
	bad := message(4, false)
	bad[4] = 'X'
	feed(m, epoch, append(message(4, false), bad...))
	var where *wire.Error
	require.ErrorIs(t, m.Err(), session.ErrMalformed)
	require.ErrorAs(t, m.Err(), &where)
	assert.Equal(t, "Signature", where.Field)
	assert.Equal(t, 4, where.Offset)
}

// filler is an Endpoint with a Fill of the test's own.
type filler struct {
	counter
	fill func(*session.Outbox)
}

func (f *filler) Fill(_ time.Time, out *session.Outbox) {
	if f.fill != nil {
		f.fill(out)
	}
}

func TestTheCopyThatAddReturnsIsWhatIsSent(t *testing.T) {
	original := newMessage(0, false)
	original.Properties.MessageBody = []byte("body")
	endpoint, raw := new(filler), encode(original)
	m := opened(t, session.Config{}, endpoint)
	feed(m, epoch, raw) // so that an acknowledgment follows the copy
	endpoint.fill = func(out *session.Outbox) {
		copied := out.Add(raw, session.Tag{})
		copy(copied[bytes.Index(copied, []byte("body")):], "mine")
	}
	prefix := encode(packet.SessionHeader{})
	sent := decodeAll(t, m.Output(epoch, prefix))[1].Message
	assert.Equal(t, "mine", string(sent.Properties.MessageBody))
	assert.EqualValues(t, 1, sent.Session.AckSequenceNumber)
	assert.Equal(t, encode(original), raw)

	endpoint.fill = func(out *session.Outbox) {
		for range out.Room() + 1 {
			out.Add(raw, session.Tag{})
		}
	}
	assert.Panics(t, func() { m.Output(epoch, nil) }, "past the window")
}

func TestOnePassHoldsAboutAQuarterMegabyte(t *testing.T) {
	m := opened(t, session.Config{}, &counter{raw: message(100_000, false), total: 64})
	assert.Len(t, decodeAll(t, m.Output(epoch, nil)), 3)
}

func TestMessagesCostNoAllocation(t *testing.T) {
	sender := &counter{raw: message(1024, true), total: 1 << 30}
	p := newPair(sender, new(counter))
	for range 10 {
		p.roundTrip()
	}
	var allocations []float64
	for range 100 {
		allocations = append(allocations, testing.AllocsPerRun(1, p.roundTrip))
	}
	require.Greater(t, sender.released.Load(), int64(100*64))
	assert.Zero(t, slices.Min(allocations)) // the least, since the race detector empties pools at random
}

func TestTheBufferFollowsTheBytesThatCame(t *testing.T) {
	budget, endpoint := session.NewBudget(64<<20), new(counter)
	m := opened(t, session.Config{Budget: budget}, endpoint)
	largest := newMessage(0, false)
	largest.Properties.MessageBody = make([]byte, (packet.MaxSize-largest.Size())&^3)
	largest.HasSession, largest.Session.UserMsgSequenceNumber = true, 1
	raw := encode(largest)
	require.Len(t, raw, packet.MaxSize+packet.SessionHeaderSize)

	feed(m, epoch, raw[:100])
	assert.Less(t, len(m.Buffer()), 2<<10, "after a claim of 4 MB")
	feed(m, epoch, raw[100:600_000])
	assert.EqualValues(t, 1<<20, budget.Used())
	feed(m, epoch, raw[600_000:])
	require.NoError(t, m.Err())
	assert.EqualValues(t, 1, endpoint.taken.Load())

	m.Expire(epoch.Add(time.Second))
	m.Expire(epoch.Add(2 * time.Second))
	assert.Len(t, m.Buffer(), 2<<10, "once quiet")
	assert.Zero(t, budget.Used())

	feed(m, epoch, slices.Repeat(message(1024, false), 300))
	assert.GreaterOrEqual(t, len(m.Buffer()), 256<<10, "when busy")
	m.Close(epoch, nil)
	assert.Zero(t, budget.Used())
	assert.Empty(t, m.Buffer())
}

func TestHogsOfTheBudgetStarveNobody(t *testing.T) {
	const limit = 16 << 20
	config, large := session.Config{Budget: session.NewBudget(limit)}, message(4_000_000, false)
	var hogs []*session.Machine
	for _, size := range []int{3_900_000, 1_000_000, 200_000} {
		for {
			hog := opened(t, config, new(counter))
			if feed(hog, epoch, large[:size]); hog.Err() != nil {
				require.ErrorIs(t, hog.Err(), session.ErrBudget)
				break
			}
			hogs = append(hogs, hog)
			require.LessOrEqual(t, config.Budget.Used(), int64(limit))
		}
	}

	endpoint := new(counter)
	healthy := opened(t, config, endpoint)
	feed(healthy, epoch, append(slices.Repeat(message(1024, false), 1000), message(60_000, false)...))
	require.EqualValues(t, 1001, endpoint.taken.Load(), "ordinary messages need no budget")

	later := epoch.Add(3 * time.Second)
	for _, hog := range hogs {
		feed(hog, later, []byte{0})
		hog.Expire(later)
	}
	require.ErrorIs(t, hogs[0].Err(), session.ErrBudget)
	feed(healthy, later, slices.Repeat(large, 2))
	require.EqualValues(t, 1003, endpoint.taken.Load(), "large ones pass once the hogs are closed")
}

func TestQuietSessionsAreCheap(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	raw := message(100, false)
	burst := append(slices.Repeat(raw, 20), encode(packet.SessionHeader{AckSequenceNumber: 64, UserMsgSequenceNumber: 20})...)
	machines, before := make([]*session.Machine, 1000), heap()
	for i := range machines {
		m := opened(t, session.Config{}, &counter{raw: raw, total: 64})
		feed(m, epoch, burst)
		m.Expire(epoch.Add(time.Second))
		m.Expire(epoch.Add(2 * time.Second))
		require.NoError(t, m.Err())
		machines[i] = m
	}
	assert.Less(t, (heap()-before)/int64(len(machines)), int64(4<<10))
	runtime.KeepAlive(machines)
}

// side is one of two machines in a simulation, with what it has been given and told.
type side struct {
	counter
	machine *session.Machine
	other   *side
	wire    []byte // on its way to the other

	outgoing  []bool // whether each message is recoverable
	next      int
	delivered []bool
	synced    uint64
	freed     map[uint64]bool
	t         *rapid.T
}

func (s *side) Stored() uint64 { return s.synced }

func (s *side) Fill(_ time.Time, out *session.Outbox) {
	for ; s.next < len(s.outgoing) && out.Room() > 0; s.next++ {
		m := newMessage(s.next%7*100, s.outgoing[s.next])
		m.User.MessageID = uint32(s.next)
		out.Add(encode(m), session.Tag{Message: uint64(s.next)})
	}
}

func (s *side) Deliver(now time.Time, batch []session.Message) (int, error) {
	for _, m := range batch {
		require.EqualValues(s.t, len(s.delivered), m.User.MessageID, "in order, and once")
		s.delivered = append(s.delivered, m.User.Recoverable)
	}
	return s.counter.Deliver(now, batch)
}

func (s *side) Released(_ time.Time, tags []session.Tag) {
	for _, tag := range tags {
		require.False(s.t, s.freed[tag.Message], "released twice")
		require.Less(s.t, int(tag.Message), len(s.other.delivered), "released before it arrived")
		s.freed[tag.Message] = true
		if s.outgoing[tag.Message] {
			upToIt := slices.DeleteFunc(slices.Clone(s.outgoing[:tag.Message+1]), func(recoverable bool) bool { return !recoverable })
			require.LessOrEqual(s.t, uint64(len(upToIt)), s.other.synced, "released before it was synced")
		}
	}
}

func (s *side) carry(bytes int) {
	s.wire = s.machine.Output(epoch, s.wire)
	bytes = min(bytes, len(s.wire))
	feed(s.other.machine, epoch, s.wire[:bytes])
	s.wire = s.wire[bytes:]
}

func TestNothingIsReleasedEarlyAndAllIsInTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := &side{t: t, freed: map[uint64]bool{}}, &side{t: t, freed: map[uint64]bool{}}
		a.other, b.other = b, a
		window := rapid.Uint16Range(1, 80)
		a.machine = session.NewInitiator(epoch, session.Config{ID: ourID, Window: window.Draw(t, "window")}, a)
		b.machine = session.NewAcceptor(epoch, session.Config{ID: peerID, Window: window.Draw(t, "window")}, b)
		for range 40 {
			s := []*side{a, b}[rapid.IntRange(0, 1).Draw(t, "side")]
			s.outgoing = append(s.outgoing, rapid.SliceOfN(rapid.Bool(), 0, 20).Draw(t, "send")...)
			s.synced = min(s.synced+rapid.Uint64Range(0, 50).Draw(t, "sync"), uint64(s.recoverable.Load()))
			s.carry(rapid.IntRange(0, 20_000).Draw(t, "bytes"))
		}
		for range len(a.outgoing) + len(b.outgoing) + 5 {
			for _, s := range []*side{a, b} {
				s.synced = uint64(s.recoverable.Load())
				s.carry(1 << 30)
			}
		}
		for _, s := range []*side{a, b} {
			require.NoError(t, s.machine.Err())
			require.Len(t, s.freed, len(s.outgoing))
		}
	})
}
