package e2e_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/e2e"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=128m")
	if errors.Is(err, os.ErrPermission) {
		t.Skip("mounting a tmpfs needs CAP_SYS_ADMIN")
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(dir, 0)) })
	return dir
}

// fill takes all the space that is free, as another program would.
func fill(t *testing.T, dir string) {
	f, err := os.CreateTemp(dir, "ballast")
	require.NoError(t, err)
	defer f.Close()
	for chunk := strings.Repeat("x", 1<<20); err == nil; {
		_, err = io.WriteString(f, chunk)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestAFullDiskLosesNothingAndDrains(t *testing.T) {
	const messages, size = 640, 64 << 10
	binary, disk := e2e.Build(t), smallDisk(t)
	sender, receiver := e2e.NewServer(t, binary).Start(), e2e.NewServer(t, binary, "--queue", "q", "--queue", "local")
	receiver.Dir = filepath.Join(disk, "data")
	receiver.Start()
	require.NoError(t, receiver.SendNumbered("q", message.Message{}, 0, 1, size))
	fill(t, disk)

	destination := e2e.FormatName(receiver.Address, "q")
	require.NoError(t, sender.SendNumbered(destination, message.Message{}, 1, messages-1, size))
	e2e.Await(t, "the receiver says that its disk is full", func() bool { return strings.Contains(receiver.Log(), queue.ErrDiskFull.Error()) })
	require.ErrorIs(t, receiver.SendNumbered("local", message.Message{}, 0, 64, size), queue.ErrDiskFull)
	_, err := receiver.Try("store", "backup", filepath.Join(disk, "backup"))
	require.ErrorContains(t, err, "no space")
	waiting, stored := sender.Outgoing(destination).Messages, receiver.Depth("q")
	t.Logf("the disk took %d messages, and the sender keeps %d", stored, waiting)
	require.Positive(t, waiting)
	require.GreaterOrEqual(t, stored+waiting, messages)

	receiver.Kill()
	fill(t, disk)
	require.GreaterOrEqual(t, receiver.Start().Depth("q"), stored, "it starts on a full disk")
	next := 0
	e2e.Await(t, "receiving has made room for all", func() bool {
		next = receiver.ReceiveNumbered("q", next, size)
		return next >= messages
	})
	e2e.Await(t, "all is acknowledged", func() bool { return sender.Outgoing(destination).Messages == 0 })
	assert.Equal(t, messages, receiver.ReceiveNumbered("q", next, size))
	assert.Zero(t, receiver.Depth("local"))
	receiver.Kill()
	receiver.Run("store", "verify")
}
