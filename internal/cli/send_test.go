package cli_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

func TestAnExportImportsWithItsProperties(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q", "copy", "admin")
	const guid = "557358d1-9150-9595-4997-b6e611ea26c6"
	m.ok("", "send", "q", "héllo", "--label", "l", "--priority", "6", "--express", "--app-specific", "9", "--correlation-id", guid+`\7`,
		"--response-queue", `DIRECT=OS:me\private$\r`, "--ack", "nack-receive", "--admin-queue", "admin", "--dead-letter",
		"--time-to-be-received", "1h", "--format", "activex", "--rebus-header", "rbs2-msg-type=A=B", "--class", "ack_receive", "--connector-type", guid)
	m.ok("\x00\xff", "send", "q")
	sent := m.messages("q")
	assert.Equal(t, []byte("h\x00\xe9\x00l\x00l\x00o\x00"), sent[0].Body)
	assert.JSONEq(t, `{"rbs2-msg-type":"A=B"}`, string(sent[0].Extension))
	assert.Equal(t, packet.ClassAckReceive, sent[0].Class)
	assert.Equal(t, time.Hour, sent[0].TimeToBeReceived)

	export := m.ok("", "peek", "q", "--all", "--json", "--decode")
	assert.Contains(t, export, `"decoded_headers":{"kind":"rebus"`)
	m.ok(export, "send", "copy", "--jsonl")
	copies := m.messages("copy")
	require.Len(t, copies, 2)
	for i, c := range copies {
		want := sent[i]
		want.ID, want.Destination, want.LookupID, want.SentTime, want.ArrivedTime = c.ID, c.Destination, c.LookupID, c.SentTime, c.ArrivedTime
		assert.Equal(t, want, c)
	}
	m.ok("", "queue", "create", "pay", "--tx")
	m.ok(export, "send", "pay", "--jsonl", "--tx", "--label", "new")
	last := m.messages("pay")[1]
	assert.True(t, last.Delivery == message.Transactional && last.LastInTransaction && last.Label == "new")
}

func TestAMessageWhoseSenderWaitedCanBeSentAnew(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	m.ok("", "send", "q", "a", "--wait=queued", "--dead-letter")
	m.ok(m.ok("", "recv", "q", "--reject", "--json"), "send", "q", "--jsonl")
	m.ok("", "move", "system$;deadletter")
	m.holds("q", "a\na\n")
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	for _, input := range []string{"a\né\n", "a\né", "\ufeffa\r\né\r\n", "\xff\xfea\x00\r\x00\n\x00\xe9\x00", "\na\n\r\né\n\n"} {
		assert.Len(t, strings.Fields(m.ok(input, "send", "q", "--lines", "--skip-empty")), 2)
		assert.Equal(t, "a\né\n", m.ok("", "recv", "q", "--all"), "%q", input)
	}
	assert.Contains(t, m.fails(1, "a\rb\r", "send", "q", "--lines"), "carriage returns")
	m.ok("\xf0\n\n\xff\n", "send", "q", "--lines")
	m.holds("q", "\xf0\n\n\xff\n")
}

func TestASlowPipesLinesGoAtOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	r, w := io.Pipe()
	defer w.Close()
	sender := m.start(r, nil, "send", "q", "--lines")
	for _, line := range []string{"a\n", "b\n"} {
		_, _ = io.WriteString(w, line)
		assert.Equal(t, line[:1], m.ok("", "recv", "q"))
	}
	sender.interrupt()
	assert.Contains(t, sender.exits(1).stderr.String(), "lines 1 to 2: queued\nfrom line 3 on: not queued")
}

func TestAFailedImportSaysWhichLinesWereQueued(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	const input = `{"text":"a"}` + "\n\n" + `{"text":"b"}` + "\n" + `{"txet":"c"}` + "\n" + `{"text":"d"}`
	assert.Regexp(t, `line 4: .*txet.*\nlines 1 to 3: queued\nfrom line 4 on: not queued`, m.fails(1, input, "send", "q", "--jsonl"))
	assert.Contains(t, m.fails(1, input, "send", "q", "--jsonl", "--key", "k"), "no line was queued")
	assert.Regexp(t, `line 2: .*4194304.*\nline 1: queued`, m.fails(1, "e\n"+strings.Repeat("x", 5<<20)+"\nf\n", "send", "q", "--lines"))
	assert.Contains(t, m.fails(1, strings.Repeat("x", 5<<20), "send", "q"), "4194304")
	broken := io.MultiReader(strings.NewReader("g\nhalf"), iotest.ErrReader(errors.New("unplugged")))
	assert.Contains(t, m.start(broken, nil, "send", "q", "--lines").exits(1).stderr.String(), "line 2: unplugged")
	m.holds("q", "a\nb\ne\ng\n")

	nobody := newMachine(t).name("q")
	sender := m.start(strings.NewReader("a\nb\n"), nil, "send", nobody, "--lines", "--timeout", "1h")
	m.awaitOutgoing(true)
	sender.interrupt()
	assert.Contains(t, sender.exits(1).stderr.String(), "withdrawn\nno line was queued")
	// So short a time may also end before there is anything to withdraw.
	assert.Contains(t, m.fails(1, "a\nb\n", "send", nobody, "--lines", "--timeout", "10ms"), "\nno line was queued")
	assert.False(t, m.hasOutgoing())
}

func TestAKeyMakesSendingAgainSafe(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	assert.Equal(t, m.ok("a\nb\n", "send", "q", "--lines", "--key", "k"), m.ok("a\nb\n", "send", "q", "--lines", "--key", "k"))
	m.holds("q", "a\nb\n")
}

// The peer never answers the handshake, so the outcome is the same however slow this machine is.
func TestAShortTimeoutLeavesNothingAndSaysSo(t *testing.T) {
	here, there := newMachine(t), newMachine(t)
	mute, err := net.Listen("tcp", there.address+":1801")
	require.NoError(t, err)
	defer mute.Close()
	here.serve()
	for _, timeout := range []string{"1ms", "50ms"} {
		failure := here.fails(1, "", "send", there.name("q"), "x", "--wait=queued", "--timeout", timeout)
		assert.Regexp(t, "nothing was sent|never left and was withdrawn", failure)
		assert.False(t, here.hasOutgoing())
		assert.NotContains(t, here.ok("", "queue", "list"), "confirm-")
	}
	assert.Contains(t, here.fails(2, "", "send", there.name("q"), "x", "--timeout", "1us"), "1ms")
}

// Without a server, the way back is at the one address that faces all of loopback.
func TestWaitingWithoutAServerListensForTheAnswer(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:1801")
	if err != nil {
		t.Skip("stop what listens on 127.0.0.1:1801 to run this test")
	}
	defer taken.Close()
	here, there := newMachine(t), newMachine(t)
	there.serve("--queue", "q", "--tx-queue", "pay")
	assert.Contains(t, here.fails(1, "", "send", there.name("q"), "never", "--wait=queued"), "nothing was sent")
	taken.Close()

	here.ok("", "send", there.name("q"), "a", "--wait=queued")
	assert.Contains(t, here.fails(1, "", "send", there.name("pay"), "x", "--wait=queued"), "nack_not_transactional_msg")
	refused := there.messages("system$;rejected")[0].LookupID
	sender := here.start(strings.NewReader("x\n"), nil, "send", there.name("missing"), "--lines", "--wait=queued", "--timeout", "1h")
	there.ok("", "peek", "system$;rejected", "--next", fmt.Sprint(refused))
	here.awaitOutgoing(false)
	sender.interrupt()
	silence := sender.exits(1).stderr.String()
	assert.Contains(t, silence, "ANONYMOUS LOGON")
	assert.Contains(t, silence, "line 1: sent, but not confirmed")
	assert.NotContains(t, silence, "delivered")

	sender = here.start(nil, nil, "send", there.name("q"), "b", "--wait=received")
	assert.Equal(t, "a\nb\n", there.ok("", "recv", "q", "-n", "2"))
	sender.exits(0)

	there.ok("", "queue", "create", "missing")
	there.ok("", "move", "system$;rejected", "--last")
	there.holds("missing", "x\n")
}
