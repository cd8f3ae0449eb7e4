package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

// shell is a user of the commands, with msmq serve running.
type shell struct{ *server }

func newShell(l *lab, far string) (user, error) {
	var flags []string
	if far != "" {
		flags = []string{"--route", farHost + "=" + far}
	}
	s, err := l.serve(flags...)
	return shell{s}, err
}

func (s shell) create(name string, options queue.Options) error {
	return s.run("queue", "create", name, fmt.Sprint("--journal=", options.Journal))
}

func (s shell) send(ctx context.Context, destination string, n int, m message.Message) error {
	args := []string{"send", destination, "--lines", "--priority", m.Priority.String()}
	if m.Ack != 0 {
		args = append(args, "--ack", "full-reach-queue,full-receive", "--admin-queue", m.AdminQueue)
	}
	if m.TimeToBeReceived != 0 {
		args = append(args, "--time-to-be-received", m.TimeToBeReceived.String())
	}
	if !m.CorrelationID.IsZero() {
		args = append(args, "--correlation-id", m.CorrelationID.String())
	}
	line, most := slices.Concat(m.Body, []byte("\n")), load.BatchOf(len(m.Body))
	lines := bytes.Repeat(line, min(n, most))
	var parts []io.Reader
	for ; n > 0; n -= most {
		parts = append(parts, bytes.NewReader(lines[:min(n, most)*len(line)]))
	}
	cmd := s.command(ctx, args...)
	cmd.Stdin = io.MultiReader(parts...)
	return finish(cmd)
}

func (s shell) receive(ctx context.Context, name string, n int, asJSON bool) error {
	return s.receiver(name, n, fmt.Sprint("--json=", asJSON))(ctx)
}

func (s shell) peek(name string, read queue.Read) (message.Message, error) {
	args := []string{"peek", name, "--timeout", "0s"}
	switch read.Seek {
	case queue.Last:
		args = append(args, "--last")
	case queue.At:
		args = append(args, "--lookup-id", fmt.Sprint(read.LookupID))
	}
	if !read.CorrelationID.IsZero() {
		args = append(args, "--correlation-id", read.CorrelationID.String())
	}
	return ask[message.Message](s.server, args...)
}

func (s shell) purge(name string) error { return s.run("queue", "purge", name, "--yes") }

func (s shell) depth(name string) (int, error) {
	info, err := ask[queue.Info](s.server, "queue", "show", name)
	return info.Messages, err
}

func (s shell) closeUntil(when time.Time) (func() error, error) {
	return s.start, errors.Join(s.stop(), s.lab.sleepUntil(when))
}

// ask runs a command with --json.
func ask[T any](s *server, args ...string) (answer T, err error) {
	var out bytes.Buffer
	cmd := s.command(s.lab.ctx, append(args, "--json")...)
	cmd.Stdout = &out
	if err = finish(cmd); err == nil {
		err = json.Unmarshal(out.Bytes(), &answer)
	}
	return answer, err
}
