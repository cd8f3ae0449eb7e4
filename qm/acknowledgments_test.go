package qm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// outcome is one fate of a message sent to queue "q".
type outcome struct {
	class      packet.Class
	remoteOnly bool // a local sender gets an error instead, or has no outgoing queue
	before     func(from, to *host, m *message.Message)
	after      func(from, to *host)
}

func pause(from, to *host, _ *message.Message) {
	require.NoError(from.w, from.PauseOutgoing(from.w.Context(), to.name("q"), true))
}

func outcomes(delivery message.Delivery) []outcome {
	wrongKind := packet.ClassNackNotTransactionalMsg
	if delivery == message.Transactional {
		wrongKind = packet.ClassNackNotTransactionalQ
	}
	deleteQueue := func(_, to *host) { require.NoError(to.w, to.DeleteQueue(to.w.Context(), "q")) }
	recreate := func(options queue.Options) func(_, to *host, _ *message.Message) {
		return func(_, to *host, _ *message.Message) {
			deleteQueue(nil, to)
			to.create("q", options)
		}
	}
	wait := func(from, _ *host) { from.w.pass(7 * time.Second) }
	return []outcome{
		{class: packet.ClassAckReceive, after: func(_, to *host) { to.take("q", 1) }},
		{class: packet.ClassNackReceiveRejected, after: func(_, to *host) { require.NoError(to.w, to.lease("q", 1).Reject(to.w.Context())) }},
		{class: packet.ClassNackQDeleted, after: deleteQueue},
		{class: packet.ClassNackQPurged, after: func(_, to *host) {
			_, err := to.PurgeQueue(to.w.Context(), "q")
			require.NoError(to.w, err)
		}},
		{class: packet.ClassNackReceiveTimeout, after: wait, before: func(_, _ *host, m *message.Message) { m.TimeToBeReceived = 5 * time.Second }},
		{class: packet.ClassNackBadDstQ, remoteOnly: true, before: func(_, to *host, _ *message.Message) { deleteQueue(nil, to) }},
		{class: wrongKind, remoteOnly: true, before: recreate(queue.Options{Transactional: delivery != message.Transactional})},
		{class: packet.ClassNackQExceedQuota, remoteOnly: true, before: recreate(queue.Options{Transactional: delivery == message.Transactional, Quota: 1})},
		{class: packet.ClassNackReachQueueTimeout, remoteOnly: true, after: wait, before: func(from, to *host, m *message.Message) {
			m.TimeToReachQueue = 5 * time.Second
			pause(from, to, m)
		}},
		{class: packet.ClassNackDeleted, remoteOnly: true, before: pause, after: func(from, to *host) {
			_, err := from.PurgeOutgoing(from.w.Context(), to.name("q"))
			require.NoError(from.w, err)
		}},
	}
}

func (o outcome) arrives() bool { return o.class&0x4000 != 0 }

func (o outcome) leavesSource() bool {
	return o.class != packet.ClassNackDeleted && o.class != packet.ClassNackReachQueueTimeout
}

// eachFate plays every outcome in every delivery mode, between two hosts and within one.
func eachFate(t *testing.T, prepare func(from *host, m *message.Message), check func(o outcome, from, to *host, m message.Message)) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		for _, o := range outcomes(delivery) {
			for _, remote := range []bool{true, false} {
				if o.remoteOnly && !remote {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/remote=%t", delivery, o.class, remote), func(t *testing.T) {
					inWorld(t, func(w *world) {
						from := w.host(1).queues("admin")
						to := from
						if remote {
							to = w.host(2, func(o *qm.Options) { o.InsecureNacks = true })
						}
						to.create("q", queue.Options{Transactional: delivery == message.Transactional})
						m := message.Message{Body: []byte("body"), Label: "label", Delivery: delivery}
						prepare(from, &m)
						if o.before != nil {
							o.before(from, to, &m)
						}
						m.ID = from.send(to.name("q"), m)[0]
						if o.after != nil {
							o.after(from, to)
						}
						w.pass(time.Second)
						check(o, from, to, m)
					})
				})
			}
		}
	}
}

func TestEachAcknowledgmentLevelByOutcomeByDelivery(t *testing.T) {
	type wants struct{ reach, notReach, receive, notReceive bool }
	levels := map[packet.AckFlags]wants{
		0:  {},
		5:  {reach: true, notReach: true},
		4:  {notReach: true},
		14: {notReach: true, receive: true, notReceive: true},
		12: {notReach: true, notReceive: true},
		13: {reach: true, notReach: true, notReceive: true},
		15: {true, true, true, true},
	}
	for level, asks := range levels {
		t.Run(fmt.Sprint(uint8(level)), func(t *testing.T) {
			prepare := func(_ *host, m *message.Message) { m.Ack, m.AdminQueue = level, "admin" }
			eachFate(t, prepare, func(o outcome, from, to *host, m message.Message) {
				var want []packet.Class
				if o.arrives() && asks.reach {
					want = append(want, packet.ClassAckReachQueue)
				}
				if !o.arrives() && asks.notReach || o.arrives() && o.class.Negative() && asks.notReceive ||
					o.class == packet.ClassAckReceive && asks.receive {
					want = append(want, o.class)
				}
				acks := from.peek("admin")
				require.Equal(from.w, want, classes(acks))
				for _, ack := range acks {
					assert.Equal(from.w, m.ID, ack.CorrelationID)
					assert.Equal(from.w, to.name("q"), ack.ResponseQueue)
					assert.Equal(from.w, m.Delivery == message.Express, ack.Delivery == message.Express)
					assert.Equal(from.w, ack.Class.Negative(), string(ack.Body) == "body")
				}
			})
		})
	}
}

func TestJournalsAndDeadLettersByOutcomeByDelivery(t *testing.T) {
	for _, flagged := range []bool{true, false} {
		t.Run(fmt.Sprint("flags=", flagged), func(t *testing.T) {
			prepare := func(_ *host, m *message.Message) { m.Journal, m.DeadLetter = flagged, flagged }
			eachFate(t, prepare, func(o outcome, from, to *host, m message.Message) {
				want, got := map[string]packet.Class{}, map[string]packet.Class{}
				failedAt, tx := to, m.Delivery == message.Transactional
				if !o.leavesSource() {
					failedAt = from
				}
				if flagged && (tx && !o.class.Negative() || !tx && o.leavesSource()) {
					want[from.name(queue.Journal)] = packet.ClassNormal
				}
				if o.class.Negative() {
					if tx && (flagged || from == to || !o.arrives()) {
						want[from.name(queue.DeadXact)] = o.class
					}
					if !tx && flagged {
						want[failedAt.name(queue.DeadLetter)] = o.class
					}
					refused := o.class == packet.ClassNackReceiveRejected || !o.arrives() && o.leavesSource()
					if refused && !flagged && (!tx || from != to) {
						want[to.name(queue.Rejected)] = o.class
					}
				}
				for _, h := range []*host{from, to} {
					for _, name := range []string{queue.Journal, queue.DeadLetter, queue.DeadXact, queue.Rejected} {
						if copies := h.peek(name); len(copies) > 0 {
							require.Equal(h.w, []string{"body"}, bodies(copies))
							require.Equal(h.w, m.ID, copies[0].ID)
							got[h.name(name)] = copies[0].Class
						}
					}
				}
				assert.Equal(from.w, want, got)
				if from != to {
					left := from.outgoing(to.name("q"))
					assert.Zero(from.w, left.Messages+left.Unread)
				}
			})
		})
	}
}

func TestAMissingQueueIsHiddenFromTheSenderByDefault(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1).queues("admin"), w.host(2)
		a.send(b.name("missing"), message.Message{Ack: packet.NackArrival, AdminQueue: "admin"})
		assert.Empty(w, a.peek("admin"))
		assert.Equal(w, []packet.Class{packet.ClassNackBadDstQ}, classes(b.peek(queue.Rejected)))
		assert.Equal(w, map[string]uint64{"nack_bad_dst_q": 1}, b.stats().Refused)
	})
}

func TestAcknowledgmentsFindAnAdminQueueThatIsNamedByGUID(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1).queues("private", `.\public`), w.host(2).queues("q")
		for _, name := range []string{"private", `.\public`} {
			info, err := a.Queue(name)
			require.NoError(w, err)
			a.send(b.name("q"), message.Message{Ack: packet.AckReceive, AdminQueue: info.FormatName})
			b.crash()
			m := b.take("q", 1)[0]
			assert.Equal(w, info.FormatName, m.AdminQueue)
			assert.Equal(w, packet.AckReceive, m.Ack)
			assert.Equal(w, []packet.Class{packet.ClassAckReceive}, classes(a.peek(info.FormatName)))
		}
		info, _ := a.Queue("private")
		b.send(info.FormatName, plain("a reply")...)
		assert.Equal(w, []string{"", "a reply"}, bodies(a.peek("private")))
	})
}

func TestANewAdminQueueForEachMessageUsesUpNoOutgoingQueues(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("q")
		w.host(3)
		for round := range 7 {
			messages := make([]message.Message, 1500)
			for i := range messages {
				messages[i].Ack, messages[i].AdminQueue = packet.AckArrival, fmt.Sprintf(`DIRECT=OS:host3\%d-%d`, round, i)
			}
			a.send(b.name("q"), messages...)
			w.pass(2 * time.Second)
		}
		assert.Zero(w, b.stats().Dropped)
	})
}

func TestAConnectorSendsAcknowledgmentsOfItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1), w.host(2).queues("admin")
		ack := message.Message{Class: packet.ClassAckReceive, CorrelationID: packet.MessageID{Source: b.ID(), Ordinal: 7}}
		_, err := a.Send(w.Context(), b.name("admin"), ack)
		require.ErrorContains(w, err, "connector type")
		ack.ConnectorType = wire.GUID{1}
		a.send(b.name("admin"), ack)
		got := b.peek("admin")[0]
		assert.Equal(w, [3]any{ack.Class, ack.CorrelationID, ack.ConnectorType}, [3]any{got.Class, got.CorrelationID, got.ConnectorType})
	})
}

func TestATracedMessageIsReportedWhereItLeavesAndWhereItArrives(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.host(1).queues(`.\reports`), w.host(2).queues("q")
		info, err := a.Queue(`.\reports`)
		require.NoError(w, err)
		id := a.send(b.name("q"), message.Message{Trace: true, ReportQueue: info.Instance})[0]
		reports := a.peek(`.\reports`)
		require.Equal(w, []packet.Class{packet.ClassReport, packet.ClassReport}, classes(reports))
		left, _ := reports[0].Text()
		arrived, _ := reports[1].Text()
		assert.Equal(w, fmt.Sprintf("<MESSAGE ID>%08X</MESSAGE ID>\r\n<TARGET QUEUE>%s</TARGET QUEUE>\r\n", id.Ordinal, b.name("q")), arrived)
		assert.Equal(w, arrived+"<NEXT HOP>127.0.0.2</NEXT HOP>\r\n<HOP COUNT>00 </HOP COUNT>\r\n", left)
		assert.Regexp(w, `^[0-9a-f]{4}:[0-9A-F]{8}:00 received by [-0-9a-f]{36} at 12:00:00 AM Sat,Jan 01 00$`, reports[1].Label)
	})
}

func TestAFullJournalDropsCopiesAndCountsThem(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host(1).create("q", queue.Options{Journal: true, JournalQuota: 500})
		h.send("q", plain("1", "2", "3", "4")...)
		h.take("q", 4)
		assert.Equal(w, []string{"1", "2"}, bodies(h.peek("q;JOURNAL")))
		info, err := h.Queue("q")
		require.NoError(w, err)
		assert.Equal(w, [2]int{2, 2}, [2]int{info.JournalMessages, int(info.Dropped)})
		h.take("q;journal", 2)
		assert.Empty(w, h.peek("q;journal"), "a journal has no journal")
	})
}
