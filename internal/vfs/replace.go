package vfs

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file of the operating system new content, durably and in one step. Only its owner can read it.
func Replace(path string, content []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return OS.SyncDir(filepath.Dir(path))
}
