package api

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
)

func (f *fixture) summaries(name, query string) (p summaryPage, previews []string) {
	require.NoError(f, json.Unmarshal(f.do(200, "GET "+queuePath(name, "/summaries?"+query), "").raw, &p))
	for _, s := range p.Summaries {
		previews = append(previews, s.Preview)
	}
	return p, previews
}

// firstPath is the path of a queue's first message.
func (f *fixture) firstPath(name string) string {
	p, _ := f.summaries(name, "max=1")
	return queuePath(name, "/messages/"+strconv.FormatUint(p.Next, 10))
}

func TestSummariesPageBothWaysAndSearch(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a", `b \n  c`)
	f.do(201, "POST /v1/queues/orders/raw?format=xml", "d & e")
	for query, want := range map[string]struct {
		previews []string
		done     bool
	}{
		"max=2": {[]string{"a", "b c"}, false}, "max=3": {[]string{"a", "b c", "d & e"}, true}, "text=D+%26": {[]string{"d & e"}, true},
		"last=true&max=1": {[]string{"d & e"}, false}, "last=true": {[]string{"d & e", "b c", "a"}, true}, "before=1": {nil, true},
	} {
		p, previews := f.summaries("orders", query)
		assert.Equal(t, want.previews, previews, query)
		assert.Equal(t, want.done, p.Done, query)
	}
	f.do(400, "GET /v1/queues/orders/summaries?text=a&last=true", "")
	f.do(400, "GET /v1/queues/orders/summaries?max=1001", "")
	f.do(404, "GET /v1/queues/none/summaries", "")
}

func TestInspectionExplainsADeadLetterAndAnImportTakesIt(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues/orders/raw?format=xml", "order 17")
	f.do(204, "POST /v1/leases/"+f.do(200, "POST /v1/queues/orders/receive", "").Lease+"/reject", "")
	var seen inspection
	require.NoError(t, json.Unmarshal(f.do(200, "GET "+f.firstPath("system$;rejected"), "").raw, &seen))
	assert.Equal(t, body.Decoded{Format: body.XML, Type: "string", Text: "order 17"}, seen.Decoded)
	assert.Equal(t, "the receiving application rejected the message", seen.Reason)
	assert.Contains(t, seen.Home, "orders")
	f.do(404, "GET /v1/queues/orders/messages/7", "")

	exported := string(seen.Message.AppendJSON(nil))
	f.do(400, "POST /v1/queues/other/messages", exported)
	f.do(201, "POST /v1/queues/other/messages?import=true", exported)
}

func TestResendKeepsTheOriginalUnlessItSucceeds(t *testing.T) {
	f := newFixture(t)
	f.do(200, "PATCH /v1/queues/orders", `{"retry_limit":1}`)
	f.do(201, "POST /v1/queues/orders/messages", `{"text":"secret","body_type":31,"encrypted":true}`)
	resend := "POST " + f.firstPath("orders") + "/resend"
	for edit, status := range map[string]int{
		`{"to":"none"}`: 404, `{"to":"other","encrypted":false}`: 400, `{"to":"other","priority":8}`: 400, `{}`: 400,
		`{"to":"DIRECT=TCP:127.0.0.9\\private$\\q"}`: 400, `{"to":"DIRECT=HTTP://127.0.0.9/msmq/private$/q"}`: 400, // neither can be encrypted for
	} {
		f.do(status, resend, edit)
		f.holds("orders", "secret")
	}
	f.as(f.do(201, "POST /v1/tokens", `{"name":"t","queues":["orders"]}`).Token).do(403, resend, `{"to":"other"}`)

	for range 2 {
		f.do(201, resend, `{"to":"other","keep":true,"text":"copy"}`, headerKey, "k")
	}
	f.holds("other", "copy")
	f.do(201, resend, `{"to":"pay","text":"é","label":"new"}`)
	f.do(404, resend, `{"to":"pay"}`)
	f.holds("orders", "")
	m := f.messages(f.do(200, "GET /v1/queues/pay/messages", ""))[0]
	assert.Equal(t, []byte{0xe9, 0}, m.Body)
	assert.Equal(t, "new", m.Label)
	assert.True(t, m.Encrypted)
}

func TestAMovedMessageThatCouldFailAsksToBeKept(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues/orders/messages", `{"text":"a"} {"text":"b","time_to_be_received":3600}`)
	f.do(200, "POST /v1/queues/orders/move?to=other&max=2", "")
	moved := f.messages(f.do(200, "GET /v1/queues/other/messages?max=2", ""))
	assert.False(t, moved[0].DeadLetter, "it cannot fail")
	assert.True(t, moved[1].DeadLetter)
	assert.True(t, renew(moved[0], nil).DeadLetter, "another host may refuse it")
}
