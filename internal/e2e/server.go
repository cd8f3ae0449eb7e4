// Package e2e starts and kills real msmq processes on loopback, for tests.
//
// Its own tests take about a minute, and run only if MSMQ_E2E is set:
//
//	MSMQ_E2E=1 go test -v ./internal/e2e
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// Patience bounds every wait.
const Patience = time.Minute

// Build returns the path of msmq: the one in $MSMQ_BINARY, or else one that it builds.
// It skips the test unless MSMQ_E2E is set.
func Build(t testing.TB) string {
	t.Helper()
	testenv.NeedVariable(t, "MSMQ_E2E", "1")
	if path := os.Getenv("MSMQ_BINARY"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "msmq")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, "github.com/msmq/msmq/cmd/msmq").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return path
}

// Address returns a loopback address that is this test's alone, since peers find each other on port 1801.
// It holds the port below as a claim, which outlasts the restarts of a server.
func Address(t testing.TB) netip.Addr {
	t.Helper()
	var err error
	for range 10 {
		address := netip.AddrFrom4([4]byte{127, 128 + rand.N[byte](127), rand.N[byte](255), 1 + rand.N[byte](254)})
		var claim net.Listener
		if claim, err = net.Listen("tcp", netip.AddrPortFrom(address, qm.Port-1).String()); err == nil {
			t.Cleanup(func() { claim.Close() })
			return address
		}
	}
	t.Fatal("no free loopback address:", err)
	return netip.Addr{}
}

// Await polls until done returns true, and fails the test after Patience.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	awaitWithin(t, Patience, what, done)
}

func awaitWithin(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		require.Less(t, time.Since(began), limit, "waiting until %s", what)
	}
}

// Server is one queue manager, and the msmq serve that runs on it now. Its fields may change while it is stopped.
type Server struct {
	Address netip.Addr
	Dir     string
	Flags   []string    // for serve, besides --dir and --listen
	Client  *api.Client // of the running process

	t           testing.TB
	binary, log string
	process     *os.Process
	exited      chan struct{}
}

// NewServer returns a stopped server with an address and a directory of its own. The test's end kills it,
// and shows the end of its log after a failure.
func NewServer(t testing.TB, binary string, flags ...string) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{Address: Address(t), Dir: filepath.Join(dir, "data"), Flags: flags, t: t, binary: binary, log: filepath.Join(dir, "log")}
	t.Cleanup(func() {
		s.Kill()
		if log := s.Log(); t.Failed() {
			t.Logf("the log of %v ends with:\n%s", s.Address, log[max(len(log)-3000, 0):])
		}
	})
	return s
}

// Endpoint is where the server accepts sessions.
func (s *Server) Endpoint() string { return netip.AddrPortFrom(s.Address, qm.Port).String() }

// FormatName names a private queue at an address.
func FormatName(address netip.Addr, name string) string {
	return fmt.Sprintf(`DIRECT=TCP:%s\private$\%s`, address, name)
}

// Start runs msmq serve, and returns once it accepts sessions.
func (s *Server) Start() *Server {
	s.t.Helper()
	s.Launch()
	Await(s.t, "the server listens", func() bool {
		require.True(s.t, s.Running(), "the server ended at its start")
		return s.Listening()
	})
	return s
}

// Listening reports whether the server's port accepts connections.
func (s *Server) Listening() bool {
	conn, err := net.Dial("tcp", s.Endpoint())
	return err == nil && conn.Close() == nil
}

// Signal sends a signal to the running process.
func (s *Server) Signal(signal os.Signal) { require.NoError(s.t, s.process.Signal(signal)) }

// Launch is Start without the wait, for a standby.
func (s *Server) Launch() *Server {
	s.t.Helper()
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.binary, append([]string{"serve", "--dir", s.Dir, "--listen", s.Endpoint()}, s.Flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	require.NoError(s.t, cmd.Start())
	s.process, s.exited = cmd.Process, make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed
		close(s.exited)
	}()
	s.Client = api.Directory{Path: s.Dir, Open: func() (*qm.Manager, error) { return nil, fmt.Errorf("the server at %v is gone", s.Address) }}.Client()
	return s
}

// Running reports whether the process lives.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// Kill sends SIGKILL and waits for the process to end. One that had ended by itself fails the test.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	if !s.Running() {
		s.t.Errorf("the server at %v ended by itself", s.Address)
	}
	_ = s.process.Kill() // it may have ended
	<-s.exited
	if s.Client != nil {
		_ = s.Client.Close(context.Background()) // its server is gone
	}
	s.process, s.Client = nil, nil
}

// Log returns what all the server's processes have written.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.log) // none before the first start
	return string(text)
}

// PeakMemory returns the most bytes that the process has had resident. It needs Linux.
func (s *Server) PeakMemory() int64 {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	require.NoError(s.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
	require.NoError(s.t, err)
	return kilobytes << 10
}

// Try runs another msmq command on the server's directory, and returns its standard output.
// The error holds its standard error.
func (s *Server) Try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, s.binary, append([]string{"--dir", s.Dir}, args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), err
}

// Run is Try for a command that must succeed.
func (s *Server) Run(args ...string) string {
	s.t.Helper()
	output, err := s.Try(args...)
	require.NoError(s.t, err, "msmq %v", args)
	return output
}

// Depth counts the messages in a local queue, and returns once they are synced. The count alone includes
// arrivals that nobody has been told of, which a kill may undo.
func (s *Server) Depth(name string) int {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	defer cancel()
	info, err := s.Client.Queue(ctx, name)
	require.NoError(s.t, err)
	if _, err := s.Client.Peek(ctx, name, queue.Read{}, 0); !errors.Is(err, queue.ErrNoMessage) { // it waits for their sync
		require.NoError(s.t, err)
	}
	return info.Messages
}

// Outgoing describes the outgoing queue for a destination, or is zero if there is none.
func (s *Server) Outgoing(destination string) queue.Outgoing {
	s.t.Helper()
	all, err := s.Client.Outgoing(s.t.Context())
	require.NoError(s.t, err)
	for _, o := range all {
		if o.Destination == destination {
			return o
		}
	}
	return queue.Outgoing{}
}
