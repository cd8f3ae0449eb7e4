package main

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/packet"
)

// inOwnNetwork reports whether the test runs in a network namespace of its own, whose only live interface is
// loopback. If not, it runs the test again in one, or returns why this machine allows none.
func inOwnNetwork(t *testing.T) (inside bool, refusal error) {
	const variable = "MSMQ_TEST_OUTER_NETWORK"
	namespace, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	if outer := os.Getenv(variable); outer != "" {
		require.NotEqual(t, outer, namespace)
		raiseLoopback(t)
		interfaces, err := net.Interfaces()
		require.NoError(t, err)
		for _, i := range interfaces {
			require.Equal(t, i.Name == "lo", i.Flags&net.FlagUp != 0, i.Name)
		}
		return true, nil
	}
	child := func(run string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+run, "-test.v", "-test.timeout=5m")
		cmd.Env = append(os.Environ(), variable+"="+namespace)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	if err := child("^$").Run(); err != nil {
		return false, err
	}
	out, err := child("^" + t.Name() + "$").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false, nil
}

func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

func TestLiveCaptureOnAnyInterface(t *testing.T) {
	testenv.NeedVariable(t, "MSMQ_TEST_LIVE", "1, as root or with CAP_NET_RAW,")
	if inside, refusal := inOwnNetwork(t); refusal != nil {
		t.Skipf("this machine allows no network namespace: %v", refusal)
	} else if !inside {
		return
	}
	port := strconv.Itoa(packet.Port)
	wanted, other := listenOn(t, "127.0.0.1:"+port), listenOn(t, "127.0.0.1:0")
	saved := filepath.Join(t.TempDir(), "saved.pcap")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	next, status := startLive(ctx, "-i", "any", "-w", saved)
	require.Contains(t, next(), "capturing on any")

	w := captures.NewWorld()
	sendOrder(t, w, other)
	sendOrder(t, w, wanted)
	line := next()
	require.Regexp(t, `^4 .* > 127\.0\.0\.1:1801 user_message .*"order 2"`, line, "each frame comes once, and only those of the default ports")
	stop()
	require.Regexp(t, `\d+ frames captured, 0 dropped`, next())
	require.Zero(t, <-status)
	require.Equal(t, result{out: line + "\n"}, mqsniff(t, nil, saved))
}
