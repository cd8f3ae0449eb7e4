package api

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

func TestSendTakesAnObjectAnArrayOrLines(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues/orders/messages", "\ufeff{\r\n  \"text\": \"a\",\r\n  \"priority\": 3\r\n}\r\n")
	assert.Len(t, f.do(201, "POST /v1/queues/orders/messages", `[ {"body_base64":"Yg=="} , {"text":"}\"]"} ]`).IDs, 2)
	f.do(201, "POST /v1/queues/orders/messages", `{"text":"é","body_type":31}`+"\r\n\r\n"+`{"text":"\\"}`)
	f.holds("orders", `a b }"] é \`)
}

func TestRawBodiesPassUnchanged(t *testing.T) {
	f := newFixture(t)
	id := f.do(201, "POST /v1/queues/orders/raw?label=a%0D%0Ab&priority=7", "\x00\xff{", "Content-Type", mediaJSON).IDs[0]
	a := f.do(200, "POST /v1/queues/orders/receive", "", "Accept", mediaRaw)
	assert.Equal(t, "\x00\xff{", string(a.raw))
	assert.Equal(t, []string{id, "a%0D%0Ab"}, []string{a.header.Get("Msmq-Id"), a.header.Get("Msmq-Label")})
	f.do(204, "POST /v1/leases/"+a.header.Get(headerLease)+"/commit", "")
	f.do(204, "POST /v1/queues/orders/receive?wait=0.001", "", "Accept", mediaRaw)

	f.do(201, "POST /v1/queues/orders/raw?format=activex", "hi")
	m := f.messages(f.do(200, "GET /v1/queues/orders/messages", ""))[0]
	assert.Equal(t, []byte("h\x00i\x00"), m.Body)
	assert.EqualValues(t, 31, m.BodyType)
}

func TestBadRequestsNameTheCauseAndQueueNothing(t *testing.T) {
	f := newFixture(t)
	const send = "POST /v1/queues/orders/messages"
	for _, c := range []struct {
		status                      int
		line, content, code, detail string
	}{
		{400, send, `{"order":17}`, "invalid", `no field "order"`},
		{400, send, `{"id":17}`, "invalid", `"id"`},
		{400, send, `[{"text":"a"},{"priority":9}]`, "invalid", "message 2"},
		{400, send, `[{"text":"a"} {"text":"b"}]`, "invalid", "comma"},
		{400, send, `[{"text":"a"}`, "invalid", "does not end"},
		{400, send, `[null]`, "invalid", "JSON object"},
		{400, send, `{"text":"a"`, "invalid", "message 1"},
		{400, send, `{"body_base64":"!"}`, "invalid", "body_base64"},
		{400, send, `{"body_base64":"YQ==","text":"edited"}`, "invalid", "text and body_base64 differ"},
		{400, send, `{"text":"a","time_to_be_received":-1}`, "invalid", "for no limit, leave the field out"},
		{400, send, `{"text":"a","time_to_reach_queue":-1}`, "invalid", "for no limit, leave the field out"},
		{400, send, ``, "invalid", "no message"},
		{400, send, `{"ack":"full-receive"}`, "invalid", "admin queue"},
		{400, send, `{"label":"` + strings.Repeat("l", 250) + `"}`, "invalid", "249"},
		{400, send + "?wait=delivered", `{}`, "invalid", "transferred, queued or received"},
		{400, "POST /v1/queues/pay/messages", `{}`, "invalid", "transactional"},
		{404, "POST /v1/queues/missing/messages", `{}`, "no-such-queue", "missing"},
		{400, "POST /v1/queues/orders/raw?priority=high", "x", "invalid", "priority"},
		{413, "POST /v1/queues/orders/raw", strings.Repeat("x", packet.MaxSize+1), "limit", "4194304"},
		{400, "POST /v1/queues/orders/receive?corelation_id=x", "", "invalid", "unknown parameter"},
		{400, "POST /v1/queues/orders/receive?id=", "", "invalid", "message id"},
		{400, "POST /v1/queues/orders/receive?wait=1h", "", "invalid", "5m"},
		{400, "POST /v1/queues/orders/receive?max=0", "", "invalid", "65536"},
		{400, "GET /v1/queues/orders/messages?at=1&last=true", "", "invalid", "only one"},
		{409, "POST /v1/queues", `{"name":"ORDERS"}`, "exists", "orders"},
		{400, "POST /v1/queues", `{"name":"q","qouta":1}`, "invalid", "qouta"},
		{410, "POST /v1/leases/none/commit", "", "lease-ended", "expired"},
		{405, "PUT /v1/queues", "", "method-not-allowed", "GET or POST"},
		{404, "GET /v1/nothing", "", "no-such-route", "openapi.json"},
	} {
		a := f.do(c.status, c.line, c.content)
		assert.Equal(t, "urn:msmq:problem:"+c.code, a.Type, c.line)
		assert.Contains(t, strings.ToLower(a.Detail), strings.ToLower(c.detail), c.line)
	}
	f.do(400, send, "\x05\x00\x00\x80{}", "Content-Type", mediaBatch)
	assert.Empty(t, f.messages(f.do(200, "GET /v1/queues/orders/messages", "")))
}

func TestARetryWithItsKeyQueuesNothing(t *testing.T) {
	f := newFixture(t)
	first := f.do(201, "POST /v1/queues/orders/raw", "once", headerKey, "k")
	assert.Equal(t, first.IDs, f.do(201, "POST /v1/queues/orders/raw", "once", headerKey, `"k"`).IDs)
	f.do(422, "POST /v1/queues/orders/raw", "another", headerKey, "k")
	f.as(f.do(201, "POST /v1/tokens", `{"name":"second"}`).Token).do(201, "POST /v1/queues/orders/raw", "theirs", headerKey, "k")
	f.holds("orders", "once theirs")
}

func TestAnExpiredLeaseReturnsItsMessagesToALongPoll(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a", "b", "c")
	expired := f.do(200, "POST /v1/queues/orders/receive?max=9&lease=30ms", "")
	again := f.do(200, "POST /v1/queues/orders/receive?max=9&wait=1m", "")
	assert.Equal(t, "a b c", f.texts(again))
	f.do(410, "POST /v1/leases/"+expired.Lease+"/commit", "")
	f.do(400, "POST /v1/leases/"+again.Lease+"/commit?count=4", "")
	f.do(204, "POST /v1/leases/"+again.Lease+"/commit?count=2", "")
	f.holds("orders", "c")
}

func TestATransactionIsAllOrNone(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "in")
	lease := f.do(200, "POST /v1/queues/orders/receive", "").Lease
	const form = `{"commit":[%q],"sends":[{"destination":"other","messages":[{"text":"x"}]},{"destination":%q,"messages":[{"text":"y","delivery":"transactional"}]}]}`
	f.do(404, "POST /v1/transactions", fmt.Sprintf(form, lease, "missing"))
	f.holds("other", "")
	assert.Len(t, f.do(201, "POST /v1/transactions", fmt.Sprintf(form, lease, "pay")).IDs, 2)
	f.do(410, "POST /v1/transactions", fmt.Sprintf(form, lease, "pay"))
	f.holds("other", "x")
	f.holds("pay", "y")
	assert.Equal(t, "0", string(f.do(200, "GET /v1/queues/orders", "").Messages))
}

func TestPeekAndSearchGoPageByPage(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "one", "two", "Needle 3")
	f.do(201, "POST /v1/queues/orders/raw?format=activex", "a NEEDLE")
	f.do(201, "POST /v1/queues/orders/raw?label=needles", "five")
	first := f.do(200, "GET /v1/queues/orders/messages?max=2", "")
	assert.Equal(t, "Needle 3 a NEEDLE", f.texts(f.do(200, "GET /v1/queues/orders/messages?max=2&after="+first.Next, "")))
	assert.Equal(t, "one", f.texts(f.do(200, "GET /v1/queues/orders/messages?max=2&before="+first.Next, "")))

	found := f.do(200, "GET /v1/queues/orders/search?text=neeDle&max=2", "")
	assert.Equal(t, "Needle 3 a NEEDLE", f.texts(found))
	require.False(t, found.Done)
	found = f.do(200, "GET /v1/queues/orders/search?text=neeDle&after="+found.Next, "")
	assert.Equal(t, "five", f.texts(found))
	assert.True(t, found.Done)
	assert.Equal(t, 1, found.Scanned)
}

func TestReplayKeepsAMessageThatCannotBeSent(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues/orders/raw?dead_letter=true&label=kept", "x")
	f.do(200, "POST /v1/queues/orders/purge", "")
	f.do(404, "POST /v1/queues/system$;deadletter/move?to=missing", "")
	f.do(200, "POST /v1/queues/system$;deadletter/move", "")
	f.holds("system$;deadletter", "")
	f.do(400, "POST /v1/queues/orders/move", "")
	f.do(200, "POST /v1/queues/orders/move?to=pay", "")
	m := f.messages(f.do(200, "GET /v1/queues/pay/messages", ""))[0]
	assert.Equal(t, "kept", m.Label)
	assert.Equal(t, packet.ClassNormal, m.Class)
	assert.Equal(t, message.Transactional, m.Delivery)
}

func BenchmarkJSONBatches(b *testing.B) {
	f, m := newFixture(b), message.Message{Body: []byte(strings.Repeat("\xff", 1024))}
	const count = 2000
	batch, client := strings.Repeat(string(m.AppendJSON(nil))+"\n", count), Remote(f.url, f.token, nil)
	defer client.Close(b.Context())
	l, err := client.begin(b.Context())
	require.NoError(b, err)
	defer l.end()
	post := func(path string, query url.Values, content []byte) string {
		header, answer, err := l.fetch(b.Context(), request{method: "POST", path: path, query: query, body: content})
		require.NoError(b, err)
		freeBuffer(answer)
		return header.Get(headerLease)
	}
	for content := []byte(batch); b.Loop(); {
		post("/v1/queues/orders/messages", nil, content)
		post("/v1/leases/"+post("/v1/queues/orders/receive", url.Values{"max": {"2000"}, "max_bytes": {"4000000"}}, nil)+"/commit", nil, nil)
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "messages/s")
}
