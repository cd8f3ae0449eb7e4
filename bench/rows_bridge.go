package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/internal/bridge/rabbit"
	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

const bridgeMessages, bridgeAddress = 100_000, "/queues/q"

func init() {
	ours, bare := single("bridge", bridgeOut), single("bare-amqp", bareAMQP)
	ours.trial.peer, bare.trial.peer = true, true // both need the broker
	mainTable.add(70, row{
		name: "bridge", title: "bridge to a RabbitMQ quorum queue", unit: perSecond,
		ours: ours, against: bare.labelled("a bare AMQP 1.0 client"), target: target{atLeast: 0.7},
	})
}

// startRabbit4 returns the URL of a node with one quorum queue.
func startRabbit4(l *lab) (string, error) {
	script := os.Getenv(rabbit.Variable)
	if script == "" {
		return "", errors.New("set " + rabbit.Variable + " to the rabbitmq-server script of RabbitMQ 4, or choose rows without it")
	}
	node, err := rabbit.New(script, l.home)
	if err == nil {
		err = steps(func() error { return node.Configure("", rabbit.Quorum("q")) }, func() error { return runRabbit(l, node) })
	}
	if err != nil {
		return "", err
	}
	return node.URL(), nil
}

// bridgeOut times a server from its start until the broker has accepted its backlog.
func bridgeOut(l *lab) (float64, error) {
	url, err := startRabbit4(l)
	if err != nil {
		return 0, err
	}
	n, config := l.count(bridgeMessages), l.path("config")
	s := &server{lab: l, data: l.path("msmq"), flags: []string{"--config", config}}
	err = steps(
		func() error {
			return os.WriteFile(config, fmt.Appendf(nil, "bridges: [{name: r, broker: '%s', from_queue: q, to_address: %s}]", url, bridgeAddress), 0o600)
		},
		func() error { return fillDirectory(l.ctx, s.data, n) },
		func() error {
			free, err := freeAddresses(1)
			if err == nil {
				s.address = free[0].String()
			}
			return err
		})
	if err != nil {
		return 0, err
	}
	return rate(l, n, func(ctx context.Context) error {
		if err := s.start(); err != nil {
			return err
		}
		c := s.client()
		defer c.Close(ctx)
		return l.until(func() (bool, error) {
			time.Sleep(10 * pollPause)
			routes, err := c.Routes(ctx)
			if err == nil && routes[0].Refused+routes[0].Failures > 0 {
				err = fmt.Errorf("the route failed: %+v", routes[0])
			}
			return err == nil && routes[0].Moved == uint64(n), err
		})
	})
}

func fillDirectory(ctx context.Context, dir string, n int) error {
	manager, err := qm.Open(dir, qm.Options{Offline: true})
	if err != nil {
		return err
	}
	err = manager.CreateQueue(ctx, "q", queue.Options{})
	for batch := slices.Repeat([]message.Message{{Body: load.Body(kib)}}, 1000); n > 0 && err == nil; n -= len(batch) {
		_, err = manager.Send(ctx, "q", batch[:min(n, len(batch))]...)
	}
	return errors.Join(err, manager.Close())
}

// bareAMQP publishes durable messages from memory, with as many unconfirmed as a route has.
func bareAMQP(l *lab) (float64, error) {
	var (
		url     string
		conn    *amqp.Conn
		session *amqp.Session
		sender  *amqp.Sender
	)
	err := steps(
		func() (err error) { url, err = startRabbit4(l); return err },
		func() (err error) { conn, err = amqp.Dial(l.ctx, url, nil); return err }, // it ends with the node
		func() (err error) { session, err = conn.NewSession(l.ctx, nil); return err },
		func() (err error) { sender, err = session.NewSender(l.ctx, bridgeAddress, nil); return err })
	if err != nil {
		return 0, err
	}
	l.version = fmt.Sprint("RabbitMQ ", conn.Properties()["version"])
	n, m := l.count(bridgeMessages), &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{load.Body(kib)}}
	unconfirmed := make(chan amqp.SendReceipt, inFlight(kib))
	return rate(l, n, func(ctx context.Context) error {
		defer close(unconfirmed)
		for range n {
			receipt, err := sender.SendWithReceipt(ctx, m, nil)
			if err != nil {
				return err
			}
			select {
			case unconfirmed <- receipt:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}, func(ctx context.Context) error {
		for receipt := range unconfirmed {
			state, err := receipt.Wait(ctx)
			if _, accepted := state.(*amqp.StateAccepted); !accepted {
				return errors.Join(errors.New("a message was not accepted"), err)
			}
		}
		return nil
	})
}
