package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
)

// server is an msmq serve, with default settings unless a row adds flags.
type server struct {
	*process
	lab           *lab
	data, address string
	flags         []string
}

// serve starts a server on a new directory and a free port.
func (l *lab) serve(flags ...string) (*server, error) {
	free, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	return l.serveAt(free[0].String(), flags...)
}

func (l *lab) serveAt(address string, flags ...string) (*server, error) {
	s := &server{lab: l, data: l.path("msmq"), address: address, flags: flags}
	return s, s.start()
}

func (s *server) start() error {
	args := append([]string{"serve", "--dir", s.data, "--listen", s.address}, s.flags...)
	profile, err := s.lab.profilePath()
	if err != nil {
		return err
	}
	if profile != "" {
		args = append(args, "--cpu-profile", profile)
	}
	if s.process, err = s.lab.start(exec.Command(s.lab.msmq, args...), s.address); err == nil {
		s.lab.atEnd(s.stop)
	}
	return err
}

// command is an msmq command on the server's directory. Its output goes to the null device.
func (s *server) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, s.lab.msmq, append(args, "--dir", s.data)...)
}

func (s *server) run(args ...string) error { return finish(s.command(s.lab.ctx, args...)) }

// receiver is a job that takes n messages with msmq recv.
func (s *server) receiver(name string, n int, flags ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		return finish(s.command(ctx, append([]string{"recv", name, "-n", strconv.Itoa(n), "--timeout", "1m"}, flags...)...))
	}
}

// sender plays a remote queue manager.
func (s *server) sender(delivery message.Delivery, size int, queues ...string) (*load.Peer, error) {
	return load.NewPeer(s.address, message.Message{Body: load.Body(size), Delivery: delivery}, queues...)
}

// client talks to the server as the commands do. The caller closes it.
func (s *server) client() *api.Client {
	return api.Directory{Path: s.data, Open: func() (*qm.Manager, error) { return nil, qm.ErrLocked }}.Client()
}

// verify checks that so many messages entered the server's queues since its start, that so many are there
// now, and that none was refused or sent twice.
func (s *server) verify(added, left int) error {
	ctx, c := s.lab.ctx, s.client()
	defer c.Close(ctx)
	queues, err := c.Queues(ctx)
	if err != nil {
		return err
	}
	var entered, there int
	for _, q := range queues {
		entered, there = entered+int(q.Added), there+q.Messages
	}
	stats, err := c.Stats(ctx)
	if err == nil && (entered != added || there != left || stats.Duplicates > 0 || len(stats.Refused) > 0) {
		err = fmt.Errorf("%d messages entered and %d are left, not %d and %d; %d were duplicates; refused: %v",
			entered, there, added, left, stats.Duplicates, stats.Refused)
	}
	return err
}

func (s *server) residentBytes() (float64, error) {
	return procBytes(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid), "VmRSS")
}
