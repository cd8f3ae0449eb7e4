package main

import (
	"context"
	"fmt"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

func init() {
	mainTable.add(40, row{
		name: "many-queues", title: "1,000 queues with 500 senders, recoverable", unit: perSecond,
		ours: single("many-queues", manyQueues), against: recoverable.labelled("one stream"), target: target{atLeast: 0.5},
	})
}

// manyQueues gives each sender a session and two queues. Each queue has a receiver with connections of its
// own that makes the calls of msmq recv, since starting a thousand processes would be the larger cost.
func manyQueues(l *lab) (float64, error) {
	const senders = 500
	s, err := l.serve()
	if err != nil {
		return 0, err
	}
	each := l.count(1000)
	var jobs []func(context.Context) error
	for i := range senders {
		names := []string{fmt.Sprint("a", i), fmt.Sprint("b", i)}
		for _, name := range names {
			c := s.client()
			defer c.Close(l.ctx)
			if _, err := c.CreateQueue(l.ctx, name, queue.Options{}); err != nil {
				return 0, err
			}
			jobs = append(jobs, func(ctx context.Context) error { return load.Drain(ctx, c, name, each) })
		}
		sender, err := s.sender(message.Recoverable, kib, names...)
		if err != nil {
			return 0, err
		}
		jobs = append(jobs, streaming(sender, len(names)*each))
	}
	n := 2 * senders * each
	found, err := rate(l, n, jobs...)
	if err != nil {
		return 0, err
	}
	return found, s.verify(n, 0)
}
