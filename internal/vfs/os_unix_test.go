//go:build unix

package vfs

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestALockEndsAlthoughAChildHasItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	held, err := OS.Lock(path)
	require.NoError(t, err)
	inherited, err := unix.Dup(int(held.(interface{ Fd() uintptr }).Fd())) // as between a fork and its exec
	require.NoError(t, err)
	defer unix.Close(inherited)
	require.NoError(t, held.Close())
	held, err = OS.Lock(path)
	require.NoError(t, err)
	require.NoError(t, held.Close())
}
