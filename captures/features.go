package captures

import (
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// features are healthy traffic.
var features = []Scenario{
	{File: "express.pcap", Play: func(w *World) {
		w.ping(true)
		shop, depot := w.Session()
		shop.Send(w.Order(), w.Order())
		w.Wait(10 * time.Second) // Windows acknowledges after half of AckTimeout.
		depot.Ack()
		w.Wait(5 * time.Minute)
		shop.Close()
	}},
	{File: "recoverable.pcap", Play: func(w *World) {
		shop, depot := w.Session()
		request := script.Recoverable(w.Order())
		check(request.User.SetResponse(script.Name(w.Shop.Queue("replies"))))
		shop.Send(request, script.Recoverable(w.Order()), script.Recoverable(w.Order()))
		depot.Write(script.Encode(depot.Header(false)))
		w.Wait(3 * time.Millisecond)
		reply := script.Recoverable(w.Depot.Message(w.Shop.Queue("replies"), "shipped", []byte(`{"parcel":7}`)))
		reply.Properties.CorrelationID, reply.HasSession = request.ID(), true
		depot.Deliver(reply)
		shop.Close()
	}},
	{File: "transactional.pcap", Play: func(w *World) {
		shop, _ := w.Session()
		first, second := w.Tx(1), w.Tx(2)
		second.Transaction.FinalAck = true
		shop.Deliver(first, second)
		back, _ := w.Depot.Session(w.Shop)
		back.Order(second)
		w.Wait(40 * time.Second)
		back.Deliver(back.TxAck(second, packet.ClassAckReceive))
	}},
	{File: "acknowledgments.pcap", Play: func(w *World) {
		shop, depot := w.Session()
		m := script.Asking(w.Order(), packet.AckFullReachQueue|packet.AckFullReceive, w.Shop.Queue("admin"))
		shop.Deliver(m)
		depot.Deliver(depot.AdminAck(m, packet.ClassAckReachQueue))
		w.Wait(45 * time.Second)
		depot.Deliver(depot.AdminAck(m, packet.ClassAckReceive))
	}},
	{File: "reconnect.pcap", Play: func(w *World) {
		shop, depot := w.Session()
		first, second, third := w.Tx(1), w.Tx(2), w.Tx(3)
		shop.Deliver(first)
		depot.Order(first)
		shop.Send(second, third)
		depot.Reset()
		shop, depot = w.Session()
		second.Transaction.PreviousTxSequenceNumber = 0
		shop.Deliver(second, third)
		depot.Order(third)
		shop.Close()
		w.Wait(time.Minute)
		w.ping(true)
	}},
	{File: "slow-receiver.pcap", Play: func(w *World) {
		shop, depot := w.Shop.SessionWithWindow(w.Depot, 2)
		for _, delay := range []time.Duration{time.Second, 3 * time.Second} {
			shop.Send(script.Recoverable(w.Order()), script.Recoverable(w.Order()))
			w.Wait(delay)
			depot.Ack()
		}
	}},
	{File: "bodies.pcap", Play: func(w *World) {
		shop, _ := w.Session()
		send := func(label string, bodyType uint32, data, extension []byte) {
			m := w.Shop.Message(w.Depot.Queue("orders"), label, data)
			m.Properties.BodyType, m.Properties.ExtensionData = bodyType, extension
			shop.Deliver(m)
		}
		for _, sample := range [][2]string{{"xml", "Grüße"}, {"activex", "Grüße"}, {"activex-int32", "-42"}} {
			bodyType, data, err := body.Encode(sample[0], []byte(sample[1]))
			check(err)
			send(sample[0], bodyType, data, nil)
		}
		send("binary", body.TypeBinary, binaryString, nil)
		send("wcf", body.TypeBytes, wcfEnvelope, nil)
		for _, h := range []body.Headers{
			{Kind: body.NServiceBus, Pairs: []body.Header{{Key: "NServiceBus.EnclosedMessageTypes", Value: "Shop.PlaceOrder"}}},
			{Kind: body.Rebus, Pairs: []body.Header{{Key: "rbs2-msg-type", Value: "Shop.PlaceOrder, Shop"}}},
		} {
			send(string(h.Kind), body.TypeNone, []byte(`{"boxes":3}`), script.Must(body.EncodeHeaders(h)))
		}
	}},
	{File: "headers.pcap", Play: func(w *World) {
		shop, _ := w.Session()
		m := signed(script.Recoverable(w.Order()), packet.HashSHA512)
		m.Base.Trace, m.HasDebug, m.Debug = true, true, packet.DebugHeader{HasQueue: true, QueueIdentifier: w.Shop.ID}
		m.HasSoap, m.Soap = true, packet.SoapHeader{Header: wire.EncodeUTF16("<h/>"), Body: wire.EncodeUTF16("<b/>")}
		check(m.SetDestinations([]packet.FormatName{script.Name(w.Depot.Queue("orders")), script.Name(w.Depot.Queue("audit"))}))
		shop.Deliver(m, w.orderTo("PRIVATE="+w.Depot.ID.String()+`\0000002a`), w.orderTo("PUBLIC=0c7e55d2-41b9-4a86-8f03-9d2b6a17e4c5"))
	}},
	{File: "hostile-text.pcap", Play: func(w *World) {
		shop, _ := w.Session()
		const markup = `</script><img src=x onerror="document.title='run'">`
		m := w.Shop.Message(w.Depot.Queue("orders"), "../\x1b[31m\u009b\u202e\n"+markup, []byte("\x1b]0;title\a\u009b"+markup))
		m.User.DestinationQueue.Direct = wire.EncodeUTF16("OS:depot\\private$\\\x1b[2J\u009b" + markup)
		shop.Deliver(m)
	}},
}

var (
	// binaryString is the string "hello" in MS-NRBF.
	binaryString = []byte("\x00\x01\x00\x00\x00\xff\xff\xff\xff\x01\x00\x00\x00\x00\x00\x00\x00\x06\x01\x00\x00\x00\x05hello\x0b")
	// wcfEnvelope is an MC-NMF preamble and a SOAP envelope in MC-NBFX.
	wcfEnvelope = []byte("\x00\x01\x00\x01\x04\x02\x1fnet.msmq://depot/private/orders\x03\x07" + "\x56\x02\x0b\x01s\x04\x56\x0e\x40\x05Order\x99\x013\x01\x01")
)

// signed gives a message the fields of a signature. They hold filler.
func signed(m *packet.UserMessage, hash uint32) *packet.UserMessage {
	m.HasSecurity, m.Properties.HashAlgorithm = true, hash
	m.Security = packet.SecurityHeader{
		SenderIDType: packet.SenderIDSID, SecurityID: script.Must(wire.ParseSID("S-1-5-21-1-2-3-1104")), DefaultProvider: true, HasSecurityData: true,
		Signature: slices.Repeat([]byte{0x51}, 64), SenderCert: slices.Repeat([]byte{0xce}, 32),
	}
	return m
}

func (w *World) ping(answered bool) {
	from, to := netip.AddrPortFrom(w.Shop.Addr, 50100), netip.AddrPortFrom(w.Depot.Addr, packet.PingPort)
	w.Datagram(from, to, script.Encode(packet.Ping{Cookie: 4, QMGUID: w.Shop.ID}))
	if answered {
		w.Datagram(to, from, script.Encode(packet.Ping{Cookie: 4, QMGUID: w.Depot.ID}))
	}
}

func check(err error) { script.Must(0, err) }
