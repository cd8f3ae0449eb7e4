package console_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each view")

// orders makes up messages in three formats.
func orders(t *testing.T, from, n int) (messages []message.Message) {
	for i := from; i < from+n; i++ {
		kind := []string{"PlaceOrder", "ReserveStock", "ShipOrder", "PlaceOrder", "CancelOrder"}[i%5]
		m := message.Message{Label: fmt.Sprintf("%s %d", kind, 48200+i), DeadLetter: true}
		var err error
		switch kind {
		case "ShipOrder":
			m.Body = fmt.Appendf(nil, "<?xml version=\"1.0\"?>\r\n<Shipment><Order>%d</Order><Parcels><Kg>%d</Kg></Parcels></Shipment>", 48200+i, 1+i%9)
		case "CancelOrder":
			m.BodyType, m.Body, err = body.Encode("activex", []byte("out of stock"))
		default:
			m.Body = fmt.Appendf(nil, `{"orderId":%d,"customer":"C-%d","lines":[{"sku":"BOLT-M8","quantity":%d,"price":0.35}],"currency":"EUR"}`, 48200+i, 1000+i*37%900, 10+i*70%400)
			m.Extension, err = body.EncodeHeaders(body.Headers{Kind: body.NServiceBus, Pairs: []body.Header{
				{Key: "NServiceBus.EnclosedMessageTypes", Value: "Shop.Messages." + kind}, {Key: "NServiceBus.ContentType", Value: "application/json"},
			}})
		}
		require.NoError(t, err)
		messages = append(messages, m)
	}
	return messages
}

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("pass -screenshots FOLDER to run this test")
	}
	s := connected(t, openChromium(t), "audit", "invoices", "shipping")
	require.NoError(t, s.manager.CreateQueue(t.Context(), "orders", queue.Options{Label: "Orders from the web shop", Journal: true}))
	require.NoError(t, s.manager.CreateQueue(t.Context(), "payments", queue.Options{Transactional: true}))
	shoot := func(name string) {
		var picture struct{ Data []byte }
		require.NoError(t, json.Unmarshal(s.must("Page.captureScreenshot", nil), &picture))
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o600))
	}
	s.must("Page.navigate", object{"url": s.url})
	s.sees("form", "")
	shoot("sign-in")
	s.send("orders", orders(t, 0, 300)...)
	s.send("invoices", orders(t, 0, 40)...)
	s.settle("invoices", 3, (*qm.Lease).Reject)
	late := orders(t, 7, 1)
	late[0].TimeToBeReceived = time.Second
	s.send("shipping", late...)
	s.signIn(s.token)
	for i := range 160 {
		s.send("orders", orders(t, 300+i*31, int(22+16*math.Sin(float64(i)/14)))...)
		s.settle("orders", 6+i/7, (*qm.Lease).Commit)
		s.send("audit", orders(t, i, 2)...)
		time.Sleep(200 * time.Millisecond)
	}
	shoot("queues")
	s.click("td a", "orders")
	s.click("tr:nth-child(n+3) .opener", "PlaceOrder")
	s.sees(".detail pre", "")
	shoot("queue")
	s.click("button", "Edit and resend")
	shoot("resend")
	s.press("Escape")
	s.click("button", "Theme")
	s.click("button", "Send a message")
	shoot("send")
	s.press("Escape")
	s.visit("dead", "")
	s.click(".opener", "ShipOrder")
	s.sees(".detail pre", "")
	shoot("dead")
	for _, view := range []string{"outgoing", "sessions"} {
		s.visit(view, "")
		s.sees("td", "")
		shoot(view)
	}
	s.resize(420, 800)
	s.visit("queues", "orders")
	s.sees(".opener", "")
	shoot("narrow")
}
