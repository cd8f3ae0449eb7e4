package directory

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"path/filepath"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// FileName is the File within a data directory.
const FileName = files.Listing

// File is a Source that people write: see [ParseFile]. A change counts at once. It has no keys or
// certificates, which a security.Folder holds.
type File struct {
	listing files.Watched[*Listing]
}

// NewFile names a file. It reads nothing yet, and one that does not exist is [ErrOffline].
func NewFile(path string) *File { return newFile(files.Dir(filepath.Dir(path)), filepath.Base(path)) }

// FileIn is NewFile for the other places where this module keeps a queue manager's files.
func FileIn(set files.Set) *File { return newFile(set, FileName) }

func newFile(set files.Set, name string) *File {
	return &File{files.Watched[*Listing]{Set: set, Name: name, Load: func() (*Listing, error) {
		data, err := set.Read(name)
		if err != nil {
			return nil, err
		}
		listing, err := ParseFile(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", set.Path(name), err)
		}
		return listing, nil
	}}}
}

// IfPresent returns the file as a list of sources, which is empty while there is nothing at its path.
func (f *File) IfPresent() ([]Source, error) {
	if !files.Has(f.listing.Set, f.listing.Name) {
		return nil, nil
	}
	return []Source{f}, nil
}

func (f *File) load() (*Listing, error) {
	listing, err := f.listing.Get()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return listing, nil
}

// Search implements Source.
func (f *File) Search(context.Context, []Restriction) iter.Seq2[Queue, error] {
	return func(yield func(Queue, error) bool) {
		l, err := f.load()
		if err != nil {
			yield(Queue{}, err)
			return
		}
		for _, q := range l.Queues {
			if !yield(q, nil) {
				return
			}
		}
	}
}

// Find implements Source.
func (f *File) Find(_ context.Context, name packet.FormatName) (Place, error) {
	l, err := f.load()
	if err != nil {
		return Place{}, err
	}
	if host, ok := l.managers[name.GUID]; ok && name.Kind == packet.FormatPrivate {
		return Place{Name: name, Manager: name.GUID, Host: host}, nil
	}
	if place, ok := l.places[name.Key()]; ok {
		return place, nil
	}
	return Place{}, ErrNotFound
}

// Members implements Source.
func (f *File) Members(_ context.Context, list wire.GUID) ([]packet.FormatName, error) {
	l, err := f.load()
	if err != nil {
		return nil, err
	}
	if members, ok := l.Lists[list]; ok {
		return members, nil
	}
	return nil, ErrNotFound
}

// ExchangeKeys implements Source.
func (*File) ExchangeKeys(context.Context, packet.FormatName) ([]byte, error) {
	return nil, ErrNotFound
}

// Certificates implements Source.
func (*File) Certificates(context.Context, wire.SID) ([][]byte, error) { return nil, ErrNotFound }

// Rest implements Source.
func (*File) Rest() error { return nil }
