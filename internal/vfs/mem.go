package vfs

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
)

// Mem is a file system in memory that knows what has been synced.
// Directories exist implicitly.
type Mem struct {
	mu       sync.Mutex
	files    map[string]*node
	durable  map[string]*node
	unsynced []dirChange
	locks    map[string]bool
	capacity int64
}

// dirChange creates (no from), removes (no to) or renames a file.
type dirChange struct {
	from, to string
	node     *node
}

func (c dirChange) apply(files map[string]*node) {
	if c.from != "" {
		if files[c.from] != c.node {
			return // The change that this one builds on was lost.
		}
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.node
	}
}

// NewMem returns an empty file system of unlimited capacity.
func NewMem() *Mem {
	return &Mem{files: map[string]*node{}, durable: map[string]*node{}, locks: map[string]bool{}}
}

// SetCapacity limits the total size of all files. Zero means no limit.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the total size of all files.
func (m *Mem) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used()
}

func (m *Mem) used() (total int64) {
	for _, n := range m.files {
		total += n.size
	}
	return total
}

// Kill returns a copy of m as the next process would find it after kill -9:
// the locks are gone, and what was not synced is visible but still at risk.
func (m *Mem) Kill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := map[*node]*node{}
	copyOf := func(n *node) *node {
		if copies[n] == nil {
			copies[n] = n.clone()
		}
		return copies[n]
	}
	next := NewMem()
	next.capacity = m.capacity
	for path, n := range m.files {
		next.files[path] = copyOf(n)
	}
	for path, n := range m.durable {
		next.durable[path] = copyOf(n)
	}
	for _, c := range m.unsynced {
		next.unsynced = append(next.unsynced, dirChange{c.from, c.to, copyOf(c.node)})
	}
	return next
}

// Crash returns a copy of m as it would be after a power loss: all that was
// synced, and a random share of the other sectors and directory changes.
// Whatever still uses m cannot affect the copy.
func (m *Mem) Crash(rng *rand.Rand) *Mem {
	next := m.Kill()
	for _, c := range next.unsynced {
		if rng.IntN(2) == 0 {
			c.apply(next.durable)
		}
	}
	next.files, next.unsynced = maps.Clone(next.durable), nil
	for _, path := range slices.Sorted(maps.Keys(next.files)) {
		next.files[path].crash(rng)
	}
	return next
}

// MakePrivateDir implements [FS].
func (m *Mem) MakePrivateDir(string) error { return nil }

// Lock implements [FS].
func (m *Mem) Lock(path string) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path = filepath.Clean(path)
	if m.locks[path] {
		return nil, ErrLocked
	}
	m.locks[path] = true
	return memLock{m, path}, nil
}

type memLock struct {
	fs   *Mem
	path string
}

func (l memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.path)
	return nil
}

// List implements [FS].
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []string
	for path := range m.files {
		if filepath.Dir(path) == filepath.Clean(dir) {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names, nil
}

// Open implements [FS].
func (m *Mem) Open(path string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.find("open", path)
	if err != nil {
		return nil, err
	}
	return &memFile{fs: m, node: n}, nil
}

// Create implements [FS].
func (m *Mem) Create(path string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path = filepath.Clean(path)
	if m.files[path] == nil {
		m.change(dirChange{to: path, node: &node{}})
	}
	return &memFile{fs: m, node: m.files[path]}, nil
}

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error { return m.move("rename", from, filepath.Clean(to)) }

// Remove implements [FS].
func (m *Mem) Remove(path string) error { return m.move("remove", path, "") }

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir = filepath.Clean(dir)
	var others []dirChange
	for _, c := range m.unsynced {
		if filepath.Dir(max(c.from, c.to)) == dir {
			c.apply(m.durable)
		} else {
			others = append(others, c)
		}
	}
	m.unsynced = others
	return nil
}

func (m *Mem) move(op, from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.find(op, from)
	if err == nil {
		m.change(dirChange{filepath.Clean(from), to, n})
	}
	return err
}

func (m *Mem) find(op, path string) (*node, error) {
	if n := m.files[filepath.Clean(path)]; n != nil {
		return n, nil
	}
	return nil, &fs.PathError{Op: op, Path: path, Err: fs.ErrNotExist}
}

func (m *Mem) change(c dirChange) {
	c.apply(m.files)
	m.unsynced = append(m.unsynced, c)
}
