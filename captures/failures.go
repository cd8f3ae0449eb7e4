package captures

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/wire"
)

// failure is a scenario named for its first code.
func failure(play func(*World), codes ...diagnose.Code) Scenario {
	return Scenario{File: string(codes[0]) + ".pcap", Codes: codes, Play: play}
}

var strangerID = script.Must(wire.ParseGUID("77c31f08-b6de-4e52-8a94-01d5f3e7b269"))

var failures = []Scenario{
	failure(func(w *World) { w.knock(w.Shop, w.Depot) }, diagnose.ConnectUnanswered),
	failure(func(w *World) {
		for range 3 {
			_, server := w.Attempt(w.Shop.Addr, w.Depot.Listener())
			server.Reset()
			w.Wait(5 * time.Second)
		}
	}, diagnose.ConnectRefused),
	failure(func(w *World) {
		shop, _ := w.Session()
		m := w.Tx(1)
		shop.Deliver(m)
		w.knock(w.Depot, w.Shop)
		w.Wait(21 * time.Second)
		shop.Deliver(m)
	}, diagnose.ReturnPathBlocked, diagnose.OrderAckMissing),
	failure(func(w *World) {
		shop, _ := w.Session()
		shop.Deliver(w.Order())
		shop.Close()
		old := *w.Shop
		w.Wait(time.Minute)
		w.Shop.Addr = netip.MustParseAddr("192.0.2.11")
		shop, _ = w.Session()
		shop.Deliver(w.Tx(1))
		w.knock(w.Depot, &old)
	}, diagnose.SenderAddressChanged, diagnose.DuplicateQMID),
	failure(func(w *World) {
		for range 3 {
			w.ping(false)
			w.Wait(time.Second)
		}
	}, diagnose.PingUnanswered),
	failure(func(w *World) {
		client, server := w.Dial(w.Shop.Addr, w.Depot.Listener())
		client.Write(script.Encode(packet.EstablishConnection{ClientGUID: w.Shop.ID, ServerGUID: strangerID}))
		server.Write(script.Encode(packet.EstablishConnection{ClientGUID: w.Shop.ID, ServerGUID: w.Depot.ID, Refused: true}))
		server.Close()
	}, diagnose.SessionRefused),
	failure(func(w *World) {
		clone := w.Host("192.0.2.11", w.Shop.ID.String())
		shop, _ := w.Session()
		clone.Session(w.Depot)
		shop.Deliver(w.Order())
	}, diagnose.DuplicateQMID),
	failure(func(w *World) {
		for i, id := range []wire.GUID{w.Depot.ID, strangerID, w.Depot.ID} {
			w.Depot.ID = id
			shop, depot := w.Session()
			m := script.Transactional(w.Order(), Sequence+uint64(i), 1)
			shop.Deliver(m)
			depot.Order(m)
			shop.Close()
		}
	}, diagnose.LoadBalanced),
	failure(func(w *World) {
		m := script.Recoverable(w.Order())
		for range 3 {
			shop, depot := w.Session()
			shop.Send(m)
			depot.Close()
			w.Wait(5 * time.Second)
		}
	}, diagnose.ReceiverFull),
	failure(func(w *World) {
		shop, _ := w.Session()
		shop.Deliver(w.Order())
		w.Wait(4 * time.Minute)
		shop.Send(w.Order())
		w.Retransmit(300*time.Millisecond, 600*time.Millisecond, 1200*time.Millisecond)
		shop.Reset()
	}, diagnose.IdleSessionDropped),
	failure(func(w *World) {
		shop, depot := w.Shop.SessionWithWindow(w.Depot, 2)
		first, second := script.Recoverable(w.Order()), script.Recoverable(w.Order())
		shop.Send(first, second)
		depot.Acknowledge()
		w.Wait(20 * time.Second)
		shop.Close()
		shop, _ = w.Session()
		shop.Deliver(first, second)
	}, diagnose.AckTimeout),
	failure(func(w *World) {
		shop, depot := w.Session()
		shop.Deliver(w.Order())
		header := shop.Header(true)
		header.UserMsgSequenceNumber++
		shop.Write(script.Encode(header))
		depot.Close()
	}, diagnose.CountsDisagree),
	failure(func(w *World) {
		shop, _ := w.Session()
		raw := script.Encode(w.Order())
		raw[64], raw[65] = 0xfe, 0x7f // The length of the destination's name.
		shop.Write(raw)
		shop.Send(w.Order())
	}, diagnose.MalformedPacket),
	failure(func(w *World) { w.neverOrdered(w.Tx(1)) }, diagnose.OrderAckMissing),
	failure(func(w *World) {
		w.neverOrdered(script.Transactional(w.orderTo(`DIRECT=OS:queues.example.com\private$\orders`), Sequence, 1))
	}, diagnose.HostNameMismatch, diagnose.OrderAckMissing),
	failure(func(w *World) {
		shop, depot := w.Session()
		m := script.Transactional(w.Order(), Sequence+5, 1)
		shop.Deliver(m)
		depot.Order(m)
		shop.Close()
		w.neverOrdered(w.Tx(1))
	}, diagnose.SequenceRolledBack, diagnose.OrderAckMissing),
	failure(func(w *World) {
		shop, depot := w.Session()
		accepted, stuck := w.Tx(3), w.Tx(6)
		for range 2 {
			shop.Deliver(stuck)
			depot.Order(accepted)
			w.Wait(30 * time.Second)
		}
	}, diagnose.SequenceWedged, diagnose.OrderAckMissing),
	failure(func(w *World) {
		for _, text := range []string{"before the restore", "after the restore"} {
			w.Shop.Ordinal = 0
			shop, _ := w.Session()
			shop.Deliver(w.Shop.Message(w.Depot.Queue("orders"), "order", []byte(text)))
			shop.Close()
			w.Wait(10 * time.Minute)
		}
	}, diagnose.MessageIDReused),
	failure(func(w *World) {
		m := w.Order()
		m.Base.TimeToReachQueue = 60
		w.Wait(10 * time.Minute)
		shop, _ := w.Session()
		shop.Deliver(m)
	}, diagnose.ExpiredOnArrival),
	failure(nacked(packet.ClassNackQPurged), diagnose.MessageRefused),
	failure(finallyRefused(packet.ClassNackBadDstQ), diagnose.QueueNotFound, diagnose.MessageRefused),
	failure(finallyRefused(packet.ClassNackAccessDenied), diagnose.AccessDenied, diagnose.MessageRefused),
	failure(nacked(packet.ClassNackNotTransactionalMsg), diagnose.QueueKindMismatch, diagnose.MessageRefused),
	failure(nacked(packet.ClassNackQExceedQuota), diagnose.QueueQuotaExceeded, diagnose.MessageRefused),
	failure(nacked(packet.ClassNackReachQueueTimeout), diagnose.ReachQueueTimeout, diagnose.MessageRefused),
	failure(func(w *World) {
		w.thenSilence(script.Asking(w.orderTo(`DIRECT=TCP:192.0.2.20\orders`), packet.AckFullReachQueue, w.Shop.Queue("admin")))
	}, diagnose.ArrivalUnconfirmed),
	failure(func(w *World) {
		m := w.Order()
		check(m.User.SetResponse(script.Name(`DIRECT=OS:shop-frontend-7d9f8c\private$\replies`)))
		w.thenSilence(m)
	}, diagnose.ReplyHostUnreachable),
	failure(func(w *World) {
		shop, depot := w.Session()
		m := w.Tx(1)
		m.Transaction.FinalAck = true
		shop.Deliver(m)
		depot.Order(m)
		w.Wait(5 * time.Minute)
		shop.Close()
	}, diagnose.DeliveredUnread),
	failure(func(w *World) { w.thenSilence(signed(w.Order(), packet.HashMD5)) }, diagnose.WeakSignatureHash),
	failure(func(w *World) {
		m := signed(w.Order(), packet.HashSHA512)
		m.Properties.BodyType, m.Properties.MessageBody = body.TypeBytes, wcfEnvelope
		w.thenSilence(m)
	}, diagnose.WCFDefaultSecurity),
	failure(func(w *World) {
		m := w.Order()
		m.Properties.BodyType = body.TypeBinary
		w.thenSilence(m)
	}, diagnose.UnreadableBody),
	{File: "outage.pcap.gz", Play: outage, Codes: []diagnose.Code{diagnose.OrderAckMissing, diagnose.ReturnPathBlocked}},
}

// knock is a connection attempt that a firewall drops.
func (w *World) knock(from, to *script.Host) {
	w.Attempt(from.Addr, to.Listener())
	w.Retransmit(3*time.Second, 6*time.Second)
}

func (w *World) neverOrdered(m *packet.UserMessage) {
	shop, _ := w.Session()
	shop.Deliver(m)
	w.Wait(30 * time.Second)
	shop.Deliver(m)
}

func (w *World) thenSilence(m *packet.UserMessage) {
	shop, _ := w.Session()
	shop.Deliver(m)
	w.Wait(5 * time.Minute)
	shop.Close()
}

func nacked(class packet.Class) func(*World) {
	return func(w *World) {
		shop, depot := w.Session()
		m := script.Asking(w.Order(), packet.AckNackReceive, w.Shop.Queue("admin"))
		shop.Deliver(m)
		depot.Deliver(depot.AdminAck(m, class))
	}
}

func finallyRefused(class packet.Class) func(*World) {
	return func(w *World) {
		shop, depot := w.Session()
		m := w.Tx(1)
		shop.Deliver(m)
		depot.Deliver(depot.TxAck(m, class), depot.TxAck(m, packet.ClassOrderAck))
	}
}

// outage is a minute of steady orders, during which a branch's payments stick because nothing can connect back to it.
func outage(w *World) {
	branch := w.Host("198.51.100.7", strangerID.String())
	random := rand.New(rand.NewPCG(1, 2))
	payment := script.Transactional(branch.Message(w.Depot.Queue("payments"), "invoice 2041", []byte(`{"amount":129.5}`)), Sequence, 1)
	till, _ := branch.Session(w.Depot)
	till.Deliver(payment)
	w.knock(w.Depot, branch)
	shop, _ := w.Session()
	for second := range 50 {
		for range 1 + random.IntN(2+min(second, 50-second)/5) {
			shop.Deliver(script.Recoverable(w.Order()))
		}
		if w.Wait(time.Second); second == 20 {
			till.Deliver(payment)
		}
	}
}
