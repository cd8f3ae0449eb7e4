package queue

import (
	"errors"
	"fmt"

	"github.com/msmq/msmq/packet"
)

// The causes of failure, for errors.Is.
var (
	ErrInvalid   = errors.New("invalid argument")
	ErrNotFound  = errors.New("no such queue")
	ErrExists    = errors.New("the queue exists")
	ErrNoMessage = errors.New("no message")
	ErrQuota     = errors.New("over quota")
	ErrDiskFull  = errors.New("the disk is full")
	ErrLimit     = errors.New("limit reached")
	ErrSettled   = errors.New("the lease has ended")
	ErrKeyReused = errors.New("the idempotency key was used for other messages")
	ErrClosed    = errors.New("the queue manager is closed")
)

// TransferError says that messages were queued, but the wait for the remote queue manager failed.
// Messages that it does not list were acknowledged.
type TransferError struct {
	Destination string `json:"destination"`
	Cause       string `json:"cause"`
	// Withdrawn messages never left and are gone: sending them again makes no second copy.
	Withdrawn []packet.MessageID `json:"withdrawn,omitempty"`
	// Queued messages may have arrived. They stay queued, and are sent until that is certain.
	Queued []packet.MessageID `json:"queued,omitempty"`
	// Failed messages were refused, expired or were purged.
	Failed []packet.MessageID `json:"failed,omitempty"`
}

func (e *TransferError) Error() string {
	text := fmt.Sprintf("sending to %s: %s", e.Destination, e.Cause)
	if n := len(e.Withdrawn); n > 0 {
		text += fmt.Sprintf("; %s never left and %s withdrawn", messages(n), plural(n, "was", "were"))
	}
	if n := len(e.Queued); n > 0 {
		text += fmt.Sprintf("; %s may have arrived and %s queued, so do not send %s again",
			messages(n), plural(n, "stays", "stay"), plural(n, "it", "them"))
	}
	if n := len(e.Failed); n > 0 {
		text += fmt.Sprintf("; %s failed", messages(n))
	}
	return text
}

func messages(n int) string { return fmt.Sprintf("%d %s", n, plural(n, "message", "messages")) }

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
