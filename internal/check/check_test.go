package check

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/sniff"
)

func TestOurOwnServerPasses(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]message.Delivery{
		"plain": {message.Express, message.Recoverable}, "tx": {message.Transactional},
	} {
		runSimulated(t, name, func(t *testing.T) {
			b := newBench(t, name)
			far := b.serve(qm.Options{})
			var progress strings.Builder
			b.Progress = func(line string) { progress.WriteString(line) }
			report := b.run()
			requireAllPassed(t, report)
			assert.True(t, report.OK)
			assert.Equal(t, far.ID(), report.Peer)
			assert.Equal(t, report.String(), progress.String()+report.Conclusion())

			queued, err := far.Peek(t.Context(), name, queue.Read{Max: 10})
			require.NoError(t, err)
			var got []message.Delivery
			for _, m := range queued {
				got = append(got, m.Delivery)
				assert.Equal(t, "msmq check probe: "+m.Delivery.String(), m.Label)
				assert.Equal(t, report.ID, m.ID.Source)
				assert.Equal(t, probeLife, m.TimeToBeReceived)
			}
			assert.Equal(t, want, got)

			synctest.Wait()
			outgoing, err := far.Outgoing()
			require.NoError(t, err)
			for _, o := range outgoing {
				assert.Zero(t, o.Messages, "no answer is left for the destination to retry")
			}

			probes, arrivals := 0, 0
			summary := sniffed(t, report.Capture, func(r *sniff.Record) {
				if m := r.Message(); m != nil && m.User.SourceQueueManager == report.ID {
					probes++
				} else if m != nil && m.Properties.MessageClass == packet.ClassAckReachQueue {
					arrivals++
				}
			})
			assert.Equal(t, []int{3, len(want)}, []int{probes, arrivals})
			assert.Zero(t, summary.Gaps+summary.Malformed)
		})
	}
}

// The other tests simulate the network and the clock. This one waits for nothing that fails to come.
func TestOurOwnServerPassesOverRealSockets(t *testing.T) {
	t.Parallel()
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	b := newBench(t, "tx")
	b.far, b.near = listen(), listen()
	b.Port, b.Dial = addressOf(b.far.Addr()).Port(), nil
	b.serve(qm.Options{Dial: new(net.Dialer).DialContext})
	report := b.run()
	requireAllPassed(t, report)
	summary := sniffed(t, report.Capture, func(*sniff.Record) {})
	assert.Zero(t, summary.Gaps+summary.Malformed)
}

func TestARunningServerCollectsTheAnswersAndIsNotDisturbed(t *testing.T) {
	simulated(t, func(t *testing.T) {
		b := newBench(t, "tx")
		far := b.serve(qm.Options{})
		near := b.manager(b.near, qm.Options{Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return b.dial(ctx, network, b.far.Addr().String())
		}})
		b.Listen, b.Server = portInUse, managerServer{near}
		sendReal := func() packet.MessageID {
			ids, err := near.Transfer(t.Context(), b.Destination.String(), message.Message{Delivery: message.Transactional, Label: "real"})
			require.NoError(t, err)
			return ids[0]
		}
		before, err := near.Queues()
		require.NoError(t, err)

		first := sendReal()
		one, other := b.run(), b.run()
		second := sendReal()

		requireAllPassed(t, one)
		requireAllPassed(t, other)
		assert.Contains(t, one.Steps[7].Detail, "reached msmq serve")
		queued, err := far.Peek(t.Context(), "tx", queue.Read{Max: 10})
		require.NoError(t, err)
		var ids []packet.MessageID
		for _, m := range queued {
			ids = append(ids, m.ID)
		}
		assert.Equal(t, []packet.MessageID{first, {Source: one.ID, Ordinal: 3}, {Source: other.ID, Ordinal: 3}, second}, ids)
		assert.NotContains(t, []any{near.ID(), other.ID}, one.ID)
		after, err := near.Queues()
		require.NoError(t, err)
		assert.Len(t, after, len(before), "the admin queues are gone")
	})
}

func TestRealMessagesStayWithTheirSenderAndOutOfTheCapture(t *testing.T) {
	simulated(t, func(t *testing.T) {
		b := newBench(t, "plain")
		far := b.serve(qm.Options{})
		for _, delivery := range []message.Delivery{message.Express, message.Recoverable} {
			_, err := far.Send(t.Context(), `DIRECT=OS:near\private$\orders`, message.Message{Delivery: delivery, Body: []byte("a secret order")})
			require.NoError(t, err)
		}
		report := b.run()
		assert.NotContains(t, string(report.Capture), "a secret order")
		outgoing, err := far.Outgoing()
		require.NoError(t, err)
		i := slices.IndexFunc(outgoing, func(o queue.Outgoing) bool { return strings.HasSuffix(o.Destination, "orders") })
		require.GreaterOrEqual(t, i, 0)
		assert.Equal(t, 2, outgoing[i].Messages)
		assert.NotEqual(t, Skipped, report.Steps[6].Status, "the check listened, so they were offered")
	})
}

// Windows may answer on the sender's session, so the way back is shown by a probe that expires later.
func TestAnswersOnOurOwnSessionDoNotProveTheWayBack(t *testing.T) {
	t.Parallel()
	for _, read := range []bool{true, false} {
		runSimulated(t, map[bool]string{true: "a program reads the queue", false: "the probe expires"}[read], func(t *testing.T) {
			b := newBench(t, "plain")
			b.onMessage(func(m *packet.UserMessage) []*packet.UserMessage {
				switch {
				case m.HasTransaction:
					return nil
				case m.Properties.Acks != packet.AckFullReceive:
					return adminAck(m, packet.ClassAckReachQueue)
				case read:
					return adminAck(m, packet.ClassAckReceive)
				}
				go b.callBack(adminAck(m, packet.ClassNackReceiveTimeout)[0])
				return nil
			})
			report := b.run()
			assert.Equal(t, map[bool]Status{true: Unproven, false: Passed}[read], report.Steps[7].Status, report.String())
		})
	}
}

func refuseWith(class packet.Class) func(*bench) {
	return func(b *bench) {
		b.onMessage(func(m *packet.UserMessage) []*packet.UserMessage { return txAck(m, class) })
	}
}

func failToDial(err error) func(*bench) {
	return func(b *bench) {
		b.Dial = func(context.Context, netip.Addr, netip.AddrPort) (net.Conn, error) { return nil, err }
	}
}

func TestEachFailureIsExplained(t *testing.T) {
	t.Parallel()
	elsewhere := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	cases := []struct {
		problem     Problem
		step, queue string
		arrange     func(*bench)
	}{
		{nameUnknown, "name", "plain", func(b *bench) { b.Destination.Host = "nowhere" }},
		{connectionRefused, "connection", "plain", func(b *bench) { b.far.Close() }},
		{connectionFiltered, "connection", "plain", failToDial(&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded})},
		{unreachable, "connection", "plain", failToDial(errors.New("no route to host"))},
		{sessionRefused, "handshake", "plain", func(b *bench) {
			b.onConnection(func(c net.Conn) { _, _ = session.Accept(b.Context(), c, session.Config{Refuse: true}) })
		}},
		{handshakeClosed, "handshake", "plain", func(b *bench) { b.serve(qm.Options{Allow: elsewhere}) }},
		{handshakeSilent, "handshake", "plain", func(*bench) {}},
		{notMSMQ, "handshake", "plain", func(b *bench) {
			b.onConnection(func(c net.Conn) {
				_, _ = io.WriteString(c, "\x1b[2JHTTP/1.1 400 Bad Request\r\n\r\n")
				_, _ = io.Copy(io.Discard, c)
			})
		}},
		{sessionClosed, "express", "plain", func(b *bench) { b.serve(qm.Options{Quota: 1}) }},
		{notAcknowledged, "express", "plain", func(b *bench) { b.onConnection(afterHandshake(nil)) }},
		{protocolFault, "express", "plain", func(b *bench) {
			tooMany, _ := packet.SessionHeader{AckSequenceNumber: 9}.AppendBinary(nil)
			b.onConnection(afterHandshake(tooMany))
		}},
		{noSuchQueue, "arrival", "missing", func(b *bench) { b.serve(qm.Options{}) }},
		{queueFull, "arrival", "tiny", func(b *bench) { b.serve(qm.Options{}) }},
		{accessDenied, "arrival", "plain", refuseWith(packet.ClassNackAccessDenied)},
		{refused, "arrival", "plain", refuseWith(packet.ClassNackBadSignature)},
		{clockSkew, "arrival", "plain", func(b *bench) {
			b.serve(qm.Options{})
			b.tamper(func(p *packet.Packet, outbound bool) bool {
				p.Message.User.SentTime -= 3600
				return true
			})
		}},
		{hostAlias, "arrival", "plain", func(b *bench) {
			b.onMessage(func(m *packet.UserMessage) []*packet.UserMessage {
				if strings.Contains(m.User.DestinationText(), "OS:") {
					return nil
				}
				return txAck(m, packet.ClassNackNotTransactionalQ)
			})
		}},
		{silence, "arrival", "plain", func(b *bench) {
			b.onMessage(func(*packet.UserMessage) []*packet.UserMessage { return nil })
		}},
		{wayBackBlocked, "way back", "plain", func(b *bench) { b.serve(qm.Options{Dial: noDial}) }},
		{wayBackServer, "way back", "plain", func(b *bench) {
			b.serve(qm.Options{})
			b.serveNear(qm.Options{Allow: elsewhere})
		}},
		{portTaken, "way back", "plain", func(b *bench) {
			b.serve(qm.Options{})
			b.Listen = portInUse
		}},
		{otherAddress, "way back", "plain", func(b *bench) {
			b.serve(qm.Options{})
			// The destination is known by one address, and calls back from 127.0.0.1.
			b.Destination = directName("127.0.0.9", b.Destination.Path)
			b.Dial = func(context.Context, netip.Addr, netip.AddrPort) (net.Conn, error) {
				return b.dial(b.Context(), "tcp", b.far.Addr().String())
			}
		}},
		{backlog, "way back", "plain", func(b *bench) {
			b.onMessage(func(*packet.UserMessage) []*packet.UserMessage { return nil })
			order, err := session.NewMessage(`DIRECT=OS:near\private$\orders`, nil)
			require.NoError(b, err)
			go b.callBack(order)
		}},
		{orderAckMissing, "way back", "tx", func(b *bench) {
			b.onMessage(func(m *packet.UserMessage) []*packet.UserMessage {
				if !m.HasTransaction {
					return nil
				}
				return adminAck(m, packet.ClassAckReachQueue)
			})
		}},
	}
	manual, err := os.ReadFile("../../docs/check.md")
	require.NoError(t, err)
	for _, c := range cases {
		runSimulated(t, c.problem.Code, func(t *testing.T) {
			b := newBench(t, c.queue)
			c.arrange(b)
			report := b.run()
			failure := report.Failure()
			require.NotNil(t, failure, report.String())
			assert.Equal(t, []string{c.step, c.problem.Code}, []string{failure.Name, failure.Code}, report.String())
			assert.False(t, report.OK)
			assert.Contains(t, report.String(), c.problem.Remedy)
			assert.NotContains(t, report.String(), "\x1b")
			assert.Contains(t, string(manual), "| `"+c.problem.Code+"` |")
			for _, later := range report.Steps[slices.Index(report.Steps, *failure)+1:] {
				assert.Equal(t, Skipped, later.Status)
			}
			if report.Capture != nil {
				assert.Zero(t, sniffed(t, report.Capture, func(*sniff.Record) {}).Gaps)
			}
		})
	}
}

func TestAnInterruptedCheckBlamesNobody(t *testing.T) {
	simulated(t, func(t *testing.T) {
		b := newBench(t, "plain")
		ctx, cancel := context.WithCancel(t.Context())
		b.onConnection(func(net.Conn) { cancel() })
		report := Run(ctx, b.Config)
		assert.Nil(t, report.Failure())
		assert.True(t, report.Interrupted)
		assert.False(t, report.OK)
	})
}

func TestParseDestination(t *testing.T) {
	for text, want := range map[string]string{
		`formatname:direct=tcp:192.0.2.7\private$\q`: `direct=tcp:192.0.2.7\private$\q`,
		`host\private$\q`: `DIRECT=OS:host\private$\q`,
		`192.0.2.7\q`:     `DIRECT=TCP:192.0.2.7\q`,
	} {
		name, err := ParseDestination(text)
		require.NoError(t, err)
		assert.Equal(t, want, name.String())
	}
	for _, text := range []string{"orders", `DIRECT=TCP:192.0.2.7privateq`, `host\private$\q;journal`, `DIRECT=HTTP://host/msmq/q`, `DIRECT=OS:a\q,DIRECT=OS:b\q`} {
		_, err := ParseDestination(text)
		assert.Error(t, err, text)
	}
}
