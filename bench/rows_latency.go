package main

import (
	"context"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
)

const latencySamples = 3000

func init() {
	floor := single("sync-and-round-trip", bareFloor).labelled("a sync and a round trip")
	alone := single("latency-alone", oneAtATime(false))
	mainTable.add(20, row{
		name: "latency", title: "one recoverable message at a time, p50", unit: inSeconds,
		ours: single("latency", oneAtATime(true)), against: floor, target: target{atMost: 1.5},
	}, row{
		name: "latency-alone", title: "the same with no receiver", unit: inSeconds,
		ours: alone, against: floor,
	}, row{
		name: "latency-server", title: "the same with no receiver", unit: inSeconds,
		ours: alone, against: single("bare-server", bareServer).labelled("a bare server that syncs"),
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
