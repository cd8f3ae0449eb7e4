package api

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

const (
	socketName = "api.sock"
	// maxSocketPath is below sun_path's size on every system.
	maxSocketPath = 100
)

// withSocketPath calls f with a path to the directory's socket that fits in a socket address.
func withSocketPath[T any](dir string, f func(path string) (T, error)) (none T, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return none, err
	}
	if path := filepath.Join(dir, socketName); len(path) <= maxSocketPath {
		return f(path)
	}
	if runtime.GOOS == "linux" {
		handle, err := os.Open(dir)
		if err != nil {
			return none, err
		}
		defer handle.Close()
		return f(filepath.Join("/proc/self/fd", strconv.Itoa(int(handle.Fd())), socketName))
	}
	short, err := os.MkdirTemp("", "msmq")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(dir, filepath.Join(short, "d")); err != nil {
		return none, err
	}
	return f(filepath.Join(short, "d", socketName))
}

// listenSocket needs the directory's lock: a socket that is there already is a dead process's.
func listenSocket(dir string) (net.Listener, error) {
	path := filepath.Join(dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := withSocketPath(dir, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // its path may have been a passing one
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// socketBuffer lets a whole batch cross the socket in a few system calls.
const socketBuffer = 1 << 20

func dialSocket(ctx context.Context, dir string) (net.Conn, error) {
	return withSocketPath(dir, func(path string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
		widen(conn)
		return conn, err
	})
}

func widen(conn net.Conn) {
	if unix, ok := conn.(*net.UnixConn); ok {
		_ = unix.SetWriteBuffer(socketBuffer) // the system's size works too
	}
}

// pipeListener connects a process to its own server.
type pipeListener struct {
	conns  chan net.Conn
	closed signal
}

func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed.c:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.c:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closed.raise()
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
