package srmp_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/srmp"
)

// examples returns the requests of MC-MQSRM 4.1 to 4.4. Publishing spread them over paragraphs, so the
// envelopes are joined again and the parts' lengths counted anew.
func examples(t *testing.T) (requests []srmp.Request) {
	text := string(testenv.Shared(t, "spec/MC-MQSRM.md"))
	text = text[strings.Index(text, "\n## 4.1 "):strings.Index(text, "\n## 4.5 ")]
	text = strings.NewReplacer("\n\n", "\n", "\u00a0", " ").Replace(text)
	for _, example := range strings.Split(text, "\nPOST ")[1:] {
		envelope := regexp.MustCompile(`>\s+<`).ReplaceAllString(envelopeOf(srmp.Request{Body: []byte(example)}), "><")
		envelope = regexp.MustCompile(`\s+xmlns`).ReplaceAllString(envelope, " xmlns")
		found := regexp.MustCompile(`(?s)boundary="(.*?)".*Content-Id: (\S+)\n(.*?)(--|—)MSMQ - SOAP`).FindStringSubmatch(example)
		if found == nil {
			requests = append(requests, srmp.Request{ContentType: "text/xml", Body: []byte(envelope)})
			continue
		}
		requests = append(requests, srmp.Request{
			ContentType: `multipart/related; boundary="` + found[1] + `"; type=text/xml`,
			Body: fmt.Appendf(nil, "--%[1]s\r\nContent-Type: text/xml; charset=UTF-8\r\nContent-Length: %d\r\n\r\n%s"+
				"--%[1]s\r\nContent-Type: application/octet-stream\r\nContent-Length: %[4]d\r\nContent-Id: %s\r\n\r\n%s--%[1]s--",
				found[1], len(envelope), envelope, len(found[3]), found[2], found[3]),
		})
	}
	require.Len(t, requests, 11)
	return requests
}

func TestTheSpecificationsExamples(t *testing.T) {
	var packets []*packet.UserMessage
	for i, r := range examples(t) {
		p, err := decode(r.ContentType, r.Body)
		require.NoError(t, err, "request %d", i+1)
		packets = append(packets, p)
	}
	simple := asMessage(packets[0])
	assert.Equal(t, message.Message{
		ID: srmp.Anonymous, Delivery: message.Express, Priority: message.PriorityOf(3), Label: "mqsender label", Body: []byte("First Message"),
		Destination: "DIRECT=http://machine2/msmq/private$/simpleq", TimeToReachQueue: 24 * time.Hour, SentTime: time.Date(2007, 6, 8, 16, 44, 19, 0, time.UTC),
	}, simple)

	order := asMessage(packets[1])
	assert.Equal(t, `caf195ea-615c-4264-ae08-11a4e60194c0\20503`, order.ID.String())
	assert.Equal(t, []time.Duration{96 * time.Hour, 0}, []time.Duration{order.TimeToReachQueue, order.TimeToBeReceived})

	asking := asMessage(packets[2])
	assert.Empty(t, asking.Label)
	assert.Equal(t, packet.AckArrival|packet.AckReceive|packet.NackReceive, asking.Ack)
	assert.Equal(t, "DIRECT=http://machine1/MSMQ/private$/receipts", asking.AdminQueue)
	assert.Equal(t, "DIRECT=http://machine1/MSMQ/private$/Q1", asking.ResponseQueue)
	assert.Equal(t, "http://machine1/MSMQ/private$/deliverydone", srmp.AdminQueue(packets[2], packet.ClassAckReceive).Direct.String())
	for i, class := range []packet.Class{packet.ClassAckReachQueue, packet.ClassAckReceive} {
		assert.Equal(t, class, packets[3+i].Properties.MessageClass)
		assert.Equal(t, srmp.Anonymous, packets[3+i].Properties.CorrelationID)
	}

	assert.Contains(t, srmp.ReceiptsOf(packets[5]).Stream, "SenderStream=XRntV")
	for n := range uint32(3) {
		m, receipt := packets[5+2*n], packets[6+2*n]
		assert.Equal(t, packet.TransactionHeader{TxSequenceID: 0x432B164300000006, TxSequenceNumber: n + 1, PreviousTxSequenceNumber: n}, m.Transaction)
		ack, _ := receipt.TxAck()
		assert.Equal(t, packet.TxAck{Class: packet.ClassOrderAck, TxSequenceID: 0x432B164300000006, TxSequenceNumber: n + 1, PreviousTxSequenceNumber: n}, ack)
		assert.Equal(t, m.User.SourceQueueManager, receipt.User.QueueManagerAddress)
		assert.Equal(t, "http://machine1/MSMQ/private$/receipts?SenderStream=XRntV", must(srmp.Encode(receipt)).URL)
	}
}

func TestWeWriteExample42AsItStands(t *testing.T) {
	want := examples(t)[1]
	got := must(srmp.Encode(must(decode(want.ContentType, want.Body))))
	number := strings.NewReplacer("boundary, 20503", "boundary, 26500")
	assert.Equal(t, want.ContentType, number.Replace(got.ContentType))
	assert.Equal(t, string(want.Body), number.Replace(string(got.Body)))
}
