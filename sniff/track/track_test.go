package track_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/track"
)

// histories returns the steps of each message but the acknowledgments, with a question mark on those inferred.
func histories(w *captures.World) (all []string) {
	script.Must(script.Follow(w.Pcap(), track.Hooks{Done: func(m *track.Message) {
		steps := []string{fmt.Sprint(m.ID.Ordinal, ":")}
		for _, step := range m.Steps {
			steps = append(steps, step.Kind.String()+map[bool]string{true: "?"}[step.Inferred])
		}
		if m.Class == packet.ClassNormal {
			all = append(all, strings.Join(steps, " "))
		}
	}}))
	return all
}

func TestStoredFlagsReleaseTheBaseAllBeforeItAndTheSetBits(t *testing.T) {
	w := captures.NewWorld()
	shop, depot := w.Session()
	shop.Send(w.Order())
	for range 5 {
		shop.Send(script.Recoverable(w.Order()))
	}
	depot.Write(script.Encode(packet.SessionHeader{AckSequenceNumber: 5, RecoverableMsgAckSeqNumber: 2, RecoverableMsgAckFlags: 0b100}))
	require.Equal(t, []string{
		"1: sent acknowledged", "2: sent acknowledged stored", "3: sent acknowledged stored",
		"4: sent acknowledged", "5: sent acknowledged stored", "6: sent",
	}, histories(w))
}

func TestAfterAGapAcknowledgmentsAreInferredUntilTheSenderStatesItsCount(t *testing.T) {
	w := captures.NewWorld()
	shop, depot := w.Session()
	shop.Send(w.Order())
	w.Lose(func() { shop.Send(w.Order()) })
	shop.Deliver(w.Order())
	w.Lose(func() { shop.Send(w.Order()) })
	shop.Send(w.Order())
	header := depot.Header(true)
	counted := w.Order()
	counted.HasSession = true
	shop.Send(counted)
	depot.Write(script.Encode(header))
	require.Equal(t, []string{"1: sent acknowledged", "3: sent acknowledged?", "5: sent acknowledged", "6: sent"}, histories(w))
}

func TestAnswersFindTheRightOneOfSeveralMessages(t *testing.T) {
	w := captures.NewWorld()
	branch := w.Host("192.0.2.11", "77c31f08-b6de-4e52-8a94-01d5f3e7b269")
	branch.Ordinal = 100
	till, _ := branch.Session(w.Depot)
	shop, depot := w.Session()
	till.Send(script.Transactional(branch.Message(w.Depot.Queue("orders"), "", nil), captures.Sequence, 1))
	tx := w.Tx(1)
	shop.Send(tx)
	depot.Send(depot.TxAck(tx, packet.ClassOrderAck))

	first := script.Asking(w.Order(), packet.AckFullReachQueue, w.Shop.Queue("admin"))
	second := *first
	require.NoError(t, second.User.SetDestination(script.Name(w.Depot.Queue("audit"))))
	shop.Send(first)
	shop.Send(&second)
	depot.Send(depot.AdminAck(first, packet.ClassNackQExceedQuota), depot.AdminAck(&second, packet.ClassAckReachQueue))
	depot.Send(depot.TxAck(w.Tx(9), packet.ClassAckReceive))
	require.Equal(t, []string{"101: sent", "1: sent ordered", "2: sent refused", "2: sent queued", "3: received"}, histories(w))
}

func TestALongSessionWrapsItsCountsAndItsSettledMessagesAreLetGo(t *testing.T) {
	const count, batch = 70_000, 25
	w := captures.NewWorld()
	w.MSS = 60000
	shop, _ := w.Session()
	m := script.Recoverable(w.Shop.Message(w.Depot.Queue("q"), "", nil))
	for sent := 0; sent < count; sent += batch {
		var messages []*packet.UserMessage
		for range batch {
			m.User.MessageID++
			messages = append(messages, new(*m))
		}
		shop.Deliver(messages...)
	}
	var held, mostHeld, stored int
	script.Must(script.Follow(w.Pcap(), track.Hooks{
		Sent:  func(*sniff.Record, *track.Session, *track.Message) { held++; mostHeld = max(mostHeld, held) },
		Ended: func(s *track.Session) { require.Nil(t, s.Miscount) },
		Done: func(m *track.Message) {
			if held--; m.Fate().Kind == track.Stored && m.Fate().Frame == m.Steps[0].Frame+1 {
				stored++
			}
		},
	}))
	require.Equal(t, count, stored)
	require.Less(t, mostHeld, count/2)
}
