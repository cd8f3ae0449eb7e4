package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/cli"
	"github.com/msmq/msmq/message"
)

const patience = time.Minute

// machine is a data directory, and a loopback address of its own.
type machine struct {
	*testing.T
	dir, address string
}

var machines atomic.Int32

func newMachine(t *testing.T, queues ...string) *machine {
	m := &machine{t, filepath.Join(t.TempDir(), "data"), fmt.Sprintf("127.251.%d.%d", os.Getpid()%250, machines.Add(1)%250+1)}
	for _, name := range queues {
		m.ok("", "queue", "create", name)
	}
	return m
}

func (m *machine) name(queue string) string { return `DIRECT=TCP:` + m.address + `\private$\` + queue }

// screen is an output that can be read while a command writes to it.
type screen struct {
	mu       sync.Mutex
	text     bytes.Buffer
	terminal bool
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *screen) IsTerminal() bool { return s.terminal }

// job is a running command.
type job struct {
	*testing.T
	stdout, stderr screen
	interrupt      func()
	done           chan struct{}
	status         int
}

// start runs a command in the background. A nil stdout is the job's own.
func (m *machine) start(stdin io.Reader, stdout io.Writer, args ...string) *job {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{T: m.T, interrupt: cancel, done: make(chan struct{})}
	if stdout == nil {
		stdout = &j.stdout
	}
	if m.dir != "" {
		args = append([]string{"--dir", m.dir}, args...)
	}
	go func() {
		defer close(j.done)
		j.status = cli.Run(ctx, args, stdin, stdout, &j.stderr)
	}()
	m.Cleanup(func() {
		cancel()
		<-j.done
	})
	return j
}

func (j *job) exits(status int) *job {
	j.Helper()
	select {
	case <-j.done:
	case <-time.After(patience):
		j.Fatalf("the command is still running: %s", j.stderr.String())
	}
	require.Equal(j, status, j.status, j.stderr.String())
	return j
}

func (j *job) stop() {
	j.Helper()
	j.interrupt()
	j.exits(0)
}

// shows waits for a pattern on a screen, and returns its last group.
func (j *job) shows(s *screen, pattern string) string {
	j.Helper()
	var match []string
	for began := time.Now(); match == nil; time.Sleep(time.Millisecond) {
		require.Less(j, time.Since(began), patience, "no %q in %q; errors: %s", pattern, s.String(), j.stderr.String())
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.String())
	}
	return match[len(match)-1]
}

func (m *machine) ok(stdin string, args ...string) string {
	m.Helper()
	return m.start(strings.NewReader(stdin), nil, args...).exits(0).stdout.String()
}

func (m *machine) fails(status int, stdin string, args ...string) string {
	m.Helper()
	return m.start(strings.NewReader(stdin), nil, args...).exits(status).stderr.String()
}

func (m *machine) serve(args ...string) *job {
	m.Helper()
	j := m.start(nil, nil, append([]string{"serve", "--listen", m.address}, args...)...)
	j.shows(&j.stderr, "msg=listening")
	return j
}

func (m *machine) holds(queue, lines string) {
	m.Helper()
	require.Equal(m, lines, m.ok("", "peek", queue, "--all"), queue)
}

func (m *machine) hasOutgoing() bool {
	return regexp.MustCompile(`"messages":[^0]`).MatchString(m.ok("", "outgoing", "--json"))
}

func (m *machine) awaitOutgoing(want bool) {
	m.Helper()
	for began := time.Now(); m.hasOutgoing() != want; time.Sleep(time.Millisecond) {
		require.Less(m, time.Since(began), patience, "whether messages wait to go out is still %v", !want)
	}
}

func (m *machine) messages(queue string) (messages []message.Message) {
	m.Helper()
	for line := range strings.Lines(m.ok("", "peek", queue, "--all", "--json")) {
		messages = append(messages, message.Message{})
		require.NoError(m, messages[len(messages)-1].UnmarshalJSON([]byte(line)))
	}
	return messages
}

func numberedLines(n, width int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%0*d\n", width, i)
	}
	return text.String()
}
