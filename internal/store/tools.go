package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// ErrOccupied means that the directory for a copy has files in it.
var ErrOccupied = errors.New("a copy needs a new or empty directory")

func isLogFile(e fs.DirEntry) bool {
	_, segment := parseName(e.Name(), segmentSuffix)
	return segment || e.Name() == headFile
}

// OpenExistingDir is OpenDir for a tool. It leaves a directory alone that holds no store, and returns ErrNoStore.
func OpenExistingDir(dir string) (Medium, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return isLogFile(e) || e.Name() == ElsewhereFile }) {
		return nil, fmt.Errorf("%w in %s", ErrNoStore, dir)
	}
	return OpenOwnDir(dir)
}

// FillDir lets write make a store in a new or empty directory. Writes fail once ctx ends.
// After a failure the directory is empty again, so that no part passes for the whole.
func FillDir(ctx context.Context, dir string, write func(Medium) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("%w, and %s holds %s", ErrOccupied, dir, entries[0].Name())
	}
	m, err := OpenDir(vfs.OS, dir)
	if err != nil {
		return err
	}
	err = errors.Join(write(cancellable{m, ctx}), m.Close())
	if err != nil && !errors.Is(err, ErrNotEmpty) { // else another copy came first
		err = errors.Join(err, EraseLog(dir), os.Remove(filepath.Join(dir, lockFile)))
	}
	return err
}

type cancellable struct {
	Medium
	ctx context.Context
}

func (c cancellable) Write(segment uint64, offset int64, p []byte) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	return c.Medium.Write(segment, offset, p)
}

// ReadValues returns the values under a prefix from a store that is not open, without writing.
func ReadValues(m Medium, prefix string) (map[string][]byte, error) {
	s, err := inspect(m)
	if err != nil {
		return nil, err
	}
	return maps.Collect(s.Values(prefix)), nil
}
