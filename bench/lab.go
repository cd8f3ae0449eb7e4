package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/msmq/msmq/internal/freeport"
)

const pollPause = 2 * time.Millisecond

// lab is what one run of a trial works with. Its processes and its directory end with it.
type lab struct {
	settings
	ctx     context.Context
	name    string
	home    string
	version string // of the peer, for the report

	serial   int
	cleanups []func() error
}

func newLab(ctx context.Context, s settings, name string) (*lab, error) {
	home, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("not done within the -timeout of %v", s.timeout))
	l := &lab{settings: s, ctx: ctx, name: name, home: home}
	l.atEnd(func() error {
		cancel()
		return os.RemoveAll(home)
	})
	return l, nil
}

func (l *lab) atEnd(cleanup func() error) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() (err error) {
	for _, cleanup := range slices.Backward(l.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// count scales a full count.
func (l *lab) count(full int) int { return max(1, int(float64(full)*l.scale)) }

// path returns a new name in the lab's directory.
func (l *lab) path(kind string) string {
	l.serial++
	return filepath.Join(l.home, fmt.Sprint(kind, l.serial))
}

// profilePath returns a new name for a CPU profile, or "" if none is wanted.
func (l *lab) profilePath() (string, error) {
	if l.profiles == "" {
		return "", nil
	}
	return filepath.Join(l.profiles, l.name+"-"+filepath.Base(l.path("cpu"))+".prof"), os.MkdirAll(l.profiles, 0o755)
}

// until polls for a condition.
func (l *lab) until(reached func() (bool, error)) error {
	for l.ctx.Err() == nil {
		if ok, err := reached(); ok || err != nil {
			return err
		}
		time.Sleep(pollPause)
	}
	return context.Cause(l.ctx)
}

// process is a server that a lab started.
type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
	err    error
}

// start runs a server, and waits until it accepts connections at the address.
func (l *lab) start(cmd *exec.Cmd, address string) (*process, error) {
	p := &process{cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	l.atEnd(func() error {
		p.kill()
		return nil
	})
	return p, l.until(func() (bool, error) {
		select {
		case <-p.ended:
			return false, fmt.Errorf("%s ended with %v: %s", cmd.Path, cmd.ProcessState, &p.output)
		default:
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil, nil
	})
}

// startSelf runs this program as a bare server, which finds the address to listen on in the variable.
func (l *lab) startSelf(variable string, args ...string) (address string, _ error) {
	free, err := freeAddresses(1)
	if err != nil {
		return "", err
	}
	address = free[0].String()
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), variable+"="+address)
	_, err = l.start(cmd, address)
	return address, err
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

// stop asks the process to end, unless it has.
func (p *process) stop() error {
	if p.cmd.Process.Signal(syscall.SIGTERM) != nil {
		return nil
	}
	defer time.AfterFunc(time.Minute, p.kill).Stop()
	if <-p.ended; p.err != nil {
		return fmt.Errorf("stopping %s: %w: %s", p.cmd.Path, p.err, &p.output)
	}
	return nil
}

// finish runs a command to its end.
func finish(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return nil
}

// build compiles a package of the module in a directory, once a run.
func build(ctx context.Context, into, module, pkg, name string) (string, error) {
	binary, err := filepath.Abs(filepath.Join(into, name))
	if _, missing := os.Stat(binary); err != nil || missing == nil {
		return binary, err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, pkg)
	cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	return binary, finish(cmd)
}

// freeAddresses returns loopback addresses that nothing listens on.
func freeAddresses(n int) (addresses []*net.TCPAddr, _ error) {
	for range n {
		address, err := freeport.Reserve()
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func timed(f func() error) (seconds float64, err error) {
	began := time.Now()
	err = f()
	return time.Since(began).Seconds(), err
}

// steps runs each in turn, until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
