package main

import (
	"context"
	"fmt"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// linearEnough is the most that ten times the input may cost. It leaves a fifth for noise.
const linearEnough = 12

// scenario is a feature that is timed at n and at 10n messages, for each kind of user.
type scenario struct {
	name, title string
	n           int
	options     queue.Options // of the queue "q"
	// far, if set, starts what the user's queue manager reaches as farHost, and returns its address.
	far func(*scene) (string, error)
	// run returns the seconds that the feature took.
	run func(*scene) (float64, error)
}

// scene is one run of a scenario.
type scene struct {
	*lab
	user
	n      int
	plain  message.Message // recoverable, of 1 KiB
	remote *server
}

func addWide(scenarios ...scenario) {
	for _, s := range scenarios {
		for _, u := range users {
			name := s.name + "-" + u.name
			at := func(factor int) figure {
				return single(fmt.Sprintf("%s-%dn", name, factor), func(l *lab) (float64, error) {
					return s.play(&scene{lab: l, n: factor * l.count(s.n), plain: message.Message{Body: load.Body(kib)}}, u.open)
				})
			}
			wideTable.add(100, row{
				name: name, title: fmt.Sprintf("%s, n = %s (%s)", s.title, grouped(s.n), u.title), unit: inSeconds,
				ours: at(10), against: at(1), target: target{atMost: linearEnough},
			})
		}
	}
}

func (s scenario) play(c *scene, open func(*lab, string) (user, error)) (_ float64, err error) {
	var far string
	if s.far != nil {
		if far, err = s.far(c); err != nil {
			return 0, err
		}
	}
	if c.user, err = open(c.lab, far); err != nil {
		return 0, err
	}
	if err := c.create("q", s.options); err != nil {
		return 0, err
	}
	return s.run(c)
}

// The methods below make steps.

func (c *scene) sends(destination string, n int, m message.Message) func() error {
	return func() error { return c.send(c.ctx, destination, n, m) }
}

func (c *scene) receives(name string, n int) func() error {
	return func() error { return c.receive(c.ctx, name, n, false) }
}

// flows sends to "q" and receives from it at the same time.
func (c *scene) flows(n int, m message.Message) func() error {
	return func() error {
		_, err := load.Together(c.ctx,
			func(ctx context.Context) error { return c.send(ctx, "q", n, m) },
			func(ctx context.Context) error { return c.receive(ctx, "q", n, false) })
		return err
	}
}

func (c *scene) creates(name string) func() error {
	return func() error { return c.create(name, queue.Options{}) }
}

func (c *scene) holds(name string, want int) func() error {
	return func() error {
		got, err := c.depth(name)
		if err == nil && got != want {
			err = fmt.Errorf("%s holds %d messages, not %d", name, got, want)
		}
		return err
	}
}

// plan is the steps of a run. Only those of work are timed.
type plan struct{ prepare, work, check []func() error }

func do(steps ...func() error) []func() error { return steps }

func (p plan) time() (seconds float64, err error) {
	if err = steps(p.prepare...); err == nil {
		seconds, err = timed(func() error { return steps(p.work...) })
	}
	if err == nil {
		err = steps(p.check...)
	}
	return seconds, err
}
