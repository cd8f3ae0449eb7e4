//go:build unix

package session

import (
	"net"
	"syscall"
)

// nonBlockingWriter returns a function that writes as much as the socket takes at once. It reports a failure
// as nothing written, and the blocking write that follows finds the cause.
func nonBlockingWriter(conn net.Conn) func([]byte) int {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return func([]byte) int { return 0 }
	}
	raw, err := tcp.SyscallConn()
	var data []byte
	var written int
	attempt := func(fd uintptr) bool {
		written, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, written = p, 0
		if err == nil {
			_ = raw.Write(attempt)
		}
		data = nil
		return max(written, 0)
	}
}
