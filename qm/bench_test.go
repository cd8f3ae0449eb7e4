package qm_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func openForBenchmark(b *testing.B, options qm.Options) *qm.Manager {
	m, err := qm.Open(b.TempDir(), options)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, m.Close()) })
	return m
}

// pump sends b.N messages of 1 KiB in batches, while a receiver drains queue "q".
func pump(b *testing.B, from, to *qm.Manager, destination string, delivery message.Delivery) {
	require.NoError(b, to.CreateQueue(b.Context(), "q", queue.Options{Transactional: delivery == message.Transactional}))
	batch := make([]message.Message, 500)
	for i := range batch {
		batch[i] = message.Message{Body: make([]byte, 1024), Delivery: delivery}
	}
	b.ReportAllocs()
	b.ResetTimer()
	sent := make(chan error, 1)
	go func() {
		var err error
		for left := b.N; left > 0 && err == nil; left -= len(batch) {
			_, err = from.Send(b.Context(), destination, batch[:min(left, len(batch))]...)
		}
		sent <- err
	}()
	buffer := make([]byte, 4<<20)
	read := queue.Read{Max: 4096, MaxBytes: len(buffer), Buffer: func(int) []byte { return buffer }}
	for got := 0; got < b.N; {
		lease, err := to.Receive(b.Context(), "q", read)
		require.NoError(b, err)
		require.NoError(b, lease.Commit(b.Context()))
		got += len(lease.Stored)
	}
	require.NoError(b, <-sent)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}

func eachDelivery(b *testing.B, run func(*testing.B, message.Delivery)) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		b.Run(delivery.String(), func(b *testing.B) { run(b, delivery) })
	}
}

func BenchmarkLocalQueue(b *testing.B) {
	eachDelivery(b, func(b *testing.B, delivery message.Delivery) {
		m := openForBenchmark(b, qm.Options{})
		pump(b, m, m, "q", delivery)
	})
}

// BenchmarkTransfer goes through two stores: the sender's outgoing queue and the receiver's queue.
func BenchmarkTransfer(b *testing.B) {
	eachDelivery(b, func(b *testing.B, delivery message.Delivery) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(b, err)
		to := openForBenchmark(b, qm.Options{})
		go to.Serve(b.Context(), listener) //nolint:errcheck // it ends with the benchmark
		from := openForBenchmark(b, qm.Options{Routes: map[string]string{"far": listener.Addr().String()}})
		pump(b, from, to, `DIRECT=OS:far\private$\q`, delivery)
	})
}
