package vfs

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// osFile sends aligned writes around the page cache, which makes a write and
// sync several times faster. Reads use the cache and its read-ahead.
type osFile struct {
	*os.File
	openDirect       sync.Once
	direct           *os.File // nil where the file system refuses O_DIRECT
	readEnd, advised atomic.Int64
}

// readAhead is more than the kernel fetches by itself, which is too little to keep a fast receiver busy.
const readAhead = 4 << 20

func (f *osFile) ReadAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	last := f.readEnd.Swap(end)
	if len(p) >= readAhead/64 && last > 0 && off-last < readAhead/16 && end > last && end+readAhead/2 > f.advised.Load() {
		from := max(end, f.advised.Swap(end+readAhead))
		go f.prefetch(from, end+readAhead)
	}
	return f.File.ReadAt(p, off)
}

// prefetch is only a hint. It costs as much as the reads themselves, so the reader does not wait for it.
func (f *osFile) prefetch(from, to int64) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), from, to-from, unix.FADV_WILLNEED) })
	}
}

func (f *osFile) WriteAt(p []byte, off int64) (int, error) {
	if misalignment(p) != 0 || len(p)%Alignment != 0 || off%Alignment != 0 {
		return f.File.WriteAt(p, off)
	}
	f.openDirect.Do(func() { f.direct, _ = os.OpenFile(f.Name(), os.O_WRONLY|unix.O_DIRECT, 0) })
	if f.direct != nil {
		if n, err := f.direct.WriteAt(p, off); !errors.Is(err, unix.EINVAL) {
			return n, err
		}
	}
	return f.File.WriteAt(p, off)
}

func (f *osFile) Sync() error {
	return f.call("sync", unix.Fdatasync)
}

func (f *osFile) Close() error {
	if f.direct == nil {
		return f.File.Close()
	}
	return errors.Join(f.direct.Close(), f.File.Close())
}

func (f *osFile) grow(from, to int64) error {
	// A failing fallocate first takes all that is left, from other programs too.
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) == nil && disk.Blocks > 0 && disk.Bfree*uint64(disk.Bsize) < uint64(to-from) {
		return &fs.PathError{Op: "allocate", Path: f.Name(), Err: ErrNoSpace}
	}
	err := f.call("allocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, to) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.fill(from, to)
	}
	return err
}

func (f *osFile) call(op string, syscall func(fd int) error) error {
	for {
		err := syscall(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}

// adviseHugePages spares a direct write the pinning of each small page, and the disk a long list of them.
func adviseHugePages(b []byte) {
	if len(b) >= 4<<20 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint
	}
}
