package bridge_test

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// TestRabbitMQ runs its parts on one node. Each has a queue there, of its own name.
func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	parts := map[string]func(*testing.T, *e2e.Rabbit, string){
		"round-trip": roundTrip, "logins": logins, "encrypted": encrypted, "duplicates": duplicates,
		"unfit": unfit, "full-here": fullHere, "remote": remote, "kills": kills,
		"lost-credit": lostCredit, "deaf-link": deafLink, "standby": standby, "old-addresses": oldAddresses,
		"unbound": unbound, "undecodable": undecodable,
	}
	queues := []rabbit.Queue{{Name: "full-there", Arguments: map[string]any{"x-max-length": 5, "x-overflow": "reject-publish"}}}
	for name := range parts {
		q := rabbit.Quorum(name)
		q.Arguments["x-single-active-consumer"] = name == "kills" || name == "standby" // keeps the order however late the broker notices a death
		queues = append(queues, q)
	}
	r := e2e.NewRabbit(t, 6<<20, append(queues, rabbit.Queue{Name: "not durable", Arguments: map[string]any{}, Transient: true})...)
	parts["full-there"], parts["not durable"] = fullThere, notDurable
	for name, part := range parts {
		t.Run(name, func(t *testing.T) {
			if name != "kills" { // which needs the node to itself, and so comes first
				t.Parallel()
			}
			part(t, r, name)
		})
	}
}

// TestASecondRabbitMQ has a low size limit, and the part that waits as long as the kills take.
func TestASecondRabbitMQ(t *testing.T) {
	t.Parallel()
	single := rabbit.Quorum("single")
	single.Arguments["x-single-active-consumer"] = true
	r := e2e.NewRabbit(t, 10_000, rabbit.Quorum("small"), single)
	t.Run("too-large", func(t *testing.T) { tooLarge(t, r, "small") })
	t.Run("dead-consumer", func(t *testing.T) { deadConsumer(t, r, "single") })
}

func tooLarge(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	large := message.Message{Label: "scan", Body: bytes.Repeat([]byte("x"), 20_000), Extension: []byte{1}}
	s.send(text("1"), large, text("2"))
	s.out(plain(r), name)
	s.awaitCounts(2, 1)
	assert.Equal(t, []string{"1", "2"}, each(s.consume(r, name, 2), dataOf))
	assert.Empty(t, s.peek("q"))
	dead := s.peek("r.dead")
	require.Len(t, dead, 1)
	assert.Regexp(t, `^scan \[not bridged: too large for the broker: .*10000\]$`, dead[0].Label)
	assert.Equal(t, [][]byte{large.Body, large.Extension}, [][]byte{dead[0].Body, dead[0].Extension})
}

func roundTrip(t *testing.T, r *e2e.Rabbit, name string) {
	from, to := newSite(t, queue.Options{}), newSite(t, queue.Options{})
	sent := []message.Message{fullMessage(t, body.NServiceBus), fullMessage(t, body.Rebus), {Extension: []byte{0, 1}}, {}}
	began := time.Now()
	ids := from.send(slices.Concat(sent, sent)...)
	from.out(secure(r), name)
	from.awaitCounts(8, 0)
	assert.Empty(t, from.peek("q"))
	first := from.consume(r, name, 1)[0]
	assert.Equal(t, ids[0], first.Properties.MessageID)
	assert.Equal(t, "Order 7", *first.Properties.Subject)
	assert.Equal(t, "<a>&", first.ApplicationProperties["Note"])

	to.in(secure(r), name)
	to.awaitCounts(7, 0)
	for i, m := range to.peek("q") { // in the order of their priorities
		assertSame(t, sent[[]int{1, 0, 1, 2, 3, 2, 3}[i]], m, time.Since(began))
	}
}

func logins(t *testing.T, r *e2e.Rabbit, name string) {
	s, tls := newSite(t, queue.Options{}), "amqps://"+r.Secure.String()
	withPassword := func(password string) bridge.Broker {
		return bridge.Broker{URL: "amqps://" + url.UserPassword(rabbit.User, password).String() + "@" + r.Secure.String(), CA: r.CA}
	}
	untrusted, otherName, otherHost := secure(r), secure(r), secure(r)
	untrusted.CA, otherName.URL, otherHost.VirtualHost = "", "amqps://localhost:"+strconv.Itoa(r.Secure.Port), "absent"
	s.send(text("waits"))
	for cause, broker := range map[string]bridge.Broker{
		"unknown authority": untrusted, "wanted to match localhost": otherName, "SASL PLAIN": withPassword("wrong-s3cr"),
		"no supported auth mechanism": {URL: tls, CA: r.CA}, "connecting to": otherHost,
		"check user and password": withPassword("wrong-s3cr"), "check vhost": otherHost,
		"a TLS port needs amqps://": {URL: "amqp://" + r.Secure.String()},
	} {
		s.out(broker, name)
		failure := s.awaitFailures(1)
		assert.Contains(t, failure, cause)
		assert.NotContains(t, failure+s.bridge.Routes()[0].Broker, "s3cr")
	}
	s.out(plain(r), "absent")
	assert.Contains(t, s.awaitFailures(2), "amqp:not-found")
	require.Len(t, s.peek("q"), 1)

	rootHost := secure(r)
	rootHost.VirtualHost = "/"
	for i, broker := range []bridge.Broker{withPassword(rabbit.Password), {URL: tls, CA: r.CA, Cert: r.Cert, Key: r.Key}, rootHost} {
		s.out(broker, name)
		if i > 0 {
			s.send(text("passes"))
		}
		s.awaitCounts(1, 0)
	}
	assert.Equal(t, []string{"waits", "passes", "passes"}, each(s.consume(r, name, 3), dataOf))
}

// oldAddresses would make RabbitMQ create a queue that its restart empties.
func oldAddresses(t *testing.T, r *e2e.Rabbit, _ string) {
	s := newSite(t, queue.Options{})
	s.send(text("stays"))
	for _, address := range []string{"typo", "/queue/typo", "/exchange/amq.fanout", "/topic/typo"} {
		for _, route := range []bridge.Route{{FromQueue: "q", ToAddress: address}, {FromAddress: address, ToQueue: "q"}} {
			route.Name, route.Broker = "r", plain(r)
			s.run(route)
			status := s.await("the route tries", func(r bridge.Status) bool { return r.Failures > 0 || r.State == queue.Connected })
			require.Contains(t, status.LastError, "write /queues/NAME", address)
		}
	}
	assert.Len(t, s.peek("q"), 1)
	s.out(plain(r), "typo")
	assert.Contains(t, s.awaitFailures(1), "amqp:not-found")
}

func encrypted(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	s.send(message.Message{Label: "pay", Body: []byte("secret"), Encrypted: true}, text("open"))
	s.out(plain(r), name)
	s.awaitCounts(1, 1)
	assert.Equal(t, "open", dataOf(s.consume(r, name, 1)[0]))
	dead := s.peek("r.dead")[0]
	assert.Equal(t, "pay [not bridged: it came encrypted, and the route has no TLS]", dead.Label)

	s.send(dead) // as msmq move does
	s.awaitCounts(1, 2)
	assert.Equal(t, dead.Label, s.peek("r.dead")[1].Label)
	s.out(secure(r), name)
	s.send(dead)
	s.awaitCounts(1, 0)
	s.in(secure(r), name)
	s.awaitCounts(1, 0)
	back := s.peek("q")[0]
	assert.Equal(t, []any{"pay", "secret", true}, []any{back.Label, bodyOf(back), back.Encrypted})
}

func duplicates(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{Transactional: true})
	retried := identified("1", "a")
	retried.ApplicationProperties = map[string]any{"NServiceBus.Retries": 1}
	s.publish(r, name, identified("1", "a"), identified("1", "a"), identified("2", "a"), identified("1", "other"), retried,
		amqp.NewMessage([]byte("no id")), amqp.NewMessage([]byte("no id")))
	s.in(plain(r), name)
	s.awaitCounts(7, 0)
	s.in(plain(r), name)
	s.publish(r, name, identified("1", "other"), identified("1", "a"), identified("3", "last"))
	s.awaitCounts(3, 0)
	assert.Equal(t, []string{"a", "a", "other", "a", "no id", "no id", "last"}, each(s.peek("q"), bodyOf))
}

func unfit(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{})
	huge, long := identified("huge", strings.Repeat("0123456789", 500_000)), identified("long", "x")
	long.Properties.Subject = new(strings.Repeat("é", 250))
	s.publish(r, name, identified("1", "1"), huge, identified("2", "2"), long, &amqp.Message{Value: map[string]any{"a": 1}}, &amqp.Message{Value: "3"})
	s.in(plain(r), name)
	s.awaitCounts(3, 3)
	assert.Equal(t, []string{"1", "2", "3"}, each(s.peek("q"), bodyOf))
	dead := s.peek("r.dead")
	require.Len(t, dead, 4)
	for i, pattern := range []string{`part 1 of 2 .*4194304`, `part 2 of 2`, `part 1 of 1 .*label.*249`, `other than text or bytes`} {
		assert.Regexp(t, pattern, dead[i].Label)
	}
	var kept amqp.Message
	require.NoError(t, kept.UnmarshalBinary(slices.Concat(dead[0].Body, dead[1].Body)))
	assert.True(t, bytes.Equal(huge.GetData(), kept.GetData()))
}

// fullHere fills the local queue. The route waits for room, and gives nothing back to the broker meanwhile.
func fullHere(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{Quota: 10_000})
	s.publish(r, name, identified("never fits", strings.Repeat("x", 10_001)))
	for i := range 12 {
		s.publish(r, name, identified(strconv.Itoa(i), e2e.Numbered(i, 2000)))
	}
	s.in(plain(r), name)
	assert.Contains(t, s.awaitFailures(2), "over quota")
	for i := range 12 {
		lease, err := s.manager.Receive(s.ctx, "q", queue.Read{})
		require.NoError(t, err)
		require.Equal(t, e2e.Numbered(i, 2000), bodyOf(lease.Messages()[0]))
		require.NoError(t, lease.Commit(s.ctx))
	}
	s.awaitCounts(12, 1)
}

// fullThere fills the broker's queue. That is no refusal, and no failed receive under a retry limit.
func fullThere(t *testing.T, r *e2e.Rabbit, name string) {
	s := newSite(t, queue.Options{RetryLimit: 1})
	var want, got []string
	for i := range 15 {
		want = append(want, strconv.Itoa(i))
		s.send(text(want[i]))
	}
	s.out(plain(r), name)
	assert.Contains(t, s.awaitFailures(3), "full")
	for range 3 {
		got = append(got, each(s.consume(r, name, 5), dataOf)...)
	}
	s.awaitCounts(15, 0)
	assert.Equal(t, want, got)
	assert.Empty(t, slices.Concat(s.peek("r.dead"), s.peek("q;poison"), s.peek("q")))
}

// remote has a real server take messages from the broker for a queue on another.
func remote(t *testing.T, r *e2e.Rabbit, name string) {
	binary := e2e.Build(t)
	far := e2e.NewServer(t, binary, "--tx-queue", "orders").Start()
	near := bridgeServer(t, binary, r, "from_address: /queues/"+name+", delivery: transactional, to_queue: '"+e2e.FormatName(far.Address, "orders")+"'").Start()
	newSite(t, queue.Options{}).publish(r, name, identified("1", "a"), identified("2", "b"))
	e2e.Await(t, "both arrive", func() bool { return far.Depth("orders") == 2 })
	assert.Equal(t, "a\nb\n", far.Run("recv", "orders", "--all"))
	e2e.Await(t, "both are counted", func() bool { return routeOf(t, near).Moved == 2 })
	assert.Regexp(t, `r +amqps://\S+ /queues/remote +DIRECT=TCP:\S+ +connected +0 +2 +0`, near.Run("bridges"))
}

func fullMessage(t *testing.T, kind body.HeaderKind) message.Message {
	extension, err := body.EncodeHeaders(body.Headers{Kind: kind, Pairs: []body.Header{{Key: "Empty"}, {Key: "None", Null: true}, {Key: "Note", Value: "<a>&"}}})
	require.NoError(t, err)
	return message.Message{
		Label: "Order 7", Body: []byte{0, 255}, Extension: extension, BodyType: 768, AppSpecific: 1 << 31, Priority: message.PriorityOf(7),
		CorrelationID: packet.MessageID{Source: [16]byte{1}, Ordinal: 1 << 31}, ResponseQueue: `DIRECT=OS:shop\private$\replies`, TimeToBeReceived: time.Hour,
	}
}

func assertSame(t *testing.T, want, got message.Message, underWay time.Duration) {
	t.Helper()
	mapped := func(m message.Message) []any {
		return []any{m.Label, string(m.Body), string(m.Extension), m.BodyType, m.AppSpecific, m.Priority, m.CorrelationID, m.ResponseQueue}
	}
	assert.Equal(t, mapped(want), mapped(got))
	assert.InDelta(t, want.TimeToBeReceived.Seconds(), got.TimeToBeReceived.Seconds(), underWay.Seconds()+2) // times are whole seconds
}
