package main

import (
	"context"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// farHost is the name under which a user's queue manager reaches another one.
const farHost = "far"

// user works a queue manager of its own, so that one scenario times both the Go API and the commands.
type user interface {
	create(name string, options queue.Options) error
	// send queues n copies of m, whose body is one line.
	send(ctx context.Context, destination string, n int, m message.Message) error
	receive(ctx context.Context, name string, n int, asJSON bool) error
	// peek returns the one message that a read's Seek, LookupID and CorrelationID select.
	peek(name string, read queue.Read) (message.Message, error)
	purge(name string) error
	depth(name string) (int, error)
	// closeUntil closes the queue manager, and returns the call that opens it again once the time has come.
	closeUntil(when time.Time) (open func() error, err error)
}

// users are the ways in. Each takes the address of farHost, or "".
var users = []struct {
	name, title string
	open        func(l *lab, far string) (user, error)
}{{"api", "Go API", newProgram}, {"cli", "commands", newShell}}

func (l *lab) sleepUntil(when time.Time) error {
	return l.until(func() (bool, error) { return time.Now().After(when), nil })
}
