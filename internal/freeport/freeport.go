// Package freeport reserves loopback ports for the servers that tests and benchmarks start and restart.
package freeport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Systems give out no port of this range by themselves. One that they did could go to any other socket
// while its server is down.
const first, count = 10_000, 6_000

var (
	mu     sync.Mutex
	claims []*net.UDPConn // kept from the collector, which would close them
)

// Reserve returns an address that nothing listens on. Until this process ends, it holds the UDP port of the
// same number, and so no other call in any process returns that address.
func Reserve() (*net.TCPAddr, error) {
	mu.Lock()
	defer mu.Unlock()
	var err error
	for range 100 {
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: first + rand.IntN(count)}
		if err = claim(address); err == nil {
			return address, nil
		}
	}
	return nil, fmt.Errorf("no free loopback port: %w", err)
}

func claim(address *net.TCPAddr) error {
	held, err := net.ListenUDP("udp", (*net.UDPAddr)(address))
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return errors.Join(err, held.Close())
	}
	claims = append(claims, held)
	return listener.Close()
}
