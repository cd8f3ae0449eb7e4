package main

import (
	"context"
	"io"
	"net"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
)

const latencySamples = 3000

func init() {
	floor := single("sync-and-round-trip", bareFloor).labelled("a sync and a round trip")
	mainTable.add(20, row{
		name: "latency", title: "one recoverable message at a time, p50", unit: inSeconds,
		ours: single("latency", oneAtATime(true)), against: floor, target: target{atMost: 1.5},
	}, row{
		name: "latency-alone", title: "the same with no receiver", unit: inSeconds,
		ours: single("latency-alone", oneAtATime(false)), against: floor,
	})
}

// oneAtATime finds the median time from a message's send to the report that it is stored.
func oneAtATime(drained bool) func(*lab) (float64, error) {
	return func(l *lab) (float64, error) {
		s, err := l.serve("--queue", "q")
		if err != nil {
			return 0, err
		}
		sender, err := s.sender(message.Recoverable, kib, "q")
		if err != nil {
			return 0, err
		}
		var took load.Latencies
		n := l.count(latencySamples)
		left, jobs := n, []func(context.Context) error{func(ctx context.Context) (err error) {
			took, err = sender.Step(ctx, n)
			return err
		}}
		if drained {
			left, jobs = 0, append(jobs, s.receiver("q", n))
		}
		if _, err := load.Together(l.ctx, jobs...); err != nil {
			return 0, err
		}
		return took.Percentile(50).Seconds(), s.verify(n, left)
	}
}

func medianOf(n int, f func() error) (float64, error) {
	took, err := load.Repeat(n, f)
	if err != nil {
		return 0, err
	}
	return took.Percentile(50).Seconds(), nil
}

func bareFloor(l *lab) (float64, error) {
	sync, err := bareSync(l)
	if err != nil {
		return 0, err
	}
	trip, err := bareRoundTrip(l)
	return sync + trip, err
}

// bareSync appends a block to a file and syncs it, with the same system calls as the store. Like the store it
// fills the file with zeros first, since the first write to a block also costs a commit of the file system.
func bareSync(l *lab) (float64, error) {
	file, err := vfs.OS.Create(l.path("bare"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	n, block, offset := l.count(latencySamples), vfs.Aligned(vfs.Alignment), int64(0)
	copy(block, load.Body(kib))
	if _, err := file.WriteAt(vfs.Aligned(n*len(block)), 0); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	return medianOf(n, func() error {
		if _, err := file.WriteAt(block, offset); err != nil {
			return err
		}
		offset += int64(len(block))
		return file.Sync()
	})
}

func bareRoundTrip(l *lab) (float64, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn) // the other end reports a failure
		}
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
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
