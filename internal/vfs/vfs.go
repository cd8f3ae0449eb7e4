// Package vfs is the file system as the store uses it: the real one ([OS]),
// one in memory that can lose power ([Mem]), and a wrapper that makes
// operations fail ([Faulty]). All are safe for concurrent use.
package vfs

import (
	"errors"
	"io"
	"unsafe"
)

var (
	// ErrLocked means that another holder has the lock.
	ErrLocked = errors.New("in use by another process")
	// ErrNoSpace means that the disk has no room for an allocation.
	ErrNoSpace = errors.New("no space left on the disk")
)

// FS is a file system. A change to a directory is durable only after SyncDir.
type FS interface {
	// MakePrivateDir durably creates dir if need be, and closes it to other users.
	MakePrivateDir(dir string) error
	// Lock takes an exclusive lock on the file, which it creates, or returns ErrLocked.
	Lock(path string) (io.Closer, error)
	// List returns the sorted names in dir.
	List(dir string) ([]string, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// Create is like Open, but makes a private file if there is none.
	Create(path string) (File, error)
	// Rename atomically renames a file that is not open.
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
}

// File is an open file. Its content and size are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate grows the file to size and sets the disk space aside.
	Allocate(size int64) error
	Sync() error
}

// Alignment is the unit of address, offset and length that lets a write bypass the page cache.
const Alignment = 4096

// Aligned returns n zero bytes that start at a multiple of Alignment.
func Aligned(n int) []byte {
	b := make([]byte, n+Alignment)
	skip := (Alignment - misalignment(b)) % Alignment
	b = b[skip : skip+n : skip+n]
	adviseHugePages(b)
	return b
}

func misalignment(b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % Alignment) //nolint:gosec // Only reads the address.
}
