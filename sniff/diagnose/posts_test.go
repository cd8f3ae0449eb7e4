package diagnose_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/srmp"
)

func verdicts(w *captures.World) (found []string) {
	for _, f := range findings(w.Pcap()) {
		found = append(found, fmt.Sprint(f.Code, " ", f.Certainty))
	}
	return found
}

func TestPostsFailOnlyIfTheyKeepFailing(t *testing.T) {
	likely, certain := []string{"posts-failing likely"}, []string{"posts-failing certain"}
	for _, c := range []struct {
		answers []int
		want    []string
	}{
		{[]int{503}, nil}, {[]int{503, 200}, nil}, {[]int{401, 401, 401, 200}, nil}, {[]int{500, 200, 500}, nil}, {[]int{307, 307, 307}, nil},
		{[]int{401, 401}, likely}, {[]int{200, 404, 404}, likely}, {[]int{403, 403, 403}, certain}, {[]int{500, 502, 503}, certain},
	} {
		w := captures.NewWorld()
		m := w.WebOrder("orders")
		for _, status := range c.answers {
			w.Post(m, status)
			w.Post(w.WebOrder("others"), 200)
			w.Wait(20 * time.Second)
		}
		assert.Equal(t, c.want, verdicts(w), c.answers)
	}
}

func TestStreamReceiptsThatKeepFailingAreFound(t *testing.T) {
	w := captures.NewWorld()
	ack := packet.TxAck{Class: packet.ClassOrderAck, TxSequenceID: captures.Sequence, TxSequenceNumber: 1}
	receipt := script.Must(srmp.StreamReceipt(ack, w.Order().User.SourceQueueManager, "http://"+w.Depot.Addr.String()+srmp.OrderQueuePath))
	w.Post(&receipt, 403, 403, 403)
	assert.Equal(t, []string{"posts-failing certain"}, verdicts(w))
}

func TestAFailedPostIsNotBlamedOnAMissingOrderAck(t *testing.T) {
	for _, c := range []struct {
		answers []int
		want    []string
	}{
		{[]int{403, 403, 403}, []string{"posts-failing certain"}}, {[]int{503, 200}, nil}, {[]int{503, 200, 200}, []string{"order-ack-missing certain"}},
	} {
		w := captures.NewWorld()
		m := script.Transactional(w.WebOrder("payments"), captures.Sequence, 1)
		srmp.Receipts{Stream: "http://" + w.Shop.Addr.String() + srmp.OrderQueuePath}.Attach(m)
		w.Post(m, c.answers...)
		assert.Equal(t, c.want, verdicts(w), c.answers)
	}
}
