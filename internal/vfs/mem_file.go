package vfs

import (
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit that a power loss keeps or loses whole.
const sectorSize = 512

// node is a file's content.
type node struct {
	data             []byte // the file continues with zeros up to size
	size, syncedSize int64
	undo             []overwritten // one for each write since the last sync
}

type overwritten struct {
	off int64
	old []byte
}

func (n *node) clone() *node {
	return &node{slices.Clone(n.data), n.size, n.syncedSize, slices.Clone(n.undo)}
}

func (n *node) crash(rng *rand.Rand) {
	// Losing nothing, everything, or very little are all cases worth meeting often.
	loss := [...]float64{0, 0.05, 0.5, 1}[rng.IntN(4)]
	for _, u := range slices.Backward(n.undo) {
		for off, old := u.off, u.old; len(old) > 0; {
			part := min(len(old), int(sectorSize-off%sectorSize))
			if rng.Float64() < loss {
				copy(n.data[off:], old[:part])
			}
			off, old = off+int64(part), old[part:]
		}
	}
	if rng.Float64() < loss {
		n.size = n.syncedSize
		n.data = n.data[:min(int64(len(n.data)), n.size)]
	}
	n.undo, n.syncedSize = nil, n.size
}

type memFile struct {
	fs     *Mem
	node   *node
	closed bool
}

func (f *memFile) with(do func(n *node) error) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	return do(f.node)
}

func (f *memFile) ReadAt(p []byte, off int64) (read int, err error) {
	err = f.with(func(n *node) error {
		read = int(max(0, min(int64(len(p)), n.size-off)))
		copied := copy(p[:read], n.data[min(off, int64(len(n.data))):])
		clear(p[copied:read])
		if read < len(p) {
			return io.EOF
		}
		return nil
	})
	return read, err
}

func (f *memFile) WriteAt(p []byte, off int64) (written int, err error) {
	err = f.with(func(n *node) error {
		end := off + int64(len(p))
		if err := f.grow(end); err != nil {
			return err
		}
		n.data = append(n.data, make([]byte, max(0, int(end)-len(n.data)))...)
		n.undo = append(n.undo, overwritten{off, slices.Clone(n.data[off:end])})
		written = copy(n.data[off:], p)
		return nil
	})
	return written, err
}

func (f *memFile) Allocate(size int64) error {
	return f.with(func(*node) error { return f.grow(size) })
}

func (f *memFile) grow(size int64) error {
	if size <= f.node.size {
		return nil
	}
	if f.fs.capacity > 0 && f.fs.used()+size-f.node.size > f.fs.capacity {
		return ErrNoSpace
	}
	f.node.size = size
	return nil
}

func (f *memFile) Sync() error {
	return f.with(func(n *node) error {
		n.undo, n.syncedSize = nil, n.size
		return nil
	})
}

func (f *memFile) Close() error {
	return f.with(func(*node) error {
		f.closed = true
		return nil
	})
}
