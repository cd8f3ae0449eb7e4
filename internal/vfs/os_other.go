//go:build unix && !linux

package vfs

import "os"

// osFile syncs with [os.File.Sync], which on macOS is F_FULLFSYNC.
type osFile struct{ *os.File }

func (f *osFile) grow(from, to int64) error { return f.fill(from, to) }

func adviseHugePages([]byte) {}
