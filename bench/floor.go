package main

import (
	"io"
	"log"
	"net"
	"os"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/internal/vfs"
)

// syncerVariable turns this program into the bare server that syncs, at the address that it holds.
const syncerVariable = "MSMQ_BENCH_BARE_SYNC"

func init() {
	if address := os.Getenv(syncerVariable); address != "" {
		log.Fatal(serveSyncs(address, os.Args[1]))
	}
}

func medianOf(n int, f func() error) (float64, error) {
	took, err := load.Repeat(n, f)
	if err != nil {
		return 0, err
	}
	return took.Percentile(50).Seconds(), nil
}

// bareFloor adds a sync and a round trip that are each timed alone, in this process.
func bareFloor(l *lab) (float64, error) {
	file, err := newBareLog(l.path("bare"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	body := load.Body(kib)
	sync, err := medianOf(l.count(latencySamples), func() error { return file.append(body) })
	if err != nil {
		return 0, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	go func() { _ = echo(listener, func([]byte) error { return nil }) }() // the other end reports a failure
	trip, err := roundTrip(l, listener.Addr().String())
	return sync + trip, err
}

// bareServer times the least that a server can do: a process of its own that reads, syncs and answers.
func bareServer(l *lab) (float64, error) {
	address, err := l.startSelf(syncerVariable, l.path("bare"))
	if err != nil {
		return 0, err
	}
	return roundTrip(l, address)
}

func serveSyncs(address, path string) error {
	file, err := newBareLog(path)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return echo(listener, file.append)
}

// echo sends each message back once keep has returned, on one connection at a time.
func echo(listener net.Listener, keep func([]byte) error) error {
	for body := make([]byte, kib); ; {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		for err == nil {
			if _, err = io.ReadFull(conn, body); err == nil {
				err = keep(body)
			}
			if err == nil {
				_, err = conn.Write(body)
			}
		}
		_ = conn.Close() // which tells the client of a failure
	}
}

func roundTrip(l *lab, address string) (float64, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	body := load.Body(kib)
	return medianOf(l.count(latencySamples), func() error {
		if _, err := conn.Write(body); err != nil {
			return err
		}
		_, err := io.ReadFull(conn, body)
		return err
	})
}

// bareLog writes a block at a time, with the same system calls as the store.
type bareLog struct {
	vfs.File
	block  []byte
	offset int64
}

const bareLogSize = latencySamples * vfs.Alignment

// newBareLog fills the file with zeros, as the store does: the first write to a block also costs a commit of
// the file system.
func newBareLog(path string) (*bareLog, error) {
	file, err := vfs.OS.Create(path)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(vfs.Aligned(bareLogSize), 0); err != nil {
		return nil, err
	}
	return &bareLog{File: file, block: vfs.Aligned(vfs.Alignment)}, file.Sync()
}

func (b *bareLog) append(body []byte) error {
	copy(b.block, body)
	if _, err := b.WriteAt(b.block, b.offset); err != nil {
		return err
	}
	b.offset = (b.offset + vfs.Alignment) % bareLogSize
	return b.Sync()
}
