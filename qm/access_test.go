package qm_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
)

func accessOf(t require.TestingT, text string) (a queue.Access) {
	require.NoError(t, json.Unmarshal([]byte(text), &a))
	return a
}

func TestAnAcknowledgmentDoesNotBorrowThisHostsAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.host(1)
		b := w.host(2).create("guarded", queue.Options{Access: accessOf(w, `{"allow_from": ["127.0.0.2/31"]}`)}).create("tx", queue.Options{Transactional: true}).queues("open")
		for _, admin := range []string{"guarded", "open"} {
			a.send(b.name("tx"), message.Message{Body: []byte("smuggled"), Ack: packet.AckFullReachQueue, AdminQueue: `DIRECT=OS:host2\private$\` + admin})
		}
		w.pass(time.Second)
		assert.Empty(w, bodies(b.peek("guarded")))
		assert.Contains(w, classes(b.peek(queue.Rejected)), packet.ClassNackAccessDenied)
		assert.Equal(w, []string{"smuggled"}, bodies(b.peek("open")))
	})
}

func TestAccessIsCheckedAndSpelledOneWay(t *testing.T) {
	a := accessOf(t, `{"privacy": "Required", "allow_from": [" 192.0.2.7", "192.0.2.7/24", "::ffff:192.0.2.0/120", "2001:DB8::1"]}`)
	assert.Equal(t, "required [192.0.2.7/32 192.0.2.0/24 192.0.2.0/24 2001:db8::1/128]", fmt.Sprint(a.Privacy, a.AllowFrom))
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"privacy": "body"}`), &a), "none of optional")
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"allow_from": ["shop"]}`), &a), "not an IP address")
	inWorld(t, func(w *world) {
		h := w.host(1)
		for cause, access := range map[string]queue.Access{
			"the privacy 9":     {Privacy: 9},
			"at most 1000":      {AllowSenders: slices.Repeat([]string{"shop"}, queue.MaxAllowed+1)},
			"is not valid":      {AllowFrom: []queue.Network{{}}},
			"neither a SID nor": {AllowSenders: []string{"192.0.2.7"}},
		} {
			assert.ErrorContains(w, h.CreateQueue(w.Context(), "q", queue.Options{Access: access}), cause)
		}
	})
}

func TestAnUnreadableKeyLeavesMessagesWithTheirSenders(t *testing.T) {
	inWorld(t, func(w *world) {
		dir := w.TempDir()
		damaged := filepath.Join(dir, "trusted-shop.pem")
		require.NoError(w, os.WriteFile(damaged, []byte("cut short"), 0o600))
		a, _ := w.sender(1, "alice")
		b := w.host(2, func(o *qm.Options) { o.Keys = security.NewFolder(dir) }).queues("q")
		assert.ErrorContains(w, b.CheckSend(w.Context(), "q", protected(true, false)), damaged)

		require.NoError(w, a.CheckSend(w.Context(), b.name("q"), protected(true, false)))
		a.send(b.name("q"), protected(true, false))
		w.pass(10 * time.Second)
		assert.Equal(w, 1, a.outgoing(b.name("q")).Messages)
		assert.Empty(w, b.peek("q"))
		require.NoError(w, os.Remove(damaged))
		w.pass(10 * time.Second)
		assert.Len(w, b.peek("q"), 1)
	})
}
