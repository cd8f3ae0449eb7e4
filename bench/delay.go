package main

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// delayProxy forwards loopback connections to an address, holding each byte back in both directions.
// It adds latency alone: up to 64 MiB may be on their way.
func (l *lab) delayProxy(to string, oneWay time.Duration) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.atEnd(listener.Close)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", to)
				if err != nil {
					return
				}
				defer far.Close()
				var both sync.WaitGroup
				both.Go(func() { delayCopy(far.(*net.TCPConn), near, oneWay) })
				both.Go(func() { delayCopy(near.(*net.TCPConn), far, oneWay) })
				both.Wait()
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func delayCopy(dst *net.TCPConn, src net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 64*kib)
		for n, err := src.Read(buffer); err == nil; n, err = src.Read(buffer) {
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if _, err := dst.Write(c.data); err != nil {
			src.Close()
		}
	}
	_ = dst.CloseWrite() // it fails only on a connection that is gone
}
