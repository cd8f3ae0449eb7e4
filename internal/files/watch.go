package files

import (
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// clockGrain is the span within which two changes may give a file the same time.
	clockGrain = 50 * time.Millisecond
	// rereadAfter is how long an edit in place goes unnoticed in a folder on disk.
	rereadAfter = 5 * time.Second
)

// Version tells whether a file has changed. The zero value is unknown, and always counts as a change.
type Version struct {
	// Count, for a Set that sees all its changes, is higher after each.
	Count uint64
	info  fs.FileInfo
}

// unchanged reports whether what was read at an old version is still right.
func (v Version) unchanged(old Version, read, now time.Time) bool {
	if v.info == nil || old.info == nil {
		return v.Count != 0 && v.Count == old.Count
	}
	changed := v.info.ModTime()
	return os.SameFile(v.info, old.info) && v.info.Size() == old.info.Size() && changed.Equal(old.info.ModTime()) &&
		read.Sub(changed).Abs() >= clockGrain && (!v.info.IsDir() || now.Sub(read) <= rereadAfter)
}

// Watched keeps what was parsed from a file or folder until that changes. It is safe for concurrent use.
type Watched[T any] struct {
	Set  Set
	Name string
	Load func() (T, error)

	mu    sync.Mutex
	seen  Version
	read  time.Time
	value T
}

// Get returns the present content. While that stays the same it costs one Stat.
func (w *Watched[T]) Get() (none T, _ error) {
	now := time.Now()
	version, err := w.Set.Stat(w.Name)
	if err != nil {
		return none, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !version.unchanged(w.seen, w.read, now) {
		value, err := w.Load()
		if err != nil {
			return none, err
		}
		w.value, w.seen, w.read = value, version, now
	}
	return w.value, nil
}
