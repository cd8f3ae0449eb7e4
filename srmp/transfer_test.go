package srmp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/srmp"
)

var queueFor = map[message.Delivery]string{message.Express: "q", message.Recoverable: "q", message.Transactional: "tx"}

func TestEachDeliveryOverHTTPSWithReceipts(t *testing.T) {
	t.Parallel()
	options := qm.Options{SRMP: qm.SRMPOptions{TLS: mutualTLS(t)}}
	a, b := newHost(t, options), newHost(t, options)
	for delivery, name := range queueFor {
		m := everything
		m.Delivery, m.AdminQueue, m.Ack = delivery, a.name("acks"), packet.AckFullReachQueue|packet.AckFullReceive
		id := must(a.Transfer(a.context(), strings.ReplaceAll(b.name(name), "/", `\`), m))[0]
		arrived := a.take("acks")
		got := b.take(name)
		assert.Equal(t, []any{id, delivery, m.Label, m.Body, m.Extension}, []any{got.ID, got.Delivery, got.Label, got.Body, got.Extension})
		for class, ack := range map[packet.Class]message.Message{packet.ClassAckReachQueue: arrived, packet.ClassAckReceive: a.take("acks")} {
			assert.Equal(t, []any{class, id, m.Label, b.name(name)}, []any{ack.Class, ack.CorrelationID, ack.Label, ack.ResponseQueue})
		}
		assert.Equal(t, id, a.take(queue.Journal).ID)
		must(a.Confirm(a.context(), b.name(name), qm.Queued, message.Message{Delivery: delivery, Journal: true}))
		assert.Equal(t, a.take(queue.Journal).ID, b.take(name).ID)
	}
	a.awaitDrained()
	b.awaitDrained()
	assert.Zero(t, a.depth(queue.DeadXact)+a.depth(queue.DeadLetter)+a.depth(queue.Rejected)+b.depth(queue.Rejected))
}

func TestTheLargestMessageArrives(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{})
	m := message.Message{Delivery: message.Transactional, Body: make([]byte, packet.MaxSize-5000)}
	must(a.Transfer(a.context(), b.name("tx"), m, m))
	assert.Len(t, b.take("tx").Body, len(m.Body))
}

func TestAPurgeComesBackAsANackAndADeadLetter(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{})
	must(a.Transfer(a.context(), b.name("tx"), message.Message{Delivery: message.Transactional, DeadLetter: true, AdminQueue: a.name("acks"), Ack: packet.AckNackReceive}))
	must(b.PurgeQueue(b.context(), "tx"))
	assert.Equal(t, packet.ClassNackQPurged, a.take("acks").Class)
	assert.Equal(t, packet.ClassNackQPurged, a.take(queue.DeadXact).Class)
}

func TestARefusedMessageBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{})
	require.NoError(t, b.CreateQueue(b.context(), "full", queue.Options{Quota: 1}))
	require.NoError(t, b.CreateQueue(b.context(), "guarded", queue.Options{Access: queue.Access{Authenticate: true}}))
	for _, c := range []struct {
		queue, grave string
		delivery     message.Delivery
		told, logged packet.Class
	}{
		{"missing", queue.DeadLetter, message.Express, packet.ClassNackBadDstQ, packet.ClassNackBadDstQ},
		{"full", queue.DeadLetter, message.Recoverable, packet.ClassNackQExceedQuota, packet.ClassNackQExceedQuota},
		{"guarded", queue.DeadLetter, message.Recoverable, packet.ClassNackBadDstQ, packet.ClassNackBadSignature},
		{"q", queue.DeadXact, message.Transactional, packet.ClassNackNotTransactionalQ, packet.ClassNackNotTransactionalQ},
	} {
		m := message.Message{Delivery: c.delivery, Body: []byte("kept"), AdminQueue: a.name("acks"), Ack: packet.AckFullReachQueue}
		_, err := a.Transfer(a.context(), b.name(c.queue), m, m)
		require.ErrorContains(t, err, c.told.String())
		assert.NotContains(t, err.Error(), "does not exist", "the sender cannot know that")
		for range 2 {
			dead := a.take(c.grave)
			assert.Equal(t, []any{c.told, "kept"}, []any{dead.Class, string(dead.Body)})
			assert.Equal(t, c.told, a.take("acks").Class)
			assert.Equal(t, c.logged, b.take(queue.Rejected).Class)
		}
	}
	a.awaitDrained()
	assert.Zero(t, a.depth("acks")+a.depth(queue.DeadLetter)+a.depth(queue.DeadXact))
}

func TestOtherAnswersAreRetried(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{})
	relay := httputil.NewSingleHostReverseProxy(must(url.Parse(b.options.SRMP.URL)))
	var tries atomic.Int32
	relay.ModifyResponse = func(r *http.Response) error { // b has stored the message each time
		if n := int(tries.Add(1)); n <= 3 {
			r.StatusCode = []int{500, 404, 202}[n-1]
		}
		return nil
	}
	must(a.Transfer(a.context(), nameAt(webServer(t, relay.ServeHTTP), "q"), message.Message{}))
	assert.Equal(t, []int{4, 1}, []int{int(tries.Load()), b.depth("q")})
}

func TestAStreamGoesOnPastARefusedMessage(t *testing.T) {
	t.Parallel()
	a := newHost(t, qm.Options{})
	address, heard := listening(t, func(p *packet.UserMessage) error {
		if p.Transaction.TxSequenceNumber == 2 {
			return &srmp.Refusal{Text: "no"}
		}
		return nil
	})
	m := message.Message{Delivery: message.Transactional}
	ids := must(a.Send(a.context(), nameAt(address, "tx"), m, m, m))
	p := next(t, heard)
	assert.Equal(t, a.options.SRMP.URL+"/MSMQ/PRIVATE$/order_queue$", srmp.ReceiptsOf(p).Stream)
	for p.Transaction.TxSequenceNumber != 3 {
		p = next(t, heard)
	}
	assert.Equal(t, uint32(1), p.Transaction.PreviousTxSequenceNumber)
	assert.Equal(t, ids[1], a.take(queue.DeadXact).ID)
	assert.Equal(t, 2, must(a.Outgoing())[0].Unordered, "an answer of 200 releases no stream message")
}

func inStream(number uint32, receiptsTo string) *packet.UserMessage {
	p := packetFor(nameAt("http://peer.test", "tx"), number, message.Message{Delivery: message.Transactional})
	p.Transaction = packet.TransactionHeader{TxSequenceID: 9, TxSequenceNumber: number, PreviousTxSequenceNumber: number - 1}
	srmp.Receipts{Stream: receiptsTo}.Attach(p)
	return p
}

func TestAStreamsReceiptURLSurvivesARestart(t *testing.T) {
	t.Parallel()
	b := newHost(t, qm.Options{})
	address, heard := listening(t, accept)
	receiptsTo := address + "/any/path?SenderStream=a+b;c"
	post := func(number uint32) { require.NoError(t, b.post(inStream(number, receiptsTo))) }
	post(2) // before its stream's start
	post(1)
	next(t, heard)
	b.awaitDrained()
	require.NoError(t, b.Close())
	b.start()
	post(2)
	receipt := next(t, heard)
	ack, _ := receipt.TxAck()
	assert.Equal(t, []any{receiptsTo, uint32(2), sender}, []any{srmp.ReceiptsOf(receipt).Stream, ack.TxSequenceNumber, receipt.User.QueueManagerAddress})
	post(1)
	post(4)
	assert.Equal(t, 2, b.depth("tx"))
}

func TestWaitingStreamReceiptsDoNotPileUp(t *testing.T) {
	t.Parallel()
	b := newHost(t, qm.Options{Offline: true})
	for number := range uint32(10) {
		require.NoError(t, b.post(inStream(number+1, "http://peer.test/receipts")))
	}
	assert.Equal(t, []int{10, 2}, []int{b.depth("tx"), must(b.Outgoing())[0].Messages})
}

func TestWhatHTTPCannotCarryIsRefusedAtSend(t *testing.T) {
	t.Parallel()
	m := must(qm.Open(t.TempDir(), qm.Options{Offline: true}))
	defer m.Close()
	for want, bad := range map[string]message.Message{
		"must be an HTTP format name": {AdminQueue: `DIRECT=OS:host\private$\acks`},
		"signed or encrypted":         {Encrypted: true},
		"cannot be signed":            {Sign: true},
		"U+001B":                      {Label: "\x1b"},
		"--srmp":                      {Delivery: message.Transactional},
	} {
		_, err := m.Send(t.Context(), "DIRECT=HTTPS://peer.test/msmq/private$/q", bad)
		require.ErrorIs(t, err, queue.ErrInvalid)
		assert.ErrorContains(t, err, want)
	}
	_, err := m.Send(t.Context(), "MULTICAST=234.1.1.1:8001", message.Message{})
	assert.ErrorContains(t, err, "multicast is not supported")
	assert.Empty(t, must(m.Outgoing()))
}

func TestAnUntrustedServerGetsNothing(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{SRMP: qm.SRMPOptions{TLS: mutualTLS(t)}})
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := a.Transfer(ctx, b.name("q"), message.Message{})
		failed <- err
	}()
	a.awaitLog("certificate")
	cancel()
	assert.ErrorContains(t, <-failed, "never left and was withdrawn")

	anonymous := b.options.SRMP.TLS.Clone()
	anonymous.Certificates = nil
	c := newHost(t, qm.Options{SRMP: qm.SRMPOptions{TLS: anonymous}})
	must(c.Send(t.Context(), b.name("q"), message.Message{}))
	b.awaitLog("client didn't provide a certificate")
	assert.Zero(t, b.depth("q"))
}

func TestAllowHoldsForPostsReceiptsAndRedirects(t *testing.T) {
	t.Parallel()
	address, heard := listening(t, accept)
	named := strings.Replace(address, "127.0.0.1", "peer.test", 1)
	redirect := webServer(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, named+r.URL.Path, http.StatusFound) })

	// What b takes while loopback is allowed, it must not acknowledge once loopback is not.
	b := newHost(t, qm.Options{})
	for i, admin := range []string{address, named} {
		require.NoError(t, b.post(packetFor(b.name("q"), uint32(i+1), message.Message{AdminQueue: nameAt(admin, "acks"), Ack: packet.AckReceive})))
	}
	must(b.Transfer(b.context(), nameAt(redirect, "q"), message.Message{}))
	next(t, heard)
	require.NoError(t, b.Close())
	b.options.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")}
	b.options.SRMP.Proxy = func(r *http.Request) (*url.URL, error) { // the listener would take it as a proxy too
		if "http://"+r.URL.Host == redirect {
			return nil, nil
		}
		return url.Parse(address)
	}
	b.start()

	require.ErrorContains(t, b.post(packetFor(b.name("q"), 3, message.Message{})), "403")
	b.take("q")
	b.take("q")
	must(b.Send(b.context(), nameAt(redirect, "q"), message.Message{}))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		outgoing := must(b.Outgoing())
		assert.Len(c, outgoing, 3)
		for _, o := range outgoing {
			assert.Contains(c, o.LastError, "not in the allow list")
		}
	}, patience, 5*time.Millisecond)
	assert.Empty(t, heard)

	must(b.Transfer(b.context(), "DIRECT=HTTP://behind-the-proxy.test/msmq/private$/q", message.Message{Label: "a local program's"}))
	assert.Equal(t, "a local program's", next(t, heard).Properties.Label.String())
}

func TestARedirectNeverDropsTLS(t *testing.T) {
	t.Parallel()
	address, heard := listening(t, accept)
	server := httptest.NewTLSServer(http.RedirectHandler(address, http.StatusTemporaryRedirect))
	defer server.Close()
	client := srmp.NewClient(srmp.ClientConfig{TLS: server.Client().Transport.(*http.Transport).TLSClientConfig, Proxy: noProxy})
	defer client.Close()
	r := requestFor("q", 1, message.Message{})
	r.URL = server.URL
	require.ErrorContains(t, client.Post(t.Context(), &r, srmp.PostOptions{}), "unencrypted")
	assert.Empty(t, heard)
}

func TestARefusedMessageWaitsForRoomAmongTheDeadLetters(t *testing.T) {
	t.Parallel()
	a, b := newHost(t, qm.Options{}), newHost(t, qm.Options{})
	require.NoError(t, a.UpdateQueue(a.context(), queue.DeadLetter, queue.Options{Quota: 1}))
	must(a.Send(a.context(), b.name("missing"), message.Message{Body: []byte("kept")}))
	a.awaitLog("has no room for the message")
	require.NoError(t, a.UpdateQueue(a.context(), queue.DeadLetter, queue.Options{Quota: 1 << 20}))
	assert.Equal(t, "kept", string(a.take(queue.DeadLetter).Body))
}

func TestReceiptsNeedAUsableURL(t *testing.T) {
	t.Parallel()
	_, err := qm.Open(t.TempDir(), qm.Options{SRMP: qm.SRMPOptions{URL: "https://shop/behind/a/proxy"}})
	require.ErrorContains(t, err, "no path")
	m := must(qm.Open(t.TempDir(), qm.Options{Offline: true}))
	defer m.Close()
	_, err = m.Confirm(t.Context(), nameAt("http://127.0.0.1", "q"), qm.Queued, message.Message{})
	assert.ErrorContains(t, err, "--srmp")
}
