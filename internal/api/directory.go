package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/msmq/msmq/qm"
)

const (
	// A process that asked for the directory tries the lock more often than the others, so that it wins.
	eagerPause, politePause = 2 * time.Millisecond, 20 * time.Millisecond
	noticeAfter             = 2 * time.Second
	// silentHolderLimit covers the start of a server with a large store, which takes the lock before it listens.
	silentHolderLimit = 30 * time.Second
)

// Directory says how to reach the queue manager in a data directory.
//
// Whoever has the directory open serves its socket. That is msmq serve, or else the first command that came.
// A command gives the directory up when it is done or when it is asked to, and its guests then take turns.
type Directory struct {
	Path string
	// Open opens the queue manager in this process. It fails with qm.ErrLocked while another has it.
	Open func() (*qm.Manager, error)
	// Online says that Open gives a Manager that dials, and that a command's which does not will not do.
	Online bool
	// Own says that no other command's Manager will do.
	Own bool
	// Waiting, if set, is called once when the directory has been out of reach for a while.
	Waiting func()
}

// Take opens the queue manager for a server, and makes a command that has it open give it up.
func (d Directory) Take(ctx context.Context) (*qm.Manager, error) {
	d.Own = true
	l, manager, err := d.reach(ctx)
	if l != nil {
		_ = l.close()
		return nil, fmt.Errorf("another msmq serve is running on %s; stop it, or choose another --dir", d.Path)
	}
	return manager, err
}

// Client returns a client that talks to whoever has the directory open, and opens it if nobody has.
func (d Directory) Client() *Client { return newClient(d.connect) }

func (d Directory) connect(ctx, life context.Context) (*link, error) {
	l, manager, err := d.reach(ctx)
	if manager == nil {
		return l, err
	}
	host := NewHost(d.Path, Config{Manager: manager, Command: true, Offline: !d.Online})
	pipes := &pipeListener{conns: make(chan net.Conn), closed: newSignal()}
	host.serve(pipes)
	stop := func() error {
		host.Close(life)
		return manager.Close()
	}
	if l, err = attach(ctx, localEndpoint(pipes.dial)); err != nil {
		return nil, errors.Join(err, stop())
	}
	l.afterClose = stop
	_ = host.Listen() // on a file system without sockets, other commands wait for the lock
	return l, nil
}

// reach returns a link to a process that will do, or else the Manager.
func (d Directory) reach(ctx context.Context) (*link, *qm.Manager, error) {
	began, heard, pause := time.Now(), time.Now(), politePause
	for {
		l, err := attach(ctx, localEndpoint(func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, d.Path) }))
		switch {
		case err == nil && l.Command && (d.Own || d.Online && l.Offline):
			if response, err := l.do(ctx, request{method: http.MethodPost, path: "/v1/handover"}); err == nil {
				response.Body.Close()
			}
			_ = l.close()
			heard, pause = time.Now(), eagerPause
		case err == nil:
			return l, nil, nil
		case errors.Is(err, errStopping):
			heard = time.Now()
		case errors.Is(err, fs.ErrPermission):
			return nil, nil, fmt.Errorf("%s is another user's; run the command as that user, or use --server", d.Path)
		case errors.Is(err, errLimit):
			return nil, nil, err
		default:
			if manager, err := d.Open(); !errors.Is(err, qm.ErrLocked) {
				return nil, manager, err
			}
		}
		if time.Since(heard) > silentHolderLimit {
			return nil, nil, fmt.Errorf("%s is open in a program that takes no commands: %w", d.Path, qm.ErrLocked)
		}
		if d.Waiting != nil && time.Since(began) > noticeAfter {
			d.Waiting()
			d.Waiting = nil
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, nil, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
