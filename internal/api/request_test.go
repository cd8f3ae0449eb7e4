package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParametersInTheBodyAreRefused(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a", "b", "c")
	assert.Contains(t, f.do(400, "POST /v1/queues/orders/receive", `{"max":2}`).Detail, "in the URL: max, ")
	lease := f.do(200, "POST /v1/queues/orders/receive?max=2", "{}").Lease
	f.do(400, "POST /v1/leases/"+lease+"/commit", `{"count":1}`)
	f.do(400, "POST /v1/leases/"+lease+"/commit", "count=1") // as curl -d sends it
	f.do(204, "POST /v1/leases/"+lease+"/release", "null\n")
	f.do(400, "POST /v1/queues/orders/purge", `{"lookup_ids":["1"]}`)
	f.holds("orders", "a b c")
}

func TestDescriptionSaysWhichRoutesTakeABody(t *testing.T) {
	spec, err := loadSpec()
	require.NoError(t, err)
	f := newFixture(t)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.RequestBody == nil {
				assert.Contains(t, f.do(400, method+" "+path, "x").Detail, "takes no body", path)
			}
		}
	}
}

func TestTransactionReadsMessagesAsASendDoes(t *testing.T) {
	f := newFixture(t)
	send := func(status int, messages string) string {
		return f.do(status, "POST /v1/transactions", `{"sends":[{"destination":"orders","messages":[`+messages+`]}]}`).Detail
	}
	assert.Contains(t, send(400, `{"text":"a"},{"text":"edited","body_base64":"YQ=="}`), "send 1, message 2: text and body_base64 differ")
	assert.Contains(t, send(400, `null`), "must be a JSON object")
	send(201, `{"text":"a","body_base64":"YQ=="}, {"body_base64":"Yg=="}, {"text":"c"}`)
	f.holds("orders", "a b c")
}

func TestBadJSONBodiesAreExplained(t *testing.T) {
	f := newFixture(t)
	for content, want := range map[string]string{
		``:                                 "needs a JSON object",
		`["q"]`:                            "needs a JSON object",
		`{"name":"q","quota":"10MB"}`:      `field "quota" takes a whole number`,
		`{"name":"q","journal":"true"}`:    `field "journal" takes true or false`,
		`{"name":7}`:                       `field "name" takes a string`,
		"{\"name\":\"caf\xe9\"}":           "is not UTF-8",
		`{"name":"q"}}, "journal": true }`: "goes on after",
	} {
		assert.Contains(t, f.do(400, "POST /v1/queues", content).Detail, want, content)
	}
	f.fill("orders", "a")
	f.do(400, "POST "+f.firstPath("orders")+"/resend", "{\"to\":\"other\",\"text\":\"caf\xe9\"}")
	f.holds("orders", "a")
}
