package vfs

import (
	"errors"
	"sync/atomic"
)

// Op names an operation that [Faulty] can intercept.
type Op string

// The operations.
const (
	OpOpen     Op = "open"
	OpCreate   Op = "create"
	OpRename   Op = "rename"
	OpRemove   Op = "remove"
	OpSyncDir  Op = "syncdir"
	OpRead     Op = "read"
	OpWrite    Op = "write"
	OpAllocate Op = "allocate"
	OpSync     Op = "sync"
)

var (
	// ErrInjected is the failure that [FailNth] causes.
	ErrInjected = errors.New("injected I/O error")
	// ErrDrop, from a hook, skips a sync or another change and reports success.
	ErrDrop = errors.New("operation dropped")
)

// Faulty calls Before ahead of each operation. If that returns an error, the
// operation is not done and fails with it.
type Faulty struct {
	FS
	Before func(op Op, path string) error
}

// FailNth returns a file system whose nth operation, counted from 1, fails.
func FailNth(fs FS, n int) Faulty {
	var count atomic.Int64
	return Faulty{fs, func(Op, string) error {
		if count.Add(1) == int64(n) {
			return ErrInjected
		}
		return nil
	}}
}

func (f Faulty) do(op Op, path string, operation func() error) error {
	err := f.Before(op, path)
	switch {
	case err == nil:
		return operation()
	case errors.Is(err, ErrDrop):
		return nil
	}
	return err
}

func (f Faulty) open(op Op, path string, open func(string) (File, error)) (File, error) {
	if err := f.Before(op, path); err != nil {
		return nil, err
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return faultyFile{file, f, path}, nil
}

// Open implements [FS].
func (f Faulty) Open(path string) (File, error) { return f.open(OpOpen, path, f.FS.Open) }

// Create implements [FS].
func (f Faulty) Create(path string) (File, error) { return f.open(OpCreate, path, f.FS.Create) }

// Rename implements [FS].
func (f Faulty) Rename(from, to string) error {
	return f.do(OpRename, from, func() error { return f.FS.Rename(from, to) })
}

// Remove implements [FS].
func (f Faulty) Remove(path string) error {
	return f.do(OpRemove, path, func() error { return f.FS.Remove(path) })
}

// SyncDir implements [FS].
func (f Faulty) SyncDir(dir string) error {
	return f.do(OpSyncDir, dir, func() error { return f.FS.SyncDir(dir) })
}

type faultyFile struct {
	File
	fs   Faulty
	path string
}

func (f faultyFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.fs.Before(OpRead, f.path); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, off)
}

func (f faultyFile) WriteAt(p []byte, off int64) (int, error) {
	err := f.fs.do(OpWrite, f.path, func() error {
		_, err := f.File.WriteAt(p, off)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f faultyFile) Allocate(size int64) error {
	return f.fs.do(OpAllocate, f.path, func() error { return f.File.Allocate(size) })
}

func (f faultyFile) Sync() error { return f.fs.do(OpSync, f.path, f.File.Sync) }
