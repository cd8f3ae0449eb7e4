package api

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

func TestDescriptionHasEachRouteWithItsParameters(t *testing.T) {
	spec, err := loadSpec()
	require.NoError(t, err)
	require.NoError(t, spec.Validate(t.Context()))
	described, served := map[string][]string{}, map[string][]string{}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			var names []string
			for _, parameter := range operation.Parameters {
				if parameter.Value.In == "query" {
					names = append(names, parameter.Value.Name)
				}
			}
			described[method+" "+path] = slices.Sorted(slices.Values(names))
		}
	}
	for _, route := range routes {
		served[route.method+" "+route.path] = slices.Sorted(slices.Values(route.parameters))
	}
	assert.Equal(t, served, described)
}

func TestDescriptionHasEachField(t *testing.T) {
	spec, err := loadSpec()
	require.NoError(t, err)
	properties := func(schema string) []string {
		return slices.Collect(maps.Keys(spec.Components.Schemas[schema].Value.Properties))
	}
	for schema, kind := range map[string]reflect.Type{
		"Queue": reflect.TypeFor[queue.Info](), "QueueOptions": reflect.TypeFor[queue.Options](), "NewQueue": reflect.TypeFor[newQueue](),
		"Outgoing": reflect.TypeFor[queue.Outgoing](), "Session": reflect.TypeFor[queue.Session](), "Stats": reflect.TypeFor[queue.Stats](),
		"Route": reflect.TypeFor[bridge.Status](), "Problem": reflect.TypeFor[Problem](), "IssuedToken": reflect.TypeFor[Issued](), "Transaction": reflect.TypeFor[transaction](),
		"Summary": reflect.TypeFor[summary](), "Inspection": reflect.TypeFor[inspection](), "Edit": reflect.TypeFor[edit](),
	} {
		var names []string
		for _, field := range reflect.VisibleFields(kind) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				names = append(names, name)
			}
		}
		assert.ElementsMatch(t, names, properties(schema), schema)
	}
	for _, name := range properties("Message") {
		assert.NoError(t, new(message.Message).UnmarshalJSON([]byte(`{"`+name+`":null}`)))
	}
	assert.Len(t, properties("Message"), reflect.TypeFor[message.Message]().NumField()+1, "each field, and text")
}

func TestEachRouteAnswersAsDescribed(t *testing.T) {
	f := newFixture(t)
	f.do(201, "POST /v1/queues", `{"name":"new","label":"first","quota":100000}`)
	assert.Len(t, f.do(200, "GET /v1/queues", "").Queues, 8)
	assert.Equal(t, "first", f.do(200, "PATCH /v1/queues/new", `{"journal":true}`).Label)
	assert.Contains(t, string(f.do(200, "GET /v1/queues/private$%5CNEW", "").raw), `"quota":100000,"journal":true`)
	f.fill("new", "a", "b", "c", "d", "e", "f")
	f.do(201, "POST /v1/queues/new/raw?label=l&time_to_be_received=1h&ack=nack-receive&admin_queue=other", "g")
	f.do(201, "POST /v1/transactions", `{"sends":[{"destination":"pay","messages":[{"delivery":"transactional"}]}]}`)
	f.do(200, "GET /v1/queues/pay/messages", "")
	for _, end := range []string{"release", "commit", "reject", "move?to=new%3Blater"} {
		lease := f.do(200, "POST /v1/queues/new/receive", "").Lease
		f.do(200, "POST /v1/leases/"+lease+"/extend?lease=1m", "")
		f.do(204, "POST /v1/leases/"+lease+"/"+end, "")
	}
	f.holds("new;journal", "a")
	f.holds("system$;rejected", "b")
	f.holds("new;later", "c")
	f.do(200, "GET "+f.firstPath("new"), "")
	f.do(201, "POST "+f.firstPath("new")+"/resend", `{"to":"other","keep":true}`)
	assert.Equal(t, 1, f.do(200, "POST /v1/queues/new/move?to=other", "").Moved)
	next := f.do(200, "GET /v1/queues/new/search?text=g&max=1", "").Next
	assert.Equal(t, 1, f.do(200, "POST /v1/queues/new/remove", `{"lookup_ids":["`+next+`","999"]}`).Removed)
	f.holds("new", "e f")
	assert.Equal(t, 2, f.do(200, "POST /v1/queues/new/purge", "").Removed)
	f.do(204, "DELETE /v1/queues/new", "")

	const remote = `DIRECT=TCP:127.0.0.9\private$\q`
	f.fill(remote, "x")
	f.do(204, "POST /v1/outgoing/"+segment(remote)+"/pause", "")
	assert.Contains(t, string(f.do(200, "GET /v1/outgoing", "").raw), `"state":"paused"`)
	f.do(204, "POST /v1/outgoing/"+segment(remote)+"/resume", "")
	assert.Equal(t, 1, f.do(200, "POST /v1/outgoing/"+segment(remote)+"/purge", "").Removed)
	for _, path := range []string{"sessions", "routes", "stats", "grant", "tokens"} {
		f.do(200, "GET /v1/"+path, "")
	}
	f.do(201, "POST /v1/tokens", `{"name":"t"}`)
	f.do(204, "DELETE /v1/tokens/t", "")
	f.do(403, "POST /v1/handover", "")
	f.do(200, "POST /v1/locate", "{}")
	f.do(409, "POST /v1/publish", "") // its success needs an LDAP server, and is tested with one

	for _, route := range routes {
		if route.path != "/v1/publish" && route.path != "/v1/attachments" && route.path != "/v1/handover" && route.path != "/v1/backup" { // the client's tests drive these
			assert.True(t, f.called[route.method+" "+route.path], "%s %s has no test", route.method, route.path)
		}
	}
}
