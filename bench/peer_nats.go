package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/msmq/msmq/internal/load"
)

// peer makes the figure of another broker's rate.
func peer(name, label string, run func(*lab) (float64, error)) figure {
	f := single(name, run).labelled(label)
	f.trial.peer = true
	return f
}

// inFlight is how many messages a peer's client may have unconfirmed: 4,096, or 16 MiB of large ones.
func inFlight(size int) int { return min(4096, 16<<20/size) }

// startNATS returns a connection for the producer and one for the consumer.
func startNATS(l *lab, jetStreamSettings string) (producer, consumer *nats.Conn, err error) {
	binary, err := build(l.ctx, l.dir, ".", "github.com/nats-io/nats-server/v2", "nats-server")
	if err != nil {
		return nil, nil, err
	}
	free, err := freeAddresses(1)
	if err != nil {
		return nil, nil, err
	}
	address, config := free[0].String(), l.path("config")
	connect := func(conn **nats.Conn) func() error {
		return func() (err error) {
			if *conn, err = nats.Connect(address, nats.NoReconnect()); err == nil {
				l.version = "nats-server " + (*conn).ConnectedServerVersion()
				l.atEnd(func() error { (*conn).Close(); return nil })
			}
			return err
		}
	}
	text := fmt.Appendf(nil, "listen: %q\njetstream {\nstore_dir: %q\n%s\n}\n", address, l.path("nats"), jetStreamSettings)
	err = steps(
		func() error { return os.WriteFile(config, text, 0o600) },
		func() error { _, err := l.start(exec.Command(binary, "-c", config), address); return err },
		connect(&producer), connect(&consumer))
	return producer, consumer, err
}

// natsCore has no acknowledgments, so the producer stays at most 32 MiB ahead: a server drops a slow consumer.
func natsCore(l *lab) (float64, error) {
	const chunk, chunksAhead = 1024, 32
	producer, consumer, err := startNATS(l, "")
	if err != nil {
		return 0, err
	}
	n, got, body := l.count(2_000_000), 0, load.Body(kib)
	ahead, done := make(chan struct{}, chunksAhead), make(chan struct{})
	_, err = consumer.Subscribe("q", func(*nats.Msg) {
		if got++; got == n {
			close(done)
		} else if got%chunk == 0 {
			<-ahead
		}
	})
	if err != nil {
		return 0, err
	}
	if err := consumer.Flush(); err != nil {
		return 0, err
	}
	return rate(l, n, awaiting(done), func(ctx context.Context) (err error) {
		for i := 0; i < n && err == nil; i++ {
			if i%chunk == 0 {
				select {
				case ahead <- struct{}{}:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			err = producer.Publish("q", body)
		}
		return err
	})
}

func awaiting(done <-chan struct{}) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// jetStream measures a work queue with asynchronous publishing, batched pulls and asynchronous acknowledgments.
func jetStream(storage jetstream.StorageType, settings string, size, count int) func(*lab) (float64, error) {
	return func(l *lab) (float64, error) {
		producer, consumer, err := startNATS(l, settings)
		if err != nil {
			return 0, err
		}
		var (
			in, out jetstream.JetStream
			stream  jetstream.Stream
			puller  jetstream.Consumer
			pulling jetstream.ConsumeContext
		)
		n, got, body, done := l.count(count), 0, load.Body(size), make(chan struct{})
		err = steps(func() (err error) {
			in, err = jetstream.New(producer, jetstream.WithPublishAsyncMaxPending(inFlight(size)))
			return err
		}, func() (err error) {
			out, err = jetstream.New(consumer)
			return err
		}, func() (err error) {
			stream, err = out.CreateStream(l.ctx, jetstream.StreamConfig{Name: "q", Retention: jetstream.WorkQueuePolicy, Storage: storage})
			return err
		}, func() (err error) {
			puller, err = stream.CreateConsumer(l.ctx, jetstream.ConsumerConfig{Durable: "c", MaxAckPending: -1, AckWait: l.timeout})
			return err
		}, func() (err error) {
			pulling, err = puller.Consume(func(m jetstream.Msg) {
				_ = m.Ack() // a lost one keeps the stream from emptying
				if got++; got == n {
					close(done)
				}
			}, jetstream.PullMaxMessages(inFlight(size)))
			return err
		})
		if err != nil {
			return 0, err
		}
		defer pulling.Stop()
		return rate(l, n, func(ctx context.Context) error {
			for range n {
				if _, err := in.PublishAsync("q", body, jetstream.WithStallWait(time.Minute)); err != nil || ctx.Err() != nil {
					return err
				}
			}
			return awaiting(in.PublishAsyncComplete())(ctx)
		}, func(ctx context.Context) error {
			if err := awaiting(done)(ctx); err != nil {
				return err
			}
			return l.until(func() (bool, error) {
				info, err := stream.Info(ctx)
				return err == nil && info.State.Msgs == 0 && info.State.LastSeq == uint64(n), err
			})
		})
	}
}
