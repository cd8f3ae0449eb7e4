package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// OS is the real file system.
var OS FS = osFS{}

type osFS struct{}

func (o osFS) MakePrivateDir(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	existing := dir
	for existing != filepath.Dir(existing) {
		if _, err := os.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		existing = filepath.Dir(existing)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for made := dir; made != existing; made = filepath.Dir(made) {
		if err := o.SyncDir(filepath.Dir(made)); err != nil {
			return err
		}
	}
	return makePrivate(dir)
}

func (osFS) Lock(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return lockedFile{f}, nil
}

type lockedFile struct{ *os.File }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (osFS) Open(path string) (File, error)   { return openFile(path, os.O_RDWR) }
func (osFS) Create(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE) }
func (osFS) Remove(path string) error         { return os.Remove(path) }

func openFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return &osFile{File: f}, nil
}

func (f *osFile) Allocate(size int64) error {
	info, err := f.Stat()
	if err != nil || info.Size() >= size {
		return err
	}
	return f.grow(info.Size(), size)
}
