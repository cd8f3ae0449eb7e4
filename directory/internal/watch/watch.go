// Package watch keeps what was parsed from a file until the file changes.
package watch

import (
	"os"
	"sync"
	"time"
)

// clockGrain is the span within which two changes may give a file the same time.
const clockGrain = 50 * time.Millisecond

// File is a file and the way to read it. It is safe for concurrent use.
type File[T any] struct {
	Path string
	Load func(path string) (T, error)

	mu    sync.Mutex
	seen  os.FileInfo
	read  time.Time
	value T
}

// Get returns the file's present content. While that stays the same it costs one system call.
func (f *File[T]) Get() (none T, _ error) {
	now := time.Now()
	info, err := os.Stat(f.Path)
	if err != nil {
		return none, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil || !os.SameFile(info, f.seen) || info.Size() != f.seen.Size() ||
		!info.ModTime().Equal(f.seen.ModTime()) || f.read.Sub(info.ModTime()).Abs() < clockGrain {
		value, err := f.Load(f.Path)
		if err != nil {
			return none, err
		}
		f.value, f.seen, f.read = value, info, now
	}
	return f.value, nil
}
