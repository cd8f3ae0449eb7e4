package captures

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/srmp"
)

// overHTTP is SRMP traffic.
var overHTTP = []Scenario{
	{File: "srmp.pcap", Play: func(w *World) {
		there, back := w.dialWeb(w.Shop, w.Depot), w.dialWeb(w.Depot, w.Shop)
		acks := webQueue(w.Shop, "acks")
		order := script.Asking(script.Recoverable(w.orderTo(webQueue(w.Depot, "orders"))), packet.AckArrival, acks)
		there.post(order, http.StatusOK)
		receipt := w.Depot.Message(acks, order.Properties.Label.String(), nil)
		receipt.Properties.MessageClass, receipt.Properties.CorrelationID = packet.ClassAckReachQueue, order.ID()
		receipt.User.ResponseQueue = order.User.DestinationQueue
		back.post(receipt, http.StatusOK)

		receiptsTo := "http://" + w.Shop.Addr.String() + srmp.OrderQueuePath
		var last *packet.UserMessage
		for number := range uint32(2) {
			last = script.Transactional(w.orderTo(webQueue(w.Depot, "payments")), Sequence, number+1)
			last.User.DeadLetter = number == 1
			srmp.Receipts{Stream: receiptsTo}.Attach(last)
			there.post(last, http.StatusOK)
		}
		for _, class := range []packet.Class{packet.ClassOrderAck, packet.ClassAckReceive} {
			w.Wait(500 * time.Millisecond)
			ack := packet.TxAck{Class: class, TxSequenceID: Sequence, TxSequenceNumber: 2, MessageID: last.ID()}
			m, stamp := script.Must(srmp.StreamReceipt(ack, last.User.SourceQueueManager, receiptsTo)), w.Depot.Message(acks, "", nil).User
			m.User.SourceQueueManager, m.User.MessageID, m.User.SentTime = stamp.SourceQueueManager, stamp.MessageID, stamp.SentTime
			back.post(&m, http.StatusOK)
		}
	}},
	{File: "srmp-refused.pcap", Codes: []diagnose.Code{diagnose.MessageRefused}, Play: func(w *World) {
		there, order := w.dialWeb(w.Shop, w.Depot), script.Recoverable(w.orderTo(webQueue(w.Depot, "odrers")))
		there.post(order, http.StatusInternalServerError)
		w.Wait(20 * time.Second)
		there.post(order, http.StatusBadRequest)
	}},
	{File: "posts-failing.pcap", Codes: []diagnose.Code{diagnose.PostsFailing}, Play: func(w *World) {
		w.Post(script.Recoverable(w.WebOrder("orders")), http.StatusForbidden, http.StatusForbidden, http.StatusForbidden)
	}},
}

func webQueue(h *script.Host, name string) string {
	return fmt.Sprintf("DIRECT=http://%s/msmq/private$/%s", h.Addr, name)
}

// web is an HTTP connection.
type web struct{ client, server *script.End }

func (w *World) dialWeb(from, to *script.Host) (c web) {
	c.client, c.server = w.Dial(from.Addr, netip.AddrPortFrom(to.Addr, 80))
	return c
}

// WebOrder returns the shop's next message to one of the depot's queues, named by its URL.
func (w *World) WebOrder(queue string) *packet.UserMessage {
	return w.orderTo(webQueue(w.Depot, queue))
}

// Post posts a message from the shop to the depot on a new connection, once for each answer, 20 s apart.
func (w *World) Post(m *packet.UserMessage, answers ...int) {
	c := w.dialWeb(w.Shop, w.Depot)
	for i, status := range answers {
		if i > 0 {
			w.Wait(20 * time.Second)
		}
		c.post(m, status)
	}
}

func (c web) post(m *packet.UserMessage, status int) {
	r := script.Must(srmp.Encode(m))
	to := script.Must(url.Parse(r.URL))
	head := bytes.NewBuffer(fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", to.RequestURI(), to.Host, len(r.Body)))
	check(r.Header().Write(head))
	c.client.Write(fmt.Appendf(head.Bytes(), "\r\n%s", r.Body))
	c.server.Write(fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Length: 0\r\n\r\n", status, http.StatusText(status)))
}
