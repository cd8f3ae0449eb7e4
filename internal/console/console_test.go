package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/console"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const remote = `DIRECT=TCP:127.0.0.9\private$\far`

func TestOnlyTheFilesAreServedAndUnderThePolicy(t *testing.T) {
	mux := http.NewServeMux()
	console.Mount(mux)
	for path, media := range map[string]string{
		"/": "text/html", "/console/views/queues.js": "javascript", "/console/console.css": "text/css",
		"/console/": "", "/console/views": "", "/console/%2e%2e/console.go": "", "/other": "",
	} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		if media == "" {
			assert.Equal(t, http.StatusNotFound, answer.Code, path)
			continue
		}
		assert.Contains(t, answer.Header().Get("Content-Type"), media, path)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'", path)
	}
}

func TestTheConsoleInChromium(t *testing.T) {
	b := openChromium(t)
	for name, test := range map[string]func(*site){
		"hostile text stays text": hostileText, "paging and search by keyboard": paging, "queues": managing,
		"edit and resend": editing, "move, replay and delete": moving, "export and import": exporting,
		"outgoing queues and an outage": outgoing, "limited tokens": limitedTokens, "replay past a refusal": replayPastARefusal,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, b, qm.Options{Offline: true}, "orders", "other")) })
	}
	t.Run("sessions and the last error", func(t *testing.T) {
		s := connected(t, b)
		s.signIn(s.token)
		s.visit("outgoing", "")
		s.sees("td", "connection refused")
		s.sees("td .badge", "connected")
		s.visit("sessions", "")
		s.sees("td .badge", "outgoing")
	})
}

func hostileText(s *site) {
	const markup = `</pre><img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	const name = `<img src=x>#?%41&`
	require.NoError(s, s.manager.CreateQueue(s.Context(), name, queue.Options{Label: markup}))
	extension, err := body.EncodeHeaders(body.Headers{Kind: body.Rebus, Pairs: []body.Header{{Key: "rbs2-" + markup, Value: markup}}})
	require.NoError(s, err)
	s.send(name, message.Message{Label: "\u202e\x1b" + markup, Body: []byte(markup), Extension: extension},
		message.Message{Label: "json", Body: []byte(`{"id":9007199254740993,"<b>":[]}`)})
	s.signIn(s.token)
	inert := func() {
		s.Helper()
		require.Equal(s, "0", s.eval("document.querySelectorAll('main img, dialog img, body script').length + (window.ran ?? 0)"))
	}
	s.sees("td", markup)
	inert()
	s.click("td a", name)
	s.click(".opener", `\u202e\u001b`+markup)
	s.sees("pre", markup)
	inert()
	s.click(".tabs button", "Headers")
	s.sees("dd", markup)
	s.click("button", "Edit and resend")
	s.await("document.querySelector('textarea').value === " + quote(markup))
	inert()
	s.press("Escape")
	s.click(".opener", "json")
	s.sees("pre", "{\n  \"id\": 9007199254740993,\n  \"<b>\": []\n}")

	require.Equal(s, `"TypeError"`, s.eval("try { document.body.innerHTML = '<b>' } catch (e) { e.name }"), "the policy forbids markup")
	s.problems = nil
}

func paging(s *site) {
	var labels []string
	for i := range 120 {
		labels = append(labels, fmt.Sprintf("m%03d", i))
	}
	s.send("orders", labelled(labels...)...)
	bodyType, encoded, err := body.Encode("activex", []byte("a needle in UTF-16"))
	require.NoError(s, err)
	s.send("orders", message.Message{Label: "wide", BodyType: bodyType, Body: encoded})
	s.signIn(s.token)
	s.visit("queues", "orders")
	for _, step := range [][2]string{{"Next", "m050"}, {"Next", "m100"}, {"Previous", "m050"}, {"Last", "m071"}, {"Previous", "m021"}, {"Previous", "m000"}} {
		s.click(".foot button", step[0])
		s.sees("tbody tr:first-child", step[1])
	}
	s.click(".opener", "m000")
	s.press("ArrowDown")
	s.sees(".detail pre", "body of m001")
	s.press("Escape")
	s.lacks(".detail", "")
	s.press("/")
	s.must("Input.insertText", object{"text": "NEEDLE"})
	s.press("Enter")
	s.sees(".foot", "1 found in 121 messages")
	for range 3 { // past the two checkboxes
		s.press("Tab")
	}
	s.press("Enter")
	s.sees(".detail pre", "a needle in UTF-16")
}

func managing(s *site) {
	s.signIn(s.token)
	s.click("button", "New queue")
	s.enter("[name=name]", "pay")
	s.click("[name=transactional]", "")
	s.submit("Created pay")
	s.sees(".empty", "No messages")
	s.click("button", "Send a message")
	s.enter("[name=label]", "paid")
	s.enter("[name=text]", "17 €")
	s.submit("Queued")
	s.sees("td", "17 €")
	s.sees(".chart:first-child strong", "1")
	require.Equal(s, message.Transactional, s.messages("pay")[0].Delivery)

	s.click("button", "Settings")
	s.click("[name=journal]", "")
	s.submit("Saved")
	s.click("button", "Move all")
	s.enter("[name=to]", "pay;later")
	s.submit("Moved 1 message")
	s.click(".about a", ";later")
	s.click("button", "Replay all")
	s.submit("Replayed 1 message")
	s.click(".about a", "Part of pay")
	s.click(".about a", "Journal (0)")
	s.sees(".empty", "No messages")
	s.visit("queues", "pay")
	s.sees("td", "17 €")

	s.click("button", "Purge")
	s.enter("[name=confirm]", "orders")
	s.press("Enter")
	s.sees("dialog :invalid", "")
	s.holds("pay", "paid")
	s.enter("[name=confirm]", "pay")
	s.submit("Purged 1 message")
	s.click("button", "Delete queue")
	s.enter("[name=confirm]", "pay")
	s.submit("Deleted pay")
	_, err := s.manager.Queue("pay")
	require.ErrorIs(s, err, queue.ErrNotFound)
	s.visit("queues", "pay")
	s.sees("[role=alert]", "pay")
}

func editing(s *site) {
	extension, err := body.EncodeHeaders(body.Headers{Kind: body.NServiceBus, Pairs: []body.Header{{Key: "Retries", Value: "5"}, {Key: "Trace", Value: "a\r\nb"}}})
	require.NoError(s, err)
	s.send("orders", message.Message{Label: "secret", Body: []byte("one\r\ntwo"), Extension: extension, Encrypted: true})
	s.signIn(s.token)
	s.visit("queues", "orders")
	s.click(".opener", "secret")
	s.click("button", "Edit and resend")
	s.enter("[name=text]", "one\nthree")
	s.click("summary", "Headers")
	s.enter("[name=header]", "0")
	s.enter("[name=to]", remote) // for which there is no key
	s.press("Enter")
	s.sees("dialog [role=alert]", "key")
	s.holds("orders", "secret")

	s.enter("[name=to]", "other")
	s.submit("Queued")
	s.holds("orders", "")
	m := s.messages("other")[0]
	headers, err := body.DecodeHeaders(m.Extension)
	require.NoError(s, err)
	assert.Equal(s, []body.Header{{Key: "Retries", Value: "0"}, {Key: "Trace", Value: "a\r\nb"}}, headers.Pairs)
	assert.Equal(s, "one\r\nthree", string(m.Body))
	assert.True(s, m.Encrypted)
}

func moving(s *site) {
	messages := labelled("a", "b", "c", "d")
	messages[3].Encrypted = true
	s.send("orders", messages...)
	s.settle("orders", 4, (*qm.Lease).Reject)
	s.signIn(s.token)
	s.click("nav a", "Dead letters4")
	s.sees("td", "The receiving application rejected the message.")
	s.click("button", "Move all")
	s.enter("[name=to]", remote)
	s.press("Enter")
	s.sees("dialog [role=alert]", "key")
	s.click("dialog button", "Cancel")
	s.holds("system$;deadletter", "a b c d")

	s.click("[aria-label='Choose a']", "")
	s.click(".bar button", "Delete")
	s.sees("dialog button:focus", "Cancel")
	s.submit("Deleted 1 message")
	s.lacks("td.label", "a")
	s.click("[aria-label='Choose c']", "")
	s.click(".bar button", "Move")
	s.enter("[name=to]", "other")
	s.submit("Moved 1 message")
	s.lacks("td.label", "c")
	s.click("button", "Replay all")
	s.submit("Replayed 2 messages")
	s.sees(".empty", "Nothing has failed")
	s.holds("orders", "b d")
	s.holds("other", "c")
	assert.True(s, s.messages("orders")[1].Encrypted)
}

func replayPastARefusal(s *site) {
	for i, name := range []string{"other", "orders", "orders", "other", "orders"} {
		s.send(name, labelled(fmt.Sprint(i))...)
		s.settle(name, 1, (*qm.Lease).Reject)
	}
	require.NoError(s, s.manager.DeleteQueue(s.Context(), "other"))
	s.signIn(s.token)
	s.visit("dead", "")
	s.click("button", "Replay all")
	s.click("dialog .primary", "")
	s.sees("dialog [role=alert]", "Replayed 3 messages, and left 2 here")
	s.holds("orders", "1 2 4")
	s.holds("system$;deadletter", "0 3")
}

func exporting(s *site) {
	s.send("orders", message.Message{Label: "bytes", Body: []byte{0xff, 0, 1}, DeadLetter: true}, message.Message{Label: "é", Encrypted: true, DeadLetter: true})
	s.settle("orders", 2, (*qm.Lease).Reject)
	s.signIn(s.token)
	s.visit("dead", "")
	s.click("button", "Export all")
	s.submit("Exported 2 messages")
	var exported []byte
	require.Eventually(s, func() bool {
		exported, _ = os.ReadFile(filepath.Join(s.downloads, "system_deadletter.jsonl"))
		return len(exported) > 0
	}, patience, 10*time.Millisecond)

	s.visit("queues", "other")
	s.sees(".empty", "No messages")
	s.click("button", "Import")
	choose := func(content []byte) {
		path := filepath.Join(s.TempDir(), "import.jsonl")
		require.NoError(s, os.WriteFile(path, content, 0o600))
		s.upload(path)
	}
	choose(append(exported, "oops\n"...))
	s.click("dialog .primary", "")
	s.sees("dialog [role=alert]", "Message 3")
	s.holds("other", "")
	choose(wire.EncodeUTF16("\ufeff" + strings.ReplaceAll(string(exported), "\n", "\r\n\r\n")))
	s.submit("Imported 2 messages")
	s.holds("other", "bytes é")
	assert.Equal(s, []byte{0xff, 0, 1}, s.messages("other")[0].Body)
	assert.True(s, s.messages("other")[1].Encrypted)
}

func outgoing(s *site) {
	s.send(remote, labelled("a")...)
	s.signIn(s.token)
	s.click("nav a", "Outgoing")
	s.click("td button", "Pause")
	s.sees("td .badge", "paused")
	s.click("td button", "Purge")
	s.submit("Purged 1 message")

	s.down.Store(true)
	s.click("nav a", "Sessions")
	s.sees("[role=alert]", "does not answer")
	s.down.Store(false)
	s.eval("dispatchEvent(new Event('refresh'))")
	s.sees("dd", s.manager.ID().String())
	s.lacks("[role=alert]", "")
}

func limitedTokens(s *site) {
	s.send("orders", labelled("a")...)
	s.signIn(s.tokens("POST", "", `{"name":"viewer","read_only":true,"queues":["orders"]}`))
	s.click("td a", "orders")
	s.click(".opener", "a")
	s.sees(".detail", "Save body")
	assert.Equal(s, `["Export all","Save body"]`, s.eval("[...document.querySelectorAll('main .actions button')].map(b => b.textContent)"))
	s.lacks("nav a", "Outgoing")
	s.visit("outgoing", "")
	s.sees(".empty", "This token cannot see that")

	s.tokens("DELETE", "/viewer", "")
	s.eval("dispatchEvent(new Event('refresh'))")
	s.sees(".sign-in [role=alert]", "revoked")
	assert.Equal(s, "0", s.eval("sessionStorage.length"))
}
