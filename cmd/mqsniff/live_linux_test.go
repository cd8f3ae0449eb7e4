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

func TestLiveCaptureOnLoopback(t *testing.T) {
	testenv.NeedVariable(t, "MSMQ_TEST_LIVE", "1, as root or with CAP_NET_RAW,")
	listen := func() net.Listener {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		return l
	}
	wanted, other := listen(), listen()
	saved := filepath.Join(t.TempDir(), "saved.pcap")
	args := []string{"-i", "lo", "--port", strconv.Itoa(wanted.Addr().(*net.TCPAddr).Port), "-w", saved, "--duration", "20s"}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, both := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, args, nil, both, both)
		both.Close()
	}()
	lines := bufio.NewScanner(output)
	next := func() string { lines.Scan(); return lines.Text() }
	require.Contains(t, next(), "capturing on lo")

	w := captures.NewWorld()
	send := func(to net.Listener) {
		conn, err := net.Dial("tcp", to.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Write(script.Encode(w.Order()))
		require.NoError(t, err)
	}
	send(other)
	send(wanted)
	first := next()
	require.Contains(t, first, `"order 2"`, "a packet shows while the capture runs, and the kernel filters out other ports")
	require.True(t, strings.HasPrefix(first, "4 "), "each loopback frame comes once: %s", first)
	send(wanted)
	stop()
	second := next()
	require.Contains(t, second, `"order 3"`, "what the kernel holds at the stop still comes")
	require.Regexp(t, `\d+ frames captured, 0 dropped`, next())
	require.Zero(t, <-status)
	require.Equal(t, result{out: first + "\n" + second + "\n"}, mqsniff(t, nil, saved))
}
