package qm_test

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/srmp"
	"github.com/msmq/msmq/wire"
)

// What the sample holds of security, SRMP and the directory. Nothing answers at 127.0.0.5 or 127.0.0.6 while it is made.
const (
	sealedTo     = `DIRECT=TCP:127.0.0.5\private$\vault`
	placedTo     = "PUBLIC=00000005-0000-0000-0000-000000000000"
	receiptsHost = "http://127.0.0.6"
	sampleSID    = "S-1-5-21-1-2-3-1001"
)

func makeSampleOfFeatures(w *world, a *host) {
	former, l := a.queues(`.\adopted`).formatName(`.\adopted`), w.listing()
	l.write("[host host5]", "id = "+wire.GUID{6}.String(), `[queue host5\q]`, "id = "+strings.TrimPrefix(placedTo, "PUBLIC="))
	l.domain().use(&a.options)
	a.options.Keys = securitytest.Folder(w, "alice", "alice")
	require.NoError(w, a.options.Keys.SetSettings(security.Settings{SID: sampleSID}))
	require.NoError(w, a.options.Keys.SetRecipient("127.0.0.5", &securitytest.ExchangeKey(w, "bob").PublicKey))
	require.NoError(w, a.Close())
	a.start()

	require.NoError(w, a.UpdateQueue(w.Context(), `.\adopted`, queue.Options{Label: former}))
	a.create("guarded", queue.Options{Access: queue.Access{
		Authenticate: true, Privacy: queue.PrivacyRequired, AllowSenders: []string{"alice", sampleSID},
		AllowFrom: []queue.Network{{Prefix: netip.MustParsePrefix("127.0.0.0/24")}},
	}}).send("guarded", protected(true, true))
	sealed := protected(true, true)
	sealed.DeadLetter = true
	a.send(sealedTo, sealed)
	a.send(placedTo, plain("placed")...)
	a.create("stream", queue.Options{Transactional: true}).postInStream(1)
}

// checkSampleOfFeatures runs without keys or a directory, on a copy of the host, which must stay as it is.
func checkSampleOfFeatures(w *world, dir string) {
	a := w.host(4)
	a.restore(dir)
	defer a.kill()
	guarded := a.peek("guarded")[0]
	assert.True(w, guarded.Authenticated && guarded.Encrypted)
	assert.Equal(w, []string{secretText, sampleSID}, []string{string(guarded.Body), guarded.SenderSID})

	adopted, err := a.Queue(`.\adopted`)
	require.NoError(w, err)
	require.NotEqual(w, adopted.Label, adopted.FormatName)
	a.send(adopted.Label, plain("by its former name")...)
	assert.Len(w, a.peek(`.\adopted`), 1)

	assert.Contains(w, a.outgoing(placedTo).LastError, "host5", "the place is known")
	_, err = a.PurgeOutgoing(w.Context(), sealedTo)
	require.NoError(w, err)
	assert.Contains(w, bodies(a.peek(queue.DeadLetter)), secretText, "the session key is kept")

	const orderQueue = "DIRECT=" + receiptsHost + `/msmq\private$\order_queue$`
	assert.Equal(w, 1, a.outgoing(orderQueue).Messages)
	a.postInStream(2)
	assert.Len(w, a.take("stream", 9), 2, "the stream goes on without a second start")
	assert.Equal(w, 4, a.outgoing(orderQueue).Messages, "a stream receipt and a final one for each")
	assert.Equal(w, 2, a.outgoing("DIRECT="+receiptsHost+"/msmq/private$/commitments").Messages)
}

// postInStream plays a host that sends over SRMP. Only the first message says where stream receipts go.
func (h *host) postInStream(number uint32) {
	p := packet.UserMessage{HasTransaction: true}
	p.Transaction = packet.TransactionHeader{TxSequenceID: 1, TxSequenceNumber: number, PreviousTxSequenceNumber: number - 1}
	p.User = packet.UserHeader{SourceQueueManager: wire.GUID{7}, MessageID: number, Recoverable: true, DeadLetter: true, TimeToBeReceived: packet.Forever}
	p.Base.TimeToReachQueue, p.Properties.Acks = packet.Forever, packet.AckArrival|packet.AckReceive
	names, err := packet.ParseFormatNames("DIRECT=http://127.0.0.1/msmq/private$/stream,DIRECT=" + receiptsHost + "/msmq/private$/deliveries")
	require.NoError(h.w, err)
	require.NoError(h.w, p.User.SetDestination(names[0]))
	require.NoError(h.w, p.User.SetAdmin(names[1]))
	srmp.Receipts{Stream: receiptsHost + srmp.OrderQueuePath, Commitment: receiptsHost + "/msmq/private$/commitments"}.Attach(&p)
	request, err := srmp.Encode(&p)
	require.NoError(h.w, err)

	listener := &port{conns: make(chan net.Conn, 1), closed: make(chan struct{})}
	near, far := net.Pipe()
	listener.conns <- pipe{far, netip.MustParseAddr("127.0.0.6")}
	go h.ServeSRMP(context.Background(), listener) //nolint:errcheck // it ends with the Manager
	client := srmp.NewClient(srmp.ClientConfig{
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		Dial:  func(context.Context, string, string) (net.Conn, error) { return near, nil },
	})
	defer client.Close()
	require.NoError(h.w, client.Post(h.w.Context(), &request, srmp.PostOptions{}))
	h.w.pass(time.Second)
}
