package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// ElsewhereFile marks a directory whose store is on another medium.
const ElsewhereFile = "database.json"

// ErrElsewhere means that a directory has an ElsewhereFile.
var ErrElsewhere = errors.New("its queue manager is kept in a database")

// Leased is a Medium that another host can take over. Its holder acknowledges nothing, and promises
// nothing that needs no sync, unless the lease is certain.
type Leased interface {
	// AwaitLease returns nil as soon as the lease is certain, even if ctx has ended.
	AwaitLease(ctx context.Context) error
	// Done is closed once the lease has ended for good. Err then says why.
	Done() <-chan struct{}
	Err() error
}

// OpenOwnDir is OpenDir for a directory that must not stand in for a store elsewhere, nor be an unfinished copy.
func OpenOwnDir(dir string) (Medium, error) {
	m, err := OpenDir(vfs.OS, dir)
	if err != nil {
		return nil, err
	}
	if _, err = os.Lstat(filepath.Join(dir, ElsewhereFile)); errors.Is(err, fs.ErrNotExist) {
		err = requireFinished(dir)
	} else if err == nil {
		err = fmt.Errorf("%s: %w, which the file %s there names", dir, ErrElsewhere, ElsewhereFile)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// LockDir takes the lock of a directory, which it makes if need be, and leaves any store in it unopened.
func LockDir(dir string) (unlock func() error, err error) {
	if err := vfs.OS.MakePrivateDir(dir); err != nil {
		return nil, err
	}
	lock, err := vfs.OS.Lock(filepath.Join(dir, lockFile))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return lock.Close, nil
}

// HasLog reports whether a directory holds a store, or part of one.
func HasLog(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	return slices.ContainsFunc(entries, isLogFile), err
}

// EraseLog removes the store's files from a directory, and leaves the others.
func EraseLog(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if _, spare := parseName(e.Name(), spareSuffix); spare || isLogFile(e) || e.Name() == headFile+".new" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return errors.Join(err, vfs.OS.SyncDir(dir))
}
