package pgstore

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/msmq/msmq/internal/files"
)

// table is a queue manager's rows of msmq_files. Only the lease's holder changes them, so it reads them once:
// no outage can then hide a key, a certificate or a token.
type table struct {
	m *Medium

	writing sync.Mutex // keeps memory in the order of the commits

	mu       sync.Mutex
	contents map[string][]byte
	versions map[string]uint64 // of files and folders
	changes  uint64
}

// Files returns the queue manager's tokens, keys and settings. Reads never wait. Writes are fenced, and
// wait while the database is away.
func (m *Medium) Files() files.Set { return m.files }

func (m *Medium) loadFiles() error {
	m.files = &table{m: m, contents: map[string][]byte{}, versions: map[string]uint64{}}
	var name string
	var content []byte
	return m.query(sql(`SELECT coalesce(f.name, ''), f.content FROM msmq_managers m
		LEFT JOIN msmq_files f ON f.manager = $1 WHERE m.id = $1 AND m.token = $2`), []any{&name, &content}, func() {
		if name != "" {
			m.files.remember(name, content)
		}
	})
}

// remember takes nil for a removal.
func (t *table) remember(name string, content []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes++
	t.contents[name], t.versions[name], t.versions[path.Dir(name)] = content, t.changes, t.changes
	if content == nil {
		delete(t.contents, name)
		delete(t.versions, name)
	}
}

func (t *table) change(name string, content []byte, c change) error {
	// The database's refusal of a name would pass for an outage, and be repeated for ever.
	if err := files.Check(name, len(content)); err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	err := t.m.commit(c)
	if err == nil {
		t.remember(name, content)
	}
	return err
}

func (t *table) Write(name string, content []byte) error {
	content = append([]byte{}, content...)
	return t.change(name, content, sql(`INSERT INTO msmq_files (manager, name, content) VALUES ($1, $2, $3)
		ON CONFLICT (manager, name) DO UPDATE SET content = excluded.content`, name, content))
}

func (t *table) Remove(name string) error {
	return t.change(name, nil, sql(`DELETE FROM msmq_files WHERE manager = $1 AND name = $2`, name))
}

func (t *table) Stat(name string) (files.Version, error) {
	count, err := lookUp(t, t.versions, name)
	return files.Version{Count: count}, err
}

func (t *table) Read(name string) ([]byte, error) { return lookUp(t, t.contents, name) }

func lookUp[T any](t *table, in map[string]T, name string) (T, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, found := in[name]
	if !found {
		return value, fmt.Errorf("%s: %w", t.Path(name), fs.ErrNotExist)
	}
	return value, nil
}

func (t *table) List(folder string) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.contents)), func(name string) bool { return path.Dir(name) != folder }), nil
}

func (t *table) Path(name string) string { return name + " in " + t.m.place.String() }
