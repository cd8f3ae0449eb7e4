package check

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

func TestOurOwnServerConfirmsEveryReading(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"plain", "tx"} {
		runSimulated(t, name, func(t *testing.T) {
			b := newBench(t, name)
			far := b.serve(qm.Options{})
			b.Full = true
			report := b.run()
			requireAllPassed(t, report)
			assert.Equal(t, len(trials), report.count(Confirmed), report.String())
			assert.True(t, report.OK)
			assert.Less(t, len(report.Capture), maxCapture/2)
			queued, err := far.Peek(t.Context(), name, queue.Read{Max: 1000})
			require.NoError(t, err)
			assert.Less(t, len(queued), 100)
		})
	}
}

func sessionHeaderOf(p *packet.Packet) *packet.SessionHeader {
	if p.Kind == packet.KindSessionAck {
		return &p.Ack
	}
	return &p.Message.Session
}

// try runs the steps and one trial.
func (b *bench) try(name string) Trial {
	b.Full = true
	for _, t := range trials {
		if t.name == name {
			b.trials = []trial{t}
		}
	}
	report := b.run()
	requireAllPassed(b.T, report)
	require.Len(b, report.Trials, 1)
	assert.Equal(b, report.Trials[0].Verdict != Contradicted, report.OK)
	return report.Trials[0]
}

func TestAnotherReadingIsContradicted(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(p *packet.Packet, outbound bool) bool{
		"body-length": func(p *packet.Packet, _ bool) bool {
			m := &p.Message.Properties
			m.MessageBody, m.SpareBodySize = append(bytes.Clone(m.MessageBody), make([]byte, m.SpareBodySize)...), 0
			return true
		},
		"soap-header": func(p *packet.Packet, _ bool) bool { return !p.Message.HasSoap },
		"multi-queue": func(p *packet.Packet, _ bool) bool { return !p.Message.HasMultiQueue },
		"timers": func(p *packet.Packet, _ bool) bool {
			p.Message.Base.TimeToReachQueue, p.Message.User.TimeToBeReceived = packet.Forever, packet.Forever
			return true
		},
		"stored-read": func(p *packet.Packet, outbound bool) bool {
			if h := sessionHeaderOf(p); !outbound && h.AckSequenceNumber > 3 && h.RecoverableMsgAckFlags != 0 {
				h.RecoverableMsgAckSeqNumber++
			}
			return true
		},
		"count-wrap": func(p *packet.Packet, outbound bool) bool {
			if h := sessionHeaderOf(p); !outbound && h.AckSequenceNumber == 0 && h.RecoverableMsgAckFlags != 0 {
				h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags = 0, 1
			}
			return true
		},
	} {
		runSimulated(t, name, func(t *testing.T) {
			b := newBench(t, "plain")
			b.serve(qm.Options{})
			b.tamper(change)
			found := b.try(name)
			assert.Equal(t, Contradicted, found.Verdict, found.Detail)
		})
	}
	runSimulated(t, "stored-sent", func(t *testing.T) {
		b := newBench(t, "plain")
		b.serve(qm.Options{})
		front, back := b.near, b.listen()
		b.Listen = func(netip.AddrPort) (net.Listener, error) { return back, nil }
		b.proxy(front, back, func(p *packet.Packet, outbound bool) bool {
			sessionHeaderOf(p).RecoverableMsgAckFlags &= 1 // a destination that knows only the base
			return true
		})
		found := b.try("stored-sent")
		assert.Equal(t, Contradicted, found.Verdict, found.Detail)
	})
}

func TestWhatCannotBeSeenIsNotDeterminable(t *testing.T) {
	t.Parallel()
	runSimulated(t, "a server hides repeats", func(t *testing.T) {
		b := newBench(t, "plain")
		b.serve(qm.Options{})
		b.serveNear(qm.Options{})
		assert.Equal(t, Undetermined, b.try("stored-sent").Verdict)
	})
	runSimulated(t, "a queue that would keep 65,536 copies gets none", func(t *testing.T) {
		b := newBench(t, "plain")
		far := b.serve(qm.Options{})
		repeats := map[uint32]uint32{}
		b.tamper(func(p *packet.Packet, outbound bool) bool {
			if u := &p.Message.User; outbound && p.Kind == packet.KindUserMessage && p.Message.Properties.Label.String() == "msmq check probe: sent twice" {
				repeats[u.MessageID]++
				u.DestinationQueue.Direct = wire.EncodeUTF16(fmt.Sprintf(`OS:far%d\private$\plain`, repeats[u.MessageID]))
			}
			return true
		})
		assert.Equal(t, Undetermined, b.try("count-wrap").Verdict)
		queued, err := far.Queue("plain")
		require.NoError(t, err)
		assert.Equal(t, 5, queued.Messages)
	})
	runSimulated(t, "a step failed", func(t *testing.T) {
		b := newBench(t, "missing")
		b.serve(qm.Options{})
		b.Full = true
		assert.Equal(t, len(trials), b.run().count(Undetermined))
	})
}
