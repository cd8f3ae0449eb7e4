package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/msmq/msmq/internal/vfs"
)

// Dir is the Set in a directory. Any process may change it. Only its owner can read what Write makes.
type Dir string

// Path implements Set, as do the methods below.
func (d Dir) Path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Stat counts a link that leads nowhere as present, so that reading it fails.
func (d Dir) Stat(name string) (Version, error) {
	info, err := os.Lstat(d.Path(name))
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		info, _ = os.Stat(d.Path(name)) // nil gives the unknown version
	}
	return Version{info: info}, err
}

func (d Dir) Read(name string) ([]byte, error) {
	file, err := os.Open(d.Path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	return content, errors.Join(err, checkSize(file.Name(), len(content)))
}

// List leaves out folders, and hidden files such as those of a Write that is under way.
func (d Dir) List(folder string) (names []string, _ error) {
	entries, err := os.ReadDir(d.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, path.Join(folder, entry.Name()))
		}
	}
	return names, err
}

func (d Dir) Write(name string, content []byte) error {
	if err := vfs.OS.MakePrivateDir(d.Path(path.Dir(name))); err != nil {
		return err
	}
	return vfs.Replace(d.Path(name), content)
}

// Remove leaves the folder.
func (d Dir) Remove(name string) error {
	if err := os.Remove(d.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return vfs.OS.SyncDir(d.Path(path.Dir(name)))
}
