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

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/vfs"
)

// ErrOccupied means that the directory for a copy has files in it.
var ErrOccupied = errors.New("a copy needs a new or empty directory")

// unfinishedFile is in a copy's directory from before its first key or segment until the copy is verified.
const unfinishedFile = "unfinished"

// requireFinished refuses what a killed copy leaves, which would pass for an empty or a damaged store.
func requireFinished(dir string) error {
	if !files.Has(files.Dir(dir), unfinishedFile) {
		return nil
	}
	return fmt.Errorf("%s holds an unfinished copy, perhaps with private keys; unless it is still being written, delete it and copy again", dir)
}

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
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return isLogFile(e) || e.Name() == ElsewhereFile || e.Name() == unfinishedFile
	}) {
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
		if err := requireFinished(dir); err != nil {
			return fmt.Errorf("%w, and %w", ErrOccupied, err)
		}
		return fmt.Errorf("%w, and %s holds %s", ErrOccupied, dir, entries[0].Name())
	}
	m, err := OpenDir(vfs.OS, dir)
	if err != nil {
		return err
	}
	if err := requireEmpty(m); err != nil { // another copy came first
		return errors.Join(err, m.Close())
	}
	marks := files.Dir(dir)
	if err = marks.Write(unfinishedFile, nil); err == nil {
		err = write(cancellable{m, ctx})
	}
	if err = errors.Join(err, m.Close()); err != nil {
		err = errors.Join(err, EraseLog(dir), os.Remove(filepath.Join(dir, lockFile)))
	}
	return errors.Join(err, marks.Remove(unfinishedFile))
}

// FillDirFrom is FillDir for a copy that is to stand in for the original, so it gets the original's keys and
// directory settings too. It gets no tokens: one that is revoked after the copy must not come back with it.
func FillDirFrom(ctx context.Context, dir string, original Medium, write func(Medium) error) error {
	from, to := filesOf(original), files.Dir(dir)
	if from == nil {
		return FillDir(ctx, dir, write)
	}
	return FillDir(ctx, dir, func(m Medium) error {
		err := files.Copy(from, to, files.Token, files.Grants)
		if err == nil {
			err = write(m)
		} else {
			err = fmt.Errorf("copying keys and directory settings: %w; move that file away to go on without it", err)
		}
		if err != nil {
			return errors.Join(err, files.Erase(to), os.RemoveAll(to.Path(files.KeyFolder)))
		}
		return nil
	})
}

func filesOf(m Medium) files.Set {
	if d, ok := m.(*dirMedium); ok && d.fs == vfs.OS {
		return files.Dir(d.dir)
	}
	if database, ok := m.(interface{ Files() files.Set }); ok {
		return database.Files()
	}
	return nil
}

// WriteToDir is WriteTo for a new or empty directory, which FillDirFrom fills.
func (snap *Snapshot) WriteToDir(ctx context.Context, dir string) error {
	return FillDirFrom(ctx, dir, snap.store.medium, snap.WriteTo)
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
