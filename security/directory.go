package security

import (
	"context"
	"crypto/rsa"
	"errors"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// ErrNoKey means that the key for a job is not known.
var ErrNoKey = errors.New("no key")

// ErrDirectory wraps a failure of a Directory.
var ErrDirectory = errors.New("the directory cannot be asked")

// Directory supplies what a domain publishes. It is asked for each message, from many goroutines, so
// it should cache its answers. The keys of the local Folder come first.
type Directory interface {
	// EncryptionKey returns the exchange key of the queue manager that holds a queue: see
	// [ParsePublicKeys]. The error is [ErrNoKey] if none is published.
	EncryptionKey(ctx context.Context, queue packet.FormatName) (*rsa.PublicKey, error)
	// UserCertificates returns the certificates registered for a user, in DER. An unknown user has
	// none. An error means that the directory cannot tell now.
	UserCertificates(ctx context.Context, user wire.SID) ([][]byte, error)
}
