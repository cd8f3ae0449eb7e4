package fuzz_test

import (
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// framingOutcome is all that a session did with a stream, apart from how it batched it.
type framingOutcome struct {
	Peer      wire.GUID
	Messages  int
	Checksum  uint32
	Releases  [framingSends]int
	Receipt   uint16 // the last AckSequenceNumber
	Handshake []byte
	Err       string
}

// framingSends is how many messages the session sends once open, for the stream to acknowledge.
const framingSends = 8

type framingEndpoint struct {
	framingOutcome
	outgoing [][]byte
	sent     uint64
}

func (e *framingEndpoint) Opened(_ time.Time, peer wire.GUID) error {
	e.Peer = peer
	return nil
}

func (e *framingEndpoint) Deliver(_ time.Time, batch []session.Message) (int, error) {
	for i := range batch {
		e.Checksum = crc32.Update(e.Checksum, crc32.IEEETable, batch[i].Raw)
	}
	e.Messages += len(batch)
	return len(batch), nil
}

func (e *framingEndpoint) Stored() uint64 { return uint64(e.Messages) }

func (e *framingEndpoint) Fill(_ time.Time, out *session.Outbox) {
	for ; len(e.outgoing) > 0 && out.Room() > 0; e.outgoing, e.sent = e.outgoing[1:], e.sent+1 {
		out.Add(e.outgoing[0], session.Tag{Message: e.sent})
	}
}

func (e *framingEndpoint) Released(_ time.Time, tags []session.Tag) {
	for _, tag := range tags {
		e.Releases[tag.Message]++
	}
}

// The stream meets a session that is new in either role, or one that is open and has sent some messages.
const (
	framingAcceptor = iota
	framingInitiator
	framingOpen
	framingStarts
)

// runFraming feeds stream to a session in reads whose sizes cycle through cuts, where 0 is as much as fits.
func runFraming(t *testing.T, start uint8, stream, cuts []byte) framingOutcome {
	now, e, budget := time.Unix(1, 0), new(framingEndpoint), session.NewBudget(64<<20)
	config := session.Config{Budget: budget}
	m := session.NewAcceptor(now, config, e)
	switch start % framingStarts {
	case framingInitiator:
		m = session.NewInitiator(now, config, e)
	case framingOpen:
		for i := range framingSends {
			e.outgoing = append(e.outgoing, framingMessage(i%2 == 0, 0))
		}
		m.Received(now, copy(m.Buffer(), fuzz.Encode(packet.EstablishConnection{})))
		m.Received(now, copy(m.Buffer(), fuzz.Encode(packet.ConnectionParameters{WindowSize: framingSends})))
	}
	output := m.Output(now, nil)
	for i := 0; len(stream) > 0 && m.Err() == nil; i++ {
		buffer := m.Buffer()
		if len(buffer) == 0 {
			t.Fatal("a live session offers no buffer")
		}
		if len(cuts) > 0 && cuts[i%len(cuts)] > 0 {
			buffer = buffer[:min(len(buffer), int(cuts[i%len(cuts)]))]
		}
		n := copy(buffer, stream)
		m.Received(now, n)
		stream, output = stream[n:], m.Output(now, output)
	}
	m.ReceivedEOF(now)
	output = m.Output(now, output)
	require.True(t, m.Done())
	require.Zero(t, budget.Used())

	for p := new(packet.Packet); len(output) > 0; {
		require.NoError(t, p.Decode(output, nil))
		size, _ := packet.Length(output)
		switch p.Kind {
		case packet.KindSessionAck:
			e.Receipt = p.Ack.AckSequenceNumber
		case packet.KindEstablish, packet.KindParameters:
			e.Handshake = append(e.Handshake, output[:size]...)
		}
		output = output[size:]
	}
	e.Err = fmt.Sprint(m.Err())
	return e.framingOutcome
}

func framingMessage(recoverable bool, size int) []byte {
	m, _ := session.NewMessage(`DIRECT=OS:host\q`, make([]byte, size))
	m.User.Recoverable = recoverable
	return fuzz.Encode(m)
}

// FuzzSessionFraming checks that a session does the same with a stream however it is split into reads, and
// spends memory only in proportion to it.
func FuzzSessionFraming(f *testing.F) {
	for seed := range uint64(12) {
		g := fuzz.NewGenerator(seed)
		conversation := g.Conversation(g.FormatName(), int(seed))
		f.Add(uint8(framingAcceptor), conversation.Stream(true), []byte{1, byte(seed), 200})
		answer := fuzz.Encode(packet.EstablishConnection{ServerGUID: g.GUID()}) // to our null GUID
		f.Add(uint8(framingInitiator), append(answer, conversation[2:].Stream(true)...), []byte{byte(seed + 1)})
		f.Add(uint8(framingOpen), append(framingMessage(false, 3000), g.Alter(fuzz.Encode(g.Packet())).Bytes...), []byte{7})
	}
	f.Add(uint8(framingOpen), fuzz.Encode(packet.SessionHeader{
		AckSequenceNumber: 6, RecoverableMsgAckSeqNumber: 1, RecoverableMsgAckFlags: 0b101,
	}), []byte{3})
	f.Add(uint8(framingOpen), framingMessage(true, 4_000_000)[:100], []byte{})

	f.Fuzz(func(t *testing.T, start uint8, stream, cuts []byte) {
		var whole framingOutcome
		requireProportionalAllocation(t, len(stream), 128, func() { whole = runFraming(t, start, stream, nil) })
		require.Equal(t, whole, runFraming(t, start, stream, cuts))
		require.Equal(t, whole, runFraming(t, start, stream, []byte{1}))
		require.Equal(t, uint16(whole.Messages), whole.Receipt, "all that was taken is acknowledged")
		for _, times := range whole.Releases {
			require.LessOrEqual(t, times, 1)
		}
	})
}
