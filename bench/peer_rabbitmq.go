package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/load"
)

// rabbitServer is the script in Debian's package that needs neither root nor the rabbitmq user.
const rabbitServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// startRabbit runs a node and an epmd of its own, with every port on loopback and every file in the lab.
func startRabbit(l *lab) (url string, err error) {
	if _, err := os.Stat(rabbitServer); err != nil {
		return "", fmt.Errorf("install Debian's rabbitmq-server, or choose rows without it: %w", err)
	}
	node, err := rabbit.New(rabbitServer, l.home)
	if err != nil {
		return "", err
	}
	return "amqp://" + node.Clients.String(), runRabbit(l, node)
}

func runRabbit(l *lab, node *rabbit.Node) error {
	if _, err := l.start(node.MapperCommand(), node.Mapper.String()); err != nil {
		return err
	}
	_, err := l.start(node.Command(), node.Clients.String())
	return err
}

func rabbitChannel(l *lab, url string) (*amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	l.version = fmt.Sprint("RabbitMQ ", conn.Properties["version"])
	return conn.Channel() // it ends with the node
}

// rabbitQuorum measures a quorum queue with asynchronous confirms, a deep prefetch and batched acknowledgments.
func rabbitQuorum(l *lab) (float64, error) {
	const ackEvery = 256
	var (
		url        string
		in, out    *amqp.Channel
		deliveries <-chan amqp.Delivery
	)
	err := steps(
		func() (err error) { url, err = startRabbit(l); return err },
		func() (err error) { in, err = rabbitChannel(l, url); return err },
		func() (err error) { out, err = rabbitChannel(l, url); return err },
		func() error {
			_, err := in.QueueDeclare("q", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
			return err
		},
		func() error { return in.Confirm(false) },
		func() error { return out.Qos(inFlight(kib), 0, false) },
		func() (err error) {
			deliveries, err = out.Consume("q", "", false, false, false, false, nil)
			return err
		})
	if err != nil {
		return 0, err
	}
	n, m := l.count(150_000), amqp.Publishing{DeliveryMode: amqp.Persistent, Body: load.Body(kib)}
	unconfirmed := make(chan *amqp.DeferredConfirmation, inFlight(kib))
	return rate(l, n, func(ctx context.Context) error {
		defer close(unconfirmed)
		for range n {
			confirmation, err := in.PublishWithDeferredConfirmWithContext(ctx, "", "q", false, false, m)
			if err != nil {
				return err
			}
			select {
			case unconfirmed <- confirmation:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}, func(ctx context.Context) error {
		for confirmation := range unconfirmed {
			if ok, err := confirmation.WaitContext(ctx); !ok {
				return errors.Join(errors.New("a message was not confirmed"), err)
			}
		}
		return nil
	}, func(ctx context.Context) (err error) {
		for got := 1; got <= n && err == nil; got++ {
			select {
			case d, open := <-deliveries:
				if !open {
					return amqp.ErrClosed
				}
				if got%ackEvery == 0 || got == n {
					err = d.Ack(true)
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return err
	})
}
