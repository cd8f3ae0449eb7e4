package main

import (
	"context"
	"time"

	"github.com/msmq/msmq/internal/load"
)

func init() {
	addWide(
		scenario{name: "transfer", title: "outgoing transfer", n: 30_000, far: farServer, run: transfer},
		scenario{name: "delay", title: "transfer with a 50 ms round trip", n: 500, run: transfer, far: func(c *scene) (string, error) {
			address, err := farServer(c)
			if err != nil {
				return "", err
			}
			return c.delayProxy(address, 25*time.Millisecond)
		}})
}

func farServer(c *scene) (address string, err error) {
	if c.remote, err = c.serve("--queue", "q"); err != nil {
		return "", err
	}
	return c.remote.address, nil
}

// transfer goes through the user's outgoing queue to a second server, which msmq recv drains.
func transfer(c *scene) (float64, error) {
	took, err := load.Together(c.ctx, c.remote.receiver("q", c.n), func(ctx context.Context) error {
		return c.send(ctx, "DIRECT=OS:"+farHost+`\private$\q`, c.n, c.plain)
	})
	if err != nil {
		return 0, err
	}
	return took.Seconds(), c.remote.verify(c.n, 0)
}
