package diagnose_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/diagnose"
)

func findings(file []byte) []diagnose.Finding {
	doctor := diagnose.New()
	script.Must(script.Follow(file, doctor.Hooks()))
	return doctor.Findings()
}

func codes(file []byte) (found []diagnose.Code) {
	for _, f := range findings(file) {
		found = append(found, f.Code)
	}
	return found
}

func TestEachScenarioGivesItsCodesAndEachCodeHasAScenario(t *testing.T) {
	shown := map[diagnose.Code]bool{}
	for _, s := range captures.All() {
		require.ElementsMatch(t, s.Codes, codes(s.Bytes()), s.File)
		for _, f := range findings(s.Bytes()) {
			shown[f.Code] = true
			require.NotEmpty(t, f.Frames, f.Code)
			require.NotEmpty(t, f.Remedy, f.Code)
		}
	}
	require.Len(t, shown, len(diagnose.Catalogue))
}

// later ends a script with an hour of silence, and then each side of each connection acknowledges what it got.
func later(w *captures.World) {
	var last []capture.Segment
	for _, s := range slices.Backward(w.Segments) {
		if !s.UDP && !slices.ContainsFunc(last, func(other capture.Segment) bool { return other.Src == s.Src && other.Dst == s.Dst }) {
			last = append(last, s)
		}
	}
	for _, s := range last {
		if !s.RST && !s.FIN {
			w.Add(capture.Segment{Src: s.Dst, Dst: s.Src, ACK: true, Seq: s.Ack, Ack: s.Seq + uint32(len(s.Payload))})
		}
	}
	w.Wait(time.Hour)
	w.Datagram(w.Shop.Listener(), w.Depot.Listener(), nil)
}

func TestNoPartOfAHealthyCaptureIsBlamedOnAPeer(t *testing.T) {
	for _, s := range captures.All() {
		if len(s.Codes) > 0 || s.Write != nil {
			continue
		}
		w := captures.NewWorld()
		s.Play(w)
		played := len(w.Segments)
		later(w)
		frames := script.Raw.Frames(w.Segments)
		healthy := func(kept []capture.Frame, what string, args ...any) {
			assert.Emptyf(t, codes(script.Pcap(kept)), s.File+" "+what, args...)
		}
		for i := range played {
			healthy(frames[i:], "from frame %d", i+1)
			healthy(frames[:i+1], "up to frame %d", i+1)
			for run := 1; run <= 3 && i+run <= played; run++ {
				healthy(slices.Concat(frames[:i], frames[i+run:]), "without %d from frame %d", run, i+1)
			}
		}
		for _, host := range []*script.Host{w.Shop, w.Depot} {
			oneWay := slices.DeleteFunc(slices.Clone(w.Segments), func(s capture.Segment) bool { return s.Src.Addr() != host.Addr })
			healthy(script.Raw.Frames(oneWay), "from %s only", host.Addr)
		}
	}
}

func TestBordersOfFindings(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*captures.World)
		want []diagnose.Code
	}{
		"an OrderAck after 29 s": {orderedAfter(29 * time.Second), nil},
		"an OrderAck after 31 s": {orderedAfter(31 * time.Second), []diagnose.Code{diagnose.OrderAckMissing}},
		"a session renewed when drained": {func(w *captures.World) {
			for range 4 {
				shop, _ := w.Session()
				shop.Deliver(script.Recoverable(w.Order()))
				shop.Close()
			}
		}, nil},
		"senders that leave once they have their OrderAck": {func(w *captures.World) {
			for n := range uint32(3) {
				shop, depot := w.Session()
				m := w.Tx(n + 1)
				shop.Deliver(m)
				depot.Send(depot.TxAck(m, packet.ClassOrderAck))
				shop.Close()
			}
		}, nil},
		"a lost answer after an earlier loss in the same direction": {func(w *captures.World) {
			shop, depot := w.Session()
			w.Lose(depot.Ack)
			shop.Acknowledge()
			m := w.Tx(1)
			shop.Deliver(m)
			w.Lose(func() { depot.Order(m) })
			shop.Acknowledge()
			later(w)
		}, nil},
		"a late start that lacks the receiver's first packet": {func(w *captures.World) {
			shop, depot := w.Session()
			w.Segments = nil
			shop.Send(w.Order())
			w.Lose(depot.Ack)
			w.Wait(3 * time.Minute)
			shop.Deliver(w.Order())
		}, nil},
		"a loss that begins after 29 s without an OrderAck": {lossAfter(29 * time.Second), nil},
		"a loss that begins after 31 s without an OrderAck": {lossAfter(31 * time.Second), []diagnose.Code{diagnose.OrderAckMissing}},
		"a reset after five idle minutes": {func(w *captures.World) {
			shop, depot := w.Session()
			shop.Deliver(w.Order())
			w.Wait(5 * time.Minute)
			depot.Reset()
		}, nil},
		"a reset in answer to the first message after a pause": {func(w *captures.World) {
			shop, depot := w.Session()
			w.Wait(2 * time.Minute)
			shop.Send(w.Order())
			depot.Reset()
		}, []diagnose.Code{diagnose.IdleSessionDropped}},
		"plain messages behind a load balancer": {func(w *captures.World) {
			for range 2 {
				w.Depot.ID[0]++
				shop, _ := w.Session()
				shop.Deliver(w.Order())
			}
		}, nil},
		"a short admin host that never hears": {func(w *captures.World) {
			shop, _ := w.Session()
			shop.Deliver(script.Asking(w.Order(), packet.AckFullReachQueue, `DIRECT=OS:shop\private$\admin`))
			later(w)
		}, []diagnose.Code{diagnose.ReplyHostUnreachable}},
		"an admin queue on a third host": {func(w *captures.World) {
			shop, _ := w.Session()
			shop.Deliver(script.Asking(w.Order(), packet.AckFullReachQueue, `DIRECT=TCP:192.0.2.99\private$\admin`))
			later(w)
		}, nil},
		"a disk that counts but never stores": {func(w *captures.World) {
			shop, depot := w.Session()
			shop.Send(script.Recoverable(w.Order()))
			depot.Write(script.Encode(depot.Header(false)))
			w.Wait(25 * time.Second)
			shop.Close()
		}, []diagnose.Code{diagnose.AckTimeout}},
	} {
		w := captures.NewWorld()
		c.play(w)
		require.Equal(t, c.want, codes(w.Pcap()), name)
	}
}

func lossAfter(wait time.Duration) func(*captures.World) {
	return func(w *captures.World) {
		shop, depot := w.Session()
		shop.Deliver(w.Tx(1))
		w.Wait(wait)
		shop.Deliver(w.Order())
		w.Wait(10 * time.Second)
		w.Lose(depot.Ack)
		shop.Deliver(w.Order())
	}
}

func orderedAfter(wait time.Duration) func(*captures.World) {
	return func(w *captures.World) {
		shop, depot := w.Session()
		m := w.Tx(1)
		shop.Deliver(m)
		w.Wait(wait)
		depot.Order(m)
	}
}

func TestManyOccurrencesMakeOneFinding(t *testing.T) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	for n := range uint32(500) {
		shop.Deliver(w.Tx(n + 1))
	}
	later(w)
	found := findings(w.Pcap())
	require.Len(t, found, 1)
	require.Equal(t, 500, found[0].Count)
	require.Len(t, found[0].Frames, 8)
}
