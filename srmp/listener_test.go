package srmp_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/srmp"
)

// curl posts a request, and returns the status.
func (h *host) curl(r srmp.Request, flags ...string) string {
	cmd := exec.CommandContext(h.context(), testenv.NeedProgram(h.t, "curl"), append(flags, "-q", "-s", "--noproxy", "*", "-w", "%{http_code}",
		"--expect100-timeout", "60", // an upload that began before a refusal would break, and lose the answer
		"-H", "Content-Type: "+r.ContentType, "--data-binary", "@-", h.options.SRMP.URL+"/msmq/private$/q")...)
	cmd.Stdin = bytes.NewReader(r.Body)
	output, _ := cmd.Output() // the status says it all
	return string(output[max(len(output)-3, 0):])
}

func TestCurl(t *testing.T) {
	t.Parallel()
	h, good := newHost(t, qm.Options{}), requestFor("q", 1, message.Message{Body: []byte("hello")})
	assert.Equal(t, "200", h.curl(good))
	assert.Equal(t, "200", h.curl(good, "-H", "Transfer-Encoding: chunked"))
	assert.Equal(t, "hello", string(h.take("q").Body))
	assert.Zero(t, h.depth("q"), "the second was a duplicate")

	for reason, body := range map[string]string{
		"past the size limit": strings.Repeat("x", srmp.MaxRequest+1), "DTD": "<!DOCTYPE a>", "nest deeper": strings.Repeat("<a>", 40),
	} {
		assert.Equal(t, "400", h.curl(srmp.Request{ContentType: "text/xml", Body: []byte(body)}), reason)
		h.awaitLog(reason)
	}
	assert.Equal(t, "405", h.curl(good, "-X", "PUT"))
	assert.Equal(t, "403", h.curl(good, "-H", "Origin: http://page.test"))
	for range 2 {
		assert.Equal(t, "400", h.curl(requestFor("missing", 2, message.Message{})), "a second try is refused too")
	}
	assert.Equal(t, 2, h.depth(queue.Rejected))
}

func TestCurlPostsTheFirstExampleTwice(t *testing.T) {
	t.Parallel()
	h, r := newHost(t, qm.Options{}), examples(t)[0]
	require.NoError(t, h.CreateQueue(t.Context(), "simpleq", queue.Options{}))
	r.Body = bytes.Replace(r.Body, []byte("20070609T164419"), []byte("20380119T031407"), 1)
	assert.Equal(t, "200200", h.curl(r)+h.curl(r))
	assert.Equal(t, 2, h.depth("simpleq"), "messages without an id are no duplicates")
}

func TestTheAnswerWaitsForTheSync(t *testing.T) {
	t.Parallel()
	var holding atomic.Bool
	release := make(chan struct{})
	h := newHost(t, qm.Options{OnSync: func(time.Duration) {
		if holding.Load() {
			<-release
		}
	}})
	holding.Store(true)
	answers := make(chan error, 2)
	for range 2 { // one of them is a duplicate
		go func() { answers <- h.post(packetFor(h.name("q"), 1, message.Message{})) }()
	}
	assert.Eventually(t, func() bool { return must(h.Stats()).Duplicates == 1 }, patience, time.Millisecond)
	assert.NoError(t, h.post(packetFor(h.name("q"), 2, message.Message{Delivery: message.Express})))
	assert.Empty(t, answers)
	close(release)
	assert.NoError(t, <-answers)
	assert.NoError(t, <-answers)
}

func TestAFullQueueManagerAnswers500(t *testing.T) {
	t.Parallel()
	h := newHost(t, qm.Options{Quota: 10})
	require.ErrorContains(t, h.post(packetFor(h.name("q"), 1, message.Message{})), "500")
	h.awaitLog("over quota")
}

// pipes is a listener in memory, so that time can be simulated.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestSlowAndGreedyClientsAreToldToTryAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, log := make(pipes), make(chan string, 10)
		handler := &srmp.Handler{
			Allows: func(netip.Addr) bool { return true }, MaxBuffered: 1 << 20, MaxConnections: 3,
			Deliver: func(netip.Addr, *packet.UserMessage, []byte) error { return nil },
			Failed:  func(_ netip.Addr, _ int, cause error) { log <- cause.Error() },
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer time.Sleep(time.Minute) // for the server to wind down
		defer cancel()
		go handler.Serve(ctx, listener) //nolint:errcheck // it ends with ctx
		send := func(text string) net.Conn {
			near, far := net.Pipe()
			listener <- far
			_, _ = io.WriteString(near, text)
			synctest.Wait()
			t.Cleanup(func() { near.Close() })
			return near
		}
		status := func(conn net.Conn) int {
			answer := must(http.ReadResponse(bufio.NewReader(conn), nil))
			defer answer.Body.Close()
			return answer.StatusCode
		}
		large := fmt.Sprintf("POST /msmq/q HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\nx", 1<<20)
		cut := send("POST /msmq")
		slow, second := send(large), send(large)
		assert.Contains(t, <-log, "too many large requests")
		send("")
		assert.Contains(t, <-log, "more than 3 connections")
		assert.Equal(t, http.StatusServiceUnavailable, status(second))
		assert.Empty(t, must(io.ReadAll(cut)), "an answer of 400 would make it drop its message")
		assert.Equal(t, http.StatusRequestTimeout, status(slow))
		var rest string
		for synctest.Wait(); len(log) > 0; {
			rest += <-log
		}
		assert.Contains(t, rest, "no whole request header")
		assert.Contains(t, rest, "too slowly")
	})
}
