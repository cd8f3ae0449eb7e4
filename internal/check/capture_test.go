package check

import (
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/sniff"
)

// A session reads more than it delivers, and all that it reads is recorded.
func TestAMessageThatWasReadButNotDeliveredStaysOutOfTheCapture(t *testing.T) {
	t.Parallel()
	const secret = "a secret order"
	m, err := session.NewMessage(`DIRECT=OS:near\private$\orders`, []byte(secret+" with more to follow"))
	require.NoError(t, err)
	m.User.MessageID = 1
	order, err := m.AppendBinary(nil)
	require.NoError(t, err)
	tooMany, err := packet.SessionHeader{AckSequenceNumber: 9}.AppendBinary(nil)
	require.NoError(t, err)
	malformed := slices.Clone(order)
	malformed[packet.BaseHeaderSize+45] = 0xFF // the types of its queues

	for name, c := range map[string]struct {
		play    func(net.Conn)
		packets int // of the destination's, in the capture
	}{
		"whole":               {afterHandshake(order), 2},
		"cut short":           {afterHandshake(order[:len(order)-8]), 2},
		"malformed":           {afterHandshake(malformed), 2},
		"after a stray byte":  {afterHandshake(append([]byte{0}, order...)), 2},
		"after a wrong count": {afterHandshake(slices.Concat(tooMany, order)), 3},
		"after we hang up": {func(conn net.Conn) {
			afterHandshake(nil)(conn)
			_, _ = conn.Write(order)
		}, 2},
	} {
		runSimulated(t, name, func(t *testing.T) {
			b := newBench(t, "plain")
			b.onConnection(c.play)
			report := b.run()
			assert.NotContains(t, string(report.Capture), secret)
			assert.NotContains(t, report.String(), secret)
			packets := 0
			sniffed(t, report.Capture, func(r *sniff.Record) {
				if r.Packet != nil && r.Src.Port() == b.Port {
					packets++
				}
			})
			assert.Equal(t, c.packets, packets, "what came before the message is kept")
		})
	}
}

// A proxy that joins us to a session under way hands us messages with no handshake before them.
func TestAMessageInPlaceOfTheHandshakeStaysOutOfTheCapture(t *testing.T) {
	t.Parallel()
	const secret = "a secret order"
	m, err := session.NewMessage(`DIRECT=OS:near\private$\orders`, []byte(secret+" with more to follow"))
	require.NoError(t, err)
	order, err := m.AppendBinary(nil)
	require.NoError(t, err)
	for name, sent := range map[string][]byte{
		"whole": order, "cut short": order[:len(order)-8], "after a stray byte": append([]byte{0}, order...),
		"from its middle": order[packet.BaseHeaderSize:], "after text": append([]byte("220 ready\r\n"), order...),
	} {
		runSimulated(t, name, func(t *testing.T) {
			b := newBench(t, "plain")
			b.onConnection(func(conn net.Conn) {
				_, _ = conn.Write(sent)
				_, _ = io.Copy(io.Discard, conn)
			})
			assert.NotContains(t, string(b.run().Capture), secret)
		})
	}
}

func TestTheCaptureKeepsAHandshakeThatDoesNotDecode(t *testing.T) {
	simulated(t, func(t *testing.T) {
		b, answer := newBench(t, "plain"), make([]byte, establishSize)
		b.onConnection(func(conn net.Conn) {
			_, _ = io.ReadFull(conn, answer)
			answer[packet.BaseHeaderSize+2] = 0x0F // the type
			_, _ = conn.Write(answer)
		})
		report := b.run()
		assert.Contains(t, string(report.Capture), string(answer))
	})
}

func TestTheCaptureKeepsWhatAnotherKindOfServerSaid(t *testing.T) {
	simulated(t, func(t *testing.T) {
		const answer = "HTTP/1.1 400 Bad Request\r\nServer: a load balancer\r\n\r\n"
		b := newBench(t, "plain")
		b.onConnection(func(conn net.Conn) {
			_, _ = io.WriteString(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
		})
		assert.Contains(t, string(b.run().Capture), answer)
	})
}
