// Package files holds what a queue manager keeps beside its messages: tokens, keys and directory settings.
// They are named files, which are read and replaced whole, in a data directory or in a database.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// The names in a queue manager's Set.
const (
	Token     = "token"
	Grants    = "tokens.json"
	Listing   = "directory.ini"
	LDAP      = "ldap.json"
	KeyFolder = "keys"
)

var outsideKeyFolder = []string{Token, Grants, Listing, LDAP}

const (
	// MaxSize bounds a file.
	MaxSize = 64 << 20
	maxName = 255 // as in most file systems
)

// Set is some files, whose names have slashes. It is safe for concurrent use. An error is fs.ErrNotExist
// only if there is no such file, and never because the set cannot be reached.
type Set interface {
	// Stat returns the version of a file, or of a folder's list of files.
	Stat(name string) (Version, error)
	// Read returns content that the caller must not change.
	Read(name string) ([]byte, error)
	// List returns the sorted, full names of a folder's files. One that does not exist has none.
	List(folder string) ([]string, error)
	// Write replaces a file durably and in one step.
	Write(name string, content []byte) error
	// Remove removes a file durably, if it is there.
	Remove(name string) error
	// Path says where a file is, for people.
	Path(name string) string
}

// Check returns an error unless a queue manager can have such a file, wherever it is kept.
func Check(name string, size int) error {
	folder, file := path.Split(name)
	isKey := folder == KeyFolder+"/" && fs.ValidPath(name) && len(file) <= maxName && !strings.ContainsAny(file, "\\\x00")
	if !isKey && !slices.Contains(outsideKeyFolder, name) {
		return fmt.Errorf("%.80q cannot name a queue manager's file: it is unknown, over %d bytes long, or has a backslash", name, maxName)
	}
	return checkSize(name, size)
}

func checkSize(name string, size int) error {
	if size > MaxSize {
		return fmt.Errorf("%s is over the limit of %d MiB", name, MaxSize>>20)
	}
	return nil
}

// Has is false only if the file is certainly absent. So a failure shows when the file is read.
func Has(s Set, name string) bool {
	_, err := s.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// All returns the names of a queue manager's files.
func All(s Set) ([]string, error) {
	names, err := s.List(KeyFolder)
	for _, name := range outsideKeyFolder {
		if Has(s, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Own is All without the first token, of which a data directory may have a mere copy.
func Own(d Dir) ([]string, error) {
	names, err := All(d)
	return slices.DeleteFunc(names, func(name string) bool { return name == Token }), err
}

// Copy copies a queue manager's files, apart from those named.
func Copy(from, to Set, except ...string) error {
	names, err := All(from)
	if err != nil {
		return err
	}
	for _, name := range names {
		if slices.Contains(except, name) {
			continue
		}
		content, err := from.Read(name)
		if err := errors.Join(err, Check(name, len(content))); err != nil {
			return err
		}
		if err := to.Write(name, content); err != nil {
			return err
		}
	}
	return nil
}

// Compare returns an error unless two sets have the same files of a queue manager.
func Compare(a, b Set) error {
	inA, errA := All(a)
	inB, errB := All(b)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(inA, inB...)))) {
		one, errA := a.Read(name)
		other, errB := b.Read(name)
		if err := errors.Join(errA, errB); err != nil || !bytes.Equal(one, other) {
			return errors.Join(fmt.Errorf("%s differs from %s", a.Path(name), b.Path(name)), err)
		}
	}
	return nil
}

// Erase removes a queue manager's files.
func Erase(s Set) error {
	names, err := All(s)
	for _, name := range names {
		err = errors.Join(err, s.Remove(name))
	}
	return err
}
