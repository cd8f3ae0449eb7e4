package api

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/qm/queue"
)

func (r route) line() string {
	return r.method + " " + strings.NewReplacer("{queue}", "other", "{", "", "}", "").Replace(r.path)
}

func TestEachRouteNeedsAToken(t *testing.T) {
	f := newFixture(t)
	for _, route := range routes {
		assert.Contains(t, f.as("").do(401, route.line(), "").header.Get("WWW-Authenticate"), "Bearer")
		f.as(f.token+"x").do(401, route.line(), "")
		f.as("").do(401, route.line(), "", "Authorization", "Bearer")
	}
	preflight := f.as("").do(401, "OPTIONS /v1/queues", "", "Origin", "https://example.com", "Access-Control-Request-Method", "GET")
	assert.Empty(t, preflight.header.Get("Access-Control-Allow-Origin"))
}

func TestAReadOnlyTokenChangesNothing(t *testing.T) {
	f := newFixture(t)
	reader := f.as(f.do(201, "POST /v1/tokens", `{"name":"reader","read_only":true}`).Token)
	for _, route := range routes {
		if route.method != "GET" && route.path != "/v1/attachments" && route.path != "/v1/locate" || route.path == "/v1/tokens" {
			reader.do(403, route.line(), "")
		}
	}
	reader.do(200, "GET /v1/stats", "")
	reader.holds("orders", "")
}

func TestAMetricsTokenOpensNoRoute(t *testing.T) {
	f := newFixture(t)
	scraper := f.as(f.do(201, "POST /v1/tokens", `{"name":"scraper","metrics_only":true}`).Token)
	for _, route := range routes {
		scraper.do(403, route.line(), "")
	}
	f.do(400, "POST /v1/tokens", `{"name":"both","metrics_only":true,"queues":["orders"]}`)
}

func TestRevokingTheFirstTokenMakesAnother(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a")
	f.do(200, "POST /v1/queues/orders/receive?lease=12h", "")
	f.do(204, "DELETE /v1/tokens/First", "")
	f.do(401, "GET /v1/grant", "")
	next, err := ReadToken(filepath.Join(f.host.dir, TokenFile))
	require.NoError(t, err)
	f.as(next).holds("orders", "a")
}

func TestALimitedTokenKeepsToItsQueues(t *testing.T) {
	f := newFixture(t)
	shop := f.as(f.do(201, "POST /v1/tokens", `{"name":"shop","queues":["Orders","DIRECT=TCP:127.0.0.9\\private$\\q"]}`).Token)
	for _, route := range routes {
		if strings.Contains(route.path, "{queue}") || route.access >= monitor {
			shop.do(403, route.line(), "")
		}
	}
	shop.fill(`.\private$\orders`, "a", "b")
	shop.fill(`FormatName:direct=tcp:127.0.0.9\PRIVATE$\q`, "a")
	shop.do(200, "POST /v1/queues/orders/move?to=orders%3Blater", "")
	assert.Len(t, shop.do(200, "GET /v1/queues", "").Queues, 2)

	shop.do(403, "POST "+queuePath(`DIRECT=TCP:127.0.0.9\private$\q,DIRECT=OS:.\private$\pay`, "/raw"), "x")
	shop.do(403, "POST "+queuePath(`.\orders`, "/raw"), "x")
	shop.do(403, "POST /v1/queues/orders/raw?ack=full-receive&admin_queue=other", "x")
	shop.do(403, "POST /v1/queues/orders/move?to=other", "")
	shop.do(403, "POST /v1/transactions", `{"sends":[{"destination":"other","messages":[{}]}]}`)
	shop.do(403, "GET /v1/queues/system$;deadletter/messages", "")
	f.fill("other", "theirs")
	shop.do(410, "POST /v1/leases/"+f.do(200, "POST /v1/queues/other/receive", "").Lease+"/commit", "")
	f.do(400, "POST /v1/tokens", `{"name":"none","queues":[]}`)
}

func TestARevokedTokenGivesBackItsMessages(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a", "b")
	f.as(f.do(201, "POST /v1/tokens", `{"name":"Shop"}`).Token).do(200, "POST /v1/queues/orders/receive?lease=12h", "")
	f.do(200, "POST /v1/queues/orders/receive", "")
	f.holds("orders", "")
	f.do(204, "DELETE /v1/tokens/shop", "")
	f.holds("orders", "a")
}

func TestNoTokenCanShutTheSocketOut(t *testing.T) {
	f := newFixture(t)
	defer clear(f.host.attachments)
	for i := range maxAttachments {
		require.NoError(t, f.host.addAttachment(&attachment{id: strconv.Itoa(i), owner: "reader"}))
	}
	require.ErrorIs(t, f.host.addAttachment(&attachment{id: "more", owner: "reader"}), errLimit)
	require.NoError(t, f.host.addAttachment(&attachment{id: "socket"}))
}

func TestTokensOutlastARestartUntilRevoked(t *testing.T) {
	f := newFixture(t)
	kept, revoked := f.do(201, "POST /v1/tokens", `{"name":"kept"}`).Token, f.do(201, "POST /v1/tokens", `{"name":"revoked"}`).Token
	f.do(409, "POST /v1/tokens", `{"name":"KEPT"}`)
	waiter, waited := Remote(f.url, revoked, nil), make(chan error)
	defer waiter.Close(t.Context())
	_, err := waiter.Served(t.Context())
	require.NoError(t, err)
	go func() {
		_, err := waiter.Receive(t.Context(), "orders", queue.Read{}, time.Minute)
		waited <- err
	}()
	f.holds("orders", "")
	f.do(204, "DELETE /v1/tokens/revoked", "")
	assert.ErrorIs(t, <-waited, errUnauthorized)
	f.as(revoked).do(401, "GET /v1/grant", "")

	tokens := NewTokens(f.host.Files, f.host.dir)
	require.NoError(t, tokens.Enable())
	for token, want := range map[string]bool{f.token: true, kept: true, revoked: false} {
		_, known := tokens.grant(token)
		assert.Equal(t, want, known)
	}
	saved, err := os.ReadFile(filepath.Join(f.host.dir, grantsFile))
	require.NoError(t, err)
	assert.NotContains(t, string(saved), kept)

	require.NoError(t, os.WriteFile(filepath.Join(f.host.dir, TokenFile), []byte("\r\n"), 0o600))
	assert.ErrorContains(t, NewTokens(f.host.Files, f.host.dir).Enable(), "fewer than 16")
}
