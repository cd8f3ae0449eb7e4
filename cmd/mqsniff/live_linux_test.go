package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/internal/testenv"
)

func listenOn(t *testing.T, address string) net.Listener {
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// sendOrder waits for each arrival, since the kernel may put off the delivery, and so the capture, of a frame.
func sendOrder(t *testing.T, w *captures.World, to net.Listener) {
	conn, err := net.Dial("tcp", to.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	accepted, err := to.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { accepted.Close() })
	order := script.Encode(w.Order())
	_, err = conn.Write(order)
	require.NoError(t, err)
	_, err = io.ReadFull(accepted, order)
	require.NoError(t, err)
}

// startLive runs a capture until ctx is done, and returns what reads its next line, and its exit status.
func startLive(ctx context.Context, args ...string) (next func() string, status chan int) {
	output, both := io.Pipe()
	status = make(chan int, 1)
	go func() {
		status <- run(ctx, append(args, "--duration", "2m"), nil, both, both)
		both.Close()
	}()
	lines := bufio.NewScanner(output)
	return func() string { lines.Scan(); return lines.Text() }, status
}

func TestLiveCaptureOnLoopback(t *testing.T) {
	testenv.NeedVariable(t, "MSMQ_TEST_LIVE", "1, as root or with CAP_NET_RAW,")
	// On the machine's own loopback, another program may use the same port at another address.
	if inside, refusal := inOwnNetwork(t); !inside && refusal == nil {
		return
	}
	wanted, other := listenOn(t, "127.0.0.1:0"), listenOn(t, "127.0.0.1:0")
	saved := filepath.Join(t.TempDir(), "saved.pcap")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	next, status := startLive(ctx, "-i", "lo", "--port", strconv.Itoa(wanted.Addr().(*net.TCPAddr).Port), "-w", saved)
	require.Contains(t, next(), "capturing on lo")

	w := captures.NewWorld()
	sendOrder(t, w, other)
	sendOrder(t, w, wanted)
	first := next()
	require.Contains(t, first, `"order 2"`, "a packet shows while the capture runs, and the kernel filters out other ports")
	require.True(t, strings.HasPrefix(first, "4 "), "each loopback frame comes once: %s", first)
	sendOrder(t, w, wanted)
	stop()
	second := next()
	require.Contains(t, second, `"order 3"`, "what the kernel holds at the stop still comes")
	require.Regexp(t, `\d+ frames captured, 0 dropped`, next())
	require.Zero(t, <-status)
	require.Equal(t, result{out: first + "\n" + second + "\n"}, mqsniff(t, nil, saved))
}
