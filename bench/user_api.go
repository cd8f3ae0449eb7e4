package main

import (
	"context"
	"errors"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// program is a user of package qm, in this process.
type program struct {
	*qm.Manager
	lab       *lab
	data, far string
}

func newProgram(l *lab, far string) (user, error) {
	p := &program{lab: l, data: l.path("msmq"), far: far}
	return p, steps(l.profileSelf, p.open)
}

func (l *lab) profileSelf() error {
	path, err := l.profilePath()
	if path == "" || err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	l.atEnd(func() error {
		pprof.StopCPUProfile()
		return file.Close()
	})
	return pprof.StartCPUProfile(file)
}

func (p *program) open() (err error) {
	if p.Manager, err = qm.Open(p.data, qm.Options{Routes: map[string]string{farHost: p.far}}); err == nil {
		p.lab.atEnd(p.Close)
	}
	return err
}

func (p *program) create(name string, options queue.Options) error {
	return p.CreateQueue(p.lab.ctx, name, options)
}

func (p *program) send(ctx context.Context, destination string, n int, m message.Message) (err error) {
	batch := slices.Repeat([]message.Message{m}, load.BatchOf(len(m.Body)))
	for ; n > 0 && err == nil; n -= len(batch) {
		_, err = p.Send(ctx, destination, batch[:min(n, len(batch))]...)
	}
	return err
}

func (p *program) receive(ctx context.Context, name string, n int, asJSON bool) error {
	var line []byte
	for buffer := make([]byte, queue.DefaultReadBytes); n > 0; {
		lease, err := p.Receive(ctx, name, queue.Read{Max: min(n, queue.MaxRead), Buffer: func(int) []byte { return buffer }})
		if err != nil {
			return err
		}
		for _, m := range lease.Messages() {
			if n--; asJSON {
				line = m.AppendJSON(line[:0])
			}
		}
		if err := lease.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *program) peek(name string, read queue.Read) (message.Message, error) {
	read.NoWait = true
	found, err := p.Peek(p.lab.ctx, name, read)
	if err != nil {
		return message.Message{}, err
	}
	return found[0], nil
}

func (p *program) purge(name string) error {
	_, err := p.PurgeQueue(p.lab.ctx, name)
	return err
}

func (p *program) depth(name string) (int, error) {
	info, err := p.Queue(name)
	return info.Messages, err
}

func (p *program) closeUntil(when time.Time) (func() error, error) {
	return p.open, errors.Join(p.Close(), p.lab.sleepUntil(when))
}
