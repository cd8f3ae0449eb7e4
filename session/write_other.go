//go:build !unix

package session

import "net"

// nonBlockingWriter returns a function that writes nothing: here any write may block.
func nonBlockingWriter(net.Conn) func([]byte) int {
	return func([]byte) int { return 0 }
}
