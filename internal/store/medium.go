package store

import (
	"errors"
	"fmt"

	"github.com/msmq/msmq/internal/vfs"
)

// Medium keeps a store's bytes: numbered segments of one size, and a head of
// two small slots. Its holder has it exclusively.
//
// Write, WriteHead, Retire and Trim are called one at a time. Read, Reserve
// and Name may run alongside them and each other.
type Medium interface {
	// ReadHead returns the slots, each of HeadSize bytes unless damaged.
	// Both are nil only if the medium has never held a store.
	ReadHead() ([2][]byte, error)
	// WriteHead durably replaces a slot. A crash may spoil that slot alone.
	WriteHead(slot int, p []byte) error

	// SetSegmentSize is called before the first Reserve or Write.
	SetSegmentSize(size int64)
	// Segments returns the numbers of the segments, in rising order.
	Segments() ([]uint64, error)
	// Write durably stores p, creating the segment if need be. The offset is
	// where an earlier write began or ended, or zero; what lay at or after it
	// may be forgotten. The medium does not keep p.
	Write(segment uint64, offset int64, p []byte) error
	// Read fills p. Bytes that were never written have any value. It returns
	// fs.ErrNotExist for a missing segment, and io.EOF for one cut short.
	Read(segment uint64, offset int64, p []byte) error
	// Retire gives up a segment, which may come back after a crash.
	Retire(segment uint64) error

	// Reserve sets space aside for the segments after the highest that exists,
	// up to number through. It returns how far it got, at most through.
	Reserve(through uint64) uint64
	// Trim frees what is set aside beyond the latest Reserve and extra more segments.
	Trim(extra int) error
	// Spares returns how many segments' worth of space is set aside.
	Spares() int

	// Name names a segment in errors. Segment 0 is the head.
	Name(segment uint64) string
	Close() error
}

var (
	// ErrLocked means that another process has the store open.
	ErrLocked = vfs.ErrLocked
	// ErrClosed is what Err returns after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrVersion means that the store has a newer format than this program reads.
	ErrVersion = errors.New("the store was written by a newer version")
	// ErrNoStore means that a tool was given a medium that has never held a store.
	ErrNoStore = errors.New("there is no store")
	// ErrNotEmpty means that the target of a copy already holds a store.
	ErrNotEmpty = errors.New("there is a store already")
)

// DamageError reports stored bytes that are missing or are not what was written.
type DamageError struct {
	File   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.File, e.Offset, e.Reason)
}
