// Package pgtest runs a PostgreSQL server of its own on loopback, for tests and benchmarks.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/msmq/msmq/internal/freeport"
	"github.com/msmq/msmq/internal/testenv"
)

// Variable names the folder with initdb and postgres.
const Variable = "MSMQ_POSTGRES_BIN"

// Server is a database cluster in a temporary folder. It holds the database msmq, owned by an ordinary role.
type Server struct {
	Address, Password string

	bin, dir string
	settings []string
	process  *exec.Cmd
}

// Need starts a server for the length of a test, or skips it. Settings are NAME=VALUE.
func Need(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin := testenv.NeedVariable(t, Variable, "PostgreSQL's folder of programs, such as /usr/lib/postgresql/15/bin")
	s, err := New(bin, "", settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Remove(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// New makes a cluster under a directory, or the system's temporary one, and starts it.
func New(bin, under string, settings ...string) (_ *Server, err error) {
	s := &Server{bin: bin, settings: settings, Password: rand.Text()}
	free, err := freeport.Reserve()
	if err != nil {
		return nil, err
	}
	s.Address = free.String()
	if s.dir, err = os.MkdirTemp(under, "msmq-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Remove())
		}
	}()
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.Password), 0o644); err != nil { // the folder is private
		return nil, err
	}
	initdb, err := s.command("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", passwordFile)
	if err != nil {
		return nil, err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w: %s", err, output)
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, s.Admin("CREATE ROLE msmq LOGIN PASSWORD '"+s.Password+"'", "CREATE DATABASE msmq OWNER msmq")
}

func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(s.bin, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir = s.dir
	return cmd, unprivileged(cmd)
}

// URL names a queue manager in the database. It gives a login more time than the default, for a busy machine.
func (s *Server) URL(name string) string {
	return s.Database() + "?connect_timeout=10&queue_manager=" + name
}

// Database is the URL for other clients.
func (s *Server) Database() string {
	return "postgres://msmq:" + s.Password + "@" + s.Address + "/msmq"
}

// Admin runs statements as the superuser.
func (s *Server) Admin(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, "postgres://postgres:"+s.Password+"@"+s.Address+"/postgres")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Start returns once the server takes queries.
func (s *Server) Start() error {
	host, port, _ := net.SplitHostPort(s.Address) // New made it
	args := []string{"-h", host, "-p", port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	cmd, err := s.command("postgres", args...)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := s.Admin(); err == nil {
			return nil
		} else if time.Since(began) > 2*time.Minute { // recovery syncs each file of the cluster
			text, _ := os.ReadFile(log.Name()) // it only informs
			return fmt.Errorf("PostgreSQL did not start: %w: %s", err, text)
		}
	}
}

// Crash stops the server without a checkpoint or a flush, so that commits which were not synchronous can vanish.
func (s *Server) Crash() error {
	if s.process == nil {
		return nil
	}
	cmd := s.process
	s.process = nil
	return errors.Join(cmd.Process.Signal(syscall.SIGQUIT), cmd.Wait())
}

// Remove stops the server and deletes its folder.
func (s *Server) Remove() error { return errors.Join(s.Crash(), os.RemoveAll(s.dir)) }
