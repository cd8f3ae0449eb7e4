package main

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
)

const kib = 1 << 10

// The figures that other rows compare themselves with.
var (
	recoverable = stream{"recoverable", message.Recoverable, kib, 1_500_000, 0}.figure().charted("msmq recoverable, synced")
	jetFile     = jetStreamFile("", kib, 300_000).charted("JetStream file, synced every 2 minutes")
)

func jetStreamFile(suffix string, size, count int) figure {
	return peer("jetstream-file"+suffix, "JetStream file", jetStream(jetstream.FileStorage, "", size, count))
}

func jetStreamMemory(suffix string, size, count int) figure {
	return peer("jetstream-memory"+suffix, "JetStream memory", jetStream(jetstream.MemoryStorage, "", size, count))
}

func init() {
	express := stream{"express", message.Express, kib, 1_500_000, 0}.figure().charted("msmq express")
	window := stream{"window-64", message.Recoverable, kib, 1_000_000, 64}.figure().charted("msmq recoverable, synced, window of 64")
	transactional := stream{"transactional", message.Transactional, kib, 1_000_000, 0}.figure().charted("msmq transactional, synced")
	memory := jetStreamMemory("", kib, 400_000).charted("JetStream memory")
	core := peer("nats-core", "NATS core", natsCore).charted("NATS core, no queue")
	always := peer("jetstream-sync", "JetStream sync always", jetStream(jetstream.FileStorage, "sync_interval: always", kib, 10_000)).charted("JetStream file, sync always")
	rabbit := peer("rabbitmq", "RabbitMQ quorum queue", rabbitQuorum).charted("RabbitMQ quorum queue")

	compare := func(name, title string, ours, against figure, atLeast float64) {
		mainTable.add(10, row{name: name, title: title, unit: perSecond, ours: ours, against: against, target: target{atLeast: atLeast}})
	}
	compare("express", "express", express, memory, 4)
	compare("express-core", "express", express, core, 1)
	compare("recoverable", "recoverable", recoverable, jetFile, 3)
	compare("recoverable-sync", "recoverable", recoverable, always, 0)
	compare("recoverable-rabbitmq", "recoverable", recoverable, rabbit, 0)
	compare("window-64", "recoverable, window of 64", window, jetFile, 2)
	compare("transactional", "transactional", transactional, jetFile, 2)
	for _, s := range []struct {
		suffix, title     string
		size, ours, peers int
	}{{"-100b", ", 100 B", 100, 2_000_000, 400_000}, {"-64kib", ", 64 KiB", 64 * kib, 24_000, 16_000}} {
		compare("express"+s.suffix, "express"+s.title,
			stream{"express" + s.suffix, message.Express, s.size, s.ours, 0}.figure(), jetStreamMemory(s.suffix, s.size, s.peers), 2)
		compare("recoverable"+s.suffix, "recoverable"+s.title,
			stream{"recoverable" + s.suffix, message.Recoverable, s.size, s.ours, 0}.figure(), jetStreamFile(s.suffix, s.size, s.peers), 2)
	}
}

// stream is one sender, msmq serve and msmq recv at the same time.
type stream struct {
	name        string
	delivery    message.Delivery
	size, count int
	window      int // zero keeps to the one that the server advertises
}

func (t stream) figure() figure { return single(t.name, t.run) }

func (t stream) run(l *lab) (float64, error) {
	flag := "--queue"
	if t.delivery == message.Transactional {
		flag = "--tx-queue"
	}
	s, err := l.serve(flag, "q")
	if err != nil {
		return 0, err
	}
	sender, err := s.sender(t.delivery, t.size, "q")
	if err != nil {
		return 0, err
	}
	sender.Window = t.window
	n := l.count(t.count)
	found, err := rate(l, n, s.receiver("q", n), streaming(sender, n))
	if err != nil {
		return 0, err
	}
	return found, s.verify(n, 0)
}

func streaming(sender load.Sender, n int) func(context.Context) error {
	return func(ctx context.Context) error { return sender.Stream(ctx, n) }
}

// rate runs jobs that together move n messages, and returns the messages a second.
func rate(l *lab, n int, jobs ...func(context.Context) error) (float64, error) {
	took, err := load.Together(l.ctx, jobs...)
	return float64(n) / took.Seconds(), err
}
