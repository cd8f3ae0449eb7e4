package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/session"
)

func TestSelectingMessages(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	m.serve()
	ids := strings.Fields(m.ok("a\nb\nc\nd\n", "send", "q", "--lines"))
	m.ok("", "send", "q", "reply", "--correlation-id", ids[0])
	c := fmt.Sprint(m.messages("q")[2].LookupID)
	for flags, want := range map[string]string{
		"": "a", "--first -n 2": "a\nb\n", "--last": "reply", "--last --all": "reply\nd\nc\nb\na\n", "--lookup-id " + c: "c",
		"--next " + c: "d", "--previous " + c + " -n 2": "b\na\n", "--id " + ids[1]: "b", "--correlation-id " + ids[0]: "reply",
	} {
		assert.Equal(t, want, m.ok("", append([]string{"peek", "q"}, strings.Fields(flags)...)...), flags)
	}
	assert.Equal(t, "c", m.ok("", "recv", "q", "--lookup-id", c, "--reject"))
	m.holds("system$;rejected", "c\n")
	m.fails(3, "", "recv", "q", "--lookup-id", c)
	assert.Equal(t, "moved 2 messages\n", m.ok("", "move", "q", "q;later", "-n", "2"))
	m.fails(3, "", "move", "q;later", "-n", "3")
	partial := m.start(nil, nil, "recv", "q", "-n", "9", "--timeout", "10ms").exits(3)
	assert.ElementsMatch(t, []string{"a", "b", "d", "reply"}, strings.Fields(partial.stdout.String()))
	m.holds("q", "")
	assert.Contains(t, m.fails(1, "", "recv", "missing"), "no such queue")
}

// shortWriter takes so many bytes, and then fails as a closed pipe does.
type shortWriter struct{ room int }

func (w *shortWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room)
	if w.room -= n; n < len(p) {
		return n, syscall.EPIPE
	}
	return n, nil
}

func TestOnlyWhatWasWrittenIsRemoved(t *testing.T) {
	t.Parallel()
	m, lines := newMachine(t, "q"), numberedLines(4000, 999)
	assert.Contains(t, m.start(strings.NewReader(lines), nil, "send", "q", "--lines", "--progress").exits(0).stderr.String(), "sent 4000 messages")
	assert.Contains(t, m.start(nil, &shortWriter{1500*1000 + 999}, "recv", "q", "--all").exits(1).stderr.String(), "after 1500 messages")
	m.start(nil, &shortWriter{10}, "peek", "q", "--all").exits(0)

	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer file.Close()
	m.start(nil, file, "recv", "q", "-n", "2499").exits(0)
	written, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	assert.True(t, lines[1500*1000:3999*1000] == string(written))
	m.holds("q", lines[3999*1000:])
}

func TestWhatWasNeverTriedIsNotPoison(t *testing.T) {
	t.Parallel()
	m, lines := newMachine(t), numberedLines(4000, 999)
	m.ok("", "queue", "create", "q", "--retry-limit", "1")
	m.ok(lines, "send", "q", "--lines")
	for _, room := range []int{0, 0, 1000, 1000} {
		m.start(nil, &shortWriter{room}, "recv", "q", "--all").exits(1)
		m.fails(1, "", "move", "q", "missing")
	}
	m.holds("q;poison", "")
	left := m.messages("q")
	require.Len(t, left, 3998)
	assert.False(t, slices.ContainsFunc(left, func(m message.Message) bool { return m.Retries > 0 }))
}

func TestRecvDoesNotReadAheadUnderARetryLimit(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.ok("", "queue", "create", "q", "--retry-limit", "1")
	m.ok(numberedLines(3, 600_000), "send", "q", "--lines") // one to a batch
	out, in := io.Pipe()
	defer out.Close()
	m.start(nil, in, "recv", "q", "--all")
	_, err := out.Read(make([]byte, 1))
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(m.ok("", "peek", "q", "--all"), "\n"), "the others are not leased")
}

func TestATerminalGetsDecodedAndEscapedText(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	m.ok("\x1b[2J\xff", "send", "q")
	m.ok("a <b>\r\nc", "send", "q", "--format", "activex")
	terminal := &screen{terminal: true}
	m.start(nil, terminal, "peek", "q", "--all").exits(0)
	assert.Equal(t, `\x1b[2J\xff`+"\na <b>\nc\n", terminal.String())
	assert.Equal(t, "\x1b[2J\xff", m.ok("", "recv", "q"))
	assert.Equal(t, "a <b>\r\nc", m.ok("", "recv", "q", "--decode"))

	m.ok("", "queue", "update", "q", "--label", "x\u202e", "--quota", "1.5k")
	assert.Regexp(t, `(?m)^q +plain +0 .* x\\u202e$`, m.ok("", "queue", "list"))
	assert.Regexp(t, `quota +1.5 KiB`, m.ok("", "queue", "show", "q"))
	m.ok("", "queue", "update", "q", "--quota", "0")
	assert.NotContains(t, m.ok("", "queue", "show", "q"), "quota")
}

func TestABodyThatIsStillEncryptedIsNotDecoded(t *testing.T) {
	t.Parallel()
	const ciphertext = "h\x00i\x00" // it happens to be a good ActiveX string
	m := newMachine(t, "q")
	m.serve("--http", m.address+":18080")
	sealed, err := session.NewMessage(m.name("q"), []byte(ciphertext))
	require.NoError(t, err)
	sealed.Properties.BodyType, sealed.Properties.ExtensionData = 31, []byte(`{"rbs2-msg-type":"A"}`)
	sealed.HasSecurity, sealed.Security.Encrypted = true, true
	peer, err := session.Dial(t.Context(), m.address, session.Config{})
	require.NoError(t, err)
	defer peer.Close()
	require.NoError(t, peer.Send(t.Context(), sealed))

	const queue, content = "system$;rejected", `"decoded":{"format":"bytes"},"%s":{"kind":"rebus"`
	assert.Equal(t, ciphertext, m.ok("", "peek", queue, "--decode"))
	path := fmt.Sprintf("/v1/queues/%s/messages/%d", queue, m.messages(queue)[0].LookupID)
	assert.Contains(t, m.get(path, m.firstToken(), http.StatusOK), fmt.Sprintf(content, "headers"))
	assert.Contains(t, m.ok("", "recv", queue, "--json", "--decode"), fmt.Sprintf(content, "decoded_headers"))
}

type keyboard struct{ *strings.Reader }

func (keyboard) IsTerminal() bool { return true }

func TestPurgeAsksFirst(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "q")
	m.ok("", "send", "q", "a")
	assert.Contains(t, m.start(keyboard{strings.NewReader("\n")}, nil, "queue", "purge", "q").exits(1).stderr.String(), "remove 1 message from")
	m.holds("q", "a\n")
	m.start(keyboard{strings.NewReader("Yes\r\n")}, nil, "queue", "purge", "q").exits(0)
	m.holds("q", "")
}
