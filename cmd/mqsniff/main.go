// Command mqsniff decodes MSMQ traffic in packet captures, and says why messages are stuck.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// misuse is a mistake on the command line.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// errFindings sets the exit status, and has been explained already.
var errFindings = errors.New("found something")

// app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	out            *bufio.Writer
	scratch        []byte
	input
	failure  error // of a hook, which cannot return one
	warnings []string
	progress *progress
	memory   memory
	output
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, out: bufio.NewWriterSize(stdout, 256<<10)}
	defer a.memory.limit()()
	root := a.listCommand()
	root.AddCommand(a.traceCommand(), a.diagnoseCommand(), a.statsCommand(), a.extractCommand(), a.reportCommand(), a.wiresharkCommand())
	root.Version, root.SilenceErrors, root.SilenceUsage = version.String(), true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return misuse{err} })
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if flushErr := a.out.Flush(); flushErr != nil {
		err = flushErr
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
	case errors.As(err, &misuse{}):
		a.say("%v", err)
		a.say("see %s --help", command.CommandPath())
		return 2
	default:
		a.say("%v", err)
	}
	return 1
}

// say writes a line to standard error, after the results so far.
func (a *app) say(format string, args ...any) {
	_ = a.out.Flush() // The writer keeps its error for the last flush.
	a.progress.erase()
	fmt.Fprintln(a.stderr, "mqsniff:", terminal.Escape(fmt.Sprintf(format, args...)))
}

func (a *app) warn(text string) {
	a.warnings = append(a.warnings, terminal.Escape(text))
	a.say("%s", text)
}

// buffer returns an empty slice in which to build the argument of write.
func (a *app) buffer() []byte { return a.scratch[:0] }

// write adds to standard output.
func (a *app) write(text []byte) error {
	a.scratch = text
	_, err := a.out.Write(text)
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// isFile reports whether output goes somewhere other than the screen or a pipe, which may lead to the screen.
func isFile(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok || isTerminal(out) {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeNamedPipe == 0
}
