// Package directory finds public queues, distribution lists, exchange keys and user certificates
// (MS-MQDMPR 3.1.7.1.20 to 3.1.7.1.23).
//
// A [Directory] asks its sources in turn. A [File] needs no server. Package directory/ldap has the
// source for Active Directory, which a [Cache] carries through outages. All are safe for concurrent
// use, and callers must not change the slices that they return.
package directory

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"iter"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

// The causes of failure, for errors.Is.
var (
	ErrNoDirectory = errors.New("no directory is set up")
	ErrOffline     = errors.New("the directory is offline")
	ErrNotFound    = errors.New("not in the directory")
	ErrInvalid     = errors.New("the directory cannot answer that") // a bad query, or an unusable list
	ErrNotJoined   = errors.New("this queue manager is not in the directory")
)

// Place says where a queue is.
type Place struct {
	// Name is the queue's PUBLIC= name, or the PRIVATE= name that was asked for.
	Name packet.FormatName `json:"name"`
	// Manager is the GUID of its queue manager, or zero if the source does not know it.
	Manager wire.GUID `json:"manager,omitzero"`
	// Host is the name or address to dial.
	Host string `json:"host"`
	// Computer and Queue are the two parts of a public queue's path.
	Computer string `json:"computer,omitempty"`
	Queue    string `json:"queue,omitempty"`
}

// Source is a back end. What it does not have is [ErrNotFound], and a failure to ask is [ErrOffline].
type Source interface {
	// Search yields at least the queues that meet the restrictions, in any order, and ends after an error.
	Search(ctx context.Context, where []Restriction) iter.Seq2[Queue, error]
	// Find takes a PUBLIC= or PRIVATE= name, or a DIRECT= name that stands for the path host\queue.
	Find(ctx context.Context, name packet.FormatName) (Place, error)
	// Members returns the queues and lists that a distribution list names itself.
	Members(ctx context.Context, list wire.GUID) ([]packet.FormatName, error)
	// ExchangeKeys returns the MQDSPUBLICKEYS of the queue manager that holds a queue.
	ExchangeKeys(ctx context.Context, queue packet.FormatName) ([]byte, error)
	// Certificates returns a user's registered certificates, in DER.
	Certificates(ctx context.Context, user wire.SID) ([][]byte, error)
	// Rest saves what should outlast the process, and ends connections. A later call opens new ones.
	Rest() error
}

// Publisher is a Source that takes a queue manager's own queues and key. For a queue manager that it does
// not have, the error is [ErrNotJoined].
type Publisher interface {
	// Publish adds or updates a queue, and returns its instance, which the directory chooses.
	Publish(ctx context.Context, manager wire.GUID, q Queue) (wire.GUID, error)
	// Withdraw removes a queue, if it is there.
	Withdraw(ctx context.Context, manager wire.GUID, name string) error
	// Published returns a queue manager's queues.
	Published(ctx context.Context, manager wire.GUID) ([]Queue, error)
	// PublishKeys stores an MQDSPUBLICKEYS.
	PublishKeys(ctx context.Context, manager wire.GUID, keys []byte) error
}

// Directory is some sources, of which the first that has a name answers. Nil has none.
type Directory struct {
	sources func() ([]Source, error)
}

// New returns the Directory of these sources.
func New(sources ...Source) *Directory {
	return Changing(func() ([]Source, error) { return sources, nil })
}

// Changing returns a Directory that asks for its sources at each call, so that settings can change.
func Changing(sources func() ([]Source, error)) *Directory { return &Directory{sources} }

func (d *Directory) current() ([]Source, error) {
	if d == nil {
		return nil, nil
	}
	return d.sources()
}

// ask returns the answer of the first source that has one.
func ask[T any](d *Directory, question func(Source) (T, error)) (none T, _ error) {
	sources, err := d.current()
	if err != nil {
		return none, err
	}
	for _, source := range sources {
		if answer, err := question(source); !errors.Is(err, ErrNotFound) {
			return answer, err
		}
	}
	if len(sources) == 0 {
		return none, fmt.Errorf("%w: %w", ErrNotFound, ErrNoDirectory)
	}
	return none, ErrNotFound
}

// Find says where a queue is: see [Source].
func (d *Directory) Find(ctx context.Context, name packet.FormatName) (Place, error) {
	place, err := ask(d, func(s Source) (Place, error) { return s.Find(ctx, name) })
	if err != nil {
		return place, fmt.Errorf("%s: %w", name, err)
	}
	return place, nil
}

// EncryptionKey implements security.Directory.
func (d *Directory) EncryptionKey(ctx context.Context, queue packet.FormatName) (*rsa.PublicKey, error) {
	keys, err := ask(d, func(s Source) ([]byte, error) { return s.ExchangeKeys(ctx, queue) })
	if errors.Is(err, ErrNotFound) {
		return nil, security.ErrNoKey
	} else if err != nil {
		return nil, err
	}
	return security.ParsePublicKeys(keys)
}

// UserCertificates implements security.Directory.
func (d *Directory) UserCertificates(ctx context.Context, user wire.SID) ([][]byte, error) {
	certificates, err := ask(d, func(s Source) ([][]byte, error) { return s.Certificates(ctx, user) })
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return certificates, err
}

// Publisher returns the first source that is one. With none, the error is [ErrNoDirectory].
func (d *Directory) Publisher() (Publisher, error) {
	sources, err := d.current()
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		if cache, ok := source.(*Cache); ok {
			source = cache.Source
		}
		if publisher, ok := source.(Publisher); ok {
			return publisher, nil
		}
	}
	return nil, fmt.Errorf("%w to publish in", ErrNoDirectory)
}

// Rest lets each source rest: see [Source].
func (d *Directory) Rest() (err error) {
	sources, _ := d.current() // what cannot be set up has nothing to save
	for _, source := range sources {
		err = errors.Join(err, source.Rest())
	}
	return err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
