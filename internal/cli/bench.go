package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	traffic "github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

func init() { register((*app).benchCommand) }

const (
	// benchRound bounds the bytes that are queued at one time, since other queues share the disk and the quota.
	benchRound = 32 << 20
	// benchHeaders is more than the headers of a benchmark's message take.
	benchHeaders  = 512
	benchBytes    = 256 << 20 // of a stream, unless -n is given
	benchMessages = 200_000
	maxSamples    = 1_000_000
)

// benchmark is one run of bench.
type benchmark struct {
	count, samples int
	size           byteSize
	connect        string
}

// benchResult is what one kind of delivery achieved.
type benchResult struct {
	Delivery string  `json:"delivery"`
	Size     int     `json:"size"`
	Messages int     `json:"messages"`
	Seconds  float64 `json:"seconds"`
	Rate     float64 `json:"messages_per_second"`
	Samples  int     `json:"latency_samples"`
	P50      float64 `json:"p50_ms"`
	P90      float64 `json:"p90_ms"`
	P99      float64 `json:"p99_ms"`
	Max      float64 `json:"max_ms"`
}

func (a *app) benchCommand() *cobra.Command {
	b := &benchmark{size: 1 << 10}
	cmd := &cobra.Command{
		Use: "bench", Short: "Measure the queue manager's rates and latencies", Args: arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Measure the queue manager's rates and latencies, for each kind of delivery.

The rate is that of a sender and a receiver at the same time. The latencies are those of one message
at a time, from its send until it is confirmed.

It works in a temporary queue, which holds at most 32 MiB and is deleted afterwards. No other queue is
read or changed, but they share the disk and the processors with it while it runs.`,
		Example: "  msmq bench\n  msmq bench --size 64KiB -n 1000 --json",
	}
	flags := cmd.Flags()
	flags.IntVarP(&b.count, "count", "n", 0, "measure each rate on `N` messages (default 200000, or 256 MiB of large ones)")
	flags.IntVar(&b.samples, "samples", 500, "measure the latencies on `N` messages")
	textVar(flags, &b.size, "size", "the `size` of a body")
	flags.StringVar(&b.connect, "connect", "", "send as Windows would, over a session to the `ADDR:PORT` that this queue manager listens on")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, _ []string) error {
		if err := b.check(flags.Changed("count")); err != nil {
			return err
		}
		var results []benchResult
		for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
			result, err := b.run(ctx, c, delivery)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		if *asJSON {
			return printJSON(a.stdout, results...)
		}
		return printTable(a.stdout, benchTable(results))
	})
	return cmd
}

func (b *benchmark) check(counted bool) error {
	switch _, _, err := net.SplitHostPort(b.connect); {
	case counted && b.count < 1:
		return misuse("-n is %d, but must be at least 1", b.count)
	case b.samples < 1 || b.samples > maxSamples:
		return misuse("--samples is %d, but must be from 1 to %d", b.samples, maxSamples)
	case b.size > packet.MaxSize-benchHeaders:
		return misuse("--size is %d bytes, and the limit is %d", b.size, packet.MaxSize-benchHeaders)
	case b.connect != "" && err != nil:
		return misuse("--connect %q is not an address and a port, such as 127.0.0.1:1801", b.connect)
	}
	b.count = cmp.Or(b.count, min(benchMessages, benchBytes/int(b.size+1)))
	return nil
}

func (b *benchmark) run(ctx context.Context, c *api.Client, delivery message.Delivery) (r benchResult, err error) {
	name := "bench-" + wire.NewGUID().String()
	options := queue.Options{Transactional: delivery == message.Transactional, Temporary: true, Label: "msmq bench"}
	if _, err := c.CreateQueue(ctx, name, options); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, c.DeleteQueue(context.WithoutCancel(ctx), name)) }()
	sender, err := b.sender(ctx, c, name, message.Message{Body: traffic.Body(int(b.size)), Delivery: delivery})
	if err != nil {
		return r, err
	}

	var took time.Duration
	round := benchRound / int(b.size+benchHeaders)
	for left := b.count; left > 0; left -= round {
		n := min(left, round)
		more, err := traffic.Together(ctx,
			func(ctx context.Context) error { return sender.Stream(ctx, n) },
			func(ctx context.Context) error { return traffic.Drain(ctx, c, name, n) })
		if err != nil {
			return r, err
		}
		took += more
	}
	var times traffic.Latencies
	for left := b.samples; left > 0; left -= round {
		more, err := sender.Step(ctx, min(left, round))
		if err == nil {
			err = traffic.Drain(ctx, c, name, len(more))
		}
		if err != nil {
			return r, err
		}
		times = append(times, more...)
	}
	ms := func(p float64) float64 { return float64(times.Percentile(p)) / float64(time.Millisecond) }
	seconds := max(took, time.Microsecond).Seconds() // a coarse clock may not have moved
	return benchResult{
		Delivery: delivery.String(), Size: int(b.size), Messages: b.count, Seconds: seconds, Rate: float64(b.count) / seconds,
		Samples: b.samples, P50: ms(50), P90: ms(90), P99: ms(99), Max: ms(100),
	}, nil
}

func (b *benchmark) sender(ctx context.Context, c *api.Client, name string, m message.Message) (traffic.Sender, error) {
	if b.connect == "" {
		return &traffic.ClientSender{Client: c, Queue: name, Message: m}, nil
	}
	stats, err := c.Stats(ctx)
	if err != nil {
		return nil, err
	}
	peer, err := traffic.NewPeer(b.connect, m, name)
	if err == nil {
		peer.Expect = stats.ID // any other would fill its queue of rejected messages
	}
	return peer, err
}

func benchTable(results []benchResult) [][]string {
	rows := [][]string{{"DELIVERY", "MESSAGES/S", "BODIES/S", "P50", "P90", "P99", "MAX"}}
	for _, r := range results {
		row := []string{r.Delivery, strconv.Itoa(int(r.Rate)), byteSize(r.Rate * float64(r.Size)).String()}
		for _, ms := range []float64{r.P50, r.P90, r.P99, r.Max} {
			row = append(row, fmt.Sprintf("%.3f ms", ms))
		}
		rows = append(rows, row)
	}
	return rows
}
