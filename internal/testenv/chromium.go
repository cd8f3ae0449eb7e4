package testenv

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Chromium returns a command for a headless Chromium that has a profile of its own and can reach only 127.0.0.1.
// The caller starts it and waits for it. It is killed when the test has ended, or just before the test would time out.
func Chromium(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program := NeedProgram(t, "chromium")
	profile, err := os.MkdirTemp("", "chromium") // Its children may write here after its exit, which would fail t.TempDir.
	require.NoError(t, err)
	ctx, cancel := context.WithDeadline(context.Background(), Deadline(t, time.Hour))
	t.Cleanup(func() {
		cancel()
		_ = os.RemoveAll(profile)
	})
	flags := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=" + profile,
		"--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		// On a small or busy machine, Chromium must not give up on its own processes or slow them down.
		"--disable-dev-shm-usage", "--disable-hang-monitor", "--ipc-connection-timeout=3600",
		"--disable-renderer-backgrounding", "--disable-background-timer-throttling",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return exec.CommandContext(ctx, program, append(flags, args...)...)
}

// Deadline returns when to give up a wait: after patience, or sooner if the test needs that to say what failed
// before go test's own timeout.
func Deadline(t *testing.T, patience time.Duration) time.Time {
	if end, ok := t.Deadline(); ok {
		patience = min(patience, time.Until(end)-5*time.Second)
	}
	return time.Now().Add(patience)
}
